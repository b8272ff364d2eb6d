//! `dispatch` and `catalog`, through which a guest calls and lists other tools.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use tokio::sync::Semaphore;
use tokio::time::Instant;
use wasmtime::component::{HasSelf, Linker};

use crate::context::{CallContext, DynGateway, GatewayRequest, PARENT, Parent, ResolveError};
use crate::run::bindings::{catalog, dispatch, wit};
use crate::run::crash::Stop;
use crate::run::values;
use crate::types::{Crash, CrashKind, Event, Outcome, Reservation, ToolTarget};

static NEXT_NUMBER: AtomicU64 = AtomicU64::new(0);

/// One guest's use of its gateway.
pub(crate) struct GatewayImport {
    context: Arc<CallContext>,
    calls: u64,
    /// Counts the last reply, which the host holds while the guest's allocator runs.
    memory: Reservation,
    own_turn: Option<Arc<Semaphore>>,
}

pub(crate) fn add_to_linker<T: Send + 'static>(
    linker: &mut Linker<T>,
    gateway: fn(&mut T) -> &mut GatewayImport,
) -> wasmtime::Result<()> {
    dispatch::add_to_linker::<_, HasSelf<_>>(linker, gateway)?;
    catalog::add_to_linker::<_, HasSelf<_>>(linker, gateway)
}

/// A reply, and the count of the memory that it takes.
pub(super) type Replied = (Result<wit::Answer, wit::Failure>, Reservation);

/// A request that has been counted, and has not been sent.
struct Request {
    context: Arc<CallContext>,
    tool: String,
    args: String,
    memory: Reservation,
    /// Its number in a script's transcript.
    noted: Option<u64>,
}

/// Traces a request when it is dropped, so that one that is cancelled is traced too.
struct Traced<'a> {
    context: &'a CallContext,
    tool: &'a str,
    number: u64,
    /// These are taken by the one event that it gives.
    args: Option<String>,
    started: Instant,
}

impl Traced<'_> {
    fn end(&mut self, outcome: &Outcome) {
        if let Some((trace, args)) = self.context.trace.as_ref().zip(self.args.take()) {
            let (depth, elapsed) = (self.context.depth, self.started.elapsed());
            trace(&Event::Gateway {
                depth,
                number: self.number,
                within: self.context.within,
                tool: self.tool,
                args: &args,
                outcome,
                elapsed,
            });
        }
    }
}

impl Drop for Traced<'_> {
    fn drop(&mut self) {
        if self.args.is_some() {
            self.end(&Crash::new(CrashKind::Timeout, "its caller stopped waiting").into());
        }
    }
}

impl GatewayImport {
    pub(crate) fn new(context: Arc<CallContext>) -> Self {
        GatewayImport {
            memory: Reservation::new(&context.host_memory),
            context,
            calls: 0,
            own_turn: None,
        }
    }

    /// How often the guest has called the gateway, granted or not.
    pub(crate) fn calls(&self) -> u64 {
        self.calls
    }

    /// Adds the calls of a script that the guest ran.
    pub(super) fn count_as_own(&mut self, calls: u64) {
        self.calls += calls;
    }

    fn accept(&mut self, tool: String, args: String) -> wasmtime::Result<Request> {
        self.calls += 1;
        let context = self.context.clone();
        let fits = context
            .limits
            .payload
            .check("the gateway request is", args.len());
        fits.map_err(|error| Stop(Crash::output(error)))?;
        self.memory.resize(0)?;
        // The request is held until it is answered, and a trace has a copy.
        let memory = context.reserve(tool.len() + 2 * args.len())?;
        Ok(Request {
            noted: context
                .transcript
                .as_ref()
                .map(|transcript| transcript.begin_call(&tool, &args)),
            context,
            tool,
            args,
            memory,
        })
    }

