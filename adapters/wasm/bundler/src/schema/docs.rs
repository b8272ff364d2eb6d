//! JSDoc: descriptions, constraints, and the types of a JavaScript file.

use oxc::ast::ast::{Comment, Program, Statement};
use oxc::parser::Parser;
use oxc::span::SourceType;
use oxc_jsdoc::{JSDoc, JSDocTag};
use serde_json::{Value, json};

use super::{Describer, Place, combine};

/// The tags that are keywords of JSON Schema, and take a value in JSON.
const KEYWORDS: [&str; 10] = [
    "default",
    "minimum",
    "maximum",
    "exclusiveMinimum",
    "exclusiveMaximum",
    "multipleOf",
    "minLength",
    "maxLength",
    "minItems",
    "maxItems",
];

fn parse<'a>(program: &Program<'a>, comment: &Comment) -> &'a JSDoc<'a> {
    let span = comment.content_span().shrink_left(1);
    let mut text = span.source_text(program.source_text);
    // The parser sees only the first tag on a line, and a short comment has them all on one.
    if !text.contains('\n') {
        let is_tag = |name| {
            KEYWORDS.contains(&name) || ["integer", "pattern", "format", "param"].contains(&name)
        };
        let words = text.split(' ').flat_map(|word| {
            [
                if word.strip_prefix('@').is_some_and(is_tag) {
                    "\n"
                } else {
                    " "
                },
                word,
            ]
        });
        text = String::from_iter(words).leak();
    }
    Box::leak(Box::new(JSDoc::new(text, span)))
}

pub fn tags<'a>(doc: &'a JSDoc<'a>, kinds: &'a [&str]) -> impl Iterator<Item = &'a JSDocTag<'a>> {
    doc.tags()
        .iter()
        .filter(|tag| kinds.contains(&tag.kind.parsed()))
}

/// The JSDoc of what starts at `start`.
pub fn at<'a>(program: &Program<'a>, start: u32) -> Option<&'a JSDoc<'a>> {
    let before = &program.comments[..program.comments.partition_point(|it| it.span.start < start)];
    let mut attached = before
        .iter()
        .rev()
        .take_while(|comment| comment.attached_to == start);
    let doc = parse(program, attached.find(|comment| comment.is_jsdoc())?);
    tags(doc, &["typedef"]).next().is_none().then_some(doc)
}

pub fn typedefs<'a>(program: &Program<'a>) -> impl Iterator<Item = (&'a str, &'a JSDoc<'a>)> {
    let comments = program.comments.iter().filter(|comment| comment.is_jsdoc());
    comments.filter_map(|comment| {
        let doc = parse(program, comment);
        let (_, name, _) = tags(doc, &["typedef"]).next()?.type_name_comment();
        Some((name?.parsed(), doc))
    })
}

pub fn description(doc: &JSDoc<'_>) -> String {
    let tag = doc
        .tags()
        .iter()
        .find(|tag| tag.kind.parsed() == "description");
    let text = tag.map_or_else(|| doc.comment(), JSDocTag::comment);
    // A comment on one line has no stars to take off, and may start with one of its own.
    text.parsed_preserving_whitespace()
        .lines()
        .map(str::trim)
        .collect::<Vec<_>>()
        .join("\n")
        .trim()
        .into()
}

fn describe(schema: &mut Value, text: &str) {
    let text = text.strip_prefix("- ").unwrap_or(text);
    if !text.is_empty() {
        schema["description"] = text.into();
    }
}

/// Adds what `doc` says to `schema`.
pub fn annotate(schema: &mut Value, doc: Option<&JSDoc<'_>>) {
    let Some(doc) = doc else { return };
    describe(schema, &description(doc));
    for tag in doc.tags() {
        let (keyword, text) = (tag.kind.parsed(), tag.comment().parsed());
        let first_word = text.split_whitespace().next().unwrap_or_default();
        match (
            keyword,
            serde_json::from_str::<Value>(&first_word.replace('_', "")),
        ) {
            ("default", _) => schema[keyword] = serde_json::from_str(&text).unwrap_or(text.into()),
            ("minItems" | "maxItems", Ok(count)) => schema[keyword] = count,
            ("integer", _) => constrain(schema, "number", "type", &"integer".into()),
            ("pattern", _) => constrain(schema, "string", keyword, &text.into()),
            ("format", _) => constrain(schema, "string", keyword, &first_word.into()),
            ("minLength" | "maxLength", Ok(length)) => {
                constrain(schema, "string", keyword, &length)
            }
            (_, Ok(bound)) if KEYWORDS.contains(&keyword) => {
                constrain(schema, "number", keyword, &bound);
                constrain(schema, "integer", keyword, &bound);
            }
            _ => {}
        }
    }
}

