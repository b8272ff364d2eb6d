//! Who may ask for what. Every route but those of health passes through [`check`].

use std::net::IpAddr;
use std::sync::Arc;

use axum::extract::Request;
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use base64::prelude::{BASE64_STANDARD, Engine};
use http::uri::Authority;
use http::{HeaderMap, HeaderValue, StatusCode, header};

use super::{Refusal, Shared};
use crate::serve::tokens::Tokens;
use crate::{Host, ServeConfig, Session, Token};

/// Whatever a response holds, a browser runs only our own script, and shows none of
/// it to another site.
const HEADERS: [(&str, &str); 4] = [
    (
        "content-security-policy",
        "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src data:; \
         base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'",
    ),
    ("x-content-type-options", "nosniff"),
    ("cross-origin-resource-policy", "same-origin"),
    ("cache-control", "no-store"),
];

/// What a request may do. It has no token if the server requires none.
#[derive(Clone)]
pub(super) struct Access(Option<Arc<Token>>);

impl Access {
    fn of(headers: &HeaderMap, tokens: &Tokens) -> Option<Self> {
        if !tokens.required {
            return Some(Access(None));
        }
        let (scheme, value) = headers
            .get(header::AUTHORIZATION)?
            .to_str()
            .ok()?
            .split_once(' ')?;
        let token = match &*scheme.to_ascii_lowercase() {
            "bearer" => tokens.find(value.trim().as_bytes())?,
            "basic" => {
                let pair = BASE64_STANDARD.decode(value.trim()).ok()?;
                tokens.find(pair.splitn(2, |&byte| byte == b':').nth(1)?)?
            }
            _ => return None,
        };
        Some(Access(Some(token)))
    }

    pub(super) fn token_name(&self) -> Option<&str> {
        self.0.as_ref()?.name()
    }

    pub(super) fn is_limited(&self) -> bool {
        self.0.as_ref().is_some_and(|token| token.is_limited())
    }

    pub(super) fn allows(&self, session: Option<&str>) -> bool {
        self.0.as_ref().is_none_or(|token| token.allows(session))
    }

    pub(super) fn admit(&self, session: Session) -> Result<Session, Refusal> {
        if !self.allows(session.name()) {
            let message = format!(
                "this token is not for the session {}",
                session.name().unwrap_or_default()
            );
            return Err(Refusal::new(StatusCode::FORBIDDEN, message));
        }
        Ok(session)
    }

    pub(super) fn session(&self, host: &Host, name: &str) -> Result<Session, Refusal> {
        let session = host.session(name);
        self.admit(session.map_err(|rule| Refusal::new(StatusCode::BAD_REQUEST, rule.to_string()))?)
    }
}

pub(super) async fn check(state: Shared, mut request: Request, next: Next) -> Response {
    let admitted = {
        let catalog = state.catalog.get();
        let unknown = || {
            Refusal::new(
                StatusCode::UNAUTHORIZED,
                "this needs a valid token, as `Authorization: Bearer TOKEN`",
            )
        };
        let open = state.health.closed().map_or(Ok(()), |why| {
            Err(Refusal::new(StatusCode::SERVICE_UNAVAILABLE, why))
        });
        open.and_then(|()| check_site(request.headers(), &catalog.settings))
            .and_then(|()| Access::of(request.headers(), &catalog.tokens).ok_or_else(unknown))
    };
    let mut response = match admitted {
        Ok(access) => {
            request.extensions_mut().insert(access);
            let response = super::counted(&state, next.run(request).await).await;
            response.unwrap_or_else(Refusal::into_response)
        }
        Err(refusal) => refusal.into_response(),
    };
    for (name, value) in HEADERS {
        response
            .headers_mut()
            .append(name, HeaderValue::from_static(value));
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
