//! HTTP servers on loopback, with and without TLS, for the tests and the benchmarks.

use std::convert::Infallible;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, LazyLock, Mutex};

use bytes::Bytes;
use http::{Request, Response};
use http_body_util::combinators::BoxBody;
use http_body_util::{BodyExt, Full, StreamBody};
use hyper::body::{Frame, Incoming};
use hyper_util::rt::{TokioExecutor, TokioIo};
use hyper_util::server::conn::auto;
use rcgen::{BasicConstraints, CertificateParams, IsCa, Issuer, KeyPair};
use rustls::ServerConfig;
use tokio::net::TcpListener;
use tokio_rustls::TlsAcceptor;

pub struct Authority {
    pub pem: String,
    /// The certificate of `localhost` and its key, in PEM.
    pub leaf: [String; 2],
    config: ServerConfig,
}

/// Has certified `localhost`, and nothing else.
pub static AUTHORITY: LazyLock<Authority> = LazyLock::new(|| {
    let (mut params, key) = (CertificateParams::default(), KeyPair::generate().unwrap());
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    params
        .distinguished_name
        .push(rcgen::DnType::CommonName, "test authority");
    let pem = params.self_signed(&key).unwrap().pem();
    let leaf = CertificateParams::new(["localhost".into()]);
    let leaf_key = KeyPair::generate().unwrap();
    let leaf = leaf
        .unwrap()
        .signed_by(&leaf_key, &Issuer::new(params, key))
        .unwrap();
    let config = ServerConfig::builder_with_provider(provider())
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_no_client_auth()
        .with_single_cert(
            vec![leaf.der().clone()],
            leaf_key.serialize_der().try_into().unwrap(),
        )
        .unwrap();
    Authority {
        pem,
        leaf: [leaf.pem(), leaf_key.serialize_pem()],
        config,
    }
});

#[expect(deprecated, reason = "it is the one that the host uses")]
pub fn provider() -> Arc<rustls::crypto::CryptoProvider> {
    rustls::crypto::ring::default_provider().into()
}

impl Authority {
    /// What a server needs in order to speak `protocol` as `localhost`.
    pub fn acceptor(&self, protocol: Protocol) -> TlsAcceptor {
        let mut config = self.config.clone();
        config
            .alpn_protocols
            .extend((protocol == Protocol::Http2).then(|| b"h2".to_vec()));
        Arc::new(config).into()
    }

    pub fn save(&self, dir: &Path) -> PathBuf {
        std::fs::write(dir.join("ca.pem"), &self.pem).unwrap();
        dir.join("ca.pem")
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Protocol {
    Plain,
    Tls,
    Http2,
}

/// Answers by path:
///
/// - `/text/N` and `/binary/N`: that many bytes.
/// - `/hops/N`: that many redirects.
/// - `/go/STATUS?URL`: one redirect.
/// - `/coded/CODING`: the request's body, with that content encoding.
/// - `/headers/N`: `ok`, with two cookies and that many other headers of 100 bytes.
/// - any other: `ok`.
pub struct Server {
    /// With `localhost` for the host.
    pub origin: String,
    log: Arc<Log>,
}

#[derive(Default)]
struct Log {
    connections: AtomicUsize,
    requests: Mutex<Vec<Request<Bytes>>>,
}

impl Server {
    pub async fn start(protocol: Protocol) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let scheme = if protocol == Protocol::Plain {
            "http"
        } else {
            "https"
        };
        let origin = format!(
            "{scheme}://localhost:{}",
            listener.local_addr().unwrap().port()
        );
        let (tls, log) = (AUTHORITY.acceptor(protocol), Arc::new(Log::default()));
        let server = Server {
            origin,
            log: log.clone(),
        };
        tokio::spawn(async move {
            while let Ok((socket, _)) = listener.accept().await {
                log.connections.fetch_add(1, Relaxed);
                socket.set_nodelay(true).unwrap();
                let (tls, log) = (tls.clone(), log.clone());
                tokio::spawn(async move {
                    let service =
                        hyper::service::service_fn(|request| answer(request, log.clone()));
                    let http = auto::Builder::new(TokioExecutor::new());
                    if protocol == Protocol::Plain {
                        _ = http.serve_connection(TokioIo::new(socket), service).await;
                    } else if let Ok(socket) = tls.accept(socket).await {
                        _ = http.serve_connection(TokioIo::new(socket), service).await;
                    }
                });
            }
        });
        server
    }

    pub fn url(&self, path: &str) -> String {
        format!("{}{path}", self.origin)
    }

    pub fn connections(&self) -> usize {
        self.log.connections.load(Relaxed)
    }

    /// Those that arrived whole since this was last asked.
    pub fn requests(&self) -> Vec<Request<Bytes>> {
        std::mem::take(&mut self.log.requests.lock().unwrap())
    }
}

async fn answer(
    request: Request<Incoming>,
    log: Arc<Log>,
) -> hyper::Result<Response<BoxBody<Bytes, Infallible>>> {
    let (head, body) = request.into_parts();
    let (uri, body) = (head.uri.clone(), body.collect().await?.to_bytes());
    log.requests
        .lock()
        .unwrap()
        .push(Request::from_parts(head, body.clone()));

    let (route, operand) = uri.path()[1..].split_once('/').unwrap_or_default();
    let (number, response) = (operand.parse().unwrap_or(0), Response::builder());
    let ok = Full::from("ok").boxed();
    let response = match route {
        "text" | "binary" => {
            let block = Bytes::from(vec![if route == "text" { b'x' } else { 0xff }; 64 << 10]);
            let piece =
                move |at: usize| Ok(Frame::data(block.slice(..block.len().min(number - at))));
            let pieces = futures_util::stream::iter((0..number).step_by(64 << 10).map(piece));
            response
                .header("content-length", number)
                .body(StreamBody::new(pieces).boxed())
        }
        "hops" if number > 0 => response.status(302).header("location", number - 1).body(ok),
        "go" => response
            .status(number as u16)
            .header("location", uri.query().unwrap())
            .body(ok),
        "headers" => {
            let cookies =
                response.header("set-cookie", "a=1; Expires=Thu, 01 Jan 2099 00:00:00 GMT");
            let add = |response: http::response::Builder, index| {
                response.header(
                    format!("x-{index}"),
                    format!("{index:100}").replace(' ', "0"),
                )
            };
            (0..number)
                .fold(cookies.header("set-cookie", "b=2"), add)
                .body(ok)
        }
        "coded" => response
            .header("content-encoding", operand)
            .body(Full::new(body).boxed()),
        _ => response
            .header("x-many", "1")
            .header("x-many", "2")
            .body(ok),
    };
    Ok(response.unwrap())
}
