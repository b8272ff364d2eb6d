//! Reading and writing on any kind of descriptor.

use super::buffers::Buffers;
use super::descriptors::{self, Descriptor};
use super::{Errno, Result, store_size};
use crate::stdio::{Stdio, Streams, with_stdio};

/// The most that `blocking-write-and-flush` takes.
const STREAM_CHUNK: usize = 4096;

/// Blocking on an empty stdin would be for ever, so that reads as its end.
fn read_stdin(buffers: Buffers, nonblocking: bool) -> Result<usize> {
    with_stdio(|stdio| {
        if nonblocking && Streams::STAYS_OPEN && stdio.stdin().is_empty() {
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
