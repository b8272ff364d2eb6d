//! Keeps a call's files from stalling the threads that answer requests and keep deadlines.
//!
//! Handing each operation on a file to another thread would make small ones many times slower.
//! So the whole call is polled on its session's threads, where it may block, and the task that
//! awaits the call keeps its deadline. A guest with no files stays where it is.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use tokio::time::{sleep, timeout_at};
use tracing::Instrument;

use super::Program;
use crate::context::CallContext;
use crate::storage::{BRIEF, Purpose, SessionFiles};
use crate::types::{Crash, Level, Report};
use crate::util::BoxFuture;

/// A call that is not stalled notices its own deadline, and can say more about it.
const GRACE: Duration = Duration::from_secs(1);
/// A call with no files that ends sooner than this never opens its session.
const SHORT_CALL: Duration = Duration::from_millis(10);

/// How one call is kept apart from the state directory.
pub(crate) struct Isolation {
    context: Arc<CallContext>,
    session: Arc<SessionFiles>,
    touches_files: bool,
}

impl Isolation {
    /// There is none unless the call asked for it, and has a use for it.
    pub(crate) fn of(program: &Program, context: &Arc<CallContext>) -> Option<Self> {
        let session = context
            .session
            .as_ref()
            .filter(|_| context.isolates_files)?;
        let touches_files = program.uses_files || context.grant.folders().next().is_some();
        (touches_files || session.name().is_some()).then(|| Isolation {
            context: context.clone(),
            session: session.clone(),
            touches_files,
        })
    }

    pub(crate) async fn run(self, call: BoxFuture<'static, Report>) -> Report {
        if self.touches_files {
            return Box::pin(self.on_session_threads(call)).await;
        }
        self.session.keep_alive();
        tokio::select! {
            biased;
            report = call => report,
            never = self.hold_session() => match never {},
        }
    }

    async fn on_session_threads(&self, call: BoxFuture<'static, Report>) -> Report {
        let CallContext { deadline, logs, .. } = &*self.context;
        let call = self.session.lane().drive(Box::pin(call.in_current_span()));
        if let Ok(report) = timeout_at(deadline.at() + GRACE, call).await {
            return report;
        }
        logs.push(Level::Warn, "the session's files did not respond".into());
        let (logs, logs_truncated) = logs.take();
        Report {
            outcome: Crash::from(*deadline).into(),
            logs,
            logs_truncated,
            elapsed: self.context.started.elapsed(),
            gateway_calls: 0,
        }
    }

    /// Keeps the session from being cleared or deleted, until this is dropped.
    async fn hold_session(&self) -> Infallible {
        sleep(SHORT_CALL).await;
        let lane = self.session.lane().clone();
        let enter = move |volume| Ok(lane.offload(volume));
        let _volume = Box::pin(self.session.with_volume(Purpose::Use, BRIEF, enter)).await;
        std::future::pending().await
    }
}
