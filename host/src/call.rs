//! One call, from its options to its report.

use std::any::Any;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use crate::gateway::BoxFuture;
use crate::instance::Instance;
use crate::scope::{Options, Ran};
use crate::{
    Answer, CredentialRequest, Gateway, GatewayRequest, Grant, Json, Outcome, Package, Report,
    Secret, Session, limits,
};

/// A call that has not started. Await it for its [`Report`]; dropping that future
/// stops the guest.
///
/// A call made while serving a [`GatewayRequest`] is *nested* in the call that
/// sent the request. It ends by that call's deadline, draws on its memory and
/// write budget, adds to its logs, and never queues behind it. It also has that
/// call's grant, session, gateway, caller, credentials and trace, unless it is given
/// its own. Calls nest 8 deep at most.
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
    /// An HTTP request ended, or was refused. Each hop of a redirect is one.
    #[non_exhaustive]
    Request {
        /// How many calls the requesting one is nested in.
        depth: usize,
        /// Such as `GET`.
        method: &'a str,
        /// Where it went. The path is left out, since it can hold a secret.
        origin: &'a str,
        /// The status, if the server answered.
        status: Option<u16>,
        /// What went wrong, before or after that.
        error: Option<&'a str>,
        /// The bytes of the request's body.
        sent: u64,
        /// The bytes of the response's body, as they arrived.
        received: u64,
        /// How long it took, to the end of that body.
        elapsed: Duration,
    },
}

pub(crate) type Trace = dyn Fn(&Event<'_>) + Send + Sync;

impl Call {
    pub(crate) fn new(package: Package, tool: String, args: String) -> Self {
        Call { package, tool, args, options: Options::default() }
    }

    /// Sets what the call may do.
    pub fn grant(mut self, grant: Grant) -> Self {
        self.options.grant = Some(grant);
        self
    }

    /// Sets whose files the call sees. Without this, it has an empty volume of its
    /// own, which is deleted afterwards.
    pub fn session(mut self, session: &Session) -> Self {
        self.options.session = Some(session.clone());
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

    /// Asks `provider` for the headers to add to each request that the grant allows,
    /// so that each caller can have secrets of its own. It gives none for an origin
    /// that needs none. If it fails, the request is not sent, and its error is
    /// logged, but not shown to the guest.
    pub fn credentials<F, E>(
        mut self,
        provider: impl Fn(CredentialRequest) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Result<Vec<(String, Secret)>, E>> + Send + 'static,
        E: fmt::Display,
    {
        self.options.credentials = Some(Arc::new(move |request| {
            let provided = provider(request);
            Box::pin(async { provided.await.map_err(|error| error.to_string()) })
        }));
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
        let ran = self.admit_and_run().await.unwrap_or_else(Ran::refused);
        let (logs, logs_truncated) = ran.scope.map(|scope| scope.logs.take()).unwrap_or_default();
        Report {
            outcome: ran.result.map_or_else(|outcome| outcome, Outcome::Ok),
            logs,
            logs_truncated,
            elapsed: started.elapsed(),
            gateway_calls: ran.gateway_calls,
        }
    }

    async fn admit_and_run(self) -> Result<Ran<Answer>, String> {
        let args = check_request(&self.tool, self.args)?;
        let call = async |instance: &mut Instance<'_>| match &self.package.0.contract {
            // A schema can be slow to check, so that too is queued and has the deadline.
            Some(contract) => {
                Box::pin(async {
                    let terms =
                        contract.admit(&self.tool, &args).await.map_err(Outcome::Refused)?;
                    terms.accept(instance.call(&terms.name, &args).await?).await
                })
                .await
            }
            None => instance.call(&self.tool, &args).await,
        };
        Ok(self.options.run(&self.package, call).await)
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
