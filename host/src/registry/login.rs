//! Answers a registry's challenge, with the credentials that Docker has stored for it.

use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use docker_credential::{CredentialRetrievalError as NotRetrieved, DockerCredential};
use http::header::{AUTHORIZATION, CONTENT_TYPE, WWW_AUTHENTICATE};
use http::{HeaderMap, HeaderValue, Method, StatusCode};
use serde::Deserialize;
use tokio::time::timeout;
use url::Url;
use url::form_urlencoded::Serializer;
use witling_protocol::Size;

use super::transfer::{Response, check_url};
use super::{Failure, Transfers};
use crate::util::unblock;

const HELPER_PATIENCE: Duration = Duration::from_secs(60);

#[derive(Deserialize)]
struct Token {
    token: Option<String>,
    access_token: Option<String>,
}

/// Gives the `Authorization` for a request that `refusal` answered. `scope` is what will be asked for.
pub(super) async fn authorise(
    transfers: &Transfers,
    registry: &str,
    scope: &str,
    refusal: &Response,
) -> Result<HeaderValue, Failure> {
    let challenges = refusal
        .headers
        .get_all(WWW_AUTHENTICATE)
        .iter()
        .filter_map(|value| http_auth::parse_challenges(value.to_str().ok()?).ok());
    let bearer = challenges
        .flatten()
        .find(|challenge| challenge.scheme.eq_ignore_ascii_case("bearer"));
    let (stored, trouble) = match stored(registry).await {
        Ok(stored) => (Some(stored), String::new()),
        Err(trouble) => (None, trouble),
    };
    let missing = || {
        format!(
            "{registry} requires a login, and no credentials are stored for it{trouble}; run `docker login {registry}` or `oras login`"
        )
    };
    let basic = match &stored {
        Some(DockerCredential::UsernamePassword(name, password)) => Some(secret(format!(
            "Basic {}",
            BASE64_STANDARD.encode(format!("{name}:{password}"))
        ))?),
        _ => None,
    };
    let Some(bearer) = bearer else {
        return Ok(basic.ok_or_else(missing)?);
    };

    let parameter = |name: &str| {
        bearer
            .params
            .iter()
            .find(|(key, _)| key.eq_ignore_ascii_case(name))
            .map(|(_, value)| value.to_unescaped())
    };
    let realm = parameter("realm").and_then(|realm| Url::parse(&realm).ok());
    let mut url = realm.ok_or_else(|| format!("the challenge of {registry} has no valid realm"))?;
    check_url(&url, &refusal.url)?;
    let asked = Vec::from_iter(
        parameter("service")
            .map(|service| ("service", service))
            .into_iter()
            .chain([("scope", scope.into())]),
    );
    let response = if let Some(DockerCredential::IdentityToken(token)) = &stored {
        let grant = [
            ("grant_type", "refresh_token"),
            ("client_id", "witling"),
            ("refresh_token", token),
        ];
        let form = Serializer::new(String::new())
            .extend_pairs(asked)
            .extend_pairs(grant)
            .finish();
        let headers = [(
            CONTENT_TYPE,
            HeaderValue::from_static("application/x-www-form-urlencoded"),
        )];
        transfers
            .send(
                Method::POST,
                url,
                HeaderMap::from_iter(headers),
                form.into(),
            )
            .await?
    } else {
        url.query_pairs_mut().extend_pairs(asked);
        let headers = HeaderMap::from_iter(basic.map(|basic| (AUTHORIZATION, basic)));
        transfers
            .send(Method::GET, url, headers, Bytes::new())
            .await?
    };
    if response.status.is_server_error() || response.status == StatusCode::TOO_MANY_REQUESTS {
        return Err(Failure::Unreachable(format!(
            "the login server of {registry} answered {}",
            response.status
        )));
    }
    if !response.status.is_success() {
        let refused = format!(
            "{registry} refused the login ({}); run `docker login {registry}` again",
            response.status
        );
        return Err(stored.map_or_else(missing, |_| refused).into());
    }
    let token = serde_json::from_slice(&transfers.read(response, Size::kib(64)).await?).ok();
    let token = token.and_then(
        |Token {
             token,
             access_token,
         }| token.or(access_token),
    );
    Ok(secret(format!(
        "Bearer {}",
        token.ok_or_else(|| format!("{registry} gave no token"))?
    ))?)
}

fn secret(text: String) -> Result<HeaderValue, String> {
    let mut value =
        HeaderValue::try_from(text).map_err(|_| "the token cannot be sent in a header")?;
    value.set_sensitive(true);
    Ok(value)
}

/// An error is empty if nothing is stored. A public package needs no login, so none is final.
async fn stored(registry: &str) -> Result<DockerCredential, String> {
    let name = match registry {
        "docker.io" => "https://index.docker.io/v1/".into(),
        _ => registry.to_owned(),
    };
    match timeout(
        HELPER_PATIENCE,
        unblock(move || docker_credential::get_credential(&name)),
    )
    .await
    {
        Ok(Ok(credential)) => Ok(credential),
        Ok(Err(NotRetrieved::NoCredentialConfigured | NotRetrieved::ConfigNotFound)) => {
            Err(String::new())
        }
        // A helper's own output may have a secret in it.
        Ok(Err(NotRetrieved::HelperFailure { helper, .. })) => {
            Err(format!(" ({helper} gave none)"))
        }
        Ok(Err(error)) => Err(format!(" (Docker's configuration: {error})")),
        Err(_) => Err(" (Docker's credential helper did not answer)".into()),
    }
}
