//! Frees a call's arguments as soon as the guest has its own copy.
//!
//! The answer can then take their buffer. With both alive, an allocator gives the pair back to the
//! system after each large call, and faulting them in again takes longer than all the rest of it.

use std::mem::{self, MaybeUninit};
use std::sync::Mutex;

use wasmtime::Result;
use wasmtime::component::__internal::{
    CanonicalAbiInfo, InstanceType, InterfaceType, LowerContext,
};
use wasmtime::component::{ComponentType, Lower};

use crate::types::Json;
use crate::util::lock;

/// A string that can be given to a guest once. Wasmtime would keep a plain one until the call had ended.
pub(super) struct Arguments(Mutex<String>);

impl Arguments {
    pub(super) fn new(args: Json) -> Self {
        Arguments(Mutex::new(args.into()))
    }

    fn take(&self) -> String {
        mem::take(&mut lock(&self.0))
    }
}

#[expect(unsafe_code, reason = "Wasmtime has no other way to act after a copy")]
// SAFETY: The layout, and the check of the type, are those of `String`.
unsafe impl ComponentType for Arguments {
    type Lower = <String as ComponentType>::Lower;

    const ABI: CanonicalAbiInfo = String::ABI;

    fn typecheck(ty: &InterfaceType, types: &InstanceType<'_>) -> Result<()> {
        String::typecheck(ty, types)
    }
}

#[expect(unsafe_code, reason = "Wasmtime has no other way to act after a copy")]
// SAFETY: All writing is done by `String`, whose layout this type declares.
unsafe impl Lower for Arguments {
    fn linear_lower_to_flat<T>(
        &self,
        cx: &mut LowerContext<'_, T>,
        ty: InterfaceType,
        dst: &mut MaybeUninit<Self::Lower>,
    ) -> Result<()> {
        self.take().linear_lower_to_flat(cx, ty, dst)
    }

    fn linear_lower_to_memory<T>(
        &self,
        cx: &mut LowerContext<'_, T>,
        ty: InterfaceType,
        offset: usize,
    ) -> Result<()> {
        self.take().linear_lower_to_memory(cx, ty, offset)
    }
}
