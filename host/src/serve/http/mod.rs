//! The routes of `docs/routes.md`.
//!
//! `connections` accepts them, with `tls` if there is a certificate. Every request but those for health then
//! passes `sites` and `access`. `endpoint` serves MCP, with a `shortcut` for calls. `volume` serves sessions
//! and their files, `page` the page, and `status` the rest. `activity` tells `connections` which clients are
//! keeping the server waiting.

mod access;
mod activity;
mod challenge;
mod connections;
mod endpoint;
mod page;
mod shortcut;
mod sites;
mod status;
mod tls;
mod volume;

use std::io::{self, ErrorKind};
use std::sync::Arc;

use axum::body::{Body, HttpBody};

use axum::extract::rejection::{PathRejection, QueryRejection};
use axum::response::{IntoResponse, Response};
use axum::routing::{any, delete, get};
use axum::{Extension, Json, Router, middleware};
use http::{StatusCode, header};
use serde_json::json;

use super::state::State;
use crate::Error;
use crate::util::guarded;
pub(super) use tls::Tls;

/// A response of this size counts as part of its connection.
const SMALL_RESPONSE: u64 = 16 << 10;

type Shared = axum::extract::State<Arc<State>>;
/// A handler passes the rejection on itself, so that it is a [`Refusal`] like any other.
type Path<T> = Result<axum::extract::Path<T>, PathRejection>;

pub(super) async fn serve(
    state: Arc<State>,
    listener: std::net::TcpListener,
    tls: Option<Tls>,
) -> io::Result<()> {
    let routes = routes(state.clone(), status::Replica::at(listener.local_addr()?));
    connections::serve(listener, routes, tls, &state).await
}

fn routes(state: Arc<State>, replica: status::Replica) -> Router {
    let mcp = any(endpoint::handle).with_state(endpoint::Endpoint::new(&state));
    let files = get(volume::get).put(volume::put).delete(volume::remove);
    Router::new()
        .route("/mcp", mcp.clone())
        .route("/mcp/", mcp.clone())
        .route("/sessions/{session}/mcp", mcp.clone())
        .route("/sessions/{session}/mcp/", mcp)
        .route("/sessions", get(volume::sessions))
        .route("/sessions/{session}", delete(volume::delete_session))
        .route(
            "/sessions/{session}/versions",
            get(volume::older_versions).delete(volume::upgrade_session),
        )
        .route("/sessions/{session}/volume", files.clone())
        .route("/sessions/{session}/volume/", files.clone())
        .route("/sessions/{session}/volume/{*path}", files)
        .route("/packages", get(status::packages))
        .route("/calls", get(status::calls).layer(Extension(replica)))
        .route("/status", get(status::status))
        .route("/calls/{id}", get(status::call))
        .route("/metrics", get(status::metrics))
        .merge(page::routes())
        .fallback(async || {
            Refusal::new(
                StatusCode::NOT_FOUND,
                "there is no such route; MCP is at /mcp and /sessions/NAME/mcp",
            )
        })
        .method_not_allowed_fallback(wrong_method)
        .layer(middleware::from_fn_with_state(state.clone(), access::check))
        .route(challenge::METADATA, get(challenge::metadata))
        .route(
            &format!("{}/{{*path}}", challenge::METADATA),
            get(challenge::metadata),
        )
        .layer(sites::cors(&state))
        .layer(middleware::from_fn_with_state(state.clone(), sites::check))
        .route("/healthz", get("ok\n").fallback(wrong_method))
        .route("/readyz", get(status::ready).fallback(wrong_method))
        .with_state(state)
}

/// Counts a large response against the total of memory, until its client has taken all of it.
async fn counted(state: &State, response: Response) -> Result<Response, Refusal> {
    let len = response.body().size_hint().exact();
    let Some(len) = len.filter(|&len| len > SMALL_RESPONSE) else {
        return Ok(response);
    };
    let memory = state.host.reserve(len as usize);
    let memory = memory.map_err(|_| Refusal::no_memory(state, "this answer"))?;
    let (parts, body) = response.into_parts();
    let bytes = axum::body::to_bytes(body, usize::MAX).await;
    let mut bytes = Vec::from(bytes.expect("a body of a known size is in memory"));
    bytes.shrink_to_fit();
    Ok(Response::from_parts(
        parts,
        Body::from(guarded(bytes, memory)),
    ))
}

async fn wrong_method() -> Refusal {
    Refusal::new(
        StatusCode::METHOD_NOT_ALLOWED,
        "this route does not take that method",
    )
}

/// A request that is not served. Its body is the report of a refusal.
struct Refusal(StatusCode, String);

impl Refusal {
    fn new(status: StatusCode, message: impl Into<String>) -> Self {
        Refusal(status, message.into())
    }

    fn busy(state: &State, what: &str) -> Self {
        state.metrics.count_busy();
        let message = format!("the server is busy: it has too many {what}; try again shortly");
        Refusal(StatusCode::SERVICE_UNAVAILABLE, message)
    }

    fn no_memory(state: &State, what: &str) -> Self {
        Refusal(StatusCode::SERVICE_UNAVAILABLE, state.no_memory_for(what))
    }

    fn of(state: &State, error: Error) -> Self {
        let kind = match &error {
            Error::Busy => return Self::no_memory(state, "this request"),
            Error::Io { cause, .. } => cause.kind(),
            // Its other kinds would blame the request.
            Error::State { cause, .. } if cause.kind() == ErrorKind::StorageFull => cause.kind(),
            Error::Session { kind, .. } => *kind,
            _ => ErrorKind::Other,
        };
        let status = match kind {
            ErrorKind::NotFound => StatusCode::NOT_FOUND,
            ErrorKind::InvalidInput | ErrorKind::InvalidFilename | ErrorKind::UnexpectedEof => {
                StatusCode::BAD_REQUEST
            }
            ErrorKind::IsADirectory | ErrorKind::NotADirectory | ErrorKind::DirectoryNotEmpty => {
                StatusCode::CONFLICT
            }
            ErrorKind::TimedOut => StatusCode::REQUEST_TIMEOUT,
            ErrorKind::StorageFull => StatusCode::INSUFFICIENT_STORAGE,
            ErrorKind::ResourceBusy => StatusCode::SERVICE_UNAVAILABLE,
            _ => StatusCode::INTERNAL_SERVER_ERROR,
        };
        Refusal(status, state.log.explain(&error))
    }
}

impl From<PathRejection> for Refusal {
    fn from(rejection: PathRejection) -> Self {
        Refusal(rejection.status(), rejection.body_text())
    }
}

impl From<QueryRejection> for Refusal {
    fn from(rejection: QueryRejection) -> Self {
        Refusal(rejection.status(), rejection.body_text())
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let Refusal(status, message) = self;
        let mut response = (
            status,
            Json(json!({"status": "refused", "message": message})),
        )
            .into_response();
        if matches!(
            status,
            StatusCode::SERVICE_UNAVAILABLE | StatusCode::TOO_MANY_REQUESTS
        ) {
            response.headers_mut().insert(header::RETRY_AFTER, 1.into());
        }
        response
    }
}
