//! What a package declares that it needs, which is a ceiling on what it is granted.

use serde::Serialize;
use witling_protocol::bundle;
use witling_protocol::origin::{HostPattern, Origin};

use super::network::parse_pattern;
use super::{BadRule, Grant, parse_origin};
use crate::types::{ToolTarget, pattern, spelling};

/// The `needs` of a package's manifest. They grant nothing. A call gets only what is both in its
/// grant and here.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Needs {
    /// The patterns of the hosts that it sends requests to.
    pub hosts: Vec<String>,
    /// The origins for which it expects a credential to be added.
    pub credentials: Vec<String>,
    /// The patterns of the tools that it calls.
    pub gateway: Vec<String>,
    /// Whether it uses `/volume/data`.
    pub data: bool,
}

/// Needs that have been parsed.
#[derive(Debug)]
pub(crate) struct Ceiling {
    pub(crate) needs: Needs,
    hosts: Vec<HostPattern>,
    credentials: Vec<Origin>,
    tools: Vec<String>,
}

impl Ceiling {
    pub(crate) fn new(declared: &bundle::Needs) -> Result<Self, BadRule> {
        let bundle::Needs {
            hosts,
            credentials,
            gateway,
            data,
        } = declared.clone();
        Ok(Ceiling {
            hosts: hosts
                .iter()
                .map(|host| parse_pattern(host))
                .collect::<Result<_, _>>()?,
            credentials: credentials
                .iter()
                .map(|origin| parse_origin(origin))
                .collect::<Result<_, _>>()?,
            tools: gateway.iter().map(|pattern| spelling(pattern)).collect(),
            needs: Needs {
                hosts,
                credentials,
                gateway,
                data,
            },
        })
    }

    pub(crate) fn has_host(&self, origin: &Origin) -> bool {
        self.hosts.iter().any(|pattern| pattern.matches(origin))
    }

    pub(crate) fn has_credential(&self, origin: &Origin) -> bool {
        self.credentials.contains(origin)
    }

    /// An author cannot know whether `rates_get` will be a tool of that name, or `get` of `rates`.
    pub(super) fn has_tool(&self, target: &ToolTarget) -> bool {
        let joined = joined(&target.to_string());
        let matches_joined = |pattern: &String| match target.package {
            Some(_) => !pattern.contains("__") && pattern::matches(&self::joined(pattern), &joined),
            None => pattern::matches(&self::joined(pattern), &joined),
        };
        pattern::any_matches_tool(&self.tools, target) || self.tools.iter().any(matches_joined)
    }

    /// What is needed and is not in `grant`, in words for the operator.
    pub(crate) fn missing_from(&self, grant: &Grant) -> Vec<String> {
        let network = grant.network();
        let hosts = self
            .hosts
            .iter()
            .zip(&self.needs.hosts)
            .filter(|(needed, _)| !network.hosts.iter().any(|granted| granted.covers(needed)));
        let credentials = self.credentials.iter().filter(|origin| {
            !network
                .credentials
                .iter()
                .any(|granted| granted.origin == **origin)
        });
        let is_granted = |needed: &str| {
            grant.tool_patterns().iter().any(|granted| {
                pattern::matches(&joined(granted), &joined(needed))
                    || needed
                        .split_once("__")
                        .is_some_and(|(_, tool)| pattern::matches(granted, &spelling(tool)))
            })
        };
        let tools = self
            .needs
            .gateway
            .iter()
            .filter(|needed| !is_granted(needed));
        let data = (self.needs.data && !grant.allows_data()).then(|| "/volume/data".into());
        hosts
            .map(|(_, host)| format!("the host {host}"))
            .chain(credentials.map(|origin| format!("a credential for {origin}")))
            .chain(tools.map(|pattern| format!("the tools {pattern}")))
            .chain(data)
            .collect()
    }
}

/// A name or a pattern as a guest's `tools.A.B` arrives.
fn joined(name: &str) -> String {
    name.replacen("__", "_", 1).replace(['-', '.'], "_")
}
