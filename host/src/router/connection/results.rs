//! Turns an MCP server's result into the outcome of a gateway call.

use base64::prelude::{BASE64_STANDARD, Engine};
use rmcp::model::{CallToolResult, ContentBlock};
use serde_json::Value;

use crate::context::CallContext;
use crate::run::images::{Block, Decoder};
use crate::types::{Answer, Json, Outcome};

pub(super) async fn outcome(
    result: CallToolResult,
    images: &Decoder,
    context: &CallContext,
) -> Outcome {
    let mut texts = Vec::new();
    let mut blocks = Vec::new();
    for block in result.content {
        match block {
            ContentBlock::Text(block) => texts.push(block.text),
            ContentBlock::Image(image) => {
                blocks.push(Block::Image(
                    BASE64_STANDARD.decode(image.data).unwrap_or_default(),
                ));
            }
            other => texts.push(serde_json::to_string(&other).unwrap_or_default()),
        }
    }
    let text = texts.join("\n");
    if result.is_error == Some(true) {
        return Outcome::Error(text);
    }
    let value = match result.structured_content {
        Some(value) => value.into(),
        None => Json::new(&*text).unwrap_or_else(|_| Value::String(text).into()),
    };
    let content = images.resolve(blocks, context).await;
    Outcome::Ok(Answer { value, content })
}
