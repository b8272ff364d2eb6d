//! Helpers that know nothing of witling. Every other layer may use them.

mod home;
pub(crate) mod json;
mod lanes;
#[cfg(feature = "upstream")]
pub(crate) mod lines;
mod memo;
pub(crate) mod schema;
mod threads;
mod weak_map;

use std::io::{self, Read};
use std::pin::Pin;
use std::time::SystemTime;

pub(crate) use home::expand_home;
pub(crate) use lanes::{Lane, Lanes, Offloaded};
pub(crate) use memo::{Memo, Shared};
pub(crate) use threads::{detached, in_background, lock, unblock, unblock_with};
pub(crate) use weak_map::WeakMap;

pub(crate) type BoxFuture<'a, T> = Pin<Box<dyn Future<Output = T> + Send + 'a>>;

/// Shares `bytes`, and keeps `guard` until the last of their holders has let go.
#[cfg(feature = "upstream")]
pub(crate) fn guarded(
    bytes: impl AsRef<[u8]> + Send + 'static,
    guard: impl Send + 'static,
) -> bytes::Bytes {
    struct Guarded<B, G>(B, G);
    impl<B: AsRef<[u8]>, G> AsRef<[u8]> for Guarded<B, G> {
        fn as_ref(&self) -> &[u8] {
            self.0.as_ref()
        }
    }
    bytes::Bytes::from_owner(Guarded(bytes, guard))
}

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
