//! A JSON object whose members stay as text until they are asked for.

use std::collections::BTreeMap;

use serde_json::value::RawValue;

use crate::json::text;

pub(super) struct Object<'a>(pub(super) BTreeMap<String, &'a RawValue>);

impl<'a> Object<'a> {
    pub(super) fn parse(json: &'a str) -> Option<Self> {
        serde_json::from_str(json).ok().map(Object)
    }

    /// Encoders differ on whether to leave a member out or make it `null`.
    pub(super) fn json(&self, key: &str) -> Option<&'a str> {
        Some(self.0.get(key)?.get()).filter(|json| *json != "null")
    }

    pub(super) fn text(&self, key: &str) -> Option<String> {
        text(self.0.get(key)?)
    }

    /// The members of an array of objects, which is empty if it is missing.
    pub(super) fn objects(&self, key: &str) -> Result<Vec<Object<'a>>, String> {
        let objects = serde_json::from_str::<Vec<_>>(self.json(key).unwrap_or("[]"));
        let objects = objects.map_err(|_| format!("`{key}` that is not an array of objects"))?;
        Ok(objects.into_iter().map(Object).collect())
    }
}
