//! Makes the catalog follow the configuration and the packages' files.

use std::collections::BTreeMap;
use std::mem;
use std::sync::Arc;
use std::time::Duration;

use serde_json::json;
use tokio::task::JoinSet;

use super::catalog::{Remote, Slot};
use super::http::Keys;
use super::{Configure, State, Transport, names, packages, upstreams};
use crate::gateway::Link;
use crate::threads::unblock;
use crate::{Config, Error};

const POLL: Duration = Duration::from_millis(500);

pub(super) struct Reloader {
    state: Arc<State>,
    configure: Arc<Configure>,
    /// What the host was built from.
    first: Config,
    /// The latest that had no mistake.
    good: Config,
    applied: Option<Marks>,
    tasks: JoinSet<()>,
}

/// What tells one reading of the configuration from another.
#[derive(Clone, PartialEq)]
struct Marks {
    file: [u8; 32],
    keys: Arc<Keys>,
}

/// The same for each package's files.
type Stamps = BTreeMap<String, u64>;

impl Reloader {
    /// Fails on a bad configuration, and leaves the packages loading.
    pub(super) async fn start(state: Arc<State>, configure: Arc<Configure>) -> Result<Self, Error> {
        let good = read(&configure).await?;
        let mut reloader = Reloader {
            state,
            configure,
            first: good.clone(),
            good: good.clone(),
            applied: None,
            tasks: JoinSet::new(),
        };
        let (marks, stamps) = reloader.mark(&good).await;
        if let Transport::Http { loopback } = reloader.state.transport {
            marks.keys.check_at_start(loopback)?;
        }
        reloader.apply(&good, marks, &stamps, &stamps);
        Ok(reloader)
    }

    /// What is still being written does not look the same twice, so a change waits for
    /// a second look. Each package waits by itself: none can hold up a token's withdrawal.
    pub(super) async fn follow(mut self) {
        let (mut previous, mut earlier_stamps, mut reported) = (None, Stamps::new(), None);
        loop {
            tokio::time::sleep(POLL).await;
            while self.tasks.try_join_next().is_some() {}
            let (config, error) = match read(&self.configure).await {
                Ok(config) => (config, None),
                Err(error) => (self.good.clone(), Some(error.to_string())),
            };
            let (marks, stamps) = self.mark(&config).await;
            let seen = Some((marks.clone(), error.clone()));
            if mem::replace(&mut previous, seen) == previous {
                // Even with the same marks, since an embedder can change a grant.
                self.apply(&config, marks, &stamps, &earlier_stamps);
                self.good = config;
                if error.is_some() && error != reported {
                    self.state.note("config-failed", json!({"message": error}));
                }
                reported = error;
            }
            earlier_stamps = stamps;
        }
    }

    async fn mark(&self, config: &Config) -> (Marks, Stamps) {
        let keys = match self.state.transport {
            Transport::Stdio => Keys::default(),
            Transport::Http { .. } => {
                let were_required = self.applied.as_ref().is_some_and(|marks| marks.keys.required);
                Keys::new(&config.serve.tokens, were_required).await
            }
        };
        let sources: Vec<_> =
            config.packages().map(|(name, it)| (name.to_owned(), it.source.clone())).collect();
        let stamps =
            unblock(|| sources.into_iter().map(|(name, source)| (name, source.stamp())).collect());
        (Marks { file: config.digest, keys: Arc::new(keys) }, stamps.await)
    }

    fn limit_totals(&self, memory: u64, disk: u64, sessions: u64) {
        let host = &self.state.host.0;
        host.memory.limit_to(memory);
        host.storage.disk.limit_to(disk);
        host.storage.sessions.limit_to(sessions);
    }

    fn apply(&mut self, config: &Config, marks: Marks, stamps: &Stamps, earlier: &Stamps) {
        self.limit_totals(config.serve.memory, config.serve.disk, config.serve.max_sessions);
        let state = &self.state;
        state.change(|catalog| {
            catalog.settings = Arc::new(config.serve.clone());
            catalog.is_reloaded |= self.applied.is_some() && !catalog.is_loading();
            catalog.keys = marks.keys.clone();
            let mut before = mem::take(&mut catalog.packages);
            for (name, package) in config.packages() {
                let (before, stamp) = (before.remove(name), stamps[name]);
                let is_settled = earlier.get(name) == Some(&stamp);
                let has_changed =
                    before.as_ref().is_none_or(|slot| slot.stamp != stamp && is_settled);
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
                    // An embedder may have put in a source with another name.
                    let source = package.source.clone().name(name);
                    self.tasks.spawn(packages::load(state.clone(), name.into(), source, stamp));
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
                    self.tasks.spawn(upstreams::watch(state.clone(), Arc::downgrade(&link)));
                    Remote { link, tools: None, error: None }
                });
                catalog.upstreams.insert(upstream.name().into(), remote);
            }
        });
        if let Some(before) = self.applied.replace(marks.clone()).filter(|before| *before != marks)
        {
            for fault in marks.keys.faults.iter().filter(|it| !before.keys.faults.contains(it)) {
                state.note("token-withdrawn", json!({"message": fault}));
            }
            let event =
                if before.file == marks.file { "tokens-reloaded" } else { "config-reloaded" };
            state.note(event, json!({}));
            let keys = config.host_differences(&self.first);
            if !keys.is_empty() {
                state.note("restart-needed", json!({"keys": keys}));
            }
        }
    }
}

impl Drop for Reloader {
    /// The host may outlive its server, and then nothing keeps its totals true.
    fn drop(&mut self) {
        self.limit_totals(u64::MAX, u64::MAX, u64::MAX);
    }
}

async fn read(configure: &Arc<Configure>) -> Result<Config, Error> {
    let configure = configure.clone();
    unblock(move || configure()).await
}
