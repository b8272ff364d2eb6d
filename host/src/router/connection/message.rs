//! The messages that are exchanged with a server, whatever carries them.
//!
//! rmcp builds a tree of every message, which can be a hundred times the size of its text. The two
//! parts that are large, a call's arguments and its result, therefore pass through rmcp as text.

use std::io;
use std::sync::Arc;

use bytes::Bytes;
use rmcp::model::{
    CallToolResult, ClientJsonRpcMessage, ContentBlock, GetExtensions, JsonRpcMessage,
};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::json;
use witling_protocol::Size;

use crate::api::Host;
use crate::types::{Json, Reservation};
use crate::util::guarded;
use crate::util::json::{member, replace, tree_size};

/// The limit on one message from the server.
const MAX_MESSAGE: Size = Size::mib(16);
/// The limit on the tree of a message that is not a call's result, and on that of all tools.
pub(super) const MAX_TREE: Size = Size::mib(64);
/// How many copies of a message there are at once while it is parsed.
pub(super) const COPIES: usize = 4;

/// A request's extension, whose text is sent in place of the request's own arguments.
#[derive(Clone)]
pub(super) struct Arguments(pub(super) Arc<(Json, Reservation)>);

/// The text of `message` and a newline, which count against the host's memory until they are sent.
pub(super) fn encode(host: &Host, message: &ClientJsonRpcMessage) -> io::Result<Bytes> {
    let mut text = serde_json::to_string(message)?;
    if let JsonRpcMessage::Request(request) = message
        && let Some(Arguments(arguments)) = request.request.extensions().get()
        && let Some(place) = member(&text, &["params", "arguments"])
    {
        // In JSON, a line can break only where a space would do.
        text = replace(
            &text,
            place,
            &arguments.0.as_str().replace(['\r', '\n'], " "),
        );
    }
    text.reserve_exact(1);
    text.push('\n');
    let memory = host.reserve(text.capacity()).map_err(io::Error::other)?;
    Ok(guarded(text, memory))
}

/// Counts a message of which `len` bytes have arrived.
pub(super) fn admit(memory: &mut Reservation, len: usize) -> io::Result<()> {
    let admitted = if len > MAX_MESSAGE.bytes() {
        Err(io::Error::other(MAX_MESSAGE.exceeded_by("its message is")))
    } else {
        memory.resize(COPIES * len).map_err(io::Error::other)
    };
    admitted.inspect_err(|_| _ = memory.resize(0))
}

/// Makes a message safe for rmcp to parse. A call's result becomes one block of text, which
/// [`unshield`] takes out again.
pub(super) fn shield(text: &str, memory: &mut Reservation) -> io::Result<String> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Members {
        content: Option<IgnoredAny>,
        structured_content: Option<IgnoredAny>,
        is_error: Option<IgnoredAny>,
    }
    let is_of_call = |result: &&str| {
        serde_json::from_str(result).is_ok_and(|has: Members| {
            has.content
                .or(has.structured_content)
                .or(has.is_error)
                .is_some()
        })
    };
    let text = match member(text, &["result"]).filter(is_of_call) {
        Some(result) => {
            let block = json!({"type": "text", "text": result});
            let shielded = format!(r#"{{"resultType":"complete","content":[{block}]}}"#);
            replace(text, result, &shielded)
        }
        None => text.into(),
    };
    let size = tree_size(&text);
    if size > MAX_TREE.bytes() {
        return Err(io::Error::other("its message has too many values"));
    }
    memory.grow(size).map_err(io::Error::other)?;
    Ok(text)
}

/// The result as the server wrote it.
pub(super) fn unshield(mut result: CallToolResult) -> String {
    match result.content.pop() {
        Some(ContentBlock::Text(block)) => block.text,
        _ => "{}".into(),
    }
}
