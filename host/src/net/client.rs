//! Connections, which outlive the calls that made them.

use std::collections::HashMap;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use http::header::PROXY_AUTHORIZATION;
use http::uri::Scheme;
use http::{Request, Response};
use http_body_util::BodyExt;
use hyper::body::Incoming;
use hyper_util::client::legacy::Builder;
use hyper_util::client::legacy::connect::capture_connection;
use hyper_util::rt::{TokioExecutor, TokioTimer};
use ipnet::IpNet;
use rustls::{ClientConfig, RootCertStore};
use tokio::sync::{OnceCell, Semaphore};
use tokio::time::timeout;
use wasmtime_wasi_http::WasiBody;

use super::connector::{Connector, HasAnswered, Room};
use super::operator::Operator;
use super::resolver::Resolver;
use super::retry::{self, Recording};
use super::{BoxError, Proxy, proxy, tls};
use crate::types::Total;
use crate::util::{lock, unblock};

const IN_FLIGHT: usize = 1024;
const IDLE_PER_ORIGIN: usize = 64;
const LOOKUPS: usize = 64;
const POOLS: usize = 256;
/// What an HTTP/2 server may send of a body that its guest has not read.
const STREAM_WINDOW: u32 = 1 << 20;
/// An HTTP/2 connection that has been silent for this long gets a ping, and as long again to answer.
const SILENCE: Duration = Duration::from_secs(9);
/// A response's headers may have as many bytes on HTTP/2 as hyper allows on HTTP/1.1.
const HEADER_BYTES: u32 = 400 << 10;
const HEADERS: usize = 1000;

pub(crate) type Client = hyper_util::client::legacy::Client<Connector, WasiBody>;

/// Makes the host's HTTP clients, and keeps those that guests share.
pub(crate) struct Clients {
    extra_roots: RootCertStore,
    /// This is made on first use, because reading the system's roots takes longer than
    /// most calls.
    tls: OnceCell<Arc<ClientConfig>>,
    proxy: Option<Arc<Proxy>>,
    /// There is a pool for each set of reserved ranges, so that a connection to an address
    /// serves only the requests that could have made it.
    pools: Mutex<HashMap<Vec<IpNet>, Client>>,
    lookups: Arc<Semaphore>,
    room: Room,
    pub(super) operator: Operator,
    /// Has a permit for each request that guests may have in flight.
    pub(crate) in_flight: Arc<Semaphore>,
}

/// How a guest's request may connect.
pub(crate) struct Reach {
    /// The reserved ranges that it may connect to, besides public addresses.
    pub(crate) exceptions: Vec<IpNet>,
    pub(crate) keeps_connection: bool,
    pub(crate) connect_timeout: Option<Duration>,
}

impl Clients {
    pub(crate) fn new(
        extra_roots: RootCertStore,
        proxy: Option<Proxy>,
        memory: Arc<Total>,
    ) -> Self {
        Clients {
            extra_roots,
            tls: OnceCell::new(),
            proxy: proxy.map(Arc::new),
            pools: Mutex::default(),
            room: Room::new(memory),
            operator: Operator::default(),
            lookups: Arc::new(Semaphore::new(LOOKUPS)),
            in_flight: Arc::new(Semaphore::new(IN_FLIGHT)),
        }
    }

    /// Sends a guest's request. If its connection turns out to be gone, it is sent once more.
    pub(crate) async fn send(
        &self,
        request: Request<WasiBody>,
        reach: Reach,
    ) -> Result<Response<Incoming>, BoxError> {
        let (mut head, body) = request.into_parts();
        // Anything else goes through a tunnel, where the header would reach the server.
        if head.uri.scheme() == Some(&Scheme::HTTP)
            && let Some(value) = self
                .proxy
                .as_ref()
                .and_then(|proxy| proxy.authorization.clone())
        {
            head.headers.insert(PROXY_AUTHORIZATION, value);
        }
        let tls = self.tls().await;
        let recording = Recording::new(body);
        let unpooled = || builder(0).build(self.connector(tls, &reach.exceptions));
        let client = if reach.keeps_connection {
            self.pool(tls, &reach.exceptions)
        } else {
            unpooled()
        };
        let first = Request::from_parts(head.clone(), recording.clone().boxed_unsync());
        match attempt(client, first, reach.connect_timeout).await {
            Err(error) if retry::is_safe(&head.method, &error) => {
                let second = Request::from_parts(head, recording.rewind().ok_or(error)?);
                // The pool's other connections may be just as stale.
                attempt(unpooled(), second, reach.connect_timeout).await
            }
            result => result,
        }
    }

