//! What a server does to the state directory unasked.

use std::sync::Arc;
use std::time::{Duration, Instant};

use serde_json::json;
use tokio::time::sleep;

use super::State;
use crate::Session;
use crate::threads::unblock;

const MEASURE: Duration = Duration::from_secs(5);
const EXPIRE: Duration = Duration::from_secs(10 * 60);

/// Counts in what other processes have stored, in a twentieth of the time at most.
pub(super) async fn measure(state: Arc<State>) {
    loop {
        let (host, started) = (state.host.clone(), Instant::now());
        // If the directory cannot be read, `expire` says so.
        _ = unblock(move || host.0.storage.measure()).await;
        sleep(MEASURE.max(20 * started.elapsed())).await;
    }
}

pub(super) async fn expire(state: Arc<State>) {
    loop {
        match state.host.clear_expired().await {
            Ok(cleared) => {
                for name in cleared.iter().filter_map(Session::name) {
                    state.note("expired", json!({"session": name}));
                }
            }
            Err(error) => state.note("expiry-failed", json!({"message": error.to_string()})),
        }
        sleep(EXPIRE).await;
    }
}
