//! What can fail outside a call.

use std::io;
use std::path::PathBuf;

use super::Outcome;

/// The error behind one of ours.
pub(crate) type Cause = Box<dyn std::error::Error + Send + Sync>;

/// A failure outside any call. What goes wrong in a call is an [`Outcome`].
///
/// The message is complete by itself. Where another error caused this one,
/// [`source`](std::error::Error::source) gives that error too, for a program to inspect.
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
        #[source]
        cause: io::Error,
    },

    /// The state directory cannot be used, or something in it is damaged.
    #[error("{}: {cause}", path.display())]
    #[non_exhaustive]
    State {
        /// The directory.
        path: PathBuf,
        /// What went wrong.
        #[source]
        cause: io::Error,
    },

    /// A package is malformed, is too large, or does not fit its ABI.
    #[error("{}", about(package, message))]
    #[non_exhaustive]
    Package {
        /// Its path, or its name if it has none.
        package: String,
        /// What is wrong with it.
        message: String,
        /// The error behind the message, such as an [`AdaptError`](crate::AdaptError).
        source: Option<Cause>,
    },

    /// Compiling a package took more memory or time than the host allows. Loading the same
    /// package again would spend as much, and most likely fail in the same way.
    #[error("{package}: {message}")]
    #[non_exhaustive]
    CompileLimit {
        /// Its path, or its name if it has none.
        package: String,
        /// Which limit it passed, and how to raise that limit.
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
        /// The same as an I/O error.
        source: io::Error,
    },

    /// The host's [total of memory](crate::Totals::memory) has no room for what was asked.
    #[error("the host is busy: its calls hold all the memory that they may")]
    Busy,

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
        /// The error behind the message.
        source: Cause,
    },

    /// A server could not start, or lost its transport.
    #[error("{0}")]
    Serve(String),

    /// Text is not JSON, or JSON does not fit a type.
    #[error("invalid JSON: {0}")]
    Json(#[source] serde_json::Error),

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

/// A package that is one file of source is named already by a message that points into that file.
fn about(package: &str, message: &str) -> String {
    match message.strip_prefix(package) {
        Some(rest) if rest.starts_with(':') => message.into(),
        _ => format!("{package}: {message}"),
    }
}

impl Error {
    pub(crate) fn session(name: &str, cause: io::Error) -> Self {
        Error::Session {
            session: name.into(),
            kind: cause.kind(),
            message: cause.to_string(),
            source: cause,
        }
    }

    /// An [`Error::Package`], for a fault that an embedder finds in a package.
    pub fn package(package: impl ToString, message: impl ToString) -> Self {
        Error::Package {
            package: package.to_string(),
            message: message.to_string(),
            source: None,
        }
    }

    pub(crate) fn io(path: impl Into<PathBuf>) -> impl FnOnce(io::Error) -> Self {
        |cause| Error::Io {
            path: path.into(),
            cause,
        }
    }
}
