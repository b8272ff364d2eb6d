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

mod bundle;
mod call;
mod compile;
mod config;
mod describe;
mod engine;
mod error;
mod gateway;
mod grant;
mod host;
mod images;
mod instance;
mod json;
mod limits;
mod net;
mod package;
mod pattern;
mod realm;
mod reflect;
mod report;
mod scope;
mod serialize;
mod serve;
mod session;
mod source;
mod storage;
mod threads;
mod tool;
mod total;

pub use call::{Call, Event};
pub use config::{Config, PackageConfig};
pub use describe::{Inspection, TypedComponent};
pub use error::Error;
pub use gateway::{Gateway, GatewayRequest, ResolveError, Router, ToolTarget, Upstream};
pub use grant::Grant;
pub use host::{Host, HostBuilder};
pub use images::Image;
pub use json::Json;
pub use net::{CredentialRequest, Secret};
pub use package::Package;
pub use realm::Schedule;
pub use report::{Answer, Content, Crash, CrashKind, Level, Log, Outcome, Report};
pub use serve::Server;
pub use session::{Session, SessionUsage, VolumeEntry, VolumeFile};
pub use source::Source;
pub use tool::Tool;
pub use witling_adapters::{Abi, Error as AdaptError, Provenance};

/// The text of the WIT package `witling:tool`.
pub const WIT: &str = include_str!("../wit/tool.wit");
