//! The headers that a request gets on its way out.

use http::{HeaderMap, HeaderName, HeaderValue};
use witling_protocol::origin::Origin;

use crate::context::CallContext;
use crate::policy::{BadRule, Secret, Unavailable, header_name};

/// Why a request's credentials could not be had. This is for the operator.
#[derive(Debug, thiserror::Error)]
pub(super) enum Missing {
    #[error(transparent)]
    Secret(#[from] Unavailable),
    #[error(transparent)]
    Name(#[from] BadRule),
    #[error("{0}")]
    Provider(String),
    #[error("the value of {0} is empty")]
    Empty(HeaderName),
    #[error("the value of {0} has a line break or a control character")]
    Invalid(HeaderName),
}

pub(super) struct Gathered {
    pub(super) headers: HeaderMap,
    /// Those that overwrite what the guest has set.
    pub(super) replacing: Vec<HeaderName>,
}

/// The grant's headers for `origin`, and then the provider's, which replace them.
pub(super) async fn gather(origin: &Origin, context: &CallContext) -> Result<Gathered, Missing> {
    let mut headers = HeaderMap::new();
    let mut replacing = Vec::new();
    let granted = context.grant.network().credentials.iter();
    for credential in granted.filter(|credential| credential.origin == *origin) {
        set(&mut headers, credential.name.clone(), &credential.value).await?;
        replacing.extend(credential.replaces.then(|| credential.name.clone()));
    }
    if let Some(provider) = &context.credentials {
        let provided = provider(origin.to_string(), context).await;
        for (name, secret) in provided.map_err(Missing::Provider)? {
            set(&mut headers, header_name(&name)?, &secret).await?;
        }
    }
    Ok(Gathered { headers, replacing })
}

async fn set(headers: &mut HeaderMap, name: HeaderName, secret: &Secret) -> Result<(), Missing> {
    let text = secret.reveal().await?;
    if text.is_empty() {
        return Err(Missing::Empty(name));
    }
    let Ok(mut value) = HeaderValue::try_from(text) else {
        return Err(Missing::Invalid(name));
    };
    // HTTP/2 then keeps the value out of the table that a connection's requests share.
    value.set_sensitive(true);
    headers.insert(name, value);
    Ok(())
}
