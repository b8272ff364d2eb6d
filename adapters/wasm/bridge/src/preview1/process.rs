//! Arguments, the environment, signals and randomness.

use std::cell::RefCell;

use super::{Errno, Result, store_size};
use crate::guest::{self, Span};

/// The most that is asked of the host at once.
const RANDOM_CHUNK: usize = 64 << 10;

thread_local! {
    static ARGS: RefCell<Vec<String>> = const { RefCell::new(Vec::new()) };
}

#[cfg(feature = "files")]
pub fn set_args(args: impl IntoIterator<Item = String>) {
    ARGS.set(args.into_iter().collect());
}

pub fn args_get(list: u32, buffer: u32) -> Result {
    ARGS.with_borrow(|args| store_strings(args, list, buffer))
}

pub fn args_sizes_get(count: u32, size: u32) -> Result {
    ARGS.with_borrow(|args| store_sizes(args, count, size))
}

/// Reactors and commands have none, whatever the host would give.
fn environment() -> Vec<String> {
    if !cfg!(feature = "files") {
        return Vec::new();
    }
    let variables = wasip2::cli::environment::get_environment().into_iter();
    variables.map(|(name, value)| name + "=" + &value).collect()
}

pub fn environ_get(list: u32, buffer: u32) -> Result {
    store_strings(&environment(), list, buffer)
}

pub fn environ_sizes_get(count: u32, size: u32) -> Result {
    store_sizes(&environment(), count, size)
}

fn store_sizes(strings: &[String], count: u32, size: u32) -> Result {
    store_size(count, strings.len())?;
    store_size(size, strings.iter().map(|string| string.len() + 1).sum())
}

fn store_strings(strings: &[String], mut list: u32, mut buffer: u32) -> Result {
    for string in strings {
        store_size(list, buffer as usize)?;
        guest::store(buffer, &[string.as_bytes(), b"\0"].concat())?;
        list += 4;
        buffer += string.len() as u32 + 1;
    }
    Ok(())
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
