//! The listed schema of a tool's arguments, and the way back from it to the tool's own.

use http::HeaderMap;
use serde_json::Value;

use super::headers::Mirrored;
use super::root;
use crate::util::json::member;
use crate::util::schema::{Compiler, Kinds, Members, Plain, Side};

/// The member that holds arguments that are not an object.
const INPUT: &str = "input";
/// With no `type`, one of these shows that a schema is not meant for an object.
const NOT_OF_OBJECTS: [&str; 12] = [
    "items",
    "prefixItems",
    "minItems",
    "maxItems",
    "pattern",
    "format",
    "minLength",
    "maxLength",
    "minimum",
    "maximum",
    "exclusiveMinimum",
    "exclusiveMaximum",
];

pub(crate) struct Input {
    own: Plain,
    wrapping: Wrapping,
    mirrored: Mirrored,
}

enum Wrapping {
    None,
    /// The schema has another `type` than `object`.
    Always,
    /// The schema has no `type`, so a client may also pass an object as it is. The member has a
    /// name that no such object is said to have.
    Optional(String),
}

impl Input {
    /// Also gives the schema to list.
    pub(crate) fn new(schema: &Value, compiler: &mut Compiler) -> (Self, Members) {
        let own = compiler.plain(schema, Side::Input);
        let wrapping = Wrapping::of(schema, &own);
        let top = match &wrapping {
            Wrapping::None => root::flatten(&own),
            Wrapping::Always => root::wrap(&own, INPUT),
            Wrapping::Optional(name) => root::wrap(&own, name),
        };
        let (mirrored, listed) = Mirrored::find(own.with_definitions(top));
        (
            Input {
                own,
                wrapping,
                mirrored,
            },
            listed,
        )
    }

    /// The tool's arguments, from the compact text of the object that a client sent.
    pub(crate) fn arguments(&self, sent: &str) -> String {
        let args = match &self.wrapping {
            Wrapping::None => sent,
            Wrapping::Always => match member(sent, &[INPUT]) {
                Some(inner) => inner,
                None if sent != "{}" && Kinds::declared(&self.own.root).has(Kinds::OBJECT) => sent,
                None => "null",
            },
            Wrapping::Optional(name) => {
                let is_alone =
                    |inner: &&str| sent.len() == r#"{"":}"#.len() + name.len() + inner.len();
                member(sent, &[name]).filter(is_alone).unwrap_or(sent)
            }
        };
        self.own.tidy(args).unwrap_or_else(|| args.into())
    }

    /// An error says how the headers of a request differ from the arguments that it `sent`.
    pub(crate) fn check_headers(&self, headers: &HeaderMap, sent: &str) -> Result<(), String> {
        self.mirrored.check(headers, sent)
    }
}

impl Wrapping {
    fn of(schema: &Value, plain: &Plain) -> Self {
        match schema.get("type") {
            Some(kind) if kind == "object" => return Wrapping::None,
            None if schema.is_object() || schema == true => {}
            _ => return Wrapping::Always,
        }
        let parts = root::cases(plain).concat();
        let is_of_others = |part: &&Value| match part.get("type") {
            Some(kind) => kind != "object",
            None => {
                part.get("properties").is_none()
                    && NOT_OF_OBJECTS
                        .iter()
                        .any(|keyword| part.get(keyword).is_some())
            }
        };
        if Kinds::declared(&plain.root) == Kinds::OBJECT || !parts.iter().any(is_of_others) {
            return Wrapping::None;
        }
        let mut name = String::from(INPUT);
        while parts
            .iter()
            .any(|part| part["properties"].get(&name).is_some())
        {
            name.push('_');
        }
        Wrapping::Optional(name)
    }
}
