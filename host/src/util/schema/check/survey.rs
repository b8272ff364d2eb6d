//! Measures a schema before it is compiled.

use std::collections::HashMap;
use std::ptr;

use jsonschema::ValidationError;
use serde_json::Value;
use witling_protocol::{Count, Size};

/// The subschemas that may apply to one value, and how deep they may nest.
const MAX_APPLIED: usize = 10_000;
const MAX_NESTING: usize = 64;
/// Each compiled keyword keeps a copy of its whole path.
const MAX_PATH: Size = Size::kib(4);
/// About the most that a value takes in memory, besides its text.
pub(super) const VALUE_BYTES: usize = 512;
/// The sum of the depths that references lead to, since compiling may go through each in turn.
const MAX_REFERRED_DEPTH: usize = 2000;
/// These two limits are on all of a manifest's schemas together.
pub(super) const MAX_PATTERNS: usize = 1000;
pub(super) const MAX_COMPILED_SIZE: Size = Size::mib(128);

/// The keywords whose subschemas apply to the same value.
const APPLICATORS: [&str; 7] = ["allOf", "anyOf", "oneOf", "not", "if", "then", "else"];
const CONDITIONALS: [&str; 2] = ["dependentSchemas", "dependencies"];
/// The keywords whose values are copied, when they are compiled and into their errors.
const QUOTED: [&str; 5] = ["not", "const", "enum", "pattern", "required"];

/// Why a schema is refused.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Unusable {
    #[error(transparent)]
    Json(#[from] serde_json::Error),
    #[error("at #{}: {}", .0.instance_path(), .0)]
    Invalid(#[source] Box<ValidationError<'static>>),
    #[error("a path within it is longer than the limit of {MAX_PATH}")]
    LongPath,
    #[error("dynamic references are not supported")]
    DynamicReference,
    #[error("$ref {0:?} is not a JSON Pointer into the same schema")]
    OutsideReference(String),
    #[error(
        "its references lead to more than the limit of {} levels",
        Count(MAX_REFERRED_DEPTH)
    )]
    DeepReferences,
    #[error("it has references, and an inner $id that would change what they mean")]
    InnerId,
    #[error(
        "it applies itself without end, or more than {} subschemas, to one value",
        Count(MAX_APPLIED)
    )]
    ManySubschemas,
    #[error(
        "the manifest has more than the limit of {} patterns",
        Count(MAX_PATTERNS)
    )]
    ManyPatterns,
    #[error("the manifest's schemas would compile to more than {MAX_COMPILED_SIZE}")]
    TooLarge,
}

/// What a schema will cost. The survey takes every object for a schema, which can only overcount.
pub(super) struct Survey<'a> {
    root: &'a Value,
    /// How many subschemas apply wherever each schema does.
    applied: HashMap<*const Value, usize>,
    /// The depth of each that is referred to.
    referred: HashMap<*const Value, usize>,
    pub(super) patterns: usize,
    /// An estimate of its size once it is compiled.
    pub(super) bytes: usize,
    /// The same for the largest part that an error would copy.
    pub(super) quoted_bytes: usize,
    /// Whether it has a union, whose error holds all the errors of all its branches.
    pub(super) has_unions: bool,
    inner_id: bool,
    /// Draft 4 has `id` for `$id`. Elsewhere that is just a member of an example.
    inner_old_id: bool,
    draft_4: bool,
}

impl<'a> Survey<'a> {
    pub(super) fn of(root: &'a Value) -> Result<Self, Unusable> {
        let mut survey = Survey {
            root,
            applied: HashMap::new(),
            referred: HashMap::new(),
            patterns: 0,
            bytes: 0,
            quoted_bytes: VALUE_BYTES,
            has_unions: false,
            inner_id: false,
            inner_old_id: false,
            draft_4: false,
        };
        let size = survey.walk(root, 0)?;
        survey.bytes += size;
        Ok(survey)
    }

