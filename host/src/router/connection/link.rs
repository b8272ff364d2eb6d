//! One run of a server's process, or one session with it over HTTP.

use std::collections::HashMap;
use std::env;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use http::{HeaderName, HeaderValue};
use rmcp::model::{
    CallToolRequest, CallToolResult, CancelledNotificationParam, ClientRequest, ListToolsRequest,
    ProtocolVersion, RequestId, ServerResult,
};
use rmcp::service::{ClientLifecycleMode, ClientServiceExt, PeerRequestOptions, RunningService};
use rmcp::{Peer, RoleClient, ServiceError};
use tokio::process::Command;
use tokio::time::{Instant, timeout, timeout_at};

use super::failure::Failure;
use super::process::Process;
use super::transport;
use crate::api::Host;
use crate::router::{Address, Upstream};
use crate::util::{lock, unblock};

/// How long a server may stay silent once it has no call to work on.
const PATIENCE: Duration = Duration::from_secs(15);

/// What a program needs to start. Our other variables may hold secrets.
const INHERITED: [&str; 8] = [
    "HOME", "LANG", "LOGNAME", "PATH", "SHELL", "TERM", "TMPDIR", "USER",
];

/// The names and values of a command's variables, or of the headers for a URL.
pub(super) type Secrets = Vec<(String, String)>;

type Client = RunningService<RoleClient, ()>;

/// The link ends with its last user, so calls in flight outlast a change of secrets.
pub(super) struct Link {
    client: Client,
    pub(super) secrets: Secrets,
    /// The latest deadline of any call that has been sent.
    busy_until: Mutex<Instant>,
    is_doubted: AtomicBool,
    is_hung: AtomicBool,
}

impl Link {
    /// Some older servers end at a request that comes before the handshake, so the
    /// handshake is tried first.
    pub(super) async fn open(
        host: &Host,
        upstream: &Upstream,
        secrets: Secrets,
    ) -> Result<Arc<Self>, Failure> {
        tracing::debug!(upstream = upstream.name(), "connecting");
        let start = |lifecycle| start(host, &upstream.address, &secrets, lifecycle);
        let stateless = ClientLifecycleMode::Discover {
            preferred_versions: vec![ProtocolVersion::V_2026_07_28],
        };
        let client = match start(ClientLifecycleMode::Initialize).await {
            Ok(client) => client,
            Err(first) => start(stateless).await.map_err(|_| first)?,
        };
        Ok(Arc::new(Link {
            client,
            secrets,
            busy_until: Mutex::new(Instant::now()),
            is_doubted: false.into(),
            is_hung: false.into(),
        }))
    }

    pub(super) fn is_open(&self) -> bool {
        !self.is_hung.load(Relaxed) && !self.client.is_transport_closed()
    }

    pub(super) fn peer(&self) -> &Peer<RoleClient> {
        self.client.peer()
    }

    pub(super) async fn call(
        self: &Arc<Self>,
        request: CallToolRequest,
        deadline: Instant,
    ) -> Result<CallToolResult, ServiceError> {
        {
            let mut busy_until = lock(&self.busy_until);
            *busy_until = deadline.max(*busy_until);
        }
        let request = ClientRequest::CallToolRequest(request);
        let options = PeerRequestOptions::no_options();
        let handle = self
            .peer()
            .send_cancellable_request(request, options)
            .await?;
        let id = handle.id.clone();
        match self.await_answer(Some(id), handle.await_response()).await? {
            ServerResult::CallToolResult(result) => Ok(result),
            _ => Err(ServiceError::UnexpectedResponse),
        }
    }

    /// If the caller gives up first, the request `id` is cancelled and the server is doubted.
    pub(super) async fn await_answer<T>(
        self: &Arc<Self>,
        id: Option<RequestId>,
        answer: impl Future<Output = T>,
    ) -> T {
        let mut awaited = Awaited(Some((self, id)));
        let answer = answer.await;
        awaited.0 = None;
        answer
    }

    /// Asks the server something simple, and closes the link if it does not answer. Many servers
    /// take one request at a time, so the calls that are ahead of this one get their time first.
    fn doubt(self: &Arc<Self>) -> impl Future<Output = ()> + use<> {
        let is_first = !self.is_doubted.swap(true, Relaxed);
        let limit = Instant::now().max(*lock(&self.busy_until)) + PATIENCE;
        let (link, peer) = (Arc::downgrade(self), self.peer().clone());
        async move {
            if !is_first {
                return;
            }
            let question = ClientRequest::ListToolsRequest(ListToolsRequest::default());
            let is_silent = timeout_at(limit, peer.send_request(question))
                .await
                .is_err();
            let Some(link) = link.upgrade() else { return };
            link.is_doubted.store(false, Relaxed);
            if is_silent {
                tracing::warn!("an upstream has stopped answering, and will be started again");
                link.is_hung.store(true, Relaxed);
                link.client.cancellation_token().cancel();
            }
        }
    }
}

struct Awaited<'a>(Option<(&'a Arc<Link>, Option<RequestId>)>);

impl Drop for Awaited<'_> {
    fn drop(&mut self) {
        let (Some((link, id)), Ok(runtime)) =
            (self.0.take(), tokio::runtime::Handle::try_current())
        else {
            return;
        };
        if id.is_some() {
            let (peer, cancelled) = (
                link.peer().clone(),
                CancelledNotificationParam::new(id, None),
            );
            runtime.spawn(async move { timeout(PATIENCE, peer.notify_cancelled(cancelled)).await });
        }
        runtime.spawn(link.doubt());
    }
}

async fn start(
    host: &Host,
    address: &Address,
    secrets: &Secrets,
    lifecycle: ClientLifecycleMode,
) -> Result<Client, Failure> {
    let started = match address {
        Address::Command {
            program, args, dir, ..
        } => {
            let mut command = Command::new(program);
            let inherited = INHERITED.map(|name| Some((name, env::var_os(name)?)));
            command.args(args).current_dir(dir).env_clear();
            command.envs(inherited.into_iter().flatten());
            command.envs(secrets.iter().cloned());
            let host = host.clone();
            let process = unblock(move || Process::spawn(host, command)).await;
            let process = process.map_err(|error| Failure::Spawn(program.clone(), error))?;
            ().serve_with_lifecycle(process, lifecycle).await
        }
        Address::Url { url, .. } => {
            let mut revealed = HashMap::new();
            for (name, value) in secrets {
                let (Ok(name), Ok(mut value)) =
                    (HeaderName::try_from(name), HeaderValue::try_from(value))
                else {
                    return Err(Failure::HeaderValue(name.clone()));
                };
                value.set_sensitive(true);
                revealed.insert(name, value);
            }
            let transport = transport::new(host, url, revealed).await;
            ().serve_with_lifecycle(transport, lifecycle).await
        }
    };
    started.map_err(|error| Failure::Handshake(Box::new(error)))
}
