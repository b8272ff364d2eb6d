//! A part of the host's memory.

use std::fmt;
use std::sync::Arc;

use super::{Error, Total};

/// A guest must leave this many times its own size free, and a buffer this many. Buffers are
/// cheaper for a client to pile up, and an ordinary one is far smaller than a guest.
const GUEST_LEAVES: u64 = 4;
const BUFFER_LEAVES: u64 = 64;

/// Bytes that count against a host's [total of memory](crate::Totals::memory) until this is
/// dropped. [`Host::reserve`](crate::Host::reserve) makes one.
///
/// The larger a reservation is, the more of the total it must leave free, up to an eighth.
/// Small calls therefore still run when large ones have taken all that they can.
///
/// ```
/// use witling::{Host, Totals};
///
/// let host = Host::builder().concurrency(1).build()?;
/// let mut totals = Totals::default();
/// totals.memory = Some(8 << 20);
/// host.set_totals(totals);
///
/// let mut large = host.reserve(7 << 20)?;
/// assert!(large.grow(1024).is_err());
/// assert!(host.reserve(1024).is_ok());
/// # Ok::<(), witling::Error>(())
/// ```
#[must_use = "the bytes are given back when this is dropped"]
pub struct Reservation {
    total: Arc<Total>,
    bytes: usize,
    leaves: u64,
}

impl Reservation {
    /// An empty reservation for the host's own buffers.
    pub(crate) fn new(total: &Arc<Total>) -> Self {
        Reservation {
            total: total.clone(),
            bytes: 0,
            leaves: BUFFER_LEAVES,
        }
    }

    /// An empty reservation for a guest's memories. The more `neighbours` are running in its
    /// session, the more it must leave, so that a session whose calls pile up leaves room for others.
    pub(crate) fn for_guest(total: &Arc<Total>, neighbours: usize) -> Self {
        let mut reservation = Self::new(total);
        reservation.leaves = GUEST_LEAVES + neighbours as u64;
        reservation
    }

    /// The most that a large reservation could get now.
    pub(crate) fn available(total: &Total) -> u64 {
        total.room().saturating_sub(most_spared(total))
    }

    /// Reserves `bytes` more.
    ///
    /// # Errors
    ///
    /// Fails with [`Error::Busy`] if there is no room, and then holds what it held before.
    pub fn grow(&mut self, bytes: usize) -> Result<(), Error> {
        self.resize(self.bytes.saturating_add(bytes))
    }

    /// Reserves more or gives some back, so as to hold `bytes`.
    ///
    /// # Errors
    ///
    /// Fails as [`grow`](Self::grow) does.
    pub fn resize(&mut self, bytes: usize) -> Result<(), Error> {
        if bytes < self.bytes {
            self.total.subtract((self.bytes - bytes) as u64);
        } else if bytes > self.bytes {
            let spare = (bytes as u64).saturating_mul(self.leaves);
            let spare = spare.min(most_spared(&self.total));
            if !self.total.take((bytes - self.bytes) as u64, spare) {
                return Err(Error::Busy);
            }
        }
        self.bytes = bytes;
        Ok(())
    }
}

fn most_spared(total: &Total) -> u64 {
    total.limit().map_or(0, |limit| limit / 8)
}

impl Drop for Reservation {
    fn drop(&mut self) {
        _ = self.resize(0);
    }
}

impl fmt::Debug for Reservation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Reservation").field(&self.bytes).finish()
    }
}
