//! The versions of packages that a session named in a URL has pinned.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use super::catalog::PackageEntry;
use super::served::ServedPackage;
use crate::util::{detached, lock};
use crate::{Error, Host, Limits, Session, Source, Version};

/// Beyond this, versions are loaded again from the compile cache.
const MAX_LOADED: usize = 64;

/// The task that loads a version holds this lock until it ends.
type Loading = Arc<tokio::sync::Mutex<State>>;

#[derive(Default)]
enum State {
    #[default]
    NotLoaded,
    Loaded(Arc<ServedPackage>),
    /// Compiling it exceeded a cap, which every further attempt would spend again.
    TooCostly(Arc<Error>),
}

/// Loads the versions that are no longer the newest.
pub(super) struct Versions {
    host: Host,
    older: Mutex<HashMap<Version, Loading>>,
}

impl Versions {
    pub(super) fn new(host: Host) -> Self {
        Versions {
            host,
            older: Mutex::default(),
        }
    }

    /// The version that `session` gets of the package `name`, if there is one. The session's own
    /// record is read each time, since another replica may have made or deleted it.
    pub(super) async fn for_session(
        &self,
        session: &Session,
        name: &str,
        entry: &PackageEntry,
    ) -> Result<Option<Arc<ServedPackage>>, Arc<Error>> {
        let newest = entry.current.as_ref();
        let pinned = match newest {
            Some(newest) => Some(session.pin(&newest.package).await?),
            None => session.pinned(name).await?,
        };
        let Some(version) = pinned
            .filter(|version| newest.is_none_or(|newest| version != newest.package.version()))
        else {
            return Ok(newest.cloned());
        };
        if !self
            .host
            .still_allows(&entry.config.source, &version)
            .await?
        {
            // Its next call pins the newest.
            session.unpin(name).await?;
            return Ok(newest.cloned());
        }
        self.load(version, entry.config.grant.limits())
            .await
            .map(Some)
    }

    async fn load(
        &self,
        version: Version,
        limits: Limits,
    ) -> Result<Arc<ServedPackage>, Arc<Error>> {
        let mut state = self.loading(&version).lock_owned().await;
        match &*state {
            State::NotLoaded => {}
            State::Loaded(package) => return Ok(package.clone()),
            State::TooCostly(error) => return Err(error.clone()),
        }
        let host = self.host.clone();
        // A compile may outlast the client's patience, and its next request should find it done.
        detached(async move {
            let package = host.load(Source::pinned(version).limits(limits)).await;
            let package = package.map_err(Arc::new).inspect_err(|error| {
                if let Error::CompileLimit { .. } = **error {
                    *state = State::TooCostly(error.clone());
                }
            });
            let package = Arc::new(ServedPackage::new(package?).await?);
            *state = State::Loaded(package.clone());
            Ok(package)
        })
        .await
    }

    fn loading(&self, version: &Version) -> Loading {
        let mut older = lock(&self.older);
        if older.len() >= MAX_LOADED && !older.contains_key(version) {
            older.clear();
        }
        older.entry(version.clone()).or_default().clone()
    }
}
