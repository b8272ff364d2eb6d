//! Runs a realm's handlers on QuickJS.
//!
//! `build` turns source into a `Program` of bytecode. Each call imports that, and runs
//! it in a new runtime, so one compiled engine serves every realm and no call parses
//! any source. `preludes/src/realm.js` has what a handler sees.

mod allocator;
mod build;
mod program;
mod rejections;
mod runtime;
mod stack;

use std::sync::OnceLock;

use exports::witling::internal::builder::{self, Built, File};
use exports::witling::tool::dispatch;
use program::Program;
use runtime::Stop;
use witling::tool::log::{Level, log};
use witling::tool::types::{Answer, Crash, CrashKind, Failure};

wit_bindgen::generate!({
    path: ["../../wit", "../../internal.wit"],
    world: "witling:internal/engine",
    generate_all,
});

struct Engine;

export!(Engine);

impl builder::Guest for Engine {
    fn build(
        files: Vec<File>,
        namespace: String,
        tools: Option<Vec<String>>,
    ) -> Result<Built, Failure> {
        build::build(files, &namespace, tools).map_err(Failure::Error)
    }
}

impl dispatch::Guest for Engine {
    fn call(tool: String, args: String) -> Result<Answer, Failure> {
        static BYTES: OnceLock<Vec<u8>> = OnceLock::new();
        static PROGRAM: OnceLock<Program<'_>> = OnceLock::new();
        let bytes = BYTES.get_or_init(witling::internal::script::program);
        let program = PROGRAM.get_or_init(|| postcard::from_bytes(bytes).expect("`build` made it"));

        let unknown = || Failure::Refused(format!("there is no tool named {tool}"));
        let handler = program.handler(&tool).ok_or_else(unknown)?;
        let crash = |kind, message| Failure::Crash(Crash { kind, message });
        match runtime::run(program, "call", (handler, args)) {
            Ok(value) => Ok(Answer {
                value,
                content: Vec::new(),
            }),
            Err(Stop::Threw(thrown)) => {
                log(Level::Error, &format!("Uncaught {thrown}"));
                Err(Failure::Error(thrown.message))
            }
            Err(Stop::Unsettled) => Err(crash(CrashKind::Protocol, runtime::UNSETTLED.into())),
        }
    }
}

/// The clock that rquickjs leaves to us.
#[unsafe(no_mangle)]
extern "C" fn __rquickjs_host_now_us() -> f64 {
    let now = wasip2::clocks::wall_clock::now();
    now.seconds as f64 * 1e6 + f64::from(now.nanoseconds / 1000)
}
