//! The MCP server. `docs/serving.md` says how it behaves.
//!
//! The server uses only the library's public API and the helpers in `util`, so an embedder could
//! have written it. The example `outside-server` compiles it that way.
//!
//! Four groups of modules share its [`State`]:
//!
//! - `reload` keeps the `catalog` up to date with the configuration. It starts a task for each
//!   of the `packages` and `upstreams`, and `upkeep` looks after the state directory.
//! - `mcp` answers MCP's requests, which arrive on `stdio` or under `http`, through `message`.
//!   `calls` runs a tool, in the version that `versions` picks for the session, and `results`
//!   presents the outcome to the model. `served` lists a package's tools, with `names` and
//!   `schemas` that every client takes.
//! - `tokens` and `oauth` give each request an `identity`, which limits its sessions and the packages on
//!   its `gateways`. `admission` and `shares` decide when its calls run.
//! - `log`, `records`, `steps`, `telemetry`, `metrics` and `health` tell the operator what happened.

mod admission;
mod calls;
mod catalog;
mod cursors;
mod gateways;
mod health;
mod http;
mod identity;
mod log;
mod mcp;
mod message;
mod metrics;
mod names;
mod oauth;
mod packages;
mod records;
mod reload;
mod resources;
mod results;
mod review;
mod schemas;
mod served;
mod shares;
mod state;
mod stdio;
mod steps;
mod surrogates;
mod telemetry;
mod tokens;
mod upkeep;
mod upstreams;
mod versions;

use std::fmt;
use std::net::TcpListener;
use std::sync::Arc;
use std::time::Duration;

use rmcp::ServiceExt;
use rmcp::service::ServerInitializeError;
use serde_json::json;
use tokio::sync::oneshot;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use crate::{Config, Error, Host, Limits, Package, Session};
use log::Log;
use reload::{Configure, Reloader, Transport};
use state::State;

/// By then, every call that was running has ended.
const DRAIN: Duration = Limits::MAX_TIMEOUT.saturating_add(Duration::from_secs(5));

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
    log: Box<log::Write>,
}

impl Server {
    /// `configure` is asked twice a second, on a blocking thread. When what it gives
    /// changes, or a package's files do, the server follows. While it panics, the server refuses
    /// every request.
    ///
    /// While it runs, its totals of memory, disk and sessions bind every call on `host`,
    /// so give each server a host of its own.
    pub fn new(
        host: Host,
        configure: impl Fn() -> Result<Config, Error> + Send + Sync + 'static,
    ) -> Self {
        Server {
            host,
            configure: Arc::new(configure),
            session: None,
            log: Box::new(|_| {}),
        }
    }

    /// Looks for what would trouble clients if `package` were served, and gives the warnings.
    ///
    /// # Errors
    ///
    /// Fails if the package cannot list its tools, or if one of their schemas is not valid. A
    /// server would list such a schema without its invalid parts.
    pub async fn check(package: &Package) -> Result<Vec<String>, Error> {
        served::with_tools(package.clone(), review::review).await
    }

    /// Says what would keep a server with `config` from starting over HTTP, such as a token or a certificate
    /// that cannot be read.
    pub async fn check_config(config: &Config) -> Vec<String> {
        let mut faults = tokens::Tokens::new(config.serve(), false).await.faults;
        if let Some(tls) = &config.serve().tls {
            faults.extend(
                http::Tls::check(tls.clone())
                    .await
                    .err()
                    .map(|error| error.to_string()),
            );
        }
        faults
    }

    /// Sets the session on stdio and at `/mcp`, in place of the one named `default`.
    pub fn session(mut self, session: Session) -> Self {
        self.session = Some(session);
        self
    }

    /// Gives `log` a line of JSON for each call, and for each change.
    ///
    /// `log` runs on a thread of its own, and may block. If it falls 4 MiB behind, further lines
    /// are dropped and counted.
    pub fn log(mut self, log: impl Fn(&str) + Send + Sync + 'static) -> Self {
        self.log = Box::new(log);
        self
    }

    /// Serves one client on stdin and stdout. It returns when the client leaves, or
    /// when `stop` has come and the running calls have ended.
    ///
    /// # Errors
    ///
    /// Fails if the first configuration has a mistake, or if the handshake fails.
    pub async fn stdio(self, stop: impl Future<Output = ()>) -> Result<(), Error> {
        let (state, _tasks) = self.start(Transport::Stdio).await?;
        let handler = mcp::Handler::stdio(state.clone());
        let ended = CancellationToken::new();
        let serve = async {
            let stdio = stdio::Stdio::new(state.clone())?;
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
            state.admission.idle().await;
            ended.cancel();
            std::future::pending().await
        };
        let result = tokio::select! {
            result = serve => result,
            never = drain => never,
        };
        state.flush().await;
        result
    }

    /// Serves the routes of `docs/routes.md`. It returns when `stop` has come and the
    /// running requests have ended.
    ///
    /// # Errors
    ///
    /// Fails if the first configuration has a mistake or a token that cannot be used. Off
    /// loopback, it also fails unless there is a token.
    pub async fn http(
        self,
        listener: TcpListener,
        stop: impl Future<Output = ()>,
    ) -> Result<(), Error> {
        let failed = |error| Error::Serve(format!("cannot listen: {error}"));
        let address = listener.local_addr().map_err(failed)?;
        let loopback = address.ip().to_canonical().is_loopback();
        let (state, mut tasks) = self.start(Transport::Http { loopback }).await?;
        // The first check comes before any request, so that `/readyz` never has to guess.
        let (checked, first_check) = oneshot::channel::<()>();
        let mut checked = Some(checked);
        let checked = move || drop(checked.take());
        tasks.spawn(upkeep::probe(
            state.host.clone(),
            state.health.clone(),
            checked,
        ));
        _ = first_check.await;
        let tls = http::Tls::start(&state, &mut tasks).await?;
        let scheme = if tls.is_some() { "https" } else { "http" };
        state
            .log
            .event("listening", json!({"url": format!("{scheme}://{address}")}));
        let drain = async {
            stop.await;
            state.drain();
            tokio::time::sleep(DRAIN).await;
        };
        let result = tokio::select! {
            result = http::serve(state.clone(), listener, tls) => result.map_err(failed),
            () = drain => Ok(()),
        };
        state.flush().await;
        result
    }

    /// The background tasks end when their set is dropped.
    async fn start(self, transport: Transport) -> Result<(Arc<State>, JoinSet<()>), Error> {
        let Server {
            host,
            configure,
            session,
            log,
        } = self;
        let session = session.map_or_else(|| host.session("default"), Ok)?;
        let log = Log::start(log)
            .map_err(|error| Error::Serve(format!("the log cannot start: {error}")))?;
        let state = Arc::new(State::new(host.clone(), session, log.clone()));
        let reloader = Reloader::start(
            host.clone(),
            state.catalog.clone(),
            log.clone(),
            configure,
            transport,
        );
        let mut tasks = JoinSet::new();
        tasks.spawn(reloader.await?.follow(state.health.clone()));
        tasks.spawn(upkeep::recount(host.clone(), state.health.clone()));
        tasks.spawn(upkeep::expire(host, log, state.health.clone()));
        Ok((state, tasks))
    }
}

impl fmt::Debug for Server {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Server").finish_non_exhaustive()
    }
}
