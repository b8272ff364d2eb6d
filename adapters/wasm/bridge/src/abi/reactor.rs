//! The reactor convention: strings pass through the guest's own allocator, and
//! stdout is only logging.

use std::cell::Cell;

use witling_protocol::envelope::{Envelope, RESULT_START};
use witling_protocol::request::function_name;
use witling_protocol::{MAX_LOG, json};

use crate::guest::{self, Halt, Span};
use crate::host::{self, Answer, Failure, Level, Outcome};
use crate::stdio::with_stdio;
use crate::{embabel, preview1};

pub use embabel::tools;

#[link(wasm_import_module = "guest")]
unsafe extern "C" {
    safe fn embabel_alloc(len: u32) -> u32;
    safe fn embabel_dispatch(function: u32, function_len: u32, args: u32, args_len: u32) -> u64;
}

#[link(wasm_import_module = "guest-optional")]
unsafe extern "C" {
    safe fn _initialize();
}

// Called this way round, so that a guest that cannot write does not make its component
// import the log. With no import to lower, that is one core instance in place of three.
#[link(wasm_import_module = "if-guest-writes")]
unsafe extern "C" {
    #[link_name = "log_last_line"]
    safe fn flush_log();
}

thread_local! {
    static IS_STARTED: Cell<bool> = const { Cell::new(false) };
}

pub fn call(tool: &str, args: String) -> Result<Answer, Failure> {
    let response = dispatch(&function_name(tool), args);
    flush_log();
    embabel::answer(response?)
}

pub fn after_halt(halt: Halt) -> Outcome {
    flush_log();
    Outcome::Failure(halt.into())
}

fn start_up() -> Result<(), Halt> {
    guest::run_start_section()?;
    guest::enter(|| _initialize())
}

/// The host takes a snapshot after this. A reactor has no files, so the bridge holds
/// no handle that the snapshot would outlive.
#[unsafe(export_name = "witling:internal/startup#run")]
extern "C" fn start_early() -> bool {
    IS_STARTED.set(start_up().is_ok());
    flush_log();
    preview1::carry_clock_over();
    IS_STARTED.get()
}

#[unsafe(no_mangle)]
extern "C" fn log_last_line() {
    if let Some(line) = with_stdio(|stdio| stdio.lines.finish()) {
        embabel::log_line(&line);
    }
}

fn dispatch(function: &str, args: String) -> Result<Envelope, Halt> {
    if !IS_STARTED.take() {
        start_up()?;
    }
    let (function, function_len) = give(function)?;
    let (args_ptr, args_len) = give(&args)?;
    // The response can then take its place, in pages that have already been touched.
    drop(args);
    let packed = guest::enter(|| embabel_dispatch(function, function_len, args_ptr, args_len))?;
    let response = locate("the response", (packed >> 32) as u32, packed as u32)?;
    match usual_result(response) {
        Some(value) => Ok(Envelope::Result(value)),
        None => Ok(Envelope::parse(&response.read())?),
    }
}

/// Copies only the value out of a result that is written as most guests write it.
fn usual_result(mut response: Span) -> Option<String> {
    (response.take(RESULT_START.len()).read() == RESULT_START).then_some(())?;
    let mut value = response.read();
    value.pop_if(|last| *last == b'}')?;
    let is_exact = json::whole_in(&value)?.len() == value.len();
    // SAFETY: `whole_in` has found that all of it is UTF-8.
    is_exact.then(|| unsafe { String::from_utf8_unchecked(value) })
}

/// Copies `text` into a buffer from the guest's allocator.
fn give(text: &str) -> Result<(u32, u32), Halt> {
    let len = text.len() as u32;
    let ptr = guest::enter(|| embabel_alloc(len))?;
    guest::store(ptr, text.as_bytes())
        .map_err(|fault| fault.blame("the buffer from embabel_alloc"))?;
    Ok((ptr, len))
}

fn locate(what: &str, ptr: u32, len: u32) -> Result<Span, Halt> {
    let span = Span::signed(ptr, len).map_err(|fault| fault.blame(what))?;
    guest::payload_limit().check(format_args!("{what} is"), span.len())?;
    Ok(span)
}

#[unsafe(export_name = "embabel#call")]
extern "C" fn embabel_call(ptr: u32, len: u32) -> u64 {
    let reply = locate("the gateway request", ptr, len)
        .and_then(|request| give(&embabel::call_gateway(&request.read())));
    guest::resume(reply.map(|(ptr, len)| u64::from(ptr) << 32 | u64::from(len)))
}

#[unsafe(export_name = "embabel#log")]
extern "C" fn embabel_log(level: u32, ptr: u32, len: u32) {
    let level = match level {
        0 => Level::Debug,
        1 => Level::Info,
        2 => Level::Warn,
        _ => Level::Error,
    };
    let message = Span::new(ptr, len).map_err(|fault| fault.blame("the log message"));
    guest::resume(message.map(|mut span| host::log(level, &span.take(MAX_LOG.bytes() + 1).read())));
}
