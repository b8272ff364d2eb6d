//! The queue in front of the pool, which itself fails when it is full.
//!
//! A call holds its instance while it waits for the gateway, so a pool full of
//! callers would starve their callees for ever. Each depth of nesting therefore
//! has a share of its own. A call only ever waits for deeper ones, and the
//! deepest wait for none, so there can be no cycle.

use tokio::sync::{Semaphore, SemaphorePermit};
use wasmtime::component::Component;

use crate::limits;

/// The memories, and the tables, of an adapted module: the guest's, the bridge's,
/// and the heap for exceptions or the table that links the imports.
pub(super) const SLOTS_PER_UNIT: u32 = 3;

const MAX_WEIGHT: u32 = 16;

/// How much of the pool an instance takes, in adapted modules.
#[derive(Clone, Copy)]
pub(crate) struct Weight(u32);

impl Weight {
    pub(crate) fn of(component: &Component) -> Result<Self, String> {
        let needs = component.resources_required().ok_or("the component imports a core module")?;
        let slots = MAX_WEIGHT * SLOTS_PER_UNIT;
        // One memory slot is kept for the GC heap.
        for (count, what, limit) in
            [(needs.num_memories, "memories", slots - 1), (needs.num_tables, "tables", slots)]
        {
            if count > limit {
                return Err(format!("an instance needs {count} {what}; the limit is {limit}"));
            }
        }
        let most = (needs.num_memories + 1).max(needs.num_tables);
        Ok(Weight(most.div_ceil(SLOTS_PER_UNIT)))
    }
}

pub(crate) struct Queue {
    /// By depth.
    shares: [Share; limits::DEPTH + 1],
}

struct Share {
    free: Semaphore,
    size: u32,
}

impl Queue {
    pub(crate) fn new(concurrency: u32) -> Self {
        let shares = std::array::from_fn(|depth| {
            let size = match depth {
                0 => concurrency,
                _ => (concurrency >> (depth + 1)).max(MAX_WEIGHT),
            };
            let free = Semaphore::new(size as usize);
            Share { free, size }
        });
        Queue { shares }
    }

    pub(crate) fn concurrency(&self) -> usize {
        self.shares[0].size as usize
    }

    /// The units that the pool needs for no admitted call to find it full.
    pub(crate) fn capacity(&self) -> u32 {
        let shares = self.shares.iter();
        shares.map(|share| share.size.max(MAX_WEIGHT)).sum()
    }

    /// Waits for room. A nested call also takes that of the top level, if that
    /// comes first.
    pub(crate) async fn admit(&self, weight: Weight, depth: usize) -> SemaphorePermit<'_> {
        let top = self.shares[0].take(weight);
        if depth == 0 {
            return top.await;
        }
        tokio::select! {
            biased;
            permit = self.shares[depth].take(weight) => permit,
            permit = top => permit,
        }
    }
}

impl Share {
    /// A call that is heavier than the whole share runs alone in it.
    async fn take(&self, weight: Weight) -> SemaphorePermit<'_> {
        let permit = self.free.acquire_many(weight.0.min(self.size)).await;
        permit.expect("the semaphore is never closed")
    }
}
