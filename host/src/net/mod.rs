//! Outbound HTTP: the rules, and the one way out that enforces them.

mod address;
mod client;
mod credentials;
mod egress;
mod exchange;
mod failure;
mod origin;
mod secret;

pub(crate) use address::parse_network;
pub(crate) use client::{Clients, read_certificates};
pub use credentials::CredentialRequest;
pub(crate) use credentials::{Credential, Provider};
pub(crate) use egress::Egress;
pub(crate) use origin::{HostPattern, Origin};
pub use secret::Secret;

use ipnet::IpNet;

/// The part of a grant that is about the network.
#[derive(Clone, Debug, Default)]
pub(crate) struct Rules {
    pub(crate) hosts: Vec<HostPattern>,
    pub(crate) networks: Vec<IpNet>,
    pub(crate) credentials: Vec<Credential>,
}

impl Rules {
    /// The reserved ranges that a request to `origin` may connect to, unless it
    /// may not be made at all.
    pub(crate) fn admit(&self, origin: &Origin) -> Option<Vec<IpNet>> {
        let mut matching = self.hosts.iter().filter(|pattern| pattern.matches(origin)).peekable();
        matching.peek()?;
        let mut networks: Vec<_> = matching.flat_map(HostPattern::networks).collect();
        networks.extend(&self.networks);
        Some(IpNet::aggregate(&networks))
    }
}
