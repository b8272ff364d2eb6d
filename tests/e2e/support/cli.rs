//! Runs the `witling` binary in a folder of its own.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde_json::Value;
use tempfile::TempDir;

use super::{assert_contains, cache_dir, guest_path};

pub(crate) const WITLING: &str = env!("CARGO_BIN_EXE_witling");

pub(crate) struct Cli {
    dir: TempDir,
    cache: PathBuf,
    state: PathBuf,
    diagnostics: &'static str,
}

#[derive(Debug)]
pub(crate) struct Run {
    pub(crate) code: Option<i32>,
    pub(crate) stdout: String,
    pub(crate) stderr: String,
}

impl Cli {
    pub(crate) fn new() -> Self {
        let (dir, cache) = (TempDir::new().unwrap(), cache_dir());
        let state = dir.path().join("state");
        Cli {
            dir,
            cache,
            state,
            diagnostics: "",
        }
    }

    /// One that works on somebody else's state directory.
    pub(crate) fn sharing(state: &Path) -> Self {
        let state = state.into();
        Cli {
            state,
            ..Cli::new()
        }
    }

    /// One whose cache is the folder `cache`, which does not exist yet.
    pub(crate) fn cold() -> Self {
        let cli = Cli::new();
        let cache = cli.path("cache");
        Cli { cache, ..cli }
    }

    /// One whose processes have this `RUST_LOG`.
    pub(crate) fn showing(self, diagnostics: &'static str) -> Self {
        Cli {
            diagnostics,
            ..self
        }
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.dir.path().join(name)
    }

    pub(crate) fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, contents).unwrap();
    }

    /// `program`, in our folder and environment. An argument `%NAME` stands for
    /// the path of that guest.
    pub(crate) fn command(&self, program: &str, args: &[&str]) -> Command {
        let mut command = Command::new(program);
        for arg in args {
            command.arg(arg.strip_prefix('%').map_or(arg.into(), guest_path));
        }
        command
            .current_dir(self.dir.path())
            .env("WITLING_CACHE_DIR", &self.cache)
            .env("WITLING_STATE_DIR", &self.state)
            .env("WITLING_PYTHON_DIR", super::python_dir())
            .env("RUST_LOG", self.diagnostics)
            .env("TMPDIR", self.dir.path());
        command
    }

    pub(crate) fn run(&self, args: &[&str]) -> Run {
        self.pipe(args, b"")
    }

    pub(crate) fn pipe(&self, args: &[&str], stdin: &[u8]) -> Run {
        Run::of(self.command(WITLING, args), stdin)
    }
}

impl Run {
    pub(crate) fn of(mut command: Command, stdin: &[u8]) -> Self {
        command.stdin(Stdio::piped());
        command.stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.spawn().unwrap();
        // It may refuse its input before the end.
        _ = child.stdin.take().unwrap().write_all(stdin);
        let output = child.wait_with_output().unwrap();
        Run {
            code: output.status.code(),
            stdout: String::from_utf8_lossy(&output.stdout).into(),
            stderr: String::from_utf8_lossy(&output.stderr).into(),
        }
    }

    /// Stdout, without its last newline, of a run that succeeded.
    #[track_caller]
    pub(crate) fn ok(&self) -> &str {
        assert_eq!(self.code, Some(0), "{self:?}");
        self.stdout.strip_suffix('\n').unwrap_or(&self.stdout)
    }

    #[track_caller]
    pub(crate) fn failed(&self, code: i32, part: &str) {
        assert_eq!((self.code, &*self.stdout), (Some(code), ""), "{self:?}");
        assert_contains(&self.stderr, part);
    }

    #[track_caller]
    pub(crate) fn json(&self, code: i32) -> Value {
        assert_eq!(self.code, Some(code), "{self:?}");
        assert_eq!(self.stdout.lines().count(), 1, "{self:?}");
        serde_json::from_str(&self.stdout).unwrap()
    }
}
