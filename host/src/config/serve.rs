//! `[serve]`.

use std::fmt;
use std::time::Duration;

use serde::Deserialize;
use sha2::{Digest, Sha256};
use toml::Spanned;
use url::Url;

use super::file::ConfigFile;
use crate::policy::Secret;
use crate::storage::SessionName;
use crate::types::{Error, pattern};

/// The `[serve]` table of a [`Config`](super::Config), with the defaults filled in.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ServeConfig {
    /// How many bytes of text a result may have.
    pub result_text: usize,
    /// How many bytes a whole result may have.
    pub result_total: usize,
    /// Whether results may have images.
    pub images: bool,
    /// How long a request waits for packages that are still loading.
    pub listing_wait: Duration,
    pub(super) concurrency: Option<u32>,
    /// How many calls may wait for an instance.
    pub max_queue: usize,
    /// How many bytes of memory all running calls may hold.
    pub memory: u64,
    /// How many bytes all volumes may hold.
    pub disk: u64,
    /// How many sessions there may be.
    pub max_sessions: u64,
    /// The names that a request's `Host` may have, besides `localhost` and addresses.
    pub allowed_hosts: Vec<String>,
    /// The other sites whose pages may send requests.
    pub allowed_origins: Vec<String>,
    /// The bearer tokens that are accepted.
    pub tokens: Vec<Token>,
}

/// A bearer token that a server accepts, and what the token allows.
#[derive(Clone, Debug, PartialEq)]
pub struct Token {
    secret: Secret,
    name: Option<String>,
    /// Patterns of the sessions that it is limited to.
    sessions: Option<Vec<String>>,
}

impl Token {
    pub(super) fn for_every_session(secret: Secret) -> Self {
        Token {
            secret,
            name: None,
            sessions: None,
        }
    }

    /// The name that stands for the token in logs.
    pub fn name(&self) -> Option<&str> {
        self.name.as_deref()
    }

    /// Whether the token is for some sessions only.
    pub fn is_limited(&self) -> bool {
        self.sessions.is_some()
    }

    /// Whether the token may use the session with this name. An ephemeral session has no name.
    pub fn allows(&self, session: Option<&str>) -> bool {
        let covers = |text: &String| session.is_some_and(|name| pattern::matches(text, name));
        self.sessions
            .as_ref()
            .is_none_or(|patterns| patterns.iter().any(covers))
    }

    /// The SHA-256 of the token's value as it is now, to compare with that of a request's token.
    ///
    /// # Errors
    ///
    /// Fails if the value cannot be read, or if no request could carry it.
    pub async fn hash(&self) -> Result<[u8; 32], Error> {
        let unusable =
            |why: &dyn fmt::Display| Error::Serve(format!("{self} cannot be used: {why}"));
        let value = self.secret.reveal().await.map_err(|why| unusable(&why))?;
        if value.is_empty() || !value.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Err(unusable(
                &"it must be printable ASCII, with no spaces, and not empty",
            ));
        }
        Ok(Sha256::digest(value).into())
    }
}

/// Says which it is, and nothing of its value.
impl fmt::Display for Token {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.name {
            Some(name) => write!(f, "the token {name}"),
            None => f.write_str("a token"),
        }
    }
}

impl Default for ServeConfig {
    fn default() -> Self {
        ServeConfig {
            result_text: 64 << 10,
            result_total: 4 << 20,
            images: true,
            listing_wait: Duration::from_secs(20),
            concurrency: None,
            max_queue: 1024,
            memory: 8 << 30,
            disk: 100 << 30,
            max_sessions: 100_000,
            allowed_hosts: Vec::new(),
            allowed_origins: Vec::new(),
            tokens: Vec::new(),
        }
    }
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub(super) struct RawServe {
    result_text_kib: Option<Spanned<u64>>,
    result_total_kib: Option<Spanned<u64>>,
    images: Option<bool>,
    listing_wait_secs: Option<Spanned<u64>>,
    concurrency: Option<Spanned<u64>>,
    max_queue: Option<Spanned<u64>>,
    memory_mib: Option<Spanned<u64>>,
    disk_mib: Option<Spanned<u64>>,
    max_sessions: Option<u64>,
    allowed_hosts: Vec<Spanned<String>>,
    allowed_origins: Vec<Spanned<String>>,
    tokens: Vec<RawToken>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table with `token`")]
struct RawToken {
    token: Spanned<String>,
    name: Option<String>,
    sessions: Option<Vec<Spanned<String>>>,
}

impl ConfigFile<'_> {
    pub(super) fn serve(&self, raw: RawServe) -> Result<ServeConfig, Error> {
        let usual = ServeConfig::default();
        let kib = |value| {
            Ok::<_, Error>(
                self.within(value, 1..=1 << 20)?
                    .map(|kib| (kib as usize) << 10),
            )
        };
        let mib = |value| Ok::<_, Error>(self.within(value, 1..=1 << 40)?.map(|mib| mib << 20));
        let wait = self.within(raw.listing_wait_secs, 0..=300)?;
        let queue = self.within(raw.max_queue, 0..=1 << 20)?;
        let hosts = raw
            .allowed_hosts
            .iter()
            .map(|host| self.check(host, |host| host_name(host)));
        let origins = raw
            .allowed_origins
            .iter()
            .map(|url| self.check(url, |url| origin(url)));
        let tokens = raw.tokens.into_iter().map(|token| self.token(token));
        Ok(ServeConfig {
            result_text: kib(raw.result_text_kib)?.unwrap_or(usual.result_text),
            result_total: kib(raw.result_total_kib)?.unwrap_or(usual.result_total),
            images: raw.images.unwrap_or(usual.images),
            listing_wait: wait.map_or(usual.listing_wait, Duration::from_secs),
            concurrency: self
                .within(raw.concurrency, 1..=4096)?
                .map(|calls| calls as u32),
            max_queue: queue.map_or(usual.max_queue, |calls| calls as usize),
            memory: mib(raw.memory_mib)?.unwrap_or(usual.memory),
            disk: mib(raw.disk_mib)?.unwrap_or(usual.disk),
            max_sessions: raw.max_sessions.unwrap_or(usual.max_sessions),
            allowed_hosts: hosts.collect::<Result<_, _>>()?,
            allowed_origins: origins.collect::<Result<_, _>>()?,
            tokens: tokens.collect::<Result<_, _>>()?,
        })
    }

    fn token(&self, raw: RawToken) -> Result<Token, Error> {
        for pattern in raw.sessions.iter().flatten() {
            self.check(pattern, |pattern| {
                SessionName::new(&pattern.replace('*', "x"))
            })?;
        }
        let patterns =
            |patterns: Vec<Spanned<_>>| patterns.into_iter().map(Spanned::into_inner).collect();
        Ok(Token {
            secret: self.secret(&raw.token)?,
            name: raw.name,
            sessions: raw.sessions.map(patterns),
        })
    }
}

fn host_name(text: &str) -> Result<String, &'static str> {
    let host = url::Host::parse(text).ok().filter(|_| !text.contains('*'));
    host.map(|host| host.to_string())
        .ok_or("this takes a host's whole name, with no scheme or port")
}

fn origin(text: &str) -> Result<String, &'static str> {
    let url = Url::parse(text).ok();
    let url = url.filter(|url| url.origin().is_tuple() && url.path() == "/" && !text.contains('*'));
    url.map(|url| url.origin().ascii_serialization())
        .ok_or("this takes an origin, such as https://tools.example.com")
}
