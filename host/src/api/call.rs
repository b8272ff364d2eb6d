//! One call, from its options to its report.

use std::any::Any;
use std::fmt;
use std::sync::Arc;

use super::{CredentialRequest, Package, Session};
use crate::context::{
    CallOptions, Canned, CannedResponse, Gateway, GatewayRequest, PARENT, Parent, User,
};
use crate::policy::{Grant, Secret};
use crate::run::Isolation;
use crate::types::{Event, Report};
use crate::util::BoxFuture;

/// A call that has not started. Await it for its [`Report`]; dropping that future
/// stops the guest.
///
/// A call made while serving a [`GatewayRequest`] is *nested* in the call that
/// sent the request. It ends by that call's deadline, draws on its memory and
/// write budget, adds to its logs, and never queues behind it. It also has that
/// call's grant, session, gateway, caller, user, credentials and trace, unless it is given
/// its own. Calls nest 8 deep at most.
///
/// ```
/// use std::time::Duration;
///
/// use witling::{Grant, Outcome};
///
/// # #[tokio::main]
/// # async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// # std::env::set_current_dir("..")?;
/// # let host = witling::Host::builder().without_cache().build()?;
/// # let package = host.load("guests/reactors/wat/tools.wat").await?;
/// let grant = Grant::new().timeout(Duration::from_secs(5)).payload(8);
/// let report = package.call("t.echo", r#""much too long""#).grant(grant).await;
/// assert_eq!(
///     report.outcome,
///     Outcome::Refused("the arguments are larger than the limit of 8 bytes".into())
/// );
/// # Ok(())
/// # }
/// ```
#[must_use = "a call does nothing until it is awaited"]
pub struct Call {
    package: Package,
    tool: String,
    args: String,
    options: CallOptions,
    parent: Option<Parent>,
}

impl Call {
    pub(super) fn new(package: Package, tool: String, args: String) -> Self {
        let options = CallOptions {
            package: Some(package.to_attachment()),
            package_name: Some(package.shared_name()),
            ceiling: package.loaded().ceiling.clone(),
            ..Default::default()
        };
        Call {
            package,
            tool,
            args,
            options,
            parent: None,
        }
    }

    /// Sets what the call may do.
    pub fn grant(mut self, grant: Grant) -> Self {
        self.options.grant = Some(grant);
        self
    }

    /// Sets whose files the call sees. Without this, it has an empty volume of its
    /// own, which is deleted afterwards.
    pub fn session(mut self, session: &Session) -> Self {
        self.options.session = Some(session.files().clone());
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

    /// Says which user the call is for. When there are more busy guests than cores, the users take turns,
    /// however many calls each has. The user also fills in any credential that differs by user.
    pub fn user(mut self, user: User) -> Self {
        self.options.user = Some(user);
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
        self.options.credentials = Some(Arc::new(move |origin, context| {
            let provided = provider(CredentialRequest::new(origin, context));
            Box::pin(async { provided.await.map_err(|error| error.to_string()) })
        }));
        self
    }

    /// Answers the call's requests, and those of the calls nested in it, from `responses`. None reaches
    /// the network, so no host has to be granted, and one that has no response fails.
    pub fn canned_responses(mut self, responses: Vec<CannedResponse>) -> Self {
        self.options.canned = Some(Arc::new(Canned(responses.into())));
        self
    }

    /// Shows `trace` what the call does, as it happens.
    pub fn trace(mut self, trace: impl Fn(&Event<'_>) + Send + Sync + 'static) -> Self {
        self.options.trace = Some(Arc::new(trace));
        self
    }

    /// Keeps the call's files off the runtime's threads, and those of the calls nested in it.
    ///
    /// A guest's files are otherwise read and written on the thread that polls the call, which is
    /// the fastest way. If the file system stalls, that thread stalls with it. With this option a
    /// guest that can use files runs on a blocking thread, and the call still ends at its
    /// deadline. The gateway is then polled there too, without the caller's task-local values.
    pub fn isolate_files(mut self) -> Self {
        self.options.isolates_files = true;
        self
    }

    /// Nests the call in the one that sent `request`. That happens by itself in
    /// the gateway's own future, so this is for a task spawned from there.
    pub fn within(mut self, request: &GatewayRequest) -> Self {
        self.parent = Some(Parent {
            context: request.context.clone(),
            request: request.number,
        });
        self
    }

    async fn run(self) -> Report {
        let Call {
            package,
            tool,
            args,
            mut options,
            parent,
        } = self;
        let parent = parent.or_else(|| PARENT.try_get().ok());
        options.within = parent.as_ref().and_then(|parent| parent.request);
        let parent = parent.map(|parent| parent.context);
        let context = match package.host().runtime().begin(options, parent.as_deref()) {
            Ok(context) => context,
            Err(report) => return *report,
        };
        let isolation = Isolation::of(&package.loaded().program, &context);
        let call = async move {
            let program = &package.loaded().program;
            let runtime = package.host().runtime();
            runtime
                .call(program, &tool, args, context, parent.as_deref())
                .await
        };
        match isolation {
            Some(isolation) => isolation.run(Box::pin(call)).await,
            None => call.await,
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
