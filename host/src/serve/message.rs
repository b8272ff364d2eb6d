//! A client's messages and the answers to them, as text, whatever carries them.
//!
//! rmcp builds a tree of every message. A tree can be a hundred times the size of its text, sorts
//! keys, and rounds long numbers. So a call's arguments are cut out before rmcp gets the message,
//! and a result's structured content passes through rmcp as a string.

use std::sync::Arc;

use serde_json::{Value, json};
use witling_protocol::Size;

use super::surrogates;
use crate::util::json::{compact, member, replace, tree_size};
use crate::{Error, Reservation};

/// The limit on the tree of what remains of a message without its arguments.
const MAX_TREE: Size = Size::mib(16);
/// The key under which structured content waits.
const WRAPPED: &str = "json";

/// What a request keeps beside rmcp's tree of it, among its extensions.
#[derive(Clone)]
pub(super) struct Held(Arc<(Option<String>, Reservation)>);

/// Why a message is not read.
#[derive(Debug, thiserror::Error)]
pub(super) enum Unread {
    #[error("the request is larger than the limit of {0}")]
    TooLarge(Size),
    #[error("the request has too many values outside its arguments")]
    TooComplex,
    #[error("the server is busy: it has no memory for this request; try again shortly")]
    Busy,
}

impl From<Error> for Unread {
    fn from(_: Error) -> Self {
        Unread::Busy
    }
}

impl Held {
    /// The text of the object that was the request's `arguments`.
    pub(super) fn arguments(&self) -> Option<&str> {
        self.0.0.as_deref()
    }
}

/// Counts a message of which `len` bytes have arrived. A buffer that grows may be half empty.
pub(super) fn admit(memory: &mut Reservation, len: usize, limit: usize) -> Result<(), Unread> {
    let admitted = if len > limit {
        Err(Unread::TooLarge(Size::new(limit)))
    } else {
        memory.resize(2 * len).map_err(Unread::from)
    };
    admitted.inspect_err(|_| _ = memory.resize(0))
}

/// Takes the arguments out of `message`. rmcp finds fault with whatever is malformed.
pub(super) fn split(message: &mut Vec<u8>, mut memory: Reservation) -> Result<Held, Unread> {
    fn valid_part(bytes: &[u8]) -> &str {
        bytes.utf8_chunks().next().map_or("", |chunk| chunk.valid())
    }
    surrogates::repair(message);
    let text = valid_part(message);
    let mut arguments = None;
    let given = member(text, &["params", "arguments"]);
    if let Some(place) = given
        && place.starts_with('{')
    {
        memory.grow(place.len())?;
        arguments = compact(place);
        if arguments.is_some() {
            *message = replace(text, place, "{}").into();
        }
    } else if let Some(place @ "null") = given {
        // Some clients write this for a tool that takes no arguments.
        *message = replace(text, place, "{}").into();
    }
    let tree = tree_size(valid_part(message));
    if tree > MAX_TREE.bytes() {
        return Err(Unread::TooComplex);
    }
    // The call's record has a copy of the arguments, and rmcp makes one of the tree.
    let kept = arguments.as_ref().map_or(0, String::len) + tree;
    memory.resize(2 * kept + message.capacity())?;
    Ok(Held(Arc::new((arguments, memory))))
}

/// Stands for the structured content `json`, which is compact, until the answer has been serialised.
pub(super) fn wrap(json: String) -> Value {
    json!({WRAPPED: json})
}

/// The structured content that `value` stands for.
pub(super) fn wrapped(value: &Value) -> Option<&str> {
    value[WRAPPED].as_str()
}

/// A serialised answer with its structured content in place, if it has any.
pub(super) fn unwrap(answer: &str) -> Option<String> {
    let wrapped = member(answer, &["result", "structuredContent"])?;
    let json: String = serde_json::from_str(member(wrapped, &[WRAPPED])?).ok()?;
    Some(replace(answer, wrapped, &json))
}
