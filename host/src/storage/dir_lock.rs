//! Keeps a directory from being cleared or deleted, by any process.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use super::lock::{PATIENCE, locked, retry};
use super::{KEPT_FOR, found};

/// An open directory, which is its own lock and clock. Users lock it shared and
/// set its modification time; whoever clears it locks it exclusively. The system
/// releases the lock of a process that dies.
pub(crate) struct DirLock {
    dir: File,
    path: PathBuf,
}

impl DirLock {
    /// Opens the directory, if there is one, and does not lock it yet.
    pub(super) fn open(path: PathBuf) -> io::Result<Option<Self>> {
        Ok(found(File::open(&path))?.map(|dir| DirLock { dir, path }))
    }

    /// Opens the directory, if there is one, and waits to share it.
    pub(super) fn shared(path: PathBuf) -> io::Result<Option<Self>> {
        match Self::open(path)? {
            Some(lock) if lock.share()? => Ok(Some(lock)),
            _ => Ok(None),
        }
    }

    /// Waits to share the directory, and says whether it is still there.
    pub(super) fn share(&self) -> io::Result<bool> {
        retry(PATIENCE, || {
            Ok(locked(self.dir.try_lock_shared())?.then_some(()))
        })?;
        self.is_in_place()
    }

    pub(super) fn try_share(&self) -> io::Result<bool> {
        Ok(locked(self.dir.try_lock_shared())? && self.is_in_place()?)
    }

    pub(super) fn try_exclusive(&self) -> io::Result<bool> {
        Ok(locked(self.dir.try_lock())? && self.is_in_place()?)
    }

    /// Locks the directory exclusively if it has expired, and nobody holds it.
    pub(super) fn claim_expired(&self) -> io::Result<bool> {
        // The first look keeps us from locking out the users of a live one, and
        // the second sees a use that ended just before we locked.
        Ok(self.has_expired()? && self.try_exclusive()? && self.has_expired()?)
    }

    /// The previous holder may have deleted it after we opened it.
    fn is_in_place(&self) -> io::Result<bool> {
        let ours = self.dir.metadata()?;
        let named = found(fs::metadata(&self.path))?;
        Ok(named.is_some_and(|named| (named.dev(), named.ino()) == (ours.dev(), ours.ino())))
    }

    pub(super) fn last_used(&self) -> io::Result<SystemTime> {
        self.dir.metadata()?.modified()
    }

    pub(super) fn has_expired(&self) -> io::Result<bool> {
        Ok(self.idle()? >= KEPT_FOR)
    }

    pub(super) fn idle(&self) -> io::Result<Duration> {
        Ok(self.last_used()?.elapsed().unwrap_or_default())
    }

    pub(super) fn touch(&self) -> io::Result<()> {
        // Looking is far cheaper than writing, and a second does not matter.
        match self.last_used()?.elapsed() {
            Ok(idle) if idle.as_secs() == 0 => Ok(()),
            _ => self.dir.set_modified(SystemTime::now()),
        }
    }

    pub(super) fn dir(&self) -> &File {
        &self.dir
    }

    pub(crate) fn path(&self) -> &Path {
        &self.path
    }
}
