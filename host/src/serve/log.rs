//! The server's log, which has a line of JSON for each event.
//!
//! Whoever takes the lines may stall, so they wait in a queue for a thread of their own. When the
//! queue is full, lines are dropped and counted.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, mpsc};
use std::time::{Duration, SystemTime};
use std::{io, iter, thread};

use serde::Serialize;
use serde_json::json;
use tokio::sync::oneshot;

use crate::Error;
use crate::util::milliseconds;

const MAX_WAITING_BYTES: usize = 4 << 20;
/// The thread rests for this long between batches, which saves waking it for every call.
const PAUSE: Duration = Duration::from_millis(10);
const FLUSH_PATIENCE: Duration = Duration::from_secs(1);

pub(super) type Write = dyn Fn(&str) + Send + Sync;

/// Hands lines to the embedder. Clones are cheap, and the thread ends with the last of them.
#[derive(Clone)]
pub(super) struct Log {
    queue: mpsc::Sender<Item>,
    counts: Arc<Counts>,
}

enum Item {
    Line(String),
    Flush(oneshot::Sender<()>),
}

#[derive(Default)]
struct Counts {
    waiting_bytes: AtomicUsize,
    dropped: AtomicU64,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Line<'a, T> {
    time_ms: u64,
    event: &'a str,
    #[serde(flatten)]
    details: T,
}

impl Log {
    pub(super) fn start(write: Box<Write>) -> io::Result<Self> {
        let (queue, queued) = mpsc::channel();
        let counts = Arc::<Counts>::default();
        let log = Log {
            queue,
            counts: counts.clone(),
        };
        let thread = thread::Builder::new().name("witling-log".into());
        thread.spawn(move || deliver(&queued, &counts, &write))?;
        Ok(log)
    }

    pub(super) fn event(&self, event: &str, details: impl Serialize) {
        let line = line(event, details);
        let add = |bytes| Some(bytes + line.capacity()).filter(|&sum| sum <= MAX_WAITING_BYTES);
        match self
            .counts
            .waiting_bytes
            .fetch_update(Relaxed, Relaxed, add)
        {
            Ok(_) => _ = self.queue.send(Item::Line(line)),
            Err(_) => _ = self.counts.dropped.fetch_add(1, Relaxed),
        }
    }

    /// How many lines have been dropped since the server started.
    pub(super) fn dropped(&self) -> u64 {
        self.counts.dropped.load(Relaxed)
    }

    /// Waits briefly for the lines so far to be taken.
    pub(super) async fn flush(&self) {
        let (done, flushed) = oneshot::channel();
        _ = self.queue.send(Item::Flush(done));
        _ = tokio::time::timeout(FLUSH_PATIENCE, flushed).await;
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

fn line(event: &str, details: impl Serialize) -> String {
    let line = Line {
        time_ms: milliseconds(SystemTime::now()),
        event,
        details,
    };
    serde_json::to_string(&line).expect("details are objects with text for keys")
}

fn deliver(queued: &mpsc::Receiver<Item>, counts: &Counts, write: &Write) {
    let is_written = |line: &str| catch_unwind(AssertUnwindSafe(|| write(line))).is_ok();
    let mut reported = 0;
    while let Ok(first) = queued.recv() {
        for item in iter::once(first).chain(queued.try_iter()) {
            match item {
                Item::Line(line) => {
                    if !is_written(&line) {
                        counts.dropped.fetch_add(1, Relaxed);
                    }
                    counts.waiting_bytes.fetch_sub(line.capacity(), Relaxed);
                }
                Item::Flush(done) => _ = done.send(()),
            }
        }
        let dropped = counts.dropped.load(Relaxed);
        if dropped > reported
            && is_written(&line("log-dropped", json!({"lines": dropped - reported})))
        {
            reported = dropped;
        }
        thread::sleep(PAUSE);
    }
}
