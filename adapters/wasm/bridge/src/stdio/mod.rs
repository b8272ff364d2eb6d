//! The guest's stdin and stdout, which each ABI uses in its own way.
//!
//! The choice is made when the bridge is built. A trait object would put every method in
//! the table, and the fuser could then no longer leave out those that a guest cannot reach.

#[cfg(feature = "cli")]
mod cli;
#[cfg(feature = "command")]
mod command;
#[cfg(feature = "reactor")]
mod reactor;
#[cfg(feature = "subako")]
mod subako;

use std::cell::RefCell;

use crate::guest::Halt;
#[cfg(feature = "cli")]
pub use cli::Streams;
#[cfg(feature = "command")]
pub use command::Streams;
#[cfg(feature = "reactor")]
pub use reactor::Streams;
#[cfg(feature = "subako")]
pub use subako::Streams;

/// What an ABI makes of stdin and stdout.
pub trait Stdio: Default {
    /// Whether a guest that polls an empty stdin is told to wait for more.
    const STAYS_OPEN: bool = false;

    /// The bytes that are waiting.
    fn stdin(&mut self) -> &[u8];
    /// Marks the first `len` bytes of `stdin` as read.
    fn consume(&mut self, len: usize);
    /// Takes a write to stdout.
    fn write(&mut self, bytes: &[u8]) -> Result<(), Halt>;
}

thread_local! {
    static STDIO: RefCell<Option<Streams>> = const { RefCell::new(None) };
}

pub fn with_stdio<T>(f: impl FnOnce(&mut Streams) -> T) -> T {
    STDIO.with_borrow_mut(|stdio| f(stdio.get_or_insert_default()))
}

/// Forgets what an earlier run of the guest left behind.
pub fn reset() {
    STDIO.take();
}
