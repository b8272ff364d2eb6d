//! The lists of buffers that a guest reads into and writes from.

use super::{Errno, Error, Record, Result};
use crate::guest::Span;

/// `IOV_MAX`, as POSIX systems and wasi-libc have it.
const MAX_BUFFERS: u32 = 1024;

/// The most that passes through our memory at once.
pub const CHUNK: usize = 256 << 10;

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
