//! Origins, and the patterns that allow them. Both go through one parser, and what
//! it gives is what we connect to, so no spelling means two things.

use std::fmt;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use http::Uri;
use ipnet::{IpNet, Ipv4Net, Ipv6Net};
use url::{Host, Position, Url};

const LOOPBACK: [IpNet; 2] = [
    IpNet::V4(Ipv4Net::new_assert(Ipv4Addr::new(127, 0, 0, 0), 8)),
    IpNet::V6(Ipv6Net::new_assert(Ipv6Addr::LOCALHOST, 128)),
];

/// Why text is not an origin, or not a pattern of origins.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[expect(missing_docs, reason = "each message says what its case is")]
pub enum Invalid {
    #[error(transparent)]
    Url(url::ParseError),
    #[error("only https and http can be used")]
    Scheme,
    #[error("it has a user name or password")]
    UserInfo,
    #[error("it has a path, and only a scheme, host and port count")]
    Path,
    #[error("it is not a host's name")]
    Name,
    #[error("`*` can only be the whole host, or its first label")]
    Wildcard,
    #[error("an address has no subdomains")]
    SubdomainOfAddress,
}

/// A scheme, a host and a port, in their one normal form.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Origin {
    tls: bool,
    host: Host,
    port: u16,
}

impl Origin {
    /// Takes `https://host:port`, of which the scheme and the port are optional.
    pub fn parse(text: &str) -> Result<Self, Invalid> {
        let url = if text.contains("://") {
            Url::parse(text)
        } else {
            Url::parse(&format!("https://{text}"))
        };
        let url = url.map_err(Invalid::Url)?;
        let (Some(host), Some(port), "https" | "http") =
            (url.host(), url.port_or_known_default(), url.scheme())
        else {
            return Err(Invalid::Scheme);
        };
        if text.contains('@') {
            return Err(Invalid::UserInfo);
        }
        if &url[Position::BeforePath..] != "/" {
            return Err(Invalid::Path);
        }
        let host = match host {
            Host::Domain(name) => {
                let name = name.strip_suffix('.').unwrap_or(name);
                if !name.split('.').all(is_label) {
                    return Err(Invalid::Name);
                }
                Host::Domain(name.into())
            }
            Host::Ipv6(address) => address
                .to_ipv4_mapped()
                .map_or(Host::Ipv6(address), Host::Ipv4),
            Host::Ipv4(address) => Host::Ipv4(address),
        };
        let tls = url.scheme() == "https";
        Ok(Origin { tls, host, port })
    }

    /// The origin that a request to `uri` goes to.
    pub fn of(uri: &Uri) -> Option<Self> {
        Self::parse(&format!("{}://{}", uri.scheme()?, uri.authority()?)).ok()
    }

    /// The host, if it is written as an address.
    pub fn address(&self) -> Option<IpAddr> {
        match self.host {
            Host::Domain(_) => None,
            Host::Ipv4(address) => Some(address.into()),
            Host::Ipv6(address) => Some(address.into()),
        }
    }

    /// The shortest pattern that allows it.
    pub fn pattern(&self) -> String {
        self.to_string().replace("https://", "")
    }
}

fn is_label(label: &str) -> bool {
    let allowed = |c: char| c.is_ascii_alphanumeric() || "-_".contains(c);
    (1..=63).contains(&label.len()) && label.chars().all(allowed)
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (scheme, usual) = if self.tls {
            ("https", 443)
        } else {
            ("http", 80)
        };
        write!(f, "{scheme}://{}", self.host)?;
        if self.port != usual {
            write!(f, ":{}", self.port)?;
        }
        Ok(())
    }
}

/// One origin, or the same scheme and port on several hosts.
#[derive(Clone, Debug)]
pub struct HostPattern {
    origin: Origin,
    hosts: Hosts,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Hosts {
    One,
    Subdomains,
    Any,
}

impl fmt::Display for HostPattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let origin = self.origin.to_string();
        f.write_str(&match self.hosts {
            Hosts::One => origin,
            Hosts::Subdomains => origin.replacen("://", "://*.", 1),
            Hosts::Any => origin.replacen("://any", "://*", 1),
        })
    }
}

