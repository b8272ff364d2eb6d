//! What one call shares with its gateway, and with the calls nested in it.
//!
//! A call is given [`CallOptions`]. Those, and the context of the call that it is nested in,
//! make its [`CallContext`]: a grant, a deadline, budgets for memory and writes, and a log. The
//! context outlives the guest's instance, and holds nothing of the package or the host.
//!
//! The [`Gateway`] trait is here because a context holds a gateway, and each request to the
//! gateway holds the context that sent it.

mod deadline;
mod gateway;
mod logs;
mod memory;

use std::any::Any;
use std::sync::Arc;

use tokio::time::Instant;

use crate::policy::{BadGrant, Grant, Secret};
use crate::storage::{SessionFiles, Storage, WriteBudget};
use crate::types::{Error, Event, Limits, Reservation, Total};
use crate::util::BoxFuture;
pub(crate) use deadline::Deadline;
pub(crate) use gateway::DynGateway;
pub use gateway::{Gateway, GatewayRequest, ResolveError};
pub(crate) use logs::{Logs, Stream};
use memory::MemoryBudget;

/// A value that a higher layer attaches to a call, and that only that layer looks into.
pub(crate) type Attachment = Arc<dyn Any + Send + Sync>;

pub(crate) type Trace = dyn Fn(&Event<'_>) + Send + Sync;

/// Gives the headers to add to a request to an origin. An error is for the operator.
pub(crate) type CredentialProvider = dyn Fn(String, &CallContext) -> BoxFuture<'static, Result<Vec<(String, Secret)>, String>>
    + Send
    + Sync;

tokio::task_local! {
    /// The call whose gateway is running.
    pub(crate) static PARENT: Arc<CallContext>;
}

/// What a call was given. Whatever is missing comes from its parent.
#[derive(Default)]
pub(crate) struct CallOptions {
    pub(crate) grant: Option<Grant>,
    pub(crate) gateway: Option<Arc<dyn DynGateway>>,
    pub(crate) caller: Option<Attachment>,
    pub(crate) trace: Option<Arc<Trace>>,
    pub(crate) credentials: Option<Arc<CredentialProvider>>,
    pub(crate) session: Option<Arc<SessionFiles>>,
    /// Tells the provider of credentials which package is running. It is never inherited.
    pub(crate) package: Option<Attachment>,
    pub(crate) isolates_files: bool,
}

/// The surroundings of a running call.
pub(crate) struct CallContext {
    pub(crate) grant: Grant,
    pub(crate) limits: Limits,
    pub(crate) gateway: Option<Arc<dyn DynGateway>>,
    pub(crate) caller: Option<Attachment>,
    pub(crate) trace: Option<Arc<Trace>>,
    pub(crate) credentials: Option<Arc<CredentialProvider>>,
    pub(crate) package: Option<Attachment>,
    /// A guest that runs while its package loads has no session.
    pub(crate) session: Option<Arc<SessionFiles>>,
    pub(crate) writes: Arc<WriteBudget>,
    /// How many calls this one is nested in.
    pub(crate) depth: usize,
    pub(crate) deadline: Deadline,
    pub(crate) started: Instant,
    pub(crate) isolates_files: bool,
    pub(crate) memory: MemoryBudget,
    /// The memory of all of the host's calls.
    pub(crate) host_memory: Arc<Total>,
    pub(crate) logs: Logs,
}

/// Why a call cannot start.
#[derive(Debug, thiserror::Error)]
pub(crate) enum CannotStart {
    #[error(transparent)]
    Grant(#[from] BadGrant),
    #[error("gateway calls are nested more than {} deep", Limits::DEPTH)]
    TooDeep,
}

impl CallContext {
    /// The context of a call, whose time starts now. A call that has no session, and no
    /// parent to take one from, gets an ephemeral session in `storage`.
    pub(crate) fn new(
        options: CallOptions,
        parent: Option<&CallContext>,
        storage: &Arc<Storage>,
        host_memory: &Arc<Total>,
    ) -> Result<Self, CannotStart> {
        let grant = options
            .grant
            .or_else(|| Some(parent?.grant.clone()))
            .unwrap_or_default();
        grant.check()?;
        let depth = parent.map_or(0, |parent| parent.depth + 1);
        if depth > Limits::DEPTH {
            return Err(CannotStart::TooDeep);
        }
        let limits = grant.limits();
        let deadline = Deadline::after(limits.timeout);
        let session = options.session.or_else(|| parent?.session.clone());
        let session = session.unwrap_or_else(|| Arc::new(SessionFiles::ephemeral(storage.clone())));
        let outer_writes = parent.map(|parent| parent.writes.clone());
        Ok(CallContext {
            grant,
            limits,
            gateway: options.gateway.or_else(|| parent?.gateway.clone()),
            caller: options.caller.or_else(|| parent?.caller.clone()),
            trace: options.trace.or_else(|| parent?.trace.clone()),
            credentials: options.credentials.or_else(|| parent?.credentials.clone()),
            package: options.package,
            session: Some(session),
            writes: Arc::new(WriteBudget::new(limits.write_budget, outer_writes)),
            depth,
            deadline: parent.map_or(deadline, |parent| parent.deadline.min(deadline)),
            memory: MemoryBudget::new(limits, parent.map(|parent| &parent.memory)),
            started: Instant::now(),
            isolates_files: options.isolates_files || parent.is_some_and(|it| it.isolates_files),
            host_memory: host_memory.clone(),
            logs: Logs::new(Reservation::new(host_memory)),
        })
    }

    /// The context of a guest that runs while a package loads. Nothing is granted to that
    /// guest, and it is part of no other call.
    pub(crate) fn for_loading(limits: Limits, host_memory: &Arc<Total>) -> Self {
        CallContext {
            grant: Grant::new(),
            limits,
            gateway: None,
            caller: None,
            trace: None,
            credentials: None,
            package: None,
            session: None,
            writes: Arc::new(WriteBudget::new(0, None)),
            depth: 0,
            deadline: Deadline::after(limits.timeout),
            memory: MemoryBudget::new(limits, None),
            started: Instant::now(),
            isolates_files: false,
            host_memory: host_memory.clone(),
            logs: Logs::new(Reservation::new(host_memory)),
        }
    }

    /// Counts `bytes` that the host holds for this call. They are not part of the call's own limit.
    pub(crate) fn reserve(&self, bytes: usize) -> Result<Reservation, Error> {
        let mut reservation = Reservation::new(&self.host_memory);
        reservation.grow(bytes).map(|()| reservation)
    }
}
