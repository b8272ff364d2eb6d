//! Extism, in the process that `extism/` builds.

use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, ChildStdout, Command, Stdio};
use std::time::Duration;

use wasmtime::Result;

use crate::measure::{ROUND, Timed};
use crate::repository;

pub(crate) struct Extism {
    process: Child,
    times: BufReader<ChildStdout>,
}

impl Extism {
    /// It calls `function` of the module `wat` with `input` bytes, and expects `output`.
    pub(crate) fn start(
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
        let mut process = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()?;
        let times = BufReader::new(process.stdout.take().unwrap());
        Ok(Extism { process, times })
    }
}

impl Timed for Extism {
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
            "Extism failed"
        );
        line.split_whitespace()
            .map(|time| Duration::from_nanos(time.parse().unwrap()))
            .collect()
    }
}

impl Drop for Extism {
    fn drop(&mut self) {
        // Waiting closes its stdin, at which it ends.
        _ = self.process.wait();
    }
}
