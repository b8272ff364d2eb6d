//! What a package may do.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use witling_protocol::Size;

use super::mount::{self, MAX_MOUNTS, Mount};
use super::network::{parse_network, parse_pattern};
use super::{
    BadRule, Ceiling, Credential, CredentialSource, Needs, NetworkRules, Secret, header_name,
    parse_origin,
};
use crate::types::{Error, Limits, Refusal, ToolTarget, pattern, spelling};

/// What a call may do. A new grant allows 60 seconds and the session's
/// `/volume/tmp`, and nothing else.
///
/// Cloning is cheap.
///
/// ```
/// use std::time::Duration;
///
/// use witling::{Grant, Secret};
///
/// let token = Secret::template("Bearer ${GITHUB_TOKEN}")?;
/// let grant = Grant::new()
///     .timeout(Duration::from_secs(10))
///     .allow_host("api.github.com")?
///     .credential("https://api.github.com", "authorization", token)?;
/// assert!(grant.warnings().is_empty());
/// # Ok::<(), witling::Error>(())
/// ```
#[derive(Clone, Default)]
pub struct Grant(Arc<Rules>);

#[derive(Clone, Default)]
struct Rules {
    limits: Limits,
    tools: Vec<String>,
    data: bool,
    skills: BTreeMap<String, PathBuf>,
    mounts: BTreeMap<String, Mount>,
    env: BTreeMap<String, String>,
    network: NetworkRules,
    /// The declared needs of the package that is running, and of any that it took this grant from.
    ceilings: Vec<Arc<Ceiling>>,
}

