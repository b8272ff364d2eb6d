//! Arguments, the environment, signals and randomness.

use super::{Errno, Result, store_size};
use crate::guest::Span;

/// The most that is asked of the host at once.
const RANDOM_CHUNK: usize = 64 << 10;

pub use {environ_get as args_get, environ_sizes_get as args_sizes_get};

pub fn environ_get(_list: u32, _buffer: u32) -> Result {
    Ok(())
}

pub fn environ_sizes_get(count: u32, size: u32) -> Result {
    store_size(count, 0)?;
    store_size(size, 0)
}

pub fn proc_raise(_signal: u32) -> Result {
    Err(Errno::Nosys.into())
}

pub fn random_get(buffer: u32, len: u32) -> Result {
    let mut rest = Span::new(buffer, len)?;
    while rest.len() > 0 {
        let chunk = rest.take(RANDOM_CHUNK);
        chunk.write(&wasip2::random::random::get_random_bytes(chunk.len() as u64));
    }
    Ok(())
}

pub fn sched_yield() -> Result {
    Ok(())
}
