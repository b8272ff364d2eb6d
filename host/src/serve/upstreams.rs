//! Keeps the catalog's upstream servers listed.

use std::sync::{Arc, Weak};
use std::time::Duration;

use serde_json::json;

use super::State;
use crate::Error;
use crate::gateway::Link;

const RELIST: Duration = Duration::from_secs(15);
const FIRST_PAUSE: Duration = Duration::from_secs(2);

/// Lists an upstream's tools now and then, for as long as it is configured.
pub(super) async fn watch(state: Arc<State>, link: Weak<Link>) {
    let mut pause = FIRST_PAUSE;
    while let Some(link) = link.upgrade() {
        let (name, listed) = (link.upstream.name(), link.tools().await);
        let error = listed.as_ref().err().map(Error::to_string);
        let mut is_news = false;
        state.change(|catalog| {
            let remote = catalog.upstreams.get_mut(name);
            if let Some(remote) = remote.filter(|remote| Arc::ptr_eq(&remote.link, &link)) {
                is_news = remote.tools.is_none() || remote.error != error;
                remote.tools = Some(listed.ok().or(remote.tools.take()).unwrap_or_default());
                remote.error = error.clone();
            }
        });
        match &error {
            _ if !is_news => {}
            None => state.note("upstream-ready", json!({"upstream": name})),
            Some(message) => {
                state.note("upstream-failed", json!({"upstream": name, "message": message}))
            }
        }
        drop(link);
        tokio::time::sleep(if error.is_some() { pause } else { RELIST }).await;
        pause = if error.is_some() { RELIST.min(2 * pause) } else { FIRST_PAUSE };
    }
}
