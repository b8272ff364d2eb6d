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
use tower_service::Service;

use super::resolver::Resolver;
use super::{BoxError, Proxy};
use crate::util::BoxFuture;

/// This covers the name's lookup, the proxy's tunnel and the TLS handshake too.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);

type Stream = MaybeHttpsStream<TokioIo<TcpStream>>;

#[derive(Clone)]
pub(crate) struct Connector {
    pub(super) tls: Arc<ClientConfig>,
    pub(super) resolver: Resolver,
    pub(super) proxy: Option<Arc<Proxy>>,
}

/// A connection, with what the client must know of it.
pub(crate) struct Link {
    stream: Stream,
    /// Whether its requests go to the proxy itself, and not through a tunnel.
    is_forwarded: bool,
}

/// Whether a connection has carried a response. hyper attaches this to its responses and errors.
#[derive(Clone, Default)]
pub(super) struct HasAnswered(pub(super) Arc<AtomicBool>);

impl Connector {
    async fn connect(self, uri: Uri) -> Result<Link, BoxError> {
        let is_forwarded = self.proxy.is_some() && uri.scheme() != Some(&Scheme::HTTPS);
        let Some(proxy) = &self.proxy else {
            let stream = HttpsConnector::from((tcp(self.resolver), self.tls))
                .call(uri)
                .await?;
            return Ok(Link {
                stream,
                is_forwarded,
            });
        };
        self.resolver.screen(uri.host().unwrap_or_default()).await?;
        // The operator named the proxy, so it may be at any address.
        let mut to_proxy = tcp(self.resolver.unrestricted());
        let stream = if is_forwarded {
            Stream::Http(to_proxy.call(proxy.uri.clone()).await?)
        } else {
            let tunnel = Tunnel::new(proxy.uri.clone(), to_proxy);
            let tunnel = proxy
                .authorization
                .iter()
                .cloned()
                .fold(tunnel, Tunnel::with_auth);
            HttpsConnector::from((tunnel, self.tls)).call(uri).await?
        };
        Ok(Link {
            stream,
            is_forwarded,
        })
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
