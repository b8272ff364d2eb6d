//! Makes the catalog follow the configuration and the packages' files.

use std::collections::{BTreeMap, HashMap};
use std::mem;
use std::sync::Arc;
use std::time::Duration;

use serde_json::json;
use tokio_util::task::AbortOnDropHandle;

use super::catalog::{Catalog, PackageEntry, SharedCatalog, UpstreamEntry};
use super::log::Log;
use super::packages::Load;
use super::tokens::Tokens;
use super::{names, upstreams};
use crate::util::unblock;
use crate::{
    Config, Connection, Error, Host, Limits, PackageConfig, Source, SourceWatcher, Totals,
};

const POLL: Duration = Duration::from_millis(500);
/// A request may be this many times the largest payload, which leaves room for JSON's escapes.
const REQUEST_PER_PAYLOAD: u64 = 4;

pub(super) type Configure = dyn Fn() -> Result<Config, Error> + Send + Sync;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Transport {
    Stdio,
    Http { loopback: bool },
}

pub(super) struct Reloader {
    host: Host,
    catalog: Arc<SharedCatalog>,
    log: Log,
    configure: Arc<Configure>,
    transport: Transport,
    /// The configuration that the host was built from.
    first: Config,
    /// The latest configuration that had no mistake.
    good: Config,
    applied: Option<Revision>,
    watchers: HashMap<String, SourceWatcher>,
    /// Replacing or removing one of these stops its task, and with it any compile.
    loads: HashMap<String, AbortOnDropHandle<()>>,
    listings: HashMap<String, AbortOnDropHandle<()>>,
}

/// What tells one reading of the configuration from another.
#[derive(Clone, PartialEq)]
struct Revision {
    file: [u8; 32],
    tokens: Arc<Tokens>,
}

/// The same for each package's files.
type Stamps = BTreeMap<String, u64>;

impl Reloader {
    /// Fails on a bad configuration, and leaves the packages loading.
    pub(super) async fn start(
        host: Host,
        catalog: Arc<SharedCatalog>,
        log: Log,
        configure: Arc<Configure>,
        transport: Transport,
    ) -> Result<Self, Error> {
        let config = read(&configure).await?;
        let mut reloader = Reloader {
            host,
            catalog,
            log,
            configure,
            transport,
            first: config.clone(),
            good: config.clone(),
            applied: None,
            watchers: HashMap::new(),
            loads: HashMap::new(),
            listings: HashMap::new(),
        };
        let revision = reloader.revision(&config).await;
        if let Transport::Http { loopback } = transport {
            revision.tokens.check_at_start(loopback)?;
        }
        let stamps = reloader.stamps(&config).await;
        reloader.apply(&config, revision, &stamps, &stamps);
        Ok(reloader)
    }

    /// What is still being written does not look the same twice, so a change waits for
    /// a second look. Each package waits by itself: none can hold up a token's withdrawal.
    pub(super) async fn follow(mut self) {
        let mut previous = None;
        let mut earlier_stamps = Stamps::new();
        let mut reported = None;
        loop {
            tokio::time::sleep(POLL).await;
            let (config, error) = match read(&self.configure).await {
                Ok(config) => (config, None),
                Err(error) => (self.good.clone(), Some(error.to_string())),
            };
            let revision = self.revision(&config).await;
            let stamps = self.stamps(&config).await;
            let seen = Some((revision.clone(), error.clone()));
            if mem::replace(&mut previous, seen) == previous {
                // The same revision is applied again, because an embedder can change a grant.
                self.apply(&config, revision, &stamps, &earlier_stamps);
                self.good = config;
                if error.is_some() && error != reported {
                    self.log.event("config-failed", json!({"message": error}));
                }
                reported = error;
            }
            earlier_stamps = stamps;
        }
    }

    async fn revision(&self, config: &Config) -> Revision {
        let tokens = match self.transport {
            Transport::Stdio => Tokens::default(),
            Transport::Http { .. } => {
                let were_required = self
                    .applied
                    .as_ref()
                    .is_some_and(|last| last.tokens.required);
                Tokens::new(&config.serve().tokens, were_required).await
            }
        };
        Revision {
            file: config.file_hash(),
            tokens: Arc::new(tokens),
        }
    }

    async fn stamps(&mut self, config: &Config) -> Stamps {
        let sources: Vec<_> = config
            .packages()
            .map(|(name, package)| (name.to_owned(), source(name, package)))
            .collect();
        let mut before = mem::take(&mut self.watchers);
        let stamp_all = move || {
            let mut watchers = HashMap::new();
            let mut stamps = Stamps::new();
            for (name, source) in sources {
                let mut watcher = before.remove(&name).unwrap_or_default();
                stamps.insert(name.clone(), watcher.stamp(&source));
                watchers.insert(name, watcher);
            }
            (watchers, stamps)
        };
        let (watchers, stamps) = unblock(stamp_all).await;
        self.watchers = watchers;
        stamps
    }

