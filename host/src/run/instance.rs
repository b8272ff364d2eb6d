//! A fresh instance of a program, which serves one request.

use std::sync::Arc;

use tokio::sync::SemaphorePermit;
use wasmtime::component::{self, ComponentExportIndex, ComponentNamedList, Lift, Lower};
use wasmtime::error::Context;
use wasmtime::{Store, UpdateDeadline};
use witling_protocol::DEFAULT_PAYLOAD;

use super::arguments::Arguments;
use super::bindings::{Reply, wit};
use super::command::Command;
use super::copies::{self, ANSWERING, CountedReply};
use super::imports::ending::Ending;
use super::imports::files::Files;
use super::reflect::Function;
use super::state::State;
use super::{Exports, Program, Runtime, crash, values};
use crate::context::{CallContext, Deadline};
use crate::engine::Ticking;
use crate::storage::Volume;
use crate::types::{Answer, Crash, Error, Json, Limits, Outcome, Reservation, Tool};

/// A store, and its place in the pool. The guest is instantiated by the request that it serves,
/// so that its start-up is under the same limits as the request.
pub(crate) struct Instance<'a> {
    runtime: &'a Runtime,
    program: &'a Program,
    /// This must be dropped before the permit, or the next call could find the pool full.
    pub(super) store: Store<State>,
    guest: Option<component::Instance>,
    /// Counts the answer until the call has ended.
    answer_memory: Option<Reservation>,
    _ticking: Ticking<'a>,
    _permit: SemaphorePermit<'a>,
}

impl<'a> Instance<'a> {
    pub(super) fn new(
        runtime: &'a Runtime,
        program: &'a Program,
        context: Arc<CallContext>,
        volume: Option<Arc<Volume>>,
        permit: SemaphorePermit<'a>,
    ) -> Self {
        let deadline = context.deadline;
        let transfer = context.limits.transfer();
        let state = State::new(
            context,
            Files::new(runtime.storage.clone(), program, volume),
            program,
            runtime.clients.clone(),
        );
        let mut store = Store::new(runtime.engine(), state);
        store.limiter(|state| &mut state.limiter);
        store.set_max_component_handles(Limits::HANDLES);
        store.set_hostcall_fuel(transfer);
        if runtime.memory.limit().is_some() {
            store.call_hook(copies::hook);
        }
        store.set_epoch_deadline(1);
        store.epoch_deadline_callback(move |_| {
            deadline.check()?;
            // Unlike a plain wake, Tokio's yield lets its timers and I/O run.
            let pause = Box::pin(tokio::task::yield_now());
            Ok(UpdateDeadline::YieldCustom(1, pause))
        });
        Instance {
            runtime,
            program,
            store,
            guest: None,
            answer_memory: None,
            _ticking: runtime.ticker.enter(),
            _permit: permit,
        }
    }

    /// Waits for room, and makes an instance that runs while a package loads. Its time starts
    /// only then, so that a busy host does not make a package fail to load.
    pub(crate) async fn for_loading(
        runtime: &'a Runtime,
        program: &'a Program,
        limits: Limits,
    ) -> Self {
        Self::for_loading_with(runtime, program, limits, |_| {}).await
    }

    /// The same, with a context that `adjust` has changed.
    pub(crate) async fn for_loading_with(
        runtime: &'a Runtime,
        program: &'a Program,
        limits: Limits,
        adjust: impl FnOnce(&mut CallContext),
    ) -> Self {
        let permit = runtime.queue.admit_for_loading(program.weight).await;
        let mut context = CallContext::for_loading(limits, &runtime.memory);
        adjust(&mut context);
        Self::new(runtime, program, Arc::new(context), None, permit)
    }

    pub(super) fn context(&self) -> &Arc<CallContext> {
        &self.store.data().context
    }

    /// Calls a tool. The caller must apply the deadline, and then [`conclude`](Self::conclude).
    pub(super) async fn call(&mut self, tool: &str, args: Json) -> Result<Answer, Outcome> {
        let export = match &self.program.exports {
            Exports::Dispatch { call, .. } => *call,
            Exports::Command(run) => return Box::pin(self.run_command(*run, tool, &args)).await,
            Exports::Functions(functions) => {
                let function = functions.find(tool).map_err(Outcome::Refused)?;
                return Box::pin(self.call_function(function, &args)).await;
            }
        };
        let context = self.context().clone();
        let invoked = self.invoke(export, (tool, Arguments::new(args)));
        let replied = match ANSWERING.scope(context, invoked).await {
            Ok((reply,)) => Ok(reply),
            Err(error) => {
                Ending::of_call(error).and_then(|reply| CountedReply::new(reply, self.context()))
            }
        };
        let CountedReply { reply, memory } = replied.map_err(|error| self.crash(error))?;
        let context = &self.store.data().context;
        let limit = context.limits.payload;
        let answer = reply.map_err(|failure| values::failure(failure, limit))?;
        let (value, blocks) = values::answer(answer, limit)?;
        let memory = self.answer_memory.insert(memory);
        if blocks.is_empty() {
            return Ok(value.into());
        }
        // The instance still has its place in the pool, which bounds the images that wait.
        let context = context.clone();
        let content = Box::pin(self.runtime.images.resolve(blocks, &context, memory)).await;
        Ok(Answer { value, content })
    }

