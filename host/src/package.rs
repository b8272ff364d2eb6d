//! Code that is compiled and linked, and ready to be called.

use std::fs::File;
use std::sync::Arc;
use std::{fmt, io};

use tokio::sync::OnceCell;

use crate::engine::{Cache, Weight};
use crate::instance::{Exports, Linked};
use crate::realm::{Contract, Script};
use crate::scope::Options;
use crate::source::Code;
use crate::storage::{Hold, Version};
use crate::threads::unblock;
use crate::{Abi, Call, Error, Grant, Host, Source, Tool, bundle, compile, limits};

/// A loaded package. Clones are cheap, and any number of calls may run at once.
#[derive(Clone)]
pub struct Package(pub(crate) Arc<Loaded>);

pub(crate) struct Loaded {
    pub(crate) host: Host,
    pub(crate) linked: Linked,
    pub(crate) weight: Weight,
    /// Its files in the state directory, if it has assets.
    stored: Option<Hold>,
    pub(crate) script: Option<Script>,
    pub(crate) contract: Option<Contract>,
    name: String,
    description: Option<String>,
    abi: Abi,
    digest: String,
    warnings: Vec<String>,
    tools: OnceCell<Vec<Tool>>,
}

impl Loaded {
    fn new(host: &Host, code: &Code<'_>, linked: Linked) -> Result<Self, Error> {
        Ok(Loaded {
            weight: Weight::of(linked.component()).map_err(|error| code.source.error(error))?,
            linked,
            host: host.clone(),
            stored: None,
            script: None,
            contract: None,
            name: code.name.clone(),
            description: code.description().map(String::from),
            abi: code.abi,
            digest: format!("sha256:{}", code.sha256),
            warnings: Vec::new(),
            tools: OnceCell::new(),
        })
    }
}

impl Package {
    /// This blocks.
    pub(crate) fn load(host: &Host, code: &Code<'_>) -> Result<Self, Error> {
        let (source, mut warnings) = (code.source, Vec::new());
        let component = compile::package(host, code, &mut warnings)?;
        let linked = Linked::new(&host.0.linker, &component, &code.wasm);
        let mut loaded = Loaded::new(host, code, linked.map_err(|error| source.error(error))?)?;
        if let Exports::Functions(functions) = &loaded.linked.exports {
            warnings.extend(functions.omissions());
        }
        if code.assets() > 0 {
            loaded.stored = Some(code.store(&host.0.storage)?);
        }
        if let Some(realm) = code.realm() {
            loaded.script = Script::of(host, code)?;
            warnings.extend(loaded.script.iter().flat_map(|script| realm.warnings(script)));
            let tools = realm.tools(loaded.script.as_ref());
            let contract = tools.as_deref().map(Contract::new).transpose();
            loaded.contract = contract.map_err(|error| source.error(error))?;
            loaded.tools = OnceCell::new_with(tools);
        }
        Ok(Package(Arc::new(Loaded { warnings, ..loaded })))
    }

    /// One that has `code`'s name, and nothing else of it.
    pub(crate) fn bare(host: &Host, code: &Code<'_>, linked: Linked) -> Result<Self, Error> {
        Ok(Package(Arc::new(Loaded::new(host, code, linked)?)))
    }

    /// Loads a version that a session keeps.
    pub(crate) fn load_stored(host: &Host, version: &Version) -> Result<Self, Error> {
        let storage = &host.0.storage;
        let damaged = || Error::Package {
            package: version.name.clone(),
            message: format!("the session's version, sha256:{}, is damaged", version.sha256),
        };
        let stored = storage.stored(&version.sha256);
        let stored = stored.map_err(|cause| storage.error(cause))?.ok_or_else(damaged)?;
        let module = stored.path().join(bundle::MODULE);
        let is_bare = module.exists() && !stored.path().join(bundle::MANIFEST).exists();
        let mut source = Source::path(if is_bare { &module } else { stored.path() });
        source.preinit = version.preinit;
        let source = source.name(&version.name).abi(version.abi.parse().map_err(|_| damaged())?);
        // The source's own errors name its place in the state directory.
        let code = source.read().map_err(|error| match error {
            Error::Io { cause, .. } => storage.error(cause),
            _ => damaged(),
        })?;
        if code.sha256 != version.sha256 {
            return Err(damaged());
        }
        Self::load(host, &code).map_err(|error| match error {
            Error::Package { message, .. } => {
                Error::Package { package: code.name.clone(), message }
            }
            other => other,
        })
    }