    /// Makes a request that may run beside others of this guest.
    ///
    /// One of them can always run, as one through `dispatch` can, so none waits for ever. Any more
    /// take turns that a call shares with all the calls nested in it, so that a tree of calls
    /// cannot fill the pool.
    pub(super) fn start_beside_others(
        &mut self,
        tool: String,
        args: String,
    ) -> wasmtime::Result<impl Future<Output = wasmtime::Result<Replied>> + use<>> {
        let request = self.accept(tool, args)?;
        let own = self
            .own_turn
            .get_or_insert_with(|| Arc::new(Semaphore::new(1)))
            .clone();
        let shared = self.context.extra_turns.clone();
        Ok(async move {
            let _turn = tokio::select! {
                biased;
                turn = own.acquire() => turn,
                turn = shared.acquire() => turn,
            };
            request.send().await
        })
    }

    /// Gives a reply to the guest, and counts it until the guest's next request.
    pub(super) fn hand_over(
        &mut self,
        (reply, memory): Replied,
    ) -> Result<wit::Answer, wit::Failure> {
        self.memory = memory;
        reply
    }
}

impl Request {
    async fn send(self) -> wasmtime::Result<Replied> {
        let Request {
            context,
            tool,
            args,
            mut memory,
            noted,
        } = self;
        let mut traced = context.trace.as_ref().map(|_| Traced {
            context: &context,
            tool: &tool,
            number: NEXT_NUMBER.fetch_add(1, Relaxed),
            args: Some(args.clone()),
            started: Instant::now(),
        });

        let admitted = admit(&context, &tool);
        let is_known = admitted.is_ok();
        let checked = context
            .limits
            .check_request(&tool, args)
            .map_err(|why| why.to_string());
        let outcome = match checked.and_then(|args| Ok((admitted?, args))) {
            Ok(((gateway, target), args)) => {
                let number = traced.as_ref().map(|traced| traced.number);
                let request = GatewayRequest {
                    target,
                    args,
                    context: context.clone(),
                    number,
                };
                let parent = Parent {
                    context: context.clone(),
                    request: number,
                };
                let reply = PARENT.scope(parent, gateway.call_boxed(request)).await;
                values::limit_reply(reply, context.limits.payload)
            }
            Err(message) => Outcome::Refused(message),
        };

        traced.iter_mut().for_each(|traced| traced.end(&outcome));
        // A nested call may have noticed the shared deadline before our timer did,
        // and the guest must not get to answer after it.
        context.deadline.check()?;
        if let Some((transcript, number)) = context.transcript.as_ref().zip(noted) {
            transcript.end_call(
                number,
                if is_known {
                    outcome.status()
                } else {
                    "unknown"
                },
            );
        }
        let reply = values::reply(outcome);
        memory.resize(values::size(&reply))?;
        Ok((reply, memory))
    }
}

impl dispatch::Host for GatewayImport {
    async fn call(
        &mut self,
        tool: String,
        args: String,
    ) -> wasmtime::Result<Result<wit::Answer, wit::Failure>> {
        let replied = self.accept(tool, args)?.send().await?;
        Ok(self.hand_over(replied))
    }
}

impl catalog::Host for GatewayImport {
    async fn tools(&mut self) -> Result<Vec<wit::Tool>, wit::Failure> {
        let context = &self.context;
        let Some(gateway) = &context.gateway else {
            return Ok(Vec::new());
        };
        let parent = Parent {
            context: context.clone(),
            request: None,
        };
        let tools = PARENT.scope(parent, gateway.tools_boxed()).await;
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
    // A model could otherwise try names until it knew what it was not granted.
    let for_script = || {
        context
            .transcript
            .as_ref()
            .map(|_| format!("there is no tool named {name} in this package's gateway grant"))
    };
    let unknown = || for_script().unwrap_or_else(|| format!("there is no tool named {name}"));
    let not_granted =
        || for_script().unwrap_or_else(|| format!("{name} is not in this package's gateway grant"));
    let gateway = context.gateway.as_deref().ok_or_else(unknown)?;
    match gateway.resolve_name(name) {
        Ok(target) if context.grant.allows(&target) => Ok((gateway, target)),
        Ok(target) if context.grant.is_undeclared(&target) => Err(format!(
            "{name} is not among the tools in this package's `needs`"
        )),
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
