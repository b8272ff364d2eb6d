//! The arguments that a client repeats in `Mcp-Param-*` headers, for proxies to route by.
//!
//! rmcp could compare the two, but it is not given a call's arguments, and would not know which
//! version of the tool the session has.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use http::{HeaderMap, HeaderName};
use serde_json::Value;

use crate::util::json::{each_member, whole_number};
use crate::util::schema::{Members, subschemas};

const ANNOTATION: &str = "x-mcp-header";
const MAX_MIRRORED: usize = 32;
/// Each level takes another reading of the arguments.
const MAX_DEPTH: usize = 4;

/// Each header, with the path of its argument.
#[derive(Default)]
pub(super) struct Mirrored(Vec<(HeaderName, Vec<String>)>);

impl Mirrored {
    /// Reads the annotations of `schema`, and removes each for which a client would drop the tool.
    pub(super) fn find(schema: Members) -> (Self, Members) {
        let (mut mirrored, mut schema) = (Mirrored::default(), Value::Object(schema));
        mirrored.visit(&mut schema, Some(&mut Vec::new()));
        let definitions = schema.get_mut("$defs").and_then(Value::as_object_mut);
        for (_, definition) in definitions.into_iter().flatten() {
            mirrored.visit(definition, None);
        }
        (
            mirrored,
            schema
                .as_object_mut()
                .map(std::mem::take)
                .unwrap_or_default(),
        )
    }

    /// There is a `path` only while nothing but `properties` has led to `schema`.
    fn visit(&mut self, schema: &mut Value, mut path: Option<&mut Vec<String>>) {
        let is_primitive = ["string", "integer", "boolean"]
            .iter()
            .any(|kind| schema["type"] == *kind);
        let name = schema[ANNOTATION].as_str().filter(|name| !name.is_empty());
        let header = name.and_then(|name| HeaderName::try_from(format!("mcp-param-{name}")).ok());
        let is_new = |header: &HeaderName| {
            self.0.len() < MAX_MIRRORED && self.0.iter().all(|(other, _)| other != header)
        };
        match (header.filter(is_new), &path, schema.as_object_mut()) {
            (Some(header), Some(path), _) if is_primitive && path.len() <= MAX_DEPTH => {
                self.0.push((header, path.to_vec()))
            }
            (.., Some(members)) => _ = members.remove(ANNOTATION),
            _ => {}
        }
        for (_, inner) in subschemas(schema).filter(|(keyword, _)| *keyword != "properties") {
            self.visit(inner, None);
        }
        let properties = schema.get_mut("properties").and_then(Value::as_object_mut);
        for (name, property) in properties.into_iter().flatten() {
            path.iter_mut().for_each(|path| path.push(name.clone()));
            self.visit(property, path.as_deref_mut());
            path.iter_mut().for_each(|path| _ = path.pop());
        }
    }

    pub(super) fn check(&self, headers: &HeaderMap, args: &str) -> Result<(), String> {
        let mut arguments = vec![Some(args); self.0.len()];
        for depth in 0..MAX_DEPTH {
            self.descend(&mut arguments, depth);
        }
        for ((header, path), argument) in self.0.iter().zip(arguments) {
            let argument = argument.filter(|json| !json.starts_with(['n', '{', '[']));
            let agrees = match (&Vec::from_iter(headers.get_all(header))[..], argument) {
                ([], None) => true,
                ([value], Some(json)) => value
                    .to_str()
                    .ok()
                    .and_then(decode)
                    .is_some_and(|text| says(&text, json)),
                _ => false,
            };
            if !agrees {
                let name = path.join(".");
                return Err(format!(
                    "the header {header} must repeat the argument {name}"
                ));
            }
        }
        Ok(())
    }

    /// Follows each path for one more step, and reads an object once for all the paths through it.
    fn descend(&self, found: &mut [Option<&str>], depth: usize) {
        let mut by_object = BTreeMap::<_, (_, Vec<_>)>::new();
        for ((_, path), found) in self.0.iter().zip(found) {
            if let Some(key) = path.get(depth)
                && let Some(object) = found.take()
            {
                let (_, wanted) = by_object
                    .entry(&path[..depth])
                    .or_insert((object, Vec::new()));
                wanted.push((key, found));
            }
        }
        for (object, mut wanted) in by_object.into_values() {
            each_member(object, |name, value| {
                for (_, found) in wanted.iter_mut().filter(|(key, _)| *key == name) {
                    **found = Some(value);
                }
            });
        }
    }
}

/// A value that a header could not hold is sent in base64.
fn decode(value: &str) -> Option<String> {
    match value
        .strip_prefix("=?base64?")
        .and_then(|rest| rest.strip_suffix("?="))
    {
        Some(encoded) => String::from_utf8(BASE64_STANDARD.decode(encoded).ok()?).ok(),
        None => Some(value.into()),
    }
}

fn says(text: &str, json: &str) -> bool {
    match serde_json::from_str::<String>(json) {
        Ok(string) => string == text,
        Err(_) => {
            text == json
                || whole_number(json).is_some_and(|whole| whole_number(text) == Some(whole))
        }
    }
}
