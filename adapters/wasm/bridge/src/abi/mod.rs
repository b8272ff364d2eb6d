//! The calling conventions. Each has the same two functions, `call` and `tools`, and a
//! build has one of them.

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
pub use cli::{call, tools};
#[cfg(feature = "command")]
pub use command::{call, tools};
#[cfg(feature = "reactor")]
pub use reactor::{call, tools};
#[cfg(feature = "subako")]
pub use subako::{call, tools};
