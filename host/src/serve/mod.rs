//! The MCP server. `docs/serving.md` says how it behaves.
//!
//! `reload` keeps a `Catalog` of `Offer`s up to date, through `packages` and `upstreams`.
//! `mcp` answers requests from it, on stdio or under `http`, through `calls` and `results`.

mod calls;
mod catalog;
mod http;
mod mcp;
mod metrics;
mod names;
mod offer;
mod packages;
mod records;
mod reload;
mod resources;
mod results;
mod schemas;
mod surrogates;
mod upkeep;
mod upstreams;
mod versions;

use std::fmt;
use std::hash::{BuildHasher, RandomState};
use std::net::TcpListener;
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use rmcp::ServiceExt;
use rmcp::service::ServerInitializeError;
use serde::Serialize;
use serde_json::json;
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::serialize::milliseconds;
use crate::{Config, Error, Host, Session, limits};
use catalog::Catalog;

/// By then, every call that was running has ended.
const DRAIN: Duration = limits::MAX_TIMEOUT.saturating_add(Duration::from_secs(5));

type Configure = dyn Fn() -> Result<Config, Error> + Send + Sync;
type Log = dyn Fn(&str) + Send + Sync;

/// Serves the packages of a [`Config`] to MCP clients.
///
/// ```no_run
/// use witling::{Config, Host, Server};
///
/// # async fn serve() -> Result<(), witling::Error> {
/// let read = || Config::load("witling.toml");
/// let host = read()?.configure(Host::builder()).build()?;
/// Server::new(host, read).stdio(std::future::pending()).await
/// # }
/// ```
#[must_use = "a server does nothing until it is given a transport"]
pub struct Server {
    host: Host,
    configure: Arc<Configure>,
    session: Option<Session>,
    log: Box<Log>,
}

impl Server {
    /// `configure` is asked twice a second, on a blocking thread. When what it gives
    /// changes, or a package's files do, the server follows.
    ///
    /// While it runs, its totals of memory, disk and sessions bind every call on `host`,
    /// so give each server a host of its own.
    pub fn new(
        host: Host,
        configure: impl Fn() -> Result<Config, Error> + Send + Sync + 'static,
    ) -> Self {
        Server { host, configure: Arc::new(configure), session: None, log: Box::new(|_| {}) }
    }

    /// Sets the session on stdio and at `/mcp`, in place of the one named `default`.
    pub fn session(mut self, session: Session) -> Self {
        self.session = Some(session);
        self
    }

    /// Gives `log` a line of JSON for each call, and for each change.
    pub fn log(mut self, log: impl Fn(&str) + Send + Sync + 'static) -> Self {
        self.log = Box::new(log);
        self
    }

    /// Serves one client on stdin and stdout. It returns when the client leaves, or
    /// when `stop` has come and the running calls have ended.
    pub async fn stdio(self, stop: impl Future<Output = ()>) -> Result<(), Error> {
        let (state, _chores) = self.start(Transport::Stdio).await?;
        let handler = mcp::Handler::stdio(state.clone());
        let ended = CancellationToken::new();
        let serve = async {
            let stdio = (surrogates::mended_stdin(), tokio::io::stdout());
            match handler.serve_with_ct(stdio, ended.clone()).await {
                Ok(service) => _ = service.waiting().await,
                Err(
                    ServerInitializeError::ConnectionClosed(_) | ServerInitializeError::Cancelled,
                ) => {}
                Err(error) => return Err(Error::Serve(format!("the handshake failed: {error}"))),
            }
            Ok(())
        };
        let drain = async {
            stop.await;
            state.drain();
            state.running.wait().await;
            ended.cancel();
            std::future::pending().await
        };
        tokio::select! {
            result = serve => result,
            never = drain => never,
        }
    }

    /// Serves the routes of `docs/routes.md`. It returns when `stop` has come and the
    /// running requests have ended. Off loopback, it fails unless there is a token.
    pub async fn http(
        self,
        listener: TcpListener,
        stop: impl Future<Output = ()>,
    ) -> Result<(), Error> {
        let failed = |error| Error::Serve(format!("cannot listen: {error}"));
        let address = listener.local_addr().map_err(failed)?;
        let loopback = address.ip().to_canonical().is_loopback();
        let (state, _chores) = self.start(Transport::Http { loopback }).await?;
        state.note("listening", json!({"url": format!("http://{address}")}));
        let drain = async {
            stop.await;
            state.drain();
            tokio::time::sleep(DRAIN).await;
        };
        tokio::select! {
            result = http::serve(state.clone(), listener) => result.map_err(failed),
            () = drain => Ok(()),
        }
    }

    /// The tasks end when their set is dropped.
    async fn start(self, transport: Transport) -> Result<(Arc<State>, JoinSet<()>), Error> {
        let state = Arc::new(State {
            session: self.session.map_or_else(|| self.host.session("default"), Ok)?,
            host: self.host,
            log: self.log,
            transport,
            catalog: watch::Sender::default(),
            listed: watch::Sender::default(),
            versions: versions::Older::default(),
            records: records::Records::default(),
            metrics: metrics::Metrics::new(),
            cancels: Mutex::default(),
            running: TaskTracker::new(),
            draining: CancellationToken::new(),
        });
        let mut chores = JoinSet::new();
        let reloader = reload::Reloader::start(state.clone(), self.configure).await?;
        chores.spawn(reloader.follow());
        chores.spawn(upkeep::measure(state.clone()));
        chores.spawn(upkeep::expire(state.clone()));
        Ok((state, chores))
    }
}

impl fmt::Debug for Server {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Server").finish_non_exhaustive()
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Transport {
    Stdio,
    Http { loopback: bool },
}

/// What a server's requests and chores share.
struct State {
    host: Host,
    /// For a client that names none.
    session: Session,
    log: Box<Log>,
    transport: Transport,
    catalog: watch::Sender<Arc<Catalog>>,
    /// Changes when the tools that clients can list do.
    listed: watch::Sender<()>,
    versions: versions::Older,
    records: records::Records,
    metrics: metrics::Metrics,
    cancels: Mutex<calls::Cancels>,
    /// Has a token for each call that is running or waiting.
    running: TaskTracker,
    draining: CancellationToken,
}

impl State {
    fn note(&self, event: &str, details: impl Serialize) {
        #[derive(Serialize)]
        #[serde(rename_all = "camelCase")]
        struct Line<'a, T> {
            time_ms: u64,
            event: &'a str,
            #[serde(flatten)]
            details: T,
        }
        let time_ms = milliseconds(SystemTime::now());
        if let Ok(line) = serde_json::to_string(&Line { time_ms, event, details }) {
            (self.log)(&line);
        }
    }

    /// What a client is told of `error`. Where the host keeps things goes only to the log.
    fn explain(&self, error: &Error) -> String {
        let Error::State { .. } = error else {
            return error.to_string();
        };
        self.note("state-failed", json!({"message": error.to_string()}));
        "the server cannot use its state directory; its log says why".into()
    }

    fn drain(&self) {
        self.note("draining", json!({"calls": self.running.len()}));
        self.draining.cancel();
        self.running.close();
    }
}

/// Distinct across replicas. Nothing is granted for knowing one.
fn new_id() -> String {
    format!("{:016x}", RandomState::new().hash_one(()))
}
