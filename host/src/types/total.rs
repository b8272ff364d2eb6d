//! How much of something all of a host's calls or sessions have between them.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// Counts one resource, such as the memory of all running calls, against an optional limit.
pub(crate) struct Total {
    used: AtomicU64,
    limit: AtomicU64,
}

impl Default for Total {
    fn default() -> Self {
        Total {
            used: 0.into(),
            limit: u64::MAX.into(),
        }
    }
}

impl Total {
    pub(crate) fn used(&self) -> u64 {
        self.used.load(Relaxed)
    }

    pub(crate) fn room(&self) -> u64 {
        self.limit.load(Relaxed).saturating_sub(self.used())
    }

    pub(crate) fn limit(&self) -> Option<u64> {
        Some(self.limit.load(Relaxed)).filter(|&limit| limit != u64::MAX)
    }

    pub(crate) fn limit_to(&self, limit: Option<u64>) {
        self.limit.store(limit.unwrap_or(u64::MAX), Relaxed);
    }

    pub(crate) fn set(&self, used: u64) {
        self.used.store(used, Relaxed);
    }

    /// Adds `amount` if that leaves at least `spare` of the limit unused.
    pub(crate) fn take(&self, amount: u64, spare: u64) -> bool {
        let limit = self.limit.load(Relaxed).saturating_sub(spare);
        self.update(|used| used.checked_add(amount).filter(|&used| used <= limit))
    }

    pub(crate) fn add(&self, amount: u64) {
        self.update(|used| Some(used.saturating_add(amount)));
    }

    pub(crate) fn subtract(&self, amount: u64) {
        self.update(|used| Some(used.saturating_sub(amount)));
    }

    fn update(&self, change: impl FnMut(u64) -> Option<u64>) -> bool {
        self.used.fetch_update(Relaxed, Relaxed, change).is_ok()
    }
}
