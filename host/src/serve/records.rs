//! The record of each call: a line in the log, and for the latest, all that they said.

use std::collections::VecDeque;
use std::hash::{BuildHasher, RandomState};
use std::sync::{Arc, Mutex};

use serde::Serialize;

use crate::util::lock;
use crate::{Content, Outcome, Report};

const MAX_KEPT: usize = 200;
const MAX_BYTES: usize = 64 << 20;

/// It serialises without the arguments and the report, which may be private.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Record {
    pub(super) id: String,
    pub(super) started_ms: u64,
    pub(super) session: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) token: Option<String>,
    pub(super) package: String,
    pub(super) digest: String,
    pub(super) tool: String,
    pub(super) status: &'static str,
    pub(super) elapsed_ms: f64,
    pub(super) gateway_calls: u64,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) gateway: Vec<GatewayCall>,
    #[serde(skip)]
    pub(super) args: String,
    /// None if it was cancelled.
    #[serde(skip)]
    pub(super) report: Option<Report>,
}

/// A call of the gateway.
#[derive(Serialize)]
pub(super) struct GatewayCall {
    pub(super) tool: String,
    pub(super) depth: usize,
    pub(super) status: &'static str,
}

#[derive(Default)]
pub(super) struct Records(Mutex<Kept>);

#[derive(Default)]
struct Kept {
    latest_first: VecDeque<Arc<Record>>,
    bytes: usize,
}

impl Records {
    pub(super) fn latest(&self) -> Vec<Arc<Record>> {
        lock(&self.0).latest_first.iter().cloned().collect()
    }

    /// Keeps `record`, and forgets the oldest ones if there are now too many.
    pub(super) fn keep(&self, record: Record) {
        let mut kept = lock(&self.0);
        kept.bytes += record.size();
        kept.latest_first.push_front(Arc::new(record));
        while kept.latest_first.len() > MAX_KEPT || kept.bytes > MAX_BYTES {
            kept.bytes -= kept
                .latest_first
                .pop_back()
                .map_or(0, |record| record.size());
        }
    }
}

impl Record {
    fn size(&self) -> usize {
        let Some(report) = &self.report else {
            return self.args.len();
        };
        let size = |content: &Content| match content {
            Content::Text(text) => text.len(),
            Content::Image(image) => image.data.len(),
            #[allow(
                unreachable_patterns,
                reason = "outside this crate, content is not exhaustive"
            )]
            _ => 0,
        };
        let outcome = match &report.outcome {
            Outcome::Ok(answer) => {
                answer.value.as_str().len() + answer.content.iter().map(size).sum::<usize>()
            }
            Outcome::Error(message) | Outcome::Refused(message) => message.len(),
            Outcome::Crash(crash) => crash.message.len() + crash.stderr.len(),
        };
        let logs: usize = report
            .logs
            .iter()
            .map(|log| size_of_val(log) + log.message.len())
            .sum();
        self.args.len() + outcome + logs
    }
}

/// An id that is distinct across replicas. Nothing is granted for knowing one.
pub(super) fn new_id() -> String {
    format!("{:016x}", RandomState::new().hash_one(()))
}
