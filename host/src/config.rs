//! `witling.toml`: packages, and what each is granted.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::fs::File;
use std::io::Read;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::Deserialize;
use toml::Spanned;

use crate::grant::{check_env_name, check_skill_name, could_match};
use crate::net::Credential;
use crate::{Error, Grant, HostBuilder, Secret, Source};

const MAX_BYTES: usize = 1 << 20;

/// The contents of a configuration file. `docs/config.md` lists its keys.
#[derive(Clone, Debug, Default)]
pub struct Config {
    volume_quota: Option<u64>,
    ca_certs: Vec<PathBuf>,
    packages: BTreeMap<String, PackageConfig>,
}

/// One `[packages.NAME]` table of a [`Config`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct PackageConfig {
    /// Where it comes from. The package is named after its table.
    pub source: Source,
    /// What its calls may do.
    pub grant: Grant,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct RawConfig {
    volume_quota_mib: Option<Spanned<u64>>,
    #[serde(default)]
    ca_certs: Vec<PathBuf>,
    #[serde(default)]
    packages: BTreeMap<String, RawPackage>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table with `source`")]
struct RawPackage {
    source: PathBuf,
    abi: Option<Spanned<String>>,
    timeout_secs: Option<Spanned<f64>>,
    #[serde(default)]
    gateway: Vec<Spanned<String>>,
    #[serde(default)]
    data: bool,
    #[serde(default)]
    skills: BTreeMap<Spanned<String>, Spanned<PathBuf>>,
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
}

impl Config {
    /// Reads and checks the file at `path`. This blocks.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, Error> {
        let (path, mut bytes) = (path.as_ref(), Vec::new());
        let read = |file: File| file.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes);
        File::open(path).and_then(read).map_err(Error::io(path))?;
        let (text, encoding, malformed) = encoding_rs::UTF_8.decode(&bytes);
        let file = ConfigFile { path, text: &text };
        if bytes.len() > MAX_BYTES {
            return Err(file.error(0..0, "the file is larger than the limit of 1 MiB"));
        }
        if let Some(at) = text.find(char::REPLACEMENT_CHARACTER).filter(|_| malformed) {
            return Err(file.error(at..at, format!("this is not {} text", encoding.name())));
        }
        file.parse()
    }

    /// The package with this name.
    pub fn package(&self, name: &str) -> Option<&PackageConfig> {
        self.packages.get(name)
    }

    /// All packages with their names, in the order of those.
    pub fn packages(&self) -> impl Iterator<Item = (&str, &PackageConfig)> {
        self.packages
            .iter()
            .map(|(name, package)| (&**name, package))
    }

    /// Gives `host` the settings that are not those of a package.
    pub fn configure(&self, mut host: HostBuilder) -> HostBuilder {
        if let Some(bytes) = self.volume_quota {
            host = host.volume_quota(bytes);
        }
        self.ca_certs.iter().fold(host, HostBuilder::ca_cert)
    }
}

struct ConfigFile<'a> {
    path: &'a Path,
    text: &'a str,
}

