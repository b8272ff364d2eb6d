//! Converts a type, as it is written, into a schema.

use oxc::ast::ast::*;
use oxc::span::GetSpan;
use serde_json::{Value, json};

use super::combine::{self, constant, union};
use super::names::Meaning;
use super::scope::{Item, Node};
use super::{Describer, Place, docs};

/// Types that use each other twice at each level would otherwise take for ever.
const MAX_WORK: usize = 20_000;

pub const NO_SCHEMA: &str = "cannot be put as a JSON Schema";

impl<'a> Describer<'a, '_> {
    pub(super) fn convert(&mut self, place: Place<'a, '_>, type_: &'a TSType<'a>) -> Value {
        let mut schema = self.maybe_undefined(place, type_);
        combine::take_undefined(&mut schema);
        schema
    }

    /// The schema is marked if the type includes `undefined`.
    pub(super) fn maybe_undefined(&mut self, place: Place<'a, '_>, type_: &'a TSType<'a>) -> Value {
        self.tool.work += 1;
        if self.tool.work > MAX_WORK {
            return self.give_up(place, type_.span(), "makes the schema too large");
        }
        self.try_convert(place, type_)
            .unwrap_or_else(|| self.give_up(place, type_.span(), NO_SCHEMA))
    }

    fn try_convert(&mut self, place: Place<'a, '_>, type_: &'a TSType<'a>) -> Option<Value> {
        Some(match type_ {
            TSType::TSAnyKeyword(_) | TSType::TSUnknownKeyword(_) | TSType::JSDocUnknownType(_) => {
                json!({})
            }
            TSType::TSBooleanKeyword(_) => json!({"type": "boolean"}),
            TSType::TSNumberKeyword(_) => json!({"type": "number"}),
            TSType::TSStringKeyword(_) | TSType::TSTemplateLiteralType(_) => {
                json!({"type": "string"})
            }
            TSType::TSNullKeyword(_) => json!({"type": "null"}),
            TSType::TSObjectKeyword(_) => json!({"type": "object"}),
            TSType::TSNeverKeyword(_) => combine::never(),
            TSType::TSUndefinedKeyword(_) | TSType::TSVoidKeyword(_) => combine::undefined(),
            TSType::TSLiteralType(it) => constant(literal(&it.literal)?),
            TSType::TSParenthesizedType(it) => self.maybe_undefined(place, &it.type_annotation),
            TSType::JSDocNonNullableType(it) => self.convert(place, &it.type_annotation),
            TSType::JSDocNullableType(it) => union([
                self.convert(place, &it.type_annotation),
                constant(Value::Null),
            ]),
            TSType::TSArrayType(it) => {
                json!({"type": "array", "items": self.convert(place, &it.element_type)})
            }
            TSType::TSTupleType(it) => self.tuple(place, &it.element_types)?,
            TSType::TSUnionType(it) => {
                union(it.types.iter().map(|it| self.maybe_undefined(place, it)))
            }
            TSType::TSIntersectionType(it) => {
                combine::intersection(it.types.iter().map(|it| self.convert(place, it)).collect())
            }
            TSType::TSTypeLiteral(it) => self.members(place, combine::object(), &it.members),
            TSType::TSTypeReference(it) => {
                self.reference(place, &it.type_name, it.type_arguments.as_deref(), it.span)
            }
            TSType::TSImportType(it) => self.import_type(place, it)?,
            TSType::TSTypeQuery(it) => self.type_of(place, it.expr_name.as_ts_type_name()?)?,
            TSType::TSMappedType(it) => self.mapped(place, it)?,
            TSType::TSIndexedAccessType(it) => combine::indexed(
                &self.convert(place, &it.object_type),
                &self.convert(place, &it.index_type),
            )?,
            TSType::TSTypeOperatorType(it) => {
                let operand = self.convert(place, &it.type_annotation);
                match it.operator {
                    TSTypeOperatorOperator::Readonly => operand,
                    TSTypeOperatorOperator::Keyof
                        if operand.get("additionalProperties").is_some() =>
                    {
                        json!({"type": "string"})
                    }
                    TSTypeOperatorOperator::Keyof => union(
                        operand["properties"]
                            .as_object()?
                            .keys()
                            .map(|key| constant(json!(key))),
                    ),
                    TSTypeOperatorOperator::Unique => return None,
                }
            }
            _ => return None,
        })
    }

    /// Adds the members of an interface or a literal type to `object`.
    pub(super) fn members(
        &mut self,
        place: Place<'a, '_>,
        mut object: Value,
        members: &'a [TSSignature<'a>],
    ) -> Value {
        for member in members {
            match member {
                TSSignature::TSPropertySignature(property)
                    if let Some(key) = property.key.static_name() =>
                {
                    let annotation = property.type_annotation.as_ref();
                    let mut schema = annotation.map_or(json!({}), |it| {
                        self.maybe_undefined(place, &it.type_annotation)
                    });
                    docs::annotate(&mut schema, docs::at(place.program, property.span.start));
                    combine::set_property(&mut object, &key, schema, property.optional);
                }
                TSSignature::TSIndexSignature(index) => {
                    object["additionalProperties"] =
                        self.convert(place, &index.type_annotation.type_annotation);
                }
                other => _ = self.give_up(place, other.span(), NO_SCHEMA),
            }
        }
        object
    }

    fn tuple(&mut self, place: Place<'a, '_>, elements: &'a [TSTupleElement<'a>]) -> Option<Value> {
        let mut items = Vec::new();
        let mut required = 0;
        let mut rest = None;
        for element in elements {
            // JSON Schema cannot count from the end.
            if rest.is_some() {
                return None;
            }
            let (type_, is_optional) = match element {
                TSTupleElement::TSRestType(it) => {
                    rest = Some(
                        self.convert(place, unlabelled(&it.type_annotation)?.0)
                            .get("items")?
                            .clone(),
                    );
                    continue;
                }
                TSTupleElement::TSOptionalType(it) => (&it.type_annotation, true),
                other => unlabelled(other.as_ts_type()?)?,
            };
            items.push(self.convert(place, type_));
            required += usize::from(!is_optional);
        }
        Some(combine::tuple(required, items, rest))
    }

    /// `{ [K in Keys]: T }`.
    fn mapped(&mut self, place: Place<'a, '_>, mapped: &'a TSMappedType<'a>) -> Option<Value> {
        let value = mapped
            .type_annotation
            .as_ref()
            .filter(|_| mapped.name_type.is_none())?;
        let constraint = self.convert(place, &mapped.constraint);
        // A map over `keyof T` keeps the optional members of `T` optional.
        let original = match (&mapped.constraint, mapped.optional) {
            (TSType::TSTypeOperatorType(keyof), None) => {
                combine::properties(&self.convert(place, &keyof.type_annotation))
            }
            _ => Vec::new(),
        };
        let is_optional = mapped
            .optional
            .is_some_and(|it| it != TSMappedTypeModifierOperator::Minus);
        let mut value_at = |key: Value| {
            let arguments = [place.arguments, &[(mapped.key.name.to_string(), key)]].concat();
            self.maybe_undefined(
                Place {
                    arguments: &arguments,
                    ..place
                },
                value,
            )
        };
        let Some(keys) = combine::keys(&constraint) else {
            return Some(combine::record(
                &constraint,
                value_at(constraint.clone()),
                false,
            ));
        };
        let mut object = combine::object();
        for key in keys {
            let was_optional = original
                .iter()
                .any(|(name, _, is_optional)| *name == key && *is_optional);
            combine::set_property(
                &mut object,
                &key,
                value_at(constant(json!(key))),
                is_optional || was_optional,
            );
        }
        Some(object)
    }

    /// `typeof NAME`, for a variable with a type or with a literal value, or for an enum.
    fn type_of(&mut self, place: Place<'a, '_>, name: &'a TSTypeName<'a>) -> Option<Value> {
        let Meaning::Items(file, items) = self.lookup_qualified(place.file, name)? else {
            return None;
        };
        items.iter().find_map(|Item(node, _)| match *node {
            Node::Enum(enum_) => Some(constant(super::references::enum_members(enum_)?.into())),
            Node::Variable(Some(type_), _) if self.tool.work < MAX_WORK / 100 => {
                Some(self.convert(Place::of(file), type_))
            }
            Node::Variable(None, Some(value)) => Some(inferred(value, combine::literal(value)?)),
            _ => None,
        })
    }
}

