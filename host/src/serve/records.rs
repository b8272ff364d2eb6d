//! The record of each call: a line in the log, and for the latest, all that they said.

use std::collections::VecDeque;
use std::hash::{BuildHasher, RandomState};
use std::sync::{Arc, Mutex};

use serde::Serialize;

use crate::util::lock;
use crate::{Content, Outcome, Report};

const MAX_KEPT: usize = 200;
/// The records take this part of the total of memory, within these bounds, on top of that total.
const SHARE: u64 = 16;
const MIN_BYTES: u64 = 8 << 20;
const MAX_BYTES: u64 = 64 << 20;

/// It serialises without the arguments and the report, which may be private.
#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Record {
    pub(super) id: String,
    pub(super) started_ms: u64,
    pub(super) session: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) token: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) subject: Option<String>,
    /// A call that was refused may lack these two.
    pub(super) package: Option<String>,
    pub(super) digest: Option<String>,
    /// There is one only if the call ran an older version.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) newest_digest: Option<String>,
    pub(super) tool: String,
    pub(super) status: &'static str,
    /// How it crashed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) kind: Option<String>,
    /// Why the server refused it before it ran.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) reason: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) trace_id: Option<String>,
    pub(super) elapsed_ms: f64,
    pub(super) gateway_calls: u64,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) gateway: Vec<GatewayCall>,
    /// The patterns of the packages that its caller was limited to.
    #[serde(skip)]
    pub(super) reach: Option<Vec<String>>,
    #[serde(skip)]
    pub(super) args: String,
    /// None if the call did not run to its end, or was too large to keep.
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

    /// Keeps `record`, and forgets the oldest ones if there are now too many. A record that would
    /// push out all the others loses its arguments and its report.
    pub(super) fn keep(&self, mut record: Record, total_memory: u64) {
        let most = (total_memory / SHARE).clamp(MIN_BYTES, MAX_BYTES) as usize;
        if record.size() > most {
            (record.args, record.report) = (String::new(), None);
        }
        let mut kept = lock(&self.0);
        kept.bytes += record.size();
        kept.latest_first.push_front(Arc::new(record));
        while kept.latest_first.len() > MAX_KEPT || kept.bytes > most {
            kept.bytes -= kept
                .latest_first
                .pop_back()
                .map_or(0, |record| record.size());
        }
    }
}

impl Record {
    fn size(&self) -> usize {
        self.args.len() + self.report.as_ref().map_or(0, report_size)
    }
}

/// About how many bytes `report` takes.
pub(super) fn report_size(report: &Report) -> usize {
    let size = |content: &Content| {
        size_of_val(content)
            + match content {
                Content::Text(text) => text.len(),
                Content::Image(image) => image.data.len(),
                #[allow(
                    unreachable_patterns,
                    reason = "outside this crate, content is not exhaustive"
                )]
                _ => 0,
            }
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
    outcome + logs
}

/// An id that is distinct across replicas. Nothing is granted for knowing one.
pub(super) fn new_id() -> String {
    format!("{:016x}", RandomState::new().hash_one(()))
}
