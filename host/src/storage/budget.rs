//! What one call may still write.

use std::io;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use super::ledger::{ENTRY, no_space};

/// Deleting gives nothing back: this bounds the work that a call makes the disk
/// do, where the quota bounds the space.
pub(crate) struct WriteBudget {
    bytes: AtomicU64,
    /// Counted apart, so that a call can write one file of its whole budget.
    entries: AtomicU64,
    /// That of the call that this one is nested in, which pays as well.
    outer: Option<Arc<WriteBudget>>,
    refusal: OnceLock<&'static str>,
}

impl WriteBudget {
    pub(crate) fn new(bytes: u64, outer: Option<Arc<WriteBudget>>) -> Self {
        WriteBudget {
            bytes: bytes.into(),
            entries: bytes.div_ceil(ENTRY).into(),
            outer,
            refusal: OnceLock::new(),
        }
    }

    /// Why a write was first refused. A guest learns only that there was no space,
    /// and its C library may not even pass that on.
    pub(crate) fn refusal(&self) -> Option<&'static str> {
        self.refusal.get().copied()
    }

    pub(super) fn refuse(&self, why: &'static str) -> io::Error {
        _ = self.refusal.set(why);
        no_space()
    }

    pub(super) fn spend_bytes(&self, bytes: u64) -> io::Result<()> {
        self.spend(|budget| &budget.bytes, bytes)
    }

    pub(super) fn spend_entry(&self) -> io::Result<()> {
        self.spend(|budget| &budget.entries, 1)
    }

    fn spend(&self, account: Account, amount: u64) -> io::Result<()> {
        if !self.take(account, amount) {
            return Err(self.refuse("the call's write budget is spent"));
        }
        Ok(())
    }

    fn take(&self, account: Account, amount: u64) -> bool {
        let taken = account(self).fetch_update(Relaxed, Relaxed, |left| left.checked_sub(amount));
        let paid = taken.is_ok() && self.outer.iter().all(|outer| outer.take(account, amount));
        if taken.is_ok() && !paid {
            account(self).fetch_add(amount, Relaxed);
        }
        paid
    }
}

type Account = fn(&WriteBudget) -> &AtomicU64;
