//! What has been pulled from registries, so that it runs offline.
//!
//! Each entry is a file that is named by the hash of its key, and is replaced whole. Whoever reads an
//! entry checks it, so a damaged one is only pulled again.

use std::fs::{self, DirBuilder};
use std::io::{self, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::PathBuf;

use sha2::{Digest, Sha256};
use tempfile::NamedTempFile;

use super::Storage;

/// The last part is the version of this folder's format.
const FOLDER: &str = "pulled/1";

impl Storage {
    pub(crate) fn pulled(&self, key: &str) -> Option<Vec<u8>> {
        fs::read(self.pulled_path(key)).ok()
    }

    pub(crate) fn keep_pulled(&self, key: &str, bytes: &[u8]) -> io::Result<()> {
        if self.pulled(key).as_deref() == Some(bytes) {
            return Ok(());
        }
        let scratch = self.scratch()?;
        DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(self.root.join(FOLDER))?;
        let mut file = NamedTempFile::new_in(scratch.path())?;
        file.write_all(bytes)?;
        file.as_file().sync_all()?;
        file.persist(self.pulled_path(key))?;
        fs::remove_dir(scratch.path())
    }

    fn pulled_path(&self, key: &str) -> PathBuf {
        self.root
            .join(format!("{FOLDER}/{:x}", Sha256::digest(key)))
    }
}
