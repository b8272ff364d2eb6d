//! `dispatch` and `catalog`, through which a guest calls and lists other tools.

use std::sync::Arc;

use tokio::time::Instant;
use wasmtime::component::{HasSelf, Linker};

use crate::context::{CallContext, DynGateway, GatewayRequest, PARENT, ResolveError};
use crate::run::bindings::{catalog, dispatch, wit};
use crate::run::crash::Stop;
use crate::run::values;
use crate::types::{Crash, Event, Outcome, Reservation, ToolTarget};

/// One guest's use of its gateway.
pub(crate) struct GatewayImport {
    context: Arc<CallContext>,
    calls: u64,
    /// Counts a request, and then its reply, which the host holds while the guest's allocator runs.
    memory: Reservation,
}

pub(crate) fn add_to_linker<T: Send + 'static>(
    linker: &mut Linker<T>,
    gateway: fn(&mut T) -> &mut GatewayImport,
) -> wasmtime::Result<()> {
    dispatch::add_to_linker::<_, HasSelf<_>>(linker, gateway)?;
    catalog::add_to_linker::<_, HasSelf<_>>(linker, gateway)
}

impl GatewayImport {
    pub(crate) fn new(context: Arc<CallContext>) -> Self {
        GatewayImport {
            memory: Reservation::new(&context.host_memory),
            context,
            calls: 0,
        }
    }

    /// How often the guest has called the gateway, granted or not.
    pub(crate) fn calls(&self) -> u64 {
        self.calls
    }
}

impl dispatch::Host for GatewayImport {
    async fn call(
        &mut self,
        tool: String,
        args: String,
    ) -> wasmtime::Result<Result<wit::Answer, wit::Failure>> {
        self.calls += 1;
        let context = &self.context;
        let payload = context.limits.payload;
        payload
            .check("the gateway request is", args.len())
            .map_err(|error| Stop(Crash::output(error)))?;
        // The request is held until it is answered, and a trace has a copy.
        self.memory.resize(2 * args.len())?;
        let traced = context
            .trace
            .as_ref()
            .map(|trace| (trace, args.clone(), Instant::now()));

        let checked = context
            .limits
            .check_request(&tool, args)
            .map_err(|why| why.to_string());
        let outcome = match checked.and_then(|args| Ok((admit(context, &tool)?, args))) {
            Ok(((gateway, target), args)) => {
                let request = GatewayRequest {
                    target,
                    args,
                    context: context.clone(),
                };
                let reply = PARENT
                    .scope(context.clone(), gateway.call_boxed(request))
                    .await;
                values::limit_reply(reply, payload)
            }
            Err(message) => Outcome::Refused(message),
        };

        if let Some((trace, args, started)) = traced {
            trace(&Event::Gateway {
                depth: context.depth,
                tool: &tool,
                args: &args,
                outcome: &outcome,
                elapsed: started.elapsed(),
            });
        }
        // A nested call may have noticed the shared deadline before our timer did,
        // and the guest must not get to answer after it.
        context.deadline.check()?;
        let reply = values::reply(outcome);
        self.memory.resize(values::size(&reply))?;
        Ok(reply)
    }
}

impl catalog::Host for GatewayImport {
    async fn tools(&mut self) -> Result<Vec<wit::Tool>, wit::Failure> {
        let context = &self.context;
        let Some(gateway) = &context.gateway else {
            return Ok(Vec::new());
        };
        let tools = PARENT.scope(context.clone(), gateway.tools_boxed()).await;
        let tools = tools.map_err(wit::Failure::Error)?;
        self.memory
            .resize(tools.iter().map(values::tool_size).sum())
            .map_err(|busy| wit::Failure::Error(busy.to_string()))?;
        let mut offered = Vec::new();
        for tool in tools {
            // Resolving a name may search all the others, so let the deadline in.
            tokio::task::coop::consume_budget().await;
            if admit(context, &tool.name).is_ok() {
                offered.push(values::offer(tool));
            }
        }
        Ok(offered)
    }
}

/// The one place where the gateway's grant is enforced. An error is for the guest.
fn admit<'a>(
    context: &'a CallContext,
    name: &str,
) -> Result<(&'a dyn DynGateway, ToolTarget), String> {
    let unknown = || format!("there is no tool named {name}");
    let not_granted = || format!("{name} is not in this package's gateway grant");
    let gateway = context.gateway.as_deref().ok_or_else(unknown)?;
    match gateway.resolve_name(name) {
        Ok(target) if context.grant.allows(&target) => Ok((gateway, target)),
        Ok(_) => Err(not_granted()),
        Err(ResolveError::Unknown) => Err(unknown()),
        Err(ResolveError::Ambiguous(targets)) => {
            let granted = targets.iter().filter(|target| context.grant.allows(target));
            let names: Vec<_> = granted.take(5).map(ToolTarget::to_string).collect();
            if names.is_empty() {
                return Err(not_granted());
            }
            Err(format!("{name} is ambiguous: call {}", names.join(" or ")))
        }
    }
}
