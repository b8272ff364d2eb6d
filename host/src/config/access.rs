//! Who may use a server, and how they reach it: `[[serve.tokens]]`, `[serve.oauth]` and `[serve.tls]`.

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;

use serde::Deserialize;
use sha2::{Digest, Sha256};
use toml::Spanned;

use super::file::ConfigFile;
use crate::policy::Secret;
use crate::storage::SessionName;
use crate::types::{Error, pattern};

/// What one token, or one subject of an issuer, may use of a server.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Allowance {
    /// Patterns of the packages and upstreams that it is limited to.
    pub packages: Option<Vec<String>>,
    /// How many of its calls may run at once.
    pub concurrency: Option<usize>,
    /// How many requests and streams it may have open.
    pub connections: Option<usize>,
}

impl Allowance {
    /// Whether it covers the package or the upstream with this name.
    pub fn has_package(&self, name: &str) -> bool {
        self.packages
            .as_ref()
            .is_none_or(|patterns| covers(patterns, name))
    }
}

fn covers(patterns: &[String], name: &str) -> bool {
    patterns.iter().any(|text| pattern::matches(text, name))
}

/// A bearer token that a server accepts, and what the token allows.
#[derive(Clone, Debug, PartialEq)]
pub struct Token {
    pub(super) secret: Secret,
    name: Option<String>,
    /// Patterns of the sessions that it is limited to.
    pub(super) sessions: Option<Vec<String>>,
    pub(super) allowance: Allowance,
}

impl Token {
    pub(super) fn for_every_session(secret: Secret) -> Self {
        Token {
            secret,
            name: None,
            sessions: None,
            allowance: Allowance::default(),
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

    /// The patterns of the sessions that it is limited to, if it is.
    pub fn sessions(&self) -> Option<&[String]> {
        self.sessions.as_deref()
    }

    /// Whether the token may use the session with this name. An ephemeral session has no name.
    pub fn allows(&self, session: Option<&str>) -> bool {
        self.sessions
            .as_ref()
            .is_none_or(|patterns| session.is_some_and(|name| covers(patterns, name)))
    }

    /// Its packages, and its share of the server.
    pub fn allowance(&self) -> &Allowance {
        &self.allowance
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

/// The `[serve.oauth]` table, which names the issuer whose JWTs a server accepts.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct OAuthConfig {
    /// The `iss` that a token must have.
    pub issuer: String,
    /// What a token's `aud` must include.
    pub audience: String,
    /// Where the issuer's keys are, if its metadata is not to be asked.
    pub jwks_uri: Option<String>,
    /// The patterns of the packages that each scope gives. Without this, every subject has all packages.
    pub scopes: Option<BTreeMap<String, Vec<String>>>,
    each: Allowance,
}

impl OAuthConfig {
    /// The allowance of a subject whose token has the scopes `held`.
    pub fn allowance(&self, held: &[&str]) -> Allowance {
        let given = |scopes: &BTreeMap<String, Vec<String>>| {
            scopes
                .iter()
                .filter(|(scope, _)| held.contains(&scope.as_str()))
                .flat_map(|(_, patterns)| patterns.clone())
                .collect()
        };
        Allowance {
            packages: self.scopes.as_ref().map(given),
            ..self.each.clone()
        }
    }

    /// A scope that gives this package.
    pub fn scope_for(&self, package: &str) -> Option<&str> {
        self.scopes
            .iter()
            .flatten()
            .find(|(_, patterns)| covers(patterns, package))
            .map(|(scope, _)| &**scope)
    }
}

/// The `[serve.tls]` table.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct TlsConfig {
    /// A PEM file with the server's certificate, and then any that certify it.
    pub cert: PathBuf,
    /// A PEM file with the certificate's private key.
    pub key: PathBuf,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table with `token`")]
pub(super) struct RawToken {
    token: Spanned<String>,
    name: Option<String>,
    sessions: Option<Vec<Spanned<String>>>,
    packages: Option<Vec<String>>,
    concurrency: Option<Spanned<u64>>,
    connections: Option<Spanned<u64>>,
}

#[derive(Deserialize)]
#[serde(
    deny_unknown_fields,
    expecting = "a table with `issuer` and `audience`"
)]
pub(super) struct RawOAuth {
    issuer: Spanned<String>,
    audience: Spanned<String>,
    jwks_uri: Option<Spanned<String>>,
    scopes: Option<BTreeMap<Spanned<String>, Vec<String>>>,
    concurrency: Option<Spanned<u64>>,
    connections: Option<Spanned<u64>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table with `cert` and `key`")]
pub(super) struct RawTls {
    cert: Spanned<PathBuf>,
    key: Spanned<PathBuf>,
}

impl ConfigFile<'_> {
    pub(super) fn token(&self, raw: RawToken) -> Result<Token, Error> {
        for pattern in raw.sessions.iter().flatten() {
            self.check(pattern, |pattern| {
                SessionName::new(&pattern.replace('*', "x"))
            })?;
        }
        let patterns =
            |patterns: Vec<Spanned<_>>| patterns.into_iter().map(Spanned::into_inner).collect();
        Ok(Token {
            secret: self.common_secret(&raw.token)?,
            name: raw.name,
            sessions: raw.sessions.map(patterns),
            allowance: Allowance {
                packages: raw.packages,
                ..self.allowance(raw.concurrency, raw.connections)?
            },
        })
    }

    pub(super) fn oauth(&self, raw: RawOAuth) -> Result<OAuthConfig, Error> {
        self.private_url(&raw.issuer)?;
        if raw.audience.get_ref().is_empty() {
            return Err(self.error(
                raw.audience.span(),
                "the audience is empty; give the URL at which clients reach this server",
            ));
        }
        for (scope, _) in raw.scopes.iter().flatten() {
            let is_allowed = |byte: u8| byte.is_ascii_graphic() && !b"\"\\".contains(&byte);
            if scope.get_ref().is_empty() || !scope.get_ref().bytes().all(is_allowed) {
                return Err(self.error(
                    scope.span(),
                    "a scope is printable ASCII, with no space, quote or backslash",
                ));
            }
        }
        let plain = |scopes: BTreeMap<Spanned<_>, _>| {
            scopes
                .into_iter()
                .map(|(scope, patterns)| (scope.into_inner(), patterns))
                .collect()
        };
        Ok(OAuthConfig {
            issuer: raw.issuer.into_inner(),
            audience: raw.audience.into_inner(),
            jwks_uri: raw
                .jwks_uri
                .map(|url| self.private_url(&url))
                .transpose()?
                .map(String::from),
            scopes: raw.scopes.map(plain),
            each: self.allowance(raw.concurrency, raw.connections)?,
        })
    }

    pub(super) fn tls(&self, raw: RawTls) -> Result<TlsConfig, Error> {
        Ok(TlsConfig {
            cert: self.beside(&raw.cert)?,
            key: self.beside(&raw.key)?,
        })
    }

    fn allowance(
        &self,
        concurrency: Option<Spanned<u64>>,
        connections: Option<Spanned<u64>>,
    ) -> Result<Allowance, Error> {
        Ok(Allowance {
            packages: None,
            concurrency: self
                .within(concurrency, 1..=4096)?
                .map(|calls| calls as usize),
            connections: self
                .within(connections, 1..=1 << 20)?
                .map(|open| open as usize),
        })
    }
}
