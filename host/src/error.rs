use std::io;
use std::path::PathBuf;

use crate::Outcome;

/// A failure outside any call. What goes wrong in a call is an [`Outcome`].
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A file could not be read or written.
    #[error("{}: {cause}", path.display())]
    #[non_exhaustive]
    Io {
        /// The file.
        path: PathBuf,
        /// What the system said.
        cause: io::Error,
    },

    /// A package is malformed, is too large, or does not fit its ABI.
    #[error("{package}: {message}")]
    #[non_exhaustive]
    Package {
        /// Its path, or its name if it has none.
        package: String,
        /// What is wrong with it.
        message: String,
    },

    /// A package did not list its tools.
    #[error("{package}: listing its tools failed: {outcome}")]
    #[non_exhaustive]
    Listing {
        /// Its name.
        package: String,
        /// What happened instead.
        outcome: Box<Outcome>,
    },

    /// Text is not JSON, or JSON does not fit a type.
    #[error("invalid JSON: {0}")]
    Json(serde_json::Error),

    /// This machine cannot run a host.
    #[error("the WebAssembly engine could not start: {0}")]
    Engine(String),
}

impl Error {
    pub(crate) fn io(path: impl Into<PathBuf>) -> impl FnOnce(io::Error) -> Self {
        |cause| Error::Io {
            path: path.into(),
            cause,
        }
    }
}
