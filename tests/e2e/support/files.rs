//! A host with a state directory of its own, and guests that work on files.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use serde_json::{Value, json};
use tempfile::TempDir;
use witling::{Abi, Call, Grant, Host, Package, Session, Source};

use super::server::AUTHORITY;
use super::{Expect, cache_dir, guest_path};

pub(crate) const ENTRY: u64 = 4096;

pub(crate) struct World {
    pub(crate) host: Host,
    /// The session `s`.
    pub(crate) session: Session,
    dir: TempDir,
}

impl World {
    pub(crate) fn new() -> Self {
        Self::with_quota(u64::MAX)
    }

    pub(crate) fn with_quota(bytes: u64) -> Self {
        let dir = TempDir::new().unwrap();
        let host = start(dir.path(), bytes);
        let session = host.session("s").unwrap();
        World { host, session, dir }
    }

    /// Another host on the same state directory.
    pub(crate) fn restarted(&self) -> Host {
        start(self.dir.path(), u64::MAX)
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.dir.path().join(name)
    }

    pub(crate) fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, contents).unwrap();
        path
    }

    /// The names in a directory of ours.
    pub(crate) fn names(&self, dir: &str) -> Vec<String> {
        let entries = fs::read_dir(self.path(dir)).unwrap();
        let names = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap());
        let mut names: Vec<_> = names.collect();
        names.sort();
        names
    }

    pub(crate) async fn used(&self) -> u64 {
        self.session.usage().await.unwrap().unwrap().bytes
    }

    /// Checks the ledger against a count of what is on the disk.
    pub(crate) async fn audit(&self) {
        let areas = ["tmp", "data", "held"].map(|area| format!("state/sessions/s/{area}"));
        let counted: u64 = areas.iter().map(|area| count(&self.path(area))).sum();
        assert_eq!(self.used().await, counted);
    }

    /// The script runner, as a component that writes through streams.
    pub(crate) async fn native(&self) -> Runner {
        self.runner(guest_path("fixture-files-native").into()).await
    }

    /// The script runner, as a module that writes at offsets through a bridge.
    pub(crate) async fn bridged(&self) -> Runner {
        self.runner(Source::path(guest_path("fixture-files-cli")).abi(Abi::Cli))
            .await
    }

    pub(crate) async fn runner(&self, source: Source) -> Runner {
        Runner {
            package: self.host.load(source).await.unwrap(),
            session: self.session.clone(),
            grant: Grant::new(),
        }
    }
}

/// Runs `test` with each runner, in a world of its own.
pub(crate) async fn each_runner(quota: u64, test: impl AsyncFn(&World, Runner)) {
    let world = World::with_quota(quota);
    test(&world, world.native().await).await;
    let world = World::with_quota(quota);
    test(&world, world.bridged().await).await;
}

fn start(dir: &Path, quota: u64) -> Host {
    let builder = Host::builder()
        .cache_dir(cache_dir())
        .python_dir(super::python_dir())
        .concurrency(8);
    let builder = builder.state_dir(dir.join("state")).volume_quota(quota);
    builder.ca_cert(AUTHORITY.save(dir)).build().unwrap()
}

fn count(dir: &Path) -> u64 {
    let paths = fs::read_dir(dir)
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let size = |path: PathBuf| match path.is_dir() {
        true => count(&path),
        false => path.metadata().unwrap().len(),
    };
    paths.map(|path| ENTRY + size(path)).sum()
}

/// Makes it seem that a session or a stored package was last used this long ago.
pub(crate) fn age(dir: &Path, minutes: u64) {
    let then = SystemTime::now() - Duration::from_secs(minutes * 60);
    File::open(dir).unwrap().set_modified(then).unwrap();
}

#[derive(Clone)]
pub(crate) struct Runner {
    pub(crate) package: Package,
    pub(crate) session: Session,
    pub(crate) grant: Grant,
}

impl Runner {
    pub(crate) fn granted(&self, grant: Grant) -> Self {
        Runner {
            grant,
            ..self.clone()
        }
    }

    pub(crate) fn call(&self, script: &Value) -> Call {
        let args = match self.package.abi() {
            Abi::Cli => json!({"stdin": script.to_string()}).to_string(),
            _ => script.to_string(),
        };
        let call = self.package.call("run", args);
        call.session(&self.session).grant(self.grant.clone())
    }

    pub(crate) async fn run(&self, script: Value) -> Value {
        let value = self.call(&script).await.value();
        match value["stdout"].as_str() {
            Some(stdout) => serde_json::from_str(stdout).unwrap(),
            None => value,
        }
    }

    /// Runs steps that may each end in `"=>"` and what they should give, which is
    /// otherwise `"ok"`.
    pub(crate) async fn check(&self, steps: Value) {
        let (results, abi) = (self.run(steps.clone()).await, self.package.abi());
        for (index, step) in steps.as_array().unwrap().iter().enumerate() {
            let expected = match step.as_array().unwrap().as_slice() {
                // The C library of WASI 0.2 reports any error of a stream so.
                [write, .., last]
                    if write == "write"
                        && last == "ENOSPC"
                        && abi == Abi::Native
                        && results[index] == "EIO" =>
                {
                    continue;
                }
                [.., arrow, expected] if arrow == "=>" => expected.clone(),
                _ => json!("ok"),
            };
            assert_eq!(
                results[index], expected,
                "step {index} as {abi}: {step:.200}"
            );
        }
    }
}
