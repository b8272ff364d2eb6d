//! A connection to an MCP server behind the gateway.
//!
//! rmcp speaks the protocol, to a child process or over the `transport` for HTTP. `results` turns
//! what the server answers into an outcome.

mod failure;
mod results;
mod transport;

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;
use std::{env, fmt};

use http::HeaderValue;
use rmcp::model::{
    CallToolRequest, CallToolRequestParams, CallToolResult, CancelledNotificationParam,
    ClientRequest, JsonObject, ProtocolVersion, RequestId, ServerResult,
};
use rmcp::service::{ClientLifecycleMode, ClientServiceExt, PeerRequestOptions, RunningService};
use rmcp::transport::TokioChildProcess;
use rmcp::{Peer, RoleClient, ServiceError};
use tokio::process::Command;

use super::{Address, Upstream};
use crate::api::Host;
use crate::context::GatewayRequest;
use crate::types::{Error, Level, Outcome, Tool};
use crate::util::lock;
use failure::Failure;

/// The time for starting and listing together. `npx` may have to download the server.
const LISTING_TIMEOUT: Duration = Duration::from_secs(60);

/// What a program needs to start. Our other variables may hold secrets.
const INHERITED: [&str; 8] = [
    "HOME", "LANG", "LOGNAME", "PATH", "SHELL", "TERM", "TMPDIR", "USER",
];

type Client = RunningService<RoleClient, ()>;

/// One connection to an [`Upstream`], which any number of [routers](crate::Router) can share.
///
/// It connects when it is first needed, and again if the server goes away. Clones are cheap, and
/// the connection ends with the last of them.
#[derive(Clone)]
pub struct Connection(Arc<Inner>);

struct Inner {
    upstream: Upstream,
    host: Host,
    client: tokio::sync::Mutex<Option<Client>>,
    /// The server's last good list.
    tools: Mutex<Option<Arc<[Tool]>>>,
}

impl Connection {
    /// A connection that has not been made yet. `host` supplies the trusted certificates.
    pub fn new(host: &Host, upstream: &Upstream) -> Self {
        Connection(Arc::new(Inner {
            upstream: upstream.clone(),
            host: host.clone(),
            client: Default::default(),
            tools: Mutex::default(),
        }))
    }

    /// The server that this connects to.
    pub fn upstream(&self) -> &Upstream {
        &self.0.upstream
    }

    /// Asks the server for its tools, which routers offer from then on.
    ///
    /// # Errors
    ///
    /// Fails with [`Error::Upstream`] if the server cannot be reached, or does not answer within a
    /// minute. The connection then keeps the last list that it got.
    pub async fn refresh(&self) -> Result<(), Error> {
        let listed = tokio::time::timeout(LISTING_TIMEOUT, self.list()).await;
        let tools = listed.unwrap_or(Err(Failure::Timeout(LISTING_TIMEOUT)));
        let tools = tools.map_err(|failure| Error::Upstream {
            upstream: self.upstream().name().into(),
            message: failure.summary(),
            source: failure.into(),
        })?;
        *lock(&self.0.tools) = Some(tools.into());
        Ok(())
    }

    pub(super) fn tools(&self) -> Option<Arc<[Tool]>> {
        lock(&self.0.tools).clone()
    }

    async fn list(&self) -> Result<Vec<Tool>, Failure> {
        let mut tools = self.peer().await?.list_all_tools().await?;
        for tool in &mut tools {
            tool.description.get_or_insert_default();
        }
        let json = serde_json::to_vec(&tools).unwrap_or_default();
        Tool::parse_list(&json).ok_or(Failure::MalformedList)
    }

