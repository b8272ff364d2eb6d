//! Calls to the gateway.

use wasip2::io::poll::Pollable;

use crate::handles::{self, Handle};
use crate::witling::io::calls;
use crate::witling::tool::dispatch;
use crate::witling::tool::types::{Answer, Failure};

pub enum Call {
    /// The host runs it beside the others.
    Started(Started),
    /// A composition has only `dispatch`, which returns when the call has ended.
    Ended(Result<Answer, Failure>),
}

/// The host's number for a call, which is cancelled if this is dropped first.
pub struct Started(Option<u32>);

impl Started {
    fn finish(&mut self) -> Option<Result<Answer, Failure>> {
        self.0.take().map(calls::finish)
    }
}

impl Drop for Started {
    fn drop(&mut self) {
        self.finish();
    }
}

impl Call {
    pub fn subscribe(&self) -> Option<Pollable> {
        match self {
            Call::Started(Started(call)) => call.map(calls::subscribe),
            Call::Ended(_) => None,
        }
    }
}

pub fn start_call(tool: &str, args: &str) -> u32 {
    handles::insert(Handle::Call(if calls::is_hosted() {
        Call::Started(Started(Some(calls::start(tool, args))))
    } else {
        Call::Ended(dispatch::call(tool, args))
    }))
}

/// Gives the status, and the value or the message.
pub fn finish_call(id: u32) -> (&'static str, String) {
    let reply = match handles::take(id) {
        Some(Handle::Call(Call::Started(mut call))) => call.finish(),
        Some(Handle::Call(Call::Ended(reply))) => Some(reply),
        _ => None,
    };
    match reply {
        Some(Ok(answer)) => ("ok", answer.value),
        Some(Err(Failure::Error(message))) => ("error", message),
        Some(Err(Failure::Refused(message))) => ("refused", message),
        Some(Err(Failure::Crash(crash))) => ("crash", crash.message),
        None => ("refused", "the call has ended already".into()),
    }
}
