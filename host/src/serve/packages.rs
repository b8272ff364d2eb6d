//! Keeps one package's entry of the catalog true to its files.

use std::convert::Infallible;
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use serde_json::json;
use tokio::time::{sleep, timeout};

use super::catalog::{PackageEntry, SharedCatalog};
use super::health::caught;
use super::log::Log;
use super::reload::POLL;
use super::served::ServedPackage;
use crate::util::Lanes;
use crate::{Error, Host, Source, SourceWatcher};

const FIRST_PAUSE: Duration = Duration::from_secs(2);
const LONGEST_PAUSE: Duration = Duration::from_secs(300);
/// After this long, the configuration is asked again whether the package is still in that place.
const STAMP_PATIENCE: Duration = Duration::from_secs(10);
/// With more packages than this, each is looked at less often, so that looking has a fixed cost.
const LOOKS_PER_POLL: usize = 250;

/// Each package has a task of its own, so files that stall hold up nothing else.
pub(super) struct Follower {
    pub(super) host: Host,
    pub(super) catalog: Arc<SharedCatalog>,
    pub(super) log: Log,
    pub(super) name: String,
    /// Whether sessions may come to pin the package.
    pub(super) pinnable: bool,
}

/// The package's files at one moment.
struct Sighting {
    source: Source,
    stamp: u64,
}

impl Follower {
    /// Loads the package, and again whenever it changes. A change stops a load that is under way,
    /// and with it any compile.
    pub(super) async fn run(self) {
        let mut watcher = SourceWatcher::default();
        let mut loaded = self.look(&mut watcher).await;
        loop {
            let changed = tokio::select! {
                changed = self.next_change(&mut watcher, loaded.stamp) => changed,
                never = self.load(&loaded.source) => match never {},
            };
            loaded = changed;
            let mark = |entry: &mut PackageEntry| entry.loading = true;
            self.catalog.change_package(&self.name, mark).await;
        }
    }

    /// What is still being written does not look the same twice, so a change waits for a second look.
    async fn next_change(&self, watcher: &mut SourceWatcher, loaded: u64) -> Sighting {
        let mut earlier = loaded;
        loop {
            let packages = self.catalog.get().packages.len();
            sleep(POLL * packages.div_ceil(LOOKS_PER_POLL).max(1) as u32).await;
            let now = self.look(watcher).await;
            if now.stamp != loaded && now.stamp == earlier {
                return now;
            }
            earlier = now.stamp;
        }
    }

    async fn look(&self, watcher: &mut SourceWatcher) -> Sighting {
        static LOOKS: LazyLock<Lanes<String>> = LazyLock::new(|| Lanes::new(1, 64));
        loop {
            let Some(source) = self.source() else {
                // The package has left the catalog, and this task is about to be stopped.
                return std::future::pending().await;
            };
            let lane = LOOKS.get(source.to_string());
            let mut lent = std::mem::take(watcher);
            let look = lane.run(move || {
                let stamp = lent.stamp(&source);
                (lent, Sighting { source, stamp })
            });
            let message = match timeout(STAMP_PATIENCE, caught(look)).await {
                Ok(Ok((lent, sighting))) => {
                    *watcher = lent;
                    return sighting;
                }
                Ok(Err(panic)) => panic,
                Err(_) => "its files do not respond".into(),
            };
            // A package that has been loaded goes on serving, and keeps its state.
            let catalog = self.catalog.get();
            if catalog
                .packages
                .get(&self.name)
                .is_some_and(PackageEntry::is_awaited)
            {
                drop(catalog);
                self.publish(Err(Error::package(&self.name, message)), Duration::ZERO)
                    .await;
            }
            sleep(POLL).await;
        }
    }

    /// An embedder may have given the package a source with another name, or a grant with higher limits.
    fn source(&self) -> Option<Source> {
        let catalog = self.catalog.get();
        let config = &catalog.packages.get(&self.name)?.config;
        Some(
            config
                .source
                .clone()
                .name(&self.name)
                .limits(config.grant.limits()),
        )
    }

    /// The cause of a failure may pass, as a full disk does, so the load is tried again. A compile
    /// that passed a cap is not repeated, because each attempt would cost the whole cap.
    async fn load(&self, source: &Source) -> Infallible {
        self.withdraw_untrusted(source).await;
        let mut pause = FIRST_PAUSE;
        loop {
            let started = Instant::now();
            let result = caught(Box::pin(self.attempt(source.clone()))).await;
            let result = result.unwrap_or_else(|panic| Err(Error::package(&self.name, panic)));
            let is_final = matches!(result, Ok(_) | Err(Error::CompileLimit { .. }));
            self.publish(result, started.elapsed()).await;
            if is_final {
                return std::future::pending().await;
            }
            sleep(pause).await;
            pause = LONGEST_PAUSE.min(2 * pause);
        }
    }

    /// The last good version goes on serving while another loads, unless it has been revoked or lacks the
    /// signature that is now required. A required digest names the next version, and says nothing of the last.
    async fn withdraw_untrusted(&self, source: &Source) {
        let entry = self.catalog.get().packages.get(&self.name).cloned();
        let Some(current) = entry.and_then(|entry| entry.current) else {
            return;
        };
        let source = source.clone().any_digest();
        if !matches!(
            self.host
                .still_allows(&source, current.package.version())
                .await,
            Ok(true)
        ) {
            self.catalog
                .change_package(&self.name, |entry| entry.current = None)
                .await;
        }
    }

    async fn attempt(&self, source: Source) -> Result<Arc<ServedPackage>, Error> {
        let package = if self.pinnable {
            self.host.load_pinnable(source).await?
        } else {
            self.host.load(source).await?
        };
        ServedPackage::new(package).await.map(Arc::new)
    }

    /// Puts the result in the catalog, and logs it unless it repeats the last one.
    async fn publish(&self, result: Result<Arc<ServedPackage>, Error>, elapsed: Duration) {
        let result = result.map_err(|error| error.to_string());
        let (served, error) = (result.clone().ok(), result.clone().err());
        let change =
            move |entry: &mut PackageEntry| {
                let is_news = entry.loading || entry.error != error;
                entry.loading = false;
                entry.error = error;
                entry.current = served.or(entry.current.take());
                entry.drop_revoked();
                let grant = &entry.config.grant;
                let ungranted = entry
                    .current
                    .iter()
                    .flat_map(|served| served.package.ungranted_needs(grant));
                is_news.then(|| {
                    Vec::from_iter(grant.warnings().into_iter().chain(
                        ungranted.map(|need| format!("it needs {need}, which is not granted")),
                    ))
                })
            };
        let grant_warnings = self.catalog.change_package(&self.name, change).await;
        match (result, grant_warnings.flatten()) {
            (_, None) => {}
            (Ok(served), Some(mut warnings)) => {
                warnings.extend_from_slice(served.package.warnings());
                let details = json!({
                    "package": self.name,
                    "digest": served.package.digest(),
                    "tools": served.listing.len(),
                    "elapsedMs": elapsed.as_millis(),
                    "warnings": warnings,
                });
                self.log.event("loaded", details);
            }
            (Err(message), _) => {
                let details = json!({"package": self.name, "message": message});
                self.log.event("load-failed", details);
            }
        }
    }
}
