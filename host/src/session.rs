//! The files that calls share, as their embedder sees them.

use std::fmt;
use std::fs::File;
use std::io::{self, Read, Seek};
use std::path::Path;
use std::sync::{Arc, OnceLock};
use std::task::Poll;
use std::time::SystemTime;

use crate::storage::{Area, Name, Place, Storage, Visit, Volume};
use crate::threads::unblock;
use crate::{Error, Host, Package, Source};

/// A volume that outlives calls, and that every call of the session sees at
/// `/volume`. Clones are cheap, and are the same session.
///
/// Paths are written as a guest would, such as `/volume/tmp/report.csv`.
///
/// `/volume/tmp` is cleared 24 hours after the session's last call or transfer.
/// `/volume/data` stays until the session is deleted.
#[derive(Clone)]
pub struct Session(Arc<Inner>);

struct Inner {
    host: Host,
    kind: Kind,
}

enum Kind {
    Named(Name),
    Ephemeral(OnceLock<Arc<Volume>>),
}

/// A file or directory on a volume.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct VolumeEntry {
    /// Its whole path.
    pub path: String,
    /// The length of a file. A directory has none.
    pub bytes: Option<u64>,
    /// When it last changed.
    pub modified: SystemTime,
}

/// How much a session holds, and since when it has been idle.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct SessionUsage {
    /// What counts against the quota: each file's length, and 4096 bytes for each
    /// file and directory.
    pub bytes: u64,
    /// When a call or a transfer last started or ended.
    pub last_used: SystemTime,
}

/// A file of a volume, open to read. The session is in use until it is dropped.
pub struct VolumeFile {
    file: File,
    _volume: Arc<Volume>,
}

impl Session {
    pub(crate) fn named(host: Host, name: Name) -> Self {
        let kind = Kind::Named(name);
        Session(Arc::new(Inner { host, kind }))
    }

    pub(crate) fn ephemeral(host: Host) -> Self {
        let kind = Kind::Ephemeral(OnceLock::new());
        Session(Arc::new(Inner { host, kind }))
    }

    /// Its name, unless it is ephemeral.
    pub fn name(&self) -> Option<&str> {
        match &self.0.kind {
            Kind::Named(name) => Some(name.as_str()),
            Kind::Ephemeral(_) => None,
        }
    }

    /// What is in the directory at `path`, in order, or the file that is there.
    /// This does not put off the session's expiry.
    pub async fn list(&self, path: &str) -> Result<Vec<VolumeEntry>, Error> {
        let whole = Path::new(path) == Path::new("/volume");
        let places = match whole {
            true => Area::ALL.map(Place::root).into(),
            false => vec![Place::parse(path).map_err(Error::io(path))?],
        };
        let list = move |volume: Option<Arc<Volume>>| {
            let mut entries = Vec::new();
            for place in places {
                match &volume {
                    Some(volume) if whole => entries.push(volume.stat(&place)?),
                    Some(volume) => entries.extend(volume.list(&place)?),
                    None if place.is_root() => {}
                    None => return Err(missing()),
                }
            }
            entries.sort_by(|a, b| a.path.cmp(&b.path));
            Ok(entries)
        };
        let volume = self.enter(Visit::Look).await?;
        unblock(|| list(volume)).await.map_err(Error::io(path))
    }

    /// All of the file at `path`, which a guest can make as large as the quota. To set a
    /// limit, [`open`](Self::open) it and use [`Read::take`].
    pub async fn read(&self, path: &str) -> Result<Vec<u8>, Error> {
        self.transfer(path, Visit::Use, |volume, place| {
            let mut bytes = Vec::new();
            volume.open(place)?.read_to_end(&mut bytes).map(|_| bytes)
        })
        .await
    }

    /// Opens the file at `path`, for one that is too large to [`read`](Self::read).
    pub async fn open(&self, path: &str) -> Result<VolumeFile, Error> {
        self.transfer(path, Visit::Use, |volume, place| {
            Ok(VolumeFile { file: volume.open(place)?, _volume: volume.clone() })
        })
        .await
    }

    /// Stores `contents` at `path`, creating directories as needed, and returns its
    /// length. A file that is there is replaced whole, or on an error not at all.
    pub async fn write(
        &self,
        path: &str,
        contents: impl Read + Send + 'static,
    ) -> Result<u64, Error> {
        if path.ends_with('/') {
            return Err(Error::io(path)(io::Error::new(
                io::ErrorKind::InvalidInput,
                "the path must end in a file's name",
            )));
        }
        let put = |volume: &Arc<Volume>, place: &Place| volume.put(place, contents);
        self.transfer(path, Visit::Create, put).await
    }

    /// Deletes the file or directory at `path`, with all that is in it.
    pub async fn remove(&self, path: &str) -> Result<(), Error> {
        let remove = |volume: &Arc<Volume>, place: &Place| volume.remove(place);
        self.transfer(path, Visit::Use, remove).await
    }

