//! What reactors and commands have in common: an envelope for an answer, and an
//! envelope for each reply of the gateway.

use witling_protocol::envelope::{self, Envelope};
use witling_protocol::request::Request;

use crate::guest;
use crate::host::{self, Answer, Failure, Level, Tool, gateway};

/// Neither convention has a way to list tools.
pub fn tools() -> Result<Vec<Tool>, Failure> {
    Ok(Vec::new())
}

/// What the host is told of the guest's response.
pub fn answer(response: Envelope) -> Result<Answer, Failure> {
    match response {
        Envelope::Result(value) => Ok(Answer {
            value,
            content: Vec::new(),
        }),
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
    envelope::reply(&reply, guest::payload_limit())
}

/// Logs a line of the guest's stdout.
pub fn log_line(line: &[u8]) {
    host::log(Level::Info, line.strip_suffix(b"\r").unwrap_or(line));
}
