//! From a component's values to JSON.

use std::io;

use serde::ser::{Error, Serialize, Serializer};
use wasmtime::component::Val;

use crate::types::Json;

/// Gives nothing if it would be longer than `limit`. No value is `null`.
pub(super) fn json(value: Option<&Val>, limit: usize) -> Option<Json> {
    let value = value.map(AsJson);
    // Measured first, since escapes can make a guest's string six times as long.
    serde_json::to_writer(Room(limit), &value).ok()?;
    Json::encode(&value).ok()
}

/// Takes this many bytes, and keeps none.
struct Room(usize);

impl io::Write for Room {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0 = self
            .0
            .checked_sub(bytes.len())
            .ok_or(io::ErrorKind::FileTooLarge)?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

struct AsJson<'a>(&'a Val);

impl Serialize for AsJson<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let case = |out: S, name: &str, payload: Option<&Val>| match payload {
            Some(payload) => out.collect_map([(name, AsJson(payload))]),
            None => out.serialize_str(name),
        };
        match self.0 {
            Val::Bool(value) => value.serialize(out),
            Val::S8(value) => value.serialize(out),
            Val::U8(value) => value.serialize(out),
            Val::S16(value) => value.serialize(out),
            Val::U16(value) => value.serialize(out),
            Val::S32(value) => value.serialize(out),
            Val::U32(value) => value.serialize(out),
            Val::S64(value) => value.serialize(out),
            Val::U64(value) => value.serialize(out),
            Val::Float32(value) if value.is_finite() => value.serialize(out),
            Val::Float64(value) if value.is_finite() => value.serialize(out),
            Val::Float32(value) => not_finite((*value).into()).serialize(out),
            Val::Float64(value) => not_finite(*value).serialize(out),
            Val::Char(value) => value.serialize(out),
            Val::String(text) | Val::Enum(text) => text.serialize(out),
            Val::Flags(names) => names.serialize(out),
            Val::List(items) | Val::Tuple(items) => out.collect_seq(items.iter().map(AsJson)),
            Val::Record(fields) => {
                out.collect_map(fields.iter().map(|(name, value)| (name, AsJson(value))))
            }
            Val::Variant(name, payload) => case(out, name, payload.as_deref()),
            Val::Result(Ok(payload)) => case(out, "ok", payload.as_deref()),
            Val::Result(Err(payload)) => case(out, "err", payload.as_deref()),
            // Otherwise `some(none)` and `none` would both be null.
            Val::Option(Some(some)) if matches!(**some, Val::Option(_)) => {
                case(out, "some", Some(some))
            }
            Val::Option(some) => some.as_deref().map(AsJson).serialize(out),
            _ => Err(S::Error::custom("it has no form in JSON")),
        }
    }
}

fn not_finite(value: f64) -> &'static str {
    match value {
        f64::INFINITY => "Infinity",
        f64::NEG_INFINITY => "-Infinity",
        _ => "NaN",
    }
}
