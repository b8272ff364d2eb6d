//! One call, from its options to its report.

use std::any::Any;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use tokio::time::{Instant, timeout_at};

use crate::gateway::{BoxFuture, DynGateway};
use crate::instance::{Instance, Logs, MemoryBudget};
use crate::{
    Crash, CrashKind, Gateway, GatewayRequest, Grant, Json, Outcome, Package, Report, limits,
};

/// A call that has not started. Await it for its [`Report`]; dropping that future
/// stops the guest.
///
/// A call made while serving a [`GatewayRequest`] is *nested* in the call that
/// sent the request. It ends by that call's deadline, draws on its memory, adds to
/// its logs, and never queues behind it. It also has that call's grant, gateway,
/// caller and trace, unless it is given its own. Calls nest 8 deep at most.
#[must_use = "a call does nothing until it is awaited"]
pub struct Call {
    package: Package,
    tool: String,
    args: String,
    options: Options,
}

/// Something that a call did, for [`Call::trace`].
#[derive(Debug)]
#[non_exhaustive]
pub enum Event<'a> {
    /// A request to the gateway was answered or refused.
    #[non_exhaustive]
    Gateway {
        /// How many calls the requesting one is nested in.
        depth: usize,
        /// The name, as the guest spelled it.
        tool: &'a str,
        /// The arguments, as the guest sent them.
        args: &'a str,
        /// What the guest is told.
        outcome: &'a Outcome,
        /// How long the gateway took.
        elapsed: Duration,
    },
}

