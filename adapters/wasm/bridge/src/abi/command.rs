//! The command convention: a request on stdin, and frames among the lines of
//! stdout.

use witling_protocol::envelope::Envelope;
use witling_protocol::request::function_name;

use crate::embabel;
use crate::guest::{self, Halt};
use crate::host::{Answer, Failure};
use crate::stdio::{Streams, with_stdio};

pub use embabel::tools;

pub fn call(tool: &str, args: String) -> Result<Answer, Failure> {
    embabel::answer(run(&function_name(tool), &args)?)
}

fn run(function: &str, args: &str) -> Result<Envelope, Halt> {
    // The settings are the key that names the function: `function` or `verb`.
    with_stdio(|stdio| stdio.0.request(&guest::settings(), function, args));
    let exit = guest::run_command()?;
    let response = with_stdio(Streams::finish);
    match exit {
        0 => response,
        code => Err(Halt::Exit(code)),
    }
}
