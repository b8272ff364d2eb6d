//! A session's files, for as long as somebody is using them.

use std::fs::{self, File};
use std::io;
use std::path::Path;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, SystemTime};

use cap_primitives::fs::{self as beneath, FollowSymlinks, OpenOptions};

use super::changes::cost;
use super::ledger::Ledger;
use super::lock::PATIENCE;
use super::{Area, DirLock, LedgerGuard, Purpose, Storage, Unsynced, VolumePath, found, tree};
use crate::types::{Reservation, Total, VolumeEntry};
use crate::util::in_background;

/// Long enough for the holder of a lock to finish a write, if it is running.
pub(super) const MOMENT: Duration = Duration::from_millis(250);

/// While this lasts, no process clears or deletes the volume.
pub(crate) struct Volume {
    lock: Arc<DirLock>,
    quota: u64,
    syncs: bool,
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
        volume.syncs = false;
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
            syncs: self.syncs,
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
        self.ledger()?.lock_blocking(PATIENCE)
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

    /// What is in a directory, or a file itself. A directory can have millions of entries, so
    /// they are counted in `memory`.
    pub(crate) fn list(
        &self,
        place: &VolumePath,
        memory: &mut Reservation,
    ) -> io::Result<Vec<VolumeEntry>> {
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
                let entry = VolumePath { area, path }.entry(&metadata)?;
                memory
                    .grow(2 * size_of_val(&entry) + entry.path.len())
                    .map_err(|busy| io::Error::new(io::ErrorKind::ResourceBusy, busy))?;
                entries.push(entry);
            }
        }
        Ok(entries)
    }

    /// Deletes a file or a tree. An area is emptied, and stays.
    pub(crate) fn remove(&self, place: &VolumePath) -> io::Result<()> {
        let area = self.area(place.area)?;
        let path = place.openable();
        let mut guard = self.lock_ledger_blocking()?;
        if beneath::stat(&area, &path, FollowSymlinks::No)?.is_dir() {
            guard.clear(&beneath::open_dir(&area, &path)?)?;
            if !place.is_root() {
                guard.remove_dir(&area, &place.path)?;
            }
        } else {
            guard.remove_file(&area, &place.path)?;
        }
        drop(guard);
        match place.area {
            Area::Data => self.sync_names(&area, [&*place.path]),
            Area::Tmp => Ok(()),
        }
    }

    /// Whether what is written here should survive a power cut.
    pub(crate) fn syncs(&self) -> bool {
        self.syncs
    }

    /// Flushes the directories that gained or lost `names`.
    pub(super) fn sync_names<'a>(
        &self,
        area: &File,
        names: impl IntoIterator<Item = &'a Path>,
    ) -> io::Result<()> {
        if !self.syncs {
            return Ok(());
        }
        let mut unsynced = Unsynced::default();
        for name in names {
            unsynced.name(area, name);
        }
        unsynced.sync(self)
    }

    /// Sweeps up closed files, unless another process keeps the ledger locked.
    pub(super) fn sweep_soon(&self) {
        _ = self.ledger().and_then(sweep_soon);
    }

    /// What the volume holds. This does not wait for another process, which may be paused.
    pub(crate) fn used(&self) -> io::Result<u64> {
        if let Some(used) = Ledger::peek(self.lock.path()) {
            return Ok(used);
        }
        if let Ok(guard) = self.ledger()?.lock_blocking(MOMENT) {
            return Ok(guard.used());
        }
        let mut used = 0_u64;
        for area in ["tmp", "data", "held"] {
            tree::walk(&tree::open_dir(self.lock.dir(), area)?, |_, _, stat| {
                used = used.saturating_add(cost(stat));
                Ok(())
            })?;
        }
        Ok(used)
    }
}

fn sweep_soon(ledger: &Arc<Ledger>) -> io::Result<()> {
    ledger.lock_blocking(MOMENT)?.sweep()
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
                        sweep_soon(&ledger)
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
