//! `[packages.NAME]`.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::time::Duration;

use serde::Deserialize;
use toml::Spanned;

use super::ServeConfig;
use super::file::{ConfigFile, RawHeaders};
use crate::load::Source;
use crate::policy::{
    Credential, CredentialSource, Grant, Mount, check_env_name, check_skill_name, parse_origin,
};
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
    /// Whether a session that is named in a URL keeps the version that it first used.
    pub pinned: bool,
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
    digest: Option<Spanned<String>>,
    public_key: Option<Spanned<PathBuf>>,
    serve: Option<bool>,
    pin: Option<bool>,
    abi: Option<Spanned<String>>,
    preinit: Option<bool>,
    libraries: Option<Spanned<PathBuf>>,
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
#[serde(
    deny_unknown_fields,
    expecting = "a table with `origin`, and `headers` or `url`"
)]
struct RawCredential {
    origin: Spanned<String>,
    headers: Option<BTreeMap<String, Spanned<String>>>,
    url: Option<Spanned<String>>,
    #[serde(default)]
    url_headers: RawHeaders,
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
            Some("code") => Source::code_unless_at(self.beside(&raw.source)?).name(name),
            Some(text)
                if ["oci://", "https://", "http://"]
                    .iter()
                    .any(|scheme| text.starts_with(scheme)) =>
            {
                self.check(&raw.source, |_| Source::remote(text))?
                    .name(name)
            }
            _ => Source::path(self.beside(&raw.source)?).name(name),
        };
        if let Some(digest) = raw.digest {
            source = self.check(&digest, |digest| source.digest(digest))?;
        }
        if let Some(key) = raw.public_key {
            let path = self.beside(&key)?;
            source = self.check(&key, |_| source.public_key(path))?;
        }
        if let Some(libraries) = raw.libraries {
            let dir = self.folder(&libraries)?;
            source = self.check(&libraries, |_| source.libraries(dir))?;
        }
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
            self.check(&pattern, |pattern| check_pattern(pattern, all))?;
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
            pinned: raw.pin.unwrap_or(true),
        })
    }

    fn credential(&self, mut grant: Grant, raw: RawCredential) -> Result<Grant, Error> {
        let origin = self.check(&raw.origin, |origin| parse_origin(origin))?;
        if grant.network().admit(&origin).is_none() {
            let message = format!(
                "{origin} is not in allow_hosts, so this would never be sent; a host there means https and port 443, unless it says otherwise"
            );
            return Err(self.error(raw.origin.span(), message));
        }
        if raw.headers.is_none() && raw.url.is_none() {
            return Err(self.error(
                raw.origin.span(),
                "a credential needs `headers`, or the `url` of a service that gives them",
            ));
        }
        if let Some(url) = &raw.url {
            let source = CredentialSource::Service(self.service(url, &raw.url_headers)?);
            grant = grant.with_credential(Credential {
                origin,
                source,
                replaces: raw.replace,
            });
        }
        for (name, value) in raw.headers.into_iter().flatten() {
            let secret = self.secret(&value)?;
            grant = self.check(&value, |_| {
                grant.add_credential(raw.origin.get_ref(), &name, secret, raw.replace)
            })?;
        }
        Ok(grant)
    }
}

/// Checks a pattern of `gateway`, given the names of `all` packages and upstreams.
pub(super) fn check_pattern(pattern: &str, all: &BTreeSet<String>) -> Result<(), &'static str> {
    match pattern.trim() {
        trimmed if trimmed.is_empty() || trimmed != pattern => {
            Err("a pattern that is empty, or has spaces around it, matches no tool")
        }
        name if all.contains(name) => Err("this names a package; add `__*` for all of its tools"),
        _ if !could_match(pattern, all) => Err("this file has no package that the pattern names"),
        _ => Ok(()),
    }
}
