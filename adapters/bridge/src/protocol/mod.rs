//! The wire formats, free of I/O so that they are tested natively.

#[cfg(any(test, feature = "embabel"))]
pub mod envelope;
#[cfg(any(test, feature = "command"))]
pub mod frames;
#[cfg(any(test, feature = "command", feature = "subako"))]
pub mod input;
#[cfg(not(feature = "cli"))]
pub mod lines;
#[cfg(any(test, feature = "subako"))]
pub mod mcp;
#[cfg(any(test, feature = "embabel"))]
pub mod request;

use serde_json::value::RawValue;

/// The size of arguments, a response, a gateway request or a reply.
pub const MAX_PAYLOAD: usize = 1 << 20;

/// A host keeps no more of a call's logs, so no more is worth copying.
#[cfg(feature = "component")]
pub const MAX_LOG: usize = 64 << 10;

/// A rule that the guest broke.
#[derive(Debug, PartialEq)]
pub enum Violation {
    #[cfg_attr(feature = "cli", expect(dead_code))]
    Protocol(String),
    Output(String),
}

#[cfg(not(feature = "subako"))]
pub fn check_size(what: &str, len: usize) -> Result<(), Violation> {
    if len > MAX_PAYLOAD {
        let message = format!("{what} is larger than the limit of 1 MiB");
        return Err(Violation::Output(message));
    }
    Ok(())
}

/// Checks a call's arguments. In a composition they come from another guest,
/// and must not be able to add lines or keys to what ours reads.
pub fn arguments(text: &str) -> Result<&str, String> {
    if text.len() > MAX_PAYLOAD {
        return Err("the arguments are larger than the limit of 1 MiB".into());
    }
    json(text).map_err(|error| format!("the arguments are not JSON: {error}"))
}

/// The one JSON value in `text`, without the whitespace around it.
fn json(text: &str) -> serde_json::Result<&str> {
    serde_json::from_str::<&RawValue>(text).map(RawValue::get)
}

/// The text of a JSON string. JavaScript guests can write half a surrogate
/// pair, which is not worth losing a message over.
#[cfg(not(feature = "cli"))]
fn text(value: &RawValue) -> Option<String> {
    use std::fmt;

    use serde::de::{self, Deserializer, Visitor};

    struct Lossy;

    impl Visitor<'_> for Lossy {
        type Value = String;

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("a string")
        }

        fn visit_bytes<E: de::Error>(self, bytes: &[u8]) -> Result<String, E> {
            Ok(String::from_utf8_lossy(bytes).into_owned())
        }
    }

    value.deserialize_bytes(Lossy).ok()
}

/// `text` as a JSON string.
pub fn quote(text: &str) -> String {
    serde_json::to_string(text).expect("a string always serialises")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn arguments_are_exactly_one_value() {
        assert_eq!(arguments(" [1.10, 1e999]\n"), Ok("[1.10, 1e999]"));
        for text in ["", "{", "1 2", r#"{},"function":"other""#] {
            assert!(arguments(text).unwrap_err().contains("not JSON"), "{text}");
        }
    }

    #[test]
    fn arguments_may_fill_the_limit_and_no_more() {
        let string = |len: usize| quote(&"x".repeat(len - 2));
        assert!(arguments(&string(MAX_PAYLOAD)).is_ok());
        let error = arguments(&string(MAX_PAYLOAD + 1)).unwrap_err();
        assert!(error.contains("1 MiB"));
    }
}
