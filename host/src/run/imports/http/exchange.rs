//! One request in flight: its two bodies, and the account that is given of it.

use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::task::{Context, Poll, ready};
use std::time::Duration;

use bytes::Bytes;
use http::{Method, StatusCode};
use http_body_util::{Either, Full};
use hyper::body::{Body, Frame, Incoming, SizeHint};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::{Instant, Sleep, sleep};
use wasmtime_wasi_http::{Error, WasiBody};
use witling_protocol::origin::Origin;

use crate::context::CallContext;
use crate::net::root_cause;
use crate::types::{Event, Level};

/// A body from the network, or a canned one.
pub(super) type Received = Either<Incoming, Full<Bytes>>;

type Polled = Poll<Option<Result<Frame<Bytes>, Error>>>;

/// Traces the request when it is dropped, however that comes about.
pub(super) struct Exchange {
    context: Arc<CallContext>,
    method: Method,
    origin: String,
    started: Instant,
    status: Option<u16>,
    error: Option<String>,
    sent: Arc<AtomicU64>,
    received: u64,
    permits: Vec<OwnedSemaphorePermit>,
}

impl Exchange {
    pub(super) fn new(context: Arc<CallContext>, method: &Method, origin: Option<&Origin>) -> Self {
        Exchange {
            context,
            method: method.clone(),
            origin: origin.map_or_else(|| "an invalid origin".into(), Origin::to_string),
            started: Instant::now(),
            status: None,
            error: None,
            sent: Arc::default(),
            received: 0,
            permits: Vec::new(),
        }
    }

    pub(super) fn context(&self) -> &Arc<CallContext> {
        &self.context
    }

    pub(super) fn hold(&mut self, permit: OwnedSemaphorePermit) {
        self.permits.push(permit);
    }

    pub(super) fn answered(&mut self, status: StatusCode) {
        self.status = Some(status.as_u16());
    }

    pub(super) fn fail(&mut self, why: String) {
        let message = format!("the request to {} failed: {why}", self.origin);
        self.context.logs.push(Level::Warn, message);
        self.error = Some(why);
    }
}

impl Drop for Exchange {
    fn drop(&mut self) {
        let Some(trace) = &self.context.trace else {
            return;
        };
        let abandoned = self.status.is_none().then_some("the guest stopped waiting");
        trace(&Event::Request {
            depth: self.context.depth,
            within: self.context.within,
            method: self.method.as_str(),
            origin: &self.origin,
            status: self.status,
            error: self.error.as_deref().or(abandoned),
            sent: self.sent.load(Relaxed),
            received: self.received,
            elapsed: self.started.elapsed(),
        });
    }
}

fn data_len(frame: &Frame<Bytes>) -> u64 {
    frame.data_ref().map_or(0, |data| data.len() as u64)
}

/// The body of a request.
pub(super) struct Upload {
    body: WasiBody,
    sent: Arc<AtomicU64>,
    call: Arc<Semaphore>,
}

impl Upload {
    /// `call` is closed once the guest is gone.
    pub(super) fn new(body: WasiBody, exchange: &Exchange, call: Arc<Semaphore>) -> Self {
        let sent = exchange.sent.clone();
        Upload { body, sent, call }
    }
}

impl Body for Upload {
    type Data = Bytes;
    type Error = Error;

    fn poll_frame(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Polled {
        let frame = ready!(Pin::new(&mut self.body).poll_frame(cx));
        match &frame {
            Some(Ok(frame)) => _ = self.sent.fetch_add(data_len(frame), Relaxed),
            // Wasmtime would end the body of a stopped guest as if it were whole.
            None if self.call.is_closed() => {
                return Poll::Ready(Some(Err(Error::ConnectionTerminated)));
            }
            _ => {}
        }
        Poll::Ready(frame)
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}

/// The body of a response.
pub(super) struct Download {
    body: Received,
    /// None once the body has ended, even if the guest keeps its handle.
    exchange: Option<Exchange>,
    between_bytes: Option<Duration>,
    waiting: Option<Pin<Box<Sleep>>>,
}

impl Download {
    pub(super) fn new(body: Received, exchange: Exchange, between_bytes: Option<Duration>) -> Self {
        Download {
            body,
            exchange: Some(exchange),
            between_bytes,
            waiting: None,
        }
    }

    fn fail(&mut self, why: String, code: Error) -> Polled {
        if let Some(mut exchange) = self.exchange.take() {
            exchange.fail(why);
        }
        Poll::Ready(Some(Err(code)))
    }
}

impl Body for Download {
    type Data = Bytes;
    type Error = Error;

    fn poll_frame(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Polled {
        match Pin::new(&mut self.body).poll_frame(cx) {
            Poll::Ready(Some(Ok(frame))) => {
                self.waiting = None;
                if let Some(exchange) = &mut self.exchange {
                    exchange.received += data_len(&frame);
                }
                Poll::Ready(Some(Ok(frame)))
            }
            Poll::Ready(Some(Err(error))) => self.fail(
                root_cause(&*error).to_string(),
                Error::HttpResponseIncomplete,
            ),
            Poll::Ready(None) => {
                self.exchange = None;
                Poll::Ready(None)
            }
            Poll::Pending => {
                let Some(patience) = self.between_bytes else {
                    return Poll::Pending;
                };
                let waiting = self
                    .waiting
                    .get_or_insert_with(|| Box::pin(sleep(patience)));
                ready!(waiting.as_mut().poll(cx));
                self.fail("its body stalled".into(), Error::ConnectionReadTimeout)
            }
        }
    }
}