    /// A guest learns only that the server failed. The cause is for the operator, in the log.
    pub(super) async fn call(&self, request: GatewayRequest) -> Outcome {
        let name = self.upstream().name();
        let context = &request.context;
        let Ok(arguments) = request.args.decode::<Option<JsonObject>>() else {
            return Outcome::Refused(format!("the tools of {name} take an object"));
        };
        let mut params = CallToolRequestParams::new(request.tool().to_owned());
        params.arguments = arguments;
        let session = context.session.as_ref().and_then(|session| session.name());
        let meta = |name: &str| JsonObject::from_iter([("witling/session".into(), name.into())]);
        params.meta = session.map(|name| meta(name).into());

        let sent = async { Ok(send(self.peer().await?, params).await?) };
        match sent.await {
            Ok(result) => results::outcome(result, &self.0.host.runtime().images, context).await,
            Err(Failure::Service(ServiceError::McpError(error))) => {
                Outcome::Error(error.message.into())
            }
            Err(failure) => {
                context.logs.push(
                    Level::Warn,
                    format!("upstream {name}: {}", failure.summary()),
                );
                Outcome::Error(format!("{name} could not be reached"))
            }
        }
    }

    async fn peer(&self) -> Result<Peer<RoleClient>, Failure> {
        let mut client = self.0.client.lock().await;
        match &*client {
            Some(client) if !client.is_transport_closed() => Ok(client.peer().clone()),
            _ => Ok(client.insert(self.connect().await?).peer().clone()),
        }
    }

    /// Some older servers end at a request that comes before the handshake, so the
    /// handshake is tried first.
    async fn connect(&self) -> Result<Client, Failure> {
        tracing::debug!(upstream = self.upstream().name(), "connecting");
        let stateless = ClientLifecycleMode::Discover {
            preferred_versions: vec![ProtocolVersion::V_2026_07_28],
        };
        match self.start(ClientLifecycleMode::Initialize).await {
            Ok(client) => Ok(client),
            Err(first) => self.start(stateless).await.map_err(|_| first),
        }
    }

    async fn start(&self, lifecycle: ClientLifecycleMode) -> Result<Client, Failure> {
        let started = match &self.upstream().address {
            Address::Command {
                program,
                args,
                env,
                dir,
            } => {
                let mut command = Command::new(program);
                command
                    .args(args)
                    .current_dir(dir)
                    .env_clear()
                    .kill_on_drop(true);
                command.envs(
                    INHERITED
                        .iter()
                        .filter_map(|name| Some((name, env::var_os(name)?))),
                );
                for (name, value) in env {
                    command.env(name, value.reveal().await?);
                }
                let child = TokioChildProcess::new(command);
                let child = child.map_err(|error| Failure::Spawn(program.clone(), error))?;
                ().serve_with_lifecycle(child, lifecycle).await
            }
            Address::Url { url, headers } => {
                let mut revealed = HashMap::new();
                for (name, value) in headers {
                    let value = HeaderValue::try_from(value.reveal().await?);
                    let mut value = value.map_err(|_| Failure::HeaderValue(name.clone()))?;
                    value.set_sensitive(true);
                    revealed.insert(name.clone(), value);
                }
                let client = self.0.host.runtime().clients.for_operator().await;
                ().serve_with_lifecycle(transport::new(client, url, revealed), lifecycle)
                    .await
            }
        };
        started.map_err(|error| Failure::Handshake(Box::new(error)))
    }
}

impl fmt::Debug for Connection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Connection")
            .field(&self.upstream().name())
            .finish()
    }
}

async fn send(
    peer: Peer<RoleClient>,
    params: CallToolRequestParams,
) -> Result<CallToolResult, ServiceError> {
    let request = ClientRequest::CallToolRequest(CallToolRequest::new(params));
    let handle = peer
        .send_cancellable_request(request, PeerRequestOptions::no_options())
        .await?;
    let mut pending = Pending(Some((peer, handle.id.clone())));
    let response = handle.await_response().await;
    pending.0 = None;
    match response? {
        ServerResult::CallToolResult(result) => Ok(result),
        _ => Err(ServiceError::UnexpectedResponse),
    }
}

/// Tells the server if the call that was waiting for it ends first.
struct Pending(Option<(Peer<RoleClient>, RequestId)>);

impl Drop for Pending {
    fn drop(&mut self) {
        if let (Some((peer, id)), Ok(runtime)) =
            (self.0.take(), tokio::runtime::Handle::try_current())
        {
            let cancelled = CancelledNotificationParam::new(Some(id), None);
            runtime.spawn(async move { peer.notify_cancelled(cancelled).await });
        }
    }
}
