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
mod error;
mod fetch;
mod fuse;
mod limits;
mod module;
mod outline;

pub use abi::Abi;
pub use adapter::{Adapter, Mode};
pub use error::Error;
pub use limits::MAX_MODULE_BYTES;
pub use outline::{Origin, Outline};

/// Changes whenever the same input could give another output, which makes it
/// part of the key of a cache of outputs.
pub const FINGERPRINT: &str = concat!(env!("CARGO_PKG_VERSION"), "+", env!("FINGERPRINT"));
