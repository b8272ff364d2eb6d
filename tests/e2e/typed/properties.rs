//! Generated schemas and values: the typed call and the JSON call agree.

use std::collections::BTreeMap;

use fastrand::Rng;
use serde_json::{Map, Value, json};
use wasmtime::component::{Type, Val};

use super::{INTERFACE, ok};
use crate::realms::Realm;
use crate::support::bare::Bare;
use crate::support::{Expect, host, load};

const NAMES: [&str; 28] = [
    "a", "A", "a_b", "a-b", "aB", "ab", "type", "record", "list", "option", "self", "u8", "result",
    "func", "größe", "grosse", "名前", "🦀", "", " ", "2", "x1", "x_1", "$ref", "a/b~", "\"",
    "userID", "json",
];
const TAG: &str = "kind";

/// Fields are in the order of their keys, and say whether they are optional.
type Fields = BTreeMap<&'static str, (Shape, bool)>;

enum Shape {
    Bool,
    Integer(&'static str),
    Number(&'static str),
    String,
    FreeForm,
    Empty,
    Enum(Vec<&'static str>),
    Nullable(Box<Shape>),
    List(Box<Shape>),
    Map(Box<Shape>),
    Reference(Box<Shape>),
    Tuple(Vec<Shape>),
    Record(Fields),
    Tagged(Vec<(&'static str, Fields)>),
    Keyed(Vec<(&'static str, Option<Shape>)>),
}

fn names(rng: &mut Rng, count: std::ops::Range<usize>) -> Vec<&'static str> {
    let count = rng.usize(count);
    rng.choose_multiple(NAMES, count)
}

fn fields(rng: &mut Rng, count: std::ops::Range<usize>, depth: u32) -> Fields {
    let names = names(rng, count).into_iter();
    names
        .map(|name| (name, (Shape::new(rng, depth), rng.bool())))
        .collect()
}

impl Shape {
    fn new(rng: &mut Rng, depth: u32) -> Self {
        let inner = |rng: &mut Rng| Shape::new(rng, depth - 1);
        let integers = [
            "int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "uint64",
        ];
        match rng.u32(..if depth == 0 { 7 } else { 17 }) {
            0 => Shape::Bool,
            1 => Shape::Integer(rng.choice(integers).unwrap()),
            2 => Shape::Number(rng.choice(["float", "double"]).unwrap()),
            3 => Shape::String,
            4 => Shape::FreeForm,
            5 => Shape::Empty,
            6 => Shape::Enum(names(rng, 2..6)),
            7 | 8 => match inner(rng) {
                // These have a null already.
                shape @ (Shape::Nullable(_) | Shape::FreeForm | Shape::Reference(_)) => shape,
                shape => Shape::Nullable(shape.into()),
            },
            9 => Shape::List(inner(rng).into()),
            10 => Shape::Map(inner(rng).into()),
            11 => Shape::Reference(inner(rng).into()),
            12 => Shape::Tuple((0..rng.usize(1..4)).map(|_| inner(rng)).collect()),
            13 | 14 => Shape::Record(fields(rng, 1..5, depth - 1)),
            15 => Shape::Tagged(
                names(rng, 2..4)
                    .into_iter()
                    .map(|name| (name, fields(rng, 0..3, depth - 1)))
                    .collect(),
            ),
            _ => {
                let cases = names(rng, 2..5).into_iter().enumerate();
                Shape::Keyed(
                    cases
                        .map(|(index, name)| (name, (index != 1).then(|| inner(rng))))
                        .collect(),
                )
            }
        }
    }

    fn schema(&self, defs: &mut Map<String, Value>) -> Value {
        let object = |fields: &Fields, defs: &mut _| {
            let required = Vec::from_iter(
                fields
                    .iter()
                    .filter(|(_, field)| !field.1)
                    .map(|(key, _)| key),
            );
            let properties = BTreeMap::from_iter(
                fields
                    .iter()
                    .map(|(key, field)| (key, field.0.schema(defs))),
            );
            json!({"type": "object", "properties": properties, "required": required})
        };
        match self {
            Shape::Bool => json!({"type": "boolean"}),
            Shape::Integer(format) => json!({"type": "integer", "format": format}),
            Shape::Number(format) => json!({"type": "number", "format": format}),
            Shape::String => json!({"type": "string"}),
            Shape::FreeForm => json!({"type": "object"}),
            Shape::Empty => json!({"type": "object", "additionalProperties": false}),
            Shape::Enum(names) => json!({"enum": names}),
            Shape::Nullable(inner) => match inner.schema(defs) {
                mut schema if schema["type"].is_string() => {
                    schema["type"] = json!([schema["type"], "null"]);
                    schema
                }
                schema => json!({"anyOf": [schema, {"type": "null"}]}),
            },
            Shape::List(item) => json!({"type": "array", "items": item.schema(defs)}),
            Shape::Map(value) => {
                json!({"type": "object", "additionalProperties": value.schema(defs)})
            }
            Shape::Reference(inner) => {
                let (schema, name) = (inner.schema(defs), format!("Def{}", defs.len()));
                defs.insert(name.clone(), schema);
                json!({"$ref": format!("#/$defs/{name}")})
            }
            Shape::Tuple(items) => {
                json!({"type": "array", "prefixItems": Vec::from_iter(items.iter().map(|item| item.schema(defs))), "items": false})
            }
            Shape::Record(fields) => object(fields, defs),
            Shape::Tagged(cases) => {
                let case = |(name, fields): &(_, _)| {
                    let mut schema = object(fields, defs);
                    schema["properties"][TAG] = json!({"const": name});
                    schema["required"].as_array_mut().unwrap().push(TAG.into());
                    schema
                };
                json!({"oneOf": Vec::from_iter(cases.iter().map(case))})
            }
            Shape::Keyed(cases) => {
                let case = |(name, payload): &(&str, Option<Shape>)| match payload {
                    Some(shape) => {
                        json!({"type": "object", "properties": {*name: shape.schema(defs)}, "required": [name]})
                    }
                    None => json!({"const": name}),
                };
                json!({"oneOf": Vec::from_iter(cases.iter().map(case))})
            }
        }
    }

    /// One value, as JSON and as WIT. `type_` gives only the WIT names.
    fn sample(&self, rng: &mut Rng, type_: &Type) -> (Value, Val) {
        fn pair<T: Into<Value> + Clone>(value: T, wrap: fn(T) -> Val) -> (Value, Val) {
            (value.clone().into(), wrap(value))
        }
        let variant = |index: usize| {
            let case = type_.unwrap_variant().cases().nth(index).unwrap();
            (case.name.to_owned(), case.ty)
        };
        match self {
            Shape::Bool => pair(rng.bool(), Val::Bool),
            Shape::Integer("int8") => pair(rng.i8(..), Val::S8),
            Shape::Integer("uint8") => pair(rng.u8(..), Val::U8),
            Shape::Integer("int16") => pair(rng.i16(..), Val::S16),
            Shape::Integer("uint16") => pair(rng.u16(..), Val::U16),
            Shape::Integer("int32") => pair(rng.i32(..), Val::S32),
            Shape::Integer("uint32") => pair(rng.u32(..), Val::U32),
            Shape::Integer("int64") => pair(rng.i64(..), Val::S64),
            Shape::Integer(_) => pair(rng.u64(..), Val::U64),
            Shape::Number("float") => pair(f32::from(rng.i16(..)) / 4.0, Val::Float32),
            Shape::Number(_) => pair(f64::from(rng.i32(..)) / 1024.0, Val::Float64),
            Shape::String => pair(names(rng, 0..4).join("\n{"), Val::String),
            Shape::FreeForm => {
                let json = json!({"any": [rng.u64(..), null]});
                (json.clone(), Val::String(json.to_string()))
            }
            Shape::Empty => (json!({}), Val::Enum("empty".into())),
            Shape::Enum(names) => {
                let index = rng.usize(..names.len());
                (
                    names[index].into(),
                    Val::Enum(type_.unwrap_enum().names().nth(index).unwrap().into()),
                )
            }
            Shape::Nullable(inner) => {
                let (json, value) = rng
                    .bool()
                    .then(|| inner.sample(rng, &type_.unwrap_option().ty()))
                    .unzip();
                (json.into(), Val::Option(value.map(Box::new)))
            }
            Shape::List(item) => {
                let (json, values): (Vec<_>, _) = (0..rng.usize(..3))
                    .map(|_| item.sample(rng, &type_.unwrap_list().ty()))
                    .unzip();
                (json.into(), Val::List(values))
            }
            Shape::Map(shape) => {
                let mut keys = names(rng, 0..3);
                let type_ = type_
                    .unwrap_list()
                    .ty()
                    .unwrap_tuple()
                    .types()
                    .nth(1)
                    .unwrap();
                keys.sort();
                let entry = |key: &str| {
                    let (json, value) = shape.sample(rng, &type_);
                    (
                        (key.to_owned(), json),
                        Val::Tuple(vec![Val::String(key.into()), value]),
                    )
                };
                let (json, values): (Map<_, _>, _) = keys.into_iter().map(entry).unzip();
                (json.into(), Val::List(values))
            }
            Shape::Reference(inner) => inner.sample(rng, type_),
            Shape::Tuple(items) => {
                let items = items.iter().zip(type_.unwrap_tuple().types());
                let (json, values): (Vec<_>, _) =
                    items.map(|(item, type_)| item.sample(rng, &type_)).unzip();
                (json.into(), Val::Tuple(values))
            }
            Shape::Record(fields) => record(fields, rng, type_),
            Shape::Tagged(cases) => {
                let index = rng.usize(..cases.len());
                let (name, payload) = variant(index);
                let (json, value) = payload
                    .map(|type_| record(&cases[index].1, rng, &type_))
                    .unzip();
                let mut json = json.unwrap_or_default();
                json[TAG] = cases[index].0.into();
                (json, Val::Variant(name, value.map(Box::new)))
            }
            Shape::Keyed(cases) => {
                let index = rng.usize(..cases.len());
                let ((name, payload), (key, shape)) = (variant(index), &cases[index]);
                let (json, value) = shape
                    .as_ref()
                    .map(|shape| shape.sample(rng, &payload.unwrap()))
                    .unzip();
                (
                    json.map_or(json!(key), |json| json!({*key: json})),
                    Val::Variant(name, value.map(Box::new)),
                )
            }
        }
    }
}

fn record(fields: &Fields, rng: &mut Rng, type_: &Type) -> (Value, Val) {
    let (mut object, mut values) = (Map::new(), Vec::new());
    for ((key, (shape, is_optional)), field) in fields.iter().zip(type_.unwrap_record().fields()) {
        let (json, value) = if *is_optional {
            let (json, value) = rng
                .bool()
                .then(|| shape.sample(rng, &field.ty.unwrap_option().ty()))
                .unzip();
            (json, Val::Option(value.map(Box::new)))
        } else {
            let (json, value) = shape.sample(rng, &field.ty);
            (Some(json), value)
        };
        object.extend(json.map(|json| (key.to_string(), json)));
        values.push((field.name.into(), value));
    }
    (object.into(), Val::Record(values))
}

#[tokio::test]
async fn the_typed_call_and_the_json_call_agree() {
    for seed in 0..6 {
        let rng = &mut Rng::with_seed(seed);
        // A few fields are passed flat, and over 16 in memory.
        let shapes = Vec::from_iter((0..60).map(|n| {
            let fields = if n % 6 == 0 {
                fields(rng, 17..28, 2)
            } else {
                fields(rng, 1..4, 3)
            };
            (format!("f{n}"), Shape::Record(fields))
        }));
        let entries = shapes.iter().map(|(name, shape)| {
            let mut defs = Map::new();
            let mut schema = shape.schema(&mut defs);
            schema["$defs"] = defs.into();
            (&**name, schema.clone(), schema)
        });
        let realm = Realm::echoing(&Vec::from_iter(entries));
        let package = load(realm.path()).await;
        let typed = host().adapt_typed(realm.path()).await.unwrap();
        assert!(
            typed
                .fallbacks
                .iter()
                .all(|line| line.ends_with("free-form object")),
            "{:#?}",
            typed.fallbacks
        );

        let mut bare = Bare::new(&typed.component).unwrap();
        for (name, shape) in shapes.iter().flat_map(|entry| [entry; 5]) {
            let (json, value) = shape.sample(rng, &bare.first_parameter(Some(INTERFACE), name));
            let result = bare.call_function(Some(INTERFACE), name, std::slice::from_ref(&value));
            let received: Value = serde_json::from_str(&bare.logs()[0]).unwrap();
            assert_eq!(received, json, "seed {seed}, {name}");
            assert_eq!(result, ok(Some(value)), "seed {seed}, {name}");
            assert_eq!(
                package
                    .call(format!("t.{name}"), json.to_string())
                    .await
                    .value(),
                received
            );
        }
    }
}
