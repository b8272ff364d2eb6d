//! A command reads its request on stdin, and writes frames among the lines of stdout.

use witling_protocol::envelope::Envelope;
use witling_protocol::frames::{Conversation, Event};

use super::Stdio;
use crate::embabel;
use crate::guest::{self, Halt};

pub struct Streams(pub Conversation);

impl Default for Streams {
    fn default() -> Self {
        Streams(Conversation::new(guest::payload_limit()))
    }
}

impl Streams {
    /// The command's response, once it has exited.
    pub fn finish(&mut self) -> Result<Envelope, Halt> {
        Ok(self.0.finish(serve)?)
    }
}

impl Stdio for Streams {
    fn stdin(&mut self) -> &[u8] {
        self.0.stdin.unread()
    }

    fn consume(&mut self, len: usize) {
        self.0.stdin.consume(len);
    }

    fn write(&mut self, bytes: &[u8]) -> Result<(), Halt> {
        Ok(self.0.write(bytes, serve)?)
    }
}

fn serve(event: Event<'_>) -> Option<String> {
    match event {
        Event::Call(request) => Some(embabel::call_gateway(request)),
        Event::Log(line) => {
            embabel::log_line(line);
            None
        }
    }
}
