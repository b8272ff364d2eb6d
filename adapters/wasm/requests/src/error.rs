//! Why a request got no response.

use wasip2::http::types::ErrorCode;

use crate::Request;

pub struct Error {
    pub kind: ErrorKind,
    /// In words that the model can be shown.
    pub message: String,
}

/// Each is the `error-kind` of the same name in `witling:tool/fetch`.
pub enum ErrorKind {
    InvalidRequest,
    HostNotAllowed,
    ForbiddenDestination,
    CredentialHeader,
    CredentialUnavailable,
    TooManyRedirects,
    TooLarge,
    Connection,
}

pub(crate) fn error(kind: ErrorKind, message: impl Into<String>) -> Error {
    let message = message.into();
    Error { kind, message }
}

impl Request {
    /// Puts the host's reason for failing this request into words.
    pub fn explain(&self, code: ErrorCode) -> Error {
        use ErrorKind::*;
        if let ErrorCode::InternalError(Some(text)) = &code {
            for (tag, kind) in [
                ("credential-header: ", CredentialHeader),
                ("credential-unavailable: ", CredentialUnavailable),
            ] {
                if let Some(message) = text.strip_prefix(tag) {
                    return error(kind, message);
                }
            }
        }
        let (kind, why) = match &code {
            ErrorCode::HttpRequestDenied => (
                HostNotAllowed,
                "it is not among this package's allowed hosts",
            ),
            ErrorCode::DestinationIpProhibited => {
                (ForbiddenDestination, "its address is private or reserved")
            }
            ErrorCode::HttpRequestMethodInvalid => (InvalidRequest, "that method is not allowed"),
            ErrorCode::HttpRequestUriInvalid => (InvalidRequest, "the URL is not valid"),
            ErrorCode::DnsError(_) | ErrorCode::DnsTimeout => {
                (Connection, "its name does not resolve")
            }
            ErrorCode::ConnectionRefused => (Connection, "it refused the connection"),
            ErrorCode::ConnectionTimeout => {
                (Connection, "it did not accept the connection in time")
            }
            ErrorCode::ConnectionTerminated => {
                (Connection, "it closed the connection without answering")
            }
            ErrorCode::TlsCertificateError => (Connection, "its certificate is not trusted"),
            ErrorCode::TlsProtocolError => (Connection, "the TLS handshake failed"),
            ErrorCode::HttpProtocolError => (Connection, "its answer is not valid HTTP"),
            other => (Connection, &*format!("{other:?}")),
        };
        error(
            kind,
            format!("{}: {why}", self.url.origin().ascii_serialization()),
        )
    }
}
