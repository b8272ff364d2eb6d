//! `witling.toml`: packages, what each is granted, and how they are served.
//!
//! Each table has a file here, with a `Raw` type that mirrors its keys and a function that checks
//! them. `file` ties every mistake to its line, without repeating a secret. `warnings` finds what is
//! allowed, but unlikely to be meant.

mod access;
mod file;
mod lock;
mod package;
mod serve;
mod upstream;
mod warnings;

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use serde::Deserialize;
use sha2::{Digest, Sha256};
use toml::Spanned;
use witling_protocol::Size;

use crate::api::HostBuilder;
use crate::load::Source;
use crate::net::Proxy;
use crate::policy::{Grant, Secret};
use crate::registry::check_digest;
use crate::router::Upstream;
use crate::types::{Error, Limits};
use crate::util::read_limited;
pub use access::{Allowance, OAuthConfig, TlsConfig, Token};
use file::ConfigFile;
pub use package::PackageConfig;
pub use serve::ServeConfig;

const MAX_SIZE: Size = Size::mib(1);

/// The contents of a configuration file. `docs/config.md` lists its keys.
///
/// ```
/// # let dir = tempfile::tempdir()?;
/// # let path = dir.path().join("witling.toml");
/// std::fs::write(&path, "packages.files = { source = 'files', memory_mib = 64 }")?;
/// let config = witling::Config::load(&path)?;
/// let files = config.package("files").ok_or("it is missing")?;
/// assert_eq!(files.grant.limits().memory(), 64 << 20);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Config {
    volume_quota: Option<u64>,
    skips_sync: bool,
    compile_memory: Option<u64>,
    compile_timeout: Option<Duration>,
    ca_certs: Vec<PathBuf>,
    proxy: Option<Proxy>,
    packages: BTreeMap<String, PackageConfig>,
    upstreams: Vec<Upstream>,
    serve: ServeConfig,
    file_hash: [u8; 32],
    lock_path: PathBuf,
    revoked: Arc<[String]>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct RawConfig {
    volume_quota_mib: Option<Spanned<u64>>,
    sync: Option<bool>,
    compile_memory_mib: Option<Spanned<u64>>,
    compile_timeout_secs: Option<Spanned<u64>>,
    #[serde(default)]
    ca_certs: Vec<Spanned<PathBuf>>,
    proxy: Option<Spanned<String>>,
    #[serde(default)]
    revoked: Vec<Spanned<String>>,
    #[serde(default)]
    packages: BTreeMap<String, package::RawPackage>,
    #[serde(default)]
    upstreams: BTreeMap<Spanned<String>, upstream::RawUpstream>,
    #[serde(default)]
    serve: serve::RawServe,
}

impl Config {
    /// Reads and checks the file at `path`. This blocks.
    ///
    /// # Errors
    ///
    /// Fails if the file cannot be read, or with [`Error::Config`] at its first mistake.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, Error> {
        let path = path.as_ref();
        let bytes = File::open(path).and_then(|file| read_limited(file, MAX_SIZE.bytes()));
        let bytes = bytes.map_err(Error::io(path))?;
        let (text, encoding, malformed) = encoding_rs::UTF_8.decode(&bytes);
        let file = ConfigFile { path, text: &text };
        MAX_SIZE
            .check("the file is", bytes.len())
            .map_err(|error| file.error(0..0, error))?;
        if let Some(at) = text.find(char::REPLACEMENT_CHARACTER).filter(|_| malformed) {
            return Err(file.error(at..at, format!("this is not {} text", encoding.name())));
        }
        file.config()?.with_lock()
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

    /// All packages, to add to their grants or to keep them from clients.
    pub fn packages_mut(&mut self) -> impl Iterator<Item = (&str, &mut PackageConfig)> {
        self.packages
            .iter_mut()
            .map(|(name, package)| (&**name, package))
    }

    /// Adds a package that the file does not have, with a new [`Grant`].
    ///
    /// # Errors
    ///
    /// Fails if the name is taken.
    pub fn insert(&mut self, name: &str, source: Source) -> Result<(), Error> {
        if self.package(name).is_some() || self.upstreams().any(|other| other.name() == name) {
            return Err(source.refuse(format!("another package is named {name}; rename one")));
        }
        let package = PackageConfig {
            source: source.name(name).revoking(self.revoked.clone()),
            grant: Grant::new(),
            served: true,
            pinned: true,
        };
        self.packages
            .insert(name.into(), package.sized_for(&self.serve));
        Ok(())
    }

    /// Whether a package's `gateway` may have this pattern, which must not name a package that the file lacks.
    pub fn can_grant(&self, pattern: &str) -> bool {
        let names = self
            .packages
            .keys()
            .cloned()
            .chain(self.upstreams().map(|upstream| upstream.name().into()));
        package::check_pattern(pattern, &names.collect()).is_ok()
    }

