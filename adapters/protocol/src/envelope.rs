//! `{"result": …}` and `{"error": "…"}`.

use std::fmt;

use serde::de::{Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

use crate::json::{self, quote, text};
use crate::{Size, Violation};

/// How nearly every guest starts a result.
pub const RESULT_START: &[u8] = br#"{"result":"#;

/// The answer of a reactor or a command, or of the gateway to one.
#[derive(Debug, PartialEq)]
pub enum Envelope {
    /// The value, as JSON text.
    Result(String),
    /// The message.
    Error(String),
}

impl Envelope {
    /// Reads a guest's response.
    pub fn parse(bytes: &[u8]) -> Result<Self, Violation> {
        if let Some(value) = usual_result(bytes) {
            return Ok(Envelope::Result(value.into()));
        }
        let malformed = |why: &str| {
            Violation::Protocol(format!(
                r#"the response {why}; it must be {{"result": ...}} or {{"error": "..."}}"#
            ))
        };
        let members = Members::parse(bytes).map_err(|why| malformed(&why))?;
        match (members.count, members.get("result"), members.get("error")) {
            (1, Some(value), _) => Ok(Envelope::Result(value.get().into())),
            (1, _, Some(message)) => text(message)
                .map(Envelope::Error)
                .ok_or_else(|| malformed(&format!("has an error that is {}", kind(message.get())))),
            (0, ..) => Err(malformed("has no keys")),
            (_, Some(_), Some(_)) => Err(malformed("has both a result and an error")),
            _ => Err(malformed(&match members.stray() {
                Some(key) => format!("has the key {}", quote(key)),
                None => "repeats its key".into(),
            })),
        }
    }
}

/// The value of a result that is written as nearly every guest writes it, which is quick to check.
fn usual_result(bytes: &[u8]) -> Option<&str> {
    let value = bytes.strip_prefix(RESULT_START)?;
    let value = value
        .strip_suffix(b"\n")
        .unwrap_or(value)
        .strip_suffix(b"}")?;
    json::whole_in(value)
}

/// The envelope that a guest gets for a reply of the gateway. It is valid and
/// within the limit even if the reply is not.
pub fn reply(reply: &Envelope, limit: Size) -> String {
    let error = |message: &str| [r#"{"error":"#, &quote(message), "}"].concat();
    let envelope = match reply {
        Envelope::Error(message) => error(message),
        Envelope::Result(value) => match json::value(value) {
            Ok(value) => [r#"{"result":"#, value, "}"].concat(),
            Err(why) => error(&format!("the gateway's reply is not JSON: {why}")),
        },
    };
    match limit.check("the gateway's reply is", envelope.len()) {
        Ok(()) => envelope,
        Err(too_large) => error(&too_large.to_string()),
    }
}

/// What the convention needs to know of a JSON object. A derived struct would
/// also accept an array, and could not tell `null` from nothing.
pub(crate) struct Members<'a> {
    /// The last member of each name in `KEYS`, and the first of any other name.
    kept: Vec<(String, &'a RawValue)>,
    count: usize,
}

const KEYS: [&str; 4] = ["result", "error", "tool", "args"];

impl<'a> Members<'a> {
    /// An error reads on from the name of what was being parsed.
    pub(crate) fn parse(bytes: &'a [u8]) -> Result<Self, String> {
        let text = str::from_utf8(bytes)
            .map_err(|error| format!("is not UTF-8 after byte {}", error.valid_up_to()))?;
        let mut parser = serde_json::Deserializer::from_str(text);
        let members = Members {
            kept: Vec::new(),
            count: 0,
        };
        let members = parser.deserialize_map(members);
        members
            .and_then(|members| parser.end().map(|()| members))
            .map_err(|error| match json::value(text) {
                Ok(value) if !value.starts_with('{') => {
                    format!("is {}, not an object", kind(value))
                }
                _ if text.trim_ascii().is_empty() => "is empty".into(),
                Ok(_) => format!("is not JSON ({error})"),
                Err(error) => format!("is not JSON ({error})"),
            })
    }

    pub(crate) fn get(&self, key: &str) -> Option<&'a RawValue> {
        let member = self.kept.iter().find(|(name, _)| name == key);
        member.map(|(_, value)| *value)
    }

    /// The start of a key that has no place in an envelope.
    fn stray(&self) -> Option<&str> {
        let mut keys = self.kept.iter().map(|(name, _)| name.as_str());
        let key = keys.find(|key| !matches!(*key, "result" | "error"))?;
        Some(&key[..key.floor_char_boundary(64)])
    }
}

impl<'a> Visitor<'a> for Members<'a> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'a>>(mut self, mut map: A) -> Result<Self, A::Error> {
        let mut has_other = false;
        while let Some((key, value)) = map.next_entry::<String, &RawValue>()? {
            self.count += 1;
            if KEYS.contains(&key.as_str()) {
                self.kept.retain(|(name, _)| *name != key);
            } else if std::mem::replace(&mut has_other, true) {
                continue;
            }
            self.kept.push((key, value));
        }
        Ok(self)
    }
}

fn kind(json: &str) -> &'static str {
    match json.as_bytes().first() {
        Some(b'{') => "an object",
        Some(b'[') => "an array",
        Some(b'"') => "a string",
        Some(b't' | b'f') => "a boolean",
        Some(b'n') => "null",
        _ => "a number",
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::DEFAULT_PAYLOAD;

    const MAX_PAYLOAD: usize = DEFAULT_PAYLOAD.bytes();

    fn reply(envelope: &Envelope) -> String {
        super::reply(envelope, DEFAULT_PAYLOAD)
    }

    fn parse(text: &str) -> Result<Envelope, Violation> {
        Envelope::parse(text.as_bytes())
    }

    #[test]
    fn a_result_is_kept_as_written() {
        for value in ["null", r#"{"b":1.10,"a":123456789012345678901234567890}"#] {
            let envelope = parse(&format!(" {{\"result\": {value} }}\r\n"));
            assert_eq!(envelope, Ok(Envelope::Result(value.into())));
        }
    }

    #[test]
    fn a_result_may_nest_deeply() {
        let value = "[".repeat(100_000) + &"]".repeat(100_000);
        let envelope = parse(&format!(r#"{{"result":{value}}}"#));
        assert_eq!(envelope, Ok(Envelope::Result(value)));
    }

    #[test]
    fn half_a_surrogate_pair_does_not_lose_the_error() {
        let Ok(Envelope::Error(message)) = parse(r#"{"error":"cut \ud83d"}"#) else {
            panic!("not an error envelope");
        };
        assert!(message.starts_with("cut \u{fffd}"));
    }

    #[test]
    fn anything_else_says_what_is_wrong() {
        for (text, why) in [
            (" ", "is empty"),
            (r#"{"result":1} x"#, "is not JSON (trailing characters"),
            ("[1]", "is an array, not an object"),
            ("{}", "has no keys"),
            (r#"{"value":1}"#, r#"has the key "value""#),
            (r#"{"result":1,"args":1}"#, r#"has the key "args""#),
            (r#"{"result":1,"result":1}"#, "repeats its key"),
            (r#"{"result":1,"error":null}"#, "has both"),
            (r#"{"error":[104]}"#, "has an error that is an array"),
        ] {
            match parse(text) {
                Err(Violation::Protocol(message)) => assert!(message.contains(why), "{message}"),
                other => panic!("{text} gave {other:?}"),
            }
        }
    }

    #[test]
    fn a_reply_is_always_an_envelope_within_the_limit() {
        let result = |value: &str| reply(&Envelope::Result(value.into()));
        let fits = quote(&"x".repeat(MAX_PAYLOAD - r#"{"result":""}"#.len()));
        assert_eq!(result(&fits).len(), MAX_PAYLOAD);
        assert!(result(&format!("[{fits}]")).contains("larger than the limit"));
        assert!(result("1}\n{").starts_with(r#"{"error":"#));
        assert_eq!(reply(&Envelope::Error("a\"".into())), r#"{"error":"a\""}"#);
    }
}