type Trace = dyn Fn(&Event<'_>) + Send + Sync;

impl Call {
    pub(crate) fn new(package: Package, tool: String, args: String) -> Self {
        Call {
            package,
            tool,
            args,
            options: Options::default(),
        }
    }

    /// Sets what the call may do.
    pub fn grant(mut self, grant: Grant) -> Self {
        self.options.grant = Some(grant);
        self
    }

    /// Sets who serves the tools that the grant allows.
    pub fn gateway(mut self, gateway: impl Gateway) -> Self {
        self.options.gateway = Some(Arc::new(gateway));
        self
    }

    /// Says on whose behalf the call is made. The guest never sees this; the
    /// gateway gets it from [`GatewayRequest::caller`].
    pub fn caller(mut self, caller: impl Any + Send + Sync) -> Self {
        self.options.caller = Some(Arc::new(caller));
        self
    }

    /// Shows `trace` what the call does, as it happens.
    pub fn trace(mut self, trace: impl Fn(&Event<'_>) + Send + Sync + 'static) -> Self {
        self.options.trace = Some(Arc::new(trace));
        self
    }

    /// Nests the call in the one that sent `request`. That happens by itself in
    /// the gateway's own future, so this is for a task spawned from there.
    pub fn within(mut self, request: &GatewayRequest) -> Self {
        self.options.parent = Some(request.scope.clone());
        self
    }

    async fn run(self) -> Report {
        let started = Instant::now();
        let ran = match check_request(&self.tool, self.args) {
            Ok(args) => {
                let call =
                    async |instance: &mut Instance<'_>| instance.call(&self.tool, &args).await;
                self.options.run(&self.package, call).await
            }
            Err(message) => Ran::refused(message),
        };
        let (logs, logs_truncated) = ran.logs.map(|logs| logs.take()).unwrap_or_default();
        Report {
            outcome: ran.result.map_or_else(|outcome| outcome, Outcome::Ok),
            logs,
            logs_truncated,
            elapsed: started.elapsed(),
            gateway_calls: ran.gateway_calls,
        }
    }
}

impl IntoFuture for Call {
    type Output = Report;
    type IntoFuture = BoxFuture<'static, Report>;

    fn into_future(self) -> Self::IntoFuture {
        Box::pin(self.run())
    }
}

impl fmt::Debug for Call {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Call")
            .field("package", &self.package.name())
            .field("tool", &self.tool)
            .finish_non_exhaustive()
    }
}

/// Checks a request for a tool, be it the embedder's or a guest's.
pub(crate) fn check_request(tool: &str, args: String) -> Result<Json, String> {
    if tool.len() > limits::TOOL_NAME {
        return Err("the tool's name is longer than the limit of 1024 bytes".into());
    }
    if args.trim_ascii().len() > limits::PAYLOAD {
        return Err("the arguments are larger than the limit of 1 MiB".into());
    }
    Json::check(args).map_err(|error| format!("the arguments are not JSON: {error}"))
}

/// What a call was given. Whatever is missing comes from its parent.
#[derive(Default)]
pub(crate) struct Options {
    pub(crate) grant: Option<Grant>,
    pub(crate) gateway: Option<Arc<dyn DynGateway>>,
    pub(crate) caller: Option<Arc<dyn Any + Send + Sync>>,
    pub(crate) trace: Option<Arc<Trace>>,
    pub(crate) parent: Option<Arc<Scope>>,
}

/// What a running call shares with its gateway and the calls nested in it.
pub(crate) struct Scope {
    pub(crate) grant: Grant,
    pub(crate) gateway: Option<Arc<dyn DynGateway>>,
    pub(crate) caller: Option<Arc<dyn Any + Send + Sync>>,
    pub(crate) trace: Option<Arc<Trace>>,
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
    pub(crate) fn check(self) -> Result<(), Self> {
        if Instant::now() < self.at {
            Ok(())
        } else {
            Err(self)
        }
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
    logs: Option<Logs>,
    gateway_calls: u64,
}

impl<T> Ran<T> {
    fn refused(message: String) -> Self {
        Ran {
            result: Err(Outcome::Refused(message)),
            logs: None,
            gateway_calls: 0,
        }
    }
}

impl Options {
    fn into_scope(self, parent: Option<&Scope>) -> Result<Scope, String> {
        let grant = self.grant.or_else(|| Some(parent?.grant.clone()));
        let grant = grant.unwrap_or_default();
        let allowed = grant.time_allowed();
        if allowed > limits::MAX_TIMEOUT {
            return Err("the grant's timeout is longer than the limit of 300 s".into());
        }
        let depth = parent.map_or(0, |parent| parent.depth + 1);
        if depth > limits::DEPTH {
            let limit = limits::DEPTH;
            return Err(format!("gateway calls are nested more than {limit} deep"));
        }
        let at = Instant::now() + allowed;
        let deadline = Deadline { at, allowed };
        Ok(Scope {
            grant,
            gateway: self.gateway.or_else(|| parent?.gateway.clone()),
            caller: self.caller.or_else(|| parent?.caller.clone()),
            trace: self.trace.or_else(|| parent?.trace.clone()),
            depth,
            deadline: parent.map_or(deadline, |parent| parent.deadline.min(deadline)),
            memory: parent
                .map(|parent| parent.memory.clone())
                .unwrap_or_default(),
            logs: Logs::default(),
        })
    }

    /// Gives `job` a fresh instance of `package`, until the deadline.
    pub(crate) async fn run<T>(
        mut self,
        package: &Package,
        job: impl AsyncFnOnce(&mut Instance<'_>) -> Result<T, Outcome>,
    ) -> Ran<T> {
        let parent = self.parent.take().or_else(|| PARENT.try_get().ok());
        let scope = match self.into_scope(parent.as_deref()) {
            Ok(scope) => Arc::new(scope),
            Err(message) => return Ran::refused(message),
        };
        let (host, deadline) = (&package.0.host.0, scope.deadline);

        let admission = host.queue.admit(package.0.weight, scope.depth);
        let Ok(_permit) = timeout_at(deadline.at, admission).await else {
            return Ran::refused("the host is busy: no instance came free in time".into());
        };
        let _ticking = host.ticker.enter();
        let mut instance = Instance::new(&package.0.linked, scope.clone());
        // The timer ends a guest that waits, and the epoch one that computes.
        let mut result = timeout_at(deadline.at, job(&mut instance))
            .await
            .unwrap_or_else(|_| Err(Outcome::Crash(deadline.into())));

        scope.logs.flush();
        if let Err(Outcome::Crash(crash)) = &mut result {
            instance.explain(crash);
        }
        if let Some(parent) = parent {
            parent.logs.adopt(&scope.logs, package.name());
        }
        Ran {
            result,
            logs: Some(scope.logs.clone()),
            gateway_calls: instance.gateway_calls(),
        }
    }
}
