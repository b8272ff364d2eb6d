//! Measures a schema before it is compiled.

use std::collections::HashMap;
use std::ptr;

use serde_json::Value;

/// The subschemas that may apply to one value, and how deep they may nest.
const MAX_APPLIED: usize = 10_000;
const MAX_NESTING: usize = 64;
/// Each compiled keyword keeps a copy of its whole path.
const MAX_PATH: usize = 4 << 10;
/// About the most that a value takes in memory, besides its text.
const VALUE_BYTES: usize = 512;

/// The keywords whose subschemas apply to the same value.
const APPLICATORS: [&str; 7] = ["allOf", "anyOf", "oneOf", "not", "if", "then", "else"];
const CONDITIONALS: [&str; 2] = ["dependentSchemas", "dependencies"];
/// The keywords whose values are copied, when they are compiled and into their errors.
const QUOTED: [&str; 5] = ["not", "const", "enum", "pattern", "required"];

/// It takes every object for a schema, which can only overcount.
pub(super) struct Survey<'a> {
    root: &'a Value,
    /// How many subschemas apply wherever each schema does.
    applied: HashMap<*const Value, usize>,
    /// The depth of each that is referred to.
    pub(super) referred: HashMap<*const Value, usize>,
    pub(super) patterns: usize,
    /// An estimate of its size once it is compiled.
    pub(super) bytes: usize,
    /// The same for the largest part that an error would copy.
    pub(super) quoted_bytes: usize,
    inner_id: bool,
    /// Draft 4 has `id` for `$id`. Elsewhere that is just a member of an example.
    inner_old_id: bool,
    draft_4: bool,
}

impl<'a> Survey<'a> {
    pub(super) fn of(root: &'a Value) -> Result<Self, String> {
        let mut survey = Survey {
            root,
            applied: HashMap::new(),
            referred: HashMap::new(),
            patterns: 0,
            bytes: 0,
            quoted_bytes: VALUE_BYTES,
            inner_id: false,
            inner_old_id: false,
            draft_4: false,
        };
        let size = survey.walk(root, 0)?;
        survey.bytes += size;
        Ok(survey)
    }

    pub(super) fn has_inner_id(&self) -> bool {
        self.inner_id || (self.inner_old_id && self.draft_4)
    }

    /// Gives the size of `schema` in memory. `path` is the length of its path.
    fn walk(&mut self, schema: &'a Value, path: usize) -> Result<usize, String> {
        if path > MAX_PATH {
            return Err("a path within it is longer than the limit of 4 KiB".into());
        }
        if schema["$dynamicRef"].is_string() || schema["$recursiveRef"].is_string() {
            return Err("dynamic references are not supported".into());
        }
        self.patterns += usize::from(schema["pattern"].is_string())
            + children(&schema["patternProperties"]).count();
        self.inner_id |= path > 0 && schema["$id"].is_string();
        self.inner_old_id |= path > 0 && schema["id"].is_string();
        self.draft_4 |= schema["$schema"].as_str().is_some_and(|uri| uri.contains("draft-04"));
        if schema.is_object() {
            self.applied(schema, 0)?;
        }
        self.bytes += path;
        let mut size = VALUE_BYTES + schema.as_str().map_or(0, str::len);
        for (key, child) in entries(schema) {
            let part = self.walk(child, path + 1 + key.len())?;
            if QUOTED.contains(&key) {
                self.bytes += part;
                self.quoted_bytes = self.quoted_bytes.max(part);
            }
            size += key.len() + part;
        }
        Ok(size)
    }

    fn applied(&mut self, schema: &'a Value, nesting: usize) -> Result<usize, String> {
        const TOO_MANY: &str =
            "it applies itself without end, or more than 10,000 subschemas, to one value";
        if let Some(count) = self.applied.get(&ptr::from_ref(schema)) {
            return Ok(*count);
        }
        if nesting > MAX_NESTING {
            return Err(TOO_MANY.into());
        }
        let single = APPLICATORS.iter().map(|key| &schema[key]).filter(|value| value.is_object());
        let lists = APPLICATORS.iter().map(|key| &schema[key]).filter(|value| value.is_array());
        let listed = lists.chain(CONDITIONALS.iter().map(|key| &schema[key])).flat_map(children);
        let mut count = 1;
        for part in single.chain(listed).chain(self.target(schema)?) {
            count += self.applied(part, nesting + 1)?;
        }
        self.applied.insert(schema, count);
        if count > MAX_APPLIED { Err(TOO_MANY.into()) } else { Ok(count) }
    }

    fn target(&mut self, schema: &Value) -> Result<Option<&'a Value>, String> {
        let Some(reference) = schema["$ref"].as_str() else {
            return Ok(None);
        };
        let pointer = reference.strip_prefix('#').map(percent_encoding::percent_decode_str);
        let target = pointer.and_then(|pointer| self.root.pointer(&pointer.decode_utf8_lossy()));
        let target = target.ok_or_else(|| {
            format!("$ref {reference:?} is not a JSON Pointer into the same schema")
        })?;
        self.referred.entry(target).or_insert_with(|| depth(target));
        Ok(Some(target))
    }
}

/// An array's items have the empty key.
fn entries(value: &Value) -> impl Iterator<Item = (&str, &Value)> {
    let members = value.as_object().into_iter().flatten().map(|(key, value)| (&**key, value));
    members.chain(value.as_array().into_iter().flatten().map(|item| ("", item)))
}

fn children(value: &Value) -> impl Iterator<Item = &Value> {
    entries(value).map(|(_, child)| child)
}

fn depth(value: &Value) -> usize {
    1 + children(value).map(depth).max().unwrap_or(0)
}
