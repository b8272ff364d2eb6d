//! The server's log, on stderr.

use std::io::{self, Write};
use std::sync::mpsc;
use std::thread;

const MAX_WAITING: usize = 4096;

/// Writes a line in one piece, so that an upstream's lines do not land inside it. This blocks.
pub(crate) fn write(line: &str) {
    _ = io::stderr().write_all([line, "\n"].concat().as_bytes());
}

/// Writes lines from a thread of its own, and drops them when stderr falls behind. It is for
/// diagnostics, which come from any thread and must never block it.
pub(crate) fn without_blocking() -> impl Fn(&str) + Send + Sync {
    let (lines, waiting) = mpsc::sync_channel::<String>(MAX_WAITING);
    thread::spawn(move || waiting.iter().for_each(|line| write(&line)));
    move |line| _ = lines.try_send(line.into())
}
