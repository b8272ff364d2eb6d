//! One limit over all the memories and tables of a call.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use wasmtime::{ResourceLimiter, Result};

use crate::limits::{BRIDGE_MEMORY, MEMORY, TABLE_ELEMENTS};
use crate::total::Total;

/// The bytes held by a call and by those nested in it.
#[derive(Clone, Default)]
pub(crate) struct MemoryBudget(Arc<AtomicUsize>);

/// One instance's part of a budget, given back when the instance ends.
///
/// Growth that we allowed and that then failed is not refunded. Wasmtime also
/// reports failures that it never asked about, so a guest could be refunded for
/// memory that it holds.
pub(super) struct Limiter {
    budget: MemoryBudget,
    host: Arc<Total>,
    held: usize,
    refusal: Option<&'static str>,
}

impl Limiter {
    pub(super) fn new(budget: MemoryBudget, host: Arc<Total>) -> Self {
        Limiter { budget, host, held: 0, refusal: None }
    }

    /// Which limit the guest has run into, if any.
    pub(super) fn refusal(&self) -> Option<&'static str> {
        self.refusal
    }

    fn grow(&mut self, current: usize, desired: usize, maximum: Option<usize>) -> bool {
        // We cannot tell a bridge's memory from a guest's. Holding each to the
        // limit at least keeps the usual guest, with one, out of the allowance.
        if desired > MEMORY {
            return self.refuse();
        }
        if maximum.is_some_and(|maximum| desired > maximum) {
            return false;
        }
        let more = desired - current;
        let add = |total| Some(total + more).filter(|&total| total <= MEMORY + BRIDGE_MEMORY);
        if self.budget.0.fetch_update(Relaxed, Relaxed, add).is_err() {
            return self.refuse();
        }
        if !self.host.take(more as u64) {
            self.budget.0.fetch_sub(more, Relaxed);
            self.refusal = Some("the host is busy: its calls hold all the memory that they may");
            return false;
        }
        self.held += more;
        true
    }

    fn refuse(&mut self) -> bool {
        self.refusal = Some("the call was refused memory beyond its limit of 512 MiB");
        false
    }
}

impl ResourceLimiter for Limiter {
    fn memory_growing(&mut self, now: usize, desired: usize, max: Option<usize>) -> Result<bool> {
        Ok(self.grow(now, desired, max))
    }

    fn table_growing(&mut self, now: usize, desired: usize, max: Option<usize>) -> Result<bool> {
        if desired > TABLE_ELEMENTS {
            self.refusal = Some("a table was refused growth beyond its limit of 1000000 elements");
            return Ok(false);
        }
        let bytes = |elements: usize| elements.saturating_mul(size_of::<usize>());
        Ok(self.grow(bytes(now), bytes(desired), max.map(bytes)))
    }
}

impl Drop for Limiter {
    fn drop(&mut self) {
        self.budget.0.fetch_sub(self.held, Relaxed);
        self.host.subtract(self.held as u64);
    }
}
