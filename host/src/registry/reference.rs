//! `oci://HOST/REPOSITORY:TAG@DIGEST`.

use std::fmt;

use http::uri::Authority;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Reference {
    pub(super) registry: String,
    pub(super) repository: String,
    /// It has a tag or a digest, or both. The digest then decides.
    pub(crate) tag: Option<String>,
    pub(crate) digest: Option<String>,
}

pub(crate) fn check_digest(digest: &str) -> Result<(), String> {
    let hex = digest.strip_prefix("sha256:").unwrap_or_default();
    if hex.len() != 64
        || !hex
            .bytes()
            .all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'))
    {
        return Err("a digest is `sha256:` and 64 hexadecimal digits in lower case".into());
    }
    Ok(())
}

impl Reference {
    /// Takes what follows `oci://`.
    pub(crate) fn parse(text: &str) -> Result<Self, String> {
        let (registry, rest) = text
            .split_once('/')
            .ok_or("write it as oci://HOST/REPOSITORY:TAG")?;
        if registry.contains('@') || registry.parse::<Authority>().is_err() {
            return Err(
                "its host is not valid; to log in, use `docker login` or `oras login`".into(),
            );
        }
        let (rest, digest) = rest
            .split_once('@')
            .map_or((rest, None), |(rest, digest)| (rest, Some(digest)));
        let (repository, tag) = rest
            .split_once(':')
            .map_or((rest, None), |(rest, tag)| (rest, Some(tag)));
        digest.map(check_digest).transpose()?;
        let is_name = |name: &str| {
            name.starts_with(|first: char| first.is_ascii_alphanumeric() || first == '_')
                && name
                    .bytes()
                    .all(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(&byte))
        };
        if !repository.split('/').all(is_name) || repository.contains(char::is_uppercase) {
            return Err(
                "a repository's name has lower-case letters, digits, `.`, `_`, `-` and `/`".into(),
            );
        }
        if tag.is_some_and(|tag| !is_name(tag) || tag.len() > 128) {
            return Err("a tag has up to 128 letters, digits, `.`, `_` and `-`".into());
        }
        Ok(Reference {
            registry: registry.to_ascii_lowercase(),
            repository: repository.into(),
            tag: tag
                .or(digest.is_none().then_some("latest"))
                .map(String::from),
            digest: digest.map(String::from),
        })
    }

    /// What a package with no manifest is named.
    pub(crate) fn name(&self) -> &str {
        self.repository.rsplit('/').next().unwrap_or_default()
    }

    /// The digest or the tag, as the protocol asks for a manifest.
    pub(crate) fn version(&self) -> &str {
        self.digest
            .as_ref()
            .or(self.tag.as_ref())
            .map_or("", String::as_str)
    }
}

impl fmt::Display for Reference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "oci://{}/{}", self.registry, self.repository)?;
        self.tag.iter().try_for_each(|tag| write!(f, ":{tag}"))?;
        self.digest
            .iter()
            .try_for_each(|digest| write!(f, "@{digest}"))
    }
}
