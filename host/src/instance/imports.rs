//! Our own interfaces, as a guest imports them.

use tokio::time::Instant;

use super::bindings::witling::tool::{catalog, dispatch, log};
use super::crash::Stop;
use super::{State, values, wit};
use crate::call::check_request;
use crate::gateway::DynGateway;
use crate::scope::{PARENT, Scope};
use crate::{
    Crash, CrashKind, Event, GatewayRequest, Level, Outcome, ResolveError, ToolTarget, limits,
};

impl dispatch::Host for State {
    async fn call(
        &mut self,
        tool: String,
        args: String,
    ) -> wasmtime::Result<Result<wit::Answer, wit::Failure>> {
        self.gateway_calls += 1;
        if args.len() > limits::PAYLOAD {
            let message = "the gateway request is larger than the limit of 1 MiB";
            return Err(Stop(Crash::new(CrashKind::Output, message)).into());
        }
        let scope = &self.scope;
        let traced = scope.trace.as_ref();
        let traced = traced.map(|trace| (trace, args.clone(), Instant::now()));

        let admitted = check_request(&tool, args).and_then(|args| Ok((admit(scope, &tool)?, args)));
        let outcome = match admitted {
            Ok(((gateway, target), args)) => {
                let request = GatewayRequest { target, args, scope: scope.clone() };
                values::limit_reply(PARENT.scope(scope.clone(), gateway.call_boxed(request)).await)
            }
            Err(message) => Outcome::Refused(message),
        };

        if let Some((trace, args, started)) = traced {
            trace(&Event::Gateway {
                depth: scope.depth,
                tool: &tool,
                args: &args,
                outcome: &outcome,
                elapsed: started.elapsed(),
            });
        }
        // A nested call may have noticed the shared deadline before our timer did,
        // and the guest must not get to answer after it.
        scope.deadline.check()?;
        Ok(values::reply(outcome))
    }
}

impl catalog::Host for State {
    async fn tools(&mut self) -> Result<Vec<wit::Tool>, wit::Failure> {
        let scope = &self.scope;
        let Some(gateway) = &scope.gateway else {
            return Ok(Vec::new());
        };
        let tools = PARENT.scope(scope.clone(), gateway.tools_boxed()).await;
        let mut offered = Vec::new();
        for tool in tools.map_err(wit::Failure::Error)? {
            // Resolving a name may search all the others, so let the deadline in.
            tokio::task::coop::consume_budget().await;
            if admit(scope, &tool.name).is_ok() {
                offered.push(values::offer(tool));
            }
        }
        Ok(offered)
    }
}

/// The one place where the gateway's grant is enforced.
fn admit<'a>(scope: &'a Scope, name: &str) -> Result<(&'a dyn DynGateway, ToolTarget), String> {
    let unknown = || format!("there is no tool named {name}");
    let not_granted = || format!("{name} is not in this package's gateway grant");
    let gateway = scope.gateway.as_deref().ok_or_else(unknown)?;
    match gateway.resolve_name(name) {
        Ok(target) if scope.grant.allows(&target) => Ok((gateway, target)),
        Ok(_) => Err(not_granted()),
        Err(ResolveError::Unknown) => Err(unknown()),
        Err(ResolveError::Ambiguous(targets)) => {
            let granted = targets.iter().filter(|target| scope.grant.allows(target));
            let names: Vec<_> = granted.take(5).map(ToolTarget::to_string).collect();
            Err(match names.is_empty() {
                true => not_granted(),
                false => format!("{name} is ambiguous: call {}", names.join(" or ")),
            })
        }
    }
}

impl log::Host for State {
    fn log(&mut self, level: log::Level, message: String) {
        let level = match level {
            log::Level::Debug => Level::Debug,
            log::Level::Info => Level::Info,
            log::Level::Warn => Level::Warn,
            log::Level::Error => Level::Error,
        };
        self.scope.logs.push(level, message);
    }
}
