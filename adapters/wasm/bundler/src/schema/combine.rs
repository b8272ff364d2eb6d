//! Builds schemas from other schemas. Every schema here is an object.

use oxc::ast::ast::{Expression, ObjectPropertyKind, UnaryOperator};
use serde_json::{Map, Value, json};

/// Marks a type that includes `undefined`, until the property or the list that has the type sees it.
const UNDEFINED: &str = "$undefined";

pub fn never() -> Value {
    json!({"not": {}})
}

pub fn undefined() -> Value {
    json!({"not": {}, UNDEFINED: true})
}

pub fn take_undefined(schema: &mut Value) -> bool {
    remove(schema, UNDEFINED).is_some()
}

pub fn remove(schema: &mut Value, keyword: &str) -> Option<Value> {
    schema.as_object_mut()?.shift_remove(keyword)
}

pub fn object() -> Value {
    json!({"type": "object", "properties": {}})
}

/// The value of an expression that is made only of literals.
pub fn literal(expression: &Expression<'_>) -> Option<Value> {
    Some(match expression.get_inner_expression() {
        Expression::NullLiteral(_) => Value::Null,
        Expression::BooleanLiteral(it) => it.value.into(),
        Expression::NumericLiteral(it) => number(it.value),
        Expression::StringLiteral(it) => it.value.as_str().into(),
        Expression::TemplateLiteral(it) => it.single_quasi()?.as_str().into(),
        Expression::UnaryExpression(it) if it.operator == UnaryOperator::UnaryNegation => {
            number(-literal(&it.argument)?.as_f64()?)
        }
        Expression::ArrayExpression(it) => it
            .elements
            .iter()
            .map(|it| literal(it.as_expression()?))
            .collect::<Option<_>>()?,
        Expression::ObjectExpression(it) => {
            let member = |property: &ObjectPropertyKind<'_>| {
                let property = property.as_property()?;
                Some((
                    property.key.static_name()?.into_owned(),
                    literal(&property.value)?,
                ))
            };
            it.properties
                .iter()
                .map(member)
                .collect::<Option<Map<_, _>>>()?
                .into()
        }
        _ => return None,
    })
}

pub fn number(value: f64) -> Value {
    if value == (value as i64) as f64 {
        (value as i64).into()
    } else {
        value.into()
    }
}

pub fn type_of(value: &Value) -> &'static str {
    match value {
        Value::Null => "null",
        Value::Bool(_) => "boolean",
        Value::Number(_) => "number",
        Value::String(_) => "string",
        Value::Array(_) => "array",
        Value::Object(_) => "object",
    }
}

/// The type that `as const` gives to `value`.
pub fn constant(value: Value) -> Value {
    match value {
        Value::Null => json!({"type": "null"}),
        Value::Array(items) => tuple(items.len(), items.into_iter().map(constant).collect(), None),
        Value::Object(members) => members
            .into_iter()
            .fold(object(), |mut schema, (key, value)| {
                set_property(&mut schema, &key, constant(value), false);
                schema
            }),
        value => json!({"type": type_of(&value), "const": value}),
    }
}

pub fn tuple(required: usize, items: Vec<Value>, rest: Option<Value>) -> Value {
    let mut schema = json!({"type": "array", "minItems": required});
    match rest {
        Some(rest) => schema["items"] = rest,
        None => schema["maxItems"] = items.len().into(),
    }
    if !items.is_empty() {
        schema["prefixItems"] = items.into();
    }
    schema
}

/// The members of a union. Each literal is a member of its own.
pub fn members(mut schema: Value) -> Vec<Value> {
    match (remove(&mut schema, "anyOf"), remove(&mut schema, "enum")) {
        (Some(Value::Array(all)), _) => all.into_iter().flat_map(members).collect(),
        (_, Some(Value::Array(values))) => values.into_iter().map(constant).collect(),
        _ if schema.get("not").is_some() => Vec::new(),
        _ => vec![schema],
    }
}

/// The literals of a union that has nothing else, as keys of an object.
pub fn keys(schema: &Value) -> Option<Vec<String>> {
    let key = |member: Value| match member.get("const")? {
        Value::String(key) => Some(key.clone()),
        other => Some(other.to_string()),
    };
    members(schema.clone()).into_iter().map(key).collect()
}

