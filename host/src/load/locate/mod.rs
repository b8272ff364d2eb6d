//! The first stage, which finds the files or the bytes that a source stands for.
//!
//! A path and bytes in memory need no finding. Any other kind of source has a file here, which
//! makes the package available on this machine and says what its digest must be.

pub(super) mod pinned;
pub(super) mod remote;

use std::path::PathBuf;

use bytes::Bytes;

use super::Source;
use super::source::{CODE, Location};
use crate::storage::{DirLock, Storage};
use crate::types::Error;

/// A package that is ready to be read.
pub(super) struct Located {
    pub(super) input: Input,
    /// Keeps a stored package from being deleted while it is read.
    _stored: Option<DirLock>,
}

pub(super) enum Input {
    Path(PathBuf),
    Bytes(Bytes),
    /// A file that has been downloaded, and its name.
    Pulled(Bytes, String),
}

impl From<Input> for Located {
    fn from(input: Input) -> Self {
        Located {
            input,
            _stored: None,
        }
    }
}

/// Locates `source`. Without `storage`, a pinned version cannot be found. This blocks.
pub(super) fn locate(source: &Source, storage: Option<&Storage>) -> Result<Located, Error> {
    let input = match (&source.location, storage) {
        (Location::Path(path), _) => Input::Path(path.clone()),
        (Location::Memory(memory), _) => Input::Bytes(memory.bytes.clone()),
        (Location::Code(_), _) => Input::Bytes(Bytes::from_static(CODE)),
        (Location::Pinned(version), Some(storage)) => return pinned::locate(version, storage),
        (Location::Remote(_), _) => return Err(source.refuse("only a host can pull a package")),
        (Location::Pinned(_), None) => {
            return Err(source.refuse("only a host can read a version that a session has pinned"));
        }
    };
    Ok(input.into())
}
