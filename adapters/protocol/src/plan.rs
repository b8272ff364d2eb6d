//! The plan of a typed tool, which the adapter writes and the converter follows.

use serde::{Deserialize, Serialize};

/// An index into a list of types.
pub type Id = usize;

/// How to convert one tool's parameters to JSON, and its result back.
#[derive(Serialize, Deserialize)]
pub struct Plan {
    /// The name that the tool is called by.
    pub tool: String,
    /// The types that the tool uses. Each comes after its parts.
    pub types: Vec<Type>,
    /// The type of the arguments.
    pub input: Option<Id>,
    /// The type of the value.
    pub output: Option<Id>,
}

/// A WIT type, with its form in JSON. Names are as the guest spells them.
#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[expect(missing_docs, reason = "most cases are the WIT type of the same name")]
pub enum Type {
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
    /// The types that this one is made of.
    pub fn parts(&self) -> Vec<Id> {
        self.clone().parts_mut().into_iter().map(|id| *id).collect()
    }

    /// The same, to renumber them.
    pub fn parts_mut(&mut self) -> Vec<&mut Id> {
        match self {
            Type::Nullable(id) | Type::Optional(id) | Type::List(id) | Type::Map(id) => vec![id],
            Type::Tuple(ids) => ids.iter_mut().collect(),
            Type::Record(fields) => fields.iter_mut().map(|(_, id)| id).collect(),
            Type::Union { cases, .. } => cases.iter_mut().flat_map(|(_, id)| id).collect(),
            _ => Vec::new(),
        }
    }
}
