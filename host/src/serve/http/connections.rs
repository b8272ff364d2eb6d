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
use tokio::net::{TcpListener, TcpStream};
use tokio::task::{AbortHandle, Id, JoinSet};
use tokio::time::{interval, sleep};
use tokio_util::sync::CancellationToken;
use tower_service::Service;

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
    tasks: JoinSet<()>,
    open: HashMap<Id, (Activity, AbortHandle)>,
}

/// Returns when the server is draining, and the requests that had begun have ended.
pub(super) async fn serve(
    listener: std::net::TcpListener,
    routes: Router,
    state: &State,
) -> io::Result<()> {
    rustix::net::listen(&listener, BACKLOG)?;
    listener.set_nonblocking(true)?;
    let mut listener = TcpListener::from_std(listener)?;
    let draining = &state.admission.draining;
    let mut connections = Connections::default();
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
                let counted = state.catalog.get().settings.memory / SHARE / CONNECTION_BYTES as u64;
                let most = most_files.min(FREE_CONNECTIONS + counted as usize);
                if connections.make_room(most, &mut memory) {
                    connections.open(stream, routes.clone(), draining.clone());
                } else {
                    state.metrics.count_busy();
                }
            }
            _ = sweep.tick() => {
                connections.close_if(|turn, waited| turn == Turn::Taking && waited > WRITE_TIMEOUT);
                _ = memory.resize(counted_bytes(connections.open.len()));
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

fn counted_bytes(connections: usize) -> usize {
    connections.saturating_sub(FREE_CONNECTIONS) * CONNECTION_BYTES
}

impl Connections {
    fn open(&mut self, stream: TcpStream, routes: Router, draining: CancellationToken) {
        let activity = Activity::new();
        let stream = Watched(stream, activity.clone());
        let task = self.tasks.spawn(converse(stream, routes, draining));
        self.open.insert(task.id(), (activity, task));
    }

    /// Finds room for one more, if need be by closing the connection that has waited longest for
    /// its client. There is no room only if the server is working for every one of them.
    fn make_room(&mut self, most: usize, memory: &mut Reservation) -> bool {
        self.forget_ended();
        if self.open.len() < most && memory.resize(counted_bytes(self.open.len() + 1)).is_ok() {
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

async fn converse(stream: Watched, routes: Router, draining: CancellationToken) {
    _ = stream.0.set_nodelay(true);
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new())
        .header_read_timeout(HEADER_TIMEOUT)
        .max_buf_size(BUFFER);
    let activity = stream.1.clone();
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
