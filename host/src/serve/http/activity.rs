//! Notes whether a connection is waiting for its client, and since when.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll};
use std::time::{Duration, Instant};

use axum::body::{Body, HttpBody};
use futures_util::{StreamExt, stream};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;

use crate::util::lock;

/// Whose turn it is on a connection.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Turn {
    /// The server is working on a request.
    Server,
    /// The client is yet to send a request, or the rest of one.
    Sending,
    /// The client is yet to take what it has been sent.
    Taking,
}

/// Clones are cheap, and stand for the same connection.
#[derive(Clone)]
pub(super) struct Activity(Arc<Mutex<(Turn, Instant)>>);

impl Activity {
    pub(super) fn new() -> Self {
        Activity(Arc::new(Mutex::new((Turn::Sending, Instant::now()))))
    }

    /// Whose turn it is, and how long that has lasted without progress.
    pub(super) fn turn(&self, now: Instant) -> (Turn, Duration) {
        let (turn, since) = *lock(&self.0);
        (turn, now.saturating_duration_since(since))
    }

    pub(super) fn pass_to(&self, turn: Turn) {
        let mut current = lock(&self.0);
        if current.0 != turn {
            *current = (turn, Instant::now());
        }
    }

    /// While a handler waits for more of `body`, it is the client's turn.
    pub(super) fn watch_body(&self, body: Body) -> Body {
        if body.is_end_stream() {
            return body;
        }
        let (activity, mut chunks) = (self.clone(), body.into_data_stream());
        Body::from_stream(stream::poll_fn(move |context| {
            let chunk = chunks.poll_next_unpin(context);
            activity.pass_to(if chunk.is_ready() {
                Turn::Server
            } else {
                Turn::Sending
            });
            chunk
        }))
    }

    fn note_write<T>(&self, written: Poll<T>) -> Poll<T> {
        if written.is_pending() {
            self.pass_to(Turn::Taking);
        } else {
            let mut current = lock(&self.0);
            if current.0 != Turn::Server {
                *current = (Turn::Sending, Instant::now());
            }
        }
        written
    }
}

/// A stream whose writes are noted.
pub(super) struct Watched(pub(super) TcpStream, pub(super) Activity);

impl AsyncRead for Watched {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_read(context, buffer)
    }
}

impl AsyncWrite for Watched {
    fn poll_write(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(context, &[IoSlice::new(bytes)])
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        let written = Pin::new(&mut self.0).poll_write_vectored(context, slices);
        self.1.note_write(written)
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_shutdown(context)
    }
}
