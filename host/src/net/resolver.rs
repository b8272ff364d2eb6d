//! Looks names up, and leaves out the addresses that may not be connected to.

use std::net::{IpAddr, SocketAddr, ToSocketAddrs};
use std::sync::{Arc, LazyLock};
use std::task::{Context, Poll};
use std::time::Duration;
use std::{io, vec};

use hyper_util::client::legacy::connect::dns::Name;
use ipnet::IpNet;
use tokio::sync::Semaphore;
use tokio::time::timeout;

use crate::policy::address::is_allowed;
use crate::util::{BoxFuture, unblock_with};

const SCREENING_PATIENCE: Duration = Duration::from_secs(5);

/// Why a name gave no address to connect to.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Unresolved {
    #[error(transparent)]
    Failed(io::Error),
    #[error("it resolves to {0}, which is private or reserved")]
    Reserved(IpAddr),
}

/// Hands the connector only addresses that it may connect to, so what was checked
/// is what is used.
#[derive(Clone)]
pub(crate) struct Resolver {
    /// The reserved ranges that are allowed.
    pub(super) exceptions: Arc<[IpNet]>,
    /// A lookup cannot be cancelled, and holds a thread until it ends. This bounds them.
    pub(super) lookups: Arc<Semaphore>,
}

impl Resolver {
    /// One for a server that the operator named, which may be at any address. No guest's lookups
    /// can hold it up.
    pub(super) fn for_operator() -> Self {
        static LOOKUPS: LazyLock<Arc<Semaphore>> = LazyLock::new(|| Arc::new(Semaphore::new(16)));
        let everywhere = [IpNet::V4(Default::default()), IpNet::V6(Default::default())];
        Resolver {
            exceptions: everywhere.into(),
            lookups: LOOKUPS.clone(),
        }
    }

    /// Refuses a name that a proxy might resolve to a reserved address. A network that needs a
    /// proxy often resolves no outside name, so a name that does not resolve here is let through.
    pub(super) async fn screen(&self, name: &str) -> Result<(), Unresolved> {
        let found = timeout(SCREENING_PATIENCE, self.look_up(name)).await;
        match found.ok().and_then(|found| found.ok()?.1.pop()) {
            Some(reserved) => Err(Unresolved::Reserved(reserved.ip())),
            None => Ok(()),
        }
    }

    /// Gives the addresses that are allowed, and the others.
    async fn look_up(&self, name: &str) -> Result<(Vec<SocketAddr>, Vec<SocketAddr>), Unresolved> {
        let place = (name.to_owned(), 0);
        let found = unblock_with(&self.lookups, move || place.to_socket_addrs()).await;
        let found = found.map_err(Unresolved::Failed)?;
        Ok(found.partition(|address| is_allowed(address.ip(), &self.exceptions)))
    }
}

impl tower_service::Service<Name> for Resolver {
    type Response = vec::IntoIter<SocketAddr>;
    type Error = Unresolved;
    type Future = BoxFuture<'static, Result<Self::Response, Unresolved>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Unresolved>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, name: Name) -> Self::Future {
        let resolver = self.clone();
        Box::pin(async move {
            let (allowed, reserved) = resolver.look_up(name.as_str()).await?;
            match reserved.first() {
                Some(address) if allowed.is_empty() => Err(Unresolved::Reserved(address.ip())),
                _ => Ok(allowed.into_iter()),
            }
        })
    }
}
