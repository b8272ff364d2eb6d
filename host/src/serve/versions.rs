//! The versions of packages that a session named in a URL keeps.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use tokio::sync::OnceCell;

use super::State;
use super::calls::Caller;
use super::catalog::Slot;
use super::offer::Offer;
use crate::storage::{Version, Visit};
use crate::threads::{lock, unblock};
use crate::{Error, Package};

/// Beyond this, versions are loaded again from the compile cache.
const MAX_LOADED: usize = 64;

/// Versions that are no longer the newest.
#[derive(Default)]
pub(super) struct Older(Mutex<HashMap<Version, Arc<OnceCell<Arc<Offer>>>>>);

impl Older {
    fn cell(&self, version: &Version) -> Arc<OnceCell<Arc<Offer>>> {
        let mut cells = lock(&self.0);
        if cells.len() >= MAX_LOADED && !cells.contains_key(version) {
            cells.clear();
        }
        cells.entry(version.clone()).or_default().clone()
    }
}

impl State {
    /// The version that `caller` gets, if there is one. The session's own record is
    /// read each time, since another replica may have made or deleted it.
    pub(super) async fn resolve(
        &self,
        caller: &Caller,
        name: &str,
        slot: &Slot,
    ) -> Result<Option<Arc<Offer>>, Error> {
        let (session, newest) = (&caller.session, slot.offer.clone());
        if !caller.keeps_versions {
            return Ok(newest);
        }
        let Some(volume) = session.enter(Visit::Create).await? else {
            return Ok(newest);
        };
        let mut kept = volume.version(name);
        if let (Ok(None), Some(newest)) = (&kept, newest.clone()) {
            kept = unblock(move || {
                if let Some((version, stored)) = &newest.stored {
                    volume.keep(version, stored)?;
                }
                volume.version(newest.package.name())
            })
            .await;
        }
        let Some(kept) = kept.map_err(|cause| session.error(cause))? else {
            return Ok(newest);
        };
        let is_kept =
            |offer: &Arc<Offer>| offer.stored.as_ref().is_some_and(|(version, _)| *version == kept);
        if newest.as_ref().is_some_and(is_kept) {
            return Ok(newest);
        }
        let (host, cell) = (self.host.clone(), self.versions.cell(&kept));
        let load = async || {
            let package = unblock(move || Package::load_stored(&host, &kept)).await?;
            Offer::new(package, None).await.map(Arc::new)
        };
        Ok(Some(Box::pin(cell.get_or_try_init(load)).await?.clone()))
    }
}
