//! What a server does to the state directory unasked.

use std::pin::pin;
use std::time::{Duration, Instant};

use serde_json::json;
use tokio::time::{sleep, timeout};

use super::health::{Fault, Health, caught};
use super::log::Log;
use crate::{Host, Session};

const RECOUNT: Duration = Duration::from_secs(5);
const EXPIRE: Duration = Duration::from_secs(10 * 60);
const PROBE: Duration = Duration::from_secs(2);
const PROBE_PATIENCE: Duration = Duration::from_secs(5);

/// Counts in what other processes have stored, in a twentieth of the time at most.
pub(super) async fn recount(host: Host, health: Health) {
    loop {
        let started = Instant::now();
        let round = async {
            // If the directory cannot be read, `expire` tells the operator.
            if let Err(error) = host.recount().await {
                tracing::debug!(%error, "the sessions could not be counted");
            }
        };
        if health.supervise(Fault::Recount, round).await {
            // A round that stalled says nothing of how long the next will take.
            sleep((20 * started.elapsed()).clamp(RECOUNT, EXPIRE)).await;
        }
    }
}

pub(super) async fn expire(host: Host, log: Log, health: Health) {
    loop {
        let round = async {
            match host.clear_expired().await {
                Ok(cleared) => {
                    for name in cleared.iter().filter_map(Session::name) {
                        log.event("expired", json!({"session": name}));
                    }
                }
                Err(error) => log.event("expiry-failed", json!({"message": error.to_string()})),
            }
        };
        if health.supervise(Fault::Expiry, round).await {
            sleep(EXPIRE).await;
        }
    }
}

/// Keeps checking that the state directory can be used, and calls `checked` after each check. One
/// that stalls is waited for, so that it costs a single thread.
pub(super) async fn probe(host: Host, health: Health, mut checked: impl FnMut()) {
    loop {
        let mut check = pin!(caught(host.check_state()));
        let result = match timeout(PROBE_PATIENCE, &mut check).await {
            Ok(result) => result,
            Err(_) => {
                let late = format!("it has not answered for {} s", PROBE_PATIENCE.as_secs());
                health.report(Fault::State, Err(late));
                checked();
                check.await
            }
        };
        let result = result.and_then(|result| result.map_err(|error| error.to_string()));
        health.report(Fault::State, result);
        checked();
        sleep(PROBE).await;
    }
}
