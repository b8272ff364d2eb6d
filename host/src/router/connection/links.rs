//! The links to one server. There is one that all calls share, or one for each user's credentials.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use futures_util::future::try_join_all;

use super::failure::Failure;
use super::link::{Link, Secrets};
use crate::api::Host;
use crate::context::CallContext;
use crate::policy::{Headers, Secret};
use crate::router::{Address, Upstream};
use crate::util::{BoxFuture, lock};

const MAX_PERSONAL: usize = 256;
const IDLE: Duration = Duration::from_secs(5 * 60);

type Slot = tokio::sync::Mutex<Option<Arc<Link>>>;

#[derive(Default)]
pub(super) struct Links {
    shared: Slot,
    /// A link is found by its secrets, so one user's can never serve another. Each has its last use.
    personal: Mutex<HashMap<Secrets, (Arc<Slot>, Instant)>>,
}

impl Links {
    /// The link that is nobody's own. While a secret cannot be read, it keeps its last value.
    pub(super) async fn shared(
        &self,
        host: &Host,
        upstream: &Upstream,
    ) -> Result<Arc<Link>, Failure> {
        let secrets = match &upstream.address {
            Address::Command { env, .. } => reveal(env.iter(), None).await,
            Address::Url {
                headers,
                listing_headers,
                ..
            } => {
                let common = headers.iter().filter(|(_, secret)| !secret.is_personal());
                reveal(common.chain(listing_headers), None).await
            }
        };
        open(&self.shared, host, upstream, secrets).await
    }

    pub(super) async fn for_call(
        &self,
        host: &Host,
        upstream: &Upstream,
        context: &CallContext,
    ) -> Result<Arc<Link>, Failure> {
        let (
            Address::Url {
                url,
                headers,
                service,
                ..
            },
            true,
        ) = (&upstream.address, upstream.is_personal())
        else {
            return self.shared(host, upstream).await;
        };
        let mut secrets = reveal(headers.iter(), context.user_headers()).await?;
        if let Some(service) = service {
            let origin = url.origin().ascii_serialization();
            let given = host
                .runtime()
                .clients
                .credentials(service, context.question(upstream.name(), &origin))
                .await;
            secrets.extend(
                given
                    .map_err(Failure::Credentials)?
                    .into_iter()
                    .map(|(name, value)| (name.to_string(), value)),
            );
        }
        let slot = self.personal_slot(&secrets);
        open(&slot, host, upstream, Ok(secrets)).await
    }

    /// Calls that are running keep a link that is forgotten here.
    fn personal_slot(&self, secrets: &Secrets) -> Arc<Slot> {
        let mut personal = lock(&self.personal);
        if personal.len() >= MAX_PERSONAL && !personal.contains_key(secrets) {
            let oldest = personal.values().map(|(_, used)| *used).min();
            personal.retain(|_, (_, used)| Some(*used) != oldest);
        }
        let slot = personal
            .remove(secrets)
            .map(|(slot, _)| slot)
            .unwrap_or_default();
        personal.insert(secrets.clone(), (slot.clone(), Instant::now()));
        slot
    }

    pub(super) fn forget_idle(&self) {
        lock(&self.personal).retain(|_, (_, used)| used.elapsed() < IDLE);
    }
}

fn reveal<'a, N: ToString + Sync + 'a>(
    secrets: impl Iterator<Item = &'a (N, Secret)>,
    headers: Option<&'a Headers>,
) -> BoxFuture<'a, Result<Secrets, Failure>> {
    let one = |(name, secret): &'a (N, Secret)| {
        let name = name.to_string();
        async move { Ok((name, secret.reveal_for(headers).await?)) }
    };
    Box::pin(try_join_all(Vec::from_iter(secrets.map(one))))
}

/// The link in `slot` if it is open and has these secrets, and otherwise a new one.
async fn open(
    slot: &Slot,
    host: &Host,
    upstream: &Upstream,
    secrets: Result<Secrets, Failure>,
) -> Result<Arc<Link>, Failure> {
    let mut current = slot.lock().await;
    if let Some(link) = current.as_ref().filter(|link| link.is_open())
        && !secrets.as_ref().is_ok_and(|now| *now != link.secrets)
    {
        return Ok(link.clone());
    }
    // The old server goes first, since it may hold a lock or a port that the new one needs.
    *current = None;
    let link = Link::open(host, upstream, secrets?).await?;
    Ok(current.insert(link).clone())
}
