//! Converts between the WIT's types and ours. What comes from a guest is checked
//! here, and what goes to one is bounded.

use witling_protocol::Size;

use super::bindings::wit;
use super::images::Block;
use crate::types::{Content, Crash, CrashKind, Json, Limits, Outcome, Tool};

/// What a block of content counts for besides its text, so that empty ones are
/// not free.
const BLOCK_SIZE: usize = 32;

fn json(text: String, what: impl FnOnce() -> String) -> Result<Json, Crash> {
    Json::check(text).map_err(|error| protocol(format!("{} is not JSON: {error}", what())))
}

fn protocol(message: String) -> Crash {
    Crash::new(CrashKind::Protocol, message)
}

/// The bytes of the host's memory that a reply takes.
pub(super) fn size(reply: &Result<wit::Answer, wit::Failure>) -> usize {
    let block = |block: &wit::Content| match block {
        wit::Content::Text(text) | wit::Content::ImageFile(text) | wit::Content::Other(text) => {
            2 * BLOCK_SIZE + text.len()
        }
        wit::Content::Image(bytes) => 2 * BLOCK_SIZE + bytes.len(),
    };
    match reply {
        Ok(answer) => answer.value.len() + answer.content.iter().map(block).sum::<usize>(),
        Err(failure) => message(failure).len(),
    }
}

fn message(failure: &wit::Failure) -> &str {
    let (wit::Failure::Error(message)
    | wit::Failure::Refused(message)
    | wit::Failure::Crash(wit::Crash { message, .. })) = failure;
    message
}

pub(super) fn answer(answer: wit::Answer, limit: Size) -> Result<(Json, Vec<Block>), Crash> {
    let blocks = answer.content.iter().map(|block| match block {
        wit::Content::Text(text) | wit::Content::ImageFile(text) | wit::Content::Other(text) => {
            BLOCK_SIZE + text.len()
        }
        wit::Content::Image(_) => BLOCK_SIZE,
    });
    let size = answer.value.len() + blocks.sum::<usize>();
    limit.check("the answer is", size).map_err(Crash::output)?;
    let content = answer.content.into_iter().map(|block| match block {
        wit::Content::Text(text) => Block::Text(text),
        wit::Content::ImageFile(path) => Block::ImageFile(path),
        wit::Content::Image(bytes) => Block::Image(bytes),
        wit::Content::Other(_) => Block::Text("[content that this host does not show]".into()),
    });
    let value = json(answer.value, || "the answer's value".into())?;
    Ok((value, content.collect()))
}

pub(super) fn failure(failure: wit::Failure, limit: Size) -> Outcome {
    if let Err(error) = limit.check("the failure's message is", message(&failure).len()) {
        return Crash::output(error).into();
    }
    match failure {
        wit::Failure::Error(message) => Outcome::Error(message),
        wit::Failure::Refused(message) => Outcome::Refused(message),
        wit::Failure::Crash(wit::Crash { kind, message }) => {
            let kind = match kind {
                wit::CrashKind::Protocol => CrashKind::Protocol,
                wit::CrashKind::Exit => CrashKind::Exit,
                wit::CrashKind::Output => CrashKind::Output,
                wit::CrashKind::Abort => CrashKind::Trap,
            };
            Crash::new(kind, message).into()
        }
    }
}

pub(super) fn tools(tools: Vec<wit::Tool>, limit: Size) -> Result<Vec<Tool>, Crash> {
    let sizes = tools.iter().map(|tool| {
        let required = [&tool.name, &tool.description, &tool.input_schema];
        let optional = [&tool.output_schema, &tool.extra].into_iter().flatten();
        BLOCK_SIZE + optional.chain(required).map(String::len).sum::<usize>()
    });
    limit
        .check("the list of tools is", sizes.sum())
        .map_err(Crash::output)?;

    let mut names = std::collections::HashSet::new();
    for wit::Tool { name, .. } in &tools {
        let longest = Limits::TOOL_NAME_BYTES;
        if !(1..=longest).contains(&name.len()) {
            return Err(protocol(format!(
                "a tool's name must be 1 to {longest} bytes"
            )));
        }
        if !names.insert(name) {
            return Err(protocol(format!("two tools are named {name}")));
        }
    }
    tools.into_iter().map(tool).collect()
}

fn tool(tool: wit::Tool) -> Result<Tool, Crash> {
    let name = tool.name;
    let schema = |text, which| json(text, || format!("the {which} schema of {name}"));
    let extra = serde_json::from_str(tool.extra.as_deref().unwrap_or("{}"))
        .map_err(|error| protocol(format!("`extra` of {name} is not a JSON object: {error}")))?;
    Ok(Tool {
        description: tool.description,
        input_schema: schema(tool.input_schema, "input")?,
        output_schema: tool
            .output_schema
            .map(|text| schema(text, "output"))
            .transpose()?,
        extra,
        name,
    })
}

/// Replaces a gateway's reply that is too large for a guest.
pub(super) fn limit_reply(outcome: Outcome, limit: Size) -> Outcome {
    let size = match &outcome {
        Outcome::Ok(answer) => {
            let blocks = answer.content.iter().map(|block| match block {
                Content::Text(text) => BLOCK_SIZE + text.len(),
                Content::Image(_) => BLOCK_SIZE,
            });
            answer.value.as_str().len() + blocks.sum::<usize>()
        }
        Outcome::Error(message) | Outcome::Refused(message) => message.len(),
        Outcome::Crash(crash) => crash.message.len(),
    };
    match limit.check("the gateway's reply is", size) {
        Ok(()) => outcome,
        Err(error) => Outcome::Error(error.to_string()),
    }
}

pub(super) fn reply(outcome: Outcome) -> Result<wit::Answer, wit::Failure> {
    match outcome {
        Outcome::Ok(answer) => {
            let content = answer.content.into_iter().map(|block| match block {
                Content::Text(text) => wit::Content::Text(text),
                Content::Image(image) => wit::Content::Image(image.data),
            });
            Ok(wit::Answer {
                value: answer.value.into(),
                content: content.collect(),
            })
        }
        Outcome::Error(message) => Err(wit::Failure::Error(message)),
        Outcome::Refused(message) => Err(wit::Failure::Refused(message)),
        // The callee's stderr is not the caller's to read.
        Outcome::Crash(Crash { kind, message, .. }) => {
            let kind = match kind {
                CrashKind::Protocol => wit::CrashKind::Protocol,
                CrashKind::Exit => wit::CrashKind::Exit,
                CrashKind::Output => wit::CrashKind::Output,
                CrashKind::Trap | CrashKind::Timeout | CrashKind::Memory => wit::CrashKind::Abort,
            };
            Err(wit::Failure::Crash(wit::Crash { kind, message }))
        }
    }
}

/// About how many bytes of the host's memory a tool takes.
pub(super) fn tool_size(tool: &Tool) -> usize {
    let schemas = tool.output_schema.iter().chain([&tool.input_schema]);
    let json = schemas
        .chain(tool.extra.values())
        .map(|json| json.as_str().len());
    size_of::<Tool>() + tool.name.len() + tool.description.len() + json.sum::<usize>()
}

pub(super) fn offer(tool: Tool) -> wit::Tool {
    let extra = Some(tool.extra).filter(|extra| !extra.is_empty());
    wit::Tool {
        name: tool.name,
        description: tool.description,
        input_schema: tool.input_schema.into(),
        output_schema: tool.output_schema.map(String::from),
        extra: extra.and_then(|extra| serde_json::to_string(&extra).ok()),
    }
}
