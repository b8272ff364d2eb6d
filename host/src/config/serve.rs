//! `[serve]`.

use std::fmt;
use std::ops::RangeInclusive;
use std::time::Duration;

use serde::Deserialize;
use toml::Spanned;
use url::Url;

use super::file::ConfigFile;
use crate::storage::Name;
use crate::{Error, Secret};

/// Sizes are in bytes.
#[derive(Clone, Debug)]
pub(crate) struct Settings {
    pub(crate) result_text: usize,
    pub(crate) result_total: usize,
    pub(crate) images: bool,
    pub(crate) listing_wait: Duration,
    pub(crate) concurrency: Option<u32>,
    pub(crate) max_queue: usize,
    pub(crate) memory: u64,
    pub(crate) disk: u64,
    pub(crate) max_sessions: u64,
    pub(crate) allowed_hosts: Vec<String>,
    pub(crate) allowed_origins: Vec<String>,
    pub(crate) tokens: Vec<Token>,
}

#[derive(Clone, Debug)]
pub(crate) struct Token {
    pub(crate) secret: Secret,
    pub(crate) name: Option<String>,
    /// Patterns of the sessions that it is limited to.
    pub(crate) sessions: Option<Vec<String>>,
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

impl Default for Settings {
    fn default() -> Self {
        Settings {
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
pub(super) struct RawSettings {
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
    pub(super) fn settings(&self, raw: RawSettings) -> Result<Settings, Error> {
        let usual = Settings::default();
        let kib = |value| {
            Ok::<_, Error>(self.within(value, 1..=1 << 20)?.map(|kib| (kib as usize) << 10))
        };
        let mib = |value| Ok::<_, Error>(self.within(value, 1..=1 << 40)?.map(|mib| mib << 20));
        let wait = self.within(raw.listing_wait_secs, 0..=300)?;
        let queue = self.within(raw.max_queue, 0..=1 << 20)?;
        let hosts = raw.allowed_hosts.iter().map(|host| self.check(host, |host| host_name(host)));
        let origins = raw.allowed_origins.iter().map(|url| self.check(url, |url| origin(url)));
        let tokens = raw.tokens.into_iter().map(|token| self.token(token));
        Ok(Settings {
            result_text: kib(raw.result_text_kib)?.unwrap_or(usual.result_text),
            result_total: kib(raw.result_total_kib)?.unwrap_or(usual.result_total),
            images: raw.images.unwrap_or(usual.images),
            listing_wait: wait.map_or(usual.listing_wait, Duration::from_secs),
            concurrency: self.within(raw.concurrency, 1..=4096)?.map(|calls| calls as u32),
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
            self.check(pattern, |pattern| Name::new(&pattern.replace('*', "x")))?;
        }
        let patterns =
            |patterns: Vec<Spanned<_>>| patterns.into_iter().map(Spanned::into_inner).collect();
        Ok(Token {
            secret: self.secret(&raw.token)?,
            name: raw.name,
            sessions: raw.sessions.map(patterns),
        })
    }

    fn within(
        &self,
        value: Option<Spanned<u64>>,
        range: RangeInclusive<u64>,
    ) -> Result<Option<u64>, Error> {
        let check = |number: &u64| match range.contains(number) {
            true => Ok(*number),
            false => Err(format!("this is from {} to {}", range.start(), range.end())),
        };
        value.map(|value| self.check(&value, check)).transpose()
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
