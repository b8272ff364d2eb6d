//! The queue in front of the pool, which itself fails when it is full.
//!
//! A call holds its instance while it waits for the gateway, so a pool full of
//! callers would starve their callees for ever. Each depth of nesting therefore
//! has a share of its own. A call only ever waits for deeper ones, and the
//! deepest wait for none, so there can be no cycle. That also holds for a call that makes
//! several at once: each of those ends without the others.
//!
//! A gateway may also load a package, and loading can run a guest. Those guests have
//! a share of their own too. They have no gateway, so they never wait for anything.

use tokio::sync::{Semaphore, SemaphorePermit};
use wasmtime::component::Component;
use wasmtime::ensure;
use wasmtime::error::Context;

use crate::types::Limits;

/// The memories, and the tables, of an adapted module: the guest's, the bridge's,
/// and the heap for exceptions or the table that links the imports.
pub(super) const SLOTS_PER_UNIT: u32 = 3;

const MAX_WEIGHT: u32 = 16;

/// How much of the pool an instance takes, in adapted modules.
#[derive(Clone, Copy)]
pub(crate) struct Weight(u32);

impl Weight {
    /// The interpreters import their memories, so Wasmtime cannot say what they need. This one has
    /// a memory and two tables.
    pub(crate) const JAVASCRIPT: Self = Weight(1);
    /// This one has two memories and four tables.
    pub(crate) const PYTHON: Self = Weight(2);

    pub(crate) fn units(self) -> u32 {
        self.0
    }

    pub(crate) fn of(component: &Component) -> wasmtime::Result<Self> {
        let needs = component
            .resources_required()
            .context("the component imports a core module")?;
        let slots = MAX_WEIGHT * SLOTS_PER_UNIT;
        // One memory slot is kept for the GC heap.
        for (count, what, limit) in [
            (needs.num_memories, "memories", slots - 1),
            (needs.num_tables, "tables", slots),
        ] {
            ensure!(
                count <= limit,
                "an instance needs {count} {what}; the limit is {limit}"
            );
        }
        let most = (needs.num_memories + 1).max(needs.num_tables);
        Ok(Weight(most.div_ceil(SLOTS_PER_UNIT)))
    }
}

pub(crate) struct Queue {
    /// The share of the calls at each depth of nesting.
    shares: [Share; Limits::DEPTH + 1],
    /// The share of the guests that run while a package loads.
    loading: Share,
}

struct Share {
    free: Semaphore,
    size: u32,
}

impl Queue {
    pub(crate) fn new(concurrency: u32) -> Self {
        let shares = std::array::from_fn(|depth| {
            Share::new(match depth {
                0 => concurrency,
                _ => (concurrency >> (depth + 1)).max(MAX_WEIGHT),
            })
        });
        Queue {
            shares,
            loading: Share::new(MAX_WEIGHT),
        }
    }

    pub(crate) fn concurrency(&self) -> u32 {
        self.shares[0].size
    }

    /// The units that the pool needs for no admitted call to find it full.
    pub(crate) fn capacity(&self) -> u32 {
        let shares = self.shares.iter().chain([&self.loading]);
        shares.map(|share| share.size.max(MAX_WEIGHT)).sum()
    }

    /// Waits for room for a call that is nested `depth` deep.
    pub(crate) async fn admit(&self, weight: Weight, depth: usize) -> SemaphorePermit<'_> {
        match depth {
            0 => self.shares[0].take(weight).await,
            _ => self.take_or_borrow(&self.shares[depth], weight).await,
        }
    }

    /// Waits for room for a guest that runs while a package loads.
    pub(crate) async fn admit_for_loading(&self, weight: Weight) -> SemaphorePermit<'_> {
        self.take_or_borrow(&self.loading, weight).await
    }

    /// Takes room in `share`, or else at the top level while that is mostly idle. No user's share counts
    /// what is borrowed, so borrowing must leave room for everyone.
    async fn take_or_borrow<'a>(&'a self, share: &'a Share, weight: Weight) -> SemaphorePermit<'a> {
        let top = &self.shares[0];
        let can_lend = top.free.available_permits() > (top.size - top.size / 4) as usize;
        tokio::select! {
            biased;
            permit = share.take(weight) => permit,
            permit = top.take(weight), if can_lend => permit,
        }
    }
}

impl Share {
    fn new(size: u32) -> Self {
        Share {
            free: Semaphore::new(size as usize),
            size,
        }
    }

    /// A call that is heavier than the whole share runs alone in it.
    async fn take(&self, weight: Weight) -> SemaphorePermit<'_> {
        let permit = self.free.acquire_many(weight.0.min(self.size)).await;
        permit.expect("the semaphore is never closed")
    }
}
