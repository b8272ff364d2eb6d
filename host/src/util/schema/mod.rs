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

use serde_json::{Map, Value};

pub(crate) use check::{Checker, Compiler, Unusable, with_compiler};
#[cfg(feature = "serve")]
pub(crate) use {complete::subschemas, kinds::Kinds, references::References};

pub(crate) type Members = Map<String, Value>;

/// Schemas that a value fits all of.
pub(crate) type Case<'a> = Vec<&'a Value>;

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
    /// Whether the original has OpenAPI's `nullable`, which validators do not know.
    pub(crate) had_nullable: bool,
}

/// Which of a tool's schemas one is.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Side {
    Input,
    /// Clients fail a result that does not fit, so this loses what validators disagree about.
    Output,
}

impl Compiler {
    /// Rewrites `schema`. All the schemas of one compiler share a limit on their size.
    pub(crate) fn plain(&mut self, schema: &Value, side: Side) -> Plain {
        let mut plain = rewrite::rewrite(schema, side, &mut self.parts);
        complete::complete(&mut plain);
        plain
    }
}

impl Plain {
    /// The definition that `schema` refers to.
    fn target(&self, schema: &Value) -> Option<&Value> {
        self.definitions.get(definition_name(schema)?)
    }

    /// The ways in which a value can fit all of `schemas`, with one for each choice of their
    /// unions. Each step of the work is taken from `steps`. When those run out, the cases have
    /// fewer parts, and so describe more values.
    pub(crate) fn cases<'a>(&'a self, schemas: Case<'a>, steps: &mut usize) -> Vec<Case<'a>> {
        let mut cases = Vec::new();
        let mut open = vec![(Case::new(), schemas, Vec::new())];
        while let Some((mut case, mut pending, mut unions)) = open.pop() {
            while let Some(schema) = pending.pop().filter(|_| spend(steps, 1)) {
                case.push(schema);
                let parts = list(&schema["allOf"]);
                if spend(steps, parts.len()) {
                    pending.extend(parts.iter().rev().chain(self.target(schema)));
                }
                unions.extend(["anyOf", "oneOf"].iter().filter_map(|key| schema.get(key)));
            }
            let choices = unions.pop().map(list).unwrap_or_default();
            if choices.is_empty() || !spend(steps, choices.len() * (case.len() + unions.len())) {
                cases.push(case);
                continue;
            }
            let follow = |choice| (case.clone(), vec![choice], unions.clone());
            open.extend(choices.iter().rev().map(follow));
        }
        cases
    }

    /// Gives `schema`, which was made from parts of this one, the definitions that it needs.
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

fn spend(steps: &mut usize, cost: usize) -> bool {
    let had_enough = *steps >= cost;
    *steps = steps.saturating_sub(cost);
    had_enough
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
