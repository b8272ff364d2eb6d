//! The time by which a call must have ended.

use std::time::Duration;

use futures_util::TryFutureExt;
use tokio::time::{Instant, timeout_at};

use crate::types::{Crash, CrashKind};

/// When a call must have ended. As an error, it stops the guest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, thiserror::Error)]
#[error("the call did not finish within its {} s", allowed.as_secs_f64())]
pub(crate) struct Deadline {
    at: Instant,
    allowed: Duration,
}

impl Deadline {
    pub(super) fn after(allowed: Duration) -> Self {
        Deadline {
            at: Instant::now() + allowed,
            allowed,
        }
    }

    /// Drops `work` at the deadline. An `async fn` would hold `work` twice, and a call's future is large.
    pub(crate) fn bound<F: Future>(self, work: F) -> impl Future<Output = Result<F::Output, Self>> {
        timeout_at(self.at, work).map_err(move |_| self)
    }

    /// A deadline that leaves a caller the time to report on what missed it.
    pub(crate) fn a_little_sooner(self) -> Self {
        let margin =
            (self.at.saturating_duration_since(Instant::now()) / 4).min(Duration::from_millis(500));
        Deadline {
            at: self.at - margin,
            ..self
        }
    }

    pub(crate) fn at(self) -> Instant {
        self.at
    }

    pub(crate) fn check(self) -> Result<(), Self> {
        if Instant::now() < self.at {
            Ok(())
        } else {
            Err(self)
        }
    }
}

impl From<Deadline> for Crash {
    fn from(deadline: Deadline) -> Self {
        Crash::new(CrashKind::Timeout, deadline.to_string())
    }
}
