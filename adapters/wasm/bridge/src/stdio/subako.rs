//! A Subako module speaks MCP on stdin and stdout.

use witling_protocol::mcp::Client;

use super::Stdio;
use crate::guest::{self, Halt};

pub struct Streams(pub Client);

impl Default for Streams {
    fn default() -> Self {
        Streams(Client::new(guest::payload_limit()))
    }
}

impl Stdio for Streams {
    const STAYS_OPEN: bool = true;

    fn stdin(&mut self) -> &[u8] {
        self.0.stdin.unread()
    }

    fn consume(&mut self, len: usize) {
        self.0.stdin.consume(len);
    }

    fn write(&mut self, bytes: &[u8]) -> Result<(), Halt> {
        self.0.write(bytes)?;
        if self.0.is_done() {
            return Err(Halt::Exit(0));
        }
        Ok(())
    }
}
