//! Runs untrusted tools for AI agents as WebAssembly components.
//!
//! A [`Host`] loads a [`Package`] once: a component that exports `witling:tool`,
//! or a legacy core module, which it wraps in one. Every [`Call`] then gets a
//! fresh instance, can reach only what its [`Grant`] allows, and ends in a
//! [`Report`].
//!
//! ```
//! use witling::{GatewayRequest, Grant, Host, Json, Outcome};
//!
//! # #[tokio::main]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! # std::env::set_current_dir("..")?;
//! let host = Host::builder().without_cache().build()?;
//! let package = host.load("guests/reactors/wat/tools.wat").await?;
//!
//! // `t.relay` passes its arguments to the gateway as a request.
//! let report = package
//!     .call("t.relay", r#"{"tool": "rates_get", "args": {"currency": "EUR"}}"#)
//!     .grant(Grant::new().allow_tools("rates_*"))
//!     .gateway(|request: GatewayRequest| async move {
//!         assert_eq!(request.tool(), "rates_get");
//!         Json::new("1.08")
//!     })
//!     .await;
//!
//! match report.outcome {
//!     Outcome::Ok(answer) => assert_eq!(answer.value.as_str(), "1.08"),
//!     other => panic!("{other}"),
//! }
//! # Ok(())
//! # }
//! ```
//!
//! Calls must be awaited on a Tokio runtime that has its timer and I/O enabled.
//!
//! # Features
//!
//! | Feature | Adds | Needs |
//! |---|---|---|
//! | `upstream` | `Connection`, which puts other MCP servers behind the gateway | rmcp |
//! | `serve` | `Server`, which gives packages to MCP clients | `upstream`, axum |
//! | `cli` (the default) | The `witling` command | `serve`, clap |
//!
//! # Diagnostics
//!
//! The host reports what it is doing through [`tracing`](https://docs.rs/tracing), under targets
//! that start with `witling`. A guest's own messages are not among these. They are in its call's
//! [`Report`].

// `docs/architecture.md` gives the order of these layers, and a test enforces it.
mod api;
mod config;
mod context;
mod engine;
mod load;
mod net;
mod policy;
mod registry;
mod router;
mod run;
#[cfg(feature = "serve")]
mod serve;
mod storage;
mod types;
mod util;

pub use api::{
    Call, CredentialRequest, Host, HostBuilder, HostUsage, Package, Session, Totals, VolumeFile,
    VolumeWriter,
};
pub use config::{Allowance, Config, OAuthConfig, PackageConfig, ServeConfig, TlsConfig, Token};
pub use context::{CannedResponse, Gateway, GatewayRequest, ResolveError, User};
pub use load::{Inspection, Pushed, Source, SourceWatcher, TypedComponent, run_compiler_if_asked};
pub use policy::{Grant, Mount, Needs, Secret};
#[cfg(feature = "upstream")]
pub use router::Connection;
pub use router::{Router, Upstream};
#[cfg(feature = "serve")]
pub use serve::Server;
pub use storage::Version;
pub use types::{
    Answer, Content, Crash, CrashKind, Error, Event, Image, Json, Level, Limits, Log, Outcome,
    Report, Reservation, Schedule, SessionUsage, Tool, ToolTarget, VolumeEntry,
};
pub use witling_adapters::{Abi, Error as AdaptError, Provenance};

/// The text of the WIT package `witling:tool`.
pub const WIT: &str = include_str!("../wit/tool.wit");
