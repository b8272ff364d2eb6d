//! What a call runs within: its grant, deadline and budgets, and the call that it
//! is nested in.

use std::any::Any;
use std::sync::Arc;
use std::time::Duration;

use futures_util::TryFutureExt;
use tokio::time::{Instant, timeout_at};

use crate::call::Trace;
use crate::gateway::DynGateway;
use crate::instance::{Instance, Logs, MemoryBudget};
use crate::net::Provider;
use crate::storage::{Budget, Visit, Volume};
use crate::{Crash, CrashKind, Error, Grant, Host, Level, Outcome, Package, Session, limits};

/// What a call was given. Whatever is missing comes from its parent.
#[derive(Default)]
pub(crate) struct Options {
    pub(crate) grant: Option<Grant>,
    pub(crate) gateway: Option<Arc<dyn DynGateway>>,
    pub(crate) caller: Option<Arc<dyn Any + Send + Sync>>,
    pub(crate) trace: Option<Arc<Trace>>,
    pub(crate) credentials: Option<Arc<Provider>>,
    pub(crate) session: Option<Session>,
    pub(crate) parent: Option<Arc<Scope>>,
    pub(crate) isolated: bool,
}

/// What a running call shares with its gateway and the calls nested in it.
pub(crate) struct Scope {
    pub(crate) grant: Grant,
    pub(crate) gateway: Option<Arc<dyn DynGateway>>,
    pub(crate) caller: Option<Arc<dyn Any + Send + Sync>>,
    pub(crate) trace: Option<Arc<Trace>>,
    pub(crate) credentials: Option<Arc<Provider>>,
    pub(crate) session: Option<Session>,
    pub(crate) budget: Arc<Budget>,
    pub(crate) depth: usize,
    pub(crate) deadline: Deadline,
    pub(crate) memory: MemoryBudget,
    pub(crate) logs: Logs,
}

tokio::task_local! {
    /// The call whose gateway is running.
    pub(crate) static PARENT: Arc<Scope>;
}

/// When a call must have ended. As an error, it stops the guest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, thiserror::Error)]
#[error("the call did not finish within its {} s", allowed.as_secs_f64())]
pub(crate) struct Deadline {
    at: Instant,
    allowed: Duration,
}

impl Deadline {
    /// An `async fn` would hold `work` twice, and a call's future is large.
    pub(crate) fn bound<F: Future>(self, work: F) -> impl Future<Output = Result<F::Output, Self>> {
        timeout_at(self.at, work).map_err(move |_| self)
    }

    pub(crate) fn check(self) -> Result<(), Self> {
        if Instant::now() < self.at { Ok(()) } else { Err(self) }
    }
}

impl From<Deadline> for Crash {
    fn from(deadline: Deadline) -> Self {
        Crash::new(CrashKind::Timeout, deadline.to_string())
    }
}

/// What is left of an instance.
pub(crate) struct Ran<T> {
    pub(crate) result: Result<T, Outcome>,
    /// None if it was refused before it had one.
    pub(crate) scope: Option<Arc<Scope>>,
    pub(crate) gateway_calls: u64,
}

impl<T> Ran<T> {
    pub(crate) fn refused(message: String) -> Self {
        Ran { result: Err(Outcome::Refused(message)), scope: None, gateway_calls: 0 }
    }
}

impl Options {
    /// With no volume, and nothing of its parent's but a place in the queue.
    pub(crate) fn isolated(grant: Grant) -> Self {
        Options { grant: Some(grant), isolated: true, ..Options::default() }
    }