impl ConfigFile<'_> {
    fn parse(&self) -> Result<Config, Error> {
        // The parser's own account quotes the line, which may hold a secret.
        let raw: RawConfig = toml::from_str(self.text).map_err(|error| {
            self.error(error.span().unwrap_or(0..0), without_value(error.message()))
        })?;
        let quota = raw
            .volume_quota_mib
            .map(|mib| self.mebibytes(&mib, 10 * 1024));
        let names: Vec<_> = raw.packages.keys().cloned().collect();
        let packages = raw.packages.into_iter();
        let packages =
            packages.map(|(name, raw)| Ok((name.clone(), self.package(name, raw, &names)?)));
        Ok(Config {
            volume_quota: quota.transpose()?,
            ca_certs: raw.ca_certs.iter().map(|path| self.beside(path)).collect(),
            packages: packages.collect::<Result<_, Error>>()?,
        })
    }

    fn package(
        &self,
        name: String,
        raw: RawPackage,
        all: &[String],
    ) -> Result<PackageConfig, Error> {
        let mut source = match raw.source.to_str() {
            Some("files") => Source::files().name(name),
            _ => Source::path(self.beside(&raw.source)).name(name),
        };
        if let Some(abi) = raw.abi {
            source = source.abi(self.check(&abi, |abi| abi.parse())?);
        }
        let mut grant = Grant::new();
        if let Some(seconds) = raw.timeout_secs {
            let timeout = |seconds: &f64| match (1.0..=300.0).contains(seconds) {
                true => Ok(Duration::from_secs_f64(*seconds)),
                false => Err("a timeout is from 1 to 300 seconds"),
            };
            grant = grant.timeout(self.check(&seconds, timeout)?);
        }
        for pattern in raw.gateway {
            let names_something = |pattern: &String| match pattern.trim() {
                trimmed if trimmed.is_empty() || trimmed != pattern => {
                    Err("a pattern that is empty, or has spaces around it, matches no tool")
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
            let path = self.beside(dir.get_ref());
            if !path.is_dir() {
                return Err(self.error(dir.span(), format!("{} is not a folder", path.display())));
            }
            grant = grant.skill(name.into_inner(), path);
        }
        for (name, value) in raw.env {
            self.check(&name, |name| check_env_name(name))?;
            grant = grant.env(name.into_inner(), value);
        }
        if let Some(mib) = raw.write_budget_mib {
            grant = grant.write_budget(self.mebibytes(&mib, 1024)?);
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
        Ok(PackageConfig { source, grant })
    }

    fn credential(&self, mut grant: Grant, raw: RawCredential) -> Result<Grant, Error> {
        let origin = self.check(&raw.origin, |origin| Credential::origin(origin))?;
        if grant.network().admit(&origin).is_none() {
            let message = format!("{origin} is not in allow_hosts, so this would never be sent");
            return Err(self.error(raw.origin.span(), message));
        }
        let dir = self.beside(Path::new(""));
        for (name, value) in raw.headers {
            let secret = self.check(&value, |template| Secret::parse(template, &dir))?;
            grant = self.check(&value, |_| {
                grant.credential(raw.origin.get_ref(), &name, secret)
            })?;
        }
        Ok(grant)
    }

    fn mebibytes(&self, mib: &Spanned<u64>, most: u64) -> Result<u64, Error> {
        self.check(mib, |&mib| match mib <= most {
            true => Ok(mib << 20),
            false => Err(format!("this can be lowered, but not raised above {most}")),
        })
    }

    fn beside(&self, path: &Path) -> PathBuf {
        self.path.with_file_name("").join(path)
    }

    fn check<T, U, E: Display>(
        &self,
        value: &Spanned<T>,
        check: impl FnOnce(&T) -> Result<U, E>,
    ) -> Result<U, Error> {
        check(value.get_ref()).map_err(|message| self.error(value.span(), message))
    }

    fn error(&self, span: Range<usize>, message: impl Display) -> Error {
        let before = self.text.get(..span.start).unwrap_or_default();
        let line = before.matches('\n').count() + 1;
        let text = self.text.lines().nth(line - 1).unwrap_or_default().trim();
        Error::Config {
            path: self.path.into(),
            line,
            message: message.to_string(),
            excerpt: excerpt(text),
        }
    }
}

/// serde repeats a value of the wrong type, which may be a misplaced secret.
fn without_value(message: &str) -> String {
    let parts = message
        .strip_prefix("invalid type: ")
        .and_then(|rest| rest.rsplit_once(", expected "));
    match parts {
        Some((found, expected)) => {
            let kind = found.split([' ', '"', '`']).next().unwrap_or_default();
            format!("invalid type: {kind}, expected {expected}")
        }
        None => message.into(),
    }
}

/// As much of a line as is known to hold no secret.
fn excerpt(line: &str) -> String {
    const PLAIN: [&str; 11] = [
        "source",
        "abi",
        "timeout_secs",
        "gateway",
        "data",
        "write_budget_mib",
        "volume_quota_mib",
        "allow_networks",
        "allow_hosts",
        "origin",
        "ca_certs",
    ];
    let is_key = |key: &str| {
        key.chars()
            .all(|c| c.is_alphanumeric() || "_-. ".contains(c))
    };
    let shown = match line.split_once('=') {
        Some((key, value)) if PLAIN.contains(&key.trim()) && !value.contains(['@', '=']) => {
            line.into()
        }
        Some((key, _)) if is_key(key) => format!("{key}= …"),
        None if line.starts_with('[') => line.into(),
        _ => String::new(),
    };
    shown.chars().take(200).collect()
}
