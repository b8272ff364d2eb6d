//! JSON that is checked, and never rebuilt.

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::Error;

/// One JSON value, kept as the text it came in, so that the order of keys and
/// the digits of numbers survive. Equality is that of the text.
#[derive(Clone, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Json(Box<RawValue>);

impl Json {
    /// Checks that `text` is JSON, and drops the whitespace around it.
    pub fn new(text: impl Into<String>) -> Result<Self, Error> {
        Self::check(text.into()).map_err(Error::Json)
    }

    pub(crate) fn check(text: String) -> serde_json::Result<Self> {
        RawValue::from_string(text).map(Json)
    }

    /// Serialises `value`.
    pub fn encode(value: &(impl Serialize + ?Sized)) -> Result<Self, Error> {
        let raw = serde_json::value::to_raw_value(value);
        raw.map(Json).map_err(Error::Json)
    }

    /// Deserialises the value.
    pub fn decode<'a, T: Deserialize<'a>>(&'a self) -> Result<T, Error> {
        serde_json::from_str(self.as_str()).map_err(Error::Json)
    }

    /// The text.
    pub fn as_str(&self) -> &str {
        self.0.get()
    }
}

impl From<serde_json::Value> for Json {
    fn from(value: serde_json::Value) -> Self {
        Json::encode(&value).expect("a `Value` always serialises")
    }
}

impl From<Json> for String {
    fn from(json: Json) -> Self {
        Box::<str>::from(json.0).into()
    }
}

impl PartialEq for Json {
    fn eq(&self, other: &Self) -> bool {
        self.as_str() == other.as_str()
    }
}

impl Eq for Json {}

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
