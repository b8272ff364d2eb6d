//! Converts a type that is named: one of the author's own, or one of TypeScript's utilities.

use oxc::ast::ast::*;
use oxc::span::Span;
use serde_json::{Map, Value, json};

use super::combine::{self, constant, map_properties, members, union};
use super::names::Meaning;
use super::scope::{File, Item, Node};
use super::types::NO_SCHEMA;
use super::{Describer, Place, docs};

const MAX_DEPTH: usize = 50;

impl<'a> Describer<'a, '_> {
    pub(super) fn reference(
        &mut self,
        place: Place<'a, '_>,
        name: &'a TSTypeName<'a>,
        arguments: Option<&'a TSTypeParameterInstantiation<'a>>,
        span: Span,
    ) -> Value {
        let text = name.to_string();
        if let Some((_, schema)) = place
            .arguments
            .iter()
            .rfind(|(parameter, _)| *parameter == text)
        {
            self.tool.work += schema.to_string().len() / 32;
            return schema.clone();
        }
        let first = text.split('.').next().unwrap_or_default();
        let is_imported = place.file.imported.contains_key(first);
        let meaning = self.lookup_qualified(place.file, name);
        let arguments = |this: &mut Self| this.arguments(place, arguments);
        let schema = match (meaning, name) {
            (Some(Meaning::Items(file, items)), _) => {
                let arguments = arguments(self);
                self.declared(file, items, &text, arguments)
            }
            (None, TSTypeName::QualifiedName(member)) => self.enum_member(place.file, member),
            (None, _) if !is_imported => utility(&text, &arguments(self)),
            _ => None,
        };
        let why = match &*text {
            "Date" => "is not JSON, which has only text for a date",
            _ if text.ends_with(".infer") || text.ends_with(".input") => {
                "is known only to its library (give the schema to tool({ input }))"
            }
            _ if is_imported && meaning.is_none() => "is not in the package's own files",
            _ => NO_SCHEMA,
        };
        schema.unwrap_or_else(|| self.give_up(place, span, why))
    }

    /// `import("./types").Order`.
    pub(super) fn import_type(
        &mut self,
        place: Place<'a, '_>,
        import: &'a TSImportType<'a>,
    ) -> Option<Value> {
        let TSImportTypeQualifier::Identifier(name) = import.qualifier.as_ref()? else {
            return None;
        };
        let module = self.module(place.file, &import.source.value)?;
        let Meaning::Items(file, items) = self.lookup_export(module, name.name.as_str())? else {
            return None;
        };
        let arguments = self.arguments(place, import.type_arguments.as_deref());
        self.declared(file, items, &name.name, arguments)
    }

    fn arguments(
        &mut self,
        place: Place<'a, '_>,
        given: Option<&'a TSTypeParameterInstantiation<'a>>,
    ) -> Vec<Value> {
        let given = given.into_iter().flat_map(|given| &given.params);
        given
            .map(|type_| self.maybe_undefined(place, type_))
            .collect()
    }

    fn enum_member(&mut self, file: &'a File<'a>, name: &'a TSQualifiedName<'a>) -> Option<Value> {
        let Meaning::Items(_, [Item(Node::Enum(enum_), _), ..]) =
            self.lookup_qualified(file, &name.left)?
        else {
            return None;
        };
        enum_members(enum_)?
            .remove(name.right.name.as_str())
            .map(constant)
    }

    /// A type is written out where it is used, and is also put under `$defs` if it refers to itself.
    fn declared(
        &mut self,
        file: &'a File<'a>,
        items: &'a [Item<'a>],
        name: &str,
        arguments: Vec<Value>,
    ) -> Option<Value> {
        let key = format!("{:p} {}", items.as_ptr(), json!(arguments));
        let tool = &mut self.tool;
        if let Some((_, defined)) = tool.open.iter_mut().find(|(open, _)| *open == key) {
            let defined = defined.get_or_insert_with(|| {
                let plain: String = name.chars().filter(char::is_ascii_alphanumeric).collect();
                let is_taken = plain.is_empty() || tool.definitions.contains_key(&plain);
                let unique = if is_taken {
                    format!("{plain}_{}", tool.definitions.len())
                } else {
                    plain
                };
                tool.definitions.insert(unique.clone(), json!({}));
                unique
            });
            return Some(json!({"$ref": format!("#/$defs/{defined}")}));
        }
        if tool.open.len() == MAX_DEPTH {
            return None;
        }
        tool.open.push((key, None));
        let schema = items.iter().fold(None, |so_far, item| {
            self.item(file, *item, &arguments, so_far)
        });
        if let Some(((_, Some(defined)), mut schema)) = self.tool.open.pop().zip(schema.clone()) {
            combine::take_undefined(&mut schema);
            self.tool.definitions.insert(defined, schema);
        }
        schema
    }

    /// Adds one declaration of a name to what its others have given `so_far`.
    fn item(
        &mut self,
        file: &'a File<'a>,
        Item(node, start): Item<'a>,
        arguments: &[Value],
        so_far: Option<Value>,
    ) -> Option<Value> {
        let mut schema = match node {
            Node::Alias(alias) => {
                let arguments = self.bind(file, alias.type_parameters.as_deref(), arguments);
                self.maybe_undefined(
                    Place {
                        arguments: &arguments,
                        ..Place::of(file)
                    },
                    &alias.type_annotation,
                )
            }
            Node::Interface(interface) => {
                let arguments = self.bind(file, interface.type_parameters.as_deref(), arguments);
                let place = Place {
                    arguments: &arguments,
                    ..Place::of(file)
                };
                let bases = interface.extends.iter().map(|base| {
                    self.reference(
                        place,
                        &base.type_name,
                        base.type_arguments.as_deref(),
                        base.span,
                    )
                });
                let inherited = combine::intersection(so_far.into_iter().chain(bases).collect());
                self.members(place, inherited, &interface.body.body)
            }
            Node::Enum(enum_) => union(
                so_far
                    .into_iter()
                    .chain(enum_members(enum_)?.into_values().map(constant)),
            ),
            Node::Typedef(doc) => self.typedef(Place::of(file), doc),
            Node::Function(_) | Node::Variable(..) => return so_far,
        };
        docs::annotate(&mut schema, docs::at(file.program, start));
        Some(schema)
    }

    /// Pairs type parameters with their arguments, or else their defaults or their bounds.
    pub(super) fn bind(
        &mut self,
        file: &'a File<'a>,
        parameters: Option<&'a TSTypeParameterDeclaration<'a>>,
        arguments: &[Value],
    ) -> Vec<(String, Value)> {
        let mut bound = Vec::new();
        for (index, parameter) in parameters.into_iter().flat_map(|it| &it.params).enumerate() {
            let schema = arguments.get(index).cloned().unwrap_or_else(|| {
                let fallback = parameter.default.as_ref().or(parameter.constraint.as_ref());
                fallback.map_or(json!({}), |it| {
                    self.convert(
                        Place {
                            arguments: &bound,
                            ..Place::of(file)
                        },
                        it,
                    )
                })
            });
            bound.push((parameter.name.name.to_string(), schema));
        }
        bound
    }
}

