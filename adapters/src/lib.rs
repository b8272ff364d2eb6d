//! Turns a legacy tool module into a component that exports `witling:tool`.
//!
//! ```text
//! guest.wasm ─ probe ─► fuse ─► one core module ─► wit-component ─► component
//!                        ▲
//!          prebuilt bridge for that ABI
//! ```
//!
//! The bridge does all the translating, inside the component, so the result runs
//! on any runtime with WASI 0.2, multiple memories and exceptions. This crate
//! runs no wasm itself.
//!
//! ```no_run
//! # fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let module = std::fs::read("tools.wasm")?;
//! let component = witling_adapters::Adapter::new().adapt(&module)?;
//! std::fs::write("tools.component.wasm", component)?;
//! # Ok(())
//! # }
//! ```

mod abi;
mod adapter;
mod compose;
mod constant;
mod error;
mod fetch;
mod fuse;
mod limits;
mod module;
mod outline;
// These are for the `witling` crate alone, which pins this one's version.
#[doc(hidden)]
pub mod javascript;
#[doc(hidden)]
pub mod python;
#[doc(hidden)]
pub mod realm;
#[doc(hidden)]
pub mod snapshot;
#[doc(hidden)]
pub mod typed;

pub use abi::Abi;
pub use adapter::{Adapter, Mode};
pub use error::Error;
pub use limits::MAX_MODULE_BYTES;
pub use outline::{Outline, Provenance};

/// The interfaces of `internal.wit` that a host serves or calls.
#[doc(hidden)]
pub const SCRIPT: &str = "witling:internal/script";
#[doc(hidden)]
pub const LIMITS: &str = "witling:internal/limits";
#[doc(hidden)]
pub const STARTUP: &str = "witling:internal/startup";
#[doc(hidden)]
pub const FRAMES: &str = "witling:internal/frames";
/// The interface of `bridge.wit`, which a host serves.
#[doc(hidden)]
pub const ENDING: &str = "witling:bridge/ending";

/// A tool as a catalog lists it. The schemas are JSON.
#[doc(hidden)]
#[derive(Clone, Copy, Debug)]
pub struct Signature<'a> {
    pub name: &'a str,
    pub description: &'a str,
    pub input: &'a str,
    pub output: Option<&'a str>,
}

/// Changes whenever the same input could give another output, which makes it
/// part of the key of a cache of outputs.
pub const FINGERPRINT: &str = concat!(env!("CARGO_PKG_VERSION"), "+", env!("FINGERPRINT"));
