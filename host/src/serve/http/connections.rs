//! Accepts connections. `axum::serve` would wait for a request's headers for ever.

use std::io;
use std::pin::pin;
use std::time::Duration;

use axum::Router;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;
use tower_service::Service;

/// What the kernel holds for us to accept. It lowers this to its own limit.
const BACKLOG: i32 = 4096;
/// It also ends a connection that is idle.
const HEADER_TIMEOUT: Duration = Duration::from_secs(30);

/// Returns when `draining` has come, and the requests that had begun have ended.
pub(super) async fn serve(
    listener: std::net::TcpListener,
    routes: Router,
    draining: CancellationToken,
) -> io::Result<()> {
    rustix::net::listen(&listener, BACKLOG)?;
    listener.set_nonblocking(true)?;
    let (mut listener, mut open) = (TcpListener::from_std(listener)?, JoinSet::new());
    // axum's `accept` waits out errors, such as having no descriptor left.
    while let Some((stream, _)) = draining
        .run_until_cancelled(axum::serve::Listener::accept(&mut listener))
        .await
    {
        while open.try_join_next().is_some() {}
        open.spawn(converse(stream, routes.clone(), draining.clone()));
    }
    drop(listener);
    while open.join_next().await.is_some() {}
    Ok(())
}

async fn converse(stream: TcpStream, routes: Router, draining: CancellationToken) {
    _ = stream.set_nodelay(true);
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new())
        .header_read_timeout(HEADER_TIMEOUT);
    let service = service_fn(move |request| routes.clone().call(request));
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