    /// How much it holds, unless it has never been used. This does not put off its
    /// expiry.
    pub async fn usage(&self) -> Result<Option<SessionUsage>, Error> {
        let Some(volume) = self.enter(Visit::Look).await? else {
            return Ok(None);
        };
        let failed = |cause| self.error(cause);
        let bytes = volume.books().await.map_err(failed)?.used();
        Ok(Some(SessionUsage { bytes, last_used: volume.last_used().map_err(failed)? }))
    }

    /// Loads the version of a package that this session first resolved under that
    /// package's name. If this is the first time, that is `source`, and a copy of it
    /// is kept until the session is deleted. After that, `source` is read only to find its
    /// name, unless it was [given one](Source::name).
    pub async fn resolve(&self, source: impl Into<Source>) -> Result<Package, Error> {
        let (session, source) = (self.clone(), source.into());
        let volume = self.enter(Visit::Create).await?;
        let volume = volume.ok_or_else(|| self.error(missing()))?;
        unblock(move || {
            let host = &session.0.host;
            let kept = |name: &str| volume.version(name).map_err(|cause| session.error(cause));
            if let Some(version) = source.name.as_deref().map_or(Ok(None), kept)? {
                return Package::load_stored(host, &version);
            }
            let code = source.read()?;
            if kept(&code.name)?.is_none() {
                // Loaded first, so that the session is not tied to one that cannot be.
                let package = Package::load(host, &code)?;
                let stored = code.store(session.storage())?;
                let version = code.version();
                volume.keep(&version, &stored).map_err(|cause| session.error(cause))?;
                if kept(&code.name)? == Some(version) {
                    return Ok(package);
                }
            }
            let version = kept(&code.name)?.ok_or_else(|| session.error(missing()))?;
            Package::load_stored(host, &version)
        })
        .await
    }

    /// Deletes a named session with all of its files, unless it is in use. An
    /// ephemeral one goes when its last clone does.
    pub async fn delete(self) -> Result<(), Error> {
        unblock(move || match &self.0.kind {
            Kind::Named(name) => match self.storage().delete_session(name) {
                Ok(true) => Ok(()),
                Ok(false) => {
                    let cause = io::Error::new(io::ErrorKind::NotFound, "there is no such session");
                    Err(Error::session(name.as_str(), cause))
                }
                Err(cause) => Err(self.error(cause)),
            },
            Kind::Ephemeral(_) => Ok(()),
        })
        .await
    }

    async fn transfer<T: Send + 'static>(
        &self,
        path: &str,
        visit: Visit,
        work: impl FnOnce(&Arc<Volume>, &Place) -> io::Result<T> + Send + 'static,
    ) -> Result<T, Error> {
        let place = Place::parse(path).map_err(Error::io(path))?;
        let volume = self.enter(visit).await?;
        let work = move || work(&volume.ok_or_else(missing)?, &place);
        unblock(work).await.map_err(Error::io(path))
    }

    /// The volume, if there is one by then.
    pub(crate) async fn enter(&self, visit: Visit) -> Result<Option<Arc<Volume>>, Error> {
        let entered = match &self.0.kind {
            Kind::Ephemeral(_) if visit == Visit::Create => self.ephemeral_volume().map(Some),
            Kind::Ephemeral(volume) => Ok(volume.get().cloned()),
            Kind::Named(name) => match self.storage().try_enter(name, visit) {
                Ok(Poll::Ready(volume)) => Ok(volume),
                Err(cause) => Err(cause),
                Ok(Poll::Pending) => {
                    let (host, name) = (self.0.host.clone(), name.clone());
                    unblock(move || host.0.storage.enter(&name, visit)).await
                }
            }
            .map(|volume| volume.map(Arc::new)),
        };
        entered.map_err(|cause| self.error(cause))
    }

    pub(crate) fn ephemeral_volume(&self) -> io::Result<Arc<Volume>> {
        let Kind::Ephemeral(volume) = &self.0.kind else {
            return Err(missing());
        };
        if let Some(volume) = volume.get() {
            return Ok(volume.clone());
        }
        let made = self.storage().ephemeral_volume()?;
        Ok(volume.get_or_init(|| Arc::new(made)).clone())
    }

    fn storage(&self) -> &Storage {
        &self.0.host.0.storage
    }

    /// Whatever storage reports is the state directory's fault, unless it is busy.
    pub(crate) fn error(&self, cause: io::Error) -> Error {
        match (self.name(), cause.kind()) {
            (Some(name), io::ErrorKind::ResourceBusy) => Error::session(name, cause),
            _ => self.storage().error(cause),
        }
    }
}

fn missing() -> io::Error {
    rustix::io::Errno::NOENT.into()
}

impl fmt::Debug for Session {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Session").field(&self.name()).finish()
    }
}

impl Read for VolumeFile {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.file.read(buffer)
    }
}

impl Seek for VolumeFile {
    fn seek(&mut self, position: io::SeekFrom) -> io::Result<u64> {
        self.file.seek(position)
    }
}

impl fmt::Debug for VolumeFile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("VolumeFile").finish_non_exhaustive()
    }
}
