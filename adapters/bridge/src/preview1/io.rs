//! Reading and writing through lists of buffers.

use super::descriptors::{self, Descriptor};
use super::{Errno, Record, Result, Stdio, store_size, with_stdio};
use crate::guest::Span;

/// `IOV_MAX`, as POSIX systems and wasi-libc have it.
const MAX_BUFFERS: u32 = 1024;

/// The most that is copied out of the guest at once.
const CHUNK: usize = 64 << 10;

/// The most that `blocking-write-and-flush` takes.
const STREAM_CHUNK: usize = 4096;

/// Checks every buffer before any is used, so that a bad call has no effect.
fn buffers(iovs: u32, count: u32) -> Result<Vec<Span>> {
    if count > MAX_BUFFERS {
        Span::new(iovs, count.saturating_mul(8))?;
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
    Ok(spans)
}

/// Gives the contents of `buffers` to `sink`, at most `chunk` bytes at a time.
fn drain(buffers: Vec<Span>, chunk: usize, mut sink: impl FnMut(&[u8]) -> Result) -> Result<usize> {
    let mut total = 0;
    for mut buffer in buffers {
        total += buffer.len();
        while buffer.len() > 0 {
            sink(&buffer.take(chunk).read())?;
        }
    }
    Ok(total)
}

fn read_stdin(buffers: Vec<Span>) -> usize {
    with_stdio(|stdio| {
        let mut total = 0;
        for buffer in buffers {
            let len = buffer.len().min(stdio.stdin().len());
            buffer.write(stdio.stdin());
            stdio.consume(len);
            total += len;
        }
        total
    })
}

pub fn fd_read(fd: u32, iovs: u32, count: u32, out: u32) -> Result {
    let buffers = buffers(iovs, count)?;
    let read = descriptors::with(fd, |descriptor| match descriptor {
        Descriptor::Stdin => Ok(read_stdin(buffers)),
        Descriptor::Stdout | Descriptor::Stderr => Err(Errno::Badf),
    })?;
    store_size(out, read)
}

pub fn fd_write(fd: u32, iovs: u32, count: u32, out: u32) -> Result {
    let buffers = buffers(iovs, count)?;
    let written = descriptors::with(fd, |descriptor| match descriptor {
        Descriptor::Stdin => Err(Errno::Badf.into()),
        Descriptor::Stdout => drain(buffers, CHUNK, |bytes| {
            Ok(with_stdio(|stdio| stdio.write(bytes))?)
        }),
        Descriptor::Stderr => {
            let stderr = wasip2::cli::stderr::get_stderr();
            drain(buffers, STREAM_CHUNK, |bytes| {
                let written = stderr.blocking_write_and_flush(bytes);
                written.map_err(|_| Errno::Io.into())
            })
        }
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
