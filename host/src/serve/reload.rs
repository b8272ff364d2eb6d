//! Makes the catalog follow the configuration.

use std::collections::HashMap;
use std::mem;
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde_json::json;
use tokio_util::task::AbortOnDropHandle;

use super::catalog::{Catalog, PackageEntry, SharedCatalog, UpstreamEntry};
use super::health::{Fault, Health};
use super::log::Log;
use super::oauth::Issuer;
use super::packages::Follower;
use super::tokens::Tokens;
use super::{names, upstreams};
use crate::util::{BoxFuture, unblock};
use crate::{Config, Connection, Error, Host, Limits, Totals};

pub(super) const POLL: Duration = Duration::from_millis(500);
/// A reading of the configuration that takes longer than this is reported as a failure.
const READ_PATIENCE: Duration = Duration::from_secs(5);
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
    /// Replacing or removing one of these stops its task, and with it any compile.
    followers: HashMap<String, AbortOnDropHandle<()>>,
    listings: HashMap<String, AbortOnDropHandle<()>>,
}

/// What tells one reading of the configuration from another.
#[derive(Clone, PartialEq)]
struct Revision {
    file: [u8; 32],
    tokens: Arc<Tokens>,
}

/// What one look at the configuration leaves for the next.
#[derive(Default)]
struct Looks {
    previous: Option<(Revision, Option<String>)>,
    reported: Option<String>,
    /// A reading that has not ended, and when it began. No other begins until it ends.
    reading: Option<(Reading, Instant)>,
}

type Reading = BoxFuture<'static, Result<Config, Error>>;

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
            followers: HashMap::new(),
            listings: HashMap::new(),
        };
        let revision = reloader.revision(&config).await;
        if let Transport::Http { loopback } = transport {
            revision.tokens.check_at_start(loopback)?;
        }
        reloader.apply(&config, revision, None);
        Ok(reloader)
    }

    pub(super) async fn follow(mut self, health: Health) {
        let mut looks = Looks::default();
        loop {
            tokio::time::sleep(POLL).await;
            health
                .supervise(Fault::Reloader, self.look(&mut looks))
                .await;
        }
    }

    /// What is still being written does not look the same twice, so a change waits for a second
    /// look. The tokens' own files are read even while the configuration cannot be.
    async fn look(&mut self, looks: &mut Looks) {
        let fresh = || (read(&self.configure), Instant::now());
        let (mut reading, began) = looks.reading.take().unwrap_or_else(fresh);
        let patience = READ_PATIENCE.saturating_sub(began.elapsed());
        let read = match tokio::time::timeout(patience, &mut reading).await {
            Ok(read) => read.map_err(|error| error.to_string()),
            Err(_) => {
                looks.reading = Some((reading, began));
                Err("the configuration's file does not respond".into())
            }
        };
        let (config, error) = match read {
            Ok(config) => (config, None),
            Err(error) => (self.good.clone(), Some(error)),
        };
        let revision = self.revision(&config).await;
        let seen = Some((revision.clone(), error.clone()));
        if mem::replace(&mut looks.previous, seen) == looks.previous {
            // The same revision is applied again, because an embedder can change a grant.
            self.apply(&config, revision, error.clone());
            self.good = config;
            if error.is_some() && error != looks.reported {
                self.log.event("config-failed", json!({"message": error}));
            }
            looks.reported = error;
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
                Tokens::new(config.serve(), were_required).await
            }
        };
        Revision {
            file: config.file_hash(),
            tokens: Arc::new(tokens),
        }
    }

    #[allow(
        clippy::field_reassign_with_default,
        reason = "`Totals` is non-exhaustive"
    )]
    fn apply(&mut self, config: &Config, revision: Revision, error: Option<String>) {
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
            catalog.config_error = error;
            self.apply_issuer(catalog, config);
            self.apply_packages(catalog, config);
            self.apply_upstreams(catalog, config);
        });
        self.follow_packages(config);
        if self
            .applied
            .as_ref()
            .is_none_or(|before| before.file != revision.file)
        {
            for warning in config.warnings() {
                self.log
                    .event("config-warning", json!({"message": warning}));
            }
        }
        if let Some(before) = self.applied.replace(revision.clone())
            && before != revision
        {
            self.log_change(config, &before, &revision);
        }
    }

    fn apply_issuer(&self, catalog: &mut Catalog, config: &Config) {
        let wanted = config
            .serve()
            .oauth
            .as_ref()
            .filter(|_| self.transport != Transport::Stdio);
        let current = catalog.issuer.as_deref();
        if wanted != current.map(|issuer| &issuer.config) {
            catalog.issuer = wanted.map(|oauth| {
                Arc::new(Issuer::start(
                    oauth,
                    current,
                    self.host.clone(),
                    self.log.clone(),
                ))
            });
        }
    }

    fn apply_packages(&self, catalog: &mut Catalog, config: &Config) {
        let mut before = mem::take(&mut catalog.packages);
        for (name, package) in config.packages() {
            let mut entry = before.remove(name).unwrap_or_else(|| PackageEntry {
                config: package.clone(),
                listed_name: names::listed_name(name),
                loading: true,
                current: None,
                error: None,
                clash: None,
            });
            entry.config = package.clone();
            entry.drop_revoked();
            catalog.packages.insert(name.into(), entry);
        }
    }

    fn follow_packages(&mut self, config: &Config) {
        let mut before = mem::take(&mut self.followers);
        for (name, _) in config.packages() {
            let task = before.remove(name).unwrap_or_else(|| {
                let follower = Follower {
                    host: self.host.clone(),
                    catalog: self.catalog.clone(),
                    log: self.log.clone(),
                    name: name.into(),
                    pinnable: self.transport != Transport::Stdio,
                };
                AbortOnDropHandle::new(tokio::spawn(follower.run()))
            });
            self.followers.insert(name.into(), task);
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
                    error: None,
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

fn max_request(config: &Config) -> usize {
    let served = config.packages().filter(|(_, package)| package.served);
    let payloads = served.map(|(_, package)| package.grant.limits().payload());
    let largest = payloads
        .fold(Limits::default().payload(), u64::max)
        .min(Limits::MAX_PAYLOAD);
    (REQUEST_PER_PAYLOAD * largest) as usize
}

fn read(configure: &Arc<Configure>) -> Reading {
    let configure = configure.clone();
    Box::pin(unblock(move || configure()))
}
