//! The files that calls share, as their embedder sees them.

use std::fmt;
use std::io::{self, Read};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use super::{Host, Package, VolumeFile, VolumeWriter};
use crate::load::Source;
use crate::storage::{
    Area, BRIEF, BULK, Purpose, SessionFiles, Upload, Version, Volume, VolumePath,
};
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
/// full. Any method fails with [`Error::State`] if the state directory cannot be used, and with
/// [`Error::Session`] if the session's files do not respond in time.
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
        let mut memory = self.host.reserve(0)?;
        let list = move |volume: Option<Arc<Volume>>| {
            let mut entries = Vec::new();
            for place in places {
                match &volume {
                    Some(volume) if whole => entries.push(volume.stat(&place)?),
                    Some(volume) => entries.extend(volume.list(&place, &mut memory)?),
                    None if place.is_root() => {}
                    None => return Err(missing()),
                }
            }
            entries.sort_by(|a, b| a.path.cmp(&b.path));
            Ok(entries)
        };
        let failed = Error::io(path.to_owned());
        self.files
            .with_volume(Purpose::Inspect, BRIEF, |volume| {
                list(volume).map_err(failed)
            })
            .await
    }

    /// All of the file at `path`, which a guest can make as large as the quota. To set a
    /// limit, [`open`](Self::open) it and use [`Read::take`].
    pub async fn read(&self, path: &str) -> Result<Vec<u8>, Error> {
        self.transfer(path, Purpose::Use, BULK, |volume, place| {
            let mut bytes = Vec::new();
            volume.open(&place)?.read_to_end(&mut bytes).map(|_| bytes)
        })
        .await
    }

    /// Opens the file at `path`, for one that is too large to [`read`](Self::read).
    pub async fn open(&self, path: &str) -> Result<VolumeFile, Error> {
        let files = self.files.clone();
        let name = path.to_owned();
        let open = move |volume, place| VolumeFile::open(files, volume, &place, name);
        self.transfer(path, Purpose::Use, BRIEF, open).await
    }

    /// Stores `contents` at `path`, creating directories as needed, and returns its
    /// length. A file that is there is replaced whole, or on an error not at all.
    ///
    /// This holds a thread for as long as `contents` takes to read. For a slow source, such as a
    /// client, use [`create`](Self::create).
    pub async fn write(
        &self,
        path: &str,
        mut contents: impl Read + Send + 'static,
    ) -> Result<u64, Error> {
        let upload = self.start_upload(path, |upload| upload).await?;
        let copy = move || {
            let mut upload = upload;
            let mut chunk = Vec::new();
            while contents.by_ref().take(1 << 20).read_to_end(&mut chunk)? > 0 {
                upload.append(&chunk)?;
                chunk.clear();
            }
            upload.finish()
        };
        unblock(copy).await.map_err(Error::io(path))
    }

    /// Starts to store a file at `path`, whose contents arrive in pieces.
    pub async fn create(&self, path: &str) -> Result<VolumeWriter, Error> {
        let files = self.files.clone();
        let name = path.to_owned();
        self.start_upload(path, |upload| VolumeWriter::new(files, name, upload))
            .await
    }

    async fn start_upload<T: Send + 'static>(
        &self,
        path: &str,
        wrap: impl FnOnce(Upload) -> T + Send + 'static,
    ) -> Result<T, Error> {
        if path.ends_with('/') {
            return Err(Error::io(path)(io::Error::new(
                io::ErrorKind::InvalidInput,
                "the path must end in a file's name",
            )));
        }
        let start = |volume, place| Upload::start(volume, place).map(wrap);
        self.transfer(path, Purpose::Create, BRIEF, start).await
    }

    /// Deletes the file or directory at `path`, with all that is in it.
    pub async fn remove(&self, path: &str) -> Result<(), Error> {
        self.transfer(path, Purpose::Use, BULK, |volume, place| {
            volume.remove(&place)
        })
        .await
    }

    /// How much it holds, unless it has never been used. This does not put off its
    /// expiry.
    pub async fn usage(&self) -> Result<Option<SessionUsage>, Error> {
        self.look(Purpose::Inspect, BULK, |volume| {
            Ok(SessionUsage {
                bytes: volume.used()?,
                last_used: volume.last_used()?,
            })
        })
        .await
    }

    /// Loads the version of a package that this session first resolved under that
    /// package's name. If this is the first time, that is `source`, and a copy of it
    /// is kept for as long as the session. After that, `source` is read only to find its
    /// name, unless it was [given one](Source::name).
    ///
    /// # Errors
    ///
    /// Fails as [`Host::load`] does, or if the session's copy is damaged.
    pub async fn resolve(&self, source: impl Into<Source>) -> Result<Package, Error> {
        let source = source.into();
        if source.is_code() {
            return self.host.load(source).await;
        }
        let limits = source.limits;
        let version = match Box::pin(self.pin_source(source)).await? {
            Pinned::Now(package) => return Ok(package),
            Pinned::Earlier(version) => version,
        };
        self.host.load(Source::pinned(version).limits(limits)).await
    }

    /// A version that `source` no longer allows is forgotten.
    async fn still_pinned(&self, name: &str, source: &Source) -> Result<Option<Version>, Error> {
        match self.pinned(name).await? {
            Some(version) if !self.host.still_allows(source, &version).await? => {
                self.unpin(name).await.map(|()| None)
            }
            version => Ok(version),
        }
    }

    async fn pin_source(&self, source: Source) -> Result<Pinned, Error> {
        if let Some(name) = &source.name
            && let Some(version) = self.still_pinned(name, &source).await?
        {
            return Ok(Pinned::Earlier(version));
        }
        let loader = self.host.loader();
        let contents = loader.read(&source).await?;
        if let Some(version) = self.still_pinned(&contents.name, &source).await? {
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
    /// sessions share one loaded package. The built-in `code` is part of the host, and is never pinned.
    ///
    /// # Errors
    ///
    /// Fails unless the package came from [`Host::load_pinnable`].
    pub async fn pin(&self, package: &Package) -> Result<Version, Error> {
        if package.is_code() {
            return Ok(package.version().clone());
        }
        let Some(stored) = &package.loaded().stored else {
            let rule = "only a package from Host::load_pinnable can be pinned";
            return Err(Error::package(package.name(), rule));
        };
        let stored = stored.clone();
        let version = package.version().clone();
        let pin = move |volume: &Volume| {
            if let Some(earlier) = volume.version(&version.0.name)? {
                return Ok(earlier);
            }
            volume.pin(&version, &stored)?;
            // Another process may have got there first.
            volume.version(&version.0.name)?.ok_or_else(missing)
        };
        let pinned = self.look(Purpose::Create, BRIEF, pin).await?;
        pinned.ok_or_else(|| self.files.error(missing()))
    }

    /// The version that this session has pinned under a package's name, if any.
    pub async fn pinned(&self, name: &str) -> Result<Option<Version>, Error> {
        let name = name.to_owned();
        let version = self.look(Purpose::Use, BRIEF, move |volume| volume.version(&name));
        Ok(version.await?.flatten())
    }

    /// Forgets every version that this session has pinned, and keeps its files. It then pins the
    /// versions that it next uses.
    ///
    /// # Errors
    ///
    /// Fails with [`Error::Session`] if the session does not exist.
    pub async fn upgrade(&self) -> Result<(), Error> {
        let done = self
            .look(Purpose::Use, BRIEF, |volume| volume.unpin(None))
            .await?;
        let missing = io::Error::new(io::ErrorKind::NotFound, "it does not exist");
        done.ok_or_else(|| Error::session(self.name().unwrap_or_default(), missing))
    }

    /// Forgets the version that this session has pinned under a package's name, if any.
    pub async fn unpin(&self, name: &str) -> Result<(), Error> {
        let name = name.to_owned();
        self.look(Purpose::Use, BRIEF, move |volume| volume.unpin(Some(&name)))
            .await
            .map(drop)
    }

    /// Deletes a named session with all of its files. An ephemeral one goes when its last clone
    /// does.
    ///
    /// # Errors
    ///
    /// Fails with [`Error::Session`] if the session does not exist, or is in use.
    pub async fn delete(self) -> Result<(), Error> {
        let files = self.files.clone();
        self.files.run(BULK, move || files.delete()).await
    }

    /// Does blocking `work` on a file, whose path any error names.
    async fn transfer<T: Send + 'static>(
        &self,
        path: &str,
        purpose: Purpose,
        patience: Duration,
        work: impl FnOnce(Arc<Volume>, VolumePath) -> io::Result<T> + Send + 'static,
    ) -> Result<T, Error> {
        let place = VolumePath::parse(path).map_err(Error::io(path))?;
        let failed = Error::io(path.to_owned());
        let work = move |volume: Option<Arc<Volume>>| {
            let done = volume
                .ok_or_else(missing)
                .and_then(|volume| work(volume, place));
            done.map_err(failed)
        };
        self.files.with_volume(purpose, patience, work).await
    }

    /// Does blocking `work` on the session's own records, if the session exists.
    async fn look<T: Send + 'static>(
        &self,
        purpose: Purpose,
        patience: Duration,
        work: impl FnOnce(&Volume) -> io::Result<T> + Send + 'static,
    ) -> Result<Option<T>, Error> {
        let files = self.files.clone();
        let work = move |volume: Option<Arc<Volume>>| {
            let done = volume.map(|volume| work(&volume)).transpose();
            done.map_err(|cause| files.error(cause))
        };
        self.files.with_volume(purpose, patience, work).await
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
