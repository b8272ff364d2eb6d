//! Points at the line that a mistake is on, without repeating a secret.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::ops::{Range, RangeInclusive};
use std::path::{Path, PathBuf};

use http::HeaderName;
use serde::de::DeserializeOwned;
use toml::Spanned;
use url::Url;

use crate::policy::{Secret, Service};
use crate::registry::check_url;
use crate::types::Error;
use crate::util::expand_home;

pub(super) type RawHeaders = BTreeMap<Spanned<String>, Spanned<String>>;

pub(super) struct ConfigFile<'a> {
    pub(super) path: &'a Path,
    pub(super) text: &'a str,
}

impl ConfigFile<'_> {
    pub(super) fn parse<T: DeserializeOwned>(&self) -> Result<T, Error> {
        // The parser's own account quotes the line, which may hold a secret.
        toml::from_str(self.text)
            .map_err(|error| self.error(error.span().unwrap_or(0..0), explain(error.message())))
    }

    pub(super) fn secret(&self, template: &Spanned<String>) -> Result<Secret, Error> {
        self.check(template, |template| Secret::parse(template, &self.dir()))
    }

    /// A secret that is needed where there is no client.
    pub(super) fn common_secret(&self, template: &Spanned<String>) -> Result<Secret, Error> {
        let secret = self.secret(template)?;
        if secret.is_personal() {
            return Err(self.error(
                template.span(),
                "`${header:…}` is only for the `headers` of a credential or of an upstream",
            ));
        }
        Ok(secret)
    }

    pub(super) fn headers(
        &self,
        raw: &RawHeaders,
        read: fn(&Self, &Spanned<String>) -> Result<Secret, Error>,
    ) -> Result<Vec<(HeaderName, Secret)>, Error> {
        raw.iter()
            .map(|(name, value)| {
                Ok((
                    self.check(name, |name| HeaderName::try_from(name))?,
                    read(self, value)?,
                ))
            })
            .collect()
    }

    pub(super) fn service(
        &self,
        url: &Spanned<String>,
        headers: &RawHeaders,
    ) -> Result<Service, Error> {
        Ok(Service {
            url: self.private_url(url)?,
            headers: self.headers(headers, Self::common_secret)?,
        })
    }

    pub(super) fn web_url(&self, url: &Spanned<String>) -> Result<Url, Error> {
        self.check(url, |text| {
            Url::parse(text)
                .ok()
                .filter(|url| matches!(url.scheme(), "http" | "https"))
                .ok_or("this is not an http or https URL")
        })
    }

    /// The URL of a server whose answers nobody else may read or change.
    pub(super) fn private_url(&self, text: &Spanned<String>) -> Result<Url, Error> {
        let url = self.web_url(text)?;
        self.check(text, |_| check_url(&url, &url))?;
        Ok(url)
    }

    /// Turns a number of MiB into bytes, of which there may be `most`.
    pub(super) fn mebibytes(&self, mib: &Spanned<u64>, most: u64) -> Result<u64, Error> {
        self.check(mib, |&mib| {
            if mib > most >> 20 {
                return Err(format!(
                    "this can be lowered, but not raised above {}",
                    most >> 20
                ));
            }
            Ok(mib << 20)
        })
    }

    /// Checks an optional number.
    pub(super) fn within(
        &self,
        value: Option<Spanned<u64>>,
        range: RangeInclusive<u64>,
    ) -> Result<Option<u64>, Error> {
        let check = |number: &u64| {
            if !range.contains(number) {
                return Err(format!("this is from {} to {}", range.start(), range.end()));
            }
            Ok(*number)
        };
        value.map(|value| self.check(&value, check)).transpose()
    }

    /// The folder that the file's paths are relative to.
    pub(super) fn dir(&self) -> PathBuf {
        self.path.with_file_name("")
    }

    pub(super) fn beside(&self, path: &Spanned<PathBuf>) -> Result<PathBuf, Error> {
        self.check(path, |path| expand_home(&self.dir(), path))
    }

    /// The same for a folder that must exist.
    pub(super) fn folder(&self, path: &Spanned<PathBuf>) -> Result<PathBuf, Error> {
        let dir = self.beside(path)?;
        if !dir.is_dir() {
            return Err(self.error(path.span(), format!("{} is not a folder", dir.display())));
        }
        Ok(dir)
    }

    pub(super) fn check<T, U, E: Display>(
        &self,
        value: &Spanned<T>,
        check: impl FnOnce(&T) -> Result<U, E>,
    ) -> Result<U, Error> {
        check(value.get_ref()).map_err(|message| self.error(value.span(), message))
    }

    pub(super) fn error(&self, span: Range<usize>, message: impl Display) -> Error {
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

fn explain(message: &str) -> String {
    const MIXED_UP: &str = "`allow_hosts`, in a package, lists the hosts that its tools may reach; `allowed_hosts`, in [serve], lists the names that clients use for this server";
    match message
        .split('`')
        .nth(1)
        .filter(|_| message.starts_with("unknown field"))
    {
        Some(key @ ("allow_hosts" | "allowed_hosts")) => {
            format!("`{key}` does not belong here: {MIXED_UP}")
        }
        _ => without_value(message),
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
    const PLAIN: [&str; 15] = [
        "memory_mib",
        "payload_kib",
        "compile_memory_mib",
        "compile_timeout_secs",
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