/// The members of an object or a list keep their literal types only under `as const`.
fn inferred(expression: &Expression<'_>, value: Value) -> Value {
    match expression {
        Expression::TSSatisfiesExpression(it) => inferred(&it.expression, value),
        Expression::ArrayExpression(_) | Expression::ObjectExpression(_) => widened(&value),
        _ => constant(value),
    }
}

pub fn widened(value: &Value) -> Value {
    match value {
        Value::Null => json!({}),
        Value::Array(items) if items.is_empty() => json!({"type": "array"}),
        Value::Array(items) => json!({"type": "array", "items": union(items.iter().map(widened))}),
        Value::Object(members) => {
            members
                .iter()
                .fold(combine::object(), |mut object, (key, value)| {
                    combine::set_property(&mut object, key, widened(value), false);
                    object
                })
        }
        other => json!({"type": combine::type_of(other)}),
    }
}

/// The type of a tuple's element, and whether its label makes it optional.
fn unlabelled<'a>(type_: &'a TSType<'a>) -> Option<(&'a TSType<'a>, bool)> {
    match type_ {
        TSType::TSNamedTupleMember(member) => {
            Some((member.element_type.as_ts_type()?, member.optional))
        }
        other => Some((other, false)),
    }
}

fn literal(literal: &TSLiteral<'_>) -> Option<Value> {
    Some(match literal {
        TSLiteral::BooleanLiteral(it) => it.value.into(),
        TSLiteral::NumericLiteral(it) => combine::number(it.value),
        TSLiteral::StringLiteral(it) => it.value.as_str().into(),
        TSLiteral::TemplateLiteral(it) => it.single_quasi()?.as_str().into(),
        TSLiteral::UnaryExpression(it) => {
            combine::number(-combine::literal(&it.argument)?.as_f64()?)
        }
        TSLiteral::BigIntLiteral(_) => return None,
    })
}
