//! The parts of a server that its requests need.

use std::sync::Arc;

use serde_json::json;

use super::admission::Admission;
use super::catalog::SharedCatalog;
use super::cursors::Cursors;
use super::health::Health;
use super::log::Log;
use super::metrics::Metrics;
use super::records::Records;
use super::resources::Walk;
use super::telemetry::Telemetry;
use super::versions::Versions;
use crate::{Host, Session};

/// Each part has one job, and knows nothing of the others. A background task takes only the
/// parts that it uses.
pub(super) struct State {
    pub(super) host: Host,
    /// The session of a client that names none.
    pub(super) session: Session,
    pub(super) catalog: Arc<SharedCatalog>,
    pub(super) versions: Versions,
    pub(super) admission: Admission,
    pub(super) records: Records,
    pub(super) metrics: Metrics,
    pub(super) log: Log,
    pub(super) health: Health,
    pub(super) telemetry: Option<Telemetry>,
    pub(super) resource_cursors: Cursors<Walk>,
    pub(super) session_cursors: Cursors<std::vec::IntoIter<Session>>,
}

impl State {
    pub(super) fn new(host: Host, session: Session, log: Log) -> Self {
        State {
            session,
            catalog: Arc::new(SharedCatalog::new(log.clone())),
            versions: Versions::new(host.clone()),
            admission: Admission::new(host.clone()),
            records: Records::default(),
            metrics: Metrics::new(),
            health: Health::new(log.clone()),
            telemetry: Telemetry::from_env(&host, &log),
            resource_cursors: Cursors::new(host.clone()),
            session_cursors: Cursors::new(host.clone()),
            host,
            log,
        }
    }

    /// What a client is told when `what` does not fit in the total of memory.
    pub(super) fn no_memory_for(&self, what: &str) -> String {
        self.metrics.count_busy();
        format!("the server is busy: it has no memory for {what}; try again shortly")
    }

    /// Waits briefly for the last spans and lines to be taken.
    pub(super) async fn flush(&self) {
        if let Some(telemetry) = &self.telemetry {
            telemetry.flush().await;
        }
        self.log.flush().await;
    }

    /// Starts to shut down.
    pub(super) fn drain(&self) {
        self.log
            .event("draining", json!({"calls": self.admission.in_flight()}));
        self.admission.close();
    }
}
