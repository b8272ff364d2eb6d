//! Who may ask for what. Every route but those of health and of OAuth's metadata passes through [`check`].

use std::sync::Arc;

use axum::body::{Body, HttpBody};
use axum::extract::Request;
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use base64::prelude::{BASE64_STANDARD, Engine};
use futures_util::StreamExt;
use http::{HeaderMap, StatusCode, header};

use super::challenge::{insufficient_scope, unauthorized};
use super::{Refusal, Shared};
use crate::Session;
use crate::serve::catalog::Catalog;
use crate::serve::identity::{Identity, PREFIX_LEN};
use crate::serve::oauth::Invalid;
use crate::serve::state::State;

const MAX_SESSION_NAME: usize = 120;

pub(super) type Who = axum::Extension<Arc<Identity>>;

/// The session that `identity` calls `name`, or its default one.
pub(super) fn session(
    state: &State,
    identity: &Identity,
    name: Option<&str>,
) -> Result<Session, Refusal> {
    let invalid = |rule: String| Refusal::new(StatusCode::BAD_REQUEST, rule);
    let named = |name| {
        state
            .host
            .session(name)
            .map_err(|rule| invalid(rule.to_string()))
    };
    let session = match (name, identity.subject()) {
        (None, None) => state.session.clone(),
        (Some(name), None) => named(name)?,
        (name, Some(_)) => {
            let name = name.unwrap_or("default");
            named(name)?;
            let longest = MAX_SESSION_NAME - PREFIX_LEN;
            let stored = state.host.session(&identity.stored_name(name));
            stored.map_err(|_| {
                invalid(format!(
                    "with OAuth, a session's name has at most {longest} characters"
                ))
            })?
        }
    };
    if !identity.has_session(session.name()) {
        let name = session.name().unwrap_or_default();
        let mut message = format!("this token is not for the session {name}");
        if let Some(patterns) = identity
            .session_patterns()
            .filter(|patterns| !patterns.is_empty())
        {
            message += &format!("; its sessions match {}", patterns.join(" or "));
        }
        return Err(Refusal::new(StatusCode::FORBIDDEN, message));
    }
    Ok(session)
}

pub(super) async fn check(
    state: Shared,
    mut request: Request,
    next: Next,
) -> Result<Response, Response> {
    if let Some(why) = state.health.closed() {
        return Err(Refusal::new(StatusCode::SERVICE_UNAVAILABLE, why).into_response());
    }
    let catalog = state.catalog.get();
    let identity = identify(request.headers(), &catalog).await;
    let identity = identity.map_err(|why| unauthorized(request.headers(), &catalog, why))?;
    if identity.subject().is_some()
        && identity
            .allowance
            .packages
            .as_ref()
            .is_some_and(Vec::is_empty)
    {
        return Err(insufficient_scope(request.headers(), &catalog, None));
    }
    let too_many = || {
        state.metrics.count_busy();
        Refusal::new(
            StatusCode::TOO_MANY_REQUESTS,
            "this token has as many requests open as it may; try again shortly",
        )
        .into_response()
    };
    let open = catalog
        .tokens
        .is_rationed(&identity)
        .then(|| state.admission.shares.open(&identity).ok_or_else(too_many))
        .transpose()?;
    drop(catalog);

    request.extensions_mut().insert(identity);
    let response = super::counted(&state, next.run(request).await)
        .await
        .map_err(Refusal::into_response)?;
    if open.is_none() || response.body().size_hint().exact().is_some() {
        return Ok(response);
    }
    // A stream counts until it ends.
    Ok(response.map(|body| Body::from_stream(body.into_data_stream().inspect(move |_| _ = &open))))
}

/// An error has a reason only if the token was meant to be the issuer's.
async fn identify(
    headers: &HeaderMap,
    catalog: &Catalog,
) -> Result<Arc<Identity>, Option<Invalid>> {
    if !catalog.tokens.required {
        return Ok(Identity::anyone());
    }
    let token = token_in(headers).ok_or(None)?;
    match (catalog.tokens.find(token.as_bytes()), &catalog.issuer) {
        (Some(identity), _) => Ok(identity),
        (None, Some(issuer)) => Ok(Arc::new(Box::pin(issuer.verify(&token)).await?)),
        (None, None) => Err(None),
    }
}

fn token_in(headers: &HeaderMap) -> Option<String> {
    let (scheme, value) = headers
        .get(header::AUTHORIZATION)?
        .to_str()
        .ok()?
        .split_once(' ')?;
    match &*scheme.to_ascii_lowercase() {
        "bearer" => Some(value.trim().into()),
        "basic" => {
            let pair = BASE64_STANDARD.decode(value.trim()).ok()?;
            Some(String::from_utf8_lossy(&pair).split_once(':')?.1.into())
        }
        _ => None,
    }
}
