//! Source packages in folders of their own.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::PathBuf;

use serde_json::Value;
use tempfile::TempDir;
use witling::Package;

use super::{Expect, load, load_error, repository};

/// The folder in which the tests' libraries are installed.
pub(crate) fn libraries() -> PathBuf {
    let dir = repository().join("tests/libraries");
    assert!(
        dir.join("node_modules").exists(),
        "the libraries are not installed; run guests/build"
    );
    dir
}

/// Files in a folder of their own. The first is the package.
pub(crate) struct Project {
    dir: TempDir,
    pub(crate) main: PathBuf,
}

impl Project {
    pub(crate) fn new(files: &[(&str, &str)]) -> Self {
        let dir = TempDir::new().unwrap();
        let project = Project {
            main: dir.path().join(files[0].0),
            dir,
        };
        for (name, text) in files {
            project.write(name, text);
        }
        project
    }

    pub(crate) fn of(typescript: &str) -> Self {
        Self::new(&[("tools.ts", typescript)])
    }

    /// A folder that is a package, whose `main` is the first file.
    pub(crate) fn folder(files: &[(&str, &str)]) -> Self {
        Self::new(files).into_folder()
    }

    pub(crate) fn into_folder(mut self) -> Self {
        let main = self.main.strip_prefix(&self.dir).unwrap();
        self.write(
            "witling-package.json",
            format!(r#"{{"name": "demo", "main": {main:?}}}"#),
        );
        self.main = self.path("");
        self
    }

    pub(crate) fn with_libraries(self) -> Self {
        symlink(libraries().join("node_modules"), self.path("node_modules")).unwrap();
        self
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.dir.path().join(name)
    }

    pub(crate) fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), contents).unwrap();
    }

    pub(crate) async fn load(&self) -> Package {
        load(&self.main).await
    }

    pub(crate) async fn error(&self) -> String {
        load_error(&self.main).await
    }

    /// What the tool `run` gives.
    pub(crate) async fn run(&self) -> Value {
        self.load().await.call("run", "{}").await.value()
    }
}
