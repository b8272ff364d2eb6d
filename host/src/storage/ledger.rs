//! Keeps a volume within its quota, across calls and processes.
//!
//! The ledger is a file that holds the volume's size. Whatever changes that size
//! does so with the file locked, and marks it unsettled meanwhile. So the total is
//! exact without counting, and is counted anew only after a holder died.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use cap_primitives::fs::read_base_dir;
use rustix::fs::{Mode, OFlags, openat};
use rustix::io::Errno;
use tokio::sync::{Mutex, OwnedMutexGuard};

use super::lock::{locked, pause, retry};
use super::tree;
use crate::types::Total;
use crate::util::unblock;

/// What a file or directory counts for besides its length.
pub(super) const ENTRY: u64 = 4096;

/// Stands in the ledger in place of a total that cannot be trusted.
const UNSETTLED: u64 = u64::MAX;

pub(super) fn no_space() -> io::Error {
    Errno::NOSPC.into()
}

pub(super) struct Ledger {
    /// A file lock does not keep out those who share the descriptor.
    turn: Arc<Mutex<()>>,
    file: File,
    session: File,
    quota: u64,
    disk: Arc<Total>,
    /// How many files we have put in `held`.
    held: AtomicU64,
}

impl Ledger {
    pub(super) fn create(session: &Path) -> io::Result<()> {
        std::fs::write(session.join("ledger"), 0_u64.to_le_bytes())
    }

    /// What a session holds, unless that is just then changing.
    pub(super) fn peek(session: &Path) -> Option<u64> {
        let total = std::fs::read(session.join("ledger")).ok()?;
        Some(u64::from_le_bytes(total.try_into().ok()?)).filter(|&total| total != UNSETTLED)
    }

    pub(super) fn open(session: &File, quota: u64, disk: Arc<Total>) -> io::Result<Self> {
        let flags = OFlags::RDWR | OFlags::CREATE | OFlags::CLOEXEC;
        Ok(Ledger {
            turn: Arc::default(),
            file: openat(session, "ledger", flags, Mode::RUSR | Mode::WUSR)?.into(),
            session: tree::open_dir(session, ".")?,
            quota,
            disk,
            held: AtomicU64::new(0),
        })
    }

    pub(super) async fn lock(self: &Arc<Self>) -> io::Result<LedgerGuard> {
        let started = Instant::now();
        loop {
            // Our turn comes first, so that a guest who keeps starting and abandoning
            // this can tie up one thread at most.
            match self.attempt(self.turn.clone().lock_owned().await)? {
                Some(guard) if guard.used != UNSETTLED => return Ok(guard),
                Some(mut guard) => unblock(move || guard.recount()).await?,
                None => tokio::time::sleep(pause(started.elapsed())).await,
            }
        }
    }

    /// Gives up if it would have to wait, or to count.
    pub(super) fn try_lock(self: &Arc<Self>) -> io::Result<Option<LedgerGuard>> {
        Ok(self.attempt_now()?.filter(|guard| guard.used != UNSETTLED))
    }

    pub(super) fn lock_blocking(self: &Arc<Self>, patience: Duration) -> io::Result<LedgerGuard> {
        let mut guard = retry(patience, || self.attempt_now())?;
        if guard.used == UNSETTLED {
            guard.recount()?;
        }
        Ok(guard)
    }

    fn attempt_now(self: &Arc<Self>) -> io::Result<Option<LedgerGuard>> {
        let turn = self.turn.clone().try_lock_owned();
        turn.map_or(Ok(None), |turn| self.attempt(turn))
    }

    fn attempt(self: &Arc<Self>, turn: OwnedMutexGuard<()>) -> io::Result<Option<LedgerGuard>> {
        Ok(locked(self.file.try_lock())?.then(|| self.read(turn)))
    }

    fn read(self: &Arc<Self>, turn: OwnedMutexGuard<()>) -> LedgerGuard {
        let mut total = [0; 8];
        let read = self.file.read_exact_at(&mut total, 0);
        LedgerGuard {
            ledger: self.clone(),
            used: read.map_or(UNSETTLED, |()| u64::from_le_bytes(total)),
            changing: false,
            _turn: turn,
        }
    }

    pub(super) fn is_holding(&self) -> bool {
        let held = tree::open_dir(&self.session, "held").and_then(|held| read_base_dir(&held));
        held.is_ok_and(|mut held| held.next().is_some())
    }
}

/// The locked ledger. Its methods are the only way to change a volume's size.
pub(crate) struct LedgerGuard {
    ledger: Arc<Ledger>,
    used: u64,
    changing: bool,
    _turn: OwnedMutexGuard<()>,
}

impl LedgerGuard {
    pub(crate) fn used(&self) -> u64 {
        self.used
    }

    pub(super) fn room(&self) -> u64 {
        self.ledger.quota.saturating_sub(self.used)
    }

    pub(super) fn room_on_host(&self) -> u64 {
        self.ledger.disk.room()
    }

    /// Opens one of the session's own directories.
    pub(super) fn dir(&self, name: &str) -> io::Result<File> {
        tree::open_dir(&self.ledger.session, name)
    }

    /// Counts a file into `held`, and says when a sweep is due, to keep each short.
    pub(super) fn note_holding(&self) -> bool {
        self.ledger.held.fetch_add(1, Relaxed) % 256 == 255
    }

    pub(super) fn settle(&mut self, used: u64) {
        (self.used, self.changing) = (used, true);
    }

    /// Must come before the change itself.
    pub(super) fn begin(&mut self) -> io::Result<()> {
        if !self.changing {
            self.ledger.file.write_all_at(&UNSETTLED.to_le_bytes(), 0)?;
            self.changing = true;
        }
        Ok(())
    }

    pub(super) fn add(&mut self, bytes: u64) {
        self.used = self.used.saturating_add(bytes);
        self.ledger.disk.add(bytes);
    }

    pub(super) fn subtract(&mut self, bytes: u64) {
        self.used = self.used.saturating_sub(bytes);
        self.ledger.disk.subtract(bytes);
    }
}

impl Drop for LedgerGuard {
    /// If this fails, the ledger stays unsettled, which the next holder repairs.
    fn drop(&mut self) {
        if self.changing && !std::thread::panicking() {
            _ = self.ledger.file.write_all_at(&self.used.to_le_bytes(), 0);
        }
        _ = self.ledger.file.unlock();
    }
}
