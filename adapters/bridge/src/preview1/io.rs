//! Reading and writing through lists of buffers.

use super::descriptors::{self, Descriptor};
use super::{Errno, Error, Record, Result, Stdio, store_size, with_stdio};
use crate::abi;
use crate::guest::Span;

/// `IOV_MAX`, as POSIX systems and wasi-libc have it.
const MAX_BUFFERS: u32 = 1024;

/// The most that passes through our memory at once.
pub const CHUNK: usize = 256 << 10;

/// The most that `blocking-write-and-flush` takes.
const STREAM_CHUNK: usize = 4096;

/// An array of `iovec`.
pub struct Buffers(Vec<Span>);

impl Buffers {
    /// Checks every buffer before any is used, so that a bad call has no effect.
    pub fn load(iovs: u32, count: u32) -> Result<Self> {
        Span::new(iovs, count.saturating_mul(8))?;
        if count > MAX_BUFFERS {
            return Err(Errno::Inval.into());
        }
        let mut spans = Vec::with_capacity(count as usize);
        let mut total = 0u32;
        for index in 0..count {
            let iov = Record::<8>::load(iovs + index * 8)?;
            let [ptr, len] = [0, 4].map(|offset| u32::from_le_bytes(iov.get(offset)));
            spans.push(Span::new(ptr, len)?);
            total = total.checked_add(len).ok_or(Errno::Inval)?;
        }
        Ok(Buffers(spans))
    }

    /// Gives the contents to `sink`, which says how much it took, with small
    /// buffers joined. As in POSIX, an error after some progress is a short count.
    pub fn drain(self, mut sink: impl FnMut(&[u8]) -> Result<usize>) -> Result<usize> {
        let mut buffers = self.0.into_iter().peekable();
        let (mut chunk, mut total) = (Vec::new(), 0);
        while buffers.peek().is_some() {
            chunk.clear();
            while let Some(buffer) = buffers.peek_mut().filter(|_| chunk.len() < CHUNK) {
                buffer.take(CHUNK - chunk.len()).append_to(&mut chunk);
                buffers.next_if(|buffer| buffer.len() == 0);
            }
            let mut rest = &chunk[..];
            while !rest.is_empty() {
                let len = match sink(rest) {
                    Err(Error::Errno(_)) if total > 0 => return Ok(total),
                    len => len?,
                };
                (rest, total) = (&rest[len..], total + len);
            }
        }
        Ok(total)
    }
}

impl IntoIterator for Buffers {
    type Item = Span;
    type IntoIter = std::vec::IntoIter<Span>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.into_iter()
    }
}

/// Blocking on an empty stdin would be for ever, so that reads as its end.
fn read_stdin(buffers: Buffers, nonblocking: bool) -> Result<usize> {
    with_stdio(|stdio| {
        if nonblocking && abi::Stdio::STAYS_OPEN && stdio.stdin().is_empty() {
            return Err(Errno::Again.into());
        }
        let mut total = 0;
        for buffer in buffers {
            let len = buffer.len().min(stdio.stdin().len());
            buffer.write(stdio.stdin());
            stdio.consume(len);
            total += len;
        }
        Ok(total)
    })
}

pub fn fd_read(fd: u32, iovs: u32, count: u32, out: u32) -> Result {
    let buffers = Buffers::load(iovs, count)?;
    let read = descriptors::with(fd, |descriptor| match descriptor {
        Descriptor::Stdin { nonblocking } => read_stdin(buffers, *nonblocking),
        Descriptor::Stdout | Descriptor::Stderr => Err(Errno::Badf.into()),
        Descriptor::File(file) => file.read(buffers),
    })?;
    store_size(out, read)
}

pub fn fd_write(fd: u32, iovs: u32, count: u32, out: u32) -> Result {
    let buffers = Buffers::load(iovs, count)?;
    let written = descriptors::with(fd, |descriptor| match descriptor {
        Descriptor::Stdin { .. } => Err(Errno::Badf.into()),
        Descriptor::Stdout => buffers.drain(|bytes| {
            with_stdio(|stdio| stdio.write(bytes))?;
            Ok(bytes.len())
        }),
        Descriptor::Stderr => {
            let stderr = wasip2::cli::stderr::get_stderr();
            buffers.drain(|bytes| {
                let bytes = &bytes[..bytes.len().min(STREAM_CHUNK)];
                let written = stderr.blocking_write_and_flush(bytes);
                written.map(|()| bytes.len()).map_err(|_| Errno::Io.into())
            })
        }
        Descriptor::File(file) => file.write(buffers),
    })?;
    store_size(out, written)
}

pub fn sock_accept(fd: u32, _flags: u32, _out: u32) -> Result {
    descriptors::refuse(fd, Errno::Notsock)
}

pub fn sock_recv(fd: u32, _iovs: u32, _count: u32, _flags: u32, _out: u32, _more: u32) -> Result {
    descriptors::refuse(fd, Errno::Notsock)
}

pub fn sock_send(fd: u32, _iovs: u32, _count: u32, _flags: u32, _out: u32) -> Result {
    descriptors::refuse(fd, Errno::Notsock)
}

pub fn sock_shutdown(fd: u32, _how: u32) -> Result {
    descriptors::refuse(fd, Errno::Notsock)
}