    /// What is mounted at `/package`.
    pub(crate) fn open_assets(&self) -> io::Result<File> {
        match &self.0.stored {
            Some(stored) => File::open(stored.path().join(bundle::ASSETS)),
            None => self.0.host.0.storage.empty(),
        }
    }

    /// Prepares a call of `tool` with the JSON text `args`; await it to run it.
    pub fn call(&self, tool: impl Into<String>, args: impl Into<String>) -> Call {
        Call::new(self.clone(), tool.into(), args.into())
    }

    /// The package's tools. The first time, it is run for up to 10 seconds to list
    /// them, with its assets and nothing else. The list is cached with its code.
    ///
    /// Outside a realm with a manifest, a reactor or a command lists none, and can be
    /// called by any name.
    pub async fn tools(&self) -> Result<&[Tool], Error> {
        Ok(self.0.tools.get_or_try_init(|| Box::pin(self.list())).await?)
    }

    async fn list(&self) -> Result<Vec<Tool>, Error> {
        match &self.0.linked.exports {
            Exports::Functions(functions) => return Ok(functions.tools()),
            Exports::Dispatch { tools: None, .. } => return Ok(Vec::new()),
            Exports::Dispatch { .. } => {}
        }
        let package = self.clone();
        let cached = move || package.listing_entry().and_then(|(cache, key)| cache.tools(&key));
        if let Some(tools) = unblock(cached).await {
            return Ok(tools);
        }
        let options = Options::isolated(Grant::new().timeout(limits::LISTING_TIMEOUT));
        let listing = options.run(self, async |instance| instance.tools().await);
        let tools = listing.await.result.map_err(|outcome| Error::Listing {
            package: self.name().into(),
            outcome: Box::new(outcome),
        })?;
        let package = self.clone();
        Ok(unblock(move || {
            // Loading has already warned of a cache that cannot be written.
            _ = package.listing_entry().map(|(cache, key)| cache.put_tools(&key, &tools));
            tools
        })
        .await)
    }

    fn listing_entry(&self) -> Option<(&Cache, String)> {
        let cache = self.0.host.0.cache.as_ref()?;
        Some((cache, cache.key(&[self.digest(), self.abi().name(), self.name()])))
    }

    /// The name that its [`Source`] gave it.
    pub fn name(&self) -> &str {
        &self.0.name
    }

    /// What its manifest says that it is for.
    pub fn description(&self) -> Option<&str> {
        self.0.description.as_deref()
    }

    /// The convention that it is called by.
    pub fn abi(&self) -> Abi {
        self.0.abi
    }

    /// Identifies its content, as `sha256:` and 64 hexadecimal digits.
    pub fn digest(&self) -> &str {
        &self.0.digest
    }

    /// Whether its start-up has [already run](Source::preinit).
    pub fn is_preinitialised(&self) -> bool {
        self.abi() == Abi::Reactor && compile::is_snapshot(self.0.linked.component())
    }

    /// What the operator should know of loading it, though that succeeded.
    pub fn warnings(&self) -> &[String] {
        &self.0.warnings
    }
}

impl fmt::Debug for Package {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Package")
            .field("name", &self.name())
            .field("abi", &self.abi())
            .field("digest", &self.digest())
            .finish_non_exhaustive()
    }
}
