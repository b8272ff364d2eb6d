//! What a package may do.

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use crate::gateway::spelling;
use crate::net::{self, Credential, HostPattern};
use crate::storage::Area;
use crate::{Error, Secret, ToolTarget, limits, pattern};

/// What a call may do. A new grant allows 60 seconds and the session's
/// `/volume/tmp`, and nothing else.
///
/// Cloning is cheap.
#[derive(Clone, Default)]
pub struct Grant(Arc<Rules>);

#[derive(Clone, Default)]
struct Rules {
    timeout: Option<Duration>,
    tools: Vec<String>,
    data: bool,
    skills: BTreeMap<String, PathBuf>,
    env: BTreeMap<String, String>,
    write_budget: Option<u64>,
    network: net::Rules,
}

impl Grant {
    /// The grant of a call that is given none.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets how long the call may take, waiting included. A call whose grant
    /// has more than 300 seconds is refused.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        Arc::make_mut(&mut self.0).timeout = Some(timeout);
        self
    }

    /// Lets the call use the gateway's tools that match `pattern`, in which `*`
    /// stands for any text.
    ///
    /// The pattern is tried on the [`ToolTarget`] that a name resolves to, with `.` and
    /// `_` alike, so it does not matter how the guest spelled the name. One written
    /// `package__tool` must match both; any other matches a tool of any package.
    pub fn allow_tools(mut self, pattern: &str) -> Self {
        Arc::make_mut(&mut self.0).tools.push(spelling(pattern));
        self
    }

    /// Whether any of the gateway's tools is allowed.
    pub fn has_tools(&self) -> bool {
        !self.0.tools.is_empty()
    }

    /// Mounts the session's `/volume/data`, which is kept until it is deleted.
    pub fn allow_data(mut self) -> Self {
        Arc::make_mut(&mut self.0).data = true;
        self
    }

    /// Mounts `dir` read-only at `/skills/{name}`. A call is refused if `name` is
    /// not one component of a path.
    pub fn skill(mut self, name: impl Into<String>, dir: impl Into<PathBuf>) -> Self {
        Arc::make_mut(&mut self.0).skills.insert(name.into(), dir.into());
        self
    }

    /// Sets an environment variable, and the same key of `wasi:config`, for a guest
    /// that was written for another host. The guest can read it, so it is no place
    /// for a secret.
    pub fn env(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        Arc::make_mut(&mut self.0).env.insert(name.into(), value.into());
        self
    }

    /// Lowers what the call, and those nested in it, may write from 1 GiB.
    pub fn write_budget(mut self, bytes: u64) -> Self {
        Arc::make_mut(&mut self.0).write_budget = Some(bytes.min(limits::WRITE_BUDGET));
        self
    }

    /// Lets the call make requests to the origins that `pattern` matches.
    ///
    /// `api.example.com` is https on port 443 of that host, `*.example.com` covers
    /// its subdomains, and `*` every host. Add `:8443` for another port, and start
    /// with `http://` for plain HTTP. A private or reserved address is refused,
    /// unless the pattern is that address or `localhost`, or is in an
    /// [allowed network](Self::allow_network).
    pub fn allow_host(mut self, pattern: &str) -> Result<Self, Error> {
        let pattern = HostPattern::parse(pattern).map_err(Error::Grant)?;
        Arc::make_mut(&mut self.0).network.hosts.push(pattern);
        Ok(self)
    }

    /// Lets allowed hosts have addresses in a private or reserved range, such as
    /// `10.0.0.0/8`. It allows no host by itself.
    pub fn allow_network(mut self, range: &str) -> Result<Self, Error> {
        let range = net::parse_network(range).map_err(Error::Grant)?;
        Arc::make_mut(&mut self.0).network.networks.push(range);
        Ok(self)
    }

    /// Adds a header to every request to `origin`, such as
    /// `https://api.example.com`, and to no other. The guest never sees it, and
    /// cannot set that header itself. It allows no host by itself.
    pub fn credential(mut self, origin: &str, header: &str, value: Secret) -> Result<Self, Error> {
        let credential =
            Credential::origin(origin).and_then(|origin| Credential::new(origin, header, value));
        let credentials = &mut Arc::make_mut(&mut self.0).network.credentials;
        credentials.push(credential.map_err(Error::Grant)?);
        Ok(self)
    }

    /// Its rules that can have no effect, in words for the operator.
    pub fn warnings(&self) -> Vec<String> {
        let origins = self.network().credentials.iter().map(|credential| &credential.origin);
        let unreachable = origins.filter(|origin| self.network().admit(origin).is_none());
        let warning = |origin| {
            format!("the credential for {origin} will never be sent: that is not an allowed host")
        };
        unreachable.map(warning).collect()
    }

    pub(crate) fn network(&self) -> &net::Rules {
        &self.0.network
    }

    /// Finds what the builder's methods could not refuse.
    pub(crate) fn check(&self) -> Result<(), String> {
        if self.time_allowed() > limits::MAX_TIMEOUT {
            return Err("the grant's timeout is longer than the limit of 300 s".into());
        }
        self.skills().keys().try_for_each(|name| check_skill_name(name))?;
        self.0.env.keys().try_for_each(|name| check_env_name(name))
    }

    pub(crate) fn allows_area(&self, area: Area) -> bool {
        area == Area::Tmp || self.0.data
    }

    pub(crate) fn skills(&self) -> &BTreeMap<String, PathBuf> {
        &self.0.skills
    }

    pub(crate) fn variables(&self) -> &BTreeMap<String, String> {
        &self.0.env
    }

    pub(crate) fn bytes_allowed(&self) -> u64 {
        self.0.write_budget.unwrap_or(limits::WRITE_BUDGET)
    }

    pub(crate) fn time_allowed(&self) -> Duration {
        self.0.timeout.unwrap_or(limits::DEFAULT_TIMEOUT)
    }

    pub(crate) fn allows(&self, target: &ToolTarget) -> bool {
        pattern::any_matches_tool(&self.0.tools, target)
    }
}