    fn into_scope(self, host: &Host, outer: Option<&Scope>) -> Result<Scope, String> {
        let parent = outer.filter(|_| !self.isolated);
        let grant = self.grant.or_else(|| Some(parent?.grant.clone()));
        let grant = grant.unwrap_or_default();
        grant.check()?;
        let depth = outer.map_or(0, |outer| outer.depth + 1);
        if depth > limits::DEPTH {
            let limit = limits::DEPTH;
            return Err(format!("gateway calls are nested more than {limit} deep"));
        }
        let allowed = grant.time_allowed();
        let at = Instant::now() + allowed;
        let deadline = Deadline { at, allowed };
        let session = self.session.or_else(|| parent?.session.clone());
        let outer_budget = parent.map(|parent| parent.budget.clone());
        Ok(Scope {
            gateway: self.gateway.or_else(|| parent?.gateway.clone()),
            caller: self.caller.or_else(|| parent?.caller.clone()),
            credentials: self.credentials.or_else(|| parent?.credentials.clone()),
            trace: self.trace.or_else(|| parent?.trace.clone()),
            session: session.or_else(|| (!self.isolated).then(|| host.ephemeral_session())),
            budget: Arc::new(Budget::new(grant.bytes_allowed(), outer_budget)),
            depth,
            deadline: outer.map_or(deadline, |outer| outer.deadline.min(deadline)),
            memory: outer.map(|outer| outer.memory.clone()).unwrap_or_default(),
            logs: Logs::default(),
            grant,
        })
    }

    /// Gives `job` a fresh instance of `package`, until the deadline.
    pub(crate) async fn run<T>(
        mut self,
        package: &Package,
        job: impl AsyncFnOnce(&mut Instance<'_>) -> Result<T, Outcome>,
    ) -> Ran<T> {
        let parent = self.parent.take().or_else(|| PARENT.try_get().ok());
        let scope = match self.into_scope(&package.0.host, parent.as_deref()) {
            Ok(scope) => Arc::new(scope),
            Err(message) => return Ran::refused(message),
        };
        let mut gateway_calls = 0;
        let result = async {
            let (host, deadline) = (&package.0.host.0, scope.deadline);
            let busy =
                |_| Outcome::Refused("the host is busy: no instance came free in time".into());
            let admission = host.queue.admit(package.0.weight, scope.depth);
            let _permit = deadline.bound(admission).await.map_err(busy)?;
            let volume = scope.prepare_files(package).await.map_err(Outcome::Refused)?;
            let _ticking = host.ticker.enter();
            let mut instance = Instance::new(package, scope.clone(), volume);
            // The timer ends a guest that waits, and the epoch one that computes.
            let result = deadline.bound(job(&mut instance)).await;
            let mut result = result.unwrap_or_else(|late| Err(Outcome::Crash(late.into())));
            if let Err(Outcome::Crash(crash)) = &mut result {
                instance.explain(crash);
            }
            gateway_calls = instance.gateway_calls();
            result
        }
        .await;

        scope.logs.flush();
        if let Some(why) = scope.budget.refusal() {
            scope.logs.push(Level::Warn, format!("a write was refused: {why}"));
        }
        if let Some(parent) = parent {
            parent.logs.adopt(&scope.logs, package.name());
        }
        Ran { result, gateway_calls, scope: Some(scope) }
    }
}

impl Scope {
    /// Any call keeps a named session alive, but only one with files creates it.
    async fn prepare_files(&self, package: &Package) -> Result<Option<Arc<Volume>>, String> {
        // A refusal can reach a model or a guest, so the host's paths go to the log.
        let unavailable = |what: &str, why: String| {
            self.logs.push(Level::Warn, why);
            format!("{what} is not available; the call's log says why")
        };
        let failed = |error| match error {
            Error::State { .. } => unavailable("the session's volume", error.to_string()),
            _ => error.to_string(),
        };
        if let Some((name, dir)) = self.grant.skills().iter().find(|(_, dir)| !dir.is_dir()) {
            let why = format!("{} is not a folder", dir.display());
            return Err(unavailable(&format!("the skill {name}"), why));
        }
        let visit = if package.0.linked.uses_files {
            let storage = &package.0.host.0.storage;
            storage.prepare().map_err(|cause| failed(storage.error(cause)))?;
            Visit::Create
        } else {
            Visit::Use
        };
        let named = self.session.as_ref().filter(|session| session.name().is_some());
        let Some(session) = named else {
            return Ok(None);
        };
        match Box::pin(self.deadline.bound(session.enter(visit))).await {
            Ok(entered) => entered.map_err(failed),
            Err(_) => Err("the session is busy: it is still being cleared".into()),
        }
    }
}
