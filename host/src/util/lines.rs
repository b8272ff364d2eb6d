//! JSON-RPC messages on a pipe, one to a line.

use std::mem;
use std::time::Duration;

use bytes::Bytes;
use serde::de::DeserializeOwned;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::sync::{mpsc, watch};
use tokio::task::JoinSet;

use super::json::{early_member, last_member};

/// How much is kept of each end of a line that is skipped.
const KEPT: usize = 4096;
/// What a line takes in the queue, besides its text.
const OVERHEAD: usize = 128;

pub(crate) struct LineReader<R, E> {
    reader: BufReader<R>,
    line: Vec<u8>,
    skipping: Option<Skipped<E>>,
}

/// A line that was not let in.
pub(crate) struct Skipped<E> {
    pub(crate) why: E,
    start: Vec<u8>,
    end: Vec<u8>,
}

impl<R: AsyncRead + Unpin, E> LineReader<R, E> {
    pub(crate) fn new(reader: R) -> Self {
        LineReader {
            reader: BufReader::with_capacity(64 << 10, reader),
            line: Vec::new(),
            skipping: None,
        }
    }

    /// The next line, or nothing once the pipe has closed. `admit` is asked about each length that
    /// the line reaches. Dropping the future loses nothing.
    pub(crate) async fn next(
        &mut self,
        mut admit: impl FnMut(usize) -> Result<(), E>,
    ) -> Option<Result<Vec<u8>, Skipped<E>>> {
        loop {
            let arrived = self.reader.fill_buf().await.ok()?;
            let piece = arrived.split_inclusive(|&byte| byte == b'\n').next()?;
            self.line.extend_from_slice(piece);
            let (len, is_last) = (piece.len(), piece.ends_with(b"\n"));
            self.reader.consume(len);

            if self.skipping.is_none()
                && let Err(why) = admit(self.line.len())
            {
                self.skipping = Some(Skipped {
                    why,
                    start: self.line[..self.line.len().min(KEPT)].into(),
                    end: Vec::new(),
                });
            }
            if self.skipping.is_some() {
                self.line = self.line[self.line.len().saturating_sub(KEPT)..].into();
            }
            if is_last {
                let mut line = mem::take(&mut self.line);
                if let Some(skipped) = self.skipping.take() {
                    return Some(Err(Skipped {
                        end: line,
                        ..skipped
                    }));
                }
                if line.starts_with("\u{feff}".as_bytes()) {
                    line.drain(..3);
                }
                return Some(Ok(line));
            }
        }
    }
}

impl<E> Skipped<E> {
    /// The message's id. Some libraries write it before the large part, and others after.
    pub(crate) fn id<T: DeserializeOwned>(&self) -> Option<T> {
        let id = early_member(&self.start, "id").or_else(|| last_member(&self.end, "id"));
        serde_json::from_str(id?).ok()
    }
}

/// Writes lines from a task of its own, so that a line is never left half written.
pub(crate) struct LineWriter {
    queue: mpsc::UnboundedSender<Bytes>,
    backlog: watch::Sender<usize>,
    task: JoinSet<()>,
}

impl LineWriter {
    pub(crate) fn new(mut writer: impl AsyncWrite + Send + Unpin + 'static) -> Self {
        let (queue, mut queued) = mpsc::unbounded_channel::<Bytes>();
        let backlog = watch::Sender::new(0);
        let waiting = backlog.clone();
        let mut task = JoinSet::new();
        task.spawn(async move {
            while let Some(line) = queued.recv().await {
                if writer.write_all(&line).await.is_err() || writer.flush().await.is_err() {
                    queued.close();
                }
                waiting.send_modify(|bytes| *bytes -= line.len() + OVERHEAD);
            }
        });
        LineWriter {
            queue,
            backlog,
            task,
        }
    }

    /// Queues `line`, which ends in a newline. The caller keeps the [`backlog`](Self::backlog)
    /// within bounds.
    pub(crate) fn send(&self, line: Bytes) -> std::io::Result<()> {
        let size = line.len() + OVERHEAD;
        self.backlog.send_modify(|bytes| *bytes += size);
        self.queue.send(line).map_err(|_| {
            self.backlog.send_modify(|bytes| *bytes -= size);
            std::io::ErrorKind::BrokenPipe.into()
        })
    }

    /// The bytes that the other side has yet to take.
    pub(crate) fn backlog(&self) -> watch::Receiver<usize> {
        self.backlog.subscribe()
    }

    /// Writes what is queued, for as long as `patience`, and closes the pipe.
    pub(crate) async fn close(&mut self, patience: Duration) {
        let mut backlog = self.backlog();
        _ = tokio::time::timeout(patience, backlog.wait_for(|&bytes| bytes == 0)).await;
        self.task.shutdown().await;
    }
}
