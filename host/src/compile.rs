//! From a package's code to a compiled component, by way of the cache.

use std::time::Duration;

use tokio::runtime::Handle;
use wasmtime::component::Component;
use wasmtime_wizer::Wizer;
use witling_adapters::{Mode, Outline, STARTUP};

use crate::instance::{Instance, Linked};
use crate::scope::Options;
use crate::source::Code;
use crate::{Abi, Error, Grant, Host, Outcome, Package, limits};

/// How long a start-up may take for a snapshot that nobody asked for.
const UNASKED: Duration = Duration::from_secs(1);

/// This blocks.
pub(crate) fn package(
    host: &Host,
    code: &Code<'_>,
    warnings: &mut Vec<String>,
) -> Result<Component, Error> {
    if code.source_realm().is_some() {
        return host.0.engines.quickjs.component(host, code, warnings);
    }
    // New assets alone do not make the module compile again.
    let name = if code.abi.is_named() { &code.name } else { "" };
    let preinit = code.source.preinit;
    let key: [&str; 4] = [&code.module_sha256(), code.abi.name(), name, &format!("{preinit:?}")];
    cached(host, code, &key, warnings, |warnings| {
        let snapshot = code.abi == Abi::Reactor && preinit != Some(false);
        let wasm = code.component(Mode::Hosted { snapshot })?;
        if !snapshot {
            return component(host, code, &wasm);
        }
        let (component, refusal) = preinitialised(host, code, &wasm)?;
        if let (Some(true), Some(why)) = (preinit, refusal) {
            warnings.push(format!("{} is not pre-initialised: {why:.300}", code.source));
        }
        Ok(component)
    })
}

pub(crate) fn component(host: &Host, code: &Code<'_>, wasm: &[u8]) -> Result<Component, Error> {
    Component::new(host.0.linker.engine(), wasm).map_err(|error| code.source.error(error))
}

/// What the cache has for the parts of `key`, or else what `make` makes.
pub(crate) fn cached(
    host: &Host,
    code: &Code<'_>,
    key: &[&str],
    warnings: &mut Vec<String>,
    make: impl FnOnce(&mut Vec<String>) -> Result<Component, Error>,
) -> Result<Component, Error> {
    let Some(cache) = &host.0.cache else {
        return make(warnings);
    };
    let key = cache.key(key);
    if let Some(component) = cache.component(&key) {
        return Ok(component);
    }
    let before = warnings.len();
    let component = make(warnings)?;
    // A hit would not repeat the warning.
    if warnings.len() > before {
        return Ok(component);
    }
    if let Err(error) = cache.put_component(&key, &component) {
        let (source, dir) = (code.source, cache.dir().display());
        warnings.push(format!(
            "{source} will be compiled again next time, because {dir} cannot be written: {error}"
        ));
    }
    Ok(component)
}

/// A reactor as it is after its start-up, or else as it was, with the reason.
fn preinitialised(
    host: &Host,
    code: &Code<'_>,
    wasm: &[u8],
) -> Result<(Component, Option<String>), Error> {
    let outline = Outline::read(wasm).map_err(|error| code.source.error(error))?;
    if !outline.exports.iter().any(|name| name == STARTUP) {
        return Ok((component(host, code, wasm)?, None));
    }
    let (context, instrumented) = match Wizer::new().instrument_component(wasm) {
        Ok(instrumented) => instrumented,
        Err(error) => {
            let plain = component(host, code, &code.component(Mode::Hosted { snapshot: false })?)?;
            return Ok((plain, Some(format!("{error:#}"))));
        }
    };
    // It serves calls as well as the original would, so a refusal costs no second compile.
    let instrumented = component(host, code, &instrumented)?;
    let (linked, timeout) = match code.source.preinit {
        Some(true) => (Linked::helper(&host.0.linker, &instrumented), limits::LISTING_TIMEOUT),
        _ => (Linked::sealed(&instrumented), UNASKED),
    };
    let helper = Helper::new(host, code, linked.map_err(|error| code.source.error(error))?)?;
    let snapshot = helper.run(timeout, async |instance| instance.snapshot(&context).await);
    let snapshot = snapshot.map_err(|outcome| outcome.to_string());
    match snapshot.and_then(|wasm| component(host, code, &wasm).map_err(|error| error.to_string()))
    {
        Ok(snapshot) => Ok((snapshot, None)),
        Err(why) => Ok((instrumented, Some(why))),
    }
}

/// Until the snapshot is taken, wizer's own interface is exported too.
pub(crate) fn is_snapshot(component: &Component) -> bool {
    let exports = |name| component.get_export_index(None, name).is_some();
    exports(STARTUP) && !exports("wasmtime:wizer/access")
}

/// A guest that runs while a package loads. It has a call's limits, and nothing granted.
pub(crate) struct Helper(Package);

impl Helper {
    pub(crate) fn new(host: &Host, code: &Code<'_>, linked: Linked) -> Result<Self, Error> {
        Package::bare(host, code, linked).map(Helper)
    }

    /// This blocks, on a thread of Tokio's that may.
    pub(crate) fn run<T>(
        &self,
        timeout: Duration,
        job: impl AsyncFnOnce(&mut Instance<'_>) -> Result<T, Outcome>,
    ) -> Result<T, Outcome> {
        let options = Options::isolated(Grant::new().timeout(timeout));
        Handle::current().block_on(options.run(&self.0, job)).result
    }
}
