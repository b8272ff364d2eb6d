//! Origins, and the patterns that allow them. Both go through one parser, and what
//! it gives is what we connect to, so no spelling means two things.

use std::fmt;
use std::net::IpAddr;

use http::Uri;
use ipnet::IpNet;
use url::{Host, Position, Url};

use super::address::LOOPBACK;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Origin {
    tls: bool,
    host: Host,
    port: u16,
}

impl Origin {
    /// Takes `https://host:port`, of which the scheme and the port are optional.
    pub(crate) fn parse(text: &str) -> Result<Self, String> {
        let url = match text.contains("://") {
            true => Url::parse(text),
            false => Url::parse(&format!("https://{text}")),
        };
        let url = url.map_err(|error| error.to_string())?;
        let (Some(host), Some(port), "https" | "http") =
            (url.host(), url.port_or_known_default(), url.scheme())
        else {
            return Err("only https and http can be used".into());
        };
        if text.contains('@') {
            return Err("it has a user name or password".into());
        }
        if &url[Position::BeforePath..] != "/" {
            return Err("it has a path, and only a scheme, host and port count".into());
        }
        let host = match host {
            Host::Domain(name) => {
                let name = name.strip_suffix('.').unwrap_or(name);
                if !name.split('.').all(is_label) {
                    return Err("it is not a host's name".into());
                }
                Host::Domain(name.into())
            }
            Host::Ipv6(address) => address.to_ipv4_mapped().map_or(Host::Ipv6(address), Host::Ipv4),
            Host::Ipv4(address) => Host::Ipv4(address),
        };
        let tls = url.scheme() == "https";
        Ok(Origin { tls, host, port })
    }

    pub(super) fn of(uri: &Uri) -> Option<Self> {
        Self::parse(&format!("{}://{}", uri.scheme()?, uri.authority()?)).ok()
    }

    /// The host, if it is written as an address.
    pub(super) fn address(&self) -> Option<IpAddr> {
        match self.host {
            Host::Domain(_) => None,
            Host::Ipv4(address) => Some(address.into()),
            Host::Ipv6(address) => Some(address.into()),
        }
    }

    /// The shortest pattern that allows it.
    pub(super) fn pattern(&self) -> String {
        self.to_string().replace("https://", "")
    }
}

fn is_label(label: &str) -> bool {
    let allowed = |c: char| c.is_ascii_alphanumeric() || "-_".contains(c);
    (1..=63).contains(&label.len()) && label.chars().all(allowed)
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (scheme, usual) = if self.tls { ("https", 443) } else { ("http", 80) };
        write!(f, "{scheme}://{}", self.host)?;
        if self.port != usual {
            write!(f, ":{}", self.port)?;
        }
        Ok(())
    }
}

#[derive(Clone, Debug)]
pub(crate) struct HostPattern {
    origin: Origin,
    hosts: Hosts,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Hosts {
    One,
    Subdomains,
    Any,
}

impl HostPattern {
    pub(crate) fn parse(text: &str) -> Result<Self, String> {
        let (scheme, rest) = text.split_once("://").unwrap_or(("https", text));
        let (hosts, rest) = match (rest.strip_prefix("*."), rest.strip_prefix('*')) {
            (Some(domain), _) => (Hosts::Subdomains, domain.into()),
            (_, Some(port)) if port.is_empty() || port.starts_with([':', '/']) => {
                (Hosts::Any, format!("any{port}"))
            }
            _ => (Hosts::One, rest.into()),
        };
        let why = match Origin::parse(&format!("{scheme}://{rest}")) {
            _ if rest.contains('*') => "`*` can only be the whole host, or its first label".into(),
            Ok(origin) if hosts == Hosts::Subdomains && origin.address().is_some() => {
                "an address has no subdomains".into()
            }
            Ok(origin) => return Ok(HostPattern { origin, hosts }),
            Err(why) => why,
        };
        Err(format!("{} can match no request: {why}", without_password(text)))
    }

    pub(crate) fn matches(&self, origin: &Origin) -> bool {
        let own = &self.origin;
        let host = match (self.hosts, &own.host, &origin.host) {
            (Hosts::Any, ..) => true,
            (Hosts::One, own, given) => own == given,
            (Hosts::Subdomains, Host::Domain(own), Host::Domain(given)) => {
                given.strip_suffix(own).is_some_and(|rest| rest.ends_with('.'))
            }
            (Hosts::Subdomains, ..) => false,
        };
        host && (own.tls, own.port) == (origin.tls, origin.port)
    }

    /// Who names an address, or `localhost`, means it even if it is reserved.
    pub(super) fn networks(&self) -> Vec<IpNet> {
        match (self.hosts, &self.origin.host) {
            (Hosts::One, Host::Domain(name)) if name == "localhost" => LOOPBACK.into(),
            _ => self.origin.address().map(IpNet::from).into_iter().collect(),
        }
    }
}

/// What can be shown of a mistaken origin or pattern.
pub(super) fn without_password(text: &str) -> String {
    match text.rsplit_once('@') {
        Some((_, host)) => format!("\"…@{host}\""),
        None => format!("{text:?}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::net::Rules;
    use crate::net::address::is_allowed;

    fn matches(pattern: &str, origin: &str) -> bool {
        let pattern = HostPattern::parse(pattern).unwrap();
        Origin::parse(origin).is_ok_and(|origin| pattern.matches(&origin))
    }

    #[test]
    fn a_pattern_names_one_scheme_and_port() {
        for (pattern, yes, no) in [
            ("a.example", "https://a.example:443", "http://a.example"),
            ("a.example", "https://A.Example.", "https://a.example:8443"),
            ("a.example", "https://%61.example", "https://a.example@b.example"),
            ("a.example", "https://ａ。example", "https://а.example"),
            ("A.example.:8443", "https://a.example:8443", "https://a.example"),
            ("http://a.example/", "http://a.example", "https://a.example:80"),
            ("bücher.example", "https://xn--bcher-kva.example", "https://bucher.example"),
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

    #[test]
    fn a_pattern_that_can_match_nothing_is_refused() {
        let patterns =
            ["", "a*.example", "*.*.example", "a.example/v1", "a.example?", "a.example:x"];
        let more =
            ["ftp://a.example", "u:secret@a.example", "*.10.0.0.1", "10.0.0.0/8", "a b", "a,b"];
        for pattern in patterns.into_iter().chain(more) {
            let error = HostPattern::parse(pattern).unwrap_err();
            assert!(error.contains("can match no request") && !error.contains("secret"));
        }
    }

    #[test]
    fn no_spelling_of_a_reserved_address_passes_a_wildcard() {
        let hosts = vec![HostPattern::parse("*").unwrap()];
        let rules = Rules { hosts, ..Rules::default() };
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
