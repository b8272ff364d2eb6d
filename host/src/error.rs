//! What can fail outside a call.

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

    /// The state directory cannot be used, or something in it is damaged.
    #[error("{}: {cause}", path.display())]
    #[non_exhaustive]
    State {
        /// The directory.
        path: PathBuf,
        /// What went wrong.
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

    /// A session has a bad name, does not exist, or is in use.
    #[error("session {session}: {message}")]
    #[non_exhaustive]
    Session {
        /// Its name.
        session: String,
        /// `InvalidInput`, `NotFound` or `ResourceBusy`.
        kind: io::ErrorKind,
        /// What is wrong.
        message: String,
    },

    /// A rule cannot be part of a grant.
    #[error("{0}")]
    Grant(String),

    /// A configuration file has a mistake.
    #[error("{}:{line}: {message}{}", path.display(), quoted(excerpt))]
    #[non_exhaustive]
    Config {
        /// The file.
        path: PathBuf,
        /// The line, counting from 1.
        line: usize,
        /// What is wrong.
        message: String,
        /// As much of the line as cannot be a secret.
        excerpt: String,
    },

    /// An upstream MCP server could not be reached, or did not list its tools.
    #[error("upstream {upstream}: {message}")]
    #[non_exhaustive]
    Upstream {
        /// Its name.
        upstream: String,
        /// What went wrong.
        message: String,
    },

    /// A server could not start, or lost its transport.
    #[error("{0}")]
    Serve(String),

    /// Text is not JSON, or JSON does not fit a type.
    #[error("invalid JSON: {0}")]
    Json(serde_json::Error),

    /// This machine cannot run a host.
    #[error("the host could not start: {0}")]
    Start(String),
}

fn quoted(excerpt: &str) -> String {
    match excerpt {
        "" => String::new(),
        _ => format!("\n{excerpt}"),
    }
}

impl Error {
    pub(crate) fn session(name: &str, cause: io::Error) -> Self {
        Error::Session { session: name.into(), kind: cause.kind(), message: cause.to_string() }
    }

    pub(crate) fn io(path: impl Into<PathBuf>) -> impl FnOnce(io::Error) -> Self {
        |cause| Error::Io { path: path.into(), cause }
    }
}
