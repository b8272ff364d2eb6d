//! What a server does to the state directory unasked.

use std::time::{Duration, Instant};

use serde_json::json;
use tokio::time::sleep;

use super::log::Log;
use crate::{Host, Session};

const RECOUNT: Duration = Duration::from_secs(5);
const EXPIRE: Duration = Duration::from_secs(10 * 60);

/// Counts in what other processes have stored, in a twentieth of the time at most.
pub(super) async fn recount(host: Host) {
    loop {
        let started = Instant::now();
        // If the directory cannot be read, `expire` tells the operator.
        if let Err(error) = host.recount().await {
            tracing::debug!(%error, "the sessions could not be counted");
        }
        sleep(RECOUNT.max(20 * started.elapsed())).await;
    }
}

pub(super) async fn expire(host: Host, log: Log) {
    loop {
        match host.clear_expired().await {
            Ok(cleared) => {
                for name in cleared.iter().filter_map(Session::name) {
                    log.event("expired", json!({"session": name}));
                }
            }
            Err(error) => log.event("expiry-failed", json!({"message": error.to_string()})),
        }
        sleep(EXPIRE).await;
    }
}
