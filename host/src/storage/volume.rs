//! A session's files, for as long as somebody is using them.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};
use std::time::SystemTime;

use cap_primitives::fs::{self as beneath, FollowSymlinks, OpenOptions};

use super::ledger::Ledger;
use super::{Area, DirLock, LedgerGuard, Purpose, Storage, VolumePath, found, tree};
use crate::types::{Total, VolumeEntry};
use crate::util::in_background;

/// While this lasts, no process clears or deletes the volume.
pub(crate) struct Volume {
    lock: Arc<DirLock>,
    quota: u64,
    disk: Arc<Total>,
    /// Opened on first use: most calls write nothing.
    ledger: OnceLock<Arc<Ledger>>,
    on_leaving: OnLeaving,
}

enum OnLeaving {
    Nothing,
    Touch,
    Delete,
}

impl Storage {
    /// A scratch directory with what a session needs in it.
    pub(super) fn lay_out_volume(&self) -> io::Result<DirLock> {
        let lock = self.scratch()?;
        for name in ["tmp", "data", "held", "versions"] {
            fs::create_dir(lock.path().join(name))?;
        }
        Ledger::create(lock.path())?;
        Ok(lock)
    }

    /// A volume that is deleted when it is dropped.
    pub(crate) fn ephemeral_volume(&self) -> io::Result<Volume> {
        let mut volume = self.volume(self.lay_out_volume()?, Purpose::Inspect)?;
        volume.on_leaving = OnLeaving::Delete;
        Ok(volume)
    }

    pub(super) fn volume(&self, lock: DirLock, purpose: Purpose) -> io::Result<Volume> {
        let on_leaving = match purpose {
            Purpose::Inspect => OnLeaving::Nothing,
            // Now as well, in case we do not live to leave.
            Purpose::Use | Purpose::Create => lock.touch().map(|()| OnLeaving::Touch)?,
        };
        Ok(Volume {
            lock: Arc::new(lock),
            quota: self.quota,
            disk: self.disk.clone(),
            ledger: OnceLock::new(),
            on_leaving,
        })
    }
}

impl Volume {
    pub(crate) fn area(&self, area: Area) -> io::Result<File> {
        tree::open_dir(self.lock.dir(), area.dir_name())
    }

    pub(crate) fn last_used(&self) -> io::Result<SystemTime> {
        self.lock.last_used()
    }

    pub(super) fn dir_lock(&self) -> &DirLock {
        &self.lock
    }

    fn ledger(&self) -> io::Result<&Arc<Ledger>> {
        if let Some(ledger) = self.ledger.get() {
            return Ok(ledger);
        }
        let ledger = Ledger::open(self.lock.dir(), self.quota, self.disk.clone())?;
        Ok(self.ledger.get_or_init(|| Arc::new(ledger)))
    }

    pub(crate) async fn lock_ledger(&self) -> io::Result<LedgerGuard> {
        self.ledger()?.lock().await
    }

    pub(crate) fn try_lock_ledger(&self) -> io::Result<Option<LedgerGuard>> {
        self.ledger()?.try_lock()
    }

    pub(crate) fn lock_ledger_blocking(&self) -> io::Result<LedgerGuard> {
        self.ledger()?.lock_blocking()
    }

    /// Opens a file to read. This blocks, as do the transfers below.
    pub(crate) fn open(&self, place: &VolumePath) -> io::Result<File> {
        let (area, path) = (self.area(place.area)?, place.openable());
        let guard = self.lock_ledger_blocking()?;
        // Looked at first, since opening a pipe would wait.
        let metadata = beneath::stat(&area, &path, FollowSymlinks::Yes)?;
        if !metadata.is_file() {
            return Err(io::Error::other("it is not a file"));
        }
        let file = beneath::open(&area, &path, OpenOptions::new().read(true))?;
        guard.register(&file).map(|()| file)
    }

