//! Tells a client that was turned away how to get a token, as MCP and RFC 9728 specify.

use axum::Json;
use axum::response::{IntoResponse, Response};
use http::{HeaderMap, HeaderValue, StatusCode, header};
use serde_json::{Value, json};
use url::Url;

use super::{Refusal, Shared};
use crate::serve::catalog::Catalog;
use crate::serve::oauth::Invalid;

/// Where RFC 9728 has a resource's metadata.
pub(super) const METADATA: &str = "/.well-known/oauth-protected-resource";
/// The page sends this header. It shows a notice of its own, so its browser must not ask for a token again.
const FROM_PAGE: &str = "witling-page";

pub(super) fn unauthorized(
    headers: &HeaderMap,
    catalog: &Catalog,
    why: Option<Invalid>,
) -> Response {
    let (message, parameters) = match why {
        Some(why) => (
            format!("the token is not valid: {why}"),
            format!(r#", error="invalid_token", error_description="{why}""#),
        ),
        None => (
            "this needs a valid token, as `Authorization: Bearer TOKEN`".into(),
            String::new(),
        ),
    };
    let mut response = challenge(
        Refusal::new(StatusCode::UNAUTHORIZED, message),
        headers,
        catalog,
        &parameters,
    );
    if !headers.contains_key(FROM_PAGE) {
        // This makes a browser ask for the token.
        response.headers_mut().append(
            header::WWW_AUTHENTICATE,
            HeaderValue::from_static(r#"Basic realm="witling""#),
        );
    }
    response
}

/// Tells a client which scope to ask its issuer for. With no `scope`, any of those in the metadata will do.
pub(super) fn insufficient_scope(
    headers: &HeaderMap,
    catalog: &Catalog,
    scope: Option<&str>,
) -> Response {
    let all = scopes(catalog).join(" ");
    let message = match scope {
        Some(scope) => format!("this needs a token with the scope {scope}"),
        None => format!("this needs a token with one of the scopes {all}"),
    };
    let parameters = format!(
        r#", error="insufficient_scope", scope="{}""#,
        scope.unwrap_or(&all)
    );
    challenge(
        Refusal::new(StatusCode::FORBIDDEN, message),
        headers,
        catalog,
        &parameters,
    )
}

fn challenge(
    refusal: Refusal,
    headers: &HeaderMap,
    catalog: &Catalog,
    parameters: &str,
) -> Response {
    let metadata = catalog.issuer.as_ref().map(|_| {
        let resource = resource(headers, catalog);
        let path = Url::parse(&resource)
            .map(|url| url.path().trim_end_matches('/').to_owned())
            .unwrap_or_default();
        format!(
            r#", resource_metadata="{}{METADATA}{path}""#,
            own_origin(headers, catalog)
        )
    });
    let value = format!(
        r#"Bearer realm="witling"{}{parameters}"#,
        metadata.unwrap_or_default()
    );
    let mut response = refusal.into_response();
    response
        .headers_mut()
        .extend(HeaderValue::try_from(value).map(|value| (header::WWW_AUTHENTICATE, value)));
    response
}

/// The origin at which the client reached us. `sites` has checked its host.
fn own_origin(headers: &HeaderMap, catalog: &Catalog) -> String {
    let host = headers
        .get(header::HOST)
        .and_then(|host| host.to_str().ok())
        .unwrap_or_default();
    let secure = format!("https://{host}");
    let is_secure = catalog.settings.tls.is_some()
        || headers
            .get("x-forwarded-proto")
            .is_some_and(|scheme| scheme == "https")
        || catalog
            .issuer
            .as_ref()
            .is_some_and(|issuer| issuer.config.audience.starts_with(&secure));
    if is_secure {
        secure
    } else {
        format!("http://{host}")
    }
}

/// What a client asks its issuer for. That is the audience, unless the audience is no URL.
fn resource(headers: &HeaderMap, catalog: &Catalog) -> String {
    let audience = catalog
        .issuer
        .as_ref()
        .map(|issuer| &issuer.config.audience);
    let url = audience
        .filter(|audience| audience.starts_with("https://") || audience.starts_with("http://"));
    url.cloned().unwrap_or_else(|| own_origin(headers, catalog))
}

fn scopes(catalog: &Catalog) -> Vec<&str> {
    let scopes = catalog
        .issuer
        .iter()
        .flat_map(|issuer| &issuer.config.scopes)
        .flatten();
    scopes.map(|(scope, _)| &**scope).collect()
}

pub(super) async fn metadata(state: Shared, headers: HeaderMap) -> Result<Json<Value>, Refusal> {
    let catalog = state.catalog.get();
    let issuer = catalog
        .issuer
        .as_ref()
        .ok_or_else(|| Refusal::new(StatusCode::NOT_FOUND, "this server has no [serve.oauth]"))?;
    let mut metadata = json!({
        "resource": resource(&headers, &catalog),
        "authorization_servers": [issuer.config.issuer],
        "bearer_methods_supported": ["header"],
    });
    if issuer.config.scopes.is_some() {
        metadata["scopes_supported"] = scopes(&catalog).into();
    }
    Ok(Json(metadata))
}
