//! Connections, which outlive the calls that made them.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use hyper_rustls::{HttpsConnector, HttpsConnectorBuilder};
use hyper_util::client::legacy::Builder;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::{TokioExecutor, TokioTimer};
use ipnet::IpNet;
use rustls::{ClientConfig, RootCertStore};
use tokio::sync::{OnceCell, Semaphore};
use wasmtime_wasi_http::WasiBody;

use super::resolver::Resolver;
use super::tls;
use crate::util::{lock, unblock};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);
const IN_FLIGHT: usize = 1024;
const IDLE_PER_ORIGIN: usize = 64;
const LOOKUPS: usize = 64;
const POOLS: usize = 256;
/// What an HTTP/2 server may send of a body that its guest has not read.
const STREAM_WINDOW: u32 = 1 << 20;

pub(crate) type Client =
    hyper_util::client::legacy::Client<HttpsConnector<HttpConnector<Resolver>>, WasiBody>;

/// Makes the host's HTTP clients, and keeps those that guests share.
pub(crate) struct Clients {
    extra_roots: RootCertStore,
    /// This is made on first use, because reading the system's roots takes longer than
    /// most calls.
    tls: OnceCell<ClientConfig>,
    /// There is a pool for each set of reserved ranges, so that a connection to an address
    /// serves only the requests that could have made it.
    pools: Mutex<HashMap<Vec<IpNet>, Client>>,
    lookups: Arc<Semaphore>,
    /// Has a permit for each request that guests may have in flight.
    pub(crate) in_flight: Arc<Semaphore>,
}

impl Clients {
    pub(crate) fn new(extra_roots: RootCertStore) -> Self {
        Clients {
            extra_roots,
            tls: OnceCell::new(),
            pools: Mutex::default(),
            lookups: Arc::new(Semaphore::new(LOOKUPS)),
            in_flight: Arc::new(Semaphore::new(IN_FLIGHT)),
        }
    }

    /// A client that connects to public addresses, and to the reserved ones in `exceptions`.
    pub(crate) async fn for_guest(&self, exceptions: Vec<IpNet>, keep_alive: bool) -> Client {
        let tls = self.tls().await;
        let make = |exceptions: &[IpNet], idle| {
            let connector = HttpsConnectorBuilder::new().with_tls_config(tls.clone());
            let connector = connector.https_or_http().enable_all_versions();
            builder(idle).build(connector.wrap_connector(self.tcp(exceptions)))
        };
        if !keep_alive {
            return make(&exceptions, 0);
        }
        let mut pools = lock(&self.pools);
        if pools.len() >= POOLS && !pools.contains_key(&exceptions) {
            pools.clear();
        }
        let pool = pools.entry(exceptions);
        pool.or_insert_with_key(|exceptions| make(exceptions, IDLE_PER_ORIGIN))
            .clone()
    }

    /// A client for a server that the operator named, which may be at any address. It shares
    /// no connection with a guest.
    #[cfg(feature = "upstream")]
    pub(crate) async fn for_operator(&self) -> Client {
        let everywhere = [IpNet::V4(Default::default()), IpNet::V6(Default::default())];
        let mut tcp = self.tcp(&everywhere);
        // A stream of events can be silent for hours, so only this notices a dead peer.
        tcp.set_keepalive(Some(Duration::from_secs(15)));
        let connector = HttpsConnectorBuilder::new().with_tls_config(self.tls().await.clone());
        let connector = connector.https_or_http().enable_http1().wrap_connector(tcp);
        builder(IDLE_PER_ORIGIN).build(connector)
    }

    async fn tls(&self) -> &ClientConfig {
        let configure = || {
            let roots = self.extra_roots.clone();
            unblock(|| tls::config(roots))
        };
        self.tls.get_or_init(configure).await
    }

    fn tcp(&self, exceptions: &[IpNet]) -> HttpConnector<Resolver> {
        let resolver = Resolver {
            exceptions: exceptions.into(),
            lookups: self.lookups.clone(),
        };
        let mut tcp = HttpConnector::new_with_resolver(resolver);
        tcp.enforce_http(false);
        tcp.set_nodelay(true);
        tcp.set_connect_timeout(Some(CONNECT_TIMEOUT));
        tcp
    }
}

fn builder(idle_per_origin: usize) -> Builder {
    let mut builder = Builder::new(TokioExecutor::new());
    builder
        .timer(TokioTimer::new())
        .pool_timer(TokioTimer::new())
        .pool_max_idle_per_host(idle_per_origin)
        .http2_initial_stream_window_size(STREAM_WINDOW)
        // This is enough for every stream, so a guest that stops reading holds up no other.
        .http2_initial_connection_window_size(STREAM_WINDOW * IN_FLIGHT as u32);
    builder
}
