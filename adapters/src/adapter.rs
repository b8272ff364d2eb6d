//! The stages of adapting, in order.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};
use wasm_encoder::ComponentSection;
use wasmparser::{Parser, Validator, WasmFeatures};
use witling_protocol::{DEFAULT_PAYLOAD, Size};

use crate::compose::{componentize, componentize_as, internal_world};
use crate::fuse::{self, Bridge, Pausing};
use crate::module::Module;
use crate::{Abi, Error, Outline, Provenance, fetch, limits};

const REACTOR: &[u8] = include_bytes!("../prebuilt/reactor.wasm");
const COMMAND: &[u8] = include_bytes!("../prebuilt/command.wasm");
const SUBAKO: &[u8] = include_bytes!("../prebuilt/subako.wasm");
const CLI: &[u8] = include_bytes!("../prebuilt/cli.wasm");

/// Threads are left out because a shared memory escapes a host's memory limit.
const FEATURES: WasmFeatures = WasmFeatures::WASM3.difference(WasmFeatures::THREADS);
const COMPONENT_FEATURES: WasmFeatures = FEATURES.union(WasmFeatures::COMPONENT_MODEL);
const ASYNC_FEATURES: WasmFeatures = WasmFeatures::CM_ASYNC
    .union(WasmFeatures::CM_ASYNC_STACKFUL)
    .union(WasmFeatures::CM_THREADING)
    .union(WasmFeatures::CM_ERROR_CONTEXT);

/// How many calls one instance of the component has to serve.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Mode {
    /// Many, as inside a composition, each starting the guest afresh. A guest
    /// with GC types, a 64-bit memory, or a 64-bit table that it changes cannot be
    /// reset, and its second call is refused.
    #[default]
    Reusable,
    /// One, for a host that makes an instance for each call. The guest's code
    /// and data carry nothing extra, and a second call is refused.
    OneCall,
    /// One, for the `witling` crate, which has checked the arguments. The component also
    /// exports a way to set its payload limit. With `snapshot`, a module that has a
    /// start-up exports a way to run just that, and `fetch` is left to be plugged in afterwards.
    #[doc(hidden)]
    Hosted { snapshot: bool },
}

/// Makes components. The same input and options always give the same bytes.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Adapter {
    abi: Option<Abi>,
    mode: Mode,
    name: Option<String>,
    payload: Option<u32>,
    frames: Vec<u64>,
}

impl Adapter {
    /// An adapter that probes for the ABI and makes [`Mode::Reusable`] output.
    pub fn new() -> Self {
        Self::default()
    }

    /// Uses `abi` in place of what [`Abi::probe`] would say.
    pub fn abi(mut self, abi: Abi) -> Self {
        self.abi = Some(abi);
        self
    }

    /// Chooses how many calls an instance serves.
    pub fn mode(mut self, mode: Mode) -> Self {
        self.mode = mode;
        self
    }

    /// Sets the guest's first argument, for the ABIs that give it one. The
    /// default is `module`.
    pub fn name(mut self, name: impl Into<String>) -> Self {
        self.name = Some(name.into());
        self
    }

    /// Sets the limit on the guest's arguments, answers and gateway messages, in place
    /// of 1 MiB.
    pub fn payload_limit(mut self, bytes: u32) -> Self {
        self.payload = Some(bytes);
        self
    }

    /// Makes a command go on from the frames that it saved for its snapshot.
    #[doc(hidden)]
    pub fn resuming(mut self, frames: Vec<u64>) -> Self {
        self.frames = frames;
        self
    }

    /// Returns a component for `wasm`. One that is already a component is
    /// checked against the same limits. Whatever imports `witling:tool/fetch` has
    /// that plugged in, and imports `wasi:http` instead.
    pub fn adapt<'a>(&self, wasm: &'a [u8]) -> Result<Cow<'a, [u8]>, Error> {
        limits::check_file(wasm)?;
        limits::check_code(wasm)?;
        let abi = self.abi.map_or_else(|| Abi::probe(wasm), Ok)?;
        let mismatch = |problem: String| Error::Mismatch { abi, problem };

        let name = self.name.as_deref().unwrap_or("module");

        // The fuser gives the bridge the indices after the guest's own, so only
        // validation keeps a guest out of the bridge's memory.
        let validate = |features| Validator::new_with_features(features).validate_all(wasm);
        let (prebuilt, settings) = match (abi, Parser::is_component(wasm)) {
            (Abi::Native, true) => {
                let is_wasi_03 = |name: &String| name.starts_with("wasi:") && name.contains("@0.3");
                if Outline::read(wasm)?.imports.iter().any(is_wasi_03) {
                    return Err(Error::Wasi03);
                }
                if let Err(error) = validate(COMPONENT_FEATURES) {
                    let is_async = validate(COMPONENT_FEATURES | ASYNC_FEATURES).is_ok();
                    return Err(if is_async {
                        Error::Wasi03
                    } else {
                        Error::invalid(error)
                    });
                }
                return fetch::plug(wasm.into());
            }
            (Abi::Script, _) => return Err(mismatch("it is not a realm's source".into())),
            (Abi::Native, false) => return Err(mismatch("it is not a component".into())),
            (_, true) => return Err(mismatch("it is already a component".into())),
            (Abi::Reactor, _) => (REACTOR, ""),
            (Abi::Command, _) => (COMMAND, "function"),
            (Abi::CommandVerb, _) => (COMMAND, "verb"),
            (Abi::Subako, _) => (SUBAKO, name),
            (Abi::Cli, _) => (CLI, name),
        };
        validate(FEATURES).map_err(Error::invalid)?;

        let guest = Module::parse(wasm).map_err(Error::invalid)?;
        let bridge = Bridge {
            module: Module::parse(prebuilt).map_err(Error::encode)?,
            settings: settings.as_bytes(),
            payload: self
                .payload
                .map_or(DEFAULT_PAYLOAD, |bytes| Size::new(bytes as usize)),
            is_hosted: matches!(self.mode, Mode::Hosted { .. }),
        };
        let links = fuse::link(&guest, &bridge).map_err(mismatch)?;
        let pauses = self.mode == (Mode::Hosted { snapshot: true })
            && matches!(abi, Abi::Command | Abi::CommandVerb | Abi::Subako);
        let pausing = pauses
            .then(|| Pausing::new(wasm, &guest, &self.frames))
            .transpose()?;
        let fused = fuse::fuse(&guest, &bridge, &links, self.mode, pausing.as_ref())
            .map_err(Error::encode)?;

        let has_startup = guest.start.is_some() || guest.export("_initialize").is_some();
        let mut component = match self.mode {
            Mode::Hosted { snapshot } => {
                let exports_startup = snapshot && abi == Abi::Reactor && has_startup;
                let world = if pauses {
                    "pausing"
                } else if exports_startup {
                    "snapshot"
                } else {
                    "hosted"
                };
                let (resolve, world) = internal_world(world)?;
                componentize_as(fused, &resolve, world)?
            }
            Mode::Reusable | Mode::OneCall => componentize(&fused)?,
        };
        // A one-call component goes straight to a compiler, which validates it.
        if self.mode == Mode::Reusable {
            Validator::new_with_features(WasmFeatures::all())
                .validate_all(&component)
                .map_err(Error::encode)?;
        }
        Provenance::section(abi, wasm).append_to_component(&mut component);
        // Wizer cannot read the state of a component inside another.
        if pauses {
            return Ok(component.into());
        }
        fetch::plug(component.into())
    }
}
