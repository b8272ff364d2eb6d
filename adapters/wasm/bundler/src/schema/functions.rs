//! Finds the function behind each export, and describes its parameters.

use oxc::ast::ast::*;
use oxc::span::GetSpan;
use oxc_jsdoc::{JSDoc, JSDocTag};
use serde_json::{Value, json};

use super::names::Meaning;
use super::scope::{File, Item, Node};
use super::{Describer, Place, Progress, combine, docs, types};

/// One variable may name another, but not more often than this.
const MAX_ALIASES: usize = 16;

/// A function, or a value that may turn out to be a tool.
struct Found<'a> {
    file: &'a File<'a>,
    doc: Option<&'a JSDoc<'a>>,
    node: Node<'a>,
}

struct Parameters<'a> {
    list: &'a FormalParameters<'a>,
    generics: Option<&'a TSTypeParameterDeclaration<'a>>,
}

impl<'a> Describer<'a, '_> {
    /// Pairs each export with its signature. The members of a default export are `default.NAME`.
    pub(super) fn signatures(&mut self, main: &'a File<'a>) -> Vec<Value> {
        let mut all = Vec::new();
        for name in self.exported_names(main) {
            let Some(found) = self.lookup_export(main, name).and_then(value_of) else {
                continue;
            };
            let found = self.follow(found);
            if let ("default", Node::Variable(_, Some(value))) = (name, found.node)
                && let Expression::ObjectExpression(object) = value.get_inner_expression()
            {
                for member in object
                    .properties
                    .iter()
                    .filter_map(ObjectPropertyKind::as_property)
                {
                    let key = member.key.static_name().unwrap_or_default();
                    let member = self.follow(Found {
                        doc: docs::at(found.file.program, member.span.start),
                        node: Node::Variable(None, Some(&member.value)),
                        ..found
                    });
                    all.push(json!([
                        format!("default.{key}"),
                        self.signature(&key, &member)
                    ]));
                }
            } else {
                all.push(json!([name, self.signature(name, &found)]));
            }
        }
        all
    }

    /// Goes from a variable to what it names, and keeps the first comment on the way.
    fn follow(&mut self, mut found: Found<'a>) -> Found<'a> {
        for _ in 0..MAX_ALIASES {
            let Node::Variable(None, Some(Expression::Identifier(id))) = found.node else {
                break;
            };
            let Some(next) = self.lookup(found.file, id.name.as_str()).and_then(value_of) else {
                break;
            };
            found = Found {
                doc: found.doc.or(next.doc),
                ..next
            };
        }
        found
    }

    fn signature(&mut self, name: &str, found: &Found<'a>) -> Value {
        let mut signature =
            json!({"description": found.doc.map(docs::description).unwrap_or_default()});
        let Some(Parameters { list, generics }) =
            parameters(found.node).filter(|it| it.list.rest.is_none())
        else {
            return signature;
        };
        self.tool = Progress {
            name: name.into(),
            ..Progress::default()
        };
        let arguments = self.bind(found.file, generics, &[]);
        let place = Place {
            arguments: &arguments,
            ..Place::of(found.file)
        };

        let tags = found
            .doc
            .into_iter()
            .flat_map(|doc| docs::tags(doc, &["param", "arg", "argument"]));
        let (mut input, spread) = self.input(place, list, &Vec::from_iter(tags));
        if let Some(names) = spread {
            signature["spread"] = json!(names);
        }
        if !self.tool.definitions.is_empty() {
            input["$defs"] = std::mem::take(&mut self.tool.definitions).into();
        }
        signature["input"] = input;
        signature
    }

    /// The schema of a function's arguments. If its parameters are that schema's properties, and
    /// it does not take the whole, this gives their names too.
    fn input(
        &mut self,
        place: Place<'a, '_>,
        list: &'a FormalParameters<'a>,
        tags: &[&JSDocTag<'a>],
    ) -> (Value, Option<Vec<&'a str>>) {
        let Some(first) = list.items.first() else {
            return (combine::object(), None);
        };
        let name_of = |it: &'a FormalParameter<'a>| {
            it.pattern
                .get_binding_identifier()
                .map(|id| id.name.as_str())
        };
        let names: Option<Vec<_>> = list.items.iter().map(name_of).collect();
        let documented = tags
            .iter()
            .find_map(|tag| tag.type_name_comment().1?.parsed().split('.').next());
        let whole = name_of(first).or(documented).unwrap_or("args");

        // The parameters are first described as the properties of one object, as JSDoc has them.
        let mut all = combine::object();
        for (parameter, name) in list.items.iter().zip(names.as_deref().unwrap_or(&[whole])) {
            let annotation = parameter.type_annotation.as_ref();
            let mut schema = annotation.map_or(json!({}), |it| {
                self.maybe_undefined(place, &it.type_annotation)
            });
            docs::annotate(&mut schema, docs::at(place.program, parameter.span.start));
            combine::set_property(
                &mut all,
                name,
                schema,
                parameter.optional || parameter.initializer.is_some(),
            );
        }
        // Authors often document the members of a pattern as if they were parameters.
        let pattern = match &first.pattern {
            BindingPattern::ObjectPattern(pattern) => Some(&**pattern),
            _ => None,
        };
        let is_flat = pattern.is_some_and(|it| {
            it.properties
                .iter()
                .any(|it| it.key.is_specific_static_name(whole))
        });
        for tag in tags {
            self.apply_tag(
                place,
                if is_flat {
                    &mut all["properties"][whole]
                } else {
                    &mut all
                },
                tag,
            );
        }
        for (parameter, name) in list.items.iter().zip(names.iter().flatten()) {
            add_default(&mut all, name, parameter.initializer.as_deref());
        }
        if names
            .as_ref()
            .is_some_and(|names| names.len() > 1 || is_plain(&all["properties"][whole]))
        {
            return (all, names);
        }

        for other in list.items.iter().skip(1) {
            let other = other.pattern.span().source_text(place.program.source_text);
            let (file, tool) = (&place.file.name, &self.tool.name);
            self.warnings.push(format!(
                "{file}: {tool} is given one argument, so `{other}` is always undefined"
            ));
        }
        let mut input = all["properties"][whole].take();
        combine::remove(&mut input, "default");
        if let Some(pattern) = pattern {
            add_pattern(&mut input, pattern);
        }
        (input, None)
    }
}

/// Whether no object fits `schema`, so that the parameter cannot be all of the arguments.
fn is_plain(schema: &Value) -> bool {
    match schema["anyOf"].as_array() {
        Some(members) => members.iter().all(is_plain),
        None => schema.get("type").is_some_and(|type_| type_ != "object"),
    }
}

/// A function with one overload is described by that. No one signature describes a function with more.
fn value_of(meaning: Meaning<'_>) -> Option<Found<'_>> {
    let Meaning::Items(file, items) = meaning else {
        return None;
    };
    let values = items
        .iter()
        .filter(|Item(node, _)| matches!(node, Node::Function(_) | Node::Variable(..)));
    Some(Found {
        file,
        doc: values
            .clone()
            .find_map(|Item(_, start)| docs::at(file.program, *start)),
        node: match Vec::from_iter(values)[..] {
            [] => return None,
            [first] | [first, _] => first.0,
            _ => Node::Variable(None, None),
        },
    })
}

fn parameters(node: Node<'_>) -> Option<Parameters<'_>> {
    let (annotation, value) = match node {
        Node::Function(it) => {
            return Some(Parameters {
                list: &it.params,
                generics: it.type_parameters.as_deref(),
            });
        }
        Node::Variable(annotation, value) => (annotation, value?.get_inner_expression()),
        _ => return None,
    };
    let own = match value {
        Expression::ArrowFunctionExpression(it) => Parameters {
            list: &it.params,
            generics: it.type_parameters.as_deref(),
        },
        Expression::FunctionExpression(it) => parameters(Node::Function(it))?,
        Expression::CallExpression(call) if call.callee.is_specific_id("tool") => {
            return run_of(call.arguments.first()?.as_expression()?);
        }
        _ => return None,
    };
    match annotation {
        _ if own.list.items.iter().all(|it| it.type_annotation.is_some()) => Some(own),
        Some(TSType::TSFunctionType(it)) => Some(Parameters {
            list: &it.params,
            generics: it.type_parameters.as_deref(),
        }),
        Some(_) => None,
        None => Some(own),
    }
}

/// The parameters of `run` in what is given to `tool`, if it is their types that say what it takes.
fn run_of<'a>(definition: &'a Expression<'a>) -> Option<Parameters<'a>> {
    let Expression::ObjectExpression(definition) = definition.get_inner_expression() else {
        return None;
    };
    let member = |name| {
        let mut members = definition
            .properties
            .iter()
            .filter_map(ObjectPropertyKind::as_property);
        members.find(|member| member.key.is_specific_static_name(name))
    };
    let run = member("run").filter(|_| {
        member("input").is_none() && definition.properties.iter().all(|it| !it.is_spread())
    })?;
    parameters(Node::Variable(None, Some(&run.value)))
}

/// A pattern names properties even where no type does, and has their defaults.
fn add_pattern(object: &mut Value, pattern: &ObjectPattern<'_>) {
    let is_untyped =
        object.get("properties").is_none() && object.get("additionalProperties").is_none();
    let is_union = ["anyOf", "allOf"]
        .iter()
        .any(|keyword| object.get(keyword).is_some());
    if is_union {
        return;
    }
    object["type"] = "object".into();
    for property in &pattern.properties {
        let Some(key) = property.key.static_name() else {
            continue;
        };
        if is_untyped {
            combine::set_property(object, &key, json!({}), true);
        }
        if let BindingPattern::AssignmentPattern(assignment) = &property.value {
            add_default(object, &key, Some(&assignment.right));
        }
    }
}

fn add_default(object: &mut Value, key: &str, default: Option<&Expression<'_>>) {
    let Some((default, schema)) = default.zip(object["properties"].get(key)) else {
        return;
    };
    let mut schema = schema.clone();
    if let Some(value) = combine::literal(default) {
        let is_untyped = schema
            .as_object()
            .is_some_and(|it| it.keys().all(|keyword| keyword == "description"));
        if is_untyped && !value.is_object() {
            let description = combine::remove(&mut schema, "description");
            schema = types::widened(&value);
            description
                .into_iter()
                .for_each(|it| schema["description"] = it);
        }
        schema["default"] = value;
    }
    combine::set_property(object, key, schema, true);
}
