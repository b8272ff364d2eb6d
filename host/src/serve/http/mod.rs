//! The routes of `docs/routes.md`.
//!
//! `connections` accepts them, and every request but those for health then passes `access`.
//! `endpoint` serves MCP, `volume` serves sessions and their files, and `status` serves the rest.

mod access;
mod connections;
mod endpoint;
mod status;
mod volume;

use std::io::{self, ErrorKind};
use std::sync::Arc;

use axum::extract::rejection::{PathRejection, QueryRejection};
use axum::response::{IntoResponse, Response};
use axum::routing::{any, delete, get};
use axum::{Extension, Json, Router, middleware};
use http::{StatusCode, header};
use serde_json::json;

use super::state::State;
use crate::Error;

const PAGE: [(&str, &str, &str); 3] = [
    (
        "/",
        "text/html; charset=utf-8",
        include_str!("../page/index.html"),
    ),
    (
        "/page.js",
        "text/javascript; charset=utf-8",
        include_str!("../page/page.js"),
    ),
    (
        "/page.css",
        "text/css; charset=utf-8",
        include_str!("../page/page.css"),
    ),
];

type Shared = axum::extract::State<Arc<State>>;
/// A handler passes the rejection on itself, so that it is a [`Refusal`] like any other.
type Path<T> = Result<axum::extract::Path<T>, PathRejection>;

pub(super) async fn serve(state: Arc<State>, listener: std::net::TcpListener) -> io::Result<()> {
    let draining = state.admission.draining.clone();
    connections::serve(listener, routes(state), draining).await
}

fn routes(state: Arc<State>) -> Router {
    let mcp = any(endpoint::handle).with_state(endpoint::Endpoint::new(&state));
    let files = get(volume::get).put(volume::put).delete(volume::remove);
    let files = files.layer(Extension(volume::Uploads::new()));
    let mut routes = Router::new()
        .route("/mcp", mcp.clone())
        .route("/sessions/{session}/mcp", mcp)
        .route("/sessions", get(volume::sessions))
        .route("/sessions/{session}", delete(volume::delete_session))
        .route("/sessions/{session}/volume", files.clone())
        .route("/sessions/{session}/volume/", files.clone())
        .route("/sessions/{session}/volume/{*path}", files)
        .route("/packages", get(status::packages))
        .route("/calls", get(status::calls))
        .route("/calls/{id}", get(status::call))
        .route("/metrics", get(status::metrics));
    for (path, kind, text) in PAGE {
        routes = routes.route(path, get(([(header::CONTENT_TYPE, kind)], text)));
    }
    routes
        .fallback(async || {
            Refusal::new(
                StatusCode::NOT_FOUND,
                "there is no such route; MCP is at /mcp and /sessions/NAME/mcp",
            )
        })
        .method_not_allowed_fallback(wrong_method)
        .layer(middleware::from_fn_with_state(state.clone(), access::check))
        .route("/healthz", get("ok\n").fallback(wrong_method))
        .route("/readyz", get(status::ready).fallback(wrong_method))
        .with_state(state)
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

    fn of(state: &State, error: Error) -> Self {
        let kind = match &error {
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
        let mut add = |name, value| {
            response
                .headers_mut()
                .append(name, http::HeaderValue::from_static(value))
        };
        if status == StatusCode::UNAUTHORIZED {
            add(header::WWW_AUTHENTICATE, r#"Bearer realm="witling""#);
            // So that a browser asks for the token.
            add(header::WWW_AUTHENTICATE, r#"Basic realm="witling""#);
        } else if status == StatusCode::SERVICE_UNAVAILABLE {
            add(header::RETRY_AFTER, "1");
        }
        response
    }
}
