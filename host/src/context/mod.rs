//! What one call shares with its gateway, and with the calls nested in it.
//!
//! A call is given [`CallOptions`]. Those, and the context of the call that it is nested in,
//! make its [`CallContext`]: a grant, a deadline, budgets for memory and writes, and a log. The
//! context outlives the guest's instance, and holds nothing of the package or the host.
//!
//! The [`Gateway`] trait is here because a context holds a gateway, and each request to the
//! gateway holds the context that sent it.

mod canned;
mod deadline;
mod gateway;
mod logs;
mod memory;
mod transcript;
mod user;

use std::any::Any;
use std::sync::Arc;

use tokio::sync::Semaphore;
use tokio::time::Instant;

use crate::policy::{BadGrant, Ceiling, Grant, Secret};
use crate::storage::{SessionFiles, Storage, WriteBudget};
use crate::types::{Error, Event, Level, Limits, Reservation, Total};
use crate::util::BoxFuture;
pub(crate) use canned::Canned;
pub use canned::CannedResponse;
pub(crate) use deadline::Deadline;
pub(crate) use gateway::DynGateway;
pub use gateway::{Gateway, GatewayRequest, ResolveError};
pub(crate) use logs::{Logs, Stream};
use memory::MemoryBudget;
pub(crate) use transcript::Transcript;
pub use user::User;

/// A value that a higher layer attaches to a call, and that only that layer looks into.
pub(crate) type Attachment = Arc<dyn Any + Send + Sync>;

pub(crate) type Trace = dyn Fn(&Event<'_>) + Send + Sync;

/// Gives the headers to add to a request to an origin. An error is for the operator.
pub(crate) type CredentialProvider = dyn Fn(String, &CallContext) -> BoxFuture<'static, Result<Vec<(String, Secret)>, String>>
    + Send
    + Sync;

tokio::task_local! {
    /// The call whose gateway is running.
    pub(crate) static PARENT: Parent;
}

/// What a call is nested in.
#[derive(Clone)]
pub(crate) struct Parent {
    pub(crate) context: Arc<CallContext>,
    /// The number of the gateway request that is being served, if the call is traced.
    pub(crate) request: Option<u64>,
}

/// What a call was given. Whatever is missing comes from its parent.
#[derive(Default)]
pub(crate) struct CallOptions {
    pub(crate) grant: Option<Grant>,
    pub(crate) gateway: Option<Arc<dyn DynGateway>>,
    pub(crate) caller: Option<Attachment>,
    pub(crate) trace: Option<Arc<Trace>>,
    pub(crate) credentials: Option<Arc<CredentialProvider>>,
    pub(crate) canned: Option<Arc<Canned>>,
    pub(crate) session: Option<Arc<SessionFiles>>,
    /// Tells the provider of credentials which package is running. It is never inherited.
    pub(crate) package: Option<Attachment>,
    pub(crate) package_name: Option<Arc<str>>,
    pub(crate) user: Option<User>,
    /// The number of the gateway request that the call serves.
    pub(crate) within: Option<u64>,
    /// What the package has declared that it needs.
    pub(crate) ceiling: Option<Arc<Ceiling>>,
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
    pub(crate) canned: Option<Arc<Canned>>,
    pub(crate) package: Option<Attachment>,
    pub(crate) package_name: Option<Arc<str>>,
    pub(crate) user: Option<User>,
    pub(crate) within: Option<u64>,
    /// A guest that runs while its package loads has no session.
    pub(crate) session: Option<Arc<SessionFiles>>,
    pub(crate) writes: Arc<WriteBudget>,
    /// How many calls this one is nested in.
    pub(crate) depth: usize,
    /// How many more gateway calls may run beside each guest's first, in this call and all that
    /// are nested in it.
    pub(crate) extra_turns: Arc<Semaphore>,
    pub(crate) deadline: Deadline,
    pub(crate) started: Instant,
    pub(crate) isolates_files: bool,
    pub(crate) memory: MemoryBudget,
    /// The memory of all of the host's calls.
    pub(crate) host_memory: Arc<Total>,
    pub(crate) logs: Logs,
    /// A script of `code` prints to this, and not to its log. It is never inherited.
    pub(crate) transcript: Option<Arc<Transcript>>,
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
        let grant = options.ceiling.iter().fold(grant, Grant::under);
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
            canned: options.canned.or_else(|| parent?.canned.clone()),
            package: options.package,
            package_name: options.package_name,
            user: options.user.or_else(|| parent?.user.clone()),
            within: options.within.or_else(|| parent?.within),
            session: Some(session),
            writes: Arc::new(WriteBudget::new(limits.write_budget, outer_writes)),
            depth,
            extra_turns: parent.map_or_else(
                || Arc::new(Semaphore::new(Limits::FAN_OUT - 1)),
                |parent| parent.extra_turns.clone(),
            ),
            deadline: parent.map_or(deadline, |parent| parent.deadline.min(deadline)),
            memory: MemoryBudget::new(limits, parent.map(|parent| &parent.memory)),
            started: Instant::now(),
            isolates_files: options.isolates_files || parent.is_some_and(|it| it.isolates_files),
            host_memory: host_memory.clone(),
            logs: Logs::new(Reservation::new(host_memory)),
            transcript: None,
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
            canned: None,
            package: None,
            package_name: None,
            user: None,
            within: None,
            session: None,
            writes: Arc::new(WriteBudget::new(0, None)),
            depth: 0,
            extra_turns: Arc::new(Semaphore::new(0)),
            deadline: Deadline::after(limits.timeout),
            memory: MemoryBudget::new(limits, None),
            started: Instant::now(),
            isolates_files: false,
            host_memory: host_memory.clone(),
            logs: Logs::new(Reservation::new(host_memory)),
            transcript: None,
        }
    }

    /// Takes a message from the guest.
    pub(crate) fn guest_log(&self, level: Level, message: String) {
        match &self.transcript {
            Some(transcript) => [&*message, "\n"]
                .into_iter()
                .for_each(|part| transcript.print(part.as_bytes())),
            None => self.logs.push(level, message),
        }
    }

    /// Counts `bytes` that the host holds for this call. They are not part of the call's own limit.
    pub(crate) fn reserve(&self, bytes: usize) -> Result<Reservation, Error> {
        let mut reservation = Reservation::new(&self.host_memory);
        reservation.grow(bytes).map(|()| reservation)
    }
}
