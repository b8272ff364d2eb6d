//! The memory that a call shares with the calls nested in it.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use witling_protocol::Size;

use crate::types::Limits;

/// Counts the bytes that a call and its nested calls hold between them.
///
/// Each package runs under its own grant, so a small caller must be able to call a package
/// that was granted more. The limit on the sum is therefore the largest of the limits on the
/// way from the outermost call to this one.
pub(crate) struct MemoryBudget {
    used: Arc<AtomicUsize>,
    largest: Limits,
}

impl MemoryBudget {
    pub(super) fn new(limits: Limits, parent: Option<&MemoryBudget>) -> Self {
        let Some(parent) = parent else {
            return MemoryBudget {
                used: Arc::default(),
                largest: limits,
            };
        };
        let largest = std::cmp::max_by_key(parent.largest, limits, Limits::memory_with_bridge);
        MemoryBudget {
            used: parent.used.clone(),
            largest,
        }
    }

    /// Counts `bytes` more, or gives the limit that they would pass.
    pub(crate) fn take(&self, bytes: usize) -> Result<(), Size> {
        let limit = self.largest.memory_with_bridge();
        let add = |used| Some(used + bytes).filter(|&used| used <= limit);
        self.used
            .fetch_update(Relaxed, Relaxed, add)
            .map(drop)
            .map_err(|_| self.largest.memory)
    }

    pub(crate) fn give_back(&self, bytes: usize) {
        self.used.fetch_sub(bytes, Relaxed);
    }
}
