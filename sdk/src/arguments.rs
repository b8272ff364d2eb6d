//! Reads a tool's arguments as tolerantly as models need.

use serde::de::DeserializeOwned;
use serde_json::Value;
use serde_path_to_error::{Error, Segment};

/// Whole numbers of up to this size are exact as an `f64`.
const MAX_EXACT: f64 = (1_u64 << 53) as f64;

const MAX_EXACT_PASSES: usize = 32;

/// `6.0` is an integer, and `null` for a member that cannot be null means that it is absent.
/// Arguments that fit as they are go through unchanged.
pub(crate) fn parse<T: DeserializeOwned>(json: &str) -> Result<T, Error<serde_json::Error>> {
    let strict = serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_str(json));
    let Err(first) = strict else {
        return strict;
    };
    let Ok(mut value) = serde_json::from_str(json) else {
        return Err(first);
    };
    let mut is_changed = make_integers(&mut value);
    let mut passes = 0;
    loop {
        passes += 1;
        let error = match serde_path_to_error::deserialize(&value) {
            Ok(parsed) if is_changed => return Ok(parsed),
            // The fault is one that a tree hides, such as a repeated key.
            Ok(_) => return Err(first),
            Err(error) => error,
        };
        let mut path = Vec::from_iter(error.path());
        if passes > MAX_EXACT_PASSES {
            // The path may lead through a large map, whose entries would each take a pass.
            let inner = path.len().saturating_sub(1);
            path[..inner].fill(&Segment::Unknown);
        }
        if !drop_nulls(&mut value, &path) {
            return Err(if is_changed { error } else { first });
        }
        is_changed = true;
    }
}

fn make_integers(value: &mut Value) -> bool {
    let is_whole = |number: &f64| number.fract() == 0.0 && number.abs() <= MAX_EXACT;
    match value.as_f64().filter(is_whole) {
        Some(whole) if value.is_f64() => {
            *value = (whole as i64).into();
            true
        }
        _ => change_children(value, make_integers),
    }
}

/// Drops the null member at `path`, from every item of a list on the way. serde gives no path
/// into an enum or a flattened struct, so all the null members beneath the end of the path go.
fn drop_nulls(value: &mut Value, path: &[&Segment]) -> bool {
    match (value, path) {
        (
            Value::Object(members),
            [
                Segment::Map { key } | Segment::Enum { variant: key },
                rest @ ..,
            ],
        ) => match members.get_mut(key) {
            Some(Value::Null) => members.remove(key).is_some(),
            Some(member) => drop_nulls(member, rest),
            None => false,
        },
        (Value::Object(members), []) if members.values().any(Value::is_null) => {
            members.retain(|_, member| !member.is_null());
            true
        }
        (value, [] | [Segment::Seq { .. } | Segment::Unknown, ..]) => {
            change_children(value, |child| {
                drop_nulls(child, path.get(1..).unwrap_or(&[]))
            })
        }
        _ => false,
    }
}

/// Whether `change` changed any of them.
fn change_children(value: &mut Value, change: impl Fn(&mut Value) -> bool) -> bool {
    let any = |changed, child| change(child) | changed;
    match value {
        Value::Array(items) => items.iter_mut().fold(false, any),
        Value::Object(members) => members.values_mut().fold(false, any),
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use serde::Deserialize;

    use super::parse;

    #[derive(Debug, Default, Deserialize, PartialEq)]
    #[serde(default)]
    struct Order {
        count: u8,
        lines: Vec<Order>,
        changes: BTreeMap<String, Option<i64>>,
        payment: Option<Payment>,
    }

    #[derive(Debug, Deserialize, PartialEq)]
    #[serde(tag = "by")]
    enum Payment {
        Card {
            #[serde(default)]
            parts: u8,
        },
    }

    #[test]
    fn whole_floats_and_nulls_are_taken_and_a_meaningful_null_stays() {
        let sloppy = r#"{"count": 6.0, "lines": [{"count": null}, {"count": 1e1, "lines": null}],
            "changes": {"a": null, "b": -2.0}, "payment": {"by": "Card", "parts": null}}"#;
        let clean = r#"{"count": 6, "lines": [{}, {"count": 10}],
            "changes": {"a": null, "b": -2}, "payment": {"by": "Card"}}"#;
        let order: Order = serde_json::from_str(clean).unwrap();
        assert_eq!(parse::<Order>(sloppy).unwrap(), order);
    }

    #[test]
    fn a_large_map_does_not_take_a_pass_for_each_entry() {
        let entries = (0..100_000).map(|key| format!(r#""{key}": {{"count": null}}"#));
        let json = format!("{{{}}}", Vec::from_iter(entries).join(","));
        assert_eq!(
            parse::<BTreeMap<String, Order>>(&json).unwrap().len(),
            100_000
        );
    }

    #[test]
    fn a_real_misfit_is_still_named() {
        for (json, error) in [
            (
                r#"{"count": 6.5}"#,
                "count: invalid type: floating point `6.5`",
            ),
            (r#"{"count": null, "lines": [7]}"#, "lines[0]: invalid type"),
            (r#"{"count": 1, "count": 2}"#, "duplicate field `count`"),
        ] {
            let said = parse::<Order>(json).unwrap_err().to_string();
            assert!(said.starts_with(error), "{said}");
        }
    }
}
