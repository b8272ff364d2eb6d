//! Named sessions: making, entering, expiring and deleting them.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::task::Poll;
use std::time::Duration;

use super::ledger::Ledger;
use super::lock::retry;
use super::volume::MOMENT;
use super::{Area, DirLock, Storage, Volume, found, try_each};

/// How long a session with no files outlives its last use, if it has pinned a version. A
/// conversation that goes on after a weekend should find the tools that it was using.
const PINS_KEPT_FOR: Duration = Duration::from_secs(7 * 24 * 60 * 60);

/// A session's name, which is safe to use as that of a directory.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct SessionName(String);

impl SessionName {
    pub(crate) fn new(name: &str) -> Result<Self, &'static str> {
        let allowed = |c: char| c.is_ascii_alphanumeric() || "._-".contains(c);
        if !(1..=120).contains(&name.len()) || !name.chars().all(allowed) {
            return Err("a session's name is 1 to 120 ASCII letters, digits, `.`, `_` and `-`");
        }
        if name.starts_with(['.', '-']) {
            return Err("a session's name does not start with `.` or `-`");
        }
        Ok(SessionName(name.into()))
    }

    pub(crate) fn as_str(&self) -> &str {
        &self.0
    }

    /// Capitals are marked, so that two sessions stay two on a file system that
    /// ignores case.
    fn on_disk(&self) -> String {
        let marked = |c: char| c.is_ascii_uppercase().then_some('+').into_iter().chain([c]);
        self.0.chars().flat_map(marked).collect()
    }

    fn of_dir(path: &Path) -> Option<Self> {
        SessionName::new(&path.file_name()?.to_str()?.replace('+', "")).ok()
    }
}

/// Why a session is entered.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Purpose {
    /// To see what is there, which does not put off its expiry.
    Inspect,
    /// For a call or a transfer, if the session exists.
    Use,
    /// For a call or a transfer that needs it to.
    Create,
}

impl Storage {
    fn session_dir(&self, name: &SessionName) -> PathBuf {
        self.root.join("sessions").join(name.on_disk())
    }

    /// Enters a session if that takes no waiting and no work, as it usually does.
    pub(crate) fn try_enter(
        &self,
        name: &SessionName,
        purpose: Purpose,
    ) -> io::Result<Poll<Option<Volume>>> {
        match self.open_session(name)? {
            None if purpose != Purpose::Create => Ok(Poll::Ready(None)),
            Some(lock) if !lock.has_expired()? && lock.try_share()? => {
                Ok(Poll::Ready(Some(self.volume(lock, purpose)?)))
            }
            _ => Ok(Poll::Pending),
        }
    }

    /// Enters a session, after clearing its temporary area if that has expired.
    pub(crate) fn enter(&self, name: &SessionName, purpose: Purpose) -> io::Result<Option<Volume>> {
        loop {
            self.expire(name)?;
            match self.open_session(name)? {
                Some(lock) if lock.share()? => return self.volume(lock, purpose).map(Some),
                _ if purpose != Purpose::Create => return Ok(None),
                _ => self.create_session(name)?,
            }
        }
    }

    fn create_session(&self, name: &SessionName) -> io::Result<()> {
        if self.sessions.room() == 0 {
            let message = "the host is busy: it has as many sessions as it may";
            return Err(io::Error::new(io::ErrorKind::ResourceBusy, message));
        }
        let created = self.publish(self.lay_out_volume()?, &self.session_dir(name))?;
        self.sessions.add(created.into());
        Ok(())
    }

    /// Brings the totals up to date with what other processes have done.
    pub(crate) fn measure(&self) -> io::Result<()> {
        let (names, mut bytes) = (self.session_names()?, 0_u64);
        for name in &names {
            let counted = || match self.try_enter(name, Purpose::Inspect) {
                Ok(Poll::Ready(Some(volume))) => volume.used().ok(),
                _ => None,
            };
            let used = Ledger::peek(&self.session_dir(name)).or_else(counted);
            bytes = bytes.saturating_add(used.unwrap_or_default());
        }
        self.sessions.set(names.len() as u64);
        self.disk.set(bytes);
        Ok(())
    }

    fn open_session(&self, name: &SessionName) -> io::Result<Option<DirLock>> {
        if !self.exists()? {
            return Ok(None);
        }
        DirLock::open(self.session_dir(name))
    }

    /// Says whether there was anything to clear.
    fn expire(&self, name: &SessionName) -> io::Result<bool> {
        match self.open_session(name)? {
            Some(lock) if lock.claim_expired()? => {
                let volume = self.volume(lock, Purpose::Inspect)?;
                let mut guard = volume.lock_ledger_blocking()?;
                guard.sweep()?;
                guard.clear(&volume.area(Area::Tmp)?)
            }
            _ => Ok(false),
        }
    }

    pub(super) fn expire_sessions(&self) -> io::Result<Vec<SessionName>> {
        let mut cleared = Vec::new();
        try_each(self.session_names()?, |name| {
            let named = |error| io::Error::other(format!("session {}: {error}", name.0));
            let had_files = self.expire(&name).map_err(named)?;
            let is_gone = self.delete_if_unused(&name).map_err(named)?;
            cleared.extend((had_files || is_gone).then_some(name));
            Ok(())
        })?;
        Ok(cleared)
    }

    /// Deletes an expired session that has nothing left to keep, and says whether it did.
    fn delete_if_unused(&self, name: &SessionName) -> io::Result<bool> {
        let Some(lock) = self.open_session(name)? else {
            return Ok(false);
        };
        if !lock.claim_expired()? {
            return Ok(false);
        }
        let is_empty = |dir| {
            let entries = found(fs::read_dir(lock.path().join(dir)))?;
            io::Result::Ok(entries.is_none_or(|mut entries| entries.next().is_none()))
        };
        let keeps_versions = !is_empty("versions")? && lock.idle()? < PINS_KEPT_FOR;
        if keeps_versions || !is_empty("data")? || !is_empty("tmp")? {
            return Ok(false);
        }
        self.discard_session(lock).map(|()| true)
    }

    pub(crate) fn session_names(&self) -> io::Result<Vec<SessionName>> {
        let dirs = self.children("sessions")?;
        let mut names: Vec<_> = dirs
            .iter()
            .filter_map(|dir| SessionName::of_dir(dir))
            .collect();
        names.sort();
        Ok(names)
    }

    /// Says whether there was one.
    pub(crate) fn delete_session(&self, name: &SessionName) -> io::Result<bool> {
        let Some(lock) = self.open_session(name)? else {
            return Ok(false);
        };
        // A user that has just ended may still be closing its files.
        match retry(MOMENT, || Ok(lock.try_exclusive()?.then_some(()))) {
            Err(error) if error.kind() == io::ErrorKind::ResourceBusy => {
                let message = "a call or a transfer is using it";
                Err(io::Error::new(error.kind(), message))
            }
            locked => locked.and_then(|()| self.discard_session(lock).map(|()| true)),
        }
    }

    fn discard_session(&self, lock: DirLock) -> io::Result<()> {
        self.sessions.subtract(1);
        self.disk
            .subtract(Ledger::peek(lock.path()).unwrap_or_default());
        self.discard(lock)
    }
}
