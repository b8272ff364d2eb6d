//! Any WASI command, as one tool that runs it.

use witling_protocol::cli;

use crate::guest::{self, Halt};
use crate::host::{Answer, Failure, Outcome, Tool};
use crate::preview1;
use crate::stdio::with_stdio;

pub fn tools() -> Result<Vec<Tool>, Failure> {
    Ok(vec![Tool {
        name: cli::TOOL.into(),
        description: cli::description(&guest::settings()),
        input_schema: cli::INPUT_SCHEMA.into(),
        output_schema: Some(cli::OUTPUT_SCHEMA.into()),
        extra: None,
    }])
}

pub fn call(tool: &str, args: String) -> Result<Answer, Failure> {
    let (args, stdin) = cli::parse(tool, &args).map_err(Failure::Refused)?;
    // The settings are the package's name.
    preview1::set_args([guest::settings()].into_iter().chain(args));
    with_stdio(|stdio| stdio.stdin = stdin.into());
    answer(guest::run_command())
}

pub fn after_halt(halt: Halt) -> Outcome {
    answer(halt.exit_code()).into()
}

fn answer(exit_code: Result<u32, Halt>) -> Result<Answer, Failure> {
    let code = exit_code?;
    Ok(Answer {
        value: with_stdio(|stdio| cli::answer(&stdio.stdout, code)),
        content: Vec::new(),
    })
}
