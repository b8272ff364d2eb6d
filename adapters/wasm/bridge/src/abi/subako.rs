//! The Subako convention: the module is an MCP server on stdio, and we are its
//! client.

use witling_protocol::mcp::{Block, Client, Reply};

use super::subako_http;
use crate::guest::{self, Halt};
use crate::host::{Answer, Content, Failure, Tool};
use crate::stdio::with_stdio;
use crate::{preview1, reset};

pub fn call(tool: &str, args: String) -> Result<Answer, Failure> {
    if !args.starts_with('{') {
        return Err(Failure::Refused(
            "the arguments must be a JSON object".into(),
        ));
    }
    let (value, blocks) = match converse(|client| client.call(tool, &args))? {
        Reply::Answer { value, blocks } => (value, blocks),
        Reply::Error(message) => return Err(Failure::Error(message)),
        Reply::Tools(_) => unreachable!("a call is not answered with a list"),
    };
    let content = blocks.into_iter().map(|block| match block {
        Block::Text(text) => Content::Text(text),
        Block::ImageFile(path) => Content::ImageFile(path),
        Block::Image(bytes) => Content::Image(bytes),
    });
    let content = content.collect();
    Ok(Answer { value, content })
}

pub fn tools() -> Result<Vec<Tool>, Failure> {
    reset::start_afresh()?;
    let Reply::Tools(tools) = converse(Client::list)? else {
        unreachable!("a listing ends with a list");
    };
    let tools = tools.into_iter().map(|tool| Tool {
        name: tool.name,
        description: tool.description,
        input_schema: tool.input_schema,
        output_schema: tool.output_schema,
        extra: tool.extra,
    });
    Ok(tools.collect())
}

fn converse(ask: impl FnOnce(&mut Client)) -> Result<Reply, Halt> {
    // The settings are the package's name.
    preview1::set_args([guest::settings()]);
    with_stdio(|stdio| ask(&mut stdio.0));
    subako_http::forget();
    match guest::run_command()? {
        0 => Ok(with_stdio(|stdio| stdio.0.finish())?),
        code => Err(Halt::Exit(code)),
    }
}
