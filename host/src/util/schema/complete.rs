//! Writes into each part of a rewritten schema which kinds of value it takes.

use std::collections::HashMap;
use std::mem;

use serde_json::{Value, json};

use super::kinds::Kinds;
use super::rewrite::only_annotates;
use super::{Holds, Members, Plain, definition_name, holds, list};

/// How far references may lead while they describe one value.
const MAX_DEPTH: usize = 64;
/// The keywords whose schemas describe the same value as the schema that has them.
const IN_PLACE: [&str; 8] = [
    "allOf",
    "anyOf",
    "oneOf",
    "not",
    "if",
    "then",
    "else",
    "dependentSchemas",
];

pub(super) fn complete(plain: &mut Plain) {
    let mut completer = Completer {
        waiting: mem::take(&mut plain.definitions),
        measured: Members::new(),
        kinds: HashMap::new(),
    };
    while let Some(name) = completer.waiting.keys().next().cloned() {
        completer.definition(&name, 0);
    }
    plain.definitions = mem::take(&mut completer.measured);
    for schema in plain.definitions.values_mut().chain([&mut plain.root]) {
        completer.complete(schema);
    }
}

/// The schemas directly within `schema`, each with its keyword.
pub(crate) fn subschemas(schema: &mut Value) -> impl Iterator<Item = (&str, &mut Value)> {
    let members = schema.as_object_mut().into_iter().flatten();
    members.flat_map(|(keyword, value)| {
        let schemas = match (holds(keyword), value) {
            (Some(Holds::List), Value::Array(schemas)) => schemas.iter_mut().collect(),
            (Some(Holds::Named), Value::Object(named)) => named.values_mut().collect(),
            (Some(Holds::One), schema @ Value::Object(_)) => vec![schema],
            _ => Vec::new(),
        };
        schemas.into_iter().map(move |schema| (&**keyword, schema))
    })
}

/// A definition is in neither map while its kinds are being found.
struct Completer {
    waiting: Members,
    measured: Members,
    kinds: HashMap<String, Kinds>,
}

impl Completer {
    /// There are none if finding them would lead in a circle, or too far.
    fn definition(&mut self, name: &str, depth: usize) -> Option<Kinds> {
        if depth < MAX_DEPTH
            && let Some(mut schema) = self.waiting.remove(name)
        {
            let kinds = self.kinds(&mut schema, depth);
            self.kinds.insert(name.into(), kinds);
            self.measured.insert(name.into(), schema);
        }
        self.kinds.get(name).copied()
    }

    /// Also removes a reference that a validator would follow without end.
    fn kinds(&mut self, schema: &mut Value, depth: usize) -> Kinds {
        let mut kinds = Kinds::common(&[schema]);
        if let Some(value) = schema.get("const") {
            kinds = kinds & Kinds::of(value);
        }
        if let Some(values) = schema.get("enum") {
            kinds = kinds & list(values).iter().map(Kinds::of).collect();
        }
        match definition_name(schema).map(|name| self.definition(name, depth + 1)) {
            Some(Some(target)) => kinds = kinds & target,
            Some(None) => _ = schema.as_object_mut().map(|members| members.remove("$ref")),
            None => {}
        }
        let mut unions = HashMap::new();
        for (keyword, inner) in subschemas(schema).filter(|(keyword, _)| IN_PLACE.contains(keyword))
        {
            let inner = self.kinds(inner, depth + 1);
            match keyword {
                "allOf" => kinds = kinds & inner,
                "anyOf" | "oneOf" => {
                    let union = unions.entry(keyword).or_insert(inner);
                    *union = *union | inner;
                }
                _ => {}
            }
        }
        unions
            .into_values()
            .fold(kinds, |kinds, union| kinds & union)
    }

    fn complete(&mut self, schema: &mut Value) {
        join_with_null(schema);
        for (keyword, inner) in subschemas(schema) {
            self.complete(inner);
            if keyword == "properties" {
                Kinds::declared(inner).declare(inner);
            }
        }
        widen_items(schema);
        let kinds = match self.kinds(schema, 0) {
            Kinds::NONE => Kinds::declared(schema),
            kinds => kinds,
        };
        if kinds != Kinds::ALL || schema.get("type").is_some() {
            kinds.declare(schema);
        }
    }
}

/// Writes the union of one typed schema and `null` as that schema with one more type.
fn join_with_null(schema: &mut Value) {
    let null = json!({"type": "null"});
    let [other, last] = list(&schema["anyOf"]) else {
        return;
    };
    let (other, last) = if *other == null {
        (last, other)
    } else {
        (other, last)
    };
    let could_refuse_null = ["$ref", "const"]
        .iter()
        .chain(&IN_PLACE)
        .any(|keyword| other.get(keyword).is_some());
    let Some(outer) = schema
        .as_object()
        .filter(|outer| only_annotates(outer, "anyOf"))
    else {
        return;
    };
    if *last != null || could_refuse_null {
        return;
    }
    let mut joined = other.clone();
    joined["type"] = (Kinds::declared(other) | Kinds::NULL).names();
    if let Some(Value::Array(values)) = joined.get_mut("enum")
        && !values.contains(&Value::Null)
    {
        values.push(Value::Null);
    }
    for (keyword, value) in outer.iter().filter(|(keyword, _)| *keyword != "anyOf") {
        joined[keyword] = value.clone();
    }
    *schema = joined;
}

/// A client of draft 7 knows no `prefixItems`, and holds every item of a tuple to `items`.
fn widen_items(schema: &mut Value) {
    let first = list(&schema["prefixItems"]);
    if first.is_empty() {
        return;
    }
    let is_closed = schema["maxItems"]
        .as_u64()
        .is_some_and(|most| most <= first.len() as u64);
    let mut like_first = json!({});
    Kinds::from_iter(first.iter().map(Kinds::declared)).declare(&mut like_first);
    schema["items"] = match schema["items"].take() {
        _ if is_closed => like_first,
        Value::Null => json!({}),
        rest => {
            let kinds = Kinds::declared(&rest) | Kinds::declared(&like_first);
            let mut either = json!({"anyOf": [rest, like_first]});
            kinds.declare(&mut either);
            either
        }
    };
}
