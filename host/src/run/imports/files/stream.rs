//! Streams that read files, and write those of the volume.

use std::fs::File;
use std::io;
use std::sync::Arc;

use bytes::Bytes;
use rustix::buffer::spare_capacity;
use wasmtime_wasi::p2::{InputStream, OutputStream, Pollable, StreamError, StreamResult};

use crate::context::CallContext;
use crate::storage::{LedgerGuard, Volume};
use crate::types::{Limits, Reservation};

pub(super) fn read_block(file: &File, len: usize, offset: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(len.min(Limits::FILE_BLOCK.bytes()));
    rustix::io::pread(file, spare_capacity(&mut bytes), offset)?;
    bytes.truncate(len);
    Ok(bytes)
}

pub(super) struct Reader {
    file: Arc<File>,
    offset: u64,
}

impl Reader {
    pub(super) fn new(file: Arc<File>, offset: u64) -> Self {
        Reader { file, offset }
    }
}

impl InputStream for Reader {
    fn read(&mut self, len: usize) -> StreamResult<Bytes> {
        let bytes = read_block(&self.file, len, self.offset).map_err(failed)?;
        if bytes.is_empty() && len > 0 {
            return Err(StreamError::Closed);
        }
        self.offset += bytes.len() as u64;
        Ok(bytes.into())
    }
}

#[wasmtime_wasi::async_trait]
impl Pollable for Reader {
    async fn ready(&mut self) {}
}

/// An error does not close it, since a C library keeps one stream for as long as
/// the file is open, and writing must resume once there is space again.
pub(super) struct Writer {
    file: Arc<File>,
    /// None appends.
    offset: Option<u64>,
    volume: Arc<Volume>,
    context: Arc<CallContext>,
    progress: Progress,
}

enum Progress {
    Done,
    /// Somebody else had the ledger locked.
    Waiting {
        bytes: Bytes,
        _memory: Reservation,
    },
    Failed(io::Error),
}

impl Writer {
    pub(super) fn new(
        file: Arc<File>,
        offset: Option<u64>,
        volume: Arc<Volume>,
        context: Arc<CallContext>,
    ) -> Self {
        Writer {
            file,
            offset,
            volume,
            context,
            progress: Progress::Done,
        }
    }

    fn commit(&mut self, mut guard: LedgerGuard, bytes: &[u8]) -> io::Result<()> {
        guard.write(&self.file, self.offset, bytes, Some(&self.context.writes))?;
        self.offset = self.offset.map(|offset| offset + bytes.len() as u64);
        Ok(())
    }
}

fn failed(error: io::Error) -> StreamError {
    StreamError::LastOperationFailed(error.into())
}

impl OutputStream for Writer {
    fn check_write(&mut self) -> StreamResult<usize> {
        match std::mem::replace(&mut self.progress, Progress::Done) {
            Progress::Done => Ok(Limits::FILE_BLOCK.bytes()),
            Progress::Failed(error) => Err(failed(error)),
            waiting @ Progress::Waiting { .. } => {
                self.progress = waiting;
                Ok(0)
            }
        }
    }

    fn write(&mut self, bytes: Bytes) -> StreamResult<()> {
        if bytes.len() > self.check_write()? {
            return Err(StreamError::trap("wrote more than `check-write` permitted"));
        }
        if bytes.is_empty() {
            return Ok(());
        }
        match self.volume.try_lock_ledger().map_err(failed)? {
            Some(guard) => self.commit(guard, &bytes).map_err(failed),
            None => {
                let memory = self.context.reserve(bytes.len());
                let memory = memory.map_err(|busy| StreamError::Trap(busy.into()))?;
                self.progress = Progress::Waiting {
                    bytes,
                    _memory: memory,
                };
                Ok(())
            }
        }
    }

    fn flush(&mut self) -> StreamResult<()> {
        self.check_write().map(drop)
    }
}

#[wasmtime_wasi::async_trait]
impl Pollable for Writer {
    async fn ready(&mut self) {
        if let Progress::Waiting { bytes, .. } = &self.progress {
            let bytes = bytes.clone();
            let guard = self.volume.lock_ledger().await;
            self.progress = match guard.and_then(|guard| self.commit(guard, &bytes)) {
                Ok(()) => Progress::Done,
                Err(error) => Progress::Failed(error),
            };
        }
    }
}
