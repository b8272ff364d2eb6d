//! What a script has printed and called. The host keeps it, so that it outlasts a script that is stopped.

use std::sync::Mutex;

use wasmtime::component::{ComponentType, Lower};

use crate::types::{Limits, Reservation};
use crate::util::lock;

const LAST_PRINTED: usize = 8 << 10;
const CALLS: usize = 30;

pub(crate) struct Transcript(Mutex<(Kept, Reservation)>);

/// `transcript` of `witling:code/scripts`.
#[derive(Default, ComponentType, Lower)]
#[component(record)]
pub(crate) struct Kept {
    printed: Vec<u8>,
    lost: u64,
    #[component(name = "last-printed")]
    last_printed: Vec<u8>,
    calls: Vec<ToolCall>,
    #[component(name = "earlier-calls")]
    earlier_calls: u64,
}

#[derive(ComponentType, Lower)]
#[component(record)]
pub(crate) struct ToolCall {
    tool: String,
    args: String,
    status: &'static str,
}

impl Transcript {
    pub(crate) fn new(memory: Reservation) -> Self {
        Transcript(Mutex::new((Kept::default(), memory)))
    }

    pub(crate) fn print(&self, bytes: &[u8]) {
        let (kept, memory) = &mut *lock(&self.0);
        let fits = kept.last_printed.is_empty()
            && kept.printed.len() + bytes.len() <= Limits::SCRIPT_OUTPUT.bytes();
        // A vector may have twice the room that it needs.
        if fits && memory.grow(2 * bytes.len()).is_ok() {
            return kept.printed.extend(bytes);
        }
        let (skipped, last) = bytes.split_at(bytes.len().saturating_sub(LAST_PRINTED));
        kept.last_printed.extend(last);
        let excess = kept.last_printed.len().saturating_sub(LAST_PRINTED);
        kept.lost += (skipped.len() + kept.last_printed.drain(..excess).len()) as u64;
    }

    /// Notes a call that is being sent, and gives its number.
    pub(crate) fn begin_call(&self, tool: &str, args: &str) -> u64 {
        let (kept, _) = &mut *lock(&self.0);
        if kept.calls.len() == CALLS {
            kept.calls.remove(0);
            kept.earlier_calls += 1;
        }
        let cut = if args.chars().nth(100).is_some() {
            "…"
        } else {
            ""
        };
        kept.calls.push(ToolCall {
            tool: format!("{tool:.200}"),
            args: format!("{args:.100}{cut}"),
            status: "unfinished",
        });
        kept.earlier_calls + kept.calls.len() as u64 - 1
    }

    pub(crate) fn end_call(&self, number: u64, status: &'static str) {
        let (kept, _) = &mut *lock(&self.0);
        if let Some(call) = number
            .checked_sub(kept.earlier_calls)
            .and_then(|index| kept.calls.get_mut(index as usize))
        {
            call.status = status;
        }
    }

    /// Takes all that has been kept. Its memory is counted until this is dropped.
    pub(crate) fn take(&self) -> Kept {
        std::mem::take(&mut lock(&self.0).0)
    }
}