/// The members of an enum, unless one of them is computed.
pub fn enum_members(enum_: &TSEnumDeclaration<'_>) -> Option<Map<String, Value>> {
    let mut next = Some(0.0);
    let member = |member: &TSEnumMember<'_>| {
        let value = member
            .initializer
            .as_ref()
            .map_or(next.map(combine::number), combine::literal)?;
        next = value.as_f64().map(|number| number + 1.0);
        Some((member.id.static_name().to_string(), value))
    };
    enum_.body.members.iter().map(member).collect()
}

fn utility(name: &str, arguments: &[Value]) -> Option<Value> {
    let defined = |schema: &Value| {
        let mut schema = schema.clone();
        combine::take_undefined(&mut schema);
        schema
    };
    Some(match (name, arguments) {
        ("String" | "Number" | "Boolean" | "Object" | "Array" | "integer", []) => {
            json!({"type": name.to_lowercase()})
        }
        ("Array" | "ReadonlyArray", [item]) => json!({"type": "array", "items": defined(item)}),
        ("Record" | "Object", [key, value]) => combine::record(key, value.clone(), false),
        ("Readonly" | "NoInfer", [inner]) => inner.clone(),
        ("Partial", [object]) => map_properties(object, &|_, _| Some(true))?,
        ("Required", [object]) => map_properties(object, &|_, _| Some(false))?,
        ("Pick" | "Omit", [object, keys]) => {
            let keys = combine::keys(keys)?;
            map_properties(object, &|key, is_optional| {
                (keys.iter().any(|it| it == key) == (name == "Pick")).then_some(is_optional)
            })?
        }
        ("NonNullable", [inner]) => union(
            members(defined(inner))
                .into_iter()
                .filter(|it| it["type"] != "null"),
        ),
        ("Exclude" | "Extract", [all, some]) => {
            let members = |schema| {
                let is_boolean =
                    |member: &Value| member["type"] == "boolean" && member.get("const").is_none();
                let split = |member| {
                    if is_boolean(&member) {
                        [true, false].map(|it| constant(it.into())).into()
                    } else {
                        vec![member]
                    }
                };
                Vec::from_iter(members(schema).into_iter().flat_map(split))
            };
            let some = members(defined(some));
            let is_among = |it: &Value| {
                some.iter()
                    .any(|other| other == it || *other == json!({"type": it["type"]}))
            };
            // Whether one object is a kind of another takes a type checker to say.
            some.iter()
                .all(|it| it.get("properties").is_none())
                .then_some(())?;
            union(
                members(defined(all))
                    .into_iter()
                    .filter(|it| is_among(it) == (name == "Extract")),
            )
        }
        _ => return None,
    })
}
