//! A fresh instance of a package: its store, and what it may import.

mod crash;
mod files;
mod imports;
mod linked;
mod logs;
mod memory;
mod proposals;
mod snapshot;
mod values;

use std::sync::Arc;

use wasmtime::component::{
    ComponentExportIndex, ComponentNamedList, HasSelf, Lift, Linker, Lower, ResourceTable,
};
use wasmtime::{Engine, Store, StoreContextMut, UpdateDeadline};
use wasmtime_wasi::{WasiCtx, WasiCtxView, WasiView};
use wasmtime_wasi_http::{WasiHttpCtx, WasiHttpCtxView, WasiHttpView};

use crate::net::Egress;
use crate::reflect::Function;
use crate::scope::Scope;
use crate::storage::Volume;
use crate::{Answer, Crash, Json, Outcome, Package, Tool, images, limits};
pub(crate) use linked::{Exports, Linked};
pub(crate) use logs::Logs;
use memory::Limiter;
pub(crate) use memory::MemoryBudget;

mod bindings {
    wasmtime::component::bindgen!({
        world: "tools",
        imports: {
            "witling:tool/dispatch": async | trappable,
            "witling:tool/catalog": async,
        },
    });
}
use bindings::witling::tool::{catalog, dispatch, log, types as wit};

pub(crate) type Reply<T> = (Result<T, wit::Failure>,);

/// All of WASI 0.2 is linked, since runtimes import more than they use. What is
/// not granted is empty or denied.
pub(crate) fn linker(engine: &Engine) -> wasmtime::Result<Linker<State>> {
    let mut linker = Linker::new(engine);
    wasmtime_wasi::p2::add_to_linker_async(&mut linker)?;
    files::add_to_linker(&mut linker)?;
    wasmtime_wasi_http::p2::add_only_http_to_linker_async(&mut linker)?;
    proposals::add_to_linker(&mut linker)?;
    // `fetch` is not among these: it was plugged in before compiling.
    dispatch::add_to_linker::<_, HasSelf<_>>(&mut linker, |state| state)?;
    catalog::add_to_linker::<_, HasSelf<_>>(&mut linker, |state| state)?;
    log::add_to_linker::<_, HasSelf<_>>(&mut linker, |state| state)?;
    let program = |store: StoreContextMut<'_, State>, (): ()| {
        let script = store.data().package.0.script.as_ref();
        Ok((script.map(|script| script.program.clone()).unwrap_or_default(),))
    };
    linker.instance(witling_adapters::SCRIPT)?.func_wrap("program", program)?;
    Ok(linker)
}

pub(crate) struct State {
    package: Package,
    scope: Arc<Scope>,
    limiter: Limiter,
    /// Made on first use. It is dropped before the bodies that are in the table.
    http: Option<Box<(WasiHttpCtx, Egress)>>,
    table: ResourceTable,
    /// Dropped after the table, which has these files open.
    partials: files::Partials,
    volume: Option<Arc<Volume>>,
    /// Made on first use: seeding its generators is a tenth of a small call.
    wasi: Option<WasiCtx>,
    gateway_calls: u64,
}

impl WasiView for State {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        let ctx = self.wasi.get_or_insert_with(|| {
            let mut ctx = WasiCtx::builder();
            for (name, value) in self.scope.grant.variables() {
                ctx.env(name, value);
            }
            ctx.allow_blocking_current_thread(true)
                .stdout(self.scope.logs.stdout())
                .stderr(self.scope.logs.stderr())
                .max_random_size(limits::RANDOM_BYTES)
                .allow_tcp(false)
                .allow_udp(false)
                .allow_ip_name_lookup(false)
                .build()
        });
        let table = &mut self.table;
        WasiCtxView { ctx, table }
    }
}

impl WasiHttpView for State {
    fn http(&mut self) -> WasiHttpCtxView<'_> {
        let (ctx, hooks) = &mut **self.http.get_or_insert_with(|| {
            let egress = Egress::new(self.package.clone(), self.scope.clone());
            Box::new((WasiHttpCtx::new(), egress))
        });
        let table = &mut self.table;
        WasiHttpCtxView { ctx, table, hooks }
    }
}

/// A store that serves one request. The guest is instantiated by that request,
/// so that its start-up is under the same limits.
pub(crate) struct Instance<'a> {
    linked: &'a Linked,
    store: Store<State>,
}