pub fn union(schemas: impl IntoIterator<Item = Value>) -> Value {
    let mut has_undefined = false;
    let mut values = Vec::new();
    let mut others = Vec::new();
    for mut schema in schemas {
        has_undefined |= take_undefined(&mut schema);
        for member in members(schema) {
            let (list, item) = match member.get("const") {
                Some(value) => (&mut values, value.clone()),
                None => (&mut others, member),
            };
            if !list.contains(&item) {
                list.push(item);
            }
        }
    }
    for type_ in ["boolean", "number", "string"] {
        let is_covered = others.contains(&json!({"type": type_}));
        match Vec::from_iter(
            values
                .iter()
                .filter(|value| !is_covered && type_of(value) == type_),
        )[..]
        {
            [] => {}
            [value] => others.insert(0, constant(value.clone())),
            _ if type_ == "boolean" => others.insert(0, json!({"type": type_})),
            ref all => others.insert(0, json!({"type": type_, "enum": all})),
        }
    }
    let mut schema = match others.len() {
        0 => never(),
        1 => others.remove(0),
        _ if others.contains(&json!({})) => json!({}),
        _ => json!({"anyOf": others}),
    };
    if has_undefined {
        schema[UNDEFINED] = true.into();
    }
    schema
}

pub fn intersection(mut schemas: Vec<Value>) -> Value {
    // A primitive is often joined with an object that only brands it.
    if let Some(index) = schemas
        .iter()
        .position(|it| it["type"] == "string" || it["type"] == "number")
    {
        return schemas.swap_remove(index);
    }
    schemas.retain(|schema| *schema != json!({}));
    if schemas.iter().any(|schema| schema["type"] != "object") {
        return json!({"allOf": schemas});
    }
    let mut whole = object();
    for part in &schemas {
        for (key, mut schema, mut is_optional) in properties(part) {
            if let Some(earlier) = whole["properties"].get(&key) {
                is_optional &= !is_required(&whole, &key);
                schema = if *earlier == schema {
                    schema
                } else {
                    json!({"allOf": [earlier, schema]})
                };
            }
            set_property(&mut whole, &key, schema, is_optional);
        }
        if let Some(others) = part.get("additionalProperties") {
            whole["additionalProperties"] = others.clone();
        }
    }
    whole
}

fn is_required(object: &Value, key: &str) -> bool {
    object["required"]
        .as_array()
        .is_some_and(|keys| keys.iter().any(|it| it == key))
}

/// Each property's name and schema, and whether it is optional.
pub fn properties(object: &Value) -> Vec<(String, Value, bool)> {
    let all = object["properties"].as_object().into_iter().flatten();
    all.map(|(key, schema)| (key.clone(), schema.clone(), !is_required(object, key)))
        .collect()
}

pub fn set_property(object: &mut Value, key: &str, mut schema: Value, is_optional: bool) {
    let is_optional = take_undefined(&mut schema) || is_optional;
    object["properties"][key] = schema;
    let mut required = remove(object, "required")
        .and_then(|it| serde_json::from_value::<Vec<Value>>(it).ok())
        .unwrap_or_default();
    required.retain(|it| it != key);
    required.extend((!is_optional).then(|| key.into()));
    if !required.is_empty() {
        object["required"] = required.into();
    }
}

/// Keeps the properties for which `change` says whether they are now optional. Only an object,
/// or a union of them, can be changed so.
pub fn map_properties(
    schema: &Value,
    change: &dyn Fn(&str, bool) -> Option<bool>,
) -> Option<Value> {
    if let Some(all) = schema["anyOf"].as_array() {
        let changed: Option<Vec<_>> = all.iter().map(|it| map_properties(it, change)).collect();
        return changed.map(union);
    }
    let mut changed = object();
    for (key, property, is_optional) in properties(schema) {
        if let Some(is_optional) = change(&key, is_optional) {
            set_property(&mut changed, &key, property, is_optional);
        }
    }
    if let Some(others) = schema.get("additionalProperties") {
        changed["additionalProperties"] = others.clone();
    }
    (schema["type"] == "object").then_some(changed)
}

pub fn record(key: &Value, mut value: Value, is_optional: bool) -> Value {
    let Some(keys) = keys(key) else {
        take_undefined(&mut value);
        let mut schema = json!({"type": "object", "additionalProperties": value});
        if key["type"] == "number" {
            schema["propertyNames"] = json!({"pattern": r"^-?\d+(\.\d+)?$"});
        }
        return schema;
    };
    keys.iter().fold(object(), |mut schema, key| {
        set_property(&mut schema, key, value.clone(), is_optional);
        schema
    })
}

/// `object[index]`.
pub fn indexed(object: &Value, index: &Value) -> Option<Value> {
    let Some(keys) = keys(index) else {
        let items = object["prefixItems"].as_array().into_iter().flatten();
        let all = items
            .chain(object.get("items"))
            .chain(object.get("additionalProperties"));
        return Some(union(all.cloned())).filter(|it| *it != never());
    };
    let member = |key: &String| match key.parse::<usize>() {
        Ok(index) if object["type"] == "array" => object["prefixItems"]
            .get(index)
            .or(object.get("items"))
            .cloned(),
        _ => object["properties"].get(key).cloned(),
    };
    keys.iter()
        .map(member)
        .collect::<Option<Vec<_>>>()
        .map(union)
}
