//! The command convention: a request on stdin, and frames among the lines of
//! stdout.

use crate::component::{Answer, Failure};
use crate::guest::{self, Halt};
use crate::protocol::envelope::Envelope;
use crate::protocol::frames::{Conversation, Event};
use crate::protocol::request::function_name;
use crate::{embabel, preview1};

pub use embabel::tools;

pub fn call(tool: &str, args: &str) -> Result<Answer, Failure> {
    embabel::answer(run(&function_name(tool), args)?)
}

fn run(function: &str, args: &str) -> Result<Envelope, Halt> {
    // The settings are the key that names the function: `function` or `verb`.
    preview1::with_stdio(|stdio| stdio.0.request(&guest::settings(), function, args));
    let exit = guest::run_command()?;
    let response = preview1::with_stdio(|stdio| stdio.0.finish(serve));
    match exit {
        0 => Ok(response?),
        code => Err(Halt::Exit(code)),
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

#[derive(Default)]
pub struct Stdio(Conversation);

impl preview1::Stdio for Stdio {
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
