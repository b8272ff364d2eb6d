//! Says why an instance stopped.

use wasmtime::component::ResourceTableError;
use wasmtime::{FrameInfo, Trap, WasmBacktrace};
use wasmtime_wasi::I32Exit;

use crate::context::Deadline;
use crate::types::{Crash, CrashKind, Error, Limits};

/// The most of a function's name that a backtrace shows.
const MAX_NAME: usize = 256;

/// The error with which an import of ours ends the call.
#[derive(Debug, thiserror::Error)]
#[error("{}", .0.message)]
pub(super) struct Stop(pub(super) Crash);

/// The crash of a call for which the host had no memory.
pub(super) fn out_of_memory(busy: &Error) -> Crash {
    let mut crash = Crash::new(CrashKind::Trap, "it was stopped");
    crash.blame_memory(busy.to_string());
    crash
}

/// Whether the guest passed more than the host would copy. Wasmtime keeps the type of this error
/// to itself.
pub(super) fn is_out_of_fuel(error: &wasmtime::Error) -> bool {
    let cause = error.root_cause().to_string();
    !error.is::<Trap>() && cause.starts_with("too much data is being copied")
}

pub(super) fn from_error(error: wasmtime::Error) -> Crash {
    if let Some(Stop(crash)) = error.downcast_ref() {
        return crash.clone();
    }
    if let Some(&deadline) = error.downcast_ref::<Deadline>() {
        return deadline.into();
    }
    if let Some(busy @ Error::Busy) = error.downcast_ref() {
        return out_of_memory(busy);
    }
    let cause = error.root_cause().to_string();
    let (kind, message) = match (error.downcast_ref(), error.downcast_ref()) {
        (Some(I32Exit(0)), _) => (
            CrashKind::Protocol,
            "the component exited without answering".into(),
        ),
        (Some(I32Exit(code)), _) => (
            CrashKind::Exit,
            format!("the component exited with code {code}"),
        ),
        (_, Some(ResourceTableError::Full)) => {
            let limit = Limits::HOST_HANDLES;
            let message = format!("the guest holds more than the limit of {limit} handles");
            (CrashKind::Trap, message)
        }
        _ if is_out_of_fuel(&error) => (
            CrashKind::Output,
            "the guest passed the host far more than a size limit allows".into(),
        ),
        _ => (CrashKind::Trap, cause),
    };

    let mut crash = Crash::new(kind, message);
    if let (CrashKind::Trap, Some(backtrace)) = (kind, error.downcast_ref::<WasmBacktrace>()) {
        for name in backtrace.frames().iter().filter_map(FrameInfo::func_name) {
            let name = &name[..name.floor_char_boundary(4 * MAX_NAME)];
            let name = format!("{:#}", rustc_demangle::demangle(name));
            crash.push_frame(&format!("{name:.MAX_NAME$}"));
        }
    }
    crash
}
