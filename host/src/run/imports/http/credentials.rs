//! The headers that a request gets on its way out.

use http::{HeaderMap, HeaderName, HeaderValue};
use witling_protocol::origin::Origin;

use crate::context::CallContext;
use crate::net::Clients;
use crate::policy::{BadRule, CredentialSource, Unavailable, header_name};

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
pub(super) async fn gather(
    origin: &Origin,
    context: &CallContext,
    clients: &Clients,
) -> Result<Gathered, Missing> {
    let mut headers = HeaderMap::new();
    let mut replacing = Vec::new();
    if !context
        .grant
        .is_declared(|needs| needs.has_credential(origin))
    {
        return Ok(Gathered { headers, replacing });
    }
    let granted = context.grant.network().credentials.iter();
    for credential in granted.filter(|credential| credential.origin == *origin) {
        let given = match &credential.source {
            CredentialSource::Header(name, secret) => vec![(
                name.clone(),
                secret.reveal_for(context.user_headers()).await?,
            )],
            CredentialSource::Service(service) => {
                let (package, origin) = (
                    context.package_name.as_deref().unwrap_or_default(),
                    origin.to_string(),
                );
                clients
                    .credentials(service, context.question(package, &origin))
                    .await
                    .map_err(Missing::Provider)?
            }
        };
        for (name, value) in given {
            replacing.extend(credential.replaces.then(|| name.clone()));
            set(&mut headers, name, value)?;
        }
    }
    if let Some(provider) = &context.credentials {
        let provided = provider(origin.to_string(), context).await;
        for (name, secret) in provided.map_err(Missing::Provider)? {
            set(
                &mut headers,
                header_name(&name)?,
                secret.reveal_for(context.user_headers()).await?,
            )?;
        }
    }
    Ok(Gathered { headers, replacing })
}

fn set(headers: &mut HeaderMap, name: HeaderName, text: String) -> Result<(), Missing> {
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
