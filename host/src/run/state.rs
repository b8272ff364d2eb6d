//! What a store holds, and the linker that hands each import its own part of that.

use std::sync::Arc;

use wasmtime::component::{Linker, ResourceTable};
use wasmtime::{Engine, StoreContextMut};
use wasmtime_wasi::{WasiCtx, WasiCtxView, WasiView};
use wasmtime_wasi_http::{WasiHttpCtx, WasiHttpCtxView, WasiHttpView};

use super::Program;
use super::imports::files::{Files, FilesView};
use super::imports::gateway::GatewayImport;
use super::imports::http::{Egress, fields};
use super::imports::poll::BoundedPoll;
use super::imports::scripts::Scripts;
use super::imports::{calls, config, ending, files, gateway, log, poll, scripts, wasi};
use super::memory::Limiter;
use crate::context::CallContext;
use crate::net::Clients;
use crate::types::Limits;

/// The data of one instance's store. Its fields are dropped in the order of their declaration.
pub(crate) struct State {
    pub(super) context: Arc<CallContext>,
    pub(super) limiter: Limiter,
    pub(super) gateway: GatewayImport,
    /// A package's bytecode, which its interpreter imports.
    script: Option<Arc<[u8]>>,
    scripts: Option<Box<Scripts>>,
    clients: Arc<Clients>,
    /// This is made on first use. It must be dropped before the bodies that are in the table.
    http: Option<Box<(WasiHttpCtx, Egress)>>,
    table: ResourceTable,
    /// This must be dropped after the table, which has its files open.
    pub(super) files: Files,
    /// This is made on first use, because seeding its generators is a tenth of a small call.
    pub(super) wasi: Option<WasiCtx>,
}

impl State {
    pub(super) fn new(
        context: Arc<CallContext>,
        files: Files,
        program: &Program,
        clients: Arc<Clients>,
    ) -> Self {
        let mut table = ResourceTable::new();
        table.set_max_capacity(Limits::HOST_HANDLES);
        State {
            limiter: Limiter::new(context.clone()),
            gateway: GatewayImport::new(context.clone()),
            scripts: program
                .runners
                .clone()
                .map(|runners| Scripts::new(runners, context.clone())),
            context,
            script: program.script.clone(),
            clients,
            http: None,
            table,
            files,
            wasi: None,
        }
    }

    /// Counts what the guest's HTTP requests hold, if that may have changed.
    pub(super) fn count_requests(&mut self) -> wasmtime::Result<()> {
        match &mut self.http {
            Some(http) => Ok(http.1.count(&mut self.table)?),
            None => Ok(()),
        }
    }
}

/// All of WASI 0.2 is linked, since runtimes import more than they use. What is not granted is
/// empty or denied. `witling:tool/fetch` is missing because it is plugged in before compiling.
pub(super) fn linker(engine: &Engine) -> wasmtime::Result<Linker<State>> {
    let mut linker = Linker::<State>::new(engine);
    wasmtime_wasi::p2::add_to_linker_async(&mut linker)?;
    wasmtime_wasi_http::p2::add_only_http_to_linker_async(&mut linker)?;
    fields::add_to_linker(&mut linker)?;
    files::add_to_linker(&mut linker, |state| FilesView {
        files: &mut state.files,
        table: &mut state.table,
        context: &state.context,
    })?;
    poll::add_to_linker(&mut linker, |state| BoundedPoll(&mut state.table))?;
    gateway::add_to_linker(&mut linker, |state| &mut state.gateway)?;
    calls::add_to_linker(&mut linker, |state| (&mut state.gateway, &mut state.table))?;
    log::add_to_linker(&mut linker, |state| &state.context)?;
    ending::add_to_linker(&mut linker)?;
    scripts::add_to_linker(&mut linker, |state| {
        (state.scripts.as_deref_mut(), &mut state.gateway)
    })?;
    config::add_to_linker(&mut linker, |state| &state.context.grant)?;
    let script = |store: StoreContextMut<'_, State>, (): ()| {
        Ok((store.data().script.clone().unwrap_or_default(),))
    };
    linker
        .instance(witling_adapters::SCRIPT)?
        .func_wrap("program", script)?;
    Ok(linker)
}

impl WasiView for State {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        let ctx = self
            .wasi
            .get_or_insert_with(|| wasi::context(&self.context).build());
        WasiCtxView {
            ctx,
            table: &mut self.table,
        }
    }
}

impl WasiHttpView for State {
    fn http(&mut self) -> WasiHttpCtxView<'_> {
        let (ctx, hooks) = &mut **self.http.get_or_insert_with(|| {
            let egress = Egress::new(self.clients.clone(), self.context.clone());
            Box::new((WasiHttpCtx::new(), egress))
        });
        hooks.note_use();
        WasiHttpCtxView {
            ctx,
            table: &mut self.table,
            hooks,
        }
    }
}
