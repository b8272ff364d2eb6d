//! Streamable HTTP, with nothing kept between requests.
//!
//! rmcp's stateless mode leaves clients of the handshake revisions no way to cancel,
//! or to hear of changes. So they get an `Mcp-Session-Id` that is stored nowhere, which
//! tells their requests from another client's, and a stream of our own.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, HttpBody};
use axum::extract::rejection::PathRejection;
use axum::extract::{self, Path, Request};
use axum::response::sse::{Event, KeepAlive, Sse};
use axum::response::{IntoResponse, Response};
use futures_util::{TryStreamExt, stream};
use http::{HeaderMap, HeaderValue, Method, StatusCode, header};
use rmcp::model::{ProtocolVersion, RequestId};
use rmcp::transport::common::http_header::HEADER_MCP_PROTOCOL_VERSION;
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use serde::Deserialize;

use super::Refusal;
use super::access::{self, Who};
use super::shortcut::PlainCall;
use crate::serve::calls::Caller;
use crate::serve::mcp::Handler;
use crate::serve::message::{self, Held, Unread};
use crate::serve::names;
use crate::serve::records::new_id;
use crate::serve::state::State;

const SESSION_ID: &str = "mcp-session-id";
const BOTH_TYPES: &str = "application/json, text/event-stream";
const BODY_TIMEOUT: Duration = Duration::from_secs(30);
const MAX_STREAMS: usize = 10_000;
const LIST_CHANGED: &str = r#"{"jsonrpc":"2.0","method":"notifications/tools/list_changed"}"#;

pub(super) struct Endpoint {
    state: Arc<State>,
    service: StreamableHttpService<Handler, NeverSessionManager>,
}

/// As much of a message as is needed before rmcp gets it.
#[derive(Default, Deserialize)]
#[serde(default)]
struct MessageHead {
    method: String,
    params: Params,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Params {
    request_id: Option<RequestId>,
    name: Option<String>,
}

impl Endpoint {
    pub(super) fn new(state: &Arc<State>) -> Arc<Self> {
        let handler = Handler::http(state.clone());
        let config = StreamableHttpServerConfig::default()
            .with_legacy_session_mode(false)
            .with_json_response(true)
            // `post` applies the limit, which follows the configuration.
            .with_max_request_body_bytes(usize::MAX)
            // `access` has checked both.
            .disable_allowed_hosts()
            .disable_allowed_origins();
        Arc::new(Endpoint {
            state: state.clone(),
            service: StreamableHttpService::new(
                move || Ok(handler.clone()),
                Arc::default(),
                config,
            ),
        })
    }

    /// Reads a message, whose memory is counted as it arrives.
    async fn receive(&self, body: Body) -> Result<(Vec<u8>, Held), Refusal> {
        let state = &self.state;
        let refuse = |why| match why {
            Unread::Busy => Refusal::no_memory(state, "this request"),
            _ => Refusal::new(StatusCode::PAYLOAD_TOO_LARGE, why.to_string()),
        };
        let cut_short = |_| Refusal::new(StatusCode::BAD_REQUEST, "the request is incomplete");
        let limit = state.catalog.get().max_request;
        let mut memory = state.host.reserve(0).map_err(|busy| refuse(busy.into()))?;
        let (mut bytes, mut chunks) = (Vec::new(), body.into_data_stream());
        while let Some(chunk) = chunks.try_next().await.map_err(cut_short)? {
            message::admit(&mut memory, bytes.len() + chunk.len(), limit).map_err(refuse)?;
            bytes.extend_from_slice(&chunk);
        }
        let held = message::split(&mut bytes, memory).map_err(refuse)?;
        Ok((bytes, held))
    }

    async fn post(&self, caller: Caller, request: Request) -> Result<Response, Refusal> {
        let (mut parts, body) = request.into_parts();
        let late = |_| {
            Refusal::new(
                StatusCode::REQUEST_TIMEOUT,
                format!(
                    "the request did not arrive within {} s",
                    BODY_TIMEOUT.as_secs()
                ),
            )
        };
        let (body, held) = tokio::time::timeout(BODY_TIMEOUT, self.receive(body))
            .await
            .map_err(late)??;

        let head: MessageHead = serde_json::from_slice(&body).unwrap_or_default();
        match (&*head.method, head.params.request_id) {
            ("notifications/cancelled", Some(request)) => {
                if let Some(key) = caller.call_key(request) {
                    self.state.admission.cancel(&key);
                }
            }
            ("subscriptions/listen", _) => self.admit_stream()?,
            ("tools/call", _) => {
                if let Some(refusal) = head
                    .params
                    .name
                    .and_then(|name| self.lacks_scope(&caller, &name))
                {
                    return Ok(refusal);
                }
                if takes_json(&parts.headers)
                    && let Some(call) = PlainCall::parse(&parts.headers, &body)
                {
                    return Ok(call.answer(self.state.clone(), caller, held).await);
                }
            }
            _ => {}
        }
        if takes_json(&parts.headers) {
            // rmcp wants both named, though it answers with a stream only when asked to listen.
            parts
                .headers
                .insert(header::ACCEPT, HeaderValue::from_static(BOTH_TYPES));
        }
        parts.extensions.insert(caller);
        parts.extensions.insert(held);
        let mut response = self
            .service
            .handle(Request::from_parts(parts, Body::from(body)))
            .await;
        if head.method == "initialize" {
            let id = HeaderValue::try_from(new_id()).expect("it is hexadecimal");
            response.headers_mut().insert(SESSION_ID, id);
        }
        let response = response.map(Body::new);
        if head.method != "tools/call" || response.body().size_hint().exact().is_none() {
            return Ok(response);
        }
        let (parts, body) = response.into_parts();
        let bytes = axum::body::to_bytes(body, usize::MAX).await;
        let bytes = bytes.expect("a body of a known size is in memory");
        let unwrapped = str::from_utf8(&bytes).ok().and_then(message::unwrap);
        Ok(Response::from_parts(
            parts,
            unwrapped.map_or_else(|| bytes.into(), Body::from),
        ))
    }

