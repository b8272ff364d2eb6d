//! Counts the calls in flight, turns new ones away when there is no room, and cancels them.

use std::collections::HashMap;
use std::sync::Mutex;

use rmcp::model::RequestId;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use tokio_util::task::task_tracker::TaskTrackerToken;

use super::identity::Identity;
use super::shares::{InFlight, Shares};
use crate::util::lock;
use crate::{Host, ServeConfig};

/// With less memory than this left, no guest could start.
const MIN_FREE_MEMORY: u64 = 1 << 20;

pub(super) struct Admission {
    host: Host,
    /// Has a token for each call that is running or waiting.
    in_flight: TaskTracker,
    /// The calls that another request can cancel.
    cancellable: Mutex<HashMap<CallKey, CancellationToken>>,
    pub(super) shares: Shares,
    pub(super) draining: CancellationToken,
}

/// Tells one call from all others, as a request to cancel it would.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct CallKey {
    pub(super) session: Option<String>,
    /// The client's `Mcp-Session-Id`, within which requests' ids are distinct.
    pub(super) client: String,
    pub(super) request: RequestId,
}

/// A call's place among those in flight, which it keeps until this is dropped.
pub(super) struct Admitted<'a> {
    admission: &'a Admission,
    key: Option<CallKey>,
    _in_share: Option<InFlight>,
    _token: TaskTrackerToken,
}

/// Why a call is turned away.
#[derive(Debug, thiserror::Error)]
pub(super) enum Busy {
    #[error("it is shutting down")]
    Draining,
    #[error("too many calls are waiting")]
    Queue,
    #[error("too many calls with this token are waiting")]
    Share,
    #[error("no place to run came free in time")]
    Late,
    #[error("its calls hold all the memory that they may")]
    Memory,
}

impl Admission {
    pub(super) fn new(host: Host) -> Self {
        Admission {
            shares: Shares::new(host.concurrency() as usize),
            host,
            in_flight: TaskTracker::new(),
            cancellable: Mutex::default(),
            draining: CancellationToken::new(),
        }
    }

    /// Admits a call. If it has a `key`, cancelling that key cancels `cancel`.
    pub(super) fn admit(
        &self,
        settings: &ServeConfig,
        rationed: Option<&Identity>,
        key: Option<CallKey>,
        cancel: &CancellationToken,
    ) -> Result<Admitted<'_>, Busy> {
        // The call is counted first, so that a shutdown either waits for it or turns it away.
        let token = self.in_flight.token();
        if self.draining.is_cancelled() {
            return Err(Busy::Draining);
        }
        let most = self.host.concurrency() as usize + settings.max_queue;
        let room = most.checked_sub(self.in_flight()).ok_or(Busy::Queue)?;
        if settings.memory.saturating_sub(self.host.usage().memory) < MIN_FREE_MEMORY {
            return Err(Busy::Memory);
        }
        let in_share = rationed
            .map(|identity| self.shares.admit(identity, room))
            .transpose()?;
        if let Some(key) = &key {
            lock(&self.cancellable).insert(key.clone(), cancel.clone());
        }
        Ok(Admitted {
            admission: self,
            key,
            _in_share: in_share,
            _token: token,
        })
    }

    pub(super) fn cancel(&self, key: &CallKey) {
        if let Some(cancel) = lock(&self.cancellable).remove(key) {
            cancel.cancel();
        }
    }

    pub(super) fn in_flight(&self) -> usize {
        self.in_flight.len()
    }

    /// Turns every later call away.
    pub(super) fn close(&self) {
        self.draining.cancel();
        self.in_flight.close();
    }

    /// Waits until the server is closed, and its last call has ended.
    pub(super) async fn idle(&self) {
        self.in_flight.wait().await;
    }
}

impl Drop for Admitted<'_> {
    fn drop(&mut self) {
        if let Some(key) = &self.key {
            lock(&self.admission.cancellable).remove(key);
        }
    }
}
