//! The server's source, compiled as a crate of its own.
//!
//! The two modules are links into `host/src`. From here they can reach only the library's public
//! API, so this fails to compile if the server comes to use anything else.

mod serve;
#[expect(
    dead_code,
    unused_imports,
    reason = "the server needs only some of the helpers"
)]
mod util;

pub use serve::Server;
use witling::*;
