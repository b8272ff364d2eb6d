//! Makes the catalog follow the configuration, the packages' files and the upstreams.

use std::collections::BTreeMap;
use std::mem;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use serde_json::json;
use tokio::sync::Semaphore;
use tokio::task::JoinSet;

use super::catalog::{Remote, Slot};
use super::http::Keys;
use super::offer::Offer;
use super::{Configure, State, Transport, names};
use crate::gateway::Link;
use crate::host::unblock;
use crate::{Config, Error, Package, Source};

const POLL: Duration = Duration::from_millis(500);
const RELIST: Duration = Duration::from_secs(15);
const RETRY: Duration = Duration::from_secs(2);
const LONGEST_PAUSE: Duration = Duration::from_secs(300);

/// Enough that a cached package seldom waits behind those that must compile.
static LOADS: Semaphore = Semaphore::const_new(16);

pub(super) struct Reloader {
    state: Arc<State>,
    configure: Arc<Configure>,
    applied: Option<Marks>,
    tasks: JoinSet<()>,
}

/// What tells one reading of the configuration from another.
#[derive(Clone, PartialEq)]
struct Marks {
    file: [u8; 32],
    keys: Arc<Keys>,
    stamps: BTreeMap<String, u64>,
}

impl Reloader {
    /// Fails on a bad configuration, and leaves the packages loading.
    pub(super) async fn start(state: Arc<State>, configure: Arc<Configure>) -> Result<Self, Error> {
        let mut reloader = Reloader {
            state,
            configure,
            applied: None,
            tasks: JoinSet::new(),
        };
        let (config, marks) = reloader.read().await?;
        reloader.apply(config, marks);
        Ok(reloader)
    }

    pub(super) async fn follow(mut self) {
        let (mut previous, mut reported) = (Err(String::new()), None);
        loop {
            tokio::time::sleep(POLL).await;
            while self.tasks.try_join_next().is_some() {}
            let read = self.read().await.map_err(|error| error.to_string());
            // What is still being written does not look the same twice.
            let marks = read
                .as_ref()
                .map(|(_, marks)| marks.clone())
                .map_err(String::clone);
            if mem::replace(&mut previous, marks) != previous {
                continue;
            }
            match read {
                Ok((config, marks)) => {
                    reported = None;
                    // Even with the same marks, since an embedder can change a grant.
                    self.apply(config, marks);
                }
                Err(message) if reported.as_ref() == Some(&message) => {}
                Err(message) => self.state.note(
                    "config-failed",
                    json!({"message": reported.insert(message)}),
                ),
            }
        }
    }

    async fn read(&self) -> Result<(Config, Marks), Error> {
        let configure = self.configure.clone();
        let (config, stamps) = unblock(move || {
            let config = configure()?;
            let stamps = config
                .packages()
                .map(|(name, package)| (name.into(), package.source.stamp()));
            let stamps = stamps.collect();
            Ok::<_, Error>((config, stamps))
        })
        .await?;
        let keys = match self.state.transport {
            Transport::Stdio => Keys::default(),
            Transport::Http { loopback } => {
                let were_required = self
                    .applied
                    .as_ref()
                    .is_some_and(|marks| marks.keys.required);
                Keys::new(&config.serve.tokens, loopback, were_required).await?
            }
        };
        let marks = Marks {
            file: config.digest,
            keys: Arc::new(keys),
            stamps,
        };
        Ok((config, marks))
    }

