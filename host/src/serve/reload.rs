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
    stamps: BTreeMap<String, u64>,
}

impl Reloader {
    /// Fails on a bad configuration, and leaves the packages loading.
    pub(super) async fn start(state: Arc<State>, configure: Arc<Configure>) -> Result<Self, Error> {
        let good = Config::default();
        let mut reloader =
            Reloader { state, configure, good, applied: None, tasks: JoinSet::new() };
        let (config, marks) = reloader.read().await?;
        reloader.good = config.clone();
        reloader.apply(config, marks);
        Ok(reloader)
    }

    pub(super) async fn follow(mut self) {
        let (mut previous, mut reported) = (None, None);
        loop {
            tokio::time::sleep(POLL).await;
            while self.tasks.try_join_next().is_some() {}
            let (read, error) = match self.read().await {
                Ok(read) => (Some(read), None),
                Err(error) => (self.read_last_good().await.ok(), Some(error.to_string())),
            };
            // What is still being written does not look the same twice.
            let seen = Some((read.as_ref().map(|(_, marks)| marks.clone()), error.clone()));
            if mem::replace(&mut previous, seen) != previous {
                continue;
            }
            if let Some((config, marks)) = read {
                if error.is_none() {
                    self.good = config.clone();
                }
                // Even with the same marks, since an embedder can change a grant.
                self.apply(config, marks);
            }
            if error.is_some() && error != reported {
                self.state.note("config-failed", json!({"message": error}));
            }
            reported = error;
        }
    }

    async fn read(&self) -> Result<(Config, Marks), Error> {
        let configure = self.configure.clone();
        self.mark(unblock(move || configure()).await?).await
    }

    /// A mistake elsewhere must not keep a token from being replaced, and one whose
    /// file has gone is withdrawn.
    async fn read_last_good(&self) -> Result<(Config, Marks), Error> {
        let mut config = self.good.clone();
        for token in mem::take(&mut config.serve.tokens) {
            if token.secret.reveal().await.is_ok() {
                config.serve.tokens.push(token);
            }
        }
        self.mark(config).await
    }

    async fn mark(&self, config: Config) -> Result<(Config, Marks), Error> {
        let (stamps, config) = unblock(move || {
            let stamps = config
                .packages()
                .map(|(name, package)| (name.into(), package.source.stamp()))
                .collect();
            (stamps, config)
        })
        .await;
        let keys = match self.state.transport {
            Transport::Stdio => Keys::default(),
            Transport::Http { loopback } => {
                let were_required = self.applied.as_ref().is_some_and(|marks| marks.keys.required);
                Keys::new(&config.serve.tokens, loopback, were_required).await?
            }
        };
        let marks = Marks { file: config.digest, keys: Arc::new(keys), stamps };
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
                    let source = package.source.clone();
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
        let before = self.applied.replace(marks.clone());
        if before.is_some_and(|before| (before.file, before.keys) != (marks.file, marks.keys)) {
            state.note("config-reloaded", json!({}));
        }
    }
}
