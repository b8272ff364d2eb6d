//! From a JSON Schema to types. Constraints such as `pattern` are the guest's to check.

use std::collections::{BTreeSet, HashMap};
use std::ptr;

use serde_json::Value;

use super::interface::{Declaration, Interface};
use witling_protocol::plan::{Id, Type};

/// Well within what a component's types may be.
const MAX_WEIGHT: usize = 10_000;
const MAX_DEPTH: usize = 48;
/// Rust's tuples lose their traits beyond this.
const MAX_TUPLE: usize = 12;

/// Why a schema stays JSON text.
pub(super) type Result<T = Id> = std::result::Result<T, &'static str>;

/// Where a schema is.
#[derive(Clone)]
pub(super) struct Place {
    /// A JSON Pointer into the value, with `*` for any item.
    path: String,
    title: String,
}

pub(super) struct Converter<'a> {
    pub(super) interface: &'a mut Interface,
    root: &'a Value,
    tool: &'a str,
    /// By address. `None` while its parts are being converted.
    seen: HashMap<*const Value, Option<Id>>,
    depth: usize,
}

pub(super) fn convert(
    interface: &mut Interface,
    schema: &str,
    (tool, function): (&str, &str),
    side: &str,
) -> Id {
    let root = &serde_json::from_str(schema).unwrap_or(Value::Bool(true));
    let mut converter = Converter {
        interface,
        root,
        tool,
        seen: HashMap::new(),
        depth: 0,
    };
    converter.convert(
        root,
        Place {
            path: side.into(),
            title: format!("{function}-{side}"),
        },
    )
}

impl Place {
    pub(super) fn child(&self, step: &str, word: &str) -> Place {
        let step = step.replace('~', "~0").replace('/', "~1");
        Place {
            path: format!("{}/{step:.40}", self.path),
            title: format!("{}-{word:.40}", self.title),
        }
    }
}

pub(super) fn description(schema: &Value) -> String {
    schema["description"].as_str().unwrap_or_default().into()
}

pub(super) fn has_any(schema: &Value, keywords: &[&str]) -> bool {
    keywords.iter().any(|keyword| schema.get(keyword).is_some())
}

/// Whether an object says that it has members beyond its `properties`.
pub(super) fn is_open(schema: &Value) -> bool {
    has_any(schema, &["patternProperties"])
        || !matches!(
            schema["additionalProperties"],
            Value::Null | Value::Bool(false)
        )
}

/// The keywords that give a schema a shape.
pub(super) const SHAPING: [&str; 8] = [
    "$ref",
    "allOf",
    "anyOf",
    "oneOf",
    "properties",
    "items",
    "enum",
    "const",
];

impl<'a> Converter<'a> {
    pub(super) fn convert(&mut self, schema: &'a Value, mut place: Place) -> Id {
        let converted = match self.seen.get(&ptr::from_ref(schema)) {
            Some(Some(id)) => return *id,
            Some(None) => return self.fall_back(&place, "it is recursive"),
            None if self.depth > MAX_DEPTH => Err("it is nested too deeply"),
            None => {
                place.title = schema["title"]
                    .as_str()
                    .map_or(place.title, |title| format!("{title:.100}"));
                self.seen.insert(schema, None);
                self.depth += 1;
                let converted = self.shape(schema, &place);
                self.depth -= 1;
                converted
            }
        };
        let bounded = converted.and_then(|id| match &self.interface.nodes[id] {
            node if node.weight > MAX_WEIGHT || node.depth > MAX_DEPTH => {
                Err("its type is too large")
            }
            _ => Ok(id),
        });
        let id = bounded.unwrap_or_else(|why| self.fall_back(&place, why));
        self.seen.insert(schema, Some(id));
        id
    }

    fn fall_back(&mut self, place: &Place, why: &str) -> Id {
        let note = format!(
            "{:.100}: {:.300} stays JSON text, because {why}",
            self.tool, place.path
        );
        self.interface.fallbacks.push(note);
        self.plain(Type::Json)
    }

    pub(super) fn plain(&mut self, type_: Type) -> Id {
        self.interface.intern(type_, None)
    }

    pub(super) fn declare(
        &mut self,
        type_: Type,
        members: Vec<(String, String)>,
        schema: &Value,
        place: &Place,
    ) -> Id {
        let (title, origin) = (place.title.clone(), format!("{} {}", self.tool, place.path));
        self.interface.intern(
            type_,
            Some(Declaration {
                title,
                origin,
                docs: description(schema),
                members,
            }),
        )
    }

    pub(super) fn nullable(&mut self, id: Id) -> Id {
        match self.interface.nodes[id].type_ {
            Type::Nullable(_) | Type::Json => id,
            _ => self.plain(Type::Nullable(id)),
        }
    }

    /// The schema that this one merely stands for, and the name that it has there.
    pub(super) fn target(&self, schema: &'a Value) -> Result<Option<(&'a Value, Option<&'a str>)>> {
        let is_alone = SHAPING
            .iter()
            .filter(|keyword| schema.get(keyword).is_some())
            .count()
            == 1;
        match (
            schema["$ref"].as_str(),
            schema["allOf"].as_array().map(Vec::as_slice),
        ) {
            (None, None) => Ok(None),
            (Some(reference), _) if is_alone => {
                let pointer = reference
                    .strip_prefix('#')
                    .ok_or("it refers to another document")?;
                let pointer = percent_encoding::percent_decode_str(pointer).decode_utf8_lossy();
                let target = self
                    .root
                    .pointer(&pointer)
                    .ok_or("its reference is not a pointer into the schema")?;
                Ok(Some((
                    target,
                    reference.rsplit_once('/').map(|(_, name)| name),
                )))
            }
            (_, Some([only])) if is_alone => Ok(Some((only, None))),
            _ => Err("it combines schemas"),
        }
    }

