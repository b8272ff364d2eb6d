//! What one call may still write.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::ledger::{ENTRY, no_space};

/// Deleting gives nothing back: this bounds the work that a call makes the disk
/// do, where the quota bounds the space.
pub(crate) struct Budget {
    bytes: AtomicU64,
    /// Counted apart, so that a call can write one file of its whole budget.
    entries: AtomicU64,
    /// That of the call that this one is nested in, which pays as well.
    outer: Option<Arc<Budget>>,
}

impl Budget {
    pub(crate) fn new(bytes: u64, outer: Option<Arc<Budget>>) -> Self {
        Budget {
            bytes: bytes.into(),
            entries: bytes.div_ceil(ENTRY).into(),
            outer,
        }
    }

    pub(super) fn spend_bytes(&self, bytes: u64) -> io::Result<()> {
        self.spend(|budget| &budget.bytes, bytes)
    }

    pub(super) fn spend_entry(&self) -> io::Result<()> {
        self.spend(|budget| &budget.entries, 1)
    }

    fn spend(&self, account: fn(&Budget) -> &AtomicU64, amount: u64) -> io::Result<()> {
        let spent = account(self).fetch_update(Relaxed, Relaxed, |left| left.checked_sub(amount));
        spent.map_err(|_| no_space())?;
        let outer = self.outer.as_ref();
        let paid = outer.map_or(Ok(()), |outer| outer.spend(account, amount));
        paid.inspect_err(|_| _ = account(self).fetch_add(amount, Relaxed))
    }
}
