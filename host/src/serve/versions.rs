//! The versions of packages that a session named in a URL has pinned.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use tokio::sync::OnceCell;

use super::catalog::PackageEntry;
use super::served::ServedPackage;
use crate::util::lock;
use crate::{Error, Host, Session, Source, Version};

/// Beyond this, versions are loaded again from the compile cache.
const MAX_LOADED: usize = 64;

type Loading = Arc<OnceCell<Arc<ServedPackage>>>;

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
    ) -> Result<Option<Arc<ServedPackage>>, Error> {
        let version = match &entry.current {
            Some(newest) => {
                let version = session.pin(&newest.package).await?;
                if version == *newest.package.version() {
                    return Ok(Some(newest.clone()));
                }
                version
            }
            None => match session.pinned(name).await? {
                Some(version) => version,
                None => return Ok(None),
            },
        };
        let loading = self.loading(&version);
        let source = Source::pinned(version).limits(entry.config.grant.limits());
        let load = || async {
            ServedPackage::new(self.host.load(source).await?)
                .await
                .map(Arc::new)
        };
        Ok(Some(Box::pin(loading.get_or_try_init(load)).await?.clone()))
    }

    fn loading(&self, version: &Version) -> Loading {
        let mut older = lock(&self.older);
        if older.len() >= MAX_LOADED && !older.contains_key(version) {
            older.clear();
        }
        older.entry(version.clone()).or_default().clone()
    }
}
