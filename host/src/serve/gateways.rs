//! The versions of packages that a caller gets, and the gateway that is made of them.

use std::sync::Arc;

use super::calls::Caller;
use super::catalog::{Catalog, PackageEntry};
use super::served::ServedPackage;
use super::state::State;
use crate::util::lock;
use crate::{Error, Grant, Router};

/// The most gateways that a catalog keeps, each for one set of packages.
const MAX_KEPT: usize = 256;

impl State {
    /// The version of a package that `caller` gets, if there is one.
    pub(super) async fn resolve(
        &self,
        caller: &Caller,
        name: &str,
        entry: &PackageEntry,
    ) -> Result<Option<Arc<ServedPackage>>, Arc<Error>> {
        if !caller.keeps_versions || !entry.config.pinned {
            return Ok(entry.current.clone());
        }
        self.versions
            .for_session(&caller.session, name, entry)
            .await
    }

    /// A gateway to the packages and the upstreams that `caller` has. Nothing else is on it, so no tool
    /// or script is a way round a token's `packages`.
    pub(super) async fn router(&self, caller: &Caller, catalog: &Catalog) -> Result<Router, Error> {
        let allowance = &caller.identity.allowance;
        let kept = || lock(&catalog.routers.0).get(&allowance.packages).cloned();
        if !caller.keeps_versions
            && let Some(router) = kept()
        {
            return Ok(router);
        }
        let mut versions = Vec::new();
        for (name, entry) in &catalog.packages {
            if allowance.has_package(name) {
                let served = self.resolve(caller, name, entry).await.ok().flatten();
                versions.push((name, entry, served));
            }
        }
        // Only a session that has pinned an older version needs a gateway of its own.
        let has_newest = versions.iter().all(|(_, entry, served)| {
            served.as_ref().map(Arc::as_ptr) == entry.current.as_ref().map(Arc::as_ptr)
        });
        if has_newest && let Some(router) = kept() {
            return Ok(router);
        }

        let mut router = Router::new();
        for (name, entry, served) in versions {
            match served {
                Some(served) => {
                    router
                        .add(served.package.clone(), grant(caller, catalog, entry))
                        .await?
                }
                None => router.add_unavailable(name),
            }
        }
        for (_, upstream) in catalog
            .upstreams
            .iter()
            .filter(|(name, _)| allowance.has_package(name))
        {
            router.add_connection(&upstream.connection)?;
        }
        let mut kept = lock(&catalog.routers.0);
        if has_newest && kept.len() < MAX_KEPT {
            kept.insert(allowance.packages.clone(), router.clone());
        }
        Ok(router)
    }
}

/// A package's grant. One that is described to the model does not name packages that `caller` lacks.
pub(super) fn grant(caller: &Caller, catalog: &Catalog, entry: &PackageEntry) -> Grant {
    let (grant, allowance) = (entry.config.grant.clone(), &caller.identity.allowance);
    if allowance.packages.is_none() || !entry.describes_its_grant() {
        return grant;
    }
    let names = catalog.packages.keys().chain(catalog.upstreams.keys());
    names
        .filter(|name| !allowance.has_package(name))
        .fold(grant, |grant, name| grant.without_package(name))
}
