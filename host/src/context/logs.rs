//! A call's log, which its stdout and stderr also feed.

use std::collections::VecDeque;
use std::mem;
use std::sync::{Arc, Mutex, MutexGuard};

use crate::types::{Level, Limits, Log, Reservation};
use crate::util::lock;

const LOGS: usize = Limits::LOGS.bytes();
const STDERR_TAIL: usize = Limits::STDERR_TAIL.bytes();

/// A handle to one call's log. Clones write to the same log.
#[derive(Clone)]
pub(crate) struct Logs(Arc<Mutex<Buffer>>);

struct Buffer {
    kept: Vec<Log>,
    /// The text is small enough to count as part of an instance, but tiny messages are many.
    memory: Reservation,
    bytes: usize,
    truncated: bool,
    /// The unfinished lines of stdout and stderr.
    partial: [Vec<u8>; 2],
    stderr_tail: VecDeque<u8>,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Stream {
    Stdout,
    Stderr,
}

impl Logs {
    pub(super) fn new(memory: Reservation) -> Self {
        Logs(Arc::new(Mutex::new(Buffer {
            kept: Vec::new(),
            memory,
            bytes: 0,
            truncated: false,
            partial: Default::default(),
            stderr_tail: VecDeque::new(),
        })))
    }

    fn buffer(&self) -> MutexGuard<'_, Buffer> {
        lock(&self.0)
    }

    pub(crate) fn push(&self, level: Level, message: String) {
        self.buffer().push(level, message, None);
    }

    /// Takes bytes that the guest wrote, and logs each line that they complete.
    pub(crate) fn write(&self, stream: Stream, bytes: &[u8]) {
        self.buffer().write(stream, bytes);
    }

    /// Ends the lines that the guest left unfinished.
    pub(crate) fn flush(&self) {
        let mut buffer = self.buffer();
        for stream in [Stream::Stdout, Stream::Stderr] {
            if !buffer.partial[stream as usize].is_empty() {
                buffer.end_line(stream);
            }
        }
    }

    /// Adds the log of a nested call.
    pub(crate) fn adopt(&self, nested: &Logs, package: &str) {
        let nested = nested.buffer();
        let mut buffer = self.buffer();
        for log in &nested.kept {
            let package = log.package.as_deref().unwrap_or(package);
            buffer.push(log.level, log.message.clone(), Some(package.into()));
        }
    }

    pub(crate) fn stderr_tail(&self) -> String {
        let mut buffer = self.buffer();
        // The cut may have fallen inside a character, and each bad byte takes
        // three to replace.
        let tail = buffer.stderr_tail.make_contiguous();
        let cut = tail.iter().take(3).take_while(|&byte| byte & 0xc0 == 0x80);
        let text = String::from_utf8_lossy(&tail[cut.count()..]);
        text[text.ceil_char_boundary(text.len().saturating_sub(STDERR_TAIL))..].into()
    }

    /// The messages, and whether any were dropped.
    pub(crate) fn take(&self) -> (Vec<Log>, bool) {
        let mut buffer = self.buffer();
        (mem::take(&mut buffer.kept), buffer.truncated)
    }
}

impl Buffer {
    fn push(&mut self, level: Level, mut message: String, package: Option<String>) {
        if self.truncated {
            return;
        }
        let room = LOGS - self.bytes;
        // An empty message is not free, or there could be any number of them.
        let size = message.len().max(1);
        let overhead = 2 * size_of::<Log>() + package.as_ref().map_or(0, String::len);
        self.truncated = size > room || self.memory.grow(overhead).is_err();
        self.bytes += size.min(room);
        if self.truncated {
            message = message[..message.floor_char_boundary(room)].into();
        }
        message.shrink_to_fit();
        if !(self.truncated && message.is_empty()) {
            self.kept.push(Log {
                level,
                message,
                package,
            });
        }
        if self.truncated {
            self.kept.push(Log {
                level: Level::Warn,
                message: format!(
                    "the logs reached their limit of {}, and the rest were dropped",
                    Limits::LOGS
                ),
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
            // The extra bytes are enough to tell that the line is too long.
            line.extend(&piece[..piece.len().min(LOGS + 4)]);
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
