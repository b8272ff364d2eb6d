//! The Subako convention: the module is an MCP server on stdio, and we are its
//! client.

use witling_protocol::mcp::{Block, Client, Reply};

use super::subako_http;
use crate::guest::{self, Halt};
use crate::host::{Answer, Content, Failure, Outcome, Tool};
use crate::stdio::with_stdio;
use crate::{preview1, reset};

pub fn call(tool: &str, args: String) -> Result<Answer, Failure> {
    if !args.starts_with('{') {
        return Err(Failure::Refused(
            "the arguments must be a JSON object".into(),
        ));
    }
    match converse(|client| client.call(tool, &args)) {
        Outcome::Answer(answer) => Ok(answer),
        Outcome::Failure(failure) => Err(failure),
        Outcome::Tools(_) => unreachable!("a call is not answered with a list"),
    }
}

pub fn tools() -> Result<Vec<Tool>, Failure> {
    reset::start_afresh()?;
    match converse(Client::list) {
        Outcome::Tools(tools) => Ok(tools),
        Outcome::Failure(failure) => Err(failure),
        Outcome::Answer(_) => unreachable!("a listing ends with a list"),
    }
}

pub fn after_halt(halt: Halt) -> Outcome {
    outcome(halt.exit_code())
}

fn converse(ask: impl FnOnce(&mut Client)) -> Outcome {
    // The settings are the package's name.
    preview1::set_args([guest::settings()]);
    with_stdio(|stdio| ask(&mut stdio.0));
    subako_http::forget();
    outcome(guest::run_command())
}

fn outcome(exit_code: Result<u32, Halt>) -> Outcome {
    let reply = exit_code.and_then(|code| match code {
        0 => Ok(with_stdio(|stdio| stdio.0.finish())?),
        code => Err(Halt::Exit(code)),
    });
    match reply {
        Ok(Reply::Answer { value, blocks }) => Outcome::Answer(Answer {
            value,
            content: blocks.into_iter().map(content).collect(),
        }),
        Ok(Reply::Tools(tools)) => {
            Outcome::Tools(Vec::from_iter(tools.into_iter().map(|tool| Tool {
                name: tool.name,
                description: tool.description,
                input_schema: tool.input_schema,
                output_schema: tool.output_schema,
                extra: tool.extra,
            })))
        }
        Ok(Reply::Error(message)) => Outcome::Failure(Failure::Error(message)),
        Err(halt) => Outcome::Failure(halt.into()),
    }
}

fn content(block: Block) -> Content {
    match block {
        Block::Text(text) => Content::Text(text),
        Block::ImageFile(path) => Content::ImageFile(path),
        Block::Image(bytes) => Content::Image(bytes),
    }
}
