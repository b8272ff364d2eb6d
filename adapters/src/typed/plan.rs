//! What the converter is told of a tool. It compiles this file too.

use serde::{Deserialize, Serialize};

/// An index into a list of types.
pub(crate) type Id = usize;

#[derive(Serialize, Deserialize)]
pub(crate) struct Plan {
    pub(crate) tool: String,
    /// Each comes after its parts.
    pub(crate) types: Vec<Type>,
    pub(crate) input: Option<Id>,
    pub(crate) output: Option<Id>,
}

/// A WIT type, with its form in JSON. Names are as the guest spells them.
#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) enum Type {
    Bool,
    Integer {
        bytes: usize,
        signed: bool,
    },
    Float {
        bytes: usize,
    },
    String,
    /// A string in WIT, which holds any JSON.
    Json,
    /// The JSON of each case.
    Enum(Vec<String>),
    /// An option whose `none` is `null`.
    Nullable(Id),
    /// A field's option, whose `none` is left out.
    Optional(Id),
    List(Id),
    Tuple(Vec<Id>),
    /// An object, as a list of this tuple of a key and a value.
    Map(Id),
    Record(Vec<(String, Id)>),
    /// With a tag, a case is an object that has its name there, beside the fields of
    /// its record. Without, it is its name, or an object of its name and its payload.
    Union {
        tag: Option<String>,
        cases: Vec<(String, Option<Id>)>,
    },
}

impl Type {
    pub(crate) fn parts(&self) -> Vec<Id> {
        self.clone().parts_mut().into_iter().map(|id| *id).collect()
    }

    pub(crate) fn parts_mut(&mut self) -> Vec<&mut Id> {
        match self {
            Type::Nullable(id) | Type::Optional(id) | Type::List(id) | Type::Map(id) => vec![id],
            Type::Tuple(ids) => ids.iter_mut().collect(),
            Type::Record(fields) => fields.iter_mut().map(|(_, id)| id).collect(),
            Type::Union { cases, .. } => cases.iter_mut().flat_map(|(_, id)| id).collect(),
            _ => Vec::new(),
        }
    }
}
