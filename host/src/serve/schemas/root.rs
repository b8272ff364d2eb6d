//! Makes the object at the top of a listed schema.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::ptr;

use serde_json::{Value, json};

use crate::util::schema::{Kinds, Members, Plain, list};

/// Model APIs refuse these at the top of a schema.
const REFUSED: [&str; 10] = [
    "$ref", "allOf", "anyOf", "oneOf", "not", "if", "then", "else", "enum", "const",
];
/// A sentence that named more choices than this would not help a model.
const MAX_CHOICES: usize = 20;

/// An object whose one member, `name`, has the whole schema.
pub(super) fn wrap(plain: &Plain, name: &str) -> Members {
    let mut inner = plain.root.clone();
    Kinds::declared(&inner).declare(&mut inner);
    Members::from_iter([
        ("type".into(), "object".into()),
        ("properties".into(), json!({name: inner})),
        ("required".into(), json!([name])),
    ])
}

/// An object with the properties of all the schemas that are combined at the top.
pub(super) fn flatten(plain: &Plain) -> Members {
    let root = &plain.root;
    let mut found = BTreeMap::<&str, Vec<&Value>>::new();
    let mut seen = HashSet::new();
    for schema in plain.applicable(vec![root]) {
        for (name, property) in schema["properties"].as_object().into_iter().flatten() {
            // What the root says of a property holds in every choice.
            let is_overruled = !ptr::eq(schema, root) && root["properties"].get(name).is_some();
            if !is_overruled && seen.insert((name, property)) {
                found.entry(name).or_default().push(property);
            }
        }
    }
    let mut properties: Members = found
        .into_iter()
        .map(|(name, choices)| (name.into(), union(&choices)))
        .collect();

    let mut requirements = Requirements {
        plain,
        known: HashMap::new(),
    };
    let required = requirements.of(root);
    for name in &required {
        // Gemini refuses a required property that is not described.
        properties
            .entry(*name)
            .or_insert_with(|| union(&[&json!({})]));
    }
    let mut flat = root.as_object().cloned().unwrap_or_default();
    flat.retain(|keyword, _| !REFUSED.contains(&&**keyword));
    flat.insert("type".into(), "object".into());
    flat.insert("properties".into(), properties.into());
    if let Some(choices) = requirements.choices(&required) {
        let own = root["description"].as_str().unwrap_or_default();
        flat.insert(
            "description".into(),
            format!("{own}\n{choices}").trim_start().into(),
        );
    }
    if !required.is_empty() {
        flat.insert("required".into(), required.into());
    }
    flat
}

fn union(choices: &[&Value]) -> Value {
    let mut union = match choices {
        [only] => (*only).clone(),
        _ => json!({"anyOf": choices}),
    };
    Kinds::from_iter(choices.iter().copied().map(Kinds::declared)).declare(&mut union);
    union
}

/// Finds the properties that every value of a schema has.
struct Requirements<'a> {
    plain: &'a Plain,
    /// Many references can lead to one definition.
    known: HashMap<*const Value, Vec<&'a str>>,
}

impl<'a> Requirements<'a> {
    /// Leaving some out only loosens the listing, and this bounds the work.
    const MAX_KNOWN: usize = 1000;

    fn of(&mut self, schema: &'a Value) -> Vec<&'a str> {
        if let Some(known) = self.known.get(&ptr::from_ref(schema)) {
            return known.clone();
        } else if self.known.len() >= Self::MAX_KNOWN {
            return Vec::new();
        }
        self.known.insert(schema, Vec::new());
        let mut names: Vec<_> = list(&schema["required"])
            .iter()
            .filter_map(Value::as_str)
            .collect();
        for part in list(&schema["allOf"])
            .iter()
            .chain(self.plain.target(schema))
        {
            names.extend(self.of(part));
        }
        for keyword in ["anyOf", "oneOf"] {
            let choices = list(&schema[keyword]).iter().map(|choice| self.of(choice));
            let common = choices.reduce(|mut common, next| {
                let next = HashSet::<_>::from_iter(next);
                common.retain(|name| next.contains(name));
                common
            });
            names.extend(common.into_iter().flatten());
        }
        let mut seen = HashSet::new();
        names.retain(|name| seen.insert(*name));
        names.truncate(Self::MAX_KNOWN);
        self.known.insert(schema, names.clone());
        names
    }

    /// Says in words what a union at the top requires, beyond what is `always` required.
    fn choices(&mut self, always: &[&str]) -> Option<String> {
        let root = &self.plain.root;
        let choices = list(root.get("oneOf").or(root.get("anyOf"))?);
        let describe = |choice| {
            let mut names = self.of(choice);
            names.retain(|name| !always.contains(name));
            (!names.is_empty() && choices.len() <= MAX_CHOICES).then(|| names.join(" and "))
        };
        let choices: Vec<_> = choices.iter().map(describe).collect::<Option<_>>()?;
        Some(format!("Give {}.", choices.join(", or ")))
    }
}
