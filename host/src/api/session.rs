//! The files that calls share, as their embedder sees them.

use std::fmt;
use std::fs::File;
use std::io::{self, Read, Seek};
use std::path::Path;
use std::sync::Arc;

use super::{Host, Package};
use crate::load::Source;
use crate::storage::{Area, Purpose, SessionFiles, Version, Volume, VolumePath};
use crate::types::{Error, SessionUsage, VolumeEntry};
use crate::util::unblock;

/// A volume that outlives calls, and that every call of the session sees at
/// `/volume`. Clones are cheap, and are the same session.
///
/// Paths are written as a guest would, such as `/volume/tmp/report.csv`.
///
/// `/volume/tmp` is cleared 24 hours after the session's last call or transfer.
/// `/volume/data` stays until the session is deleted.
///
/// The methods that take a path fail with [`Error::Io`] if the path is wrong, or if the volume is
/// full. Any method fails with [`Error::State`] if the state directory cannot be used.
///
/// ```
/// # #[tokio::main]
/// # async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// # let state = tempfile::tempdir()?;
/// # let host = witling::Host::builder().state_dir(state.path()).build()?;
/// let session = host.session("chat-17")?;
/// session.write("/volume/tmp/notes.txt", &b"hello"[..]).await?;
/// assert_eq!(session.list("/volume/tmp").await?[0].bytes, Some(5));
/// session.delete().await?;
/// # Ok(())
/// # }
/// ```
#[derive(Clone)]
pub struct Session {
    host: Host,
    files: Arc<SessionFiles>,
}

/// A file of a volume, open to read. The session is in use until it is dropped.
pub struct VolumeFile {
    file: File,
    _volume: Arc<Volume>,
}

impl Session {
    pub(super) fn new(host: Host, files: SessionFiles) -> Self {
        Session {
            host,
            files: Arc::new(files),
        }
    }

    pub(super) fn files(&self) -> &Arc<SessionFiles> {
        &self.files
    }

    /// Its name, unless it is ephemeral.
    pub fn name(&self) -> Option<&str> {
        self.files.name()
    }

