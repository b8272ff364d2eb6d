//! Keeps what the host copies out of a guest within the host's total of memory.
//!
//! Wasmtime copies a guest's strings and lists before we see them, and many of them can point at
//! one buffer. The only limit on that is the store's "hostcall fuel". So each time that the guest
//! hands over, a hook lowers the fuel to a share of the memory that is free. Whatever keeps such
//! a copy for longer than one host function must then count it.

use std::sync::{Arc, LazyLock};

use wasmtime::component::__internal::{CanonicalAbiInfo, InstanceType, InterfaceType, LiftContext};
use wasmtime::component::{ComponentType, Lift};
use wasmtime::{CallHook, Result, StoreContextMut};

use super::bindings::wit;
use super::state::State;
use super::values;
use crate::context::CallContext;
use crate::types::{Limits, Reservation};

/// How many threads may be copying at one moment.
static COPIERS: LazyLock<u64> = LazyLock::new(|| {
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    cores.clamp(2, 16) as u64
});

tokio::task_local! {
    /// The call whose answer is about to be copied.
    pub(super) static ANSWERING: Arc<CallContext>;
}

/// The store's hook, for a host that has a total.
pub(super) fn hook(mut store: StoreContextMut<'_, State>, step: CallHook) -> Result<()> {
    match step {
        CallHook::CallingHost | CallHook::ReturningFromWasm => {
            let context = &store.data().context;
            let share = Reservation::available(&context.host_memory) / *COPIERS;
            // A payload and a block of a file always fit, so that small calls go on working.
            let least = context.limits.payload.bytes() + 2 * Limits::FILE_BLOCK.bytes();
            let most = context.limits.transfer();
            store.set_hostcall_fuel((share as usize).max(least).min(most));
            Ok(())
        }
        CallHook::ReturningFromHost => store.data_mut().count_requests(),
        CallHook::CallingWasm => Ok(()),
    }
}

type Plain = Result<wit::Answer, wit::Failure>;

/// A tool's reply, which is counted from the moment that it is copied. Counting it afterwards
/// would be too late, because the guest's post-return function runs first, and can stall.
pub(super) struct CountedReply {
    pub(super) reply: Plain,
    pub(super) memory: Reservation,
}

impl CountedReply {
    pub(super) fn new(reply: Plain, context: &CallContext) -> Result<Self> {
        let memory = context.reserve(values::size(&reply))?;
        Ok(CountedReply { reply, memory })
    }

    fn lifted(reply: Plain) -> Result<Self> {
        ANSWERING.with(|context| Self::new(reply, context))
    }
}

#[expect(
    unsafe_code,
    reason = "Wasmtime has no other way to act between a copy and post-return"
)]
// SAFETY: The layout, and the check of the type, are those of `Plain`.
unsafe impl ComponentType for CountedReply {
    type Lower = <Plain as ComponentType>::Lower;

    const ABI: CanonicalAbiInfo = Plain::ABI;

    fn typecheck(ty: &InterfaceType, types: &InstanceType<'_>) -> Result<()> {
        Plain::typecheck(ty, types)
    }
}

#[expect(
    unsafe_code,
    reason = "Wasmtime has no other way to act between a copy and post-return"
)]
// SAFETY: All reading is done by `Plain`, whose layout this type declares.
unsafe impl Lift for CountedReply {
    fn linear_lift_from_flat(
        cx: &mut LiftContext<'_>,
        ty: InterfaceType,
        src: &Self::Lower,
    ) -> Result<Self> {
        Self::lifted(Plain::linear_lift_from_flat(cx, ty, src)?)
    }

    fn linear_lift_from_memory(
        cx: &mut LiftContext<'_>,
        ty: InterfaceType,
        bytes: &[u8],
    ) -> Result<Self> {
        Self::lifted(Plain::linear_lift_from_memory(cx, ty, bytes)?)
    }
}