    /// The MCP servers that packages can be granted, in the order of their names.
    pub fn upstreams(&self) -> impl Iterator<Item = &Upstream> {
        self.upstreams.iter()
    }

    /// The `[serve]` table.
    pub fn serve(&self) -> &ServeConfig {
        &self.serve
    }

    /// The SHA-256 of the file's text, which tells whether the file has changed.
    pub fn file_hash(&self) -> [u8; 32] {
        self.file_hash
    }

    /// Has a server accept this bearer token, for every session.
    pub fn accept_token(&mut self, secret: Secret) {
        self.serve.tokens.push(Token::for_every_session(secret));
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
        if self.skips_sync {
            host = host.without_sync();
        }
        if let Some(proxy) = &self.proxy {
            host = host.parsed_proxy(proxy.clone());
        }
        host = host.expect_memory(self.serve.memory);
        if let Some(calls) = self.serve.concurrency {
            host = host.concurrency(calls);
        }
        self.ca_certs
            .iter()
            .fold(self.configure_compiler(host), HostBuilder::ca_cert)
    }

    /// Gives `host` only the caps on compiling, which is enough for a host that makes no calls.
    pub fn configure_compiler(&self, mut host: HostBuilder) -> HostBuilder {
        if let Some(bytes) = self.compile_memory {
            host = host.compile_memory(bytes);
        }
        if let Some(timeout) = self.compile_timeout {
            host = host.compile_timeout(timeout);
        }
        host
    }

    /// The keys of the host's settings that `other` has otherwise. A host cannot change these
    /// once it is built.
    pub fn host_differences(&self, other: &Config) -> Vec<&'static str> {
        let keys = [
            ("ca_certs", self.ca_certs != other.ca_certs),
            (
                "compile_memory_mib",
                self.compile_memory != other.compile_memory,
            ),
            (
                "compile_timeout_secs",
                self.compile_timeout != other.compile_timeout,
            ),
            ("proxy", self.proxy != other.proxy),
            (
                "serve.concurrency",
                self.serve.concurrency != other.serve.concurrency,
            ),
            (
                "serve.tls",
                self.serve.tls.is_some() != other.serve.tls.is_some(),
            ),
            ("sync", self.skips_sync != other.skips_sync),
            ("volume_quota_mib", self.volume_quota != other.volume_quota),
        ];
        keys.into_iter()
            .filter_map(|(key, differs)| differs.then_some(key))
            .collect()
    }
}

impl ConfigFile<'_> {
    fn config(&self) -> Result<Config, Error> {
        let raw: RawConfig = self.parse()?;
        let quota = raw
            .volume_quota_mib
            .map(|mib| self.mebibytes(&mib, Limits::MAX_VOLUME_QUOTA));
        let compile_mib = self.within(raw.compile_memory_mib, 64..=1 << 20)?;
        let compile_secs = self.within(raw.compile_timeout_secs, 1..=86_400)?;
        let mut names: BTreeSet<_> = raw.packages.keys().cloned().collect();
        let mut upstreams = Vec::new();
        for (name, raw) in raw.upstreams {
            if !names.insert(name.get_ref().clone()) {
                return Err(self.error(name.span(), "a package has this name too"));
            }
            upstreams.push(self.upstream(name, raw)?);
        }
        let serve = self.serve(raw.serve)?;
        let revoked = raw.revoked.iter().map(|digest| {
            self.check(digest, |digest| {
                check_digest(digest).map(|()| digest.clone())
            })
        });
        let revoked = revoked.collect::<Result<Arc<[_]>, _>>()?;
        let packages = raw.packages.into_iter().map(|(name, raw)| {
            let mut package = self.package(name.clone(), raw, &names)?.sized_for(&serve);
            package.source = package.source.revoking(revoked.clone());
            Ok((name, package))
        });
        let proxy = raw
            .proxy
            .map(|url| self.check(&url, |url| Proxy::parse(url)));
        Ok(Config {
            volume_quota: quota.transpose()?,
            skips_sync: raw.sync == Some(false),
            compile_memory: compile_mib.map(|mib| mib << 20),
            compile_timeout: compile_secs.map(Duration::from_secs),
            ca_certs: raw
                .ca_certs
                .iter()
                .map(|path| self.beside(path))
                .collect::<Result<_, _>>()?,
            proxy: proxy.transpose()?,
            packages: packages.collect::<Result<_, Error>>()?,
            upstreams,
            serve,
            file_hash: Sha256::digest(self.text).into(),
            lock_path: self.dir().join(crate::registry::lock::NAME),
            revoked,
        })
    }
}
