//! The formats that witling reads from guests and from their authors.
//!
//! This crate does no I/O and depends on no other part of witling. The same code can
//! therefore be compiled into the host, into the WebAssembly that the host embeds, and
//! into the fuzz targets.
//!
//! It is published only because `witling` depends on it, at an exact version. Its API
//! may change in any release.

#[cfg(feature = "bundle")]
pub mod bundle;
pub mod cli;
pub mod envelope;
pub mod frames;
pub mod input;
pub mod json;
pub mod layer;
pub mod lines;
pub mod mcp;
#[cfg(feature = "origin")]
pub mod origin;
pub mod plan;
pub mod request;
pub mod scan;
mod size;
pub mod stack;
mod violation;

pub use size::{Count, DEFAULT_PAYLOAD, MAX_LOG, Size, TooLarge};
pub use violation::Violation;
