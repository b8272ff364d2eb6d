//! Copies a schema of any draft, and leaves out whatever is invalid or would upset a client.

use std::collections::{HashMap, HashSet};
use std::ptr;

use serde_json::{Value, json};

use super::kinds::Kinds;
use super::references::References;
use super::{DEFINITIONS, Holds, Members, Plain, Side, holds, list};
use crate::util::json::{MAX_EXACT, tree_size};

/// Parsers of JSON stop at 128 levels, and a level of a schema takes two.
const MAX_DEPTH: usize = 48;
const MAX_VALUE_DEPTH: usize = 16;
/// Some clients follow no reference, so a target takes its reference's place until the schema has
/// about this many bytes. That could otherwise double the schema at every level.
const MAX_INLINED: usize = 32 << 10;
/// Targets that lie within each other are each copied, so the whole needs a limit too.
const MAX_BYTES: usize = 4 << 20;
/// The same two limits for all of a package's schemas. A part takes 1 or 2 KiB of memory, and
/// long texts count as further parts.
const MAX_INLINED_PARTS: usize = 4000;
const MAX_PARTS: usize = 64_000;
const BYTES_PER_PART: usize = 512;

/// Beneath these, taking more values makes the whole take fewer.
const INVERTING: [&str; 5] = ["not", "if", "then", "else", "maxContains"];
/// Validators differ in their regular expressions, their formats and their rounding, and those
/// of draft 7 read some keywords in another way.
const DISPUTED: [&str; 6] = [
    "pattern",
    "patternProperties",
    "format",
    "multipleOf",
    "contains",
    "minContains",
];
/// A validator in JavaScript finds these in every object.
const INHERITED: [&str; 8] = [
    "__proto__",
    "constructor",
    "hasOwnProperty",
    "isPrototypeOf",
    "propertyIsEnumerable",
    "toLocaleString",
    "toString",
    "valueOf",
];
const ANNOTATIONS: [&str; 7] = [
    "title",
    "description",
    "default",
    "examples",
    "deprecated",
    "readOnly",
    "writeOnly",
];
/// These are acted on, and not copied.
const STRUCTURAL: [&str; 10] = [
    "nullable",
    "$schema",
    "$id",
    "id",
    "$anchor",
    "$dynamicAnchor",
    "$comment",
    "$defs",
    "definitions",
    "$ref",
];

/// `parts` counts the parts of all of a package's schemas.
pub(super) fn rewrite(root: &Value, side: Side, parts: &mut usize) -> Plain {
    let references = References::new(root);
    let attempt = |is_lax| {
        let mut rewriter = Rewriter {
            references: &references,
            side,
            is_old: root["$schema"]
                .as_str()
                .is_some_and(|uri| uri.contains("draft-0")),
            is_lax,
            is_exact: true,
            had_nullable: false,
            bytes: 0,
            parts: *parts,
            open: Vec::new(),
            names: HashMap::new(),
            pending: Vec::new(),
            definitions: Members::new(),
        };
        let root = rewriter.schema(root);
        while let Some((name, target)) = rewriter.pending.pop() {
            let definition = rewriter.schema(target);
            rewriter.definitions.insert(name, definition);
        }
        (root, rewriter)
    };
    let (mut root, mut rewriter) = attempt(side == Side::Output);
    if !rewriter.is_exact && !rewriter.is_lax {
        (root, rewriter) = attempt(true);
    }
    *parts = rewriter.parts + rewriter.bytes / BYTES_PER_PART;
    Plain {
        root,
        definitions: rewriter.definitions,
        had_nullable: rewriter.had_nullable,
    }
}

struct Rewriter<'a> {
    references: &'a References<'a>,
    side: Side,
    /// Whether the draft is 7 or older, in which a `$ref` silences the keywords beside it.
    is_old: bool,
    /// Whether to leave out `oneOf` and the [`INVERTING`] keywords, so that any part may be loosened.
    is_lax: bool,
    /// Whether the copy still takes only what the original takes.
    is_exact: bool,
    had_nullable: bool,
    bytes: usize,
    parts: usize,
    /// The schemas that are being copied, from the outermost.
    open: Vec<*const Value>,
    names: HashMap<*const Value, String>,
    pending: Vec<(String, &'a Value)>,
    definitions: Members,
}

impl<'a> Rewriter<'a> {
    fn schema(&mut self, schema: &'a Value) -> Value {
        self.bytes += 16;
        self.parts += 1;
        match schema {
            Value::Bool(true) => json!({}),
            Value::Bool(false) => json!({"not": {}}),
            Value::Object(members) if self.has_room_for(members) => {
                self.open.push(schema);
                let copy = self.object(schema, members);
                self.open.pop();
                copy
            }
            _ => {
                self.is_exact = false;
                json!({})
            }
        }
    }

