//! What is being served at one moment. A request keeps the catalog that it started with.

use std::collections::{BTreeMap, HashMap};
use std::mem;
use std::sync::{Arc, Mutex};

use serde_json::json;
use tokio::sync::{oneshot, watch};
use tokio::time::Instant;

use super::log::Log;
use super::oauth::Issuer;
use super::served::ServedPackage;
use super::tokens::Tokens;
use crate::util::lock;
use crate::{Connection, Grant, PackageConfig, Router, ServeConfig};

#[derive(Clone, Default)]
pub(super) struct Catalog {
    pub(super) settings: Arc<ServeConfig>,
    pub(super) tokens: Arc<Tokens>,
    pub(super) issuer: Option<Arc<Issuer>>,
    /// Why the configuration's file is not being used, if it is not.
    pub(super) config_error: Option<String>,
    /// How many bytes one MCP message may have. It grows with the packages' payload limits.
    pub(super) max_request: usize,
    /// A package that a reload adds must not make every replica unready at once.
    pub(super) is_reloaded: bool,
    pub(super) packages: BTreeMap<String, PackageEntry>,
    pub(super) upstreams: BTreeMap<String, UpstreamEntry>,
    pub(super) routers: Routers,
}

/// The gateways that have been made from a catalog, by the patterns of the packages that they have.
#[derive(Default)]
pub(super) struct Routers(pub(super) Mutex<HashMap<Option<Vec<String>>, Router>>);

/// A catalog is copied in order to be changed, so the copy starts with none.
impl Clone for Routers {
    fn clone(&self) -> Self {
        Routers::default()
    }
}

/// A package of the configuration, whether or not it has loaded.
#[derive(Clone)]
pub(super) struct PackageEntry {
    pub(super) config: PackageConfig,
    /// The package's name as the names of its tools have it.
    pub(super) listed_name: String,
    pub(super) loading: bool,
    /// The last version that loaded, even if a later one did not.
    pub(super) current: Option<Arc<ServedPackage>>,
    pub(super) error: Option<String>,
    /// Why clients do not get it, though it loaded.
    pub(super) clash: Option<String>,
}

#[derive(Clone)]
pub(super) struct UpstreamEntry {
    pub(super) connection: Connection,
    /// Whether the first attempt to list its tools is still going on.
    pub(super) connecting: bool,
    pub(super) error: Option<String>,
}

impl PackageEntry {
    pub(super) fn is_served(&self) -> bool {
        self.config.served && self.clash.is_none()
    }

    /// A revoked version is not kept as the last good one.
    pub(super) fn drop_revoked(&mut self) {
        let source = &self.config.source;
        self.current.take_if(|served| {
            [
                Some(served.package.digest()),
                served.package.manifest_digest(),
            ]
            .into_iter()
            .flatten()
            .any(|digest| source.revokes(digest))
        });
    }

    pub(super) fn describes_its_grant(&self) -> bool {
        self.current
            .as_ref()
            .is_some_and(|served| served.package.describes_its_grant())
    }

    /// Whether waiting could give it tools.
    pub(super) fn is_awaited(&self) -> bool {
        self.loading && self.current.is_none()
    }

    pub(super) fn problem(&self) -> Option<&str> {
        self.clash.as_deref().or(self.error.as_deref())
    }

    pub(super) fn state(&self) -> &'static str {
        match self.current {
            Some(_) if self.clash.is_none() => "ready",
            None if self.loading => "loading",
            _ => "failed",
        }
    }
}

impl Catalog {
    pub(super) fn is_loading(&self) -> bool {
        self.packages.values().any(PackageEntry::is_awaited)
    }

    pub(super) fn is_connecting(&self) -> bool {
        self.upstreams.values().any(|upstream| upstream.connecting)
    }

    /// Whether waiting could give more tools to the gateway of a call that has `grant`.
    pub(super) fn has_gateway_to_come(&self, grant: &Grant) -> bool {
        let loading = self.packages.iter().filter(|(_, entry)| entry.is_awaited());
        let connecting = self.upstreams.iter().filter(|(_, entry)| entry.connecting);
        let mut names = loading
            .map(|(name, _)| name)
            .chain(connecting.map(|(name, _)| name));
        // At the start, any package that is missing could make a name ambiguous.
        grant.has_tools() && names.any(|name| !self.is_reloaded || grant.reaches(name))
    }