impl<'a> Instance<'a> {
    pub(crate) fn new(
        package: &'a Package,
        scope: Arc<Scope>,
        volume: Option<Arc<Volume>>,
    ) -> Self {
        let linked = &package.0.linked;
        let mut table = ResourceTable::new();
        table.set_max_capacity(limits::HOST_HANDLES);
        let deadline = scope.deadline;
        let state = State {
            limiter: Limiter::new(scope.memory.clone(), package.0.host.0.memory.clone()),
            package: package.clone(),
            scope,
            volume,
            table,
            wasi: None,
            http: None,
            partials: files::Partials::default(),
            gateway_calls: 0,
        };

        let mut store = Store::new(linked.pre.engine(), state);
        store.limiter(|state| &mut state.limiter);
        store.set_max_component_handles(limits::HANDLES);
        store.set_hostcall_fuel(limits::TRANSFER_BYTES);
        store.set_epoch_deadline(1);
        store.epoch_deadline_callback(move |_| {
            deadline.check()?;
            // Unlike a plain wake, Tokio's yield lets its timers and I/O run.
            let pause = Box::pin(tokio::task::yield_now());
            Ok(UpdateDeadline::YieldCustom(1, pause))
        });
        Instance { linked, store }
    }

    pub(crate) async fn call(&mut self, tool: &str, args: &Json) -> Result<Answer, Outcome> {
        let answer = match &self.linked.exports {
            Exports::Dispatch { call, .. } => self.invoke(*call, (tool, args.as_str())).await?,
            Exports::Functions(functions) => {
                let function = functions.find(tool).map_err(Outcome::Refused)?;
                return Box::pin(self.call_function(function, args)).await;
            }
        };
        let (value, blocks) = values::answer(answer)?;
        if blocks.is_empty() {
            return Ok(value.into());
        }
        // With the instance still counted, which bounds the images that wait.
        let content = Box::pin(images::resolve(blocks, &self.store.data().scope.clone())).await;
        Ok(Answer { value, content })
    }

    pub(crate) async fn tools(&mut self) -> Result<Vec<Tool>, Outcome> {
        let Exports::Dispatch { tools: Some(export), .. } = self.linked.exports else {
            return Ok(Vec::new());
        };
        values::tools(self.invoke(export, ()).await?).map_err(Outcome::Crash)
    }

    /// Calls a function of one of our own components, given as its interface and name.
    pub(crate) async fn help<P, T>(
        &mut self,
        (interface, name): (&str, &str),
        params: P,
    ) -> Result<T, Outcome>
    where
        P: ComponentNamedList + Lower + Send + Sync,
        Reply<T>: ComponentNamedList + Lift + Send + Sync + 'static,
    {
        let component = self.linked.component();
        let export =
            component.get_export_index(component.get_export_index(None, interface).as_ref(), name);
        self.invoke(export.expect("the prebuilt has it"), params).await
    }

    async fn call_function(&mut self, function: &Function, args: &Json) -> Result<Answer, Outcome> {
        let (params, mut results) = function.prepare(args).map_err(Outcome::Refused)?;
        let store = &mut self.store;
        let run = async {
            let instance = self.linked.pre.instantiate_async(&mut *store).await?;
            let func = instance.get_func(&mut *store, function.export);
            let func = func.expect("it was found among this component's functions");
            func.call_async(store, &params, &mut results).await
        };
        run.await.map_err(crash::from_error)?;
        function.answer(&results)
    }

    async fn invoke<P, T>(&mut self, export: ComponentExportIndex, params: P) -> Result<T, Outcome>
    where
        P: ComponentNamedList + Lower + Send + Sync,
        Reply<T>: ComponentNamedList + Lift + Send + Sync + 'static,
    {
        let store = &mut self.store;
        let run = async {
            let instance = self.linked.pre.instantiate_async(&mut *store).await?;
            let func = instance.get_typed_func::<P, Reply<T>>(&mut *store, export)?;
            func.call_async(store, params).await
        };
        match run.await {
            Ok((reply,)) => reply.map_err(values::failure),
            Err(error) => Err(crash::from_error(error).into()),
        }
    }

    /// Adds what only the store knows to the account of a crash.
    pub(crate) fn explain(&self, crash: &mut Crash) {
        let state = self.store.data();
        crash.stderr = state.scope.logs.stderr_tail();
        if let Some(refusal) = state.limiter.refusal() {
            crash::blame_memory(crash, refusal);
        }
    }

    pub(crate) fn gateway_calls(&self) -> u64 {
        self.store.data().gateway_calls
    }
}