    fn has_room_for(&self, schema: &Members) -> bool {
        let width = |value: &Value| list(value).len() + value.as_object().map_or(0, Members::len);
        let parts = self.parts + schema.values().map(width).sum::<usize>();
        self.open.len() < MAX_DEPTH && self.bytes < MAX_BYTES && parts < MAX_PARTS
    }

    fn object(&mut self, schema: &'a Value, members: &'a Members) -> Value {
        let is_silenced = self.is_old && members.contains_key("$ref");
        let mut copy = Members::new();
        for (keyword, value) in members {
            let is_annotation = ANNOTATIONS.contains(&&**keyword);
            self.bytes += keyword.len();
            if STRUCTURAL.contains(&&**keyword) || (is_silenced && !is_annotation) {
                continue;
            }
            match self.keyword(keyword, value, schema) {
                Some(entry) => copy.extend([entry]),
                None => self.is_exact &= is_annotation,
            }
        }
        close_tuple(&mut copy);
        self.is_exact &= !(copy.contains_key("prefixItems") && copy.contains_key("items"));

        let mut inner = None;
        if let Some(target) = self.references.target(schema) {
            let is_recursive = self.open.contains(&ptr::from_ref(target));
            let is_small = self.bytes < MAX_INLINED && self.parts < MAX_INLINED_PARTS;
            if only_annotates(&copy, "") && !is_recursive && is_small {
                inner = Some(self.schema(target));
            } else {
                copy.insert("$ref".into(), self.define(schema, target).into());
            }
        } else if members.contains_key("$ref") {
            self.is_exact = false;
        } else if only_annotates(&copy, "allOf")
            && copy.get("allOf").is_some_and(|all| list(all).len() == 1)
        {
            inner = copy.remove("allOf").map(|mut all| all[0].take());
        }
        let mut whole = inner.unwrap_or_else(|| json!({}));
        for (keyword, value) in copy {
            whole[keyword] = value;
        }
        // Arguments and structured content are never null as a whole.
        if schema["nullable"] == true && self.open.len() > 1 {
            self.had_nullable = true;
            return json!({"anyOf": [whole, {"type": "null"}]});
        }
        whole
    }

    /// The keyword as draft 2020-12 has it, unless it is left out.
    fn keyword(
        &mut self,
        keyword: &str,
        value: &'a Value,
        schema: &Value,
    ) -> Option<(String, Value)> {
        let is_exclusive = |keyword| schema[keyword] == true;
        let keyword = match keyword {
            _ if self.is_lax && INVERTING.contains(&keyword) => return None,
            _ if self.side == Side::Output && is_disputed(keyword, schema) => return None,
            "prefixItems" | "dependentRequired" | "dependentSchemas" if self.is_old => return None,
            "oneOf" if self.is_lax && schema.get("anyOf").is_some() => return None,
            "oneOf" if self.is_lax => "anyOf",
            "items" if value.is_array() => "prefixItems",
            "additionalItems" if schema["items"].is_array() => "items",
            "minimum" if is_exclusive("exclusiveMinimum") => "exclusiveMinimum",
            "maximum" if is_exclusive("exclusiveMaximum") => "exclusiveMaximum",
            other => other,
        };
        let value = match (keyword, holds(keyword), value) {
            ("additionalProperties", _, Value::Bool(_)) | ("items", _, Value::Bool(false)) => {
                value.clone()
            }
            ("type", ..) => Kinds::declared(schema).names(),
            ("required", _, Value::Array(names)) => {
                let mut seen = HashSet::new();
                let names = names
                    .iter()
                    .filter_map(Value::as_str)
                    .filter(|name| seen.insert(*name));
                names.inspect(|name| self.bytes += name.len()).collect()
            }
            (_, Some(Holds::One), _) => self.schema(value),
            (_, Some(Holds::List), Value::Array(schemas)) if !schemas.is_empty() => {
                schemas.iter().map(|schema| self.schema(schema)).collect()
            }
            (_, Some(Holds::Named), Value::Object(named)) => {
                let mut copy = Members::new();
                for (name, schema) in named {
                    self.bytes += name.len();
                    let is_inherited = self.side == Side::Output && INHERITED.contains(&&**name);
                    if keyword == "properties" && (schema == false || is_inherited) {
                        self.is_exact = false;
                    } else {
                        copy.insert(name.clone(), self.schema(schema));
                    }
                }
                copy.into()
            }
            (_, None, _)
                if is_valid(keyword, value, self.side) && is_portable(value, MAX_VALUE_DEPTH) =>
            {
                let text = value.to_string();
                self.bytes += text.len();
                self.parts += tree_size(&text) / (2 * BYTES_PER_PART);
                value.clone()
            }
            _ => return None,
        };
        Some((keyword.into(), value))
    }

