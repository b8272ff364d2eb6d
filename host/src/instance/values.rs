//! Converts between the WIT's types and ours. What comes from a guest is checked
//! here, and what goes to one is bounded.

use super::wit;
use crate::images::Block;
use crate::{Content, Crash, CrashKind, Json, Outcome, Tool, limits};

/// What a block of content counts for besides its text, so that empty ones are
/// not free.
const BLOCK_SIZE: usize = 32;

fn check_size(what: &str, size: usize) -> Result<(), Crash> {
    if size > limits::PAYLOAD {
        let message = format!("{what} is larger than the limit of 1 MiB");
        return Err(Crash::new(CrashKind::Output, message));
    }
    Ok(())
}

fn json(text: String, what: impl FnOnce() -> String) -> Result<Json, Crash> {
    Json::check(text).map_err(|error| protocol(format!("{} is not JSON: {error}", what())))
}

fn protocol(message: String) -> Crash {
    Crash::new(CrashKind::Protocol, message)
}

pub(super) fn answer(answer: wit::Answer) -> Result<(Json, Vec<Block>), Crash> {
    let blocks = answer.content.iter().map(|block| match block {
        wit::Content::Text(text) | wit::Content::ImageFile(text) | wit::Content::Other(text) => {
            BLOCK_SIZE + text.len()
        }
        wit::Content::Image(_) => BLOCK_SIZE,
    });
    check_size("the answer", answer.value.len() + blocks.sum::<usize>())?;
    let content = answer.content.into_iter().map(|block| match block {
        wit::Content::Text(text) => Block::Text(text),
        wit::Content::ImageFile(path) => Block::ImageFile(path),
        wit::Content::Image(bytes) => Block::Image(bytes),
        wit::Content::Other(_) => Block::Text("[content that this host does not show]".into()),
    });
    let value = json(answer.value, || "the answer's value".into())?;
    Ok((value, content.collect()))
}

pub(super) fn failure(failure: wit::Failure) -> Outcome {
    let (wit::Failure::Error(message)
    | wit::Failure::Refused(message)
    | wit::Failure::Crash(wit::Crash { message, .. })) = &failure;
    if let Err(crash) = check_size("the failure's message", message.len()) {
        return crash.into();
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

pub(super) fn tools(tools: Vec<wit::Tool>) -> Result<Vec<Tool>, Crash> {
    let sizes = tools.iter().map(|tool| {
        let required = [&tool.name, &tool.description, &tool.input_schema];
        let optional = [&tool.output_schema, &tool.extra].into_iter().flatten();
        BLOCK_SIZE + optional.chain(required).map(String::len).sum::<usize>()
    });
    check_size("the list of tools", sizes.sum())?;

    let mut names = std::collections::HashSet::new();
    for wit::Tool { name, .. } in &tools {
        if !(1..=limits::TOOL_NAME).contains(&name.len()) {
            return Err(protocol("a tool's name must be 1 to 1024 bytes".into()));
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
        output_schema: tool.output_schema.map(|text| schema(text, "output")).transpose()?,
        extra,
        name,
    })
}

/// Replaces a gateway's reply that is too large for a guest.
pub(super) fn limit_reply(outcome: Outcome) -> Outcome {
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
    match check_size("the gateway's reply", size) {
        Ok(()) => outcome,
        Err(crash) => Outcome::Error(crash.message),
    }
}

pub(super) fn reply(outcome: Outcome) -> Result<wit::Answer, wit::Failure> {
    match outcome {
        Outcome::Ok(answer) => {
            let content = answer.content.into_iter().map(|block| match block {
                Content::Text(text) => wit::Content::Text(text),
                Content::Image(image) => wit::Content::Image(image.data),
            });
            Ok(wit::Answer { value: answer.value.into(), content: content.collect() })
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
