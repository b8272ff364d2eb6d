//! The wire formats, free of I/O so that they are tested natively.

#[cfg(any(test, feature = "reactor", feature = "command"))]
pub mod envelope;
#[cfg(any(test, feature = "command"))]
pub mod frames;
#[cfg(any(test, feature = "command"))]
pub mod input;
pub mod lines;
#[cfg(any(test, feature = "reactor", feature = "command"))]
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
    Protocol(String),
    Output(String),
}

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
