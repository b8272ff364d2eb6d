//! Runs a reactor's start-up, and lets wizer read what it left.

use wasmtime::Store;
use wasmtime::component::{self, Lift};
use wasmtime_wizer::{ComponentContext, ComponentInstanceState, Wizer};
use witling_adapters::{MAX_MODULE_BYTES, STARTUP};

use super::{Instance, State, crash};
use crate::Outcome;

impl Instance<'_> {
    /// The component that `context` was made from, as it is after its start-up.
    pub(crate) async fn snapshot(
        &mut self,
        context: &ComponentContext<'_>,
    ) -> Result<Vec<u8>, Outcome> {
        let take = async {
            let instance = self.linked.pre.instantiate_async(&mut self.store).await?;
            let mut reader =
                Reader { store: &mut self.store, instance, room: MAX_MODULE_BYTES, failure: None };
            wasmtime::ensure!(
                reader.call::<bool>(STARTUP, "run").await?,
                "its start-up exited or threw"
            );
            let snapshot = Wizer::new().snapshot_component(context, &mut reader).await;
            reader.failure.map_or(snapshot, Err)
        };
        take.await.map_err(|error| crash::from_error(error).into())
    }
}

/// Wizer's reads cannot fail, so the first failure is kept for afterwards.
struct Reader<'a> {
    store: &'a mut Store<State>,
    instance: component::Instance,
    room: usize,
    failure: Option<wasmtime::Error>,
}

impl Reader<'_> {
    async fn call<T: Lift + Send + Sync + 'static>(
        &mut self,
        interface: &str,
        name: &str,
    ) -> wasmtime::Result<T> {
        let (store, instance) = (&mut *self.store, self.instance);
        let parent = instance.get_export_index(&mut *store, None, interface);
        let export = instance.get_export_index(&mut *store, parent.as_ref(), name);
        let export =
            export.ok_or_else(|| wasmtime::format_err!("there is no {interface}#{name}"))?;
        let func = instance.get_typed_func::<(), (T,)>(&mut *store, export)?;
        Ok(func.call_async(store, ()).await?.0)
    }

    async fn read<T: Lift + Default + Send + Sync + 'static>(
        &mut self,
        interface: &str,
        name: &str,
    ) -> T {
        self.call(interface, name).await.unwrap_or_else(|error| {
            self.failure.get_or_insert(error);
            T::default()
        })
    }
}

impl ComponentInstanceState for Reader<'_> {
    async fn call_func_ret_list_u8(
        &mut self,
        instance: &str,
        func: &str,
        contents: impl FnOnce(&[u8]) + Send,
    ) {
        let memory: Vec<u8> = self.read(instance, func).await;
        let Some(room) = self.room.checked_sub(memory.len()) else {
            self.failure = Some(wasmtime::format_err!("its start-up takes more than 64 MiB"));
            return contents(&[]);
        };
        self.room = room;
        contents(&memory);
    }

    async fn call_func_ret_s32(&mut self, instance: &str, func: &str) -> i32 {
        self.read(instance, func).await
    }

    async fn call_func_ret_s64(&mut self, instance: &str, func: &str) -> i64 {
        self.read(instance, func).await
    }

    async fn call_func_ret_f32(&mut self, instance: &str, func: &str) -> u32 {
        self.read::<f32>(instance, func).await.to_bits()
    }

    async fn call_func_ret_f64(&mut self, instance: &str, func: &str) -> u64 {
        self.read::<f64>(instance, func).await.to_bits()
    }
}
