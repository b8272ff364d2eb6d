//! A host with nothing of witling's: Wasmtime as it comes, WASI 0.2, and the
//! gateway and log imports.

use std::sync::LazyLock;

use wasmtime::component::{Component, Func, HasSelf, Instance, Linker, ResourceTable, Type, Val};
use wasmtime::{Engine, Store};
use wasmtime_wasi::{WasiCtx, WasiCtxView, WasiView};

wasmtime::component::bindgen!({ world: "tools" });

use self::witling::tool::types::{Answer, Failure};
use self::witling::tool::{dispatch, log, types};

pub(crate) static ENGINE: LazyLock<Engine> = LazyLock::new(Engine::default);

#[derive(Default)]
struct State {
    wasi: WasiCtx,
    table: ResourceTable,
    logs: Vec<String>,
}

impl WasiView for State {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        let (ctx, table) = (&mut self.wasi, &mut self.table);
        WasiCtxView { ctx, table }
    }
}

impl types::Host for State {}

impl dispatch::Host for State {
    fn call(&mut self, tool: String, args: String) -> Result<Answer, Failure> {
        let (value, content) = (format!(r#"["{tool}",{args}]"#), Vec::new());
        Ok(Answer { value, content })
    }
}

impl log::Host for State {
    fn log(&mut self, _: log::Level, message: String) {
        self.logs.push(message);
    }
}

/// One instance, for any number of calls.
pub(crate) struct Bare {
    store: Store<State>,
    instance: Instance,
}

impl Bare {
    pub(crate) fn new(component: &[u8]) -> wasmtime::Result<Self> {
        Self::with_wasi(component, WasiCtx::default())
    }

    pub(crate) fn with_wasi(component: &[u8], wasi: WasiCtx) -> wasmtime::Result<Self> {
        let mut linker = Linker::new(&ENGINE);
        wasmtime_wasi::p2::add_to_linker_sync(&mut linker)?;
        dispatch::add_to_linker::<_, HasSelf<_>>(&mut linker, |state| state)?;
        log::add_to_linker::<_, HasSelf<_>>(&mut linker, |state| state)?;
        let state = State {
            wasi,
            ..State::default()
        };
        let mut store = Store::new(&ENGINE, state);
        let instance = linker.instantiate(&mut store, &Component::new(&ENGINE, component)?)?;
        Ok(Bare { store, instance })
    }

    /// The value, or the failure's message. The outer error is a trap.
    pub(crate) fn call(
        &mut self,
        tool: &str,
        args: &str,
    ) -> wasmtime::Result<Result<String, String>> {
        let tools = Tools::new(&mut self.store, &self.instance)?;
        let dispatch = tools.witling_tool_dispatch();
        Ok(
            match dispatch.call_call(&mut self.store, tool, &args.into())? {
                Ok(answer) => Ok(answer.value),
                Err(Failure::Error(message) | Failure::Refused(message)) => Err(message),
                Err(Failure::Crash(crash)) => Err(crash.message),
            },
        )
    }

    fn function(&mut self, interface: Option<&str>, name: &str) -> Func {
        let (store, instance) = (&mut self.store, self.instance);
        let parent =
            interface.map(|name| instance.get_export_index(&mut *store, None, name).unwrap());
        let export = instance
            .get_export_index(&mut *store, parent.as_ref(), name)
            .unwrap();
        instance.get_func(store, export).unwrap()
    }

    pub(crate) fn first_parameter(&mut self, interface: Option<&str>, name: &str) -> Type {
        let type_ = self.function(interface, name).ty(&self.store);
        type_.params().next().unwrap().1
    }

    pub(crate) fn call_function(
        &mut self,
        interface: Option<&str>,
        name: &str,
        params: &[Val],
    ) -> Val {
        let (function, mut results) = (self.function(interface, name), [Val::Bool(false)]);
        function
            .call(&mut self.store, params, &mut results)
            .unwrap();
        results[0].clone()
    }

    pub(crate) fn logs(&mut self) -> Vec<String> {
        std::mem::take(&mut self.store.data_mut().logs)
    }
}
