//! MCP servers behind the gateway.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;
use std::{env, fmt};

use base64::prelude::{BASE64_STANDARD, Engine};
use http::{HeaderName, HeaderValue};
use rmcp::model::{
    CallToolRequest, CallToolRequestParams, CallToolResult, CancelledNotificationParam,
    ClientRequest, ContentBlock, JsonObject, ProtocolVersion, RequestId, ServerResult,
};
use rmcp::service::{ClientLifecycleMode, ClientServiceExt, PeerRequestOptions, RunningService};
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use rmcp::transport::{StreamableHttpClientTransport, TokioChildProcess};
use rmcp::{Peer, RoleClient, ServiceError};
use serde_json::Value;
use tokio::process::Command;
use tokio::sync::Mutex;
use url::Url;

use crate::images::{self, Block};
use crate::{Answer, Error, GatewayRequest, Host, Json, Outcome, Secret, Tool};

/// For starting and listing together. `npx` may have to download the server.
const LISTING_TIMEOUT: Duration = Duration::from_secs(60);

/// What a program needs to start. Our other variables may hold secrets.
const INHERITED: [&str; 8] = ["HOME", "LANG", "LOGNAME", "PATH", "SHELL", "TERM", "TMPDIR", "USER"];

/// An MCP server that a [`Config`](crate::Config) names, for a [`Router`](crate::Router).
#[derive(Clone, PartialEq)]
pub struct Upstream {
    pub(crate) name: String,
    pub(crate) address: Address,
}

#[derive(Clone, PartialEq)]
pub(crate) enum Address {
    Command { program: PathBuf, args: Vec<String>, env: Vec<(String, Secret)>, dir: PathBuf },
    Url { url: Url, headers: Vec<(HeaderName, Secret)> },
}

impl Upstream {
    /// The name of its table, which stands where a package's would.
    pub fn name(&self) -> &str {
        &self.name
    }
}

/// An address may hold a secret.
impl fmt::Debug for Upstream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Upstream").field(&self.name).finish()
    }
}

type Client = RunningService<RoleClient, ()>;

/// One connection, which all calls share, made when it is needed.
#[derive(Debug)]
pub(crate) struct Link {
    pub(crate) upstream: Upstream,
    host: Host,
    client: Mutex<Option<Client>>,
}

impl Link {
    pub(crate) fn new(host: &Host, upstream: &Upstream) -> Arc<Self> {
        Arc::new(Link { upstream: upstream.clone(), host: host.clone(), client: Mutex::default() })
    }

    pub(crate) async fn tools(&self) -> Result<Arc<[Tool]>, Error> {
        let list = async {
            let tools = self.peer().await?.list_all_tools().await.map_err(explain)?;
            let tools = tools.into_iter().map(|mut tool| {
                tool.description.get_or_insert_default();
                tool
            });
            let json = serde_json::to_vec(&tools.collect::<Vec<_>>()).unwrap_or_default();
            Tool::parse_list(&json).ok_or_else(|| "its list of tools is malformed".to_owned())
        };
        let listed = tokio::time::timeout(LISTING_TIMEOUT, list).await;
        let listed = listed.unwrap_or_else(|_| Err("it did not list its tools within 60 s".into()));
        listed
            .map(Arc::from)
            .map_err(|message| Error::Upstream { upstream: self.upstream.name.clone(), message })
    }

    /// A guest learns that the server failed. Why is for the operator, in the logs.
    pub(crate) async fn call(&self, request: GatewayRequest) -> Outcome {
        let name = &self.upstream.name;
        let Ok(arguments) = request.args.decode::<Option<JsonObject>>() else {
            return Outcome::Refused(format!("the tools of {name} take an object"));
        };
        let mut params = CallToolRequestParams::new(request.tool().to_owned());
        params.arguments = arguments;
        let session = request.scope.session.as_ref().and_then(|session| session.name());
        let meta = |name: &str| JsonObject::from_iter([("witling/session".into(), name.into())]);
        params.meta = session.map(|name| meta(name).into());

        let sent = async { Ok::<_, String>(send(self.peer().await?, params).await) };
        let why = match sent.await {
            Ok(Ok(result)) => return outcome(result, &request).await,
            Ok(Err(ServiceError::McpError(error))) => return Outcome::Error(error.message.into()),
            Ok(Err(error)) => explain(error),
            Err(why) => why,
        };
        request.scope.logs.push(crate::Level::Warn, format!("upstream {name}: {why}"));
        Outcome::Error(format!("{name} could not be reached"))
    }

