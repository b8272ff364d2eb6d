//! One session's place in the state directory, whether or not the session exists yet.

use std::io;
use std::sync::{Arc, Mutex, OnceLock};
use std::task::Poll;
use std::time::{Duration, Instant};

use super::{Purpose, SessionName, Storage, Volume};
use crate::types::Error;
use crate::util::{Lane, lock};

/// How long to wait for work that is a few operations on files.
pub(crate) const BRIEF: Duration = Duration::from_secs(30);
/// How long to wait for work that grows with a volume, such as deleting it.
pub(crate) const BULK: Duration = Duration::from_secs(10 * 60);

/// Opens a session's volume on demand.
pub(crate) struct SessionFiles {
    storage: Arc<Storage>,
    kind: Kind,
    lane: OnceLock<Lane>,
    /// When this handle last put off the session's expiry.
    last_used: Mutex<Option<Instant>>,
}

enum Kind {
    Named(SessionName),
    /// The volume is made on first use, and is deleted when this is dropped.
    Ephemeral(OnceLock<Arc<Volume>>),
}

impl SessionFiles {
    pub(crate) fn named(storage: Arc<Storage>, name: SessionName) -> Self {
        Self::new(storage, Kind::Named(name))
    }

    pub(crate) fn ephemeral(storage: Arc<Storage>) -> Self {
        Self::new(storage, Kind::Ephemeral(OnceLock::new()))
    }

    fn new(storage: Arc<Storage>, kind: Kind) -> Self {
        SessionFiles {
            storage,
            kind,
            lane: OnceLock::new(),
            last_used: Mutex::default(),
        }
    }

    pub(crate) fn name(&self) -> Option<&str> {
        match &self.kind {
            Kind::Named(name) => Some(name.as_str()),
            Kind::Ephemeral(_) => None,
        }
    }

    /// The threads that this session's files may hold up.
    pub(crate) fn lane(&self) -> &Lane {
        self.lane.get_or_init(|| match &self.kind {
            Kind::Named(name) => self.storage.lanes.get(Some(name.clone())),
            Kind::Ephemeral(_) => self.storage.lanes.private(),
        })
    }

    /// Counts one more of a named session's running guests, until the result is dropped. The
    /// result's strong count is their number.
    pub(crate) fn add_guest(&self) -> Option<Arc<()>> {
        let Kind::Named(name) = &self.kind else {
            return None;
        };
        Some(self.storage.guests.get_or_insert_with(name.clone(), || ()))
    }

    /// Does blocking `work` on the session's threads. After `patience` the caller gets an error,
    /// though work that has begun goes on.
    pub(crate) async fn run<T: Send + 'static>(
        &self,
        patience: Duration,
        work: impl FnOnce() -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        let done = tokio::time::timeout(patience, self.lane().run(work)).await;
        done.map_err(|_| {
            let seconds = patience.as_secs();
            let message = format!("it is busy: its files did not respond within {seconds} s");
            self.error(io::Error::new(io::ErrorKind::ResourceBusy, message))
        })?
    }

    /// As [`run`](Self::run), with the volume open.
    pub(crate) async fn with_volume<T: Send + 'static>(
        self: &Arc<Self>,
        purpose: Purpose,
        patience: Duration,
        work: impl FnOnce(Option<Arc<Volume>>) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        let files = self.clone();
        self.run(patience, move || work(files.enter_blocking(purpose)?))
            .await
    }

    /// Opens the volume for a guest. That is done on the calling thread, as the guest's own
    /// operations are, unless it takes waiting or work.
    pub(crate) async fn enter(
        self: &Arc<Self>,
        purpose: Purpose,
    ) -> Result<Option<Arc<Volume>>, Error> {
        if let Kind::Named(name) = &self.kind {
            let entered = self.storage.try_enter(name, purpose);
            if let Poll::Ready(volume) = entered.map_err(|cause| self.error(cause))? {
                return Ok(volume.map(Arc::new));
            }
        }
        self.with_volume(purpose, BULK, Ok).await
    }

    /// Opens the volume. There is none if the session does not exist, and `purpose` does not
    /// create it.
    pub(crate) fn enter_blocking(&self, purpose: Purpose) -> Result<Option<Arc<Volume>>, Error> {
        if purpose != Purpose::Inspect {
            *lock(&self.last_used) = Some(Instant::now());
        }
        let entered = match &self.kind {
            Kind::Ephemeral(_) if purpose == Purpose::Create => self.ephemeral_volume().map(Some),
            Kind::Ephemeral(volume) => Ok(volume.get().cloned()),
            Kind::Named(name) => match self.storage.try_enter(name, purpose) {
                Ok(Poll::Ready(volume)) => Ok(volume),
                Ok(Poll::Pending) => self.storage.enter(name, purpose),
                Err(error) => Err(error),
            }
            .map(|volume| volume.map(Arc::new)),
        };
        entered.map_err(|cause| self.error(cause))
    }

    /// Puts off the session's expiry in the background, unless that was done within a second.
    pub(crate) fn keep_alive(self: &Arc<Self>) {
        let mut last_used = lock(&self.last_used);
        if last_used.is_some_and(|time| time.elapsed().as_secs() == 0) {
            return;
        }
        *last_used = Some(Instant::now());
        let files = self.clone();
        tokio::spawn(async move { files.with_volume(Purpose::Use, BRIEF, |_| Ok(())).await });
    }

    /// The volume of an ephemeral session, which is made now if need be.
    pub(crate) fn ephemeral_volume(&self) -> io::Result<Arc<Volume>> {
        let Kind::Ephemeral(volume) = &self.kind else {
            return Err(io::ErrorKind::NotFound.into());
        };
        if let Some(volume) = volume.get() {
            return Ok(volume.clone());
        }
        let made = self.storage.ephemeral_volume()?;
        Ok(volume.get_or_init(|| Arc::new(made)).clone())
    }

    /// Deletes a named session. This blocks.
    pub(crate) fn delete(&self) -> Result<(), Error> {
        let Kind::Named(name) = &self.kind else {
            return Ok(());
        };
        if !self
            .storage
            .delete_session(name)
            .map_err(|cause| self.error(cause))?
        {
            let cause = io::Error::new(io::ErrorKind::NotFound, "there is no such session");
            return Err(Error::session(name.as_str(), cause));
        }
        Ok(())
    }

    /// Whatever storage reports is the state directory's fault, unless the session is busy.
    pub(crate) fn error(&self, cause: io::Error) -> Error {
        match (self.name(), cause.kind()) {
            (Some(name), io::ErrorKind::ResourceBusy) => Error::session(name, cause),
            _ => self.storage.error(cause),
        }
    }
}
