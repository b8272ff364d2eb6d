//! Makes one connection, directly or through the operator's proxy.

use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::task::{Context, Poll};
use std::time::Duration;

use http::Uri;
use http::uri::Scheme;
use hyper::rt::{Read, ReadBufCursor, Write};
use hyper_rustls::{HttpsConnector, MaybeHttpsStream};
use hyper_util::client::legacy::connect::proxy::Tunnel;
use hyper_util::client::legacy::connect::{Connected, Connection, HttpConnector};
use hyper_util::rt::TokioIo;
use rustls::ClientConfig;
use tokio::net::TcpStream;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tower_service::Service;

use super::resolver::Resolver;
use super::{BoxError, Proxy};
use crate::types::{Reservation, Total};
use crate::util::BoxFuture;

/// This covers the name's lookup, the proxy's tunnel and the TLS handshake too.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);

const MAX_KEPT: usize = 256;
/// hyper's buffer keeps the size that the last download gave it, and TLS has its own.
const KEPT_BYTES: usize = 512 << 10;

type Stream = MaybeHttpsStream<TokioIo<TcpStream>>;

#[derive(Clone)]
pub(crate) struct Connector {
    pub(super) tls: Arc<ClientConfig>,
    pub(super) resolver: Resolver,
    pub(super) proxy: Option<Arc<Proxy>>,
    /// What a connection takes from, if it is to be kept for guests.
    pub(super) room: Option<Room>,
}

/// The room for connections that outlive their calls.
#[derive(Clone)]
pub(super) struct Room {
    places: Arc<Semaphore>,
    memory: Arc<Total>,
}

impl Room {
    pub(super) fn new(memory: Arc<Total>) -> Self {
        let places = Arc::new(Semaphore::new(MAX_KEPT));
        Room { places, memory }
    }

    fn take(&self) -> Option<(OwnedSemaphorePermit, Reservation)> {
        let mut memory = Reservation::new(&self.memory);
        memory.resize(KEPT_BYTES).ok()?;
        Some((self.places.clone().try_acquire_owned().ok()?, memory))
    }
}

/// A connection, with what the client must know of it.
pub(crate) struct Link {
    stream: Stream,
    /// Whether its requests go to the proxy itself, and not through a tunnel.
    is_forwarded: bool,
    /// Whether it must be closed after its first request, for want of room.
    is_transient: bool,
    _place: Option<(OwnedSemaphorePermit, Reservation)>,
}

/// Whether a connection has carried a response. hyper attaches this to its responses and errors.
#[derive(Clone, Default)]
pub(super) struct HasAnswered(pub(super) Arc<AtomicBool>);

impl Connector {
    async fn connect(self, uri: Uri) -> Result<Link, BoxError> {
        let is_forwarded = self.proxy.is_some() && uri.scheme() != Some(&Scheme::HTTPS);
        let stream = match &self.proxy {
            Some(proxy) => self.through(proxy, uri, is_forwarded).await?,
            None => {
                HttpsConnector::from((tcp(self.resolver), self.tls))
                    .call(uri)
                    .await?
            }
        };
        let place = self.room.as_ref().and_then(Room::take);
        Ok(Link {
            stream,
            is_forwarded,
            is_transient: self.room.is_some() && place.is_none(),
            _place: place,
        })
    }

    async fn through(
        &self,
        proxy: &Proxy,
        uri: Uri,
        is_forwarded: bool,
    ) -> Result<Stream, BoxError> {
        self.resolver.screen(uri.host().unwrap_or_default()).await?;
        let mut to_proxy = tcp(Resolver::for_operator());
        if is_forwarded {
            return Ok(Stream::Http(to_proxy.call(proxy.uri.clone()).await?));
        }
        let mut tunnel = Tunnel::new(proxy.uri.clone(), to_proxy);
        if let Some(value) = &proxy.authorization {
            tunnel = tunnel.with_auth(value.clone());
        }
        HttpsConnector::from((tunnel, self.tls.clone()))
            .call(uri)
            .await
    }
}

fn tcp(resolver: Resolver) -> HttpConnector<Resolver> {
    let mut tcp = HttpConnector::new_with_resolver(resolver);
    tcp.enforce_http(false);
    tcp.set_nodelay(true);
    // This is shared out among a name's addresses, so that each is tried.
    tcp.set_connect_timeout(Some(CONNECT_TIMEOUT));
    // A stream of events can be silent for hours, so on HTTP/1.1 only this notices a dead peer.
    tcp.set_keepalive(Some(Duration::from_secs(15)));
    tcp
}

impl Service<Uri> for Connector {
    type Response = Link;
    type Error = BoxError;
    type Future = BoxFuture<'static, Result<Link, BoxError>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), BoxError>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, uri: Uri) -> Self::Future {
        let connecting = tokio::time::timeout(CONNECT_TIMEOUT, self.clone().connect(uri));
        Box::pin(async { connecting.await? })
    }
}

impl Connection for Link {
    fn connected(&self) -> Connected {
        let connected = self.stream.connected().proxy(self.is_forwarded);
        if self.is_transient {
            connected.poison();
        }
        connected.extra(HasAnswered::default())
    }
}

type Polled<T> = Poll<io::Result<T>>;

impl Read for Link {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: ReadBufCursor<'_>,
    ) -> Polled<()> {
        Pin::new(&mut self.stream).poll_read(cx, buf)
    }
}

impl Write for Link {
    fn poll_write(mut self: Pin<&mut Self>, cx: &mut Context<'_>, buf: &[u8]) -> Polled<usize> {
        Pin::new(&mut self.stream).poll_write(cx, buf)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bufs: &[io::IoSlice<'_>],
    ) -> Polled<usize> {
        Pin::new(&mut self.stream).poll_write_vectored(cx, bufs)
    }

    fn is_write_vectored(&self) -> bool {
        self.stream.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Polled<()> {
        Pin::new(&mut self.stream).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Polled<()> {
        Pin::new(&mut self.stream).poll_shutdown(cx)
    }
}
