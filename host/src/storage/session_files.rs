//! One session's place in the state directory, whether or not the session exists yet.

use std::io;
use std::sync::{Arc, OnceLock};
use std::task::Poll;

use super::{Purpose, SessionName, Storage, Volume};
use crate::types::Error;
use crate::util::unblock;

/// Opens a session's volume on demand.
pub(crate) struct SessionFiles {
    storage: Arc<Storage>,
    kind: Kind,
}

enum Kind {
    Named(SessionName),
    /// The volume is made on first use, and is deleted when this is dropped.
    Ephemeral(OnceLock<Arc<Volume>>),
}

impl SessionFiles {
    pub(crate) fn named(storage: Arc<Storage>, name: SessionName) -> Self {
        SessionFiles {
            storage,
            kind: Kind::Named(name),
        }
    }

    pub(crate) fn ephemeral(storage: Arc<Storage>) -> Self {
        SessionFiles {
            storage,
            kind: Kind::Ephemeral(OnceLock::new()),
        }
    }

    pub(crate) fn name(&self) -> Option<&str> {
        match &self.kind {
            Kind::Named(name) => Some(name.as_str()),
            Kind::Ephemeral(_) => None,
        }
    }

    /// Opens the volume. There is none if the session does not exist, and `purpose` does not
    /// create it.
    pub(crate) async fn enter(&self, purpose: Purpose) -> Result<Option<Arc<Volume>>, Error> {
        let entered = match &self.kind {
            Kind::Ephemeral(_) if purpose == Purpose::Create => self.ephemeral_volume().map(Some),
            Kind::Ephemeral(volume) => Ok(volume.get().cloned()),
            Kind::Named(name) => self
                .enter_named(name, purpose)
                .await
                .map(|volume| volume.map(Arc::new)),
        };
        entered.map_err(|cause| self.error(cause))
    }

    async fn enter_named(
        &self,
        name: &SessionName,
        purpose: Purpose,
    ) -> io::Result<Option<Volume>> {
        if let Poll::Ready(volume) = self.storage.try_enter(name, purpose)? {
            return Ok(volume);
        }
        let storage = self.storage.clone();
        let name = name.clone();
        unblock(move || storage.enter(&name, purpose)).await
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
