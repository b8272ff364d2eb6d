//! JSON that is checked, and never rebuilt.

use std::fmt;

use serde::{Deserialize, Deserializer, Serialize, Serializer, ser};
use serde_json::value::RawValue;
use witling_protocol::json;

use super::Error;

/// One JSON value, kept as the text it came in, so that the order of keys and
/// the digits of numbers survive. Equality is that of the text.
#[derive(Clone, PartialEq, Eq)]
pub struct Json(Box<str>);

impl Json {
    /// Checks that `text` is JSON, and drops the whitespace around it.
    pub fn new(text: impl Into<String>) -> Result<Self, Error> {
        Self::check(text.into()).map_err(Error::Json)
    }

    pub(crate) fn check(text: String) -> serde_json::Result<Self> {
        let value = json::value(&text)?;
        Ok(Json(if value.len() == text.len() {
            text.into()
        } else {
            value.into()
        }))
    }

    /// Serialises `value`.
    pub fn encode(value: &(impl Serialize + ?Sized)) -> Result<Self, Error> {
        let raw = serde_json::value::to_raw_value(value);
        raw.map(|raw| Json(raw.into())).map_err(Error::Json)
    }

    /// Deserialises the value.
    pub fn decode<'a, T: Deserialize<'a>>(&'a self) -> Result<T, Error> {
        serde_json::from_str(self.as_str()).map_err(Error::Json)
    }

    /// The text.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl From<serde_json::Value> for Json {
    fn from(value: serde_json::Value) -> Self {
        Json::encode(&value).expect("a `Value` always serialises")
    }
}

impl From<Json> for String {
    fn from(json: Json) -> Self {
        json.0.into()
    }
}

impl Serialize for Json {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.decode::<&RawValue>()
            .map_err(ser::Error::custom)?
            .serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Json {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Box::<RawValue>::deserialize(deserializer).map(|raw| Json(raw.into()))
    }
}

impl fmt::Display for Json {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

impl fmt::Debug for Json {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Json({self})")
    }
}
