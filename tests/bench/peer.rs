//! Other sandboxes, each in a process that times its own calls.

use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, ChildStdout, Command, Stdio};
use std::time::Duration;

use wasmtime::Result;

use crate::measure::{ROUND, Timed};
use crate::repository;

/// The process reads a number of milliseconds, and prints the nanoseconds of each call that it made in them.
pub(crate) struct Peer {
    process: Child,
    times: BufReader<ChildStdout>,
}

impl Peer {
    /// It calls `function` of the module `wat` with `input` bytes, and expects `output`.
    pub(crate) fn extism(
        dir: &Path,
        (wat, function): (&str, &str),
        input: usize,
        output: usize,
    ) -> Result<Self> {
        let build = Command::new(repository().join("tests/bench/extism/build")).status()?;
        wasmtime::ensure!(
            build.success(),
            "the program that runs Extism did not build"
        );

        let module = dir.join("plugin.wasm");
        std::fs::write(&module, wat::parse_str(wat)?)?;
        let mut command = Command::new(repository().join("target/extism-peer"));
        // An empty value turns Extism's cache on disk off.
        command.env("EXTISM_CACHE_CONFIG", "");
        command
            .arg(module)
            .args([function, &input.to_string(), &output.to_string()]);
        Self::start(&mut command)
    }

    /// It calls an empty function in a new session of pydantic-monty.
    pub(crate) fn monty() -> Result<Self> {
        let script = ". tests/toolchains.sh; from_pypi pydantic-monty 1.7.0
            MONTY_BIN=$INSTALLED/bin/monty PYTHONPATH=$INSTALLED exec python3 tests/bench/monty.py";
        Self::start(
            Command::new("bash")
                .args(["-ec", script])
                .current_dir(repository()),
        )
    }

    fn start(command: &mut Command) -> Result<Self> {
        let mut process = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()?;
        let times = BufReader::new(process.stdout.take().unwrap());
        Ok(Peer { process, times })
    }
}

impl Timed for Peer {
    async fn round(&mut self) -> Vec<Duration> {
        writeln!(
            self.process.stdin.as_ref().unwrap(),
            "{}",
            ROUND.as_millis()
        )
        .unwrap();
        let mut line = String::new();
        assert!(
            self.times.read_line(&mut line).unwrap() > 0,
            "the other sandbox failed"
        );
        line.split_whitespace()
            .map(|time| Duration::from_nanos(time.parse().unwrap()))
            .collect()
    }
}

impl Drop for Peer {
    fn drop(&mut self) {
        // Waiting closes its stdin, at which it ends.
        _ = self.process.wait();
    }
}
