//! What reactors and commands have in common: an envelope for an answer, and an
//! envelope for each reply of the gateway.

use crate::component::{self, Answer, Failure, Level, Tool, gateway};
use crate::protocol::envelope::{self, Envelope};
use crate::protocol::request::Request;

/// Neither convention has a way to list tools.
pub fn tools() -> Result<Vec<Tool>, Failure> {
    Ok(Vec::new())
}

/// What the host is told of the guest's response.
pub fn answer(response: Envelope) -> Result<Answer, Failure> {
    match response {
        Envelope::Result(value) => Ok(Answer { value, content: Vec::new() }),
        Envelope::Error(message) => Err(Failure::Error(message)),
    }
}

/// Serves a gateway request. Whatever goes wrong, the guest gets an envelope.
pub fn call_gateway(request: &[u8]) -> String {
    let reply = match Request::parse(request) {
        Err(message) => Envelope::Error(message),
        Ok(Request { tool, args }) => match gateway::call(&tool, args) {
            Ok(answer) => Envelope::Result(answer.value),
            Err(Failure::Error(message) | Failure::Refused(message)) => Envelope::Error(message),
            Err(Failure::Crash(crash)) => {
                Envelope::Error(format!("{tool} crashed: {}", crash.message))
            }
        },
    };
    envelope::reply(&reply)
}

/// Logs a line of the guest's stdout.
pub fn log_line(line: &[u8]) {
    component::log(Level::Info, line.strip_suffix(b"\r").unwrap_or(line));
}
