//! The value of a credential's header, and where it comes from.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::Duration;
use std::{env, fmt, io};

use http::HeaderName;
use witling_protocol::Size;

use crate::types::Error;
use crate::util::{Lanes, expand_home, read_limited};

const MAX_FILE_SIZE: Size = Size::kib(64);
const READ_TIMEOUT: Duration = Duration::from_secs(3);

/// Finds a header of a client's request.
pub(crate) type Headers = dyn Fn(&str) -> Option<String> + Send + Sync;

/// Why a secret could not be read. It names the secret's source, and nothing of its value.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Unavailable {
    #[error("the environment variable {0} is not set")]
    Variable(String),
    #[error("{}: {}", .0.display(), .1)]
    File(PathBuf, #[source] io::Error),
    #[error("the client's request has no header {0}")]
    Header(HeaderName),
}

/// The value of a header that a guest must not see. It is never printed.
#[derive(Clone, PartialEq, Eq)]
pub struct Secret(Vec<Part>);

#[derive(Clone, PartialEq, Eq)]
enum Part {
    Text(String),
    Variable(String),
    File(PathBuf),
    Header(HeaderName),
}

impl Secret {
    /// Exactly this text.
    pub fn new(value: impl Into<String>) -> Self {
        Secret(vec![Part::Text(value.into())])
    }

    /// Text in which `${NAME}` stands for an environment variable, `${file:PATH}`
    /// for a file's text without the white space around it, and `$${` for `${`.
    /// They are read for each request, so a secret can be changed while in use.
    /// `${header:NAME}` stands for one of the [headers](crate::User::headers) of the call's user.
    ///
    /// This is for the operator's own text: it can read any of the host's files.
    pub fn template(template: &str) -> Result<Self, Error> {
        Self::parse(template, Path::new("")).map_err(|why| Error::Grant(why.into()))
    }

    /// A file's path is relative to `dir`.
    pub(crate) fn parse(mut rest: &str, dir: &Path) -> Result<Self, &'static str> {
        let mut parts = Vec::new();
        while let Some((text, after)) = rest.split_once("${") {
            if let Some(text) = text.strip_suffix('$') {
                parts.push(Part::Text(format!("{text}${{")));
                rest = after;
                continue;
            }
            let (name, after) = after.split_once('}').ok_or("a `${` has no `}`")?;
            let is_variable = name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
            parts.push(Part::Text(text.into()));
            parts.push(match name.split_once(':') {
                Some(("file", path)) if !path.is_empty() => {
                    let path = expand_home(dir, path.as_ref());
                    Part::File(path.map_err(|_| "the `~` in a `${file:…}` cannot be expanded")?)
                }
                Some(("header", name)) => Part::Header(client_header(name)?),
                None if is_variable && !name.is_empty() => Part::Variable(name.into()),
                _ => return Err("a `${…}` holds neither a variable's name nor `file:` and a path, nor `header:` and a name"),
            });
            rest = after;
        }
        parts.push(Part::Text(rest.into()));
        Ok(Secret(parts))
    }

    /// Whether its value comes from a client's request.
    pub(crate) fn is_personal(&self) -> bool {
        self.0.iter().any(|part| matches!(part, Part::Header(_)))
    }

    /// Whether a word of its text looks like a variable in a shell, such as `$API_KEY`.
    pub(crate) fn lacks_braces(&self) -> bool {
        let is_variable = |name: &str| {
            name.starts_with(|c: char| c.is_ascii_uppercase())
                && name
                    .chars()
                    .all(|c| matches!(c, 'A'..='Z' | '0'..='9' | '_'))
        };
        self.0.iter().any(|part| match part {
            Part::Text(text) => text
                .split(' ')
                .any(|word| word.strip_prefix('$').is_some_and(is_variable)),
            _ => false,
        })
    }

    pub(crate) fn unset_variables(&self) -> impl Iterator<Item = &str> {
        self.0.iter().filter_map(|part| match part {
            Part::Variable(name) if variable(name).is_none() => Some(&**name),
            _ => None,
        })
    }

    /// Reads the value for the client that sent `headers`.
    pub(crate) async fn reveal_for(
        &self,
        headers: Option<&Headers>,
    ) -> Result<String, Unavailable> {
        let filled = self.0.iter().map(|part| match (part, headers) {
            (Part::Header(name), Some(find)) => find(name.as_str())
                .filter(|value| !value.is_empty())
                .map_or_else(|| part.clone(), Part::Text),
            _ => part.clone(),
        });
        Secret(filled.collect()).reveal().await
    }

    /// Reads the secret's value as it is now.
    pub(crate) async fn reveal(&self) -> Result<String, Unavailable> {
        static READERS: LazyLock<Lanes<PathBuf>> = LazyLock::new(|| Lanes::new(2, 64));
        let first_file = self.0.iter().find_map(|part| match part {
            Part::File(path) => Some(path),
            _ => None,
        });
        let Some(path) = first_file else {
            return self.assemble();
        };
        let secret = self.clone();
        let lane = READERS.get(path.clone());
        let read = tokio::time::timeout(READ_TIMEOUT, lane.run(move || secret.assemble())).await;
        read.map_err(|late| Unavailable::File(path.clone(), late.into()))?
    }

    fn assemble(&self) -> Result<String, Unavailable> {
        let parts = self.0.iter().map(|part| match part {
            Part::Text(text) => Ok(text.clone()),
            Part::Variable(name) => {
                variable(name).ok_or_else(|| Unavailable::Variable(name.clone()))
            }
            Part::Header(name) => Err(Unavailable::Header(name.clone())),
            Part::File(path) => read(path).map_err(|why| Unavailable::File(path.clone(), why)),
        });
        parts.collect()
    }
}

fn variable(name: &str) -> Option<String> {
    Some(env::var(name).ok()?.trim().to_owned()).filter(|value| !value.is_empty())
}

fn client_header(name: &str) -> Result<HeaderName, &'static str> {
    let name =
        HeaderName::try_from(name).map_err(|_| "a `${header:…}` does not hold a header's name")?;
    if name == http::header::AUTHORIZATION {
        return Err(
            "a client's Authorization is meant for this server, and is never passed on; use another header",
        );
    }
    Ok(name)
}

fn read(path: &Path) -> io::Result<String> {
    let bytes = read_limited(File::open(path)?, MAX_FILE_SIZE.bytes())?;
    match encoding_rs::UTF_8.decode(&bytes).0.trim() {
        "" => Err(io::Error::other("the file is empty")),
        _ if bytes.len() > MAX_FILE_SIZE.bytes() => Err(io::Error::other(format!(
            "the file is larger than {MAX_FILE_SIZE}"
        ))),
        text => Ok(text.into()),
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Secret(…)")
    }
}