    /// What is in the directory at `path`, in order, or the file that is there.
    /// This does not put off the session's expiry.
    pub async fn list(&self, path: &str) -> Result<Vec<VolumeEntry>, Error> {
        let whole = Path::new(path) == Path::new("/volume");
        let places = if whole {
            Area::ALL.map(VolumePath::root).into()
        } else {
            vec![VolumePath::parse(path).map_err(Error::io(path))?]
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
        let volume = self.files.enter(Purpose::Inspect).await?;
        unblock(|| list(volume)).await.map_err(Error::io(path))
    }

    /// All of the file at `path`, which a guest can make as large as the quota. To set a
    /// limit, [`open`](Self::open) it and use [`Read::take`].
    pub async fn read(&self, path: &str) -> Result<Vec<u8>, Error> {
        self.transfer(path, Purpose::Use, |volume, place| {
            let mut bytes = Vec::new();
            volume.open(place)?.read_to_end(&mut bytes).map(|_| bytes)
        })
        .await
    }

    /// Opens the file at `path`, for one that is too large to [`read`](Self::read).
    pub async fn open(&self, path: &str) -> Result<VolumeFile, Error> {
        self.transfer(path, Purpose::Use, |volume, place| {
            Ok(VolumeFile {
                file: volume.open(place)?,
                _volume: volume.clone(),
            })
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
        let put = |volume: &Arc<Volume>, place: &VolumePath| volume.put(place, contents);
        self.transfer(path, Purpose::Create, put).await
    }

    /// Deletes the file or directory at `path`, with all that is in it.
    pub async fn remove(&self, path: &str) -> Result<(), Error> {
        let remove = |volume: &Arc<Volume>, place: &VolumePath| volume.remove(place);
        self.transfer(path, Purpose::Use, remove).await
    }

    /// How much it holds, unless it has never been used. This does not put off its
    /// expiry.
    pub async fn usage(&self) -> Result<Option<SessionUsage>, Error> {
        let Some(volume) = self.files.enter(Purpose::Inspect).await? else {
            return Ok(None);
        };
        let failed = |cause| self.files.error(cause);
        let bytes = volume.lock_ledger().await.map_err(failed)?.used();
        Ok(Some(SessionUsage {
            bytes,
            last_used: volume.last_used().map_err(failed)?,
        }))
    }

    /// Loads the version of a package that this session first resolved under that
    /// package's name. If this is the first time, that is `source`, and a copy of it
    /// is kept until the session is deleted. After that, `source` is read only to find its
    /// name, unless it was [given one](Source::name).
    ///
    /// # Errors
    ///
    /// Fails as [`Host::load`] does, or if the session's copy is damaged.
    pub async fn resolve(&self, source: impl Into<Source>) -> Result<Package, Error> {
        let source = source.into();
        let limits = source.limits;
        let version = match Box::pin(self.pin_source(source)).await? {
            Pinned::Now(package) => return Ok(package),
            Pinned::Earlier(version) => version,
        };
        self.host.load(Source::pinned(version).limits(limits)).await
    }

    async fn pin_source(&self, source: Source) -> Result<Pinned, Error> {
        if let Some(name) = &source.name
            && let Some(version) = self.pinned(name).await?
        {
            return Ok(Pinned::Earlier(version));
        }
        let loader = self.host.loader();
        let contents = loader.read(&source).await?;
        if let Some(version) = self.pinned(&contents.name).await? {
            return Ok(Pinned::Earlier(version));
        }
        // The package is loaded first, so that the session is not tied to one that cannot be.
        let loaded = loader
            .finish(loader.prepare(source, contents).await?, true)
            .await?;
        let package = Package::new(self.host.clone(), loaded);
        let version = self.pin(&package).await?;
        Ok(if version == *package.version() {
            Pinned::Now(package)
        } else {
            Pinned::Earlier(version)
        })
    }

    /// Makes `package` this session's version under that package's name, unless the session has
    /// one already. Either way, it gives the session's version. This creates the session.
    ///
    /// [`resolve`](Self::resolve) loads and pins in one step. Use this method instead when many
    /// sessions share one loaded package.
    ///
    /// # Errors
    ///
    /// Fails unless the package came from [`Host::load_pinnable`].
    pub async fn pin(&self, package: &Package) -> Result<Version, Error> {
        let Some(stored) = &package.loaded().stored else {
            let rule = "only a package from Host::load_pinnable can be pinned";
            return Err(Error::package(package.name(), rule));
        };
        let failed = |cause| self.files.error(cause);
        let volume = self
            .files
            .enter(Purpose::Create)
            .await?
            .ok_or_else(|| failed(missing()))?;
        if let Some(version) = volume.version(package.name()).map_err(failed)? {
            return Ok(version);
        }
        let stored = stored.clone();
        let version = package.version().clone();
        let pin = move || {
            volume.pin(&version, &stored)?;
            // Another process may have got there first.
            volume.version(&version.0.name)?.ok_or_else(missing)
        };
        unblock(pin).await.map_err(failed)
    }

    /// The version that this session has pinned under a package's name, if any.
    pub async fn pinned(&self, name: &str) -> Result<Option<Version>, Error> {
        let Some(volume) = self.files.enter(Purpose::Use).await? else {
            return Ok(None);
        };
        volume
            .version(name)
            .map_err(|cause| self.files.error(cause))
    }

    /// Deletes a named session with all of its files. An ephemeral one goes when its last clone
    /// does.
    ///
    /// # Errors
    ///
    /// Fails with [`Error::Session`] if the session does not exist, or is in use.
    pub async fn delete(self) -> Result<(), Error> {
        unblock(move || self.files.delete()).await
    }

    async fn transfer<T: Send + 'static>(
        &self,
        path: &str,
        purpose: Purpose,
        work: impl FnOnce(&Arc<Volume>, &VolumePath) -> io::Result<T> + Send + 'static,
    ) -> Result<T, Error> {
        let place = VolumePath::parse(path).map_err(Error::io(path))?;
        let volume = self.files.enter(purpose).await?;
        let work = move || work(&volume.ok_or_else(missing)?, &place);
        unblock(work).await.map_err(Error::io(path))
    }
}

/// When a session pinned its version of a package.
enum Pinned {
    Now(Package),
    Earlier(Version),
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
