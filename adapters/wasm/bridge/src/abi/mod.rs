//! The calling conventions. A build has one of them.
//!
//! Each has the same three functions. `call` and `tools` serve the exports, and `after_halt` gives what
//! the running one of those would return if the guest stopped now.

mod assemblyscript;
#[cfg(feature = "cli")]
mod cli;
#[cfg(feature = "command")]
mod command;
#[cfg(feature = "reactor")]
mod reactor;
#[cfg(feature = "subako")]
mod subako;
#[cfg(feature = "subako")]
mod subako_http;

#[cfg(feature = "cli")]
pub use cli::{after_halt, call, tools};
#[cfg(feature = "command")]
pub use command::{after_halt, call, tools};
#[cfg(feature = "reactor")]
pub use reactor::{after_halt, call, tools};
#[cfg(feature = "subako")]
pub use subako::{after_halt, call, tools};
