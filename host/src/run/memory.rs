//! Decides whether a guest's memories and tables may grow.

use std::sync::Arc;

use wasmtime::{ResourceLimiter, Result};
use witling_protocol::Size;

use crate::context::CallContext;
use crate::types::{Error, Limits, Reservation};

/// Counts one instance's memory against its own limit, the budget that it shares with other
/// calls, and the host's total. All of it is given back when the instance ends.
///
/// Growth that we allowed and that then failed is not refunded. Wasmtime also
/// reports failures that it never asked about, so a guest could be refunded for
/// memory that it holds.
pub(super) struct Limiter {
    context: Arc<CallContext>,
    host: Reservation,
    _place_in_session: Option<Arc<()>>,
    held: usize,
    refusal: Option<Refusal>,
}

/// The limit that a guest ran into.
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
pub(super) enum Refusal {
    #[error("the call was refused memory beyond its limit of {0}")]
    Memory(Size),
    #[error(
        "a table was refused growth beyond its limit of {} elements",
        Limits::TABLE_ELEMENTS
    )]
    Table,
    #[error("{}", Error::Busy)]
    HostBusy,
}

impl Limiter {
    pub(super) fn new(context: Arc<CallContext>) -> Self {
        let has_total = context.host_memory.limit().is_some();
        let session = context.session.as_ref().filter(|_| has_total);
        let place = session.and_then(|session| session.add_guest());
        let neighbours = place.as_ref().map_or(0, |it| Arc::strong_count(it) - 1);
        Limiter {
            host: Reservation::for_guest(&context.host_memory, neighbours),
            _place_in_session: place,
            context,
            held: 0,
            refusal: None,
        }
    }

    /// Counts the guest's stack against the host's total. Nothing tells how much of it is used.
    pub(super) fn count_stack(&mut self) -> Result<(), Error> {
        self.host.grow(Limits::STACK.bytes())
    }

    /// The limit that the guest last ran into, if any.
    pub(super) fn refusal(&self) -> Option<Refusal> {
        self.refusal
    }

    fn grow(&mut self, current: usize, desired: usize, maximum: Option<usize>) -> bool {
        // We cannot tell a bridge's memory from a guest's. Holding each memory to the limit
        // at least keeps the usual guest, which has one, out of the bridge's allowance.
        let limit = self.context.limits.memory;
        if desired > limit.bytes() {
            self.refusal = Some(Refusal::Memory(limit));
            return false;
        }
        if maximum.is_some_and(|maximum| desired > maximum) {
            return false;
        }
        self.take(desired - current)
            .map_err(|refusal| self.refusal = Some(refusal))
            .is_ok()
    }

    fn take(&mut self, bytes: usize) -> Result<(), Refusal> {
        let CallContext { limits, memory, .. } = &*self.context;
        if self.held + bytes > limits.memory_with_bridge() {
            return Err(Refusal::Memory(limits.memory));
        }
        memory.take(bytes).map_err(Refusal::Memory)?;
        if self.host.grow(bytes).is_err() {
            memory.give_back(bytes);
            return Err(Refusal::HostBusy);
        }
        self.held += bytes;
        Ok(())
    }
}

impl ResourceLimiter for Limiter {
    fn memory_growing(&mut self, now: usize, desired: usize, max: Option<usize>) -> Result<bool> {
        Ok(self.grow(now, desired, max))
    }

    fn table_growing(&mut self, now: usize, desired: usize, max: Option<usize>) -> Result<bool> {
        if desired > Limits::TABLE_ELEMENTS {
            self.refusal = Some(Refusal::Table);
            return Ok(false);
        }
        let bytes = |elements: usize| elements.saturating_mul(size_of::<usize>());
        Ok(self.grow(bytes(now), bytes(desired), max.map(bytes)))
    }
}

impl Drop for Limiter {
    fn drop(&mut self) {
        self.context.memory.give_back(self.held);
    }
}