    async fn peer(&self) -> Result<Peer<RoleClient>, String> {
        let mut client = self.client.lock().await;
        match &*client {
            Some(client) if !client.is_transport_closed() => Ok(client.peer().clone()),
            _ => Ok(client.insert(self.connect().await?).peer().clone()),
        }
    }

    /// Some older servers end at a request that comes before the handshake, so the
    /// handshake is tried first.
    async fn connect(&self) -> Result<Client, String> {
        let stateless = ClientLifecycleMode::Discover {
            preferred_versions: vec![ProtocolVersion::V_2026_07_28],
        };
        match self.start(ClientLifecycleMode::Initialize).await {
            Ok(client) => Ok(client),
            Err(first) => self.start(stateless).await.map_err(|_| first),
        }
    }

    async fn start(&self, lifecycle: ClientLifecycleMode) -> Result<Client, String> {
        match &self.upstream.address {
            Address::Command { program, args, env, dir } => {
                let mut command = Command::new(program);
                command.args(args).current_dir(dir).env_clear().kill_on_drop(true);
                command.envs(INHERITED.iter().filter_map(|name| Some((name, env::var_os(name)?))));
                for (name, value) in env {
                    command.env(name, value.reveal().await?);
                }
                let child = TokioChildProcess::new(command);
                let child = child.map_err(|error| format!("{}: {error}", program.display()))?;
                ().serve_with_lifecycle(child, lifecycle).await.map_err(explain)
            }
            Address::Url { url, headers } => {
                let mut revealed = HashMap::new();
                for (name, value) in headers {
                    let value = HeaderValue::try_from(value.reveal().await?);
                    let mut value = value.map_err(|_| format!("{name} cannot have that value"))?;
                    value.set_sensitive(true);
                    revealed.insert(name.clone(), value);
                }
                let config = StreamableHttpClientTransportConfig::with_uri(url.as_str());
                let client = reqwest::Client::builder()
                    .tls_backend_preconfigured(self.host.0.clients.tls().await.clone())
                    // A redirect would take the headers elsewhere.
                    .redirect(reqwest::redirect::Policy::none());
                let client = client.no_proxy().build().map_err(explain)?;
                let transport = StreamableHttpClientTransport::with_client(
                    client,
                    config.custom_headers(revealed),
                );
                ().serve_with_lifecycle(transport, lifecycle).await.map_err(explain)
            }
        }
    }
}

/// rmcp puts the transport's type before the cause and its own step after it, and
/// reqwest adds the URL, which may hold a secret.
fn explain(error: impl fmt::Display) -> String {
    let message = error.to_string();
    let message = message.rsplit_once("] error: ").map_or(&*message, |(_, rest)| rest);
    let message = message.rsplit_once(", when send ").map_or(message, |(start, _)| start);
    let message = message.split_once(" for url (").map_or(message, |(start, _)| start);
    format!("{message:.500}")
}

async fn send(
    peer: Peer<RoleClient>,
    params: CallToolRequestParams,
) -> Result<CallToolResult, ServiceError> {
    let request = ClientRequest::CallToolRequest(CallToolRequest::new(params));
    let handle = peer.send_cancellable_request(request, PeerRequestOptions::no_options()).await?;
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

async fn outcome(result: CallToolResult, request: &GatewayRequest) -> Outcome {
    let (mut texts, mut blocks) = (Vec::new(), Vec::new());
    for block in result.content {
        match block {
            ContentBlock::Text(block) => texts.push(block.text),
            ContentBlock::Image(image) => {
                blocks.push(Block::Image(BASE64_STANDARD.decode(image.data).unwrap_or_default()));
            }
            other => texts.push(serde_json::to_string(&other).unwrap_or_default()),
        }
    }
    let text = texts.join("\n");
    if result.is_error == Some(true) {
        return Outcome::Error(text);
    }
    let value = match result.structured_content {
        Some(value) => value.into(),
        None => Json::new(&*text).unwrap_or_else(|_| Value::String(text).into()),
    };
    let content = images::resolve(blocks, &request.scope).await;
    Outcome::Ok(Answer { value, content })
}