impl Grant {
    /// The grant of a call that is given none.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets how long the call may take, waiting included. A call whose grant
    /// has more than 300 seconds is refused.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        Arc::make_mut(&mut self.0).limits.timeout = timeout;
        self
    }

    /// Sets how many bytes of memories and tables the call may have, in place of 512 MiB.
    /// A call whose grant has more than [`Limits::MAX_MEMORY`] is refused.
    ///
    /// If the package needs that memory just to list its tools, give it to
    /// [`Source::limits`](crate::Source::limits) as well.
    pub fn memory(mut self, bytes: u64) -> Self {
        Arc::make_mut(&mut self.0).limits.memory = Size::new(bytes as usize);
        self
    }

    /// Sets how many bytes the call's arguments and its answer may each have, in place of
    /// 1 MiB. Its requests to the gateway, and the replies, have the same limit. A call whose
    /// grant has more than [`Limits::MAX_PAYLOAD`] is refused.
    pub fn payload(mut self, bytes: u64) -> Self {
        Arc::make_mut(&mut self.0).limits.payload = Size::new(bytes as usize);
        self
    }

    /// The limits that a call with this grant runs under.
    pub fn limits(&self) -> Limits {
        self.0.limits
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

    /// Whether it could allow a tool of the package or the upstream with this name.
    pub fn reaches(&self, package: &str) -> bool {
        pattern::any_reaches(&self.0.tools, package)
    }

    /// Mounts the session's `/volume/data`, which is kept until it is deleted.
    pub fn allow_data(mut self) -> Self {
        Arc::make_mut(&mut self.0).data = true;
        self
    }

    /// Mounts `dir` read-only at `/skills/{name}`. A call is refused if `name` is
    /// not one component of a path.
    pub fn skill(mut self, name: impl Into<String>, dir: impl Into<PathBuf>) -> Self {
        Arc::make_mut(&mut self.0)
            .skills
            .insert(name.into(), dir.into());
        self
    }

    /// Shows `source` at `path`, for a program that expects its files there. What is mounted at
    /// `/` is also where relative paths start.
    ///
    /// ```
    /// use witling::{Grant, Mount};
    ///
    /// let grant = Grant::new().mount("/", Mount::Tmp)?.mount("/share", "yosys/share".parse()?)?;
    /// assert!(grant.mount("/volume/tmp/x", Mount::Tmp).is_err());
    /// # Ok::<(), witling::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// Fails if `path` is not absolute, if it is within `/package`, `/skills` or `/volume`, or if
    /// there would be more than 64 mounts.
    pub fn mount(mut self, path: &str, source: Mount) -> Result<Self, Error> {
        let mounts = &mut Arc::make_mut(&mut self.0).mounts;
        mounts.insert(mount::parse_path(path)?, source);
        if mounts.len() > MAX_MOUNTS {
            return Err(Error::Grant(format!(
                "a grant may have {MAX_MOUNTS} mounts"
            )));
        }
        Ok(self)
    }

    /// Sets an environment variable, and the same key of `wasi:config`, for a guest
    /// that was written for another host. The guest can read it, so it is no place
    /// for a secret.
    pub fn env(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        Arc::make_mut(&mut self.0)
            .env
            .insert(name.into(), value.into());
        self
    }

    /// Lowers what the call, and those nested in it, may write from 1 GiB.
    pub fn write_budget(mut self, bytes: u64) -> Self {
        Arc::make_mut(&mut self.0).limits.write_budget = bytes.min(Limits::MAX_WRITE_BUDGET);
        self
    }

    /// Lets the call make requests to the origins that `pattern` matches.
    ///
    /// `api.example.com` is https on port 443 of that host, `*.example.com` covers
    /// its subdomains, and `*` every host. Add `:8443` for another port, and start
    /// with `http://` for plain HTTP. A private or reserved address is refused,
    /// unless the pattern is that address or `localhost`, or is in an
    /// [allowed network](Self::allow_network).
    ///
    /// # Errors
    ///
    /// Fails if the pattern could match no request.
    pub fn allow_host(mut self, pattern: &str) -> Result<Self, Error> {
        let pattern = parse_pattern(pattern).map_err(bad_rule)?;
        Arc::make_mut(&mut self.0).network.hosts.push(pattern);
        Ok(self)
    }

    /// Lets allowed hosts have addresses in a private or reserved range, such as
    /// `10.0.0.0/8`. It allows no host by itself.
    ///
    /// # Errors
    ///
    /// Fails if `range` is neither a range nor an address.
    pub fn allow_network(mut self, range: &str) -> Result<Self, Error> {
        let range = parse_network(range).map_err(bad_rule)?;
        Arc::make_mut(&mut self.0).network.networks.push(range);
        Ok(self)
    }

    /// Adds a header to every request to `origin`, such as
    /// `https://api.example.com`, and to no other. The guest never sees it, and
    /// cannot set that header itself. It allows no host by itself.
    ///
    /// # Errors
    ///
    /// Fails if `origin` is not an origin, or if no request may set `header`.
    pub fn credential(self, origin: &str, header: &str, value: Secret) -> Result<Self, Error> {
        self.add_credential(origin, header, value, false)
    }

    /// The same as [`credential`](Self::credential), for a guest that sets the header to a
    /// placeholder. Its value is overwritten.
    ///
    /// # Errors
    ///
    /// Fails as that does.
    pub fn replacing_credential(
        self,
        origin: &str,
        header: &str,
        value: Secret,
    ) -> Result<Self, Error> {
        self.add_credential(origin, header, value, true)
    }

    pub(crate) fn add_credential(
        self,
        origin: &str,
        header: &str,
        value: Secret,
        replaces: bool,
    ) -> Result<Self, Error> {
        let origin = parse_origin(origin).map_err(bad_rule)?;
        let source = CredentialSource::Header(header_name(header).map_err(bad_rule)?, value);
        Ok(self.with_credential(Credential {
            origin,
            source,
            replaces,
        }))
    }

    pub(crate) fn with_credential(mut self, credential: Credential) -> Self {
        Arc::make_mut(&mut self.0)
            .network
            .credentials
            .push(credential);
        self
    }

    /// Drops the patterns of tools that name this package.
    pub fn without_package(mut self, name: &str) -> Self {
        let name = spelling(name);
        let names_it =
            |pattern: &String| ToolTarget::readings(pattern).any(|(package, _)| package == name);
        if self.0.tools.iter().any(names_it) {
            Arc::make_mut(&mut self.0)
                .tools
                .retain(|pattern| !names_it(pattern));
        }
        self
    }

    /// What it grants, in the terms in which a package declares its needs.
    pub fn as_needs(&self) -> Needs {
        let NetworkRules {
            hosts, credentials, ..
        } = self.network();
        let origins = BTreeSet::from_iter(
            credentials
                .iter()
                .map(|credential| credential.origin.to_string()),
        );
        Needs {
            hosts: hosts.iter().map(ToString::to_string).collect(),
            credentials: origins.into_iter().collect(),
            gateway: self.0.tools.clone(),
            data: self.0.data,
        }
    }

    /// Its rules that can have no effect, in words for the operator.
    pub fn warnings(&self) -> Vec<String> {
        let origins = self
            .network()
            .credentials
            .iter()
            .map(|credential| &credential.origin);
        let unreachable = origins.filter(|origin| self.network().admit(origin).is_none());
        let warning = |origin| {
            format!("the credential for {origin} will never be sent: that is not an allowed host")
        };
        unreachable.map(warning).collect()
    }

    pub(crate) fn network(&self) -> &NetworkRules {
        &self.0.network
    }

    /// Finds what the builder's methods could not refuse.
    pub(crate) fn check(&self) -> Result<(), BadGrant> {
        self.0.limits.check()?;
        if !self.0.data && self.0.mounts.values().any(|source| *source == Mount::Data) {
            return Err(BadGrant::DataMounted);
        }
        self.skills()
            .keys()
            .try_for_each(|name| check_skill_name(name))?;
        self.0.env.keys().try_for_each(|name| check_env_name(name))
    }

    pub(crate) fn allows_data(&self) -> bool {
        self.0.data && self.is_declared(|ceiling| ceiling.needs.data)
    }

    /// This grant, but for whatever a package has not declared that it needs.
    pub(crate) fn under(mut self, ceiling: &Arc<Ceiling>) -> Self {
        Arc::make_mut(&mut self.0).ceilings.push(ceiling.clone());
        self
    }

    /// Whether no ceiling rules out what `has` looks for.
    pub(crate) fn is_declared(&self, has: impl Fn(&Ceiling) -> bool) -> bool {
        self.0.ceilings.iter().all(|ceiling| has(ceiling))
    }

    pub(crate) fn skills(&self) -> &BTreeMap<String, PathBuf> {
        &self.0.skills
    }

    /// In the order of their paths, so that `/` comes first.
    pub(crate) fn mounts(&self) -> &BTreeMap<String, Mount> {
        &self.0.mounts
    }

    /// The host's folders that the guest sees, each after what a message calls it.
    pub(crate) fn folders(&self) -> impl Iterator<Item = (String, &Path)> {
        let skills = self
            .skills()
            .iter()
            .map(|(name, dir)| (format!("the skill {name}"), &**dir));
        skills.chain(
            self.mounts()
                .iter()
                .filter_map(|(path, source)| match source {
                    Mount::Folder(dir) => Some((format!("the mount {path}"), &**dir)),
                    _ => None,
                }),
        )
    }

    pub(crate) fn variables(&self) -> &BTreeMap<String, String> {
        &self.0.env
    }

    pub(crate) fn tool_patterns(&self) -> &[String] {
        &self.0.tools
    }

    /// Whether `target` is granted, and only a package's declared needs rule it out.
    pub(crate) fn is_undeclared(&self, target: &ToolTarget) -> bool {
        pattern::any_matches_tool(&self.0.tools, target) && !self.allows(target)
    }

    pub(crate) fn allows(&self, target: &ToolTarget) -> bool {
        pattern::any_matches_tool(&self.0.tools, target)
            && self.is_declared(|needs| needs.has_tool(target))
    }
}

