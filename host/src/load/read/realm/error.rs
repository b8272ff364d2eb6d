//! What can be wrong with a realm's files.

use std::io;

use witling_protocol::{Count, Size, TooLarge};

use super::manifest::BadManifest;
use super::{DESCRIPTOR, JAVASCRIPT, MANIFEST, MODULE, TYPESCRIPT};

/// The message reads on from the path of the realm's folder.
#[derive(Debug, thiserror::Error)]
pub(crate) enum BadRealm {
    #[error(transparent)]
    Folder(io::Error),
    #[error("{0}: {1}")]
    File(String, #[source] io::Error),
    #[error("{0} is a link that leaves the realm, or is not a file")]
    NotAFile(String),
    #[error("{0} is not UTF-8")]
    NotText(String),
    #[error(transparent)]
    FileTooLarge(#[from] TooLarge),
    #[error("its source is over a limit: {size}, {files} files or {imports} imports")]
    SourceTooLarge {
        size: Size,
        files: Count,
        imports: Count,
    },
    #[error("{DESCRIPTOR}: {}", .0.without_snippet())]
    Yaml(#[source] Box<serde_saphyr::Error>),
    #[error("{DESCRIPTOR}: {0}")]
    Name(String),
    #[error("{DESCRIPTOR}: `host` is docker, and witling runs only `host: wasm` realms")]
    Docker,
    #[error("{DESCRIPTOR}: `host` is {0:?}, and only wasm is known")]
    UnknownHost(String),
    #[error("{MANIFEST}: {0}")]
    Manifest(#[source] BadManifest),
    #[error("it has both {JAVASCRIPT} and {TYPESCRIPT}; keep one")]
    TwoEntries,
    #[error("it has none of {JAVASCRIPT}, {TYPESCRIPT} and {MODULE}")]
    NoHandlers,
}
