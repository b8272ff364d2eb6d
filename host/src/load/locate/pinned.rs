//! A version that a session has pinned, whose files are in the state directory.

use witling_adapters::Abi;
use witling_protocol::bundle;

use super::{Input, Located};
use crate::load::read;
use crate::storage::{Storage, Version};
use crate::types::Error;

pub(super) fn locate(version: &Version, storage: &Storage) -> Result<Located, Error> {
    version.0.abi.parse::<Abi>().map_err(|_| damaged(version))?;
    let stored = storage
        .stored(&version.0.sha256)
        .map_err(|cause| storage.error(cause))?;
    let stored = stored.ok_or_else(|| damaged(version))?;
    let module = stored.path().join(bundle::MODULE);
    let is_bare = module.exists() && !read::has_manifest(stored.path());
    let path = if is_bare {
        module
    } else {
        stored.path().into()
    };
    Ok(Located {
        input: Input::Path(path),
        _stored: Some(stored),
    })
}

/// The error for a stored copy that is missing, or is no longer what was pinned.
pub(crate) fn damaged(version: &Version) -> Error {
    let message = format!(
        "the session's version, sha256:{}, is damaged",
        version.0.sha256
    );
    Error::package(&version.0.name, message)
}
