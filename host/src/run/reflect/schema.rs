//! The JSON Schema of a shape.

use serde_json::{Map, Value, json};

use super::shape::{Member, Shape, range};

/// What has no shape is `null`.
pub(super) fn of(shape: Option<&Shape>) -> Value {
    let Some(shape) = shape else {
        return json!({"type": "null"});
    };
    let inner = |shape: &Shape| of(Some(shape));
    match shape {
        Shape::Bool => json!({"type": "boolean"}),
        &Shape::Integer { signed, bits } => {
            let (minimum, maximum) = range(signed, bits);
            json!({"type": "integer", "minimum": minimum, "maximum": maximum})
        }
        Shape::F32 | Shape::F64 => {
            json!({"anyOf": [{"type": "number"}, {"enum": ["NaN", "Infinity", "-Infinity"]}]})
        }
        Shape::Char => json!({"type": "string", "minLength": 1, "maxLength": 1}),
        Shape::String => json!({"type": "string"}),
        Shape::List(item) => json!({"type": "array", "items": inner(item)}),
        Shape::Tuple(items) => {
            let (len, items) = (items.len(), Value::from_iter(items.iter().map(inner)));
            json!({"type": "array", "prefixItems": items, "minItems": len, "maxItems": len})
        }
        Shape::Option(some) => {
            let some = match **some {
                Shape::Option(_) => object([("some", inner(some), true)]),
                _ => inner(some),
            };
            json!({"anyOf": [some, {"type": "null"}]})
        }
        Shape::Record(fields) => object(fields.iter().map(|field| {
            (
                &*field.name,
                described(of(field.shape.as_ref()), field),
                !field.is_optional(),
            )
        })),
        Shape::Variant(cases) => json!({"anyOf": Value::from_iter(cases.iter().map(case))}),
        Shape::Result(cases) => json!({"anyOf": Value::from_iter(cases.iter().map(case))}),
        Shape::Enum(cases) => names(cases),
        Shape::Flags(flags) => json!({"type": "array", "items": names(flags), "uniqueItems": true}),
    }
}

fn case(case: &Member) -> Value {
    let schema = match &case.shape {
        Some(shape) => object([(&*case.name, of(Some(shape)), true)]),
        None => json!({"const": case.name}),
    };
    described(schema, case)
}

fn object<'a>(properties: impl IntoIterator<Item = (&'a str, Value, bool)>) -> Value {
    let (mut schemas, mut required) = (Map::new(), Vec::new());
    for (name, schema, is_required) in properties {
        schemas.insert(name.into(), schema);
        required.extend(is_required.then_some(name));
    }
    json!({"type": "object", "properties": schemas, "required": required, "additionalProperties": false})
}

fn names(members: &[Member]) -> Value {
    let names = Value::from_iter(members.iter().map(|member| &*member.name));
    let mut schema = json!({"type": "string", "enum": names});
    let line = |member: &Member| Some(format!("{}: {}", member.name, member.docs.as_ref()?));
    let lines: Vec<_> = members.iter().filter_map(line).collect();
    if !lines.is_empty() {
        schema["description"] = lines.join("\n").into();
    }
    schema
}

fn described(mut schema: Value, member: &Member) -> Value {
    let lines = member
        .docs
        .as_deref()
        .into_iter()
        .chain(schema["description"].as_str());
    let description = lines.collect::<Vec<_>>().join("\n");
    if !description.is_empty() {
        schema["description"] = description.into();
    }
    schema
}
