//! What is being served at one moment. A request keeps the catalog that it started with.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use serde_json::json;

use super::State;
use super::http::Keys;
use super::offer::Offer;
use crate::config::Settings;
use crate::gateway::Link;
use crate::{PackageConfig, Tool};

#[derive(Clone, Default)]
pub(super) struct Catalog {
    pub(super) settings: Arc<Settings>,
    pub(super) keys: Arc<Keys>,
    /// A package that a reload adds must not make every replica unready at once.
    pub(super) is_reloaded: bool,
    pub(super) packages: BTreeMap<String, Slot>,
    pub(super) upstreams: BTreeMap<String, Remote>,
}

#[derive(Clone)]
pub(super) struct Slot {
    pub(super) config: PackageConfig,
    /// What the names of its tools start with.
    pub(super) prefix: String,
    /// Of the source that was last loaded, or is being loaded.
    pub(super) stamp: u64,
    pub(super) loading: bool,
    /// The last version that loaded, even if a later one did not.
    pub(super) offer: Option<Arc<Offer>>,
    pub(super) error: Option<String>,
    /// Why clients do not get it, though it loaded.
    pub(super) clash: Option<String>,
}

#[derive(Clone)]
pub(super) struct Remote {
    pub(super) link: Arc<Link>,
    /// None until the first attempt to list them has ended.
    pub(super) tools: Option<Arc<[Tool]>>,
    pub(super) error: Option<String>,
}

impl Slot {
    pub(super) fn is_served(&self) -> bool {
        self.config.served && self.clash.is_none()
    }

    /// Whether waiting could give it tools.
    pub(super) fn is_awaited(&self) -> bool {
        self.loading && self.offer.is_none()
    }

    pub(super) fn problem(&self) -> Option<&str> {
        self.clash.as_deref().or(self.error.as_deref())
    }

    pub(super) fn state(&self) -> &'static str {
        match self.offer {
            Some(_) if self.clash.is_none() => "ready",
            None if self.loading => "loading",
            _ => "failed",
        }
    }
}

impl Catalog {
    pub(super) fn is_loading(&self) -> bool {
        self.packages.values().any(Slot::is_awaited)
    }

    pub(super) fn is_connecting(&self) -> bool {
        self.upstreams.values().any(|remote| remote.tools.is_none())
    }

    /// Of two packages that would share a tool's name, the later in the order of
    /// names gives way, so that replicas agree. Gives those that newly do.
    fn find_clashes(&mut self) -> Vec<(String, String)> {
        let (mut owners, mut found) = (HashMap::<String, &str>::new(), Vec::new());
        for (name, slot) in &mut self.packages {
            let offer = slot.offer.iter().filter(|_| slot.config.served);
            let tools = offer.flat_map(|offer| &offer.listing).map(|tool| &*tool.name);
            let clash = tools.clone().find_map(|tool| {
                Some(format!(
                    "{} also has a tool that is named {tool}; rename one package",
                    owners.get(tool)?
                ))
            });
            match &clash {
                None => owners.extend(tools.map(|tool| (tool.into(), &**name))),
                Some(clash) if slot.clash.is_none() => found.push((name.clone(), clash.clone())),
                Some(_) => {}
            }
            slot.clash = clash;
        }
        found
    }

    fn served(&self) -> impl Iterator<Item = *const Offer> {
        let served = self.packages.values().filter(|slot| slot.is_served());
        served.filter_map(|slot| slot.offer.as_ref().map(Arc::as_ptr))
    }
}

impl State {
    pub(super) fn catalog(&self) -> Arc<Catalog> {
        self.catalog.borrow().clone()
    }

    /// The catalog once it is no longer `awaited`, or when a client has waited enough.
    pub(super) async fn settled(&self, awaited: impl Fn(&Catalog) -> bool) -> Arc<Catalog> {
        let catalog = self.catalog();
        if !awaited(&catalog) {
            return catalog;
        }
        let mut changes = self.catalog.subscribe();
        let settled = changes.wait_for(|catalog| !awaited(catalog));
        _ = tokio::time::timeout(catalog.settings.listing_wait, settled).await;
        self.catalog()
    }

    pub(super) fn change(&self, change: impl FnOnce(&mut Catalog)) {
        let (mut clashes, mut same_tools) = (Vec::new(), true);
        self.catalog.send_modify(|current| {
            let mut next = Catalog::clone(current);
            change(&mut next);
            clashes = next.find_clashes();
            same_tools = next.served().eq(current.served());
            *current = Arc::new(next);
        });
        for (package, message) in clashes {
            self.note("load-failed", json!({"package": package, "message": message}));
        }
        if !same_tools {
            self.listed.send_replace(());
        }
    }
}
