//! Schemas as strict clients take them: an object at the top, and true of every result.

use rmcp::model::JsonObject;
use serde_json::{Value, json};

/// The member that holds arguments that are not an object.
pub(super) const INPUT: &str = "input";
/// The member that holds a value that is not an object.
pub(super) const RESULT: &str = "result";
/// The member that stands for a value that was too large to send.
pub(super) const SAVED: &str = "witling/saved";

/// The schema to list, and whether the tool's own is in its member [`INPUT`].
pub(super) fn input(mut schema: Value) -> (JsonObject, bool) {
    if schema == true {
        schema = json!({});
    }
    match &mut schema {
        Value::Object(members) if members.get("type").is_none_or(|kind| kind == "object") => {
            members.insert("type".into(), "object".into());
            (std::mem::take(members), false)
        }
        _ => {
            let dialect = relocate(&mut schema, "/properties/input");
            (object(wrap(INPUT, schema), dialect), true)
        }
    }
}

/// The schema to list, and whether the tool's own is in its member [`RESULT`].
pub(super) fn output(mut schema: Value) -> (JsonObject, bool) {
    let wrapped = schema.get("type").is_none_or(|kind| kind != "object");
    let dialect = relocate(
        &mut schema,
        if wrapped {
            "/anyOf/0/properties/result"
        } else {
            "/anyOf/0"
        },
    );
    let own = if wrapped {
        wrap(RESULT, schema)
    } else {
        schema
    };
    let saved = json!({"type": "string", "description": "Where the result is, if it was too large to send."});
    (
        object(
            json!({"type": "object", "anyOf": [own, wrap(SAVED, saved)]}),
            dialect,
        ),
        wrapped,
    )
}

fn wrap(member: &str, schema: Value) -> Value {
    // Some clients take only objects for schemas.
    let schema = if schema == true { json!({}) } else { schema };
    json!({"type": "object", "properties": {member: schema}, "required": [member]})
}

fn object(schema: Value, dialect: Option<Value>) -> JsonObject {
    let mut members = if let Value::Object(members) = schema {
        members
    } else {
        JsonObject::new()
    };
    members.extend(dialect.map(|dialect| ("$schema".into(), dialect)));
    members
}

/// Readies a schema for a place at `pointer` in another, and takes out its dialect.
fn relocate(schema: &mut Value, pointer: &str) -> Option<Value> {
    repoint(schema, pointer);
    let members = schema.as_object_mut()?;
    members.remove("$id");
    members.remove("$schema")
}

/// The parser has limited the depth.
fn repoint(schema: &mut Value, pointer: &str) {
    let members = match schema {
        Value::Array(schemas) => {
            return schemas
                .iter_mut()
                .for_each(|schema| repoint(schema, pointer));
        }
        Value::Object(members) => members,
        _ => return,
    };
    for (keyword, value) in members {
        match (keyword.as_str(), value) {
            ("$ref", Value::String(target)) if target == "#" || target.starts_with("#/") => {
                target.insert_str(1, pointer);
            }
            ("const" | "default" | "enum" | "examples", _) => {}
            (
                "properties" | "patternProperties" | "$defs" | "definitions",
                Value::Object(named),
            ) => {
                named
                    .values_mut()
                    .for_each(|schema| repoint(schema, pointer));
            }
            (_, value) => repoint(value, pointer),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn references_still_lead_where_they_did() {
        let tree = json!({
            "type": "array",
            "items": {"anyOf": [{"$ref": "#"}, {"$ref": "#/$defs/default"}]},
            "$defs": {"default": {"$ref": "#/$defs/leaf"}, "leaf": {"const": {"$ref": "#"}}},
        });
        let fits = |schema, value| jsonschema::is_valid(&Value::Object(schema), &value);
        let (good, bad) = (json!([[{"$ref": "#"}]]), json!([[1]]));
        assert!(fits(input(tree.clone()).0, json!({"input": good})));
        assert!(!fits(input(tree.clone()).0, json!({"input": bad})));
        assert!(fits(output(tree.clone()).0, json!({"result": good})));
        assert!(!fits(output(tree.clone()).0, json!({"result": bad})));
        assert!(fits(output(tree).0, json!({SAVED: "/volume/tmp/a"})));
    }
}
