//! Accepts the tokens of an OAuth issuer.
//!
//! A task keeps the issuer's keys fresh, and `jwt` checks each token against them. A token that no known
//! key signed asks that task to look again, since the keys may have rotated. However many ask, the
//! issuer gets one request a second at most.

mod jwt;

use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::{Notify, Semaphore, watch};
use tokio::time::{sleep, timeout};
use tokio_util::task::AbortOnDropHandle;
use url::{Position, Url};

use super::identity::Identity;
use super::log::Log;
use crate::util::milliseconds;
use crate::{Host, OAuthConfig};
pub(super) use jwt::Invalid;
use jwt::{Jwt, Key};

const REFRESH: Duration = Duration::from_secs(5 * 60);
const RETRY: Duration = Duration::from_secs(2);
const PAUSE: Duration = Duration::from_secs(1);
/// How long a request waits for new keys.
const PATIENCE: Duration = Duration::from_secs(3);
/// While the issuer is down, its last keys are trusted for this long.
const KEY_LIFETIME: Duration = Duration::from_secs(24 * 60 * 60);
const MAX_KEYS: usize = 32;
/// Anyone can send a token with an unknown key, and a request that waits keeps its connection.
const MAX_WAITING: usize = 256;

pub(super) struct Issuer {
    pub(super) config: OAuthConfig,
    keys: watch::Receiver<Keys>,
    wanted: Arc<Notify>,
    waiting: Semaphore,
    _task: AbortOnDropHandle<()>,
}

#[derive(Clone, Default)]
struct Keys {
    all: Arc<[Key]>,
    fetched: Option<Instant>,
    /// Why the last attempt failed, if it did.
    failure: Option<String>,
}

#[derive(Deserialize)]
struct Metadata {
    issuer: String,
    jwks_uri: String,
}

impl Issuer {
    /// It starts with the keys of the one that it `replaces`, if that had the same issuer.
    pub(super) fn start(
        config: &OAuthConfig,
        replaces: Option<&Issuer>,
        host: Host,
        log: Log,
    ) -> Self {
        let same = replaces.filter(|old| {
            old.config.issuer == config.issuer && old.config.jwks_uri == config.jwks_uri
        });
        let (publish, keys) = watch::channel(
            same.map(|old| old.keys.borrow().clone())
                .unwrap_or_default(),
        );
        let wanted = Arc::<Notify>::default();
        let task = tokio::spawn(follow(config.clone(), host, log, publish, wanted.clone()));
        Issuer {
            config: config.clone(),
            keys,
            wanted,
            waiting: Semaphore::new(MAX_WAITING),
            _task: AbortOnDropHandle::new(task),
        }
    }

    pub(super) fn failure(&self) -> Option<String> {
        self.keys.borrow().failure.clone()
    }

    pub(super) async fn verify(&self, token: &str) -> Result<Identity, Invalid> {
        let jwt = Jwt::parse(token).ok_or(Invalid::Malformed)?;
        jwt.check_claims(&self.config, milliseconds(SystemTime::now()) as f64 / 1e3)?;
        let mut changes = self.keys.clone();
        let keys = changes.borrow_and_update().clone();
        if !keys.have_signed(&jwt) {
            if keys.failure.is_some() {
                return Err(Invalid::IssuerDown);
            }
            self.wanted.notify_one();
            let _place = self.waiting.try_acquire().map_err(|_| Invalid::Signature)?;
            let is_late = timeout(PATIENCE, changes.changed()).await.is_err();
            let keys = changes.borrow().clone();
            if !keys.have_signed(&jwt) {
                return Err(if is_late || keys.failure.is_some() {
                    Invalid::IssuerDown
                } else {
                    Invalid::Signature
                });
            }
        }
        Ok(Identity::of_subject(
            &self.config.issuer,
            jwt.subject().into(),
            self.config.allowance(&jwt.scopes()),
        ))
    }
}

impl Keys {
    fn have_signed(&self, jwt: &Jwt<'_>) -> bool {
        self.fetched
            .is_some_and(|time| time.elapsed() < KEY_LIFETIME)
            && self.all.iter().any(|key| jwt.is_signed_by(key))
    }
}

async fn follow(
    config: OAuthConfig,
    host: Host,
    log: Log,
    keys: watch::Sender<Keys>,
    wanted: Arc<Notify>,
) {
    let mut reported = None;
    loop {
        let fetched = fetch(&config, &host).await;
        let failure = fetched.as_ref().err().cloned();
        keys.send_modify(|keys| match fetched {
            Ok(all) => {
                *keys = Keys {
                    all,
                    fetched: Some(Instant::now()),
                    failure: None,
                }
            }
            Err(why) => keys.failure = Some(why),
        });
        if reported.as_ref() != Some(&failure) {
            match &failure {
                None => log.event("issuer-ready", json!({"issuer": config.issuer})),
                Some(why) => log.event(
                    "issuer-failed",
                    json!({"issuer": config.issuer, "message": why}),
                ),
            }
        }
        if failure.is_some() {
            sleep(RETRY).await;
        } else {
            sleep(PAUSE).await;
            _ = timeout(REFRESH, wanted.notified()).await;
        }
        reported = Some(failure);
    }
}

async fn fetch(config: &OAuthConfig, host: &Host) -> Result<Arc<[Key]>, String> {
    let url = match &config.jwks_uri {
        Some(url) => url.clone(),
        None => discover(&config.issuer, host)
            .await
            .map_err(|why| format!("its metadata: {why}"))?,
    };
    let set = host
        .ask(&url, &[], None)
        .await
        .map_err(|why| format!("its keys: {why}"))?;
    let set: Value = serde_json::from_slice(&set).unwrap_or_default();
    let keys = set["keys"].as_array().ok_or("its keys are not a JWK set")?;
    Ok(keys
        .iter()
        .filter_map(|key| Key::deserialize(key).ok())
        .take(MAX_KEYS)
        .collect())
}

/// Finds the URL of the keys in the metadata of OpenID Connect, or else in that of RFC 8414.
async fn discover(issuer: &str, host: &Host) -> Result<String, String> {
    let url = Url::parse(issuer).map_err(|error| error.to_string())?;
    let (origin, path) = (
        &url[..Position::BeforePath],
        url.path().trim_end_matches('/'),
    );
    let metadata = match host
        .ask(
            &format!("{origin}{path}/.well-known/openid-configuration"),
            &[],
            None,
        )
        .await
    {
        Ok(metadata) => metadata,
        Err(first) => host
            .ask(
                &format!("{origin}/.well-known/oauth-authorization-server{path}"),
                &[],
                None,
            )
            .await
            .map_err(|_| first.to_string())?,
    };
    let Metadata {
        issuer: named,
        jwks_uri,
    } = serde_json::from_slice(&metadata).map_err(|_| "it lacks `issuer` or `jwks_uri`")?;
    if named != issuer {
        return Err(format!(
            "it names the issuer {named:.200}, and `issuer` must be exactly that"
        ));
    }
    if url.scheme() == "https" && !jwks_uri.starts_with("https://") {
        return Err("its `jwks_uri` is not HTTPS".into());
    }
    Ok(jwks_uri)
}
