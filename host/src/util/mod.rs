//! Helpers that know nothing of witling. Every other layer may use them.

mod threads;

use std::io::{self, Read};
use std::pin::Pin;
use std::time::SystemTime;

pub(crate) use threads::{detached, in_background, lock, unblock, unblock_with};

pub(crate) type BoxFuture<'a, T> = Pin<Box<dyn Future<Output = T> + Send + 'a>>;

/// Reads one byte past `limit` at most, which is enough for the caller to refuse the input.
pub(crate) fn read_limited(reader: impl Read, limit: usize) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    reader.take(limit as u64 + 1).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// The milliseconds since 1970. A guest can set a file's time to anything, so a time
/// that is out of range gives the nearest number.
pub(crate) fn milliseconds(time: SystemTime) -> u64 {
    let since = time.duration_since(SystemTime::UNIX_EPOCH);
    u64::try_from(since.unwrap_or_default().as_millis()).unwrap_or(u64::MAX)
}
