//! The state directory, which holds sessions' volumes and stored packages.
//!
//! Any number of processes may share the directory, so all coordination is through file
//! locks. `docs/sessions.md` describes the format.
//!
//! - [`Storage`] is the directory. `sessions` creates, expires and deletes the sessions in it,
//!   and `versions` stores the packages that they have pinned. `pulled` keeps what came from registries.
//! - [`SessionFiles`] names one session, and opens its [`Volume`] for as long as a call or a
//!   transfer needs that. A [`DirLock`] keeps other processes from clearing it meanwhile.
//! - A volume's ledger holds its size. Whatever changes that size is a method of
//!   [`LedgerGuard`], in `changes`, so the quota is enforced in one place.
//! - A [`WriteBudget`] bounds what one call writes, and an [`Upload`] is a file that is arriving.
//!   [`Unsynced`] has the changes that must reach the disk before a call is answered.
//!
//! Any operation here may stall, since the directory may be on a file server. Each session
//! therefore has a few threads of its own, and no wait for a `lock` is without an end.

mod budget;
mod changes;
mod dir_lock;
mod ledger;
mod lock;
mod path;
mod pulled;
mod session_files;
mod sessions;
mod tree;
mod unsynced;
mod upload;
mod versions;
mod volume;

use std::fs::{self, DirBuilder, File};
use std::io::{self, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use tempfile::NamedTempFile;

pub(crate) use budget::WriteBudget;
pub(crate) use dir_lock::DirLock;
pub(crate) use ledger::LedgerGuard;
pub(crate) use path::{Area, VolumePath};
pub(crate) use session_files::{BRIEF, BULK, SessionFiles};
pub(crate) use sessions::{Purpose, SessionName};
pub(crate) use unsynced::Unsynced;
pub(crate) use upload::Upload;
pub use versions::Version;
pub(crate) use versions::VersionRecord;
pub(crate) use volume::Volume;

use crate::types::{Error, Total};
use crate::util::{Lane, Lanes, WeakMap};

const FORMAT: &str = "1";
const OURS: [&str; 4] = ["empty", "packages", "scratch", "sessions"];

/// How long a temporary area, or a stored package that no session keeps,
/// outlives its last use.
const KEPT_FOR: Duration = Duration::from_secs(24 * 60 * 60);

/// With the host's other blocking work, this stays below the 512 threads that Tokio allows.
const THREADS: usize = 256;

pub(crate) struct Storage {
    root: PathBuf,
    quota: u64,
    /// Whether lasting files are flushed to the disk before they are acknowledged.
    pub(crate) syncs: bool,
    /// The threads of each session, and under no name those that list the sessions.
    lanes: Lanes<Option<SessionName>>,
    /// Each running guest holds its session's value, so that they can be counted.
    guests: WeakMap<SessionName, ()>,
    /// The bytes of all volumes.
    pub(crate) disk: Arc<Total>,
    pub(crate) sessions: Total,
    /// Nothing is created until it is needed, so that a host whose guests have
    /// no files needs no writable directory.
    prepared: OnceLock<()>,
}

impl Storage {
    pub(crate) fn new(root: PathBuf, quota: u64, syncs: bool) -> Self {
        // The calls of one session can keep every core busy.
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        Storage {
            root,
            quota,
            syncs,
            lanes: Lanes::new(cores.clamp(8, THREADS / 4), THREADS),
            guests: WeakMap::default(),
            disk: Arc::default(),
            sessions: Total::default(),
            prepared: OnceLock::new(),
        }
    }

    /// Turns an error into one that names the state directory.
    pub(crate) fn error(&self, cause: io::Error) -> Error {
        Error::State {
            path: self.root.clone(),
            cause,
        }
    }

    /// Checks the format, if there is a state directory yet.
    fn exists(&self) -> io::Result<bool> {
        if self.prepared.get().is_some() {
            return Ok(true);
        }
        match found(fs::read_to_string(self.root.join("format")))? {
            Some(format) if format.trim() == FORMAT => {
                _ = self.prepared.set(());
                Ok(true)
            }
            Some(format) => Err(io::Error::other(format!(
                "the state directory has format {:?}, and this version reads format {FORMAT}",
                format.trim()
            ))),
            None => Ok(false),
        }
    }

    pub(crate) fn prepare(&self) -> io::Result<()> {
        if self.exists()? {
            return Ok(());
        }
        // We delete things from these, so they must not be somebody else's.
        let is_used = |name: &&str| {
            fs::read_dir(self.root.join(name)).is_ok_and(|mut dir| dir.next().is_some())
        };
        if let Some(name) = OURS.into_iter().find(is_used)
            && !self.exists()?
        {
            let why =
                format!("this is not a state directory, and has a folder `{name}` of its own");
            return Err(io::Error::other(why));
        }
        for name in OURS {
            let mut builder = DirBuilder::new();
            builder
                .recursive(true)
                .mode(0o700)
                .create(self.root.join(name))?;
        }
        write_once(&self.root.join("format"), format!("{FORMAT}\n").as_bytes())?;
        // The folders above may be new too, and some of them may not be ours to open.
        let dirs = self.root.ancestors().map_while(|dir| File::open(dir).ok());
        for dir in dirs.take(3) {
            _ = dir.sync_all();
        }
        Ok(())
    }

    /// Checks that the directory is still there, and can be written to.
    pub(crate) fn probe(&self) -> io::Result<()> {
        self.prepare()?;
        fs::metadata(self.root.join("sessions"))?;
        match tempfile::tempfile_in(self.root.join("scratch")) {
            // A full disk can still be read from, and clients must be able to delete files.
            Err(error) if error.kind() == io::ErrorKind::StorageFull => Ok(()),
            result => result.map(drop),
        }
    }

    /// The threads for work on the directory as a whole.
    pub(crate) fn lane(&self) -> Lane {
        self.lanes.get(None)
    }

    /// A directory with nothing in it, for a package without assets.
    pub(crate) fn empty(&self) -> io::Result<File> {
        self.prepare()?;
        File::open(self.root.join("empty"))
    }

    /// A new directory that lasts as long as it is held. Whatever is built or
    /// deleted in several steps passes through one, so that a process that dies
    /// leaves no half of it in sight.
    fn scratch(&self) -> io::Result<DirLock> {
        self.prepare()?;
        loop {
            let path = tempfile::tempdir_in(self.root.join("scratch"))?.keep();
            // Until it is held, another process may take it for a leftover.
            if let Some(lock) = DirLock::shared(path)? {
                return Ok(lock);
            }
        }
    }

    /// Moves a scratch directory to `path`, or says that another got there first.
    fn publish(&self, scratch: DirLock, path: &Path) -> io::Result<bool> {
        match fs::rename(scratch.path(), path) {
            Err(error) if error.kind() == io::ErrorKind::DirectoryNotEmpty => {
                tree::remove(scratch.path()).map(|()| false)
            }
            result => result.map(|()| true),
        }
    }

    /// Deletes a directory that nobody else holds.
    fn discard(&self, exclusive: DirLock) -> io::Result<()> {
        let bin = self.scratch()?;
        fs::rename(exclusive.path(), bin.path().join("discarded"))?;
        drop(exclusive);
        tree::remove(bin.path())
    }

    /// Deletes what processes that died left behind.
    fn clear_scratch(&self) -> io::Result<()> {
        try_each(self.children("scratch")?, |path| {
            match DirLock::open(path)? {
                Some(lock) if lock.try_exclusive()? => tree::remove(lock.path()),
                _ => Ok(()),
            }
        })
    }

    /// Deletes all that has outlived its use, and names the sessions that were deleted or whose
    /// temporary areas had something to clear.
    pub(crate) fn clear_expired(&self) -> io::Result<Vec<SessionName>> {
        let cleared = self.expire_sessions();
        self.expire_packages()
            .and(self.clear_scratch())
            .and(cleared)
    }

    /// The directories in one of ours. A file manager may have added files.
    fn children(&self, name: &str) -> io::Result<Vec<PathBuf>> {
        if !self.exists()? {
            return Ok(Vec::new());
        }
        let mut paths = Vec::new();
        for entry in fs::read_dir(self.root.join(name))? {
            let entry = entry?;
            // The entry usually knows its own type, which saves a `stat` for each.
            if entry.file_type().is_ok_and(|kind| kind.is_dir()) || entry.path().is_dir() {
                paths.push(entry.path());
            }
        }
        Ok(paths)
    }
}

/// Creates a file whole or not at all, and leaves one that is there.
fn write_once(path: &Path, contents: &[u8]) -> io::Result<()> {
    let mut file = NamedTempFile::new_in(path.parent().unwrap_or(path))?;
    file.write_all(contents)?;
    file.as_file().sync_all()?;
    match file.persist_noclobber(path) {
        Err(failed) if failed.error.kind() != io::ErrorKind::AlreadyExists => Err(failed.error),
        _ => Ok(()),
    }
}

/// Goes on after an error, so that one damaged item does not shield the rest, and
/// gives the first.
fn try_each<T>(items: Vec<T>, work: impl FnMut(T) -> io::Result<()>) -> io::Result<()> {
    let results: Vec<_> = items.into_iter().map(work).collect();
    results.into_iter().collect()
}

/// Takes "no such file" for an answer.
pub(crate) fn found<T>(result: Result<T, impl Into<io::Error>>) -> io::Result<Option<T>> {
    match result.map_err(Into::into) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        result => result.map(Some),
    }
}
