//! A call's log, which its stdout and stderr also feed.

use std::collections::VecDeque;
use std::pin::Pin;
use std::sync::{Arc, Mutex, MutexGuard};
use std::task::{Context, Poll};
use std::{io, mem};

use bytes::Bytes;
use tokio::io::AsyncWrite;
use wasmtime_wasi::cli::{IsTerminal, StdoutStream};
use wasmtime_wasi::p2::{OutputStream, Pollable, StreamResult};

use crate::limits::{LOGS, STDERR_TAIL};
use crate::threads::lock;
use crate::{Level, Log};

#[derive(Clone, Default)]
pub(crate) struct Logs(Arc<Mutex<Book>>);

#[derive(Default)]
struct Book {
    kept: Vec<Log>,
    bytes: usize,
    truncated: bool,
    /// The unfinished lines of stdout and stderr.
    partial: [Vec<u8>; 2],
    stderr_tail: VecDeque<u8>,
}

#[derive(Clone, Copy, PartialEq)]
enum Stream {
    Stdout,
    Stderr,
}

impl Logs {
    fn book(&self) -> MutexGuard<'_, Book> {
        lock(&self.0)
    }

    pub(crate) fn push(&self, level: Level, message: String) {
        self.book().push(level, message, None);
    }

    pub(super) fn stdout(&self) -> Pipe {
        Pipe(self.clone(), Stream::Stdout)
    }

    pub(super) fn stderr(&self) -> Pipe {
        Pipe(self.clone(), Stream::Stderr)
    }

    /// Ends the lines that the guest left unfinished.
    pub(crate) fn flush(&self) {
        let mut book = self.book();
        for stream in [Stream::Stdout, Stream::Stderr] {
            if !book.partial[stream as usize].is_empty() {
                book.end_line(stream);
            }
        }
    }

    /// Adds the log of a nested call.
    pub(crate) fn adopt(&self, nested: &Logs, package: &str) {
        let (nested, mut book) = (nested.book(), self.book());
        for log in &nested.kept {
            let package = log.package.as_deref().unwrap_or(package);
            book.push(log.level, log.message.clone(), Some(package.into()));
        }
    }

    pub(super) fn stderr_tail(&self) -> String {
        let mut book = self.book();
        // The cut may have fallen inside a character, and each bad byte takes
        // three to replace.
        let tail = book.stderr_tail.make_contiguous();
        let cut = tail.iter().take(3).take_while(|&byte| byte & 0xc0 == 0x80);
        let text = String::from_utf8_lossy(&tail[cut.count()..]);
        text[text.ceil_char_boundary(text.len().saturating_sub(STDERR_TAIL))..].into()
    }

    /// The messages, and whether any were dropped.
    pub(crate) fn take(&self) -> (Vec<Log>, bool) {
        let mut book = self.book();
        (mem::take(&mut book.kept), book.truncated)
    }
}

impl Book {
    fn push(&mut self, level: Level, mut message: String, package: Option<String>) {
        if self.truncated {
            return;
        }
        let room = LOGS - self.bytes;
        // An empty message is not free, or there could be any number of them.
        let size = message.len().max(1);
        self.truncated = size > room;
        self.bytes += size.min(room);
        if self.truncated {
            message = message[..message.floor_char_boundary(room)].into();
        }
        if !(self.truncated && message.is_empty()) {
            self.kept.push(Log { level, message, package });
        }
        if self.truncated {
            self.kept.push(Log {
                level: Level::Warn,
                message: "the logs reached their limit of 64 KiB, and the rest were dropped".into(),
                package: None,
            });
        }
    }

    fn write(&mut self, stream: Stream, bytes: &[u8]) {
        if stream == Stream::Stderr {
            let tail = &mut self.stderr_tail;
            tail.extend(&bytes[bytes.len().saturating_sub(STDERR_TAIL)..]);
            tail.drain(..tail.len().saturating_sub(STDERR_TAIL));
        }
        for piece in bytes.split_inclusive(|&byte| byte == b'\n') {
            if self.truncated {
                return;
            }
            let line = &mut self.partial[stream as usize];
            line.extend(piece);
            if line.ends_with(b"\n") || line.len() > LOGS {
                self.end_line(stream);
            }
        }
    }

    fn end_line(&mut self, stream: Stream) {
        let line = mem::take(&mut self.partial[stream as usize]);
        let line = line.strip_suffix(b"\n").unwrap_or(&line);
        let line = line.strip_suffix(b"\r").unwrap_or(line);
        self.push(Level::Info, String::from_utf8_lossy(line).into(), None);
    }
}

/// Stdout or stderr. It never blocks and never fails, however much is dropped.
#[derive(Clone)]
pub(super) struct Pipe(Logs, Stream);

impl OutputStream for Pipe {
    fn write(&mut self, bytes: Bytes) -> StreamResult<()> {
        self.0.book().write(self.1, &bytes);
        Ok(())
    }

    fn flush(&mut self) -> StreamResult<()> {
        Ok(())
    }

    fn check_write(&mut self) -> StreamResult<usize> {
        Ok(LOGS)
    }
}

#[wasmtime_wasi::async_trait]
impl Pollable for Pipe {
    async fn ready(&mut self) {}
}

impl StdoutStream for Pipe {
    fn p2_stream(&self) -> Box<dyn OutputStream> {
        Box::new(self.clone())
    }

    fn async_stream(&self) -> Box<dyn AsyncWrite + Send + Sync> {
        Box::new(self.clone())
    }
}

impl IsTerminal for Pipe {
    fn is_terminal(&self) -> bool {
        false
    }
}

impl AsyncWrite for Pipe {
    fn poll_write(
        self: Pin<&mut Self>,
        _: &mut Context<'_>,
        buf: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.0.book().write(self.1, buf);
        Poll::Ready(Ok(buf.len()))
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }
}
