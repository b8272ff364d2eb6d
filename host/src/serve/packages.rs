//! Loads a package into its entry of the catalog.

use std::sync::Arc;
use std::time::{Duration, Instant};

use serde_json::json;

use super::catalog::SharedCatalog;
use super::log::Log;
use super::served::ServedPackage;
use crate::{Error, Host, Source};

const FIRST_PAUSE: Duration = Duration::from_secs(2);
const LONGEST_PAUSE: Duration = Duration::from_secs(300);

/// The load of one package, as its files were at one moment.
pub(super) struct Load {
    pub(super) host: Host,
    pub(super) catalog: Arc<SharedCatalog>,
    pub(super) log: Log,
    pub(super) name: String,
    pub(super) source: Source,
    pub(super) stamp: u64,
    /// Whether sessions may come to pin this version.
    pub(super) pinnable: bool,
}

impl Load {
    /// The cause of a failure may pass, as a full disk does, so the load is tried again. A compile
    /// that passed a cap is not repeated, because each attempt would cost the whole cap.
    pub(super) async fn run(self) {
        let mut pause = FIRST_PAUSE;
        loop {
            let started = Instant::now();
            let result = self.attempt().await;
            self.publish(&result, started.elapsed());
            if let Ok(_) | Err(Error::CompileLimit { .. }) = result {
                return;
            }
            tokio::time::sleep(pause).await;
            pause = LONGEST_PAUSE.min(2 * pause);
        }
    }

    async fn attempt(&self) -> Result<Arc<ServedPackage>, Error> {
        let source = self.source.clone();
        let package = if self.pinnable {
            self.host.load_pinnable(source).await?
        } else {
            self.host.load(source).await?
        };
        ServedPackage::new(package).await.map(Arc::new)
    }

    /// Puts the result in the catalog, and logs it unless it repeats the last one.
    fn publish(&self, result: &Result<Arc<ServedPackage>, Error>, elapsed: Duration) {
        let mut grant_warnings = None;
        self.catalog.change(|catalog| {
            // A later change may have overtaken this one just before its task was stopped.
            let entry = catalog.packages.get_mut(&self.name);
            let Some(entry) = entry.filter(|entry| entry.stamp == self.stamp) else {
                return;
            };
            let error = result.as_ref().err().map(Error::to_string);
            let is_news = entry.loading || entry.error != error;
            entry.loading = false;
            entry.error = error;
            entry.current = result.as_ref().ok().cloned().or(entry.current.take());
            grant_warnings = is_news.then(|| entry.config.grant.warnings());
        });
        match (result, grant_warnings) {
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
            (Err(error), _) => {
                let details = json!({"package": self.name, "message": error.to_string()});
                self.log.event("load-failed", details);
            }
        }
    }
}
