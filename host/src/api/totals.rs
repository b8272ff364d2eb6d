//! What all of a host's calls and sessions use between them, and the limits on that.

use super::Host;
use crate::types::{Error, Reservation};
use crate::util::unblock;

/// Limits on all of a host's calls and sessions together. There are none by default.
///
/// At a limit, whatever needs more fails with a message that says that the host is busy.
///
/// ```
/// use witling::{Host, Totals};
///
/// let host = Host::builder().concurrency(1).build()?;
/// let mut totals = Totals::default();
/// totals.memory = Some(4 << 30);
/// host.set_totals(totals);
/// assert_eq!(host.usage().memory, 0);
/// # Ok::<(), witling::Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Totals {
    /// The bytes of memory that calls may hold: their guests, what the host holds for them, and
    /// every [`Reservation`].
    pub memory: Option<u64>,
    /// The bytes that all volumes may hold.
    pub disk: Option<u64>,
    /// How many named sessions there may be.
    pub sessions: Option<u64>,
}

/// How much of each of its [`Totals`] a host is using.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct HostUsage {
    /// The bytes of memory that calls and reservations hold.
    pub memory: u64,
    /// The bytes that all volumes hold.
    pub disk: u64,
    /// How many named sessions there are.
    pub sessions: u64,
}

impl Host {
    /// Sets the limits on all calls and sessions together, from now on.
    pub fn set_totals(&self, totals: Totals) {
        let runtime = self.runtime();
        runtime.memory.limit_to(totals.memory);
        runtime.storage.disk.limit_to(totals.disk);
        runtime.storage.sessions.limit_to(totals.sessions);
    }

    /// What the host is using now. The disk and the sessions are as [`recount`](Self::recount)
    /// last found them, plus this host's own changes since.
    pub fn usage(&self) -> HostUsage {
        let runtime = self.runtime();
        HostUsage {
            memory: runtime.memory.used(),
            disk: runtime.storage.disk.used(),
            sessions: runtime.storage.sessions.used(),
        }
    }

    /// Counts `bytes` of the embedder's own against the total of memory, such as a request that
    /// has not become a call yet.
    ///
    /// # Errors
    ///
    /// Fails with [`Error::Busy`] if there is no room.
    pub fn reserve(&self, bytes: usize) -> Result<Reservation, Error> {
        let mut reservation = Reservation::new(&self.runtime().memory);
        reservation.grow(bytes).map(|()| reservation)
    }

    /// Counts the sessions in the state directory and what they hold, including whatever other
    /// processes have stored.
    ///
    /// # Errors
    ///
    /// Fails if the state directory cannot be read.
    pub async fn recount(&self) -> Result<(), Error> {
        let storage = self.runtime().storage.clone();
        unblock(move || storage.measure().map_err(|cause| storage.error(cause))).await
    }
}
