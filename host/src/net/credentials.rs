//! The headers that a request gets on its way out.

use std::any::Any;
use std::fmt;
use std::sync::Arc;

use http::{HeaderMap, HeaderName, HeaderValue};
use wasmtime_wasi_http::DEFAULT_FORBIDDEN_HEADERS;

use super::origin::without_password;
use super::{Origin, Secret};
use crate::Package;
use crate::gateway::BoxFuture;
use crate::scope::Scope;

/// One header for one origin.
#[derive(Clone, Debug)]
pub(crate) struct Credential {
    pub(crate) origin: Origin,
    name: HeaderName,
    value: Secret,
}

impl Credential {
    pub(crate) fn origin(text: &str) -> Result<Origin, String> {
        Origin::parse(text)
            .map_err(|why| format!("{} is not an origin: {why}", without_password(text)))
    }

    pub(crate) fn new(origin: Origin, name: &str, value: Secret) -> Result<Self, String> {
        let name = header_name(name)?;
        Ok(Credential { origin, name, value })
    }
}

/// A bad name is not repeated: it may be the value, in the wrong place.
fn header_name(name: &str) -> Result<HeaderName, String> {
    match HeaderName::try_from(name) {
        Ok(name) if name == "content-length" || DEFAULT_FORBIDDEN_HEADERS.contains(&name) => {
            Err(format!("a credential cannot set the header {name}"))
        }
        parsed => parsed.map_err(|_| "a credential's header has an invalid name".into()),
    }
}

/// A request that is about to be sent, for [`Call::credentials`](crate::Call::credentials).
pub struct CredentialRequest {
    origin: String,
    package: Package,
    scope: Arc<Scope>,
}

impl CredentialRequest {
    /// Where it goes, such as `https://api.example.com` or `http://localhost:8080`:
    /// in lower case and ASCII, and with a port only if that is not the usual one.
    pub fn origin(&self) -> &str {
        &self.origin
    }

    /// Who sends it, which may be a package that the call went on to call.
    pub fn package(&self) -> &Package {
        &self.package
    }

    /// What was given to [`Call::caller`](crate::Call::caller), if it is a `T`.
    pub fn caller<T: Any>(&self) -> Option<&T> {
        self.scope.caller.as_ref()?.downcast_ref()
    }
}

impl fmt::Debug for CredentialRequest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("CredentialRequest")
            .field("origin", &self.origin)
            .field("package", &self.package.name())
            .finish_non_exhaustive()
    }
}

type Provided = Result<Vec<(String, Secret)>, String>;
pub(crate) type Provider = dyn Fn(CredentialRequest) -> BoxFuture<'static, Provided> + Send + Sync;

/// The grant's headers for `origin`, and then the provider's, which replace them.
/// An error is for the operator.
pub(super) async fn gather(
    origin: &Origin,
    package: &Package,
    scope: &Arc<Scope>,
) -> Result<HeaderMap, String> {
    let mut headers = HeaderMap::new();
    let mut set = |name: HeaderName, value: String| {
        if value.is_empty() {
            return Err(format!("the value of {name} is empty"));
        }
        let invalid = |_| format!("the value of {name} has a line break or a control character");
        let mut value = HeaderValue::try_from(value).map_err(invalid)?;
        // HTTP/2 then keeps it out of the table that a connection's requests share.
        value.set_sensitive(true);
        headers.insert(name, value);
        Ok::<_, String>(())
    };
    let granted = scope.grant.network().credentials.iter();
    for Credential { name, value, .. } in granted.filter(|granted| granted.origin == *origin) {
        set(name.clone(), value.reveal().await?)?;
    }
    if let Some(provider) = &scope.credentials {
        let request = CredentialRequest {
            origin: origin.to_string(),
            package: package.clone(),
            scope: scope.clone(),
        };
        for (name, value) in provider(request).await? {
            set(header_name(&name)?, value.reveal().await?)?;
        }
    }
    Ok(headers)
}
