//! The side that faces the host: our exports, and the log.

use std::cell::Cell;

use crate::guest::{self, Halt};
use crate::protocol::{self, MAX_LOG};
use crate::{abi, preview1};

wit_bindgen::generate!({ world: "tools" });

#[cfg(feature = "embabel")]
pub use witling::tool::dispatch as gateway;
#[cfg(feature = "subako")]
pub use witling::tool::fetch;
pub use witling::tool::log::Level;
pub use witling::tool::types::*;

struct Bridge;

export!(Bridge);

impl exports::witling::tool::dispatch::Guest for Bridge {
    fn call(tool: String, args: String) -> Result<Answer, Failure> {
        let args = match guest::is_hosted() {
            true => &args,
            false => protocol::arguments(&args).map_err(Failure::Refused)?,
        };
        start_afresh()?;
        abi::call(&tool, args)
    }
}

impl exports::witling::tool::catalog::Guest for Bridge {
    fn tools() -> Result<Vec<Tool>, Failure> {
        abi::tools()
    }
}

/// Makes sure that nothing is left of an earlier run of the guest.
pub fn start_afresh() -> Result<(), Failure> {
    thread_local! {
        static USED: Cell<bool> = const { Cell::new(false) };
    }
    if !USED.replace(true) {
        return Ok(());
    }
    if !guest::reset() {
        return Err(Failure::Refused(
            "this instance has already run its module, and cannot put the module back in its \
             initial state; use a new instance for each call"
                .into(),
        ));
    }
    preview1::reset();
    Ok(())
}

/// Logs a guest's text, which may be neither short nor UTF-8.
pub fn log(level: Level, text: &[u8]) {
    // One byte too many tells the host that something was dropped.
    let text = &text[..text.len().min(MAX_LOG + 1)];
    witling::tool::log::log(level, &String::from_utf8_lossy(text));
}

impl From<Halt> for Failure {
    fn from(halt: Halt) -> Self {
        let (kind, message) = match halt {
            Halt::Exit(0) => (CrashKind::Protocol, "the module exited without answering".into()),
            Halt::Exit(code) => (CrashKind::Exit, format!("the module exited with code {code}")),
            Halt::Crash(kind, message) => (kind, message),
        };
        Failure::Crash(Crash { kind, message })
    }
}
