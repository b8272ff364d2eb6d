//! Who may ask for what. Every route but those of health passes through [`check`].

use std::collections::HashMap;
use std::net::IpAddr;
use std::sync::Arc;

use axum::extract::Request;
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use base64::prelude::{BASE64_STANDARD, Engine};
use http::uri::Authority;
use http::{HeaderMap, HeaderValue, StatusCode, header};
use sha2::{Digest, Sha256};

use super::{Refusal, Shared};
use crate::config::{Settings, Token};
use crate::pattern::matches;
use crate::{Error, Host, Secret, Session};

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

/// The tokens that are accepted.
#[derive(Default, PartialEq)]
pub(in crate::serve) struct Keys {
    /// Once they have been, they stay so: deleting the last token opens nothing.
    pub(in crate::serve) required: bool,
    /// By their hashes, so that the time of a lookup tells nothing of a token.
    accepted: HashMap<[u8; 32], Arc<Access>>,
    /// What is wrong with those that are left out.
    pub(in crate::serve) faults: Vec<String>,
}

/// What a request's token allows.
#[derive(Default, PartialEq)]
pub(super) struct Access {
    pub(super) name: Option<String>,
    sessions: Option<Vec<String>>,
}

impl Keys {
    /// A token that cannot be used is withdrawn, and does not hold up the others.
    pub(in crate::serve) async fn new(tokens: &[Token], were_required: bool) -> Self {
        let mut keys = Keys { required: were_required || !tokens.is_empty(), ..Keys::default() };
        let mut seen = HashMap::new();
        for token in tokens {
            let why = match hash(&token.secret).await {
                Ok(hash) => match seen.insert(hash, token) {
                    None => {
                        let Token { name, sessions, .. } = token.clone();
                        keys.accepted.insert(hash, Arc::new(Access { name, sessions }));
                        continue;
                    }
                    // Both go, or the holder of one could get the other's sessions.
                    Some(other) => {
                        keys.accepted.remove(&hash);
                        format!("{other} has the same value")
                    }
                },
                Err(why) => why,
            };
            keys.faults.push(format!("{token} cannot be used: {why}"));
        }
        keys
    }

    /// A server starts only with tokens that all work.
    pub(in crate::serve) fn check_at_start(&self, loopback: bool) -> Result<(), Error> {
        if !self.required && !loopback {
            let rule = "off loopback, a token is required: set WITLING_TOKEN, or add [[serve.tokens]] to the configuration";
            return Err(Error::Serve(rule.into()));
        }
        self.faults.first().map_or(Ok(()), |fault| Err(Error::Serve(fault.clone())))
    }

    fn admit(&self, headers: &HeaderMap) -> Option<Arc<Access>> {
        if !self.required {
            return Some(Arc::default());
        }
        let (scheme, value) = headers.get(header::AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
        let hash = match &*scheme.to_ascii_lowercase() {
            "bearer" => Sha256::digest(value.trim()),
            "basic" => {
                let pair = BASE64_STANDARD.decode(value.trim()).ok()?;
                Sha256::digest(pair.splitn(2, |&byte| byte == b':').nth(1)?)
            }
            _ => return None,
        };
        self.accepted.get(&hash[..]).cloned()
    }
}

async fn hash(secret: &Secret) -> Result<[u8; 32], String> {
    let token = secret.reveal().await?;
    if token.is_empty() || !token.bytes().all(|byte| byte.is_ascii_graphic()) {
        return Err("it must be printable ASCII, with no spaces, and not empty".into());
    }
    Ok(Sha256::digest(token).into())
}

impl Access {
    pub(super) fn is_limited(&self) -> bool {
        self.sessions.is_some()
    }

    pub(super) fn allows(&self, session: Option<&str>) -> bool {
        let covers = |pattern: &String| session.is_some_and(|name| matches(pattern, name));
        self.sessions.as_ref().is_none_or(|patterns| patterns.iter().any(covers))
    }

    pub(super) fn admit(&self, session: Session) -> Result<Session, Refusal> {
        if !self.allows(session.name()) {
            let message =
                format!("this token is not for the session {}", session.name().unwrap_or_default());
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
        let catalog = state.catalog();
        let unknown = || {
            Refusal::new(
                StatusCode::UNAUTHORIZED,
                "this needs a valid token, as `Authorization: Bearer TOKEN`",
            )
        };
        check_site(request.headers(), &catalog.settings)
            .and_then(|()| catalog.keys.admit(request.headers()).ok_or_else(unknown))
    };
    let mut response = match admitted {
        Ok(access) => {
            request.extensions_mut().insert(access);
            next.run(request).await
        }
        Err(refusal) => refusal.into_response(),
    };
    for (name, value) in HEADERS {
        response.headers_mut().append(name, HeaderValue::from_static(value));
    }
    response
}

/// Keeps out the pages of other sites, which a user's browser could send here.
fn check_site(headers: &HeaderMap, settings: &Settings) -> Result<(), Refusal> {
    let forbidden = |message| Err(Refusal::new(StatusCode::FORBIDDEN, message));
    let authority =
        headers.get(header::HOST).and_then(|host| Authority::try_from(host.as_bytes()).ok());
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
        let is_ours = origin.split_once("://").is_some_and(|(_, rest)| authority == rest);
        if !is_ours && !settings.allowed_origins.iter().any(|allowed| allowed == origin) {
            return forbidden(format!("the origin {origin} is not in allowed_origins"));
        }
    }
    Ok(())
}
