//! Calls to the gateway and HTTP requests, in steps of which only [`wait`] waits.
//!
//! The event loops of JavaScript and Python are both built on this. Each call, request or file is
//! known by a number, which `handles` gives out.

mod calls;
mod download;
mod exchange;
mod handles;

pub use calls::{finish_call, start_call};
pub use exchange::{
    Head, Pairs, download, end_upload, new_request, redirect, response, send, upload,
};
pub use handles::{close, close_all, count, insert_file, wait, with_file};
pub use witling::io::calls::is_hosted;
use witling::tool::log::{self, Level};

wit_bindgen::generate!({
    path: ["../../wit", "io.wit"],
    world: "witling:io/imports",
    with: { "wasi:io/poll@0.2.12": wasip2::io::poll },
    generate_all,
});

/// Logs at the level with this name.
pub fn log(level: &str, message: &str) {
    let level = match level {
        "debug" => Level::Debug,
        "warn" => Level::Warn,
        "error" => Level::Error,
        _ => Level::Info,
    };
    log::log(level, message);
}
