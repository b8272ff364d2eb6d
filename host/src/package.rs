//! Code that is compiled and linked, and ready to be called.

use std::fmt;
use std::sync::{Arc, OnceLock};

use wasmtime::component::Component;
use witling_adapters::Mode;

use crate::call::Options;
use crate::engine::Weight;
use crate::instance::Linked;
use crate::source::Code;
use crate::{Abi, Call, Error, Grant, Host, Source, Tool, limits};

/// A loaded package. Clones are cheap, and any number of calls may run at once.
#[derive(Clone)]
pub struct Package(pub(crate) Arc<Loaded>);

pub(crate) struct Loaded {
    pub(crate) host: Host,
    pub(crate) linked: Linked,
    pub(crate) weight: Weight,
    name: String,
    abi: Abi,
    digest: String,
    warnings: Vec<String>,
    tools: OnceLock<Vec<Tool>>,
}

impl Package {
    pub(crate) fn load(host: Host, source: &Source) -> Result<Self, Error> {
        let code = source.read()?;
        let mut warnings = Vec::new();
        let component = compile(&host, source, &code, &mut warnings)?;
        Ok(Package(Arc::new(Loaded {
            weight: Weight::of(&component).map_err(|error| source.error(error))?,
            linked: Linked::new(&host.0.linker, &component).map_err(|error| source.error(error))?,
            host,
            abi: code.abi,
            digest: format!("sha256:{}", code.sha256),
            name: code.name,
            warnings,
            tools: OnceLock::new(),
        })))
    }

    /// Prepares a call of `tool` with the JSON text `args`; await it to run it.
    pub fn call(&self, tool: impl Into<String>, args: impl Into<String>) -> Call {
        Call::new(self.clone(), tool.into(), args.into())
    }

    /// The package's tools. The first time, it is run for up to 10 seconds to
    /// list them, with nothing granted.
    ///
    /// A reactor or a command lists none, and can be called by any name.
    pub async fn tools(&self) -> Result<&[Tool], Error> {
        if let Some(tools) = self.0.tools.get() {
            return Ok(tools);
        }
        let options = Options {
            grant: Some(Grant::new().timeout(limits::LISTING_TIMEOUT)),
            ..Options::default()
        };
        let listing = options.run(self, async |instance| instance.tools().await);
        let tools = listing.await.result.map_err(|outcome| Error::Listing {
            package: self.name().into(),
            outcome: Box::new(outcome),
        })?;
        Ok(self.0.tools.get_or_init(|| tools))
    }

    /// The name that its [`Source`] gave it.
    pub fn name(&self) -> &str {
        &self.0.name
    }

    /// The convention that it is called by.
    pub fn abi(&self) -> Abi {
        self.0.abi
    }

    /// Identifies its content, as `sha256:` and 64 hexadecimal digits.
    pub fn digest(&self) -> &str {
        &self.0.digest
    }

    /// What the operator should know of loading it, though that succeeded.
    pub fn warnings(&self) -> &[String] {
        &self.0.warnings
    }
}

fn compile(
    host: &Host,
    source: &Source,
    code: &Code<'_>,
    warnings: &mut Vec<String>,
) -> Result<Component, Error> {
    let cache = host.0.cache.as_ref();
    let entry = cache.map(|cache| (cache, cache.key(&code.sha256, code.abi)));
    if let Some(component) = entry.as_ref().and_then(|(cache, key)| cache.get(key)) {
        return Ok(component);
    }
    let component = Component::new(host.0.linker.engine(), code.component(Mode::OneCall)?)
        .map_err(|error| source.error(error))?;
    if let Some((cache, key)) = entry
        && let Err(error) = cache.put(&key, &component)
    {
        let dir = cache.dir().display();
        warnings.push(format!(
            "{source} will be compiled again next time, because {dir} cannot be written: {error}"
        ));
    }
    Ok(component)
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
