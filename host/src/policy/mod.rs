//! What a package may do: its grant, its network rules and its secrets.
//!
//! This layer only decides. The imports in `run` ask it, and enforce its answers. It does no
//! I/O, except that a [`Secret`] is read from its file or variable when it is needed.

pub(crate) mod address;
mod grant;
mod mount;
mod needs;
mod network;
mod secret;
mod service;

pub use grant::Grant;
pub(crate) use grant::{BadGrant, check_env_name, check_skill_name};
pub use mount::Mount;
pub(crate) use needs::Ceiling;
pub use needs::Needs;
pub(crate) use network::{
    BadRule, Credential, CredentialSource, NetworkRules, header_name, parse_origin,
};
pub use secret::Secret;
pub(crate) use secret::{Headers, Unavailable};
pub(crate) use service::Service;
