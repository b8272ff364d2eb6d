//! Keeps an upstream server's list of tools fresh.

use std::sync::Arc;
use std::time::Duration;

use serde_json::json;

use super::catalog::SharedCatalog;
use super::health::caught;
use super::log::Log;
use crate::Connection;

const RELIST: Duration = Duration::from_secs(15);
const FIRST_PAUSE: Duration = Duration::from_secs(2);

/// Lists the server's tools now and then, until the task is stopped.
pub(super) async fn watch(connection: Connection, catalog: Arc<SharedCatalog>, log: Log) {
    let name = connection.upstream().name();
    let mut pause = FIRST_PAUSE;
    let mut previous = None;
    loop {
        let result = caught(connection.refresh()).await;
        let result = result.and_then(|listed| listed.map_err(|error| error.to_string()));
        // This also drops the gateways that have its earlier list.
        catalog.change(|catalog| {
            let entry = catalog.upstreams.get_mut(name);
            if let Some(entry) =
                entry.filter(|entry| entry.connection.upstream() == connection.upstream())
            {
                entry.connecting = false;
                entry.error = result.clone().err();
            }
        });
        if previous.as_ref() != Some(&result) {
            match &result {
                Ok(()) => log.event("upstream-ready", json!({"upstream": name})),
                Err(message) => log.event(
                    "upstream-failed",
                    json!({"upstream": name, "message": message}),
                ),
            }
        }
        if result.is_ok() {
            tokio::time::sleep(RELIST).await;
            pause = FIRST_PAUSE;
        } else {
            tokio::time::sleep(pause).await;
            pause = RELIST.min(2 * pause);
        }
        previous = Some(result);
    }
}