    /// The answer to a subject that calls a tool which another scope would give it.
    fn lacks_scope(&self, caller: &Caller, tool: &str) -> Option<Response> {
        caller.identity.subject()?;
        let catalog = self.state.catalog.get();
        let owners = catalog.packages.iter().filter(|(_, entry)| {
            entry.config.served && names::tool_part(tool, &entry.listed_name).is_some()
        });
        let owners = Vec::from_iter(owners.map(|(name, _)| name));
        if owners
            .iter()
            .any(|name| caller.identity.allowance.has_package(name))
        {
            return None;
        }
        let issuer = catalog.issuer.as_ref()?;
        let scope = owners
            .iter()
            .find_map(|name| issuer.config.scope_for(name))?;
        self.state
            .record_refusal(caller, tool, format!("the token lacks the scope {scope}"));
        Some(super::challenge::insufficient_scope(
            &caller.headers,
            &catalog,
            Some(scope),
        ))
    }

    fn admit_stream(&self) -> Result<(), Refusal> {
        if self.state.catalog.listed.receiver_count() >= MAX_STREAMS {
            return Err(Refusal::busy(&self.state, "listeners"));
        }
        Ok(())
    }

    fn changes(&self) -> Result<Response, Refusal> {
        self.admit_stream()?;
        let next = async |(state, mut listed): (Arc<State>, _)| {
            let event = Ok::<_, Infallible>(Event::default().data(LIST_CHANGED));
            state
                .tools_changed(&mut listed)
                .await
                .then_some((event, (state, listed)))
        };
        let events = stream::unfold(
            (self.state.clone(), self.state.catalog.listed.subscribe()),
            next,
        );
        Ok(Sse::new(events)
            .keep_alive(KeepAlive::new())
            .into_response())
    }
}

/// Whether the request's `Accept`, if it has one, allows JSON. The most specific range decides.
fn takes_json(headers: &HeaderMap) -> bool {
    let lines = headers
        .get_all(header::ACCEPT)
        .iter()
        .filter_map(|line| line.to_str().ok());
    let ranges = lines
        .flat_map(|line| line.split(','))
        .filter(|range| !range.trim().is_empty());
    let ranges: Vec<_> = ranges
        .map(|range| range.to_ascii_lowercase().replace([' ', '\t'], ""))
        .collect();
    let find = |kind| {
        ranges
            .iter()
            .find(|range| range.split(';').next() == Some(kind))
    };
    let weight = |range: &str| {
        range
            .split(';')
            .find_map(|it| it.strip_prefix("q=")?.parse().ok())
    };
    match ["application/json", "application/*", "*/*"]
        .into_iter()
        .find_map(find)
    {
        Some(range) => weight(range) != Some(0.0),
        None => ranges.is_empty(),
    }
}

fn repeats_arguments(headers: &HeaderMap) -> bool {
    let version = headers.get(HEADER_MCP_PROTOCOL_VERSION);
    version.is_some_and(|version| *version >= *ProtocolVersion::STANDARD_HEADERS.as_str())
}

pub(super) async fn handle(
    endpoint: extract::State<Arc<Endpoint>>,
    who: Who,
    name: Result<Option<Path<String>>, PathRejection>,
    request: Request,
) -> Result<Response, Refusal> {
    let (state, name) = (&endpoint.state, name?);
    let client = request
        .headers()
        .get(SESSION_ID)
        .and_then(|id| id.to_str().ok());
    let caller = Caller {
        session: access::session(state, &who, name.as_ref().map(|name| name.as_str()))?,
        identity: who.0,
        keeps_versions: name.is_some(),
        client: client.map(String::from),
        headers: Arc::new(request.headers().clone()),
        repeats_arguments: repeats_arguments(request.headers()),
    };
    match *request.method() {
        Method::POST => endpoint.post(caller, request).await,
        Method::GET if caller.client.is_some() => endpoint.changes(),
        // MCP has this answer for a DELETE too, where the server keeps nothing that it could end.
        _ => {
            let refusal = Refusal::new(
                StatusCode::METHOD_NOT_ALLOWED,
                "this is for an MCP client; the page is at /",
            );
            Ok(([(header::ALLOW, "POST")], refusal).into_response())
        }
    }
}
