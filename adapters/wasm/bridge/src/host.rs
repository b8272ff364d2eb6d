//! The host's interfaces, as the bridge imports them.

use witling_protocol::MAX_LOG;

wit_bindgen::generate!({
    path: ["../../wit", "bridge.wit"],
    world: "witling:bridge/bridge",
    generate_all,
    default_bindings_module: "crate::host",
});

pub use witling::bridge::ending::{Outcome, end};
#[cfg(feature = "embabel")]
pub use witling::tool::dispatch as gateway;
#[cfg(feature = "subako")]
pub use witling::tool::fetch;
pub use witling::tool::log::Level;
pub use witling::tool::types::*;

/// Logs a guest's text, which may be neither short nor UTF-8.
pub fn log(level: Level, text: &[u8]) {
    // One byte too many tells the host that something was dropped.
    let text = &text[..text.len().min(MAX_LOG.bytes() + 1)];
    witling::tool::log::log(level, &String::from_utf8_lossy(text));
}

impl From<Result<Answer, Failure>> for Outcome {
    fn from(reply: Result<Answer, Failure>) -> Self {
        reply.map_or_else(Outcome::Failure, Outcome::Answer)
    }
}