impl HostPattern {
    /// Takes an origin whose host may be `*`, or may start with `*.`.
    pub fn parse(text: &str) -> Result<Self, Invalid> {
        let (scheme, rest) = text.split_once("://").unwrap_or(("https", text));
        let (hosts, rest): (_, String) = match (rest.strip_prefix("*."), rest.strip_prefix('*')) {
            (Some(domain), _) => (Hosts::Subdomains, domain.into()),
            (_, Some(port)) if port.is_empty() || port.starts_with([':', '/']) => {
                (Hosts::Any, format!("any{port}"))
            }
            _ => (Hosts::One, rest.into()),
        };
        if rest.contains('*') {
            return Err(Invalid::Wildcard);
        }
        let origin = Origin::parse(&format!("{scheme}://{rest}"))?;
        if hosts == Hosts::Subdomains && origin.address().is_some() {
            return Err(Invalid::SubdomainOfAddress);
        }
        Ok(HostPattern { origin, hosts })
    }

    /// Whether the pattern allows `origin`.
    pub fn matches(&self, origin: &Origin) -> bool {
        let own = &self.origin;
        let host = match (self.hosts, &own.host, &origin.host) {
            (Hosts::Any, ..) => true,
            (Hosts::One, own, given) => own == given,
            (Hosts::Subdomains, Host::Domain(own), Host::Domain(given)) => given
                .strip_suffix(own)
                .is_some_and(|rest| rest.ends_with('.')),
            (Hosts::Subdomains, ..) => false,
        };
        host && (own.tls, own.port) == (origin.tls, origin.port)
    }

    /// Whether the pattern allows all that `other` does.
    pub fn covers(&self, other: &HostPattern) -> bool {
        let is_same = self.hosts == other.hosts && self.origin == other.origin;
        is_same
            || (self.matches(&other.origin)
                && (other.hosts == Hosts::One || self.hosts != Hosts::One))
    }

    /// The reserved ranges that the pattern allows. An operator who names an address, or
    /// `localhost`, means that address even if it is reserved.
    pub fn networks(&self) -> Vec<IpNet> {
        match (self.hosts, &self.origin.host) {
            (Hosts::One, Host::Domain(name)) if name == "localhost" => LOOPBACK.into(),
            _ => self.origin.address().map(IpNet::from).into_iter().collect(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn matches(pattern: &str, origin: &str) -> bool {
        let pattern = HostPattern::parse(pattern).unwrap();
        Origin::parse(origin).is_ok_and(|origin| pattern.matches(&origin))
    }

    #[test]
    fn a_pattern_names_one_scheme_and_port() {
        for (pattern, yes, no) in [
            ("a.example", "https://a.example:443", "http://a.example"),
            ("a.example", "https://A.Example.", "https://a.example:8443"),
            (
                "a.example",
                "https://%61.example",
                "https://a.example@b.example",
            ),
            ("a.example", "https://ａ。example", "https://а.example"),
            (
                "A.example.:8443",
                "https://a.example:8443",
                "https://a.example",
            ),
            (
                "http://a.example/",
                "http://a.example",
                "https://a.example:80",
            ),
            (
                "bücher.example",
                "https://xn--bcher-kva.example",
                "https://bucher.example",
            ),
            ("*.a.example", "https://x.y.a.example", "https://a.example"),
            ("*.a.example", "https://x.a.example.", "https://xa.example"),
            ("*.a.example", "https://x.a.example", "https://.a.example"),
            ("*", "https://b.example", "http://b.example"),
            ("*:8443", "https://[2a00::1]:8443", "https://b.example"),
            ("10.0.0.1", "https://[::ffff:a00:1]", "https://10.0.0.2"),
        ] {
            assert!(matches(pattern, yes), "{pattern} should allow {yes}");
            assert!(!matches(pattern, no), "{pattern} should not allow {no}");
        }
    }
}
