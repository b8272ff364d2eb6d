//! Sends a request once more, when its connection failed in a way that makes this safe.
//!
//! A connection is kept between calls, and the server may close it at any time. The guest knows
//! nothing of earlier calls, so it should not have to expect that.

use std::collections::VecDeque;
use std::pin::Pin;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use h2::Reason;
use http::{Extensions, Method};
use http_body_util::BodyExt;
use hyper::body::{Body, Frame, SizeHint};
use hyper_util::client::legacy;
use wasmtime_wasi_http::{Error, WasiBody};

use super::connector::HasAnswered;
use super::{BoxError, root_cause};
use crate::util::lock;

/// A request that has sent more of its body than this is not sent again.
const MAX_KEPT: usize = 256 << 10;
/// What keeping a piece of a body costs, beside its bytes.
const PIECE_OVERHEAD: usize = 64;

type Polled = Poll<Option<Result<Frame<Bytes>, Error>>>;

/// Whether a request that failed with `error` may be sent again.
pub(super) fn is_safe(method: &Method, error: &BoxError) -> bool {
    let Some(connection) = error.downcast_ref().and_then(legacy::Error::connect_info) else {
        return false;
    };
    let cause = root_cause(&**error);
    // By RFC 9113, 8.7, the server has not acted on such a stream.
    let was_refused = cause
        .downcast_ref()
        .is_some_and(|error: &h2::Error| match error.reason() {
            Some(Reason::REFUSED_STREAM) => true,
            Some(Reason::NO_ERROR) => error.is_go_away(),
            _ => false,
        });
    let mut extras = Extensions::new();
    connection.get_extras(&mut extras);
    let was_kept = extras
        .get()
        .is_some_and(|HasAnswered(flag)| flag.load(Relaxed));
    let is_malformed = cause.downcast_ref().is_some_and(hyper::Error::is_parse);
    was_refused || (was_kept && method.is_idempotent() && !is_malformed)
}

/// A request's body on its first attempt. Clones share it.
#[derive(Clone)]
pub(super) struct Recording(Arc<Mutex<Option<Replay>>>);

/// The same on its second attempt.
struct Replay {
    sent: VecDeque<Bytes>,
    /// The bytes that `sent` would need. Past the limit it is empty.
    needed: usize,
    rest: WasiBody,
    has_ended: bool,
}

impl Recording {
    pub(super) fn new(rest: WasiBody) -> Self {
        let replay = Replay {
            sent: VecDeque::new(),
            needed: 0,
            rest,
            has_ended: false,
        };
        Recording(Arc::new(Mutex::new(Some(replay))))
    }

    /// Takes the body from the first attempt, if all that it sent was kept.
    pub(super) fn rewind(self) -> Option<WasiBody> {
        let replay = lock(&self.0).take_if(|replay| replay.needed <= MAX_KEPT);
        replay.map(BodyExt::boxed_unsync)
    }
}

impl Body for Recording {
    type Data = Bytes;
    type Error = Error;

    fn poll_frame(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Polled {
        let Some(replay) = &mut *lock(&self.0) else {
            return Poll::Ready(Some(Err(Error::ConnectionTerminated)));
        };
        let frame = ready!(Pin::new(&mut replay.rest).poll_frame(cx));
        match frame.as_ref().map(|frame| frame.as_ref().ok()?.data_ref()) {
            None => replay.has_ended = true,
            Some(Some(data)) => {
                replay.needed = replay.needed.saturating_add(data.len() + PIECE_OVERHEAD);
                replay.sent.push_back(data.clone());
            }
            // Trailers and errors are not played again.
            Some(None) => replay.needed = usize::MAX,
        }
        if replay.needed > MAX_KEPT {
            replay.sent.clear();
        }
        Poll::Ready(frame)
    }

    fn is_end_stream(&self) -> bool {
        lock(&self.0)
            .as_ref()
            .is_some_and(|replay| replay.rest.is_end_stream())
    }

    fn size_hint(&self) -> SizeHint {
        lock(&self.0)
            .as_ref()
            .map(|replay| replay.rest.size_hint())
            .unwrap_or_default()
    }
}

impl Body for Replay {
    type Data = Bytes;
    type Error = Error;

    fn poll_frame(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Polled {
        match self.sent.pop_front() {
            Some(data) => Poll::Ready(Some(Ok(Frame::data(data)))),
            None if self.has_ended => Poll::Ready(None),
            None => Pin::new(&mut self.rest).poll_frame(cx),
        }
    }

    fn is_end_stream(&self) -> bool {
        self.sent.is_empty() && (self.has_ended || self.rest.is_end_stream())
    }
}