    /// Refuses references that are too deep to compile, or that we may have followed wrongly.
    pub(super) fn check_references(&self) -> Result<(), Unusable> {
        if self.referred.values().sum::<usize>() > MAX_REFERRED_DEPTH {
            return Err(Unusable::DeepReferences);
        }
        let has_inner_id = self.inner_id || (self.inner_old_id && self.draft_4);
        if has_inner_id && !self.referred.is_empty() {
            return Err(Unusable::InnerId);
        }
        Ok(())
    }

    /// The most subschemas that any one of its schemas applies to a value.
    pub(super) fn most_applied(&self) -> usize {
        self.applied.values().copied().max().unwrap_or(1)
    }

    /// Gives the size of `schema` in memory. `path` is the length of its path.
    fn walk(&mut self, schema: &'a Value, path: usize) -> Result<usize, Unusable> {
        if path > MAX_PATH.bytes() {
            return Err(Unusable::LongPath);
        }
        if schema["$dynamicRef"].is_string() || schema["$recursiveRef"].is_string() {
            return Err(Unusable::DynamicReference);
        }
        self.patterns += usize::from(schema["pattern"].is_string())
            + children(&schema["patternProperties"]).count();
        self.has_unions |= schema["anyOf"].is_array() || schema["oneOf"].is_array();
        self.inner_id |= path > 0 && schema["$id"].is_string();
        self.inner_old_id |= path > 0 && schema["id"].is_string();
        self.draft_4 |= schema["$schema"]
            .as_str()
            .is_some_and(|uri| uri.contains("draft-04"));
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

    fn applied(&mut self, schema: &'a Value, nesting: usize) -> Result<usize, Unusable> {
        if let Some(count) = self.applied.get(&ptr::from_ref(schema)) {
            return Ok(*count);
        }
        if nesting > MAX_NESTING {
            return Err(Unusable::ManySubschemas);
        }
        let single = APPLICATORS
            .iter()
            .map(|key| &schema[key])
            .filter(|value| value.is_object());
        let lists = APPLICATORS
            .iter()
            .map(|key| &schema[key])
            .filter(|value| value.is_array());
        let listed = lists
            .chain(CONDITIONALS.iter().map(|key| &schema[key]))
            .flat_map(children);
        let mut count = 1;
        for part in single.chain(listed).chain(self.target(schema)?) {
            count += self.applied(part, nesting + 1)?;
        }
        self.applied.insert(schema, count);
        if count > MAX_APPLIED {
            Err(Unusable::ManySubschemas)
        } else {
            Ok(count)
        }
    }

    fn target(&mut self, schema: &Value) -> Result<Option<&'a Value>, Unusable> {
        let Some(reference) = schema["$ref"].as_str() else {
            return Ok(None);
        };
        let pointer = reference
            .strip_prefix('#')
            .map(percent_encoding::percent_decode_str);
        let target = pointer.and_then(|pointer| self.root.pointer(&pointer.decode_utf8_lossy()));
        let target = target.ok_or_else(|| Unusable::OutsideReference(reference.into()))?;
        self.referred.entry(target).or_insert_with(|| depth(target));
        Ok(Some(target))
    }
}

/// An array's items have the empty key.
fn entries(value: &Value) -> impl Iterator<Item = (&str, &Value)> {
    let members = value
        .as_object()
        .into_iter()
        .flatten()
        .map(|(key, value)| (&**key, value));
    members.chain(
        value
            .as_array()
            .into_iter()
            .flatten()
            .map(|item| ("", item)),
    )
}

fn children(value: &Value) -> impl Iterator<Item = &Value> {
    entries(value).map(|(_, child)| child)
}

/// The length of the longest JSON Pointer into `value`, not counting the digits of indices.
pub(super) fn longest_path(value: &Value) -> usize {
    entries(value)
        .map(|(key, child)| 1 + key.len() + longest_path(child))
        .max()
        .unwrap_or(0)
}

pub(super) fn depth(value: &Value) -> usize {
    1 + children(value).map(depth).max().unwrap_or(0)
}