    /// What the operator should know about proxies when a guest's connection fails.
    pub(crate) fn proxy_advice(&self) -> Option<String> {
        proxy::advice(self.proxy.as_deref())
    }

    fn pool(&self, tls: &Arc<ClientConfig>, exceptions: &[IpNet]) -> Client {
        let mut pools = lock(&self.pools);
        if pools.len() >= POOLS && !pools.contains_key(exceptions) {
            pools.clear();
        }
        let make = || {
            let mut connector = self.connector(tls, exceptions);
            connector.room = Some(self.room.clone());
            builder(IDLE_PER_ORIGIN).build(connector)
        };
        pools.entry(exceptions.into()).or_insert_with(make).clone()
    }

    /// A client for a server that the operator named, which may be at any address. It speaks
    /// HTTP/1.1, uses no proxy, and shares no connection with a guest.
    pub(crate) async fn for_operator(&self) -> Client {
        let mut tls = ClientConfig::clone(self.tls().await);
        tls.alpn_protocols.clear();
        builder(IDLE_PER_ORIGIN).build(Connector {
            tls: tls.into(),
            resolver: Resolver::for_operator(),
            proxy: None,
            room: None,
        })
    }

    async fn tls(&self) -> &Arc<ClientConfig> {
        let configure = || {
            let roots = self.extra_roots.clone();
            unblock(|| Arc::new(tls::config(roots)))
        };
        self.tls.get_or_init(configure).await
    }

    fn connector(&self, tls: &Arc<ClientConfig>, exceptions: &[IpNet]) -> Connector {
        Connector {
            tls: tls.clone(),
            resolver: Resolver {
                exceptions: exceptions.into(),
                lookups: self.lookups.clone(),
            },
            proxy: self.proxy.clone(),
            room: None,
        }
    }
}

async fn attempt(
    client: Client,
    mut request: Request<WasiBody>,
    connect_timeout: Option<Duration>,
) -> Result<Response<Incoming>, BoxError> {
    let connecting = connect_timeout.map(|patience| (patience, capture_connection(&mut request)));
    let is_late = async {
        let (patience, mut connection) = connecting?;
        timeout(patience, connection.wait_for_connection_metadata())
            .await
            .err()
    };
    let response = tokio::select! {
        response = client.request(request) => response?,
        Some(late) = is_late => return Err(late.into()),
    };
    if let Some(HasAnswered(flag)) = response.extensions().get() {
        flag.store(true, Relaxed);
    }
    // hyper has no such limit for HTTP/2.
    if response.headers().len() > HEADERS {
        return Err(format!("its response has more than {HEADERS} headers").into());
    }
    Ok(response)
}

fn builder(idle_per_origin: usize) -> Builder {
    let mut builder = Builder::new(TokioExecutor::new());
    builder
        .timer(TokioTimer::new())
        .pool_timer(TokioTimer::new())
        .pool_max_idle_per_host(idle_per_origin)
        .http1_max_headers(HEADERS)
        // curl takes these too.
        .http1_allow_obsolete_multiline_headers_in_responses(true)
        .http1_allow_spaces_after_header_name_in_responses(true)
        .http1_ignore_invalid_headers_in_responses(true)
        .http2_max_header_list_size(HEADER_BYTES)
        .http2_keep_alive_interval(SILENCE)
        .http2_keep_alive_timeout(SILENCE)
        .http2_keep_alive_while_idle(true)
        .http2_initial_stream_window_size(STREAM_WINDOW)
        // This is enough for every stream, so a guest that stops reading holds up no other.
        .http2_initial_connection_window_size(STREAM_WINDOW * IN_FLIGHT as u32);
    builder
}
