//! Looks names up, and leaves out the addresses that may not be connected to.

use std::net::{IpAddr, SocketAddr, ToSocketAddrs};
use std::sync::Arc;
use std::task::{Context, Poll};
use std::{io, vec};

use hyper_util::client::legacy::connect::dns::Name;
use ipnet::IpNet;
use tokio::sync::Semaphore;

use crate::policy::address::is_allowed;
use crate::util::{BoxFuture, unblock};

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

impl tower_service::Service<Name> for Resolver {
    type Response = vec::IntoIter<SocketAddr>;
    type Error = Unresolved;
    type Future = BoxFuture<'static, Result<Self::Response, Unresolved>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Unresolved>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, name: Name) -> Self::Future {
        let Resolver {
            exceptions,
            lookups,
        } = self.clone();
        Box::pin(async move {
            let permit = lookups.acquire_owned().await;
            let look_up = move || {
                let _held_until_done = permit;
                (name.as_str(), 0).to_socket_addrs()
            };
            let found = unblock(look_up).await.map_err(Unresolved::Failed)?;
            let (allowed, reserved): (Vec<_>, Vec<_>) =
                found.partition(|address| is_allowed(address.ip(), &exceptions));
            match reserved.first() {
                Some(address) if allowed.is_empty() => Err(Unresolved::Reserved(address.ip())),
                _ => Ok(allowed.into_iter()),
            }
        })
    }
}
