//! `witling.toml`: packages, what each is granted, and how they are served.

mod file;
mod package;
mod serve;
mod upstream;

use std::collections::BTreeMap;
use std::fs::File;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use sha2::{Digest, Sha256};
use toml::Spanned;

use crate::{Error, Grant, HostBuilder, Secret, Source, Upstream, limits};
use file::ConfigFile;
pub use package::PackageConfig;
pub(crate) use serve::{Settings, Token};

const MAX_BYTES: usize = 1 << 20;

/// The contents of a configuration file. `docs/config.md` lists its keys.
#[derive(Clone, Debug, Default)]
pub struct Config {
    volume_quota: Option<u64>,
    ca_certs: Vec<PathBuf>,
    packages: BTreeMap<String, PackageConfig>,
    upstreams: Vec<Upstream>,
    pub(crate) serve: Settings,
    /// Of the file, to tell when it has changed.
    pub(crate) digest: [u8; 32],
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct RawConfig {
    volume_quota_mib: Option<Spanned<u64>>,
    #[serde(default)]
    ca_certs: Vec<PathBuf>,
    #[serde(default)]
    packages: BTreeMap<String, package::RawPackage>,
    #[serde(default)]
    upstreams: BTreeMap<Spanned<String>, upstream::RawUpstream>,
    #[serde(default)]
    serve: serve::RawSettings,
}

impl Config {
    /// Reads and checks the file at `path`. This blocks.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, Error> {
        let path = path.as_ref();
        let bytes = File::open(path).and_then(|file| limits::read(file, MAX_BYTES));
        let bytes = bytes.map_err(Error::io(path))?;
        let (text, encoding, malformed) = encoding_rs::UTF_8.decode(&bytes);
        let file = ConfigFile { path, text: &text };
        if bytes.len() > MAX_BYTES {
            return Err(file.error(0..0, "the file is larger than the limit of 1 MiB"));
        }
        if let Some(at) = text.find(char::REPLACEMENT_CHARACTER).filter(|_| malformed) {
            return Err(file.error(at..at, format!("this is not {} text", encoding.name())));
        }
        file.config()
    }

    /// The package with this name.
    pub fn package(&self, name: &str) -> Option<&PackageConfig> {
        self.packages.get(name)
    }

    /// All packages with their names, in the order of those.
    pub fn packages(&self) -> impl Iterator<Item = (&str, &PackageConfig)> {
        self.packages.iter().map(|(name, package)| (&**name, package))
    }

    /// All packages, to add to their grants or to keep them from clients.
    pub fn packages_mut(&mut self) -> impl Iterator<Item = (&str, &mut PackageConfig)> {
        self.packages.iter_mut().map(|(name, package)| (&**name, package))
    }

    /// Adds a package that the file does not have, with a new [`Grant`]. Fails if
    /// the name is taken.
    pub fn insert(&mut self, name: &str, source: Source) -> Result<(), Error> {
        if self.package(name).is_some() || self.upstreams().any(|other| other.name() == name) {
            return Err(source.error(format!("another package is named {name}; rename one")));
        }
        let package =
            PackageConfig { source: source.name(name), grant: Grant::new(), served: true };
        self.packages.insert(name.into(), package);
        Ok(())
    }

    /// The MCP servers that packages can be granted, in the order of their names.
    pub fn upstreams(&self) -> impl Iterator<Item = &Upstream> {
        self.upstreams.iter()
    }

    /// Has a server accept this bearer token, for every session.
    pub fn accept_token(&mut self, secret: Secret) {
        let (name, sessions) = (None, None);
        self.serve.tokens.push(Token { secret, name, sessions });
    }

    /// Has a server describe images in words, for a model that cannot read them.
    pub fn withhold_images(&mut self) {
        self.serve.images = false;
    }

    /// Gives `host` the settings that are not those of a package.
    pub fn configure(&self, mut host: HostBuilder) -> HostBuilder {
        if let Some(bytes) = self.volume_quota {
            host = host.volume_quota(bytes);
        }
        if let Some(calls) = self.serve.concurrency {
            host = host.concurrency(calls);
        }
        self.ca_certs.iter().fold(host, HostBuilder::ca_cert)
    }

    /// The keys of those settings that `other` has otherwise. A host cannot follow them.
    pub(crate) fn host_differences(&self, other: &Config) -> Vec<&'static str> {
        let keys = [
            ("ca_certs", self.ca_certs != other.ca_certs),
            ("serve.concurrency", self.serve.concurrency != other.serve.concurrency),
            ("volume_quota_mib", self.volume_quota != other.volume_quota),
        ];
        keys.into_iter().filter_map(|(key, differs)| differs.then_some(key)).collect()
    }
}

impl ConfigFile<'_> {
    fn config(&self) -> Result<Config, Error> {
        let raw: RawConfig = self.parse()?;
        let quota = raw.volume_quota_mib.map(|mib| self.mebibytes(&mib, 10 * 1024));
        let mut names: Vec<_> = raw.packages.keys().cloned().collect();
        let mut upstreams = Vec::new();
        for (name, raw) in raw.upstreams {
            if names.contains(name.get_ref()) {
                return Err(self.error(name.span(), "a package has this name too"));
            }
            names.push(name.get_ref().clone());
            upstreams.push(self.upstream(name, raw)?);
        }
        let packages = raw.packages.into_iter();
        let packages =
            packages.map(|(name, raw)| Ok((name.clone(), self.package(name, raw, &names)?)));
        Ok(Config {
            volume_quota: quota.transpose()?,
            ca_certs: raw.ca_certs.iter().map(|path| self.beside(path)).collect(),
            packages: packages.collect::<Result<_, Error>>()?,
            upstreams,
            serve: self.settings(raw.serve)?,
            digest: Sha256::digest(self.text).into(),
        })
    }
}
