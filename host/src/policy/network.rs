//! The part of a grant that is about the network.

use std::net::IpAddr;

use http::HeaderName;
use ipnet::IpNet;
use wasmtime_wasi_http::DEFAULT_FORBIDDEN_HEADERS;
use witling_protocol::origin::{HostPattern, Invalid, Origin};

use super::{Secret, Service};

/// Where a call's requests may go, and which headers they get on the way.
#[derive(Clone, Debug, Default)]
pub(crate) struct NetworkRules {
    pub(crate) hosts: Vec<HostPattern>,
    pub(super) networks: Vec<IpNet>,
    pub(crate) credentials: Vec<Credential>,
}

/// What is added to the requests to one origin.
#[derive(Clone, Debug)]
pub(crate) struct Credential {
    pub(crate) origin: Origin,
    pub(crate) source: CredentialSource,
    /// Whether it overwrites what the guest has set, or else fails such a request.
    pub(crate) replaces: bool,
}

#[derive(Clone, Debug)]
pub(crate) enum CredentialSource {
    Header(HeaderName, Secret),
    Service(Service),
}

/// A mistake in a rule. No case repeats what could be a secret.
#[derive(Debug, thiserror::Error)]
pub(crate) enum BadRule {
    #[error("{0} can match no request: {1}")]
    Pattern(String, #[source] Invalid),
    #[error("{0} is not an origin: {1}")]
    Origin(String, #[source] Invalid),
    #[error("{0:?} is not a range of addresses, such as 10.0.0.0/8")]
    Network(String),
    #[error("a credential cannot set the header {0}")]
    ForbiddenHeader(HeaderName),
    /// The name is left out, because it may be the value in the wrong place.
    #[error("a credential's header has an invalid name")]
    HeaderName,
}

impl NetworkRules {
    /// The reserved ranges that a request to `origin` may connect to. There are none to
    /// give if the request may not be made at all.
    pub(crate) fn admit(&self, origin: &Origin) -> Option<Vec<IpNet>> {
        let mut matching = self
            .hosts
            .iter()
            .filter(|pattern| pattern.matches(origin))
            .peekable();
        matching.peek()?;
        let mut networks: Vec<_> = matching.flat_map(HostPattern::networks).collect();
        networks.extend(&self.networks);
        Some(IpNet::aggregate(&networks))
    }
}

pub(super) fn parse_pattern(text: &str) -> Result<HostPattern, BadRule> {
    HostPattern::parse(text).map_err(|why| BadRule::Pattern(without_password(text), why))
}

pub(crate) fn parse_origin(text: &str) -> Result<Origin, BadRule> {
    Origin::parse(text).map_err(|why| BadRule::Origin(without_password(text), why))
}

pub(super) fn parse_network(text: &str) -> Result<IpNet, BadRule> {
    let network = text
        .parse()
        .or_else(|_| text.parse::<IpAddr>().map(IpNet::from));
    network.map_err(|_| BadRule::Network(text.into()))
}

/// Checks the name of a credential's header.
pub(crate) fn header_name(name: &str) -> Result<HeaderName, BadRule> {
    let name = HeaderName::try_from(name).map_err(|_| BadRule::HeaderName)?;
    if name == "content-length" || DEFAULT_FORBIDDEN_HEADERS.contains(&name) {
        return Err(BadRule::ForbiddenHeader(name));
    }
    Ok(name)
}

/// What can be shown of a mistaken origin or pattern.
fn without_password(text: &str) -> String {
    match text.rsplit_once('@') {
        Some((_, host)) => format!("\"…@{host}\""),
        None => format!("{text:?}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::policy::address::is_allowed;

    #[test]
    fn a_pattern_that_can_match_nothing_is_refused() {
        let patterns = [
            "",
            "a*.example",
            "*.*.example",
            "a.example/v1",
            "a.example?",
            "a.example:x",
        ];
        let more = [
            "ftp://a.example",
            "u:secret@a.example",
            "*.10.0.0.1",
            "10.0.0.0/8",
            "a b",
            "a,b",
        ];
        for pattern in patterns.into_iter().chain(more) {
            let error = parse_pattern(pattern).unwrap_err().to_string();
            assert!(error.contains("can match no request") && !error.contains("secret"));
        }
    }

    #[test]
    fn no_spelling_of_a_reserved_address_passes_a_wildcard() {
        let hosts = vec![HostPattern::parse("*").unwrap()];
        let rules = NetworkRules {
            hosts,
            ..NetworkRules::default()
        };
        for host in
            "127.1 2130706433 0x7f.1 0177.0.0.1 127.0.0.1. 0 [::ffff:127.0.0.1] [0::1] ①②⑦.0.0.1"
                .split(' ')
        {
            let origin = Origin::parse(host).unwrap();
            assert!(
                !is_allowed(origin.address().unwrap(), &rules.admit(&origin).unwrap()),
                "{host}"
            );
        }
    }
}
