//! Why a request was not answered.

use std::error::Error as StdError;
use std::io;
use std::net::IpAddr;

use tokio::time::error::Elapsed;
use wasmtime_wasi_http::Error;

use crate::net::{Clients, Unresolved, root_cause};

/// What the guest is told, and what the operator is.
pub(super) struct Failure(pub(super) Error, pub(super) String);

impl Failure {
    /// Tells the operator about proxies, if one could be the cause.
    pub(super) fn with_advice(mut self, clients: &Clients) -> Self {
        if !matches!(self.0, Error::DestinationIpProhibited)
            && let Some(advice) = clients.proxy_advice()
        {
            self.1 = format!("{}; {advice}", self.1);
        }
        self
    }
}

pub(super) fn reserved(address: IpAddr) -> Failure {
    let how = format!("add `--allow-network {address}`, or \"{address}\" in allow_networks");
    Failure(
        Error::DestinationIpProhibited,
        format!("{address} is private or reserved; {how}"),
    )
}

pub(super) fn classify(error: &(dyn StdError + 'static)) -> Failure {
    let cause = root_cause(error);
    let mut why = cause.to_string();
    let code = match (
        cause.downcast_ref(),
        cause.downcast_ref(),
        cause.downcast_ref::<io::Error>(),
    ) {
        (Some(Unresolved::Reserved(address)), ..) => return reserved(*address),
        (Some(Unresolved::Failed(_)), ..) => Error::DnsError {
            rcode: None,
            info_code: None,
        },
        (_, Some(rustls::Error::InvalidCertificate(problem)), _) => {
            if *problem == rustls::CertificateError::UnknownIssuer {
                why += "; trust its issuer with `--ca-cert FILE`, or in ca_certs";
            }
            if why.contains("CaUsedAsEndEntity") {
                why += "; a server's own certificate must be made with CA:FALSE";
            }
            Error::TlsCertificateError
        }
        (_, Some(_), _) => Error::TlsProtocolError,
        (.., Some(error)) => match error.kind() {
            io::ErrorKind::ConnectionRefused => Error::ConnectionRefused,
            io::ErrorKind::TimedOut => Error::ConnectionTimeout,
            io::ErrorKind::HostUnreachable | io::ErrorKind::NetworkUnreachable => {
                Error::DestinationIpUnroutable
            }
            _ => Error::ConnectionTerminated,
        },
        _ if cause.is::<Elapsed>() => {
            why = "no connection was made in time".into();
            Error::ConnectionTimeout
        }
        _ if cause.downcast_ref().is_some_and(hyper::Error::is_parse) => Error::HttpProtocolError,
        _ => Error::ConnectionTerminated,
    };
    Failure(code, why)
}
