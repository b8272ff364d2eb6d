//! Loads a package into its slot of the catalog.

use std::sync::Arc;
use std::time::{Duration, Instant};

use serde_json::json;
use tokio::sync::Semaphore;

use super::offer::Offer;
use super::{State, Transport};
use crate::{Error, Package, Source};

const FIRST_PAUSE: Duration = Duration::from_secs(2);
const LONGEST_PAUSE: Duration = Duration::from_secs(300);

/// Enough that a cached package seldom waits behind those that must compile.
static LOADS: Semaphore = Semaphore::const_new(16);

/// The cause of a failure may pass, as a full disk does, so it is tried again.
pub(super) async fn load(state: Arc<State>, name: String, source: Source, stamp: u64) {
    let is_failed = || {
        let catalog = state.catalog();
        catalog.packages.get(&name).is_some_and(|slot| slot.stamp == stamp && slot.error.is_some())
    };
    try_load(&state, &name, source.clone(), stamp).await;
    let mut pause = FIRST_PAUSE;
    while is_failed() {
        tokio::time::sleep(pause).await;
        if is_failed() {
            try_load(&state, &name, source.clone(), stamp).await;
        }
        pause = LONGEST_PAUSE.min(2 * pause);
    }
}

async fn try_load(state: &State, name: &str, source: Source, stamp: u64) {
    let (_permit, started) = (LOADS.acquire().await, Instant::now());
    let may_be_kept = state.transport != Transport::Stdio;
    let loading = state.host.with_code(source, move |host, code| {
        let package = Package::load(host, code)?;
        let stored = may_be_kept.then(|| code.store(&host.0.storage)).transpose()?;
        Ok((package, stored.map(|stored| (code.version(), stored))))
    });
    let loaded = match loading.await {
        Ok((package, stored)) => Offer::new(package, stored).await.map(Arc::new),
        Err(error) => Err(error),
    };
    let mut current = None;
    state.change(|catalog| {
        // A later change may have overtaken this one.
        if let Some(slot) = catalog.packages.get_mut(name).filter(|slot| slot.stamp == stamp) {
            let error = loaded.as_ref().err().map(Error::to_string);
            let is_news = slot.loading || slot.error != error;
            (slot.loading, slot.error) = (false, error);
            slot.offer = loaded.as_ref().ok().cloned().or(slot.offer.take());
            current = is_news.then(|| slot.config.grant.warnings());
        }
    });
    match (loaded, current) {
        (_, None) => {}
        (Ok(offer), Some(mut warnings)) => {
            warnings.extend_from_slice(offer.package.warnings());
            let details = json!({
                "package": name,
                "digest": offer.package.digest(),
                "tools": offer.listing.len(),
                "elapsedMs": started.elapsed().as_millis(),
                "warnings": warnings,
            });
            state.note("loaded", details);
        }
        (Err(error), _) => {
            state.note("load-failed", json!({"package": name, "message": error.to_string()}))
        }
    }
}
