//! The types that have a form in JSON.

use wasmtime::component::Type;
use witling_protocol::{Count, DEFAULT_PAYLOAD};

use super::docs::TypeDocs;

/// A few bytes of WIT can name a type that unfolds into billions of parts.
const MAX_PARTS: usize = 50_000;
/// Counts the parts of types that were given up on, too.
const MAX_VISITS: usize = 20 * MAX_PARTS;
const MAX_DEPTH: usize = 40;

#[derive(Debug)]
pub(super) enum Shape {
    Bool,
    Integer {
        signed: bool,
        bits: u32,
    },
    F32,
    F64,
    Char,
    String,
    List(Box<Shape>),
    Tuple(Vec<Shape>),
    Option(Box<Shape>),
    Record(Vec<Member>),
    Variant(Vec<Member>),
    Enum(Vec<Member>),
    Flags(Vec<Member>),
    /// `ok` and `err`.
    Result(Box<[Member; 2]>),
}

/// Why a type has no form in JSON. The message reads on from the name of what has that type.
#[derive(Debug, thiserror::Error)]
pub(super) enum NoShape {
    #[error(
        "is too large a type: a component's may have {} parts, {MAX_DEPTH} deep",
        Count(MAX_PARTS)
    )]
    TooLarge,
    #[error("has a resource, which cannot outlive a call")]
    Resource,
    #[error("has a stream, a future or another type with no form in JSON")]
    Other,
}

/// A field, case or flag.
#[derive(Debug)]
pub(super) struct Member {
    pub(super) name: String,
    pub(super) shape: Option<Shape>,
    pub(super) docs: Option<String>,
}

impl Member {
    pub(super) fn new(name: &str, shape: Option<Shape>) -> Self {
        let (name, docs) = (name.into(), None);
        Member { name, shape, docs }
    }

    pub(super) fn is_optional(&self) -> bool {
        matches!(self.shape, Some(Shape::Option(_)))
    }
}

pub(super) fn range(signed: bool, bits: u32) -> (i64, u64) {
    if signed {
        (i64::MIN >> (64 - bits), u64::MAX >> (65 - bits))
    } else {
        (0, u64::MAX >> (64 - bits))
    }
}

#[derive(Default)]
pub(super) struct Shaper<'a> {
    documented: Vec<(Type, TypeDocs<'a>)>,
    parts: usize,
    visits: usize,
    described: usize,
}

impl<'a> Shaper<'a> {
    pub(super) fn document(&mut self, type_: Type, docs: Option<TypeDocs<'a>>) {
        if self.documented.len() < 1000 {
            self.documented.extend(docs.map(|docs| (type_, docs)));
        }
    }

    /// Many exports may share one description, so there is a limit on all together.
    pub(super) fn keep(&mut self, description: &str) -> String {
        self.described += description.len();
        if self.described > DEFAULT_PAYLOAD.bytes() {
            String::new()
        } else {
            description.into()
        }
    }

    pub(super) fn shape(&mut self, type_: &Type) -> Result<Shape, NoShape> {
        let before = self.parts;
        self.at_depth(type_, 0).inspect_err(|_| self.parts = before)
    }

    fn at_depth(&mut self, type_: &Type, depth: usize) -> Result<Shape, NoShape> {
        self.parts += 1;
        self.visits += 1;
        if self.parts > MAX_PARTS || self.visits > MAX_VISITS || depth > MAX_DEPTH {
            return Err(NoShape::TooLarge);
        }
        let integer = |signed, bits| Shape::Integer { signed, bits };
        let mut inner = |type_: Type| self.at_depth(&type_, depth + 1);
        let mut member = |name: &str, type_: Option<Type>| {
            Ok::<_, NoShape>(Member::new(name, type_.map(&mut inner).transpose()?))
        };
        let mut shape = match type_ {
            Type::Bool => Shape::Bool,
            Type::S8 => integer(true, 8),
            Type::U8 => integer(false, 8),
            Type::S16 => integer(true, 16),
            Type::U16 => integer(false, 16),
            Type::S32 => integer(true, 32),
            Type::U32 => integer(false, 32),
            Type::S64 => integer(true, 64),
            Type::U64 => integer(false, 64),
            Type::Float32 => Shape::F32,
            Type::Float64 => Shape::F64,
            Type::Char => Shape::Char,
            Type::String => Shape::String,
            Type::Record(record) => Shape::Record(all(record.fields(), |field| {
                member(field.name, Some(field.ty))
            })?),
            Type::Variant(variant) => {
                Shape::Variant(all(variant.cases(), |case| member(case.name, case.ty))?)
            }
            Type::Enum(cases) => Shape::Enum(all(cases.names(), |name| member(name, None))?),
            Type::Flags(flags) => Shape::Flags(all(flags.names(), |name| member(name, None))?),
            Type::Result(result) => {
                Shape::Result([member("ok", result.ok())?, member("err", result.err())?].into())
            }
            Type::List(list) => Shape::List(inner(list.ty())?.into()),
            Type::Option(option) => Shape::Option(inner(option.ty())?.into()),
            Type::Tuple(tuple) => Shape::Tuple(all(tuple.types(), inner)?),
            Type::Own(_) | Type::Borrow(_) => {
                return Err(NoShape::Resource);
            }
            _ => return Err(NoShape::Other),
        };
        if let Shape::Record(members)
        | Shape::Variant(members)
        | Shape::Enum(members)
        | Shape::Flags(members) = &mut shape
        {
            self.parts += members.len();
            let docs = self
                .documented
                .iter()
                .find(|(documented, _)| documented == type_);
            for member in members {
                member.docs = docs.and_then(|(_, docs)| docs.of_member(&member.name));
                self.parts +=
                    member.docs.as_ref().map_or(0, String::len) / 64 + member.name.len() / 64;
            }
        }
        Ok(shape)
    }
}

fn all<T, U, E>(
    items: impl Iterator<Item = T>,
    convert: impl FnMut(T) -> Result<U, E>,
) -> Result<Vec<U>, E> {
    items.map(convert).collect()
}
