//! Connections, which outlive the calls that made them.

use std::collections::HashMap;
use std::fs::File;
use std::net::{IpAddr, SocketAddr, ToSocketAddrs};
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll};
use std::time::Duration;
use std::{io, vec};

use hyper_rustls::{HttpsConnector, HttpsConnectorBuilder};
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::client::legacy::connect::dns::Name;
use hyper_util::rt::{TokioExecutor, TokioTimer};
use ipnet::IpNet;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConfig, RootCertStore};
use tokio::sync::{OnceCell, Semaphore};

use super::address::is_allowed;
use super::exchange::Upload;
use crate::gateway::BoxFuture;
use crate::limits;
use crate::threads::{lock, unblock};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);
const IN_FLIGHT: usize = 1024;
const IDLE_PER_ORIGIN: usize = 64;
const MAX_PEM_BYTES: usize = 16 << 20;
const POOLS: usize = 256;
/// What an HTTP/2 server may send of a body that its guest has not read.
const STREAM_WINDOW: u32 = 1 << 20;

/// A lookup cannot be cancelled, and holds a thread until it ends.
static LOOKUPS: Semaphore = Semaphore::const_new(64);

pub(super) type Client =
    hyper_util::client::legacy::Client<HttpsConnector<HttpConnector<Resolver>>, Upload>;

pub(crate) struct Clients {
    extra_roots: RootCertStore,
    /// Made on first use: reading the system's roots takes longer than most calls.
    tls: OnceCell<ClientConfig>,
    /// A pool for each set of reserved ranges, so that a connection to an address
    /// serves only requests that could have made it.
    pools: Mutex<HashMap<Vec<IpNet>, Client>>,
    pub(super) in_flight: Arc<Semaphore>,
}

impl Clients {
    pub(crate) fn new(extra_roots: RootCertStore) -> Self {
        Clients {
            extra_roots,
            tls: OnceCell::new(),
            pools: Mutex::default(),
            in_flight: Arc::new(Semaphore::new(IN_FLIGHT)),
        }
    }

    pub(crate) async fn tls(&self) -> &ClientConfig {
        let configure = || {
            let roots = self.extra_roots.clone();
            unblock(|| tls_config(roots))
        };
        self.tls.get_or_init(configure).await
    }

    pub(super) async fn reaching(&self, exceptions: Vec<IpNet>, keep_alive: bool) -> Client {
        let tls = self.tls().await;
        if !keep_alive {
            return client(tls, &exceptions, 0);
        }
        let mut pools = lock(&self.pools);
        if pools.len() >= POOLS && !pools.contains_key(&exceptions) {
            pools.clear();
        }
        let pool = pools.entry(exceptions);
        pool.or_insert_with_key(|exceptions| client(tls, exceptions, IDLE_PER_ORIGIN)).clone()
    }
}

#[expect(deprecated, reason = "ring has no post-quantum key exchange, but builds in seconds")]
fn tls_config(mut roots: RootCertStore) -> ClientConfig {
    roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
    ClientConfig::builder_with_provider(rustls::crypto::ring::default_provider().into())
        .with_safe_default_protocol_versions()
        .expect("ring supports the default versions")
        .with_root_certificates(roots)
        .with_no_client_auth()
}

fn client(tls: &ClientConfig, exceptions: &[IpNet], idle: usize) -> Client {
    let mut tcp = HttpConnector::new_with_resolver(Resolver(exceptions.into()));
    tcp.enforce_http(false);
    tcp.set_nodelay(true);
    tcp.set_connect_timeout(Some(CONNECT_TIMEOUT));
    let connector = HttpsConnectorBuilder::new().with_tls_config(tls.clone());
    let connector = connector.https_or_http().enable_all_versions().wrap_connector(tcp);
    hyper_util::client::legacy::Client::builder(TokioExecutor::new())
        .timer(TokioTimer::new())
        .pool_timer(TokioTimer::new())
        .pool_max_idle_per_host(idle)
        .http2_initial_stream_window_size(STREAM_WINDOW)
        // Enough for all, so that a guest that stops reading holds up no other.
        .http2_initial_connection_window_size(STREAM_WINDOW * IN_FLIGHT as u32)
        .build(connector)
}

/// Adds the certificates of a PEM file to `roots`.
pub(crate) fn read_certificates(path: &Path, roots: &mut RootCertStore) -> io::Result<()> {
    let pem = limits::read(File::open(path)?, MAX_PEM_BYTES)?;
    if pem.len() > MAX_PEM_BYTES {
        return Err(io::Error::other("it is larger than the limit of 16 MiB"));
    }
    let (text, ..) = encoding_rs::UTF_8.decode(&pem);
    let before = roots.len();
    for certificate in CertificateDer::pem_slice_iter(text.as_bytes()) {
        let invalid = |error| io::Error::other(format!("it is not valid PEM: {error}"));
        roots.add(certificate.map_err(invalid)?).map_err(io::Error::other)?;
    }
    if roots.len() == before {
        return Err(io::Error::other("it holds no certificate in PEM"));
    }
    Ok(())
}

/// Why a name gave no address to connect to.
#[derive(Debug, thiserror::Error)]
pub(super) enum Unresolved {
    #[error(transparent)]
    Failed(io::Error),
    #[error("it resolves to {0}, which is private or reserved")]
    Reserved(IpAddr),
}

/// Hands the connector only addresses that it may connect to, so what was checked
/// is what is used.
#[derive(Clone)]
pub(super) struct Resolver(Arc<[IpNet]>);

impl tower_service::Service<Name> for Resolver {
    type Response = vec::IntoIter<SocketAddr>;
    type Error = Unresolved;
    type Future = BoxFuture<'static, Result<Self::Response, Unresolved>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Unresolved>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, name: Name) -> Self::Future {
        let exceptions = self.0.clone();
        Box::pin(async move {
            let permit = LOOKUPS.acquire().await;
            let look_up = move || {
                let _held_until_done = permit;
                (name.as_str(), 0).to_socket_addrs()
            };
            let found = unblock(look_up).await.map_err(Unresolved::Failed)?;
            let (allowed, reserved): (Vec<_>, Vec<_>) =
                found.partition(|address| is_allowed(address.ip(), &exceptions));
            match reserved.first() {
                Some(address) if allowed.is_empty() => Err(Unresolved::Reserved(address.ip())),
                _ => Ok(allowed.into_iter()),
            }
        })
    }
}
