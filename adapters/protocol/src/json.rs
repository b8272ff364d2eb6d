//! JSON that is checked and passed on as text.

use std::fmt;

use serde::de::{self, Deserializer, Visitor};
use serde_json::value::RawValue;

use crate::{Size, scan};

/// The one JSON value in `bytes`, if they are UTF-8 and have one. This is quick, and gives no reason.
pub fn whole_in(bytes: &[u8]) -> Option<&str> {
    crate::scan::whole(simdutf8::basic::from_utf8(bytes).ok()?)
}

/// Checks a call's arguments. In a composition they come from another guest,
/// and must not be able to add lines or keys to what ours reads.
pub fn arguments(text: &str, limit: Size) -> Result<&str, String> {
    limit
        .check("the arguments are", text.len())
        .map_err(|error| error.to_string())?;
    value(text).map_err(|error| format!("the arguments are not JSON: {error}"))
}

/// The one JSON value in `text`, without the whitespace around it.
pub fn value(text: &str) -> serde_json::Result<&str> {
    scan::whole(text).map_or_else(|| serde_json::from_str(text).map(RawValue::get), Ok)
}

/// The text of a JSON string. JavaScript guests can write half a surrogate
/// pair, which is not worth losing a message over.
pub(crate) fn text(value: &RawValue) -> Option<String> {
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
    use crate::DEFAULT_PAYLOAD;

    const MAX_PAYLOAD: usize = DEFAULT_PAYLOAD.bytes();

    fn arguments(text: &str) -> Result<&str, String> {
        super::arguments(text, DEFAULT_PAYLOAD)
    }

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
