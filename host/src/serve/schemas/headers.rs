//! The arguments that a client repeats in `Mcp-Param-*` headers, for proxies to route by.
//!
//! rmcp could compare the two, but it is not given a call's arguments, and would not know which
//! version of the tool the session has.

use base64::prelude::{BASE64_STANDARD, Engine};
use http::{HeaderMap, HeaderName};
use serde_json::Value;

use crate::util::json::{member, whole_number};
use crate::util::schema::{Members, subschemas};

const ANNOTATION: &str = "x-mcp-header";
/// Each of them takes a search of the arguments.
const MAX_MIRRORED: usize = 32;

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
            (Some(header), Some(path), _) if is_primitive => self.0.push((header, path.to_vec())),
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
        for (header, path) in &self.0 {
            let argument = member(args, &Vec::from_iter(path.iter().map(String::as_str)));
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