impl fmt::Debug for Grant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Grant")
            .field("limits", &self.0.limits)
            .field("tools", &self.0.tools)
            .field("data", &self.0.data)
            .field("skills", &self.0.skills)
            .field("mounts", &self.0.mounts)
            .field("env", &self.0.env.keys())
            .field("network", &self.0.network)
            .finish()
    }
}

/// What is wrong with a grant whose builder could not refuse it.
#[derive(Debug, thiserror::Error)]
pub(crate) enum BadGrant {
    #[error(transparent)]
    Limits(#[from] Refusal),
    #[error("{0:?} cannot name a skill: it must be one folder's name")]
    SkillName(String),
    #[error("{0:?} cannot name an environment variable")]
    VariableName(String),
    #[error("volume:data is mounted but not granted; add --data, or `data = true`")]
    DataMounted,
}

fn bad_rule(error: BadRule) -> Error {
    Error::Grant(error.to_string())
}

pub(crate) fn check_skill_name(name: &str) -> Result<(), BadGrant> {
    if matches!(name, "" | "." | "..") || name.len() > 255 || name.contains(['/', '\0']) {
        return Err(BadGrant::SkillName(name.into()));
    }
    Ok(())
}

pub(crate) fn check_env_name(name: &str) -> Result<(), BadGrant> {
    if name.is_empty() || name.contains(['=', '\0']) {
        return Err(BadGrant::VariableName(name.into()));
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
            Grant::new()
                .allow_tools(pattern)
                .allows(&ToolTarget::in_package(package, tool))
        };
        assert!(!allows("acme__*", "admin", "acme__x") && !allows("acme__*", "acme__admin", "x"));
        assert!(
            !allows("billing_*", "billing", "wipe")
                && !allows("billing_*", "billing_admin", "wipe")
        );
        assert!(allows("a__b__*", "a__b", "x") && allows("*__get", "a", "get"));
    }
}
