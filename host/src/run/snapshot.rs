//! Runs a module's start-up, and lets wizer read what it left.

use std::future::poll_fn;
use std::pin::pin;
use std::task::Poll;
use std::time::Duration;

use bytes::Bytes;
use rustix::time::{ClockId, clock_gettime};
use wasmtime::component::{self, Lift};
use wasmtime::{Store, bail, ensure, format_err};
use wasmtime_wizer::{ComponentInstanceState, Wizer};
use witling_adapters::{FRAMES, STARTUP};
use witling_protocol::Size;

use super::imports::ending::Ending;
use super::memory::Refusal;
use super::state::State;
use super::{Instance, crash};
use crate::types::{CrashKind, Outcome};

/// A snapshot is taken in the host's own process, where no cap on memory applies.
const MAX_SIZE: Size = Size::mib(64);

/// Why a module has no snapshot.
pub(crate) struct NoSnapshot {
    pub(crate) why: String,
    /// Whether the cause was a stalled or busy host, so that another attempt could succeed.
    pub(crate) is_transient: bool,
}

impl Instance<'_> {
    /// Runs the start-up, and gives the state that it left to the component that `make` returns. `make` is
    /// given the frames of a command that has paused.
    ///
    /// The start-up may use `cpu_time`. Unlike the deadline, that measure does not depend on
    /// what else the machine is doing, so a start-up that passes it would do so again.
    pub(crate) async fn snapshot(
        mut self,
        make: impl AsyncFnOnce(Vec<u64>) -> wasmtime::Result<Bytes>,
        cpu_time: Duration,
    ) -> Result<Vec<u8>, NoSnapshot> {
        let deadline = self.context().deadline;
        let take = async {
            let instance = self.instantiate().await?;
            let mut reader = Reader {
                store: &mut self.store,
                instance,
                room: MAX_SIZE.bytes(),
                failure: None,
            };
            let Some(started) =
                within_cpu_time(cpu_time, reader.call::<bool>(STARTUP, "run")).await
            else {
                bail!("its start-up takes more than {} s", cpu_time.as_secs());
            };
            let has_exited = started.as_ref().is_err_and(|error| error.is::<Ending>());
            ensure!(
                !has_exited && started?,
                "its start-up exited or threw, or ended at a place whose stack cannot be saved"
            );
            let component = make(reader.frames().await?).await?;
            let (context, _) = Wizer::new().instrument_component(&component)?;
            let snapshot = Wizer::new().snapshot_component(&context, &mut reader).await;
            reader.failure.map_or(snapshot, Err)
        };
        let result = deadline.bound(take).await;
        let result = result.map(|taken| taken.map_err(|error| crash::from_error(error).into()));

        // A start-up may cope with being refused memory, and calls must not inherit that state.
        // They may have more memory than this run had, or find the host less busy.
        let refusal = self.store.data().limiter.refusal();
        if let Some(refusal @ (Refusal::HostBusy | Refusal::Memory(_))) = refusal {
            return Err(NoSnapshot {
                why: refusal.to_string(),
                is_transient: refusal == Refusal::HostBusy,
            });
        }
        self.conclude(result).map_err(|outcome| match outcome {
            Outcome::Crash(crash) => NoSnapshot {
                is_transient: crash.kind == CrashKind::Timeout,
                why: crash.message,
            },
            other => NoSnapshot {
                why: other.to_string(),
                is_transient: false,
            },
        })
    }
}

/// Drops `work` once polling it has taken `allowed` of CPU time. A guest yields at every tick.
async fn within_cpu_time<T>(allowed: Duration, work: impl Future<Output = T>) -> Option<T> {
    let now = || Duration::try_from(clock_gettime(ClockId::ThreadCPUTime)).unwrap_or_default();
    let mut work = pin!(work);
    let mut used = Duration::ZERO;
    poll_fn(|cx| {
        let before = now();
        let polled = work.as_mut().poll(cx);
        used += now().saturating_sub(before);
        match polled {
            Poll::Pending if used > allowed => Poll::Ready(None),
            polled => polled.map(Some),
        }
    })
    .await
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
        let export = export.ok_or_else(|| format_err!("there is no {interface}#{name}"))?;
        let func = instance.get_typed_func::<(), (T,)>(&mut *store, export)?;
        Ok(func.call_async(store, ()).await?.0)
    }

    async fn frames(&mut self) -> wasmtime::Result<Vec<u64>> {
        let mut words = Vec::new();
        if self
            .instance
            .get_export_index(&mut *self.store, None, FRAMES)
            .is_some()
        {
            for _ in 0..self.call::<u32>(FRAMES, "words-left").await? {
                words.push(self.call(FRAMES, "take-word").await?);
            }
        }
        Ok(words)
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
            let limit = MAX_SIZE;
            self.failure = Some(format_err!("its start-up takes more than {limit}"));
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