    /// Gives a reference to `target` among the definitions, and names it as `referrer` did.
    fn define(&mut self, referrer: &Value, target: &'a Value) -> String {
        let count = self.names.len();
        let name = self.names.entry(target).or_insert_with(|| {
            let last = referrer["$ref"]
                .as_str()
                .and_then(|text| text.rsplit(['/', '#']).next());
            let plain = last
                .unwrap_or_default()
                .chars()
                .filter(char::is_ascii_alphanumeric);
            let mut name: String = plain.take(64).collect();
            if name.is_empty() || self.definitions.contains_key(&name) {
                name += &format!("_{count}");
            }
            self.definitions.insert(name.clone(), Value::Null);
            self.pending.push((name.clone(), target));
            name
        });
        format!("{DEFINITIONS}{name}")
    }
}

/// Whether `schema` says nothing of a value, except through the keyword `besides`.
pub(super) fn only_annotates(schema: &Members, besides: &str) -> bool {
    schema
        .keys()
        .all(|keyword| keyword == besides || ANNOTATIONS.contains(&&**keyword))
}

/// Whether a client could hold a result to this keyword of `schema` in another way than we do.
fn is_disputed(keyword: &str, schema: &Value) -> bool {
    let has_inherited = || {
        INHERITED
            .iter()
            .any(|name| schema["properties"].get(name).is_some())
    };
    match keyword {
        // It would come to apply to the properties that are left out.
        "additionalProperties" => schema.get("patternProperties").is_some() || has_inherited(),
        _ => DISPUTED.contains(&keyword),
    }
}

/// Says with `maxItems` what `items: false` says, since clients want `items` to be an object.
fn close_tuple(schema: &mut Members) {
    if schema.get("items").is_some_and(|items| items == false) {
        schema.remove("items");
        let len = schema
            .get("prefixItems")
            .map_or(0, |items| list(items).len() as u64);
        let most = schema.get("maxItems").and_then(Value::as_u64);
        schema.insert("maxItems".into(), len.min(most.unwrap_or(len)).into());
    }
}

/// Whether a keyword that holds no schema has a value of the right form.
fn is_valid(keyword: &str, value: &Value, side: Side) -> bool {
    let is_names = |names: &Value| names.is_array() && list(names).iter().all(Value::is_string);
    let is_scalar = |value: &Value| !value.is_object() && !value.is_array();
    match keyword {
        "const" | "default" => true,
        "enum" | "examples" => !list(value).is_empty(),
        "minimum" | "maximum" | "exclusiveMinimum" | "exclusiveMaximum" => value.is_number(),
        "multipleOf" => value.as_f64().is_some_and(|number| number > 0.0),
        "minLength" | "maxLength" | "minItems" | "maxItems" | "minProperties" | "maxProperties"
        | "minContains" | "maxContains" => value.is_u64(),
        "uniqueItems" | "deprecated" | "readOnly" | "writeOnly" => value.is_boolean(),
        "title" | "description" => value.as_str().is_some_and(|text| !text.trim().is_empty()),
        "pattern" | "format" | "contentEncoding" | "contentMediaType" => value.is_string(),
        "dependentRequired" => value
            .as_object()
            .is_some_and(|all| all.values().all(is_names)),
        "required"
        | "additionalItems"
        | "dependencies"
        | "contentSchema"
        | "unevaluatedItems"
        | "unevaluatedProperties" => false,
        // A client's validator may know a keyword that ours does not.
        _ if keyword.starts_with('$') || side == Side::Output => false,
        // An object under a keyword that we do not know could hide anything.
        _ => is_scalar(value) || (value.is_array() && list(value).iter().all(is_scalar)),
    }
}

/// A client in JavaScript rounds a larger number, and a model API then refuses it.
fn is_portable(value: &Value, depth: usize) -> bool {
    let is_portable = |inner| depth > 0 && is_portable(inner, depth - 1);
    match value {
        Value::Number(number) => number
            .as_f64()
            .is_some_and(|number| number.abs() < MAX_EXACT),
        Value::Array(items) => items.iter().all(is_portable),
        Value::Object(members) => members.values().all(is_portable),
        _ => true,
    }
}
