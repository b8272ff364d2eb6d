//! JSON Schema, for schemas and values that are both untrusted.
//!
//! The validator runs in the host, where no deadline reaches it. `meter` stops one
//! that keeps looking at a value, and the limits here bound what it can do without
//! looking.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;
use std::{panic, ptr, thread};

use jsonschema::{PatternOptions, Validator};
use serde_json::Value;

use super::meter::{self, Metered, Watched};
use crate::Json;
use crate::host::unblock;

/// How long a check may hold up the runtime, and how long it may take off it.
const INLINE: Duration = Duration::from_millis(2);
const ALLOWED: Duration = Duration::from_secs(2);

/// The subschemas that may apply to one value, and how deep they may nest.
const MAX_APPLIED: usize = 10_000;
const MAX_NESTING: usize = 64;
/// Over all that references lead to, since compiling may go through each in turn.
const MAX_REFERRED_DEPTH: usize = 2000;
const MAX_PATTERNS: usize = 1000;
const COMPILER_STACK: usize = 256 << 20;

/// The keywords whose subschemas apply to the same value.
const APPLICATORS: [&str; 7] = ["allOf", "anyOf", "oneOf", "not", "if", "then", "else"];
const CONDITIONALS: [&str; 2] = ["dependentSchemas", "dependencies"];

#[derive(Clone)]
pub(super) struct Schema(Arc<Validator<Metered>>);

impl Schema {
    /// An error is a JSON Pointer, a colon, and what is wrong there.
    pub(super) async fn check(&self, json: &Json) -> Result<(), String> {
        let value: Value =
            serde_json::from_str(json.as_str()).map_err(|error| format!(": {error}"))?;
        if let Some(result) = self.check_within(INLINE, &value) {
            return result;
        }
        let schema = self.clone();
        let result = unblock(move || schema.check_within(ALLOWED, &value)).await;
        result.unwrap_or_else(|| {
            Err(
                ": checking it against the schema takes more than the limit of 2 s, or of stack"
                    .into(),
            )
        })
    }

    fn check_within(&self, allowed: Duration, value: &Value) -> Option<Result<(), String>> {
        meter::within(allowed, || {
            self.0.validate(Watched(value)).map_err(|error| {
                let whole = Some(error.to_string()).filter(|text| text.len() < 300);
                format!(
                    "{:.300}: {:.300}",
                    error.instance_path().as_str(),
                    whole.unwrap_or_else(|| error.masked().to_string())
                )
            })
        })
    }
}

#[derive(Default)]
pub(super) struct Compiler {
    patterns: usize,
}

/// Compiling recurses once for each level of each reference, so it gets a large stack.
pub(super) fn with_compiler<T: Send>(
    work: impl FnOnce(&mut Compiler) -> Result<T, String> + Send,
) -> Result<T, String> {
    thread::scope(|scope| {
        let builder = thread::Builder::new().stack_size(COMPILER_STACK);
        let thread = builder.spawn_scoped(scope, || work(&mut Compiler::default()));
        thread
            .map_err(|error| error.to_string())?
            .join()
            .unwrap_or_else(|panic| panic::resume_unwind(panic))
    })
}

impl Compiler {
    pub(super) fn compile(&mut self, schema: &Json) -> Result<Schema, String> {
        let root: &Value =
            &serde_json::from_str(schema.as_str()).map_err(|error| error.to_string())?;
        let mut survey = Survey {
            root,
            applied: HashMap::new(),
            referred: HashMap::new(),
            patterns: 0,
            has_inner_id: false,
        };
        survey.walk(root)?;
        self.patterns += survey.patterns;
        if self.patterns > MAX_PATTERNS {
            return Err("the manifest has more than the limit of 1,000 patterns".into());
        }
        if survey.referred.values().sum::<usize>() > MAX_REFERRED_DEPTH {
            return Err("its references lead to more than the limit of 2,000 levels".into());
        }
        if survey.has_inner_id && !survey.referred.is_empty() {
            return Err(
                "it has references, and an inner $id that would change what they mean".into(),
            );
        }
        let patterns = PatternOptions::fancy_regex()
            .backtrack_limit(100_000)
            .size_limit(1 << 20);
        let options = jsonschema::options_for::<Metered>()
            .offline()
            .with_pattern_options(patterns);
        let validator = options
            .build(root)
            .map_err(|error| format!("at #{}: {error}", error.instance_path()))?;
        Ok(Schema(Arc::new(validator)))
    }
}

/// It takes every object for a schema, which can only overcount.
struct Survey<'a> {
    root: &'a Value,
    /// How many subschemas apply wherever each schema does.
    applied: HashMap<*const Value, usize>,
    /// The depth of each that is referred to.
    referred: HashMap<*const Value, usize>,
    patterns: usize,
    has_inner_id: bool,
}

impl<'a> Survey<'a> {
    fn walk(&mut self, schema: &'a Value) -> Result<(), String> {
        if schema["$dynamicRef"].is_string() || schema["$recursiveRef"].is_string() {
            return Err("dynamic references are not supported".into());
        }
        self.patterns += usize::from(schema["pattern"].is_string())
            + children(&schema["patternProperties"]).count();
        self.has_inner_id |= !ptr::eq(schema, self.root) && schema["$id"].is_string();
        if schema.is_object() {
            self.applied(schema, 0)?;
        }
        children(schema).try_for_each(|child| self.walk(child))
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
            Err(TOO_MANY.into())
        } else {
            Ok(count)
        }
    }

    fn target(&mut self, schema: &Value) -> Result<Option<&'a Value>, String> {
        let Some(reference) = schema["$ref"].as_str() else {
            return Ok(None);
        };
        let pointer = reference
            .strip_prefix('#')
            .map(percent_encoding::percent_decode_str);
        let target = pointer.and_then(|pointer| self.root.pointer(&pointer.decode_utf8_lossy()));
        let target = target.ok_or_else(|| {
            format!("$ref {reference:?} is not a JSON Pointer into the same schema")
        })?;
        self.referred.entry(target).or_insert_with(|| depth(target));
        Ok(Some(target))
    }
}

fn children(value: &Value) -> impl Iterator<Item = &Value> {
    let members = value
        .as_object()
        .into_iter()
        .flat_map(|object| object.values());
    members.chain(value.as_array().into_iter().flatten())
}

fn depth(value: &Value) -> usize {
    1 + children(value).map(depth).max().unwrap_or(0)
}
