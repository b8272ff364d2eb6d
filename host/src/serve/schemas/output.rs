//! The listed schema of a tool's results.

use serde_json::{Value, json};

use super::root;
use crate::util::json::tree_size;
use crate::util::schema::{Checker, Compiler, Members, Plain, Side};
use crate::{Error, Host};

/// The member that holds a value that is not an object.
const RESULT: &str = "result";
/// The member that holds the result as text, when the value cannot be sent as it is.
pub(crate) const TEXT: &str = "witling/text";
/// The member that has the path of a value that was too large to send.
pub(crate) const SAVED: &str = "witling/saved";
/// The member that repeats a result's other texts, for a client that shows only this object.
pub(crate) const NOTES: &str = "witling/notes";

/// Any other keyword at the top could refuse the members above.
const KEPT: [&str; 5] = [
    "type",
    "title",
    "description",
    "properties",
    "additionalProperties",
];

pub(crate) struct Output {
    own: Plain,
    is_wrapped: bool,
    /// Holds results to the listed schema. If that is too costly to check, none is listed.
    checker: Option<Checker>,
}

impl Output {
    /// Also gives the schema to list.
    pub(crate) fn new(schema: &Value, compiler: &mut Compiler) -> (Self, Option<Members>) {
        let own = compiler.plain(schema, Side::Output);
        let is_wrapped = schema["type"] != "object";
        let mut top = if is_wrapped {
            root::wrap(&own, RESULT)
        } else {
            root::flatten(&own)
        };
        let required = top.remove("required");
        top.retain(|keyword, _| KEPT.contains(&&**keyword));
        if let Some(required) = required {
            top.insert("if".into(), json!({"required": [TEXT]}));
            top.insert("else".into(), json!({"required": required}));
        }
        let text = |about: &str| json!({"type": "string", "description": about});
        top["properties"][TEXT] = text("The result as text, or its start, in place of the value.");
        top["properties"][SAVED] = text("Where the result is, if it was too large to send.");
        top["properties"][NOTES] = json!({"type": "array", "items": {"type": "string"}});

        let listed = own.with_definitions(top);
        let checker = compiler.compile(&listed.clone().into()).ok();
        let listed = checker.is_some().then_some(listed);
        (
            Output {
                own,
                is_wrapped,
                checker,
            },
            listed,
        )
    }

    /// The object that stands for the tool's `value`, if there can be one.
    pub(crate) fn structure(&self, value: &str) -> Option<String> {
        let tidied = self.own.tidy(value);
        let value = tidied.as_deref().unwrap_or(value);
        if self.is_wrapped {
            return Some(format!(r#"{{"{RESULT}":{value}}}"#));
        }
        value.starts_with('{').then(|| value.into())
    }

    /// Whether `structured` is known to fit the listed schema.
    pub(crate) async fn admits(&self, structured: &str, host: &Host) -> Result<bool, Error> {
        let Some(checker) = &self.checker else {
            return Ok(true);
        };
        let memory = host.reserve(tree_size(structured))?;
        // The reasons are not wanted, so no memory is granted for collecting them.
        let grow = move |bytes| {
            let _held_until_done = &memory;
            bytes == 0
        };
        Ok(checker.check(structured, grow).await.is_ok())
    }
}
