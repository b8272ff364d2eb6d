//! Further directories that a grant shows to a guest.

use std::path::PathBuf;
use std::str::FromStr;

use crate::types::Error;

/// Each takes a descriptor whenever a guest asks for its directories.
pub(super) const MAX_MOUNTS: usize = 64;

/// What [`Grant::mount`](crate::Grant::mount) shows at a path. It parses from `volume:tmp`,
/// `volume:data`, or the path of a folder.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Mount {
    /// A folder of the host, read-only.
    Folder(PathBuf),
    /// The session's `/volume/tmp`.
    Tmp,
    /// The session's `/volume/data`, which the grant must also [allow](crate::Grant::allow_data).
    Data,
}

impl FromStr for Mount {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        match text.strip_prefix("volume:") {
            Some("tmp") => Ok(Mount::Tmp),
            Some("data") => Ok(Mount::Data),
            None if !text.is_empty() => Ok(Mount::Folder(text.into())),
            _ => Err(Error::Grant(format!(
                "{text:?} is not a folder, volume:tmp or volume:data"
            ))),
        }
    }
}

/// The path as a guest is told it.
pub(super) fn parse_path(text: &str) -> Result<String, Error> {
    let names: Vec<_> = text.split('/').filter(|name| !name.is_empty()).collect();
    let why = match names[..] {
        _ if !text.starts_with('/') => "it must start with /",
        _ if text.len() > 1024 || text.contains('\0') => "it is not a valid path",
        _ if names.contains(&".") || names.contains(&"..") => "it must not have . or ..",
        ["package" | "skills" | "volume", ..] => "/package, /skills and /volume are the host's own",
        _ => return Ok(format!("/{}", names.join("/"))),
    };
    Err(Error::Grant(format!(
        "nothing can be mounted at {text:.200?}: {why}"
    )))
}