    fn apply(&mut self, config: Config, marks: Marks) {
        let (state, host) = (&self.state, &self.state.host.0);
        host.memory.limit_to(config.serve.memory);
        host.storage.disk.limit_to(config.serve.disk);
        host.storage.sessions.limit_to(config.serve.max_sessions);
        state.change(|catalog| {
            catalog.settings = Arc::new(config.serve.clone());
            catalog.is_reloaded |= self.applied.is_some() && !catalog.is_loading();
            catalog.keys = marks.keys.clone();
            let mut before = mem::take(&mut catalog.packages);
            for (name, package) in config.packages() {
                let (before, stamp) = (before.remove(name), marks.stamps[name]);
                let has_changed = before.as_ref().is_none_or(|slot| slot.stamp != stamp);
                let mut slot = before.unwrap_or_else(|| Slot {
                    config: package.clone(),
                    prefix: names::prefix(name),
                    stamp,
                    loading: true,
                    offer: None,
                    error: None,
                    clash: None,
                });
                slot.config = package.clone();
                if has_changed {
                    (slot.stamp, slot.loading) = (stamp, true);
                    self.tasks.spawn(load(
                        state.clone(),
                        name.into(),
                        package.source.clone(),
                        stamp,
                    ));
                }
                catalog.packages.insert(name.into(), slot);
            }
            let mut before = mem::take(&mut catalog.upstreams);
            for upstream in config.upstreams() {
                let same = before
                    .remove(upstream.name())
                    .filter(|remote| remote.link.upstream == *upstream);
                let remote = same.unwrap_or_else(|| {
                    let link = Link::new(&state.host, upstream);
                    self.tasks
                        .spawn(watch(state.clone(), Arc::downgrade(&link)));
                    Remote {
                        link,
                        tools: None,
                        error: None,
                    }
                });
                catalog.upstreams.insert(upstream.name().into(), remote);
            }
        });
        let before = self.applied.replace(marks.clone());
        if before.is_some_and(|before| (before.file, before.keys) != (marks.file, marks.keys)) {
            state.note("config-reloaded", json!({}));
        }
    }
}

/// The cause of a failure may pass, as a full disk does, so it is tried again.
async fn load(state: Arc<State>, name: String, source: Source, stamp: u64) {
    let is_failed = || {
        let catalog = state.catalog();
        (catalog.packages.get(&name))
            .is_some_and(|slot| slot.stamp == stamp && slot.error.is_some())
    };
    try_load(&state, &name, source.clone(), stamp).await;
    let mut pause = RETRY;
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
        let stored = may_be_kept
            .then(|| code.store(&host.0.storage))
            .transpose()?;
        Ok((package, stored.map(|stored| (code.version(), stored))))
    });
    let loaded = match loading.await {
        Ok((package, stored)) => Offer::new(package, stored).await.map(Arc::new),
        Err(error) => Err(error),
    };
    let mut current = None;
    state.change(|catalog| {
        // A later change may have overtaken this one.
        if let Some(slot) = catalog
            .packages
            .get_mut(name)
            .filter(|slot| slot.stamp == stamp)
        {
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
        (Err(error), _) => state.note(
            "load-failed",
            json!({"package": name, "message": error.to_string()}),
        ),
    }
}

/// Lists an upstream's tools now and then, for as long as it is configured.
async fn watch(state: Arc<State>, link: Weak<Link>) {
    let mut pause = RETRY;
    while let Some(link) = link.upgrade() {
        let (name, listed) = (link.upstream.name(), link.tools().await);
        let error = listed.as_ref().err().map(Error::to_string);
        let mut is_news = false;
        state.change(|catalog| {
            let remote = catalog.upstreams.get_mut(name);
            if let Some(remote) = remote.filter(|remote| Arc::ptr_eq(&remote.link, &link)) {
                is_news = remote.tools.is_none() || remote.error != error;
                remote.tools = Some(listed.ok().or(remote.tools.take()).unwrap_or_default());
                remote.error = error.clone();
            }
        });
        match &error {
            _ if !is_news => {}
            None => state.note("upstream-ready", json!({"upstream": name})),
            Some(message) => state.note(
                "upstream-failed",
                json!({"upstream": name, "message": message}),
            ),
        }
        drop(link);
        tokio::time::sleep(if error.is_some() { pause } else { RELIST }).await;
        pause = if error.is_some() {
            RELIST.min(2 * pause)
        } else {
            RETRY
        };
    }
}
