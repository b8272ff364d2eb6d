//! Accepts connections, and closes those that keep the server waiting. `axum::serve` would wait
//! for a client for ever.

use std::collections::HashMap;
use std::io;
use std::pin::pin;
use std::time::{Duration, Instant};

use axum::Router;
use axum::body::Body;
use futures_util::FutureExt;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use rustix::process::{Resource, getrlimit};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::{AbortHandle, Id, JoinSet};
use tokio::time::{interval, sleep, timeout};
use tokio_rustls::TlsAcceptor;
use tokio_util::sync::CancellationToken;
use tower_service::Service;

use super::Tls;
use super::activity::{Activity, Turn, Watched};
use crate::Reservation;
use crate::serve::state::State;

/// What the kernel holds for us to accept. It lowers this to its own limit.
const BACKLOG: i32 = 4096;
/// It also ends a connection that is idle.
const HEADER_TIMEOUT: Duration = Duration::from_secs(30);
/// How long a client may take nothing of a response.
const WRITE_TIMEOUT: Duration = Duration::from_secs(30);
/// During a shutdown, how long a client may keep the server waiting.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(2);
/// How long transfers that are making progress may outlast the last call.
const TRANSFER_GRACE: Duration = Duration::from_secs(30);
const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);
const SWEEP: Duration = Duration::from_millis(500);

/// The size of hyper's buffer for reading, and so the limit on a request's headers.
const BUFFER: usize = 32 << 10;
/// What a connection can hold: its buffers, its task and a small response.
const CONNECTION_BYTES: usize = 2 * BUFFER;
/// These are outside the total of memory, so that a full server still answers for its health.
const FREE_CONNECTIONS: usize = 512;
/// The others may take this part of that total.
const SHARE: u64 = 4;

#[derive(Default)]
struct Connections {
    bytes_each: usize,
    tasks: JoinSet<()>,
    open: HashMap<Id, (Activity, AbortHandle)>,
}

/// Returns when the server is draining, and the requests that had begun have ended.
pub(super) async fn serve(
    listener: std::net::TcpListener,
    routes: Router,
    tls: Option<Tls>,
    state: &State,
) -> io::Result<()> {
    rustix::net::listen(&listener, BACKLOG)?;
    listener.set_nonblocking(true)?;
    let mut listener = TcpListener::from_std(listener)?;
    let draining = &state.admission.draining;
    // TLS has buffers of its own.
    let bytes_each = CONNECTION_BYTES * if tls.is_some() { 2 } else { 1 };
    let mut connections = Connections {
        bytes_each,
        ..Connections::default()
    };
    let mut memory = state.host.reserve(0).map_err(io::Error::other)?;
    let mut sweep = interval(SWEEP);
    // Guests and volumes need descriptors too.
    let most_files = getrlimit(Resource::Nofile)
        .current
        .map_or(usize::MAX, |files| files as usize / 2);
    loop {
        tokio::select! {
            // axum's `accept` waits out errors, such as having no descriptor left.
            (stream, _) = axum::serve::Listener::accept(&mut listener) => {
                let settings = state.catalog.get().settings.clone();
                let counted = settings.memory / SHARE / bytes_each as u64;
                let most = most_files.min(FREE_CONNECTIONS + counted as usize);
                let most = most.min(settings.max_connections.unwrap_or(most));
                if connections.make_room(most, &mut memory) {
                    let tls = tls.as_ref().map(Tls::acceptor);
                    connections.open(stream, tls, routes.clone(), draining.clone());
                } else {
                    state.metrics.count_busy();
                }
            }
            _ = sweep.tick() => {
                connections.close_if(|turn, waited| turn == Turn::Taking && waited > WRITE_TIMEOUT);
                _ = memory.resize(connections.counted_bytes(0));
            }
            () = draining.cancelled() => break,
        }
    }
    drop(listener);

    let mut grace = pin!(state.admission.idle().then(|()| sleep(TRANSFER_GRACE)));
    loop {
        tokio::select! {
            ended = connections.tasks.join_next() => if ended.is_none() { return Ok(()) },
            _ = sweep.tick() => {
                connections.close_if(|turn, waited| turn != Turn::Server && waited > DRAIN_TIMEOUT);
            }
            () = &mut grace => return Ok(()),
        }
    }
}

impl Connections {
    /// What those that are open count for, with `more` of them.
    fn counted_bytes(&self, more: usize) -> usize {
        (self.open.len() + more).saturating_sub(FREE_CONNECTIONS) * self.bytes_each
    }

    fn open(
        &mut self,
        stream: TcpStream,
        tls: Option<TlsAcceptor>,
        routes: Router,
        draining: CancellationToken,
    ) {
        _ = stream.set_nodelay(true);
        let activity = Activity::new();
        let (stream, own) = (Watched(stream, activity.clone()), activity.clone());
        let task = match tls {
            None => self.tasks.spawn(converse(stream, own, routes, draining)),
            Some(tls) => self.tasks.spawn(async move {
                let handshake = tls.accept_with(stream, |connection| {
                    connection.set_buffer_limit(Some(BUFFER))
                });
                if let Ok(Ok(stream)) = timeout(HANDSHAKE_TIMEOUT, handshake).await {
                    converse(stream, own, routes, draining).await;
                }
            }),
        };
        self.open.insert(task.id(), (activity, task));
    }

    /// Finds room for one more, if need be by closing the connection that has waited longest for
    /// its client. There is no room only if the server is working for every one of them.
    fn make_room(&mut self, most: usize, memory: &mut Reservation) -> bool {
        self.forget_ended();
        if self.open.len() < most && memory.resize(self.counted_bytes(1)).is_ok() {
            return true;
        }
        let now = Instant::now();
        let waits = self
            .open
            .iter()
            .map(|(id, (activity, _))| (*id, activity.turn(now)));
        let waits = waits.filter(|(_, (turn, _))| *turn != Turn::Server);
        let longest = waits.max_by_key(|(_, (_, waited))| *waited);
        let closed = longest.and_then(|(id, _)| self.open.remove(&id));
        closed.map(|(_, task)| task.abort()).is_some()
    }

    fn close_if(&mut self, is_late: impl Fn(Turn, Duration) -> bool) {
        let now = Instant::now();
        for (activity, task) in self.open.values() {
            let (turn, waited) = activity.turn(now);
            if is_late(turn, waited) {
                task.abort();
            }
        }
        self.forget_ended();
    }

    fn forget_ended(&mut self) {
        while let Some(ended) = self.tasks.try_join_next_with_id() {
            self.open
                .remove(&ended.map_or_else(|error| error.id(), |(id, ())| id));
        }
    }
}

async fn converse(
    stream: impl AsyncRead + AsyncWrite + Unpin,
    activity: Activity,
    routes: Router,
    draining: CancellationToken,
) {
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new())
        .header_read_timeout(HEADER_TIMEOUT)
        .max_buf_size(BUFFER);

    let service = service_fn(move |request: http::Request<_>| {
        let activity = activity.clone();
        activity.pass_to(Turn::Server);
        let request = request.map(|body| activity.watch_body(Body::new(body)));
        let response = routes.clone().call(request);
        response.inspect(move |_| activity.pass_to(Turn::Sending))
    });
    let mut connection = pin!(http.serve_connection(TokioIo::new(stream), service));
    if draining
        .run_until_cancelled(&mut connection)
        .await
        .is_none()
    {
        connection.as_mut().graceful_shutdown();
        _ = connection.await;
    }
}