    /// Asks the guest for its tools, with `export` as its `catalog.tools`.
    pub(crate) async fn list_tools(
        &mut self,
        export: ComponentExportIndex,
    ) -> Result<Vec<Tool>, Outcome> {
        let limit = self.context().limits.payload;
        let tools = self.run_or(export, (), Ending::of_listing).await?;
        Ok(values::tools(tools, limit)?)
    }

    /// Calls one export, until the deadline. A later `run` finds the guest as this one left it.
    pub(crate) async fn run<P, T>(
        &mut self,
        export: ComponentExportIndex,
        params: P,
    ) -> Result<T, Outcome>
    where
        P: ComponentNamedList + Lower + Send + Sync,
        Reply<T>: ComponentNamedList + Lift + Send + Sync + 'static,
    {
        self.run_or(export, params, Err).await
    }

    /// The same, where `recover` may find a reply in an error.
    async fn run_or<P, T>(
        &mut self,
        export: ComponentExportIndex,
        params: P,
        recover: fn(wasmtime::Error) -> wasmtime::Result<Result<T, wit::Failure>>,
    ) -> Result<T, Outcome>
    where
        P: ComponentNamedList + Lower + Send + Sync,
        Reply<T>: ComponentNamedList + Lift + Send + Sync + 'static,
    {
        let deadline = self.context().deadline;
        let limit = self.context().limits.payload;
        let invoked = async {
            let invoked = self.invoke::<P, Reply<T>>(export, params).await;
            let reply = invoked.map(|(reply,)| reply).or_else(recover);
            let reply = reply.map_err(|error| self.crash(error))?;
            reply.map_err(|failure| values::failure(failure, limit))
        };
        let result = deadline.bound(invoked).await;
        self.conclude(result)
    }

    /// Turns a missed deadline into a crash, and adds to any crash what only the store knows.
    pub(super) fn conclude<T>(
        &self,
        result: Result<Result<T, Outcome>, Deadline>,
    ) -> Result<T, Outcome> {
        let mut result = result.unwrap_or_else(|late| Err(Outcome::Crash(late.into())));
        if let Err(Outcome::Crash(crash)) = &mut result {
            let state = self.store.data();
            crash.stderr = state.context.logs.stderr_tail();
            if let Some(refusal) = state.limiter.refusal() {
                crash.blame_memory(refusal.to_string());
            }
        }
        result
    }

    pub(super) async fn instantiate(&mut self) -> wasmtime::Result<component::Instance> {
        if let Some(instance) = self.guest {
            return Ok(instance);
        }
        let instance = self.program.pre.instantiate_async(&mut self.store).await?;
        let payload = self.context().limits.payload;
        if let Some(export) = self.program.set_payload
            && payload != DEFAULT_PAYLOAD
        {
            let set = instance.get_typed_func::<(u32,), ()>(&mut self.store, export)?;
            Box::pin(set.call_async(&mut self.store, (payload.bytes() as u32,))).await?;
        }
        Ok(*self.guest.insert(instance))
    }

    async fn call_function(&mut self, function: &Function, args: &Json) -> Result<Answer, Outcome> {
        let limit = self.context().limits.payload;
        let mut memory = Reservation::new(&self.context().host_memory);
        let prepared = function.prepare(args, limit, &mut memory);
        let (params, mut results) = prepared.map_err(Outcome::Refused)?;
        let run = async {
            let instance = self.instantiate().await?;
            let func = instance.get_func(&mut self.store, function.export);
            let func = func.context("the export is not a function")?;
            func.call_async(&mut self.store, &params, &mut results)
                .await
        };
        run.await.map_err(|error| self.crash(error))?;
        function.answer(&results, limit)
    }

    async fn run_command(
        &mut self,
        run: ComponentExportIndex,
        tool: &str,
        args: &Json,
    ) -> Result<Answer, Outcome> {
        let (command, wasi) = Command::new(&self.program.name, tool, args, self.context())?;
        self.store.data_mut().wasi = Some(wasi);
        let ended = self.invoke(run, ()).await;
        Ok(command.finish(ended, self.context(), |error| self.crash(error))?)
    }

    async fn invoke<P, R>(&mut self, export: ComponentExportIndex, params: P) -> wasmtime::Result<R>
    where
        P: ComponentNamedList + Lower + Send + Sync,
        R: ComponentNamedList + Lift + Send + Sync + 'static,
    {
        let instance = self.instantiate().await?;
        let func = instance.get_typed_func::<P, R>(&mut self.store, export)?;
        func.call_async(&mut self.store, params).await
    }

    fn crash(&self, error: wasmtime::Error) -> Crash {
        let was_short = self.store.hostcall_fuel() < self.context().limits.transfer();
        if was_short && crash::is_out_of_fuel(&error) {
            return crash::out_of_memory(&Error::Busy);
        }
        crash::from_error(error)
    }
}
