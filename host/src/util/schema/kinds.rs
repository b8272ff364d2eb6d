//! Sets of the types of JSON.

use std::ops::{BitAnd, BitOr};

use serde_json::{Value, json};

use super::list;

#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Kinds(u8);

/// `number` comes before `integer`, which is a part of it.
const NAMED: [(&str, Kinds); 7] = [
    ("object", Kinds::OBJECT),
    ("array", Kinds::ARRAY),
    ("string", Kinds::STRING),
    ("number", Kinds(Kinds::INTEGER.0 | Kinds::FRACTION.0)),
    ("integer", Kinds::INTEGER),
    ("boolean", Kinds::BOOLEAN),
    ("null", Kinds::NULL),
];

impl Kinds {
    pub(crate) const NONE: Kinds = Kinds(0);
    pub(crate) const OBJECT: Kinds = Kinds(1);
    pub(super) const ARRAY: Kinds = Kinds(1 << 1);
    const STRING: Kinds = Kinds(1 << 2);
    pub(super) const INTEGER: Kinds = Kinds(1 << 3);
    pub(super) const FRACTION: Kinds = Kinds(1 << 4);
    const BOOLEAN: Kinds = Kinds(1 << 5);
    pub(super) const NULL: Kinds = Kinds(1 << 6);
    pub(crate) const ALL: Kinds = Kinds((1 << 7) - 1);

    /// What the `type` of `schema` allows. One that is missing or invalid allows everything.
    pub(crate) fn declared(schema: &Value) -> Kinds {
        let named = |name: &Value| {
            let known = NAMED.iter().find(|(known, _)| name == known);
            known.map_or(Kinds::ALL, |(_, kinds)| *kinds)
        };
        match list(&schema["type"]) {
            [] => named(&schema["type"]),
            names => names.iter().map(named).collect(),
        }
    }

    /// What all of `schemas` allow.
    pub(crate) fn common(schemas: &[&Value]) -> Kinds {
        let kinds = |schema: &&Value| match schema["not"].as_object() {
            Some(anything) if anything.is_empty() => Kinds::NONE,
            _ => Kinds::declared(schema),
        };
        schemas.iter().map(kinds).fold(Kinds::ALL, BitAnd::bitand)
    }

    pub(super) fn of(value: &Value) -> Kinds {
        match value {
            Value::Null => Kinds::NULL,
            Value::Bool(_) => Kinds::BOOLEAN,
            Value::Number(number) if number.as_f64().is_some_and(|it| it.fract() == 0.0) => {
                Kinds::INTEGER
            }
            Value::Number(_) => Kinds::INTEGER | Kinds::FRACTION,
            Value::String(_) => Kinds::STRING,
            Value::Array(_) => Kinds::ARRAY,
            Value::Object(_) => Kinds::OBJECT,
        }
    }

    pub(crate) fn has(self, others: Kinds) -> bool {
        self & others == others
    }

    /// Sets the `type` of `schema`, and adds what clients want beside that type.
    pub(crate) fn declare(self, schema: &mut Value) {
        if schema.get("type").is_none() || Kinds::declared(schema) != self {
            schema["type"] = self.names();
        }
        for (kinds, keyword) in [(Kinds::OBJECT, "properties"), (Kinds::ARRAY, "items")] {
            if self.has(kinds) && schema.get(keyword).is_none() {
                schema[keyword] = json!({});
            }
        }
    }

    /// The value of a `type`.
    pub(super) fn names(self) -> Value {
        let is_implied = |kinds| kinds == Kinds::INTEGER && self.has(Kinds::FRACTION);
        let named = NAMED
            .iter()
            .filter(|(_, kinds)| self.has(*kinds) && !is_implied(*kinds));
        match Vec::from_iter(named.map(|(name, _)| *name))[..] {
            [name] => name.into(),
            ref names => names.into(),
        }
    }
}

impl BitOr for Kinds {
    type Output = Kinds;

    fn bitor(self, other: Kinds) -> Kinds {
        Kinds(self.0 | other.0)
    }
}

impl BitAnd for Kinds {
    type Output = Kinds;

    fn bitand(self, other: Kinds) -> Kinds {
        Kinds(self.0 & other.0)
    }
}

/// The union of them all.
impl FromIterator<Kinds> for Kinds {
    fn from_iter<I: IntoIterator<Item = Kinds>>(all: I) -> Kinds {
        all.into_iter().fold(Kinds::NONE, BitOr::bitor)
    }
}
