//! Makes the object at the top of a listed schema.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use serde_json::{Value, json};

use crate::util::schema::{Case, Kinds, Members, Plain, list};

/// Model APIs refuse these at the top of a schema.
const REFUSED: [&str; 7] = ["$ref", "allOf", "anyOf", "oneOf", "not", "enum", "const"];
/// This bounds the cases of one schema, which unions multiply.
const MAX_STEPS: usize = 1000;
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

/// The ways in which a value can fit the whole schema.
pub(super) fn cases(plain: &Plain) -> Vec<Case<'_>> {
    plain.cases(vec![&plain.root], &mut { MAX_STEPS })
}

/// An object with the properties of all the schemas that are combined at the top.
pub(super) fn flatten(plain: &Plain) -> Members {
    let cases = cases(plain);
    let mut properties = properties(&cases);
    let required: Vec<_> = cases.iter().map(required).collect();
    let mut always = required[0].clone();
    for other in &required {
        always.retain(|name| other.contains(name));
    }
    for name in &always {
        // Gemini refuses a required property that is not described.
        properties
            .entry(*name)
            .or_insert_with(|| union(&[&json!({})]));
    }

    let mut flat = plain.root.as_object().cloned().unwrap_or_default();
    flat.retain(|keyword, _| !REFUSED.contains(&&**keyword));
    flat.insert("type".into(), "object".into());
    flat.insert("properties".into(), properties.into());
    if let Some(choices) = choices(&required, &always) {
        let own = plain.root["description"].as_str().unwrap_or_default();
        flat.insert(
            "description".into(),
            format!("{own}\n{choices}").trim_start().into(),
        );
    }
    if always.len() > list(&plain.root["required"]).len() {
        flat.insert("required".into(), Vec::from_iter(always).into());
    }
    flat
}

fn properties(cases: &[Case<'_>]) -> Members {
    let mut choices = BTreeMap::<&str, Vec<&Value>>::new();
    let mut seen = HashSet::new();
    for case in cases {
        // Any one description within a case is true of its values. The first with a type is best.
        let mut best = BTreeMap::<&str, &Value>::new();
        for (name, property) in case
            .iter()
            .filter_map(|it| it["properties"].as_object())
            .flatten()
        {
            let earlier = best.entry(name).or_insert(property);
            if Kinds::declared(earlier) == Kinds::ALL && Kinds::declared(property) != Kinds::ALL {
                *earlier = property;
            }
        }
        for (name, property) in best {
            if seen.insert(std::ptr::from_ref(property)) {
                let known = choices.entry(name).or_default();
                known.extend((known.last() != Some(&property)).then_some(property));
            }
        }
    }
    choices
        .into_iter()
        .map(|(name, choices)| (name.into(), union(&choices)))
        .collect()
}

fn union(choices: &[&Value]) -> Value {
    let mut union = match choices {
        [only] => (*only).clone(),
        _ => json!({"anyOf": choices}),
    };
    Kinds::from_iter(choices.iter().copied().map(Kinds::declared)).declare(&mut union);
    union
}

fn required<'a>(case: &Case<'a>) -> BTreeSet<&'a str> {
    case.iter()
        .flat_map(|schema| list(&schema["required"]))
        .filter_map(Value::as_str)
        .collect()
}

/// Says in words what each case requires, beyond what is `always` required.
fn choices(required: &[BTreeSet<&str>], always: &BTreeSet<&str>) -> Option<String> {
    let describe = |names: &BTreeSet<&str>| {
        let names = Vec::from_iter(names.difference(always).copied());
        (!names.is_empty() && required.len() <= MAX_CHOICES).then(|| names.join(" and "))
    };
    let choices: Vec<_> = required.iter().map(describe).collect::<Option<_>>()?;
    Some(format!("Give {}.", choices.join(", or ")))
}
