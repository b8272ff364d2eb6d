//! The Subako convention: the module is an MCP server on stdio, and we are its
//! client.

use crate::component::{Answer, Content, Failure, Tool};
use crate::guest::{self, Halt};
use crate::preview1;
use crate::protocol::mcp::{Block, Client, Reply};

pub fn call(tool: &str, args: &str) -> Result<Answer, Failure> {
    if !args.starts_with('{') {
        return Err(Failure::Refused("the arguments must be a JSON object".into()));
    }
    let (value, blocks) = match converse(Client::calling(tool, args))? {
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
    crate::component::start_afresh()?;
    let Reply::Tools(tools) = converse(Client::listing())? else {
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

fn converse(client: Client) -> Result<Reply, Halt> {
    // The settings are the package's name.
    preview1::set_args([guest::settings()]);
    preview1::with_stdio(|stdio| stdio.0 = client);
    crate::subako_http::forget();
    match guest::run_command()? {
        0 => Ok(preview1::with_stdio(|stdio| stdio.0.finish())?),
        code => Err(Halt::Exit(code)),
    }
}

#[derive(Default)]
pub struct Stdio(Client);

impl preview1::Stdio for Stdio {
    const STAYS_OPEN: bool = true;

    fn stdin(&mut self) -> &[u8] {
        self.0.stdin.unread()
    }

    fn consume(&mut self, len: usize) {
        self.0.stdin.consume(len);
    }

    fn write(&mut self, bytes: &[u8]) -> Result<(), Halt> {
        self.0.write(bytes)?;
        match self.0.is_done() {
            true => Err(Halt::Exit(0)),
            false => Ok(()),
        }
    }
}
