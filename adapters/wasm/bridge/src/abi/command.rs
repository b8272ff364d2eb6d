//! The command convention: a request on stdin, and frames among the lines of
//! stdout.

use witling_protocol::request::function_name;

use crate::embabel;
use crate::guest::{self, Halt};
use crate::host::{Answer, Failure, Outcome};
use crate::stdio::{Streams, with_stdio};

pub use embabel::tools;

pub fn call(tool: &str, args: String) -> Result<Answer, Failure> {
    let function = function_name(tool);
    // The settings are the key that names the function: `function` or `verb`.
    with_stdio(|stdio| stdio.0.request(&guest::settings(), &function, &args));
    answer(guest::run_command())
}

pub fn after_halt(halt: Halt) -> Outcome {
    answer(halt.exit_code()).into()
}

fn answer(exit_code: Result<u32, Halt>) -> Result<Answer, Failure> {
    let exit_code = exit_code?;
    let response = with_stdio(Streams::finish);
    match exit_code {
        0 => embabel::answer(response?),
        code => Err(Halt::Exit(code).into()),
    }
}
