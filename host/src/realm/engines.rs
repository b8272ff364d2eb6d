//! The two components that every realm's source shares. Each is compiled when first needed.

use std::sync::Mutex;

use wasmtime::component::Component;
use witling_adapters::realm;

use crate::source::Code;
use crate::threads::lock;
use crate::{Error, Host, compile};

pub(crate) struct Engines {
    pub(crate) quickjs: Prebuilt,
    pub(super) stripper: Prebuilt,
}

pub(crate) struct Prebuilt {
    name: &'static str,
    wasm: fn() -> Result<Vec<u8>, witling_adapters::Error>,
    compiled: Mutex<Option<Component>>,
}

impl Default for Engines {
    fn default() -> Self {
        let prebuilt = |name, wasm| Prebuilt { name, wasm, compiled: Mutex::default() };
        Engines {
            quickjs: prebuilt("quickjs", realm::engine),
            stripper: prebuilt("stripper", realm::stripper),
        }
    }
}

impl Prebuilt {
    /// An error names `code`, which needs it. This blocks.
    pub(crate) fn component(
        &self,
        host: &Host,
        code: &Code<'_>,
        warnings: &mut Vec<String>,
    ) -> Result<Component, Error> {
        // Held while compiling, so that realms that load together wait for one compile.
        let mut compiled = lock(&self.compiled);
        if let Some(component) = &*compiled {
            return Ok(component.clone());
        }
        let component = compile::cached(host, code, &[self.name], warnings, |_| {
            let wasm = (self.wasm)().map_err(|error| code.source.error(error))?;
            compile::component(host, code, &wasm)
        })?;
        Ok(compiled.insert(component).clone())
    }
}