    fn shape(&mut self, schema: &'a Value, place: &Place) -> Result {
        let mut kinds: Vec<_> = match &schema["type"] {
            Value::Array(kinds) => kinds.iter().filter_map(Value::as_str).collect(),
            kind => kind.as_str().into_iter().collect(),
        };
        // OpenAPI has the second way to say it.
        let is_nullable =
            (kinds.len() > 1 && kinds.contains(&"null")) || schema["nullable"] == true;
        kinds.retain(|kind| !is_nullable || *kind != "null");

        let id = if let Some((target, name)) = self.target(schema)? {
            let title = name.map_or(place.title.clone(), |name| format!("{name:.100}"));
            self.convert(
                target,
                Place {
                    title,
                    ..place.clone()
                },
            )
        } else if let Some(id) = self.choice(schema, place)? {
            id
        } else {
            match *kinds {
                ["boolean"] => self.plain(Type::Bool),
                ["string"] => self.plain(Type::String),
                ["integer"] => self.plain(integer(schema)),
                ["number"] if schema["format"] == "float" => self.plain(Type::Float { bytes: 4 }),
                ["number"] | ["integer", "number"] | ["number", "integer"] => {
                    self.plain(Type::Float { bytes: 8 })
                }
                ["null"] => self.only("null", "null", schema, place),
                ["array"] => self.array(schema, place)?,
                ["object"] => self.object(schema, place)?,
                [] if has_any(schema, &["properties"]) => self.object(schema, place)?,
                [] => return Err("its schema gives no type"),
                _ => return Err("it may have several types"),
            }
        };
        Ok(if is_nullable { self.nullable(id) } else { id })
    }

    /// WIT has no empty record and no unit, but an enum of one case says as little.
    fn only(&mut self, json: &str, name: &str, schema: &Value, place: &Place) -> Id {
        self.declare(
            Type::Enum(vec![json.into()]),
            vec![(name.into(), String::new())],
            schema,
            place,
        )
    }

    fn array(&mut self, schema: &'a Value, place: &Place) -> Result {
        let Some(items) = schema["prefixItems"]
            .as_array()
            .or(schema["items"].as_array())
        else {
            let items = schema.get("items").ok_or("its items have no schema")?;
            let item = self.convert(items, place.child("*", "item"));
            return Ok(self.plain(Type::List(item)));
        };
        let is_closed = schema["maxItems"] == items.len()
            || schema["items"] == false
            || schema["additionalItems"] == false;
        let is_bare = !has_any(schema, &["minItems", "maxItems", "additionalItems"])
            && !schema["items"].is_object();
        if !(is_closed || is_bare) || !(1..=MAX_TUPLE).contains(&items.len()) {
            return Err("it is a tuple that is too long, or of no fixed length");
        }
        let items = items.iter().enumerate();
        let items = items.map(|(index, item)| {
            self.convert(
                item,
                place.child(&index.to_string(), &format!("item{index}")),
            )
        });
        let tuple = Type::Tuple(items.collect());
        Ok(self.plain(tuple))
    }

    fn object(&mut self, schema: &'a Value, place: &Place) -> Result {
        let values = &schema["additionalProperties"];
        let is_unlisted = schema["properties"]
            .as_object()
            .is_none_or(|listed| listed.is_empty());
        let is_map = is_unlisted && (has_any(values, &SHAPING) || has_any(values, &["type"]));
        if is_map && !has_any(schema, &["patternProperties"]) {
            let entry = vec![
                self.plain(Type::String),
                self.convert(values, place.child("*", "value")),
            ];
            let entry = self.plain(Type::Tuple(entry));
            return Ok(self.plain(Type::Map(entry)));
        }
        if is_open(schema) || (values.is_null() && !has_any(schema, &["properties"])) {
            return Err("it is a free-form object");
        }
        let record = self.record(schema, None, place);
        Ok(record.unwrap_or_else(|| self.only("{}", "empty", schema, place)))
    }

    /// An object's fields, but for its tag, if it has any.
    pub(super) fn record(
        &mut self,
        schema: &'a Value,
        tag: Option<&str>,
        place: &Place,
    ) -> Option<Id> {
        let required = schema["required"].as_array().into_iter().flatten();
        let required: BTreeSet<_> = required.filter_map(Value::as_str).collect();
        let listed = schema["properties"]
            .as_object()
            .into_iter()
            .flatten()
            .map(|(key, _)| &**key);
        let keys: BTreeSet<_> = listed
            .chain(required.iter().copied())
            .filter(|key| Some(*key) != tag)
            .collect();

        let (mut fields, mut members) = (Vec::new(), Vec::new());
        for key in keys {
            let mut id = match schema["properties"].get(key) {
                Some(field) => self.convert(field, place.child(key, key)),
                None => self.fall_back(&place.child(key, key), "it has no schema"),
            };
            if !required.contains(key) {
                id = self.plain(Type::Optional(id));
            }
            fields.push((key.into(), id));
            members.push((key.into(), description(&schema["properties"][key])));
        }
        (!fields.is_empty()).then(|| self.declare(Type::Record(fields), members, schema, place))
    }
}

fn integer(schema: &Value) -> Type {
    let format = schema["format"].as_str().unwrap_or_default();
    let bytes = match format.trim_start_matches('u') {
        "int8" => 1,
        "int16" => 2,
        "int32" => 4,
        _ => 8,
    };
    Type::Integer {
        bytes,
        signed: !format.starts_with("uint"),
    }
}
