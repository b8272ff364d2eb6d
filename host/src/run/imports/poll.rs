//! `wasi:io/poll`, with a limit on its list.
//!
//! The host holds the list for as long as the guest waits. One handle can be in it any number of
//! times, so the limit on handles does not bound it.

use wasmtime::component::{HasData, Linker, Resource, ResourceTable};
use wasmtime::{Result, ensure};
use wasmtime_wasi::p2::DynPollable;
use wasmtime_wasi::p2::bindings::io::poll::{self, Host, HostPollable};

use crate::types::Limits;

const MAX_POLLED: usize = 4 * Limits::HOST_HANDLES;

/// Passes each function on to Wasmtime's own, which is a method of the table.
pub(crate) struct BoundedPoll<'a>(pub(crate) &'a mut ResourceTable);

impl HasData for BoundedPoll<'static> {
    type Data<'a> = BoundedPoll<'a>;
}

/// Replaces Wasmtime's `wasi:io/poll`, which must be in `linker` already.
pub(crate) fn add_to_linker<T: Send + 'static>(
    linker: &mut Linker<T>,
    view: fn(&mut T) -> BoundedPoll<'_>,
) -> Result<()> {
    linker.allow_shadowing(true);
    poll::add_to_linker::<_, BoundedPoll<'static>>(linker, view)?;
    linker.allow_shadowing(false);
    Ok(())
}

impl Host for BoundedPoll<'_> {
    async fn poll(&mut self, pollables: Vec<Resource<DynPollable>>) -> Result<Vec<u32>> {
        ensure!(
            pollables.len() <= MAX_POLLED,
            "the guest polled more than the limit of {MAX_POLLED} things at once"
        );
        Host::poll(self.0, pollables).await
    }
}

impl HostPollable for BoundedPoll<'_> {
    async fn ready(&mut self, pollable: Resource<DynPollable>) -> Result<bool> {
        HostPollable::ready(self.0, pollable).await
    }

    async fn block(&mut self, pollable: Resource<DynPollable>) -> Result<()> {
        HostPollable::block(self.0, pollable).await
    }

    fn drop(&mut self, pollable: Resource<DynPollable>) -> Result<()> {
        HostPollable::drop(self.0, pollable)
    }
}
