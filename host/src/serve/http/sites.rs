//! What keeps a user's browser from being turned against the server, and lets in the origins that are allowed.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::body::HttpBody;
use axum::extract::Request;
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use http::uri::Authority;
use http::{HeaderMap, HeaderName, HeaderValue, Method, StatusCode, header};
use tower_http::cors::{AllowHeaders, AllowOrigin, CorsLayer};

use super::{Refusal, Shared};
use crate::ServeConfig;
use crate::serve::state::State;

/// Whatever a response holds, a browser runs only our own script, and shows none of
/// it to another site.
static HEADERS: [(HeaderName, HeaderValue); 4] = [
    (
        header::CONTENT_SECURITY_POLICY,
        HeaderValue::from_static(
            "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src data: blob:; \
         base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'",
        ),
    ),
    (
        header::X_CONTENT_TYPE_OPTIONS,
        HeaderValue::from_static("nosniff"),
    ),
    (
        HeaderName::from_static("cross-origin-resource-policy"),
        HeaderValue::from_static("same-origin"),
    ),
    (header::CACHE_CONTROL, HeaderValue::from_static("no-store")),
];

/// An allowed origin must bring a token of its own. It cannot use one that the browser has remembered.
pub(super) fn cors(state: &Arc<State>) -> CorsLayer {
    let catalog = state.catalog.clone();
    let is_allowed = move |origin: &HeaderValue, _: &_| {
        catalog
            .get()
            .settings
            .allowed_origins
            .iter()
            .any(|allowed| origin == allowed)
    };
    CorsLayer::new()
        .allow_origin(AllowOrigin::predicate(is_allowed))
        .allow_methods([Method::GET, Method::POST, Method::PUT, Method::DELETE])
        .allow_headers(AllowHeaders::mirror_request())
        .expose_headers([
            HeaderName::from_static("mcp-session-id"),
            header::WWW_AUTHENTICATE,
            header::RETRY_AFTER,
            header::CONTENT_DISPOSITION,
        ])
        .max_age(Duration::from_secs(600))
}

pub(super) async fn check(state: Shared, request: Request, next: Next) -> Response {
    let has_body = !request.body().is_end_stream();
    let checked = check_site(request.headers(), &state.catalog.get().settings);
    let mut response = match checked {
        Ok(()) => next.run(request).await,
        Err(refusal) => refusal.into_response(),
    };
    for (name, value) in &HEADERS {
        response.headers_mut().append(name, value.clone());
    }
    // A body that is refused is not read to its end, so its connection is closed. A client that is not
    // told of that would send its next request there.
    if has_body && !response.status().is_success() {
        response
            .headers_mut()
            .insert(header::CONNECTION, HeaderValue::from_static("close"));
    }
    response
}

/// Keeps out the pages of other sites, which a user's browser could send here.
fn check_site(headers: &HeaderMap, settings: &ServeConfig) -> Result<(), Refusal> {
    let forbidden = |message| Err(Refusal::new(StatusCode::FORBIDDEN, message));
    let authority = headers
        .get(header::HOST)
        .and_then(|host| Authority::try_from(host.as_bytes()).ok());
    let Some(authority) = authority else {
        return forbidden("the request has no valid Host".into());
    };
    // An attacker can point a name of theirs at us, but not these.
    let host = authority.host().to_ascii_lowercase();
    let is_literal = host == "localhost" || host.trim_matches(['[', ']']).parse::<IpAddr>().is_ok();
    if !is_literal && !settings.allowed_hosts.contains(&host) {
        return forbidden(format!("the host {host} is not in allowed_hosts"));
    }
    for origin in headers.get_all(header::ORIGIN) {
        let origin = origin.to_str().unwrap_or_default();
        let is_ours = origin
            .split_once("://")
            .is_some_and(|(_, rest)| authority == rest);
        if !is_ours
            && !settings
                .allowed_origins
                .iter()
                .any(|allowed| allowed == origin)
        {
            return forbidden(format!("the origin {origin} is not in allowed_origins"));
        }
    }
    Ok(())
}