    #[allow(
        clippy::field_reassign_with_default,
        reason = "`Totals` is non-exhaustive"
    )]
    fn apply(&mut self, config: &Config, revision: Revision, stamps: &Stamps, earlier: &Stamps) {
        let settings = config.serve();
        let mut totals = Totals::default();
        totals.memory = Some(settings.memory);
        totals.disk = Some(settings.disk);
        totals.sessions = Some(settings.max_sessions);
        self.host.set_totals(totals);

        self.catalog.clone().change(|catalog| {
            catalog.settings = Arc::new(settings.clone());
            catalog.is_reloaded |= self.applied.is_some() && !catalog.is_loading();
            catalog.tokens = revision.tokens.clone();
            catalog.max_request = max_request(config);
            self.apply_packages(catalog, config, stamps, earlier);
            self.apply_upstreams(catalog, config);
        });
        if let Some(before) = self.applied.replace(revision.clone())
            && before != revision
        {
            self.log_change(config, &before, &revision);
        }
    }

    fn apply_packages(
        &mut self,
        catalog: &mut Catalog,
        config: &Config,
        stamps: &Stamps,
        earlier: &Stamps,
    ) {
        self.loads.retain(|name, _| config.package(name).is_some());
        let mut before = mem::take(&mut catalog.packages);
        for (name, package) in config.packages() {
            let stamp = stamps[name];
            let is_settled = earlier.get(name) == Some(&stamp);
            let before = before.remove(name);
            let has_changed = before
                .as_ref()
                .is_none_or(|entry| entry.stamp != stamp && is_settled);
            let mut entry = before.unwrap_or_else(|| PackageEntry {
                config: package.clone(),
                listed_name: names::listed_name(name),
                stamp,
                loading: true,
                current: None,
                error: None,
                clash: None,
            });
            entry.config = package.clone();
            if has_changed {
                entry.stamp = stamp;
                entry.loading = true;
                let load = Load {
                    host: self.host.clone(),
                    catalog: self.catalog.clone(),
                    log: self.log.clone(),
                    name: name.into(),
                    source: source(name, package),
                    stamp,
                    pinnable: self.transport != Transport::Stdio,
                };
                self.loads.insert(
                    name.into(),
                    AbortOnDropHandle::new(tokio::spawn(load.run())),
                );
            }
            catalog.packages.insert(name.into(), entry);
        }
    }

    fn apply_upstreams(&mut self, catalog: &mut Catalog, config: &Config) {
        let mut before = mem::take(&mut catalog.upstreams);
        for upstream in config.upstreams() {
            let name = upstream.name();
            let same = before
                .remove(name)
                .filter(|entry| entry.connection.upstream() == upstream);
            let entry = same.unwrap_or_else(|| {
                let connection = Connection::new(&self.host, upstream);
                let watch =
                    upstreams::watch(connection.clone(), self.catalog.clone(), self.log.clone());
                self.listings
                    .insert(name.into(), AbortOnDropHandle::new(tokio::spawn(watch)));
                UpstreamEntry {
                    connection,
                    connecting: true,
                }
            });
            catalog.upstreams.insert(name.into(), entry);
        }
        self.listings
            .retain(|name, _| catalog.upstreams.contains_key(name));
    }

    fn log_change(&self, config: &Config, before: &Revision, now: &Revision) {
        for fault in now
            .tokens
            .faults
            .iter()
            .filter(|fault| !before.tokens.faults.contains(fault))
        {
            self.log.event("token-withdrawn", json!({"message": fault}));
        }
        let event = if before.file == now.file {
            "tokens-reloaded"
        } else {
            "config-reloaded"
        };
        self.log.event(event, json!({}));
        let keys = config.host_differences(&self.first);
        if !keys.is_empty() {
            self.log.event("restart-needed", json!({"keys": keys}));
        }
    }
}

impl Drop for Reloader {
    /// The host may outlive its server, and then nothing keeps its totals true.
    fn drop(&mut self) {
        self.host.set_totals(Totals::default());
    }
}

/// An embedder may have given the package a source with another name, or a grant with higher limits.
fn source(name: &str, package: &PackageConfig) -> Source {
    package
        .source
        .clone()
        .name(name)
        .limits(package.grant.limits())
}

fn max_request(config: &Config) -> usize {
    let served = config.packages().filter(|(_, package)| package.served);
    let payloads = served.map(|(_, package)| package.grant.limits().payload());
    let largest = payloads
        .fold(Limits::default().payload(), u64::max)
        .min(Limits::MAX_PAYLOAD);
    (REQUEST_PER_PAYLOAD * largest) as usize
}

async fn read(configure: &Arc<Configure>) -> Result<Config, Error> {
    let configure = configure.clone();
    unblock(move || configure()).await
}
