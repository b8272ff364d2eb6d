//! JSON Schemas, which come from packages and are not trusted.
//!
//! `rewrite` turns a schema of any draft into one that is [`Plain`], with the help of
//! `references`, and `complete` then says in each part which `kinds` of value it takes. `tidy`
//! uses a plain schema to forgive what models get wrong. `check` validates within limits.

mod check;
mod complete;
mod kinds;
mod references;
mod rewrite;
mod tidy;

use std::collections::HashSet;
use std::ptr;

use serde_json::{Map, Value};

pub(crate) use check::{Checker, Compiler, Unusable, with_compiler};
#[cfg(feature = "serve")]
pub(crate) use {complete::subschemas, kinds::Kinds, references::References};

pub(crate) type Members = Map<String, Value>;

/// What a reference in a plain schema starts with.
const DEFINITIONS: &str = "#/$defs/";

/// A schema in the part of draft 2020-12 that every client and model API takes. Whatever fits
/// the original fits this too.
///
/// Every part is an object. Each property has a `type`, each object has `properties`, and each
/// array has `items`. No number passes 2^53, and each `$ref` names one of the `definitions`.
pub(crate) struct Plain {
    pub(crate) root: Value,
    definitions: Members,
}

/// Which of a tool's schemas one is.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Side {
    Input,
    /// Clients fail a result that does not fit, so this loses what validators disagree about.
    Output,
}

impl Plain {
    pub(crate) fn new(schema: &Value, side: Side) -> Self {
        let mut plain = rewrite::rewrite(schema, side);
        complete::complete(&mut plain);
        plain
    }

    /// The definition that `schema` refers to.
    pub(crate) fn target(&self, schema: &Value) -> Option<&Value> {
        self.definitions.get(definition_name(schema)?)
    }

    /// `schemas`, and all the others that can describe the same value.
    pub(crate) fn applicable<'a>(&'a self, mut schemas: Vec<&'a Value>) -> Vec<&'a Value> {
        let (mut seen, mut next) = (HashSet::new(), 0);
        while let Some(&schema) = schemas.get(next) {
            next += 1;
            schemas.extend(
                self.target(schema)
                    .filter(|&it| seen.insert(ptr::from_ref(it))),
            );
            schemas.extend(
                ["allOf", "anyOf", "oneOf"]
                    .iter()
                    .flat_map(|key| list(&schema[key])),
            );
            schemas.extend(["then", "else"].iter().filter_map(|key| schema.get(key)));
        }
        schemas
    }

    /// Gives `schema`, which was made from parts of this one, the definitions that it needs.
    #[cfg(feature = "serve")]
    pub(crate) fn with_definitions(&self, mut schema: Members) -> Members {
        let (mut needed, mut pending) = (Members::new(), Vec::from_iter(schema.values()));
        while let Some(value) = pending.pop() {
            pending.extend(list(value));
            pending.extend(value.as_object().into_iter().flat_map(Map::values));
            if let Some((name, target)) = definition_name(value).zip(self.target(value))
                && !needed.contains_key(name)
            {
                needed.insert(name.into(), target.clone());
                pending.push(target);
            }
        }
        if !needed.is_empty() {
            schema.insert("$defs".into(), needed.into());
        }
        schema
    }
}

fn definition_name(schema: &Value) -> Option<&str> {
    schema["$ref"].as_str()?.strip_prefix(DEFINITIONS)
}

/// The items of an array, and nothing for any other value.
pub(crate) fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// How a keyword's value holds schemas.
#[derive(Clone, Copy, PartialEq)]
enum Holds {
    One,
    List,
    Named,
}

fn holds(keyword: &str) -> Option<Holds> {
    Some(match keyword {
        "additionalProperties" | "contains" | "items" | "propertyNames" => Holds::One,
        "not" | "if" | "then" | "else" => Holds::One,
        "allOf" | "anyOf" | "oneOf" | "prefixItems" => Holds::List,
        "dependentSchemas" | "patternProperties" | "properties" => Holds::Named,
        _ => return None,
    })
}
