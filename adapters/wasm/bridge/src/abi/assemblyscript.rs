//! The three imports that AssemblyScript's standard library expects by default.

use std::fmt::Write;

use witling_protocol::MAX_LOG;

use crate::guest::{self, Fault, Halt, Span};
use crate::host::{self, CrashKind, Level};

#[unsafe(export_name = "env#abort")]
extern "C" fn abort(message: u32, file: u32, line: u32, column: u32) {
    let describe = || {
        let mut text = String::from("the module aborted");
        if message != 0 {
            _ = write!(text, ": {}", string(message)?);
        }
        if file != 0 {
            _ = write!(text, " ({}:{line}:{column})", string(file)?);
        }
        Ok::<_, Fault>(text)
    };
    guest::resume(Err(match describe() {
        Ok(text) => Halt::Crash(CrashKind::Abort, text),
        Err(fault) => fault.blame("a string given to env.abort"),
    }))
}

#[unsafe(export_name = "env#trace")]
extern "C" fn trace(message: u32, count: u32, a: f64, b: f64, c: f64, d: f64, e: f64) {
    let message = string(message).map_err(|fault| fault.blame("the string given to env.trace"));
    guest::resume(message.map(|mut text| {
        for number in [a, b, c, d, e].iter().take(count as usize) {
            _ = write!(text, " {number}");
        }
        host::log(Level::Debug, text.as_bytes());
    }));
}

#[unsafe(export_name = "env#seed")]
extern "C" fn seed() -> f64 {
    wasip2::random::random::get_random_u64() as f64
}

/// Reads a string: UTF-16, after a header that ends with its length in bytes.
fn string(ptr: u32) -> Result<String, Fault> {
    let len = u32::from_le_bytes(guest::load(ptr.wrapping_sub(4))?);
    let bytes = Span::new(ptr, len)?.take(MAX_LOG.bytes()).read();
    let (pairs, _) = bytes.as_chunks();
    let units: Vec<u16> = pairs.iter().copied().map(u16::from_le_bytes).collect();
    Ok(String::from_utf16_lossy(&units))
}
