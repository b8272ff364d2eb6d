//! Schemas that offer a choice: enums, options and variants.

use std::collections::BTreeSet;

use serde_json::Value;

use super::schema::{Converter, Place, Result, SHAPING, description, has_any, is_open};
use witling_protocol::plan::{Id, Type};

/// References that are followed to see a branch's shape.
const MAX_HOPS: usize = 8;

/// Unions may share a branch, and each converts it again.
const MAX_EXPANDED: usize = 2 << 20;
const TOO_LARGE: &str = "the package's unions are too large";

/// A case's name, its description and its payload.
type Case = (String, String, Option<Id>);

impl<'a> Converter<'a> {
    /// Nothing, if the schema offers no choice that shapes its type.
    pub(super) fn choice(&mut self, schema: &'a Value, place: &Place) -> Result<Option<Id>> {
        let (branches, is_nullable) = if let Some(values) = constants(schema) {
            if values.iter().all(Value::is_null)
                || !values
                    .iter()
                    .all(|value| value.is_string() || value.is_null())
            {
                return Ok(untyped_constants(schema, values).map(|type_| self.plain(type_)));
            }
            (vec![schema], values.contains(&Value::Null))
        } else {
            let branches = schema["oneOf"].as_array().or(schema["anyOf"].as_array());
            let is_shaped =
                |branch: &Value| has_any(branch, &SHAPING) || has_any(branch, &["type"]);
            let Some(all) = branches.filter(|branches| branches.iter().any(is_shaped)) else {
                return Ok(None);
            };
            if has_any(schema, &["properties", "items"]) {
                return Err("it combines schemas");
            }
            let is_null = |branch: &&Value| {
                branch["type"] == "null" || constants(branch) == Some(&[Value::Null])
            };
            let branches: Vec<_> = all.iter().filter(|branch| !is_null(branch)).collect();
            let is_nullable = branches.len() < all.len();
            (branches, is_nullable)
        };
        let id = match *branches {
            [only] if !std::ptr::eq(only, schema) => self.convert(only, place.clone()),
            _ => self.variant(schema, &branches, place)?,
        };
        Ok(Some(if is_nullable { self.nullable(id) } else { id }))
    }

    fn variant(&mut self, schema: &Value, branches: &[&'a Value], place: &Place) -> Result {
        let branches: Vec<_> = branches
            .iter()
            .map(|branch| self.resolve(branch))
            .collect::<Result<_>>()?;
        for branch in branches
            .iter()
            .filter(|branch| !std::ptr::eq(**branch, schema))
        {
            if self.interface.expanded > MAX_EXPANDED {
                return Err(TOO_LARGE);
            }
            self.interface.expanded += branch.to_string().len();
            // Each of its constants becomes a case, with a copy of the description.
            let copies = constants(branch).map_or(0, |values| values.len().saturating_sub(1));
            let copied = copies * description(branch).len();
            if copied > MAX_EXPANDED {
                return Err(TOO_LARGE);
            }
            self.interface.expanded += copied;
        }
        let tag = tag(&branches);
        let mut cases = Vec::new();
        for branch in branches {
            match tag {
                Some(tag) => {
                    let name = tag_value(branch, tag).unwrap_or_default();
                    let record = self.record(branch, Some(tag), &place.child(name, name));
                    cases.push((name.into(), description(branch), record));
                }
                None => cases.extend(self.untagged(branch, std::ptr::eq(branch, schema), place)?),
            }
        }
        let names: BTreeSet<_> = cases.iter().map(|case| &case.0).collect();
        if cases.is_empty() || names.len() < cases.len() {
            return Err("its cases have no distinct names");
        }

        let members = cases
            .iter()
            .map(|(name, docs, _)| (name.clone(), docs.clone()))
            .collect();
        let type_ = match tag {
            None if cases.iter().all(|case| case.2.is_none()) => Type::Enum(
                cases
                    .into_iter()
                    .map(|case| Value::from(case.0).to_string())
                    .collect(),
            ),
            tag => Type::Union {
                tag: tag.map(String::from),
                cases: cases
                    .into_iter()
                    .map(|(name, _, payload)| (name, payload))
                    .collect(),
            },
        };
        Ok(self.declare(type_, members, schema, place))
    }

    /// Strings, or an object whose one key names the case, as serde writes enums.
    fn untagged(&mut self, branch: &'a Value, is_whole: bool, place: &Place) -> Result<Vec<Case>> {
        const NO_TAG: &str = "it is a union with no tag";
        let docs = if is_whole {
            String::new()
        } else {
            description(branch)
        };
        if let Some(values) = constants(branch) {
            let values = values.iter().filter(|value| !(is_whole && value.is_null()));
            return values
                .map(|value| Ok((value.as_str().ok_or(NO_TAG)?.into(), docs.clone(), None)))
                .collect();
        }
        let properties = branch["properties"]
            .as_object()
            .filter(|properties| properties.len() == 1);
        let (name, payload) = properties.into_iter().flatten().next().ok_or(NO_TAG)?;
        if !is_plain_object(branch) || !is_required(branch, name) {
            return Err(NO_TAG);
        }
        Ok(vec![(
            name.clone(),
            docs,
            Some(self.convert(payload, place.child(name, name))),
        )])
    }

    fn resolve(&self, mut schema: &'a Value) -> Result<&'a Value> {
        for _ in 0..MAX_HOPS {
            match self.target(schema)? {
                Some((target, _)) => schema = target,
                None => return Ok(schema),
            }
        }
        Err("it is recursive")
    }
}

fn constants(schema: &Value) -> Option<&[Value]> {
    let listed = || Some(schema["enum"].as_array()?.as_slice());
    schema
        .get("const")
        .map(std::slice::from_ref)
        .or_else(listed)
}

/// The type of constants that are not strings, where the schema does not give it.
fn untyped_constants(schema: &Value, values: &[Value]) -> Option<Type> {
    if has_any(schema, &["type"]) || values.is_empty() {
        None
    } else if values.iter().all(Value::is_i64) {
        Some(Type::Integer {
            bytes: 8,
            signed: true,
        })
    } else {
        values.iter().all(Value::is_boolean).then_some(Type::Bool)
    }
}

/// The field that every branch requires, each with a string of its own.
fn tag<'a>(branches: &[&'a Value]) -> Option<&'a str> {
    let is_tag = |key: &&str| {
        let values: Option<BTreeSet<_>> = branches
            .iter()
            .map(|branch| tag_value(branch, key))
            .collect();
        values.is_some_and(|values| values.len() == branches.len())
    };
    let keys = branches.first()?["properties"]
        .as_object()?
        .keys()
        .map(String::as_str);
    keys.into_iter()
        .find(is_tag)
        .filter(|_| branches.iter().all(|branch| is_plain_object(branch)))
}

fn tag_value<'a>(branch: &'a Value, key: &str) -> Option<&'a str> {
    // Pydantic gives a tag a default, and so does not require it.
    let field = &branch["properties"][key];
    match constants(field)? {
        [only] if has_any(field, &["default"]) || is_required(branch, key) => only.as_str(),
        _ => None,
    }
}

fn is_required(object: &Value, key: &str) -> bool {
    object["required"]
        .as_array()
        .is_some_and(|keys| keys.iter().any(|other| other == key))
}

fn is_plain_object(schema: &Value) -> bool {
    !is_open(schema) && !has_any(schema, &["oneOf", "anyOf"]) && !schema["type"].is_array()
}
