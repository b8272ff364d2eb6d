//! The server's log, which has a line of JSON for each event.

use std::sync::Arc;
use std::time::SystemTime;

use serde::Serialize;
use serde_json::json;

use crate::Error;
use crate::util::milliseconds;

/// Hands lines to the embedder. Clones are cheap.
#[derive(Clone)]
pub(super) struct Log(Arc<dyn Fn(&str) + Send + Sync>);

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Line<'a, T> {
    time_ms: u64,
    event: &'a str,
    #[serde(flatten)]
    details: T,
}

impl Log {
    pub(super) fn new(write: impl Fn(&str) + Send + Sync + 'static) -> Self {
        Log(Arc::new(write))
    }

    pub(super) fn event(&self, event: &str, details: impl Serialize) {
        let time_ms = milliseconds(SystemTime::now());
        if let Ok(line) = serde_json::to_string(&Line {
            time_ms,
            event,
            details,
        }) {
            (self.0)(&line);
        }
    }

    /// What a client is told of `error`. Where the host keeps things goes only to the log.
    pub(super) fn explain(&self, error: &Error) -> String {
        let Error::State { .. } = error else {
            return error.to_string();
        };
        self.event("state-failed", json!({"message": error.to_string()}));
        "the server cannot use its state directory; its log says why".into()
    }
}
