//! `[serve]`.

use std::time::Duration;

use serde::Deserialize;

use toml::Spanned;
use url::Url;

use super::access::{OAuthConfig, RawOAuth, RawTls, RawToken, TlsConfig, Token};
use super::file::ConfigFile;
use crate::types::Error;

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
    /// The issuer whose tokens are accepted too.
    pub oauth: Option<OAuthConfig>,
    /// The certificate with which it serves HTTPS.
    pub tls: Option<TlsConfig>,
    /// How many connections may be open, if that is fewer than memory allows.
    pub max_connections: Option<usize>,
    /// Whether what guests log is written to the server's log.
    pub guest_logs: bool,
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
            oauth: None,
            tls: None,
            max_connections: None,
            guest_logs: false,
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
    oauth: Option<RawOAuth>,
    tls: Option<RawTls>,
    max_connections: Option<Spanned<u64>>,
    guest_logs: bool,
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
            oauth: raw.oauth.map(|oauth| self.oauth(oauth)).transpose()?,
            tls: raw.tls.map(|tls| self.tls(tls)).transpose()?,
            max_connections: self
                .within(raw.max_connections, 1..=1 << 20)?
                .map(|open| open as usize),
            guest_logs: raw.guest_logs,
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
