//! How a tool reaches other tools.

use std::any::Any;
use std::fmt;
use std::sync::Arc;

use super::CallContext;
use crate::policy::Grant;
use crate::types::{Json, Outcome, Tool, ToolTarget, spelling};
use crate::util::BoxFuture;

/// Serves the tools that a guest calls.
///
/// The host resolves the name, checks the result against the call's [`Grant`], and
/// only then calls. The future is dropped at the call's deadline. A source package can
/// make several calls at once, so each of its calls is polled in a task of its own.
///
/// An async closure that takes a [`GatewayRequest`] is a gateway, if it returns an
/// [`Outcome`] or something that converts into one: JSON, a `Result`, or the
/// report of another call. [`Router`](crate::Router) is one that calls packages.
///
/// ```
/// use witling::{Gateway, GatewayRequest, Json, Outcome};
///
/// struct Rates;
///
/// impl Gateway for Rates {
///     async fn call(&self, request: GatewayRequest) -> Outcome {
///         match request.tool() {
///             "rates_get" => Json::new("1.08").into(),
///             other => Outcome::Refused(format!("there is no tool named {other}")),
///         }
///     }
/// }
/// ```
pub trait Gateway: Send + Sync + 'static {
    /// Runs a tool that the grant allows.
    fn call(&self, request: GatewayRequest) -> impl Future<Output = Outcome> + Send;

    /// Says which tool a guest means by `name`. By default every name is a tool, with
    /// `_` for each `.`.
    fn resolve(&self, name: &str) -> Result<ToolTarget, ResolveError> {
        Ok(ToolTarget::new(spelling(name)))
    }

    /// Lists the tools, by names that [`resolve`](Self::resolve) takes. A guest is
    /// shown those that its grant allows, or the error. By default there are none, which
    /// tells it that any name may be tried.
    fn tools(&self) -> impl Future<Output = Result<Vec<Tool>, String>> + Send {
        async { Ok(Vec::new()) }
    }
}

impl<F, R> Gateway for F
where
    F: Fn(GatewayRequest) -> R + Send + Sync + 'static,
    R: Future<Output: Into<Outcome>> + Send,
{
    async fn call(&self, request: GatewayRequest) -> Outcome {
        self(request).await.into()
    }
}

impl<G: Gateway> Gateway for Arc<G> {
    fn call(&self, request: GatewayRequest) -> impl Future<Output = Outcome> + Send {
        G::call(self, request)
    }

    fn resolve(&self, name: &str) -> Result<ToolTarget, ResolveError> {
        G::resolve(self, name)
    }

    fn tools(&self) -> impl Future<Output = Result<Vec<Tool>, String>> + Send {
        G::tools(self)
    }
}

/// [`Gateway`] as a trait object.
pub(crate) trait DynGateway: Send + Sync {
    fn call_boxed(&self, request: GatewayRequest) -> BoxFuture<'_, Outcome>;
    fn resolve_name(&self, name: &str) -> Result<ToolTarget, ResolveError>;
    fn tools_boxed(&self) -> BoxFuture<'_, Result<Vec<Tool>, String>>;
}

impl<G: Gateway> DynGateway for G {
    // In a block, so that even the part of a gateway that runs before its first
    // poll is inside the scope that nests its calls.
    fn call_boxed(&self, request: GatewayRequest) -> BoxFuture<'_, Outcome> {
        Box::pin(async { self.call(request).await })
    }

    fn resolve_name(&self, name: &str) -> Result<ToolTarget, ResolveError> {
        self.resolve(name)
    }

    fn tools_boxed(&self) -> BoxFuture<'_, Result<Vec<Tool>, String>> {
        Box::pin(async { self.tools().await })
    }
}

/// Why a name stands for no tool.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ResolveError {
    /// Nothing has that name.
    #[error("there is no such tool")]
    Unknown,
    /// It could be any of these. A guest is told only of those that it was granted.
    #[error("it could be any of {} tools", .0.len())]
    Ambiguous(Vec<ToolTarget>),
}

/// A guest's request for a tool, resolved and granted.
#[derive(Clone)]
pub struct GatewayRequest {
    pub(crate) target: ToolTarget,
    pub(crate) args: Json,
    pub(crate) context: Arc<CallContext>,
    /// Only a request that is traced has this.
    pub(crate) number: Option<u64>,
}

impl GatewayRequest {
    /// The [`ToolTarget::tool`] that the name resolved to.
    pub fn tool(&self) -> &str {
        &self.target.tool
    }

    /// The [`ToolTarget::package`] that the name resolved to.
    pub fn package(&self) -> Option<&str> {
        self.target.package.as_deref()
    }

    /// The arguments, which may be any JSON value.
    pub fn args(&self) -> &Json {
        &self.args
    }

    /// What [`Call::caller`](crate::Call::caller) was given, if that was a `T`.
    pub fn caller<T: Any>(&self) -> Option<&T> {
        self.context.caller.as_deref()?.downcast_ref()
    }

    /// The grant of the call that sent the request.
    pub fn grant(&self) -> &Grant {
        &self.context.grant
    }
}

impl fmt::Debug for GatewayRequest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("GatewayRequest")
            .field("target", &self.target)
            .field("args", &self.args)
            .finish_non_exhaustive()
    }
}