    /// Of two packages that would share a tool's name, the later in the order of
    /// names gives way, so that replicas agree. Gives those that newly do.
    fn find_clashes(&mut self) -> Vec<(String, String)> {
        let mut owners = HashMap::<String, &str>::new();
        let mut found = Vec::new();
        for (name, entry) in &mut self.packages {
            let served = entry.current.iter().filter(|_| entry.config.served);
            let tools = served
                .flat_map(|served| &served.listing)
                .map(|tool| &*tool.name);
            let clash = tools.clone().find_map(|tool| {
                Some(format!(
                    "{} also has a tool that is named {tool}; rename one package",
                    owners.get(tool)?
                ))
            });
            match &clash {
                None => owners.extend(tools.map(|tool| (tool.into(), &**name))),
                Some(clash) if entry.clash.is_none() => found.push((name.clone(), clash.clone())),
                Some(_) => {}
            }
            entry.clash = clash;
        }
        found
    }

    fn served(&self) -> impl Iterator<Item = *const ServedPackage> {
        let served = self.packages.values().filter(|entry| entry.is_served());
        served.filter_map(|entry| entry.current.as_ref().map(Arc::as_ptr))
    }
}

/// The current catalog, which requests read and background tasks change.
pub(super) struct SharedCatalog {
    current: watch::Sender<Arc<Catalog>>,
    /// Changes when the tools that clients can list do.
    pub(super) listed: watch::Sender<()>,
    /// The changes that wait for the next turn, and when that turn may come.
    waiting: Mutex<Vec<Change>>,
    next_turn: tokio::sync::Mutex<Instant>,
    log: Log,
}

type Change = Box<dyn FnOnce(&mut Catalog) + Send>;

impl SharedCatalog {
    pub(super) fn new(log: Log) -> Self {
        SharedCatalog {
            current: watch::Sender::default(),
            listed: watch::Sender::default(),
            waiting: Mutex::default(),
            next_turn: Instant::now().into(),
            log,
        }
    }

    pub(super) fn get(&self) -> Arc<Catalog> {
        self.current.borrow().clone()
    }

    /// The catalog once it is no longer `awaited`, or when a client has waited enough.
    pub(super) async fn settled(&self, awaited: impl Fn(&Catalog) -> bool) -> Arc<Catalog> {
        let catalog = self.get();
        if !awaited(&catalog) {
            return catalog;
        }
        let mut changes = self.current.subscribe();
        let settled = changes.wait_for(|catalog| !awaited(catalog));
        _ = tokio::time::timeout(catalog.settings.listing_wait, settled).await;
        self.get()
    }

    /// Changes the package `name`, unless it has left the catalog.
    ///
    /// Every change copies the catalog, and at the start every package makes one. So they are made
    /// in batches, which take a tenth of the time at most.
    pub(super) async fn change_package<T: Send + 'static>(
        &self,
        name: &str,
        change: impl FnOnce(&mut PackageEntry) -> T + Send + 'static,
    ) -> Option<T> {
        let (name, (done, mut result)) = (name.to_owned(), oneshot::channel());
        lock(&self.waiting).push(Box::new(move |catalog| {
            _ = done.send(catalog.packages.get_mut(&name).map(change));
        }));
        let mut next_turn = self.next_turn.lock().await;
        if result.is_empty() {
            if *next_turn > Instant::now() {
                tokio::time::sleep_until(*next_turn).await;
            }
            let (started, batch) = (Instant::now(), mem::take(&mut *lock(&self.waiting)));
            self.change(|catalog| batch.into_iter().for_each(|change| change(catalog)));
            *next_turn = started + 10 * started.elapsed();
        }
        result.try_recv().ok()?
    }

    pub(super) fn change(&self, change: impl FnOnce(&mut Catalog)) {
        let mut clashes = Vec::new();
        let mut same_tools = true;
        self.current.send_modify(|current| {
            let mut next = Catalog::clone(current);
            change(&mut next);
            clashes = next.find_clashes();
            same_tools = next.served().eq(current.served());
            *current = Arc::new(next);
        });
        for (package, message) in clashes {
            self.log.event(
                "load-failed",
                json!({"package": package, "message": message}),
            );
        }
        if !same_tools {
            self.listed.send_replace(());
        }
    }
}