    pub(crate) fn stat(&self, place: &VolumePath) -> io::Result<VolumeEntry> {
        let area = self.area(place.area)?;
        place.entry(&beneath::stat(
            &area,
            &place.openable(),
            FollowSymlinks::No,
        )?)
    }

    /// What is in a directory, or a file itself.
    pub(crate) fn list(&self, place: &VolumePath) -> io::Result<Vec<VolumeEntry>> {
        let itself = self.stat(place)?;
        if itself.bytes.is_some() {
            return Ok(vec![itself]);
        }
        let mut entries = Vec::new();
        for entry in beneath::read_dir(&self.area(place.area)?, &place.openable())? {
            let entry = entry?;
            // A running call may have deleted it since.
            if let Some(metadata) = found(entry.metadata())? {
                let (area, path) = (place.area, place.path.join(entry.file_name()));
                entries.push(VolumePath { area, path }.entry(&metadata)?);
            }
        }
        Ok(entries)
    }

    /// Stores a file. What was at its place stays until all of it has arrived.
    pub(crate) fn put(&self, place: &VolumePath, mut contents: impl Read) -> io::Result<u64> {
        let (area, held) = (
            self.area(place.area)?,
            tree::open_dir(self.lock.dir(), "held")?,
        );
        let parents = place.path.parent().ok_or(io::ErrorKind::IsADirectory)?;
        let mut upload = || {
            let (file, staged) = self.stage(&held)?;
            let mut chunk = Vec::new();
            let mut total = 0;
            while contents.by_ref().take(1 << 20).read_to_end(&mut chunk)? > 0 {
                self.lock_ledger_blocking()?
                    .write(&file, None, &chunk, None)?;
                total += chunk.drain(..).len() as u64;
            }
            file.sync_data()?;

            let mut guard = self.lock_ledger_blocking()?;
            let mut parent = PathBuf::new();
            for name in parents {
                parent.push(name);
                match guard.create_dir(&area, &parent, None) {
                    Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {}
                    result => result?,
                }
            }
            guard.rename((&held, &staged), (&area, &place.path))?;
            Ok(total)
        };
        upload().inspect_err(|_| {
            _ = self
                .lock_ledger_blocking()
                .and_then(|mut guard| guard.sweep())
        })
    }

    /// Creates a file in `held`, where it is swept up if it is abandoned.
    fn stage(&self, held: &File) -> io::Result<(File, PathBuf)> {
        let mut guard = self.lock_ledger_blocking()?;
        let mut names = (0_u64..).map(|number| PathBuf::from(format!("upload-{number}")));
        let free = names.find(|name| beneath::stat(held, name, FollowSymlinks::No).is_err());
        let name = free.unwrap_or_default();
        Ok((guard.create(held, &name, None)?, name))
    }

    /// Deletes a file or a tree. An area is emptied, and stays.
    pub(crate) fn remove(&self, place: &VolumePath) -> io::Result<()> {
        let (area, path) = (self.area(place.area)?, place.openable());
        let mut guard = self.lock_ledger_blocking()?;
        if !beneath::stat(&area, &path, FollowSymlinks::No)?.is_dir() {
            return guard.remove_file(&area, &place.path);
        }
        guard.clear(&beneath::open_dir(&area, &path)?)?;
        if place.is_root() {
            return Ok(());
        }
        guard.remove_dir(&area, &place.path)
    }
}

impl Drop for Volume {
    /// Whatever fails here is left for `Storage::clear_expired`.
    fn drop(&mut self) {
        match self.on_leaving {
            OnLeaving::Nothing => {}
            OnLeaving::Touch => {
                _ = self.lock.touch();
                if let Some(ledger) = self.ledger.take().filter(|ledger| ledger.is_holding()) {
                    let lock = self.lock.clone();
                    in_background(move || {
                        let _held_until_done = lock;
                        ledger.lock_blocking()?.sweep()
                    });
                }
            }
            OnLeaving::Delete => {
                let lock = self.lock.clone();
                in_background(move || tree::remove(lock.path()));
            }
        }
    }
}
