//! Why an MCP server could not be used.

use std::io;
use std::path::PathBuf;
use std::time::Duration;

use rmcp::ServiceError;
use rmcp::service::ClientInitializeError;

use crate::policy::Unavailable;

/// No case names the server's URL, which may hold a secret.
#[derive(Debug, thiserror::Error)]
pub(super) enum Failure {
    #[error(transparent)]
    Secret(#[from] Unavailable),
    #[error("{0} cannot have that value")]
    HeaderValue(String),
    #[error("{0}")]
    Credentials(String),
    #[error("{}: {}", .0.display(), .1)]
    Spawn(PathBuf, #[source] io::Error),
    #[error(transparent)]
    Handshake(Box<ClientInitializeError>),
    #[error(transparent)]
    Service(#[from] ServiceError),
    #[error("it did not list its tools within {} s", .0.as_secs())]
    Timeout(Duration),
    #[error("its list of tools is malformed")]
    MalformedList,
    #[error("its list of tools is too large")]
    LongList,
    #[error("its result is malformed: {0}")]
    MalformedResult(#[source] serde_json::Error),
}

impl Failure {
    /// The cause in a short line. rmcp's own message for a transport's error starts with the name
    /// of a Rust type, so that message is passed over for the error inside it.
    pub(super) fn summary(&self) -> String {
        let message = match self {
            Failure::Service(ServiceError::TransportSend(failed)) => failed.error.to_string(),
            Failure::Handshake(handshake) => match &**handshake {
                ClientInitializeError::TransportError { error, .. } => error.error.to_string(),
                other => other.to_string(),
            },
            other => other.to_string(),
        };
        format!("{message:.500}")
    }
}
