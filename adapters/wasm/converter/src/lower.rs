//! From JSON to a WIT value. Text is taken apart a level at a time, so that what
//! stays JSON keeps its keys' order and its digits.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::value::RawValue;

use crate::Misfit;
use crate::arena::Address;
use crate::layout::{Form, Types, tag_size};
use witling_protocol::plan::{Id, Type};

type Result<T = ()> = std::result::Result<T, Misfit>;
type Object<'a> = BTreeMap<String, &'a RawValue>;

pub fn value(types: &Types<'_>, id: Id, json: &str, at: Address) -> Result {
    let json = json.trim_ascii();
    let payload = at.plus(types.payload(id, Form::Memory));
    match &types.all[id] {
        Type::Bool => at.write(1, parse::<bool>(json, "true or false")?.into()),
        Type::Integer { bytes, signed } => at.write(*bytes, integer(json, 8 * bytes, *signed)?),
        Type::Float { bytes: 4 } => at.write(4, parse::<f32>(json, "a number")?.to_bits().into()),
        Type::Float { .. } => at.write(8, parse::<f64>(json, "a number")?.to_bits()),
        Type::String => at.write_text(parse(json, "a string")?),
        Type::Json => at.write_text(json.into()),
        Type::Enum(values) => {
            // An empty object stands for any, since members without a field are dropped.
            let same = |json| serde_json::from_str::<serde_json::Value>(json).ok();
            let given = same(if json.starts_with('{') { "{}" } else { json });
            let case = values.iter().position(|value| same(value) == given);
            at.write(
                tag_size(values.len()),
                case.ok_or_else(|| expected(&one_of(values), json))? as u64,
            );
        }
        Type::Nullable(_) if json == "null" => at.write(1, 0),
        Type::Optional(inner) if json == "null" && !takes_null(types, *inner) => at.write(1, 0),
        Type::Nullable(inner) | Type::Optional(inner) => {
            at.write(1, 1);
            value(types, *inner, json, payload)?;
        }
        Type::List(item) => {
            let items: Vec<&RawValue> = parse(json, "an array")?;
            for (index, (json, at)) in items
                .iter()
                .zip(list(types, *item, items.len(), at))
                .enumerate()
            {
                value(types, *item, json.get(), at).map_err(|misfit| misfit.under(index))?;
            }
        }
        Type::Tuple(ids) => {
            let items: Vec<&RawValue> = parse(json, "an array")?;
            if items.len() != ids.len() {
                return Err(expected(&format!("an array of {}", ids.len()), json));
            }
            for (index, offset) in types.offsets(ids.iter().copied(), Form::Memory).enumerate() {
                value(types, ids[index], items[index].get(), at.plus(offset))
                    .map_err(|misfit| misfit.under(index))?;
            }
        }
        Type::Map(entry) => {
            let (object, id): (Object<'_>, _) =
                (parse(json, "an object")?, types.all[*entry].parts()[1]);
            for (at, (key, json)) in list(types, *entry, object.len(), at).zip(object) {
                value(types, id, json.get(), at.plus(8)).map_err(|misfit| misfit.under(&key))?;
                at.write_text(key);
            }
        }
        Type::Record(fields) => {
            let object: Object<'_> = parse(json, "an object")?;
            for ((key, id), offset) in fields
                .iter()
                .zip(types.offsets(fields.iter().map(|field| field.1), Form::Memory))
            {
                let lowered = match (object.get(key), &types.all[*id]) {
                    (Some(json), _) => value(types, *id, json.get(), at.plus(offset)),
                    (None, Type::Optional(_)) => {
                        at.plus(offset).write(1, 0);
                        Ok(())
                    }
                    (None, _) => Err(Misfit::new("this is missing")),
                };
                lowered.map_err(|misfit| misfit.under(key))?;
            }
        }
        Type::Union { tag, cases } => {
            let (case, inner) = case(tag.as_deref(), cases, json)?;
            at.write(tag_size(cases.len()), case as u64);
            if let (name, Some(id)) = &cases[case] {
                let lowered = value(types, *id, inner, payload);
                lowered.map_err(|misfit| {
                    if tag.is_some() {
                        misfit
                    } else {
                        misfit.under(name)
                    }
                })?;
            }
        }
    }
    Ok(())
}

fn takes_null(types: &Types<'_>, id: Id) -> bool {
    match &types.all[id] {
        Type::Nullable(_) | Type::Json => true,
        Type::Enum(values) => values.iter().any(|value| value == "null"),
        _ => false,
    }
}

/// Which case this is, and the JSON of its payload.
fn case<'a>(
    tag: Option<&str>,
    cases: &[(String, Option<Id>)],
    json: &'a str,
) -> Result<(usize, &'a str)> {
    let names = || {
        one_of(&Vec::from_iter(
            cases.iter().map(|(name, _)| format!("{name:?}")),
        ))
    };
    let find = |json: &str| {
        let name: Option<String> = serde_json::from_str(json).ok();
        cases.iter().position(|case| Some(&case.0) == name.as_ref())
    };
    if let Some(tag) = tag {
        let object: Object<'_> = parse(json, "an object")?;
        let name = object.get(tag).map_or("nothing", |name| name.get());
        return Ok((
            find(name).ok_or_else(|| expected(&names(), name).under(tag))?,
            json,
        ));
    }
    let bare = find(json).filter(|case| cases[*case].1.is_none());
    let keyed = || {
        let object: Object<'_> = serde_json::from_str(json).ok()?;
        let mut cases = cases
            .iter()
            .enumerate()
            .filter(|(_, case)| case.1.is_some());
        cases.find_map(|(index, (name, _))| Some((index, object.get(name).copied()?.get())))
    };
    bare.map(|case| (case, json))
        .or_else(keyed)
        .ok_or_else(|| expected(&names(), json))
}

/// Makes room for a list, and gives the place of each item.
fn list(
    types: &Types<'_>,
    item: Id,
    len: usize,
    at: Address,
) -> impl Iterator<Item = Address> + use<> {
    let (size, align) = types.size_and_align(item);
    let start = Address::allocate(size.saturating_mul(len), align);
    at.write_list(start, len);
    (0..len).map(move |index| start.plus(index * size))
}

fn integer(json: &str, bits: usize, signed: bool) -> Result<u64> {
    // To JSON Schema, 1.0 and 1e3 are integers too.
    let whole = || {
        json.parse::<f64>()
            .ok()
            .filter(|n| n.fract() == 0.0)
            .map(|n| n as i128)
    };
    let least = if signed { -1_i128 << (bits - 1) } else { 0 };
    let range = least..=least + (1 << bits) - 1;
    let number = json
        .parse()
        .ok()
        .or_else(whole)
        .filter(|number| range.contains(number));
    let what = || format!("an integer from {} to {}", range.start(), range.end());
    Ok(number.ok_or_else(|| expected(&what(), json))? as u64)
}

fn parse<'a, T: Deserialize<'a>>(json: &'a str, what: &str) -> Result<T> {
    serde_json::from_str(json).map_err(|_| expected(what, json))
}

fn one_of(choices: &[String]) -> String {
    format!("one of {:.200}", choices.join(", "))
}

fn expected(what: &str, json: &str) -> Misfit {
    Misfit::new(format!("expected {what}, and found {json:.60}"))
}