impl fmt::Debug for Grant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Grant")
            .field("timeout", &self.time_allowed())
            .field("tools", &self.0.tools)
            .field("data", &self.0.data)
            .field("skills", &self.0.skills)
            .field("env", &self.0.env.keys())
            .field("write_budget", &self.bytes_allowed())
            .field("network", &self.0.network)
            .finish()
    }
}

pub(crate) fn check_skill_name(name: &str) -> Result<(), String> {
    if matches!(name, "" | "." | "..") || name.len() > 255 || name.contains(['/', '\0']) {
        return Err(format!("{name:?} cannot name a skill: it must be one folder's name"));
    }
    Ok(())
}

pub(crate) fn check_env_name(name: &str) -> Result<(), String> {
    if name.is_empty() || name.contains(['=', '\0']) {
        return Err(format!("{name:?} cannot name an environment variable"));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_may_name_the_package_or_not() {
        let target = ToolTarget::in_package("acme", "billing.charge");
        for pattern in ["billing_*", "billing.charge", "acme__*"] {
            assert!(Grant::new().allow_tools(pattern).allows(&target));
        }
        assert!(!Grant::new().allow_tools("other__*").allows(&target));
        assert!(!Grant::new().allows(&target));
    }

    #[test]
    fn a_tools_name_cannot_pass_for_a_packages_nor_the_reverse() {
        let allows = |pattern, package, tool| {
            Grant::new().allow_tools(pattern).allows(&ToolTarget::in_package(package, tool))
        };
        assert!(!allows("acme__*", "admin", "acme__x") && !allows("acme__*", "acme__admin", "x"));
        assert!(
            !allows("billing_*", "billing", "wipe")
                && !allows("billing_*", "billing_admin", "wipe")
        );
        assert!(allows("a__b__*", "a__b", "x") && allows("*__get", "a", "get"));
    }
}
