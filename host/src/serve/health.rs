//! What is wrong with the server itself, as `/readyz` reports it.

use std::collections::BTreeSet;
use std::panic::AssertUnwindSafe;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::FutureExt;
use serde_json::json;

use super::log::Log;
use crate::util::lock;

/// How long a task that panicked waits before it tries again.
const PAUSE: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, thiserror::Error)]
pub(super) enum Fault {
    /// Tokens and grants that were withdrawn might still be in force, so nothing is served.
    #[error("the configuration is not being followed")]
    Reloader,
    #[error("the state directory cannot be used")]
    State,
    #[error("the sessions are not being counted")]
    Recount,
    #[error("the sessions are not being expired")]
    Expiry,
}

/// The faults that the server has now. Clones are cheap, and share them.
#[derive(Clone)]
pub(super) struct Health {
    faults: Arc<Mutex<BTreeSet<Fault>>>,
    log: Log,
}

impl Health {
    pub(super) fn new(log: Log) -> Self {
        Health {
            faults: Arc::default(),
            log,
        }
    }

    pub(super) fn worst(&self) -> Option<Fault> {
        lock(&self.faults).first().copied()
    }

    /// Why requests must be refused, if they must.
    pub(super) fn closed(&self) -> Option<String> {
        let fault = self.worst().filter(|&fault| fault == Fault::Reloader)?;
        Some(format!(
            "the server is not serving: {fault}; its log says why"
        ))
    }

    /// Sets or clears a fault, and logs that if it is news.
    pub(super) fn report(&self, fault: Fault, result: Result<(), String>) {
        let mut faults = lock(&self.faults);
        let what = fault.to_string();
        match result {
            Err(message) if faults.insert(fault) => {
                self.log
                    .event("unready", json!({"fault": what, "message": message}));
            }
            Ok(()) if faults.remove(&fault) => self.log.event("recovered", json!({"fault": what})),
            _ => {}
        }
    }

    /// Runs one round of a background task. A panic gives the server `fault`, which stays until a
    /// later round ends well. Says whether this one did.
    pub(super) async fn supervise(&self, fault: Fault, round: impl Future<Output = ()>) -> bool {
        let result = caught(round).await;
        let is_well = result.is_ok();
        self.report(fault, result);
        if !is_well {
            tokio::time::sleep(PAUSE).await;
        }
        is_well
    }
}

/// The output of `work`, or what it said when it panicked.
pub(super) async fn caught<T>(work: impl Future<Output = T>) -> Result<T, String> {
    AssertUnwindSafe(work)
        .catch_unwind()
        .await
        .map_err(|panic| {
            let text = panic.downcast_ref::<String>().map(String::as_str);
            let text = text.or_else(|| panic.downcast_ref::<&str>().copied());
            format!("it panicked: {}", text.unwrap_or("there was no message"))
        })
}
