//! Reads files from inside a realm, and keeps what it has read.

use std::collections::BTreeMap;
use std::fs::File;
use std::path::{Path, PathBuf};

use crate::limits;

pub(super) struct Folder {
    root: PathBuf,
    pub(super) files: BTreeMap<String, Vec<u8>>,
}

impl Folder {
    pub(super) fn open(dir: &Path) -> Result<Self, String> {
        let root = dir.canonicalize().map_err(|error| error.to_string())?;
        Ok(Folder { root, files: BTreeMap::new() })
    }

    pub(super) fn has(&self, path: &str) -> bool {
        self.root.join(path).is_file()
    }

    pub(super) fn take(&mut self, path: &str, limit: usize) -> Result<&[u8], String> {
        let failed = |error| format!("{path}: {error}");
        let real = self.root.join(path).canonicalize().map_err(failed)?;
        if !real.starts_with(&self.root) || !real.is_file() {
            return Err(format!("{path} is a link that leaves the realm, or is not a file"));
        }
        let bytes = File::open(real).and_then(|file| limits::read(file, limit)).map_err(failed)?;
        if bytes.len() > limit {
            return Err(format!("{path} is larger than the limit of {} KiB", limit >> 10));
        }
        Ok(self.files.entry(path.into()).or_insert(bytes))
    }

    pub(super) fn text(&mut self, path: &str, limit: usize) -> Result<String, String> {
        decode(path, self.take(path, limit)?)
    }
}

pub(super) fn decode(path: &str, bytes: &[u8]) -> Result<String, String> {
    match encoding_rs::UTF_8.decode(bytes) {
        (text, _, false) => Ok(text.into()),
        (.., true) => Err(format!("{path} is not UTF-8")),
    }
}