/// Sets `keyword` in the parts of `schema` that are of this type. Those may be the members of a
/// union, or the items of a list.
fn constrain(schema: &mut Value, type_: &str, keyword: &str, value: &Value) {
    if schema["type"] == type_ {
        schema[keyword] = value.clone();
    } else if let Some(items) = schema.get_mut("items") {
        constrain(items, type_, keyword, value);
    } else if let Some(Value::Array(members)) = schema.get_mut("anyOf") {
        members
            .iter_mut()
            .for_each(|member| constrain(member, type_, keyword, value));
    }
}

impl<'a> Describer<'a, '_> {
    /// Converts a type that is written in a comment.
    fn written(&mut self, place: Place<'a, '_>, text: &str) -> Value {
        let lines = text
            .lines()
            .map(|line| line.trim_start().trim_start_matches("* "));
        let text = Vec::from_iter(lines).join("\n").replace(".<", "<");
        if matches!(&*text, "*" | "?") {
            return json!({});
        }
        // Closure's `T=` is an optional `T`.
        let text = text
            .strip_suffix('=')
            .map_or(text.clone(), |text| format!("{text} | undefined"));
        let source = self.allocator.alloc_str(&format!("type T = {text}"));
        let parsed = Parser::new(self.allocator, source, SourceType::ts()).parse();
        let program = &*self.allocator.alloc(parsed.program);
        let place = Place { program, ..place };
        match &program.body[..] {
            [Statement::TSTypeAliasDeclaration(alias)] if parsed.diagnostics.is_empty() => {
                self.maybe_undefined(place, &alias.type_annotation)
            }
            _ => self.give_up(
                place,
                oxc::span::Span::new(9, source.len() as u32),
                "cannot be read",
            ),
        }
    }

    /// Adds what a `@param` or `@property` says to the object `root`. Its name may be a path, as
    /// in `order.lines[].sku`. A type is used only where `root` has none yet.
    pub(super) fn apply_tag(&mut self, place: Place<'a, '_>, root: &mut Value, tag: &JSDocTag<'a>) {
        let (type_, Some(name), comment) = tag.type_name_comment() else {
            return;
        };
        let (path, key) = name
            .parsed()
            .rsplit_once('.')
            .unwrap_or(("", name.parsed()));
        let mut owner = root;
        for step in path.split('.').filter(|step| !step.is_empty()) {
            let pointer = format!("/properties/{}", step.replace("[]", "/items"));
            let Some(inner) = owner.pointer_mut(&pointer) else {
                return;
            };
            owner = inner;
        }
        let is_untyped = owner["properties"][key]
            .as_object()
            .is_none_or(|it| it.is_empty());
        if let Some(type_) = type_.filter(|_| is_untyped) {
            let schema = self.written(place, type_.parsed());
            combine::set_property(owner, key, schema, name.optional);
        }
        if let Some(schema) = owner.get_mut("properties").and_then(|it| it.get_mut(key)) {
            describe(schema, &comment.parsed());
        }
    }

    pub(super) fn typedef(&mut self, place: Place<'a, '_>, doc: &'a JSDoc<'a>) -> Value {
        let type_ = tags(doc, &["typedef"]).find_map(|tag| tag.type_name_comment().0);
        let mut schema = self.written(place, type_.map_or("object", |type_| type_.parsed()));
        for tag in tags(doc, &["property", "prop"]) {
            self.apply_tag(place, &mut schema, tag);
        }
        describe(&mut schema, &description(doc));
        schema
    }
}
