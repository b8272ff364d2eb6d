//! Turns an MCP server's result into the outcome of a gateway call.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::failure::Failure;
use super::message::COPIES;
use crate::context::CallContext;
use crate::run::images::{Block, Decoder};
use crate::types::{Answer, Json, Limits, Outcome};
use crate::util::json::{compact, member};

/// What a block takes here beside its text. Any object might be one.
const PIECE: usize = 128;
/// What a reply counts for its blocks, beside their text.
const BLOCKS: usize = 2 << 10;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ToolResult {
    content: Option<Vec<Piece>>,
    structured_content: Option<Json>,
    is_error: Option<bool>,
}

/// A block of content. One that is neither text nor an image is passed on as the text of its JSON.
#[derive(Deserialize)]
#[serde(try_from = "Box<RawValue>")]
enum Piece {
    Text(String),
    Image(Vec<u8>),
}

impl TryFrom<Box<RawValue>> for Piece {
    type Error = serde_json::Error;

    fn try_from(json: Box<RawValue>) -> serde_json::Result<Self> {
        #[derive(Deserialize)]
        struct Members {
            r#type: String,
            text: Option<String>,
            data: Option<String>,
        }
        let Members { r#type, text, data } = serde_json::from_str(json.get())?;
        Ok(match (&*r#type, text, data) {
            ("text", Some(text), _) => Piece::Text(text),
            ("image", _, Some(data)) => {
                Piece::Image(BASE64_STANDARD.decode(data).unwrap_or_default())
            }
            _ => Piece::Text(json.get().into()),
        })
    }
}

pub(super) async fn outcome(
    json: String,
    images: &Decoder,
    context: &CallContext,
) -> Result<Outcome, Failure> {
    let objects = json.matches('{').count();
    let mut memory = match context.reserve(COPIES * json.len() + PIECE * objects) {
        Ok(memory) => memory,
        Err(busy) => return Ok(Outcome::Refused(busy.to_string())),
    };
    let result: ToolResult = serde_json::from_str(&json).map_err(Failure::MalformedResult)?;
    drop(json);
    let mut texts = Vec::new();
    let mut blocks = Vec::new();
    for piece in result.content.unwrap_or_default() {
        match piece {
            Piece::Text(text) => texts.push(text),
            // One more than the limit is enough for the result to say that there were too many.
            Piece::Image(_) if blocks.len() > Limits::IMAGES => {}
            Piece::Image(bytes) => blocks.push(Block::Image(bytes)),
        }
    }
    if result.is_error == Some(true) {
        return Ok(Outcome::Error(texts.join("\n")));
    }
    let value = match result.structured_content {
        Some(value) => {
            let room = context
                .limits
                .payload
                .bytes()
                .saturating_sub(value.as_str().len());
            blocks.splice(..0, beside(&value, texts, room).map(Block::Text));
            value
        }
        None => {
            let text = texts.join("\n");
            drop(texts);
            Json::new(&*text).unwrap_or_else(|_| Value::String(text).into())
        }
    };
    let content = images.resolve(blocks, context, &mut memory).await;
    Ok(Outcome::Ok(Answer { value, content }))
}

/// What `texts` say that `value` does not, in `room` bytes. MCP has a server repeat its value as
/// text, and the Python SDK puts a value that is not an object under `result`.
fn beside(value: &Json, mut texts: Vec<String>, room: usize) -> Option<String> {
    let value = compact(value.as_str()).unwrap_or_default();
    let inner = member(&value, &["result"]);
    let inner_text = inner.and_then(|json| serde_json::from_str::<String>(json).ok());
    texts.retain(|text| {
        let json = compact(text);
        let repeats = json.is_some_and(|json| json == value || Some(&*json) == inner);
        !repeats && Some(text) != inner_text.as_ref()
    });
    let mut text = texts.join("\n");
    // A long text must not cost the guest a value that fits.
    let most = room.checked_sub(BLOCKS).filter(|_| !text.is_empty())?;
    if text.len() > most {
        let note = format!("\n[This is the start of {} bytes.]", text.len());
        text.replace_range(text.floor_char_boundary(most).., &note);
    }
    Some(text)
}
