//! The baseline: core modules on Wasmtime, tuned as witling is, with no limits,
//! no checks and no component.

use wasmtime::{
    Caller, Config, Enabled, Engine, Extern, Instance, InstancePre, Linker, Module,
    PoolingAllocationConfig, Result, Store,
};
use wasmtime_wasi::p1::WasiP1Ctx;
use wasmtime_wasi::p2::pipe::{MemoryInputPipe, MemoryOutputPipe};
use wasmtime_wasi::{I32Exit, WasiCtxBuilder};

pub(crate) fn engine() -> Result<Engine> {
    let mut pool = PoolingAllocationConfig::new();
    pool.total_memories(16)
        .total_tables(16)
        .total_gc_heaps(16)
        .linear_memory_keep_resident(4 << 20)
        .table_keep_resident(64 << 10)
        .pagemap_scan(Enabled::Auto);
    Engine::new(
        Config::new()
            .epoch_interruption(true)
            .allocation_strategy(pool),
    )
}

pub(crate) struct Plain<T: 'static>(InstancePre<T>);

impl Plain<()> {
    pub(crate) fn bare(engine: &Engine, wasm: &[u8]) -> Result<Self> {
        let module = Module::new(engine, wasm)?;
        let mut linker = Linker::new(engine);
        // A gateway that reads nothing, and puts its reply where the guest would have it.
        linker.func_wrap(
            "embabel",
            "call",
            |mut caller: Caller<'_, ()>, _: u32, _: u32| {
                let memory = caller
                    .get_export("memory")
                    .and_then(Extern::into_memory)
                    .unwrap();
                memory.write(&mut caller, 64, br#"{"result":{}}"#).unwrap();
                64_u64 << 32 | 13
            },
        )?;
        Ok(Plain(linker.instantiate_pre(&module)?))
    }
}

impl Plain<WasiP1Ctx> {
    pub(crate) fn with_wasi(engine: &Engine, wasm: &[u8]) -> Result<Self> {
        let module = Module::new(engine, wasm)?;
        let mut linker = Linker::new(engine);
        wasmtime_wasi::p1::add_to_linker_async(&mut linker, |wasi| wasi)?;
        linker.define_unknown_imports_as_traps(&module)?;
        Ok(Plain(linker.instantiate_pre(&module)?))
    }

    /// Runs `_start` on `stdin`, and gives stdout.
    pub(crate) async fn command(
        &self,
        mut wasi: WasiCtxBuilder,
        stdin: &'static str,
    ) -> Result<Vec<u8>> {
        let stdout = MemoryOutputPipe::new(1 << 20);
        wasi.stdin(MemoryInputPipe::new(stdin))
            .stdout(stdout.clone());
        let (mut store, instance) = self.instantiate(wasi.build_p1()).await?;
        let start = instance.get_typed_func::<(), ()>(&mut store, "_start")?;
        match start.call_async(&mut store, ()).await {
            Err(error) if !error.is::<I32Exit>() => Err(error),
            _ => Ok(stdout.contents().into()),
        }
    }
}

impl<T: Send> Plain<T> {
    async fn instantiate(&self, state: T) -> Result<(Store<T>, Instance)> {
        let mut store = Store::new(self.0.module().engine(), state);
        store.set_epoch_deadline(1);
        let instance = self.0.instantiate_async(&mut store).await?;
        Ok((store, instance))
    }

    /// Makes one dispatch, and gives the response.
    pub(crate) async fn reactor(&self, state: T, function: &str, args: &str) -> Result<Vec<u8>> {
        let (mut store, instance) = self.instantiate(state).await?;
        if let Some(initialize) = instance.get_func(&mut store, "_initialize") {
            initialize.call_async(&mut store, &[], &mut []).await?;
        }
        let memory = instance
            .get_memory(&mut store, "memory")
            .expect("a reactor has one");
        let alloc = instance.get_typed_func::<u32, u32>(&mut store, "embabel_alloc")?;
        let dispatch = instance.get_typed_func::<_, u64>(&mut store, "embabel_dispatch")?;
        let mut give = async |text: &str| {
            let ptr = alloc.call_async(&mut store, text.len() as u32).await?;
            memory.write(&mut store, ptr as usize, text.as_bytes())?;
            Result::<_>::Ok((ptr, text.len() as u32))
        };
        let (function, args) = (give(function).await?, give(args).await?);
        let params = (function.0, function.1, args.0, args.1);
        let packed = dispatch.call_async(&mut store, params).await?;
        Ok(memory.data(&store)[(packed >> 32) as usize..][..packed as u32 as usize].into())
    }
}
