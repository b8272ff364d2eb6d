//! Finds what is wrong with a package's listing, for its author.
//!
//! A server lists such a package all the same, and leaves out the invalid parts of its schemas.

use serde_json::Value;

use super::names;
use super::schemas::Input;
use crate::util::schema::{Compiler, References, Unusable};
use crate::{Json, Package, Tool};

/// Model APIs take a name of 64 characters, and clients put `mcp__SERVER__` or the like before ours.
const PREFIX: &str = "mcp__witling__";

const TYPES: &str = "string, number, integer, boolean, object, array and null";

/// Gives the warnings, or else the first mistake.
pub(super) fn review(
    package: &Package,
    tools: &[Tool],
    compiler: &mut Compiler,
) -> Result<Vec<String>, String> {
    let mut warnings = Vec::new();
    for (tool, name) in tools.iter().zip(names::assign(package.name(), tools)) {
        let mut check = |side, schema| {
            let invalid = |why| {
                format!(
                    "the {side} schema of {} is not valid: {why:.500}",
                    tool.name
                )
            };
            check(schema, compiler).map_err(invalid)
        };
        let listed = check("input", &tool.input_schema)?;
        tool.output_schema
            .as_ref()
            .map(|schema| check("output", schema))
            .transpose()?;

        let (name, most) = (names::portable(&name), names::MAX_NAME - PREFIX.len());
        if name.len() > most {
            warnings.push(format!(
                "the name {name} is too long for a client that adds a prefix such as {PREFIX}; \
                 keep it to {most} characters"
            ));
        }
        let keys = listed["properties"]
            .as_object()
            .into_iter()
            .flat_map(|properties| properties.keys());
        warnings.extend(keys.filter(|key| !is_plain_key(key)).map(|key| {
            format!(
                "{} has a property named {key:.100?}; some model APIs take only names of up to 64 \
                 letters, digits, `_`, `.` and `-`",
                tool.name
            )
        }));
    }
    Ok(warnings)
}

/// Gives the schema as it would be listed for a tool's arguments.
fn check(schema: &Json, compiler: &mut Compiler) -> Result<Value, String> {
    let schema: Value = schema.decode().map_err(|error| error.to_string())?;
    let valid = jsonschema::meta::options().validate(&schema);
    valid.map_err(|error| match error.instance_path().as_str() {
        path if path.ends_with("/type") => format!("at #{path}: a type is one of {TYPES}"),
        path => format!("at #{path}: {error}"),
    })?;
    if let Some(reference) = References::new(&schema).broken() {
        return Err(format!(
            "$ref {reference:?} leads to nothing within the schema"
        ));
    }
    // Only compiling finds a pattern that is no regular expression.
    let listed = Input::new(&schema, compiler).1.into();
    match compiler.compile(&listed) {
        Err(invalid @ Unusable::Invalid(_)) => Err(invalid.to_string()),
        _ => Ok(listed),
    }
}

fn is_plain_key(key: &str) -> bool {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "_.-".contains(c);
    (1..=64).contains(&key.len()) && key.chars().all(is_plain)
}
