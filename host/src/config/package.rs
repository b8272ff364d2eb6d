//! `[packages.NAME]`.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::time::Duration;

use serde::Deserialize;
use toml::Spanned;

use super::ServeConfig;
use super::file::ConfigFile;
use crate::load::Source;
use crate::policy::{Grant, Mount, check_env_name, check_skill_name, parse_origin};
use crate::types::pattern::could_match;
use crate::types::{Error, Limits};

/// One `[packages.NAME]` table of a [`Config`](super::Config).
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct PackageConfig {
    /// Where it comes from. The package is named after its table.
    pub source: Source,
    /// What its calls may do.
    pub grant: Grant,
    /// Whether a server's clients can call it, and not only other packages.
    pub served: bool,
}

impl PackageConfig {
    /// Tells the built-in `files` if results are smaller than usual, so that its pages fit in them.
    pub(super) fn sized_for(mut self, serve: &ServeConfig) -> Self {
        let text = |serve: &ServeConfig| serve.result_text.min(serve.result_total / 2);
        let most = text(serve).min(self.grant.limits().payload.bytes());
        if self.source.is_files() && most < text(&ServeConfig::default()) {
            self.grant = self.grant.env("RESULT_BYTES", most.to_string());
        }
        self
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table with `source`")]
pub(super) struct RawPackage {
    source: Spanned<PathBuf>,
    serve: Option<bool>,
    abi: Option<Spanned<String>>,
    preinit: Option<bool>,
    timeout_secs: Option<Spanned<f64>>,
    memory_mib: Option<Spanned<u64>>,
    payload_kib: Option<Spanned<u64>>,
    #[serde(default)]
    gateway: Vec<Spanned<String>>,
    #[serde(default)]
    data: bool,
    #[serde(default)]
    skills: BTreeMap<Spanned<String>, Spanned<PathBuf>>,
    #[serde(default)]
    mounts: BTreeMap<Spanned<String>, Spanned<String>>,
    #[serde(default)]
    env: BTreeMap<Spanned<String>, String>,
    write_budget_mib: Option<Spanned<u64>>,
    #[serde(default)]
    allow_hosts: Vec<Spanned<String>>,
    #[serde(default)]
    allow_networks: Vec<Spanned<String>>,
    #[serde(default)]
    credentials: Vec<RawCredential>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table with `origin` and `headers`")]
struct RawCredential {
    origin: Spanned<String>,
    headers: BTreeMap<String, Spanned<String>>,
    #[serde(default)]
    replace: bool,
}

impl ConfigFile<'_> {
    pub(super) fn package(
        &self,
        name: String,
        raw: RawPackage,
        all: &BTreeSet<String>,
    ) -> Result<PackageConfig, Error> {
        let mut source = match raw.source.get_ref().to_str() {
            Some("files") => Source::files().name(name),
            _ => Source::path(self.beside(&raw.source)?).name(name),
        };
        if let Some(abi) = raw.abi {
            source = source.abi(self.check(&abi, |abi| abi.parse())?);
        }
        if let Some(preinit) = raw.preinit {
            source = source.preinit(preinit);
        }
        let mut grant = Grant::new();
        if let Some(seconds) = raw.timeout_secs {
            let timeout = |&seconds: &f64| {
                let longest = Limits::MAX_TIMEOUT.as_secs_f64();
                if !(1.0..=longest).contains(&seconds) {
                    return Err(format!("a timeout is from 1 to {longest} seconds"));
                }
                Ok(Duration::from_secs_f64(seconds))
            };
            grant = grant.timeout(self.check(&seconds, timeout)?);
        }
        if let Some(mib) = self.within(raw.memory_mib, 1..=Limits::MAX_MEMORY >> 20)? {
            grant = grant.memory(mib << 20);
        }
        if let Some(kib) = self.within(raw.payload_kib, 1..=Limits::MAX_PAYLOAD >> 10)? {
            grant = grant.payload(kib << 10);
        }
        for pattern in raw.gateway {
            let names_something = |pattern: &String| match pattern.trim() {
                trimmed if trimmed.is_empty() || trimmed != pattern => {
                    Err("a pattern that is empty, or has spaces around it, matches no tool")
                }
                name if all.contains(name) => {
                    Err("this names a package; add `__*` for all of its tools")
                }
                _ if !could_match(pattern, all) => {
                    Err("this file has no package that the pattern names")
                }
                _ => Ok(()),
            };
            self.check(&pattern, names_something)?;
            grant = grant.allow_tools(pattern.get_ref());
        }
        if raw.data {
            grant = grant.allow_data();
        }
        for (name, dir) in raw.skills {
            self.check(&name, |name| check_skill_name(name))?;
            grant = grant.skill(name.into_inner(), self.folder(&dir)?);
        }
        for (path, source) in raw.mounts {
            let mount = match self.check(&source, |source| source.parse())? {
                Mount::Folder(dir) => {
                    Mount::Folder(self.folder(&Spanned::new(source.span(), dir))?)
                }
                Mount::Data if !raw.data => {
                    return Err(self.error(source.span(), "volume:data needs `data = true`"));
                }
                area => area,
            };
            grant = self.check(&path, |path| grant.mount(path, mount))?;
        }
        for (name, value) in raw.env {
            self.check(&name, |name| check_env_name(name))?;
            grant = grant.env(name.into_inner(), value);
        }
        if let Some(mib) = raw.write_budget_mib {
            grant = grant.write_budget(self.mebibytes(&mib, Limits::MAX_WRITE_BUDGET)?);
        }
        for pattern in raw.allow_hosts {
            grant = self.check(&pattern, |pattern| grant.allow_host(pattern))?;
        }
        for range in raw.allow_networks {
            grant = self.check(&range, |range| grant.allow_network(range))?;
        }
        for credential in raw.credentials {
            grant = self.credential(grant, credential)?;
        }
        let served = raw.serve.unwrap_or(true);
        Ok(PackageConfig {
            source: source.limits(grant.limits()),
            grant,
            served,
        })
    }

    fn credential(&self, mut grant: Grant, raw: RawCredential) -> Result<Grant, Error> {
        let origin = self.check(&raw.origin, |origin| parse_origin(origin))?;
        if grant.network().admit(&origin).is_none() {
            let message = format!("{origin} is not in allow_hosts, so this would never be sent");
            return Err(self.error(raw.origin.span(), message));
        }
        for (name, value) in raw.headers {
            let secret = self.secret(&value)?;
            grant = self.check(&value, |_| {
                grant.add_credential(raw.origin.get_ref(), &name, secret, raw.replace)
            })?;
        }
        Ok(grant)
    }
}
