//! The server's log, written to stderr in batches by a thread of its own.

use std::io::{self, Write};
use std::sync::mpsc::{self, SyncSender};
use std::thread;
use std::time::Duration;

/// Beyond this, calls wait for whoever reads stderr.
const MAX_WAITING: usize = 4096;
const PAUSE: Duration = Duration::from_millis(10);
/// A pipe takes this much in one piece, so that an upstream's lines do not land inside ours.
const ATOMIC_WRITE: usize = 4096;

/// Dropping it writes what is waiting.
pub(crate) struct Log {
    /// `None` ends the thread.
    lines: SyncSender<Option<String>>,
    thread: Option<thread::JoinHandle<()>>,
}

impl Log {
    pub(crate) fn start() -> Self {
        let (lines, waiting) = mpsc::sync_channel::<Option<String>>(MAX_WAITING);
        let write = move || {
            // It writes out what it has before a line that does not fit.
            let mut stderr = io::BufWriter::with_capacity(ATOMIC_WRITE, io::stderr());
            while let Ok(first) = waiting.recv() {
                for line in [first].into_iter().chain(waiting.try_iter()) {
                    let Some(line) = line else { return };
                    _ = stderr.write_all(line.as_bytes());
                }
                _ = stderr.flush();
                thread::sleep(PAUSE);
            }
        };
        Log {
            lines,
            thread: Some(thread::spawn(write)),
        }
    }

    pub(crate) fn writer(&self) -> impl Fn(&str) + use<> {
        let lines = self.lines.clone();
        move |line| _ = lines.send(Some([line, "\n"].concat()))
    }
}

impl Drop for Log {
    fn drop(&mut self) {
        _ = self.lines.send(None);
        _ = self.thread.take().map(thread::JoinHandle::join);
    }
}
