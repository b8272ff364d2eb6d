//! A server of the operator's that knows each user's credentials.

use http::HeaderName;
use url::Url;

use super::Secret;

/// Where to ask for the headers of a request.
#[derive(Clone, PartialEq)]
pub(crate) struct Service {
    pub(crate) url: Url,
    /// These show the service that it is witling that asks.
    pub(crate) headers: Vec<(HeaderName, Secret)>,
}

/// The URL may hold a secret.
impl std::fmt::Debug for Service {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Service(…)")
    }
}
