//! The handles that an embedder holds: [`Host`], [`Package`], [`Session`] and [`Call`].
//!
//! They are thin. A host joins a runtime with a loader, a package joins a host with what was
//! loaded, and a call collects options for the runtime. The layers below do the work, and do not
//! know these types.

mod builder;
mod call;
mod credentials;
mod host;
mod package;
mod session;
mod totals;
mod transfer;

pub use builder::HostBuilder;
pub use call::Call;
pub use credentials::CredentialRequest;
pub use host::Host;
pub use package::Package;
pub use session::Session;
pub use totals::{HostUsage, Totals};
pub use transfer::{VolumeFile, VolumeWriter};
