//! One namespace's tools, and the types that they share.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::{names, schema};
use crate::Signature;
use witling_protocol::plan::{Id, Plan, Type};

#[derive(Default)]
pub(super) struct Interface {
    pub(super) name: String,
    pub(super) functions: Vec<Function>,
    pub(super) nodes: Vec<Node>,
    pub(super) fallbacks: Vec<String>,
    /// The bytes of unions' branches so far, in this interface and those before it.
    pub(super) expanded: usize,
    known: HashMap<(Type, Option<String>), Id>,
}

pub(super) struct Function {
    pub(super) name: String,
    pub(super) docs: String,
    tool: String,
    pub(super) input: Option<Id>,
    pub(super) output: Option<Id>,
}

pub(super) struct Node {
    pub(super) type_: Type,
    /// For a record, an enum or a variant.
    pub(super) declaration: Option<Declaration>,
    /// How many parts it unfolds into, and how deep.
    pub(super) weight: usize,
    pub(super) depth: usize,
}

pub(super) struct Declaration {
    /// What the schema calls it, or else its place there.
    pub(super) title: String,
    /// Its tool and path.
    pub(super) origin: String,
    pub(super) docs: String,
    /// The spelling and description of each field or case.
    pub(super) members: Vec<(String, String)>,
}

impl Interface {
    /// The keys are each tool's short name and its whole one.
    pub(super) fn new(
        name: String,
        tools: &BTreeMap<(&str, &str), &Signature<'_>>,
        expanded: usize,
    ) -> Self {
        let mut interface = Interface {
            name,
            expanded,
            ..Interface::default()
        };
        let names = names::assign(tools.keys().copied(), &["failure", "json"]);
        for (name, tool) in names.into_iter().zip(tools.values()) {
            let mut convert = |side, schema, nothing: &[&str]| {
                let id = schema::convert(&mut interface, schema, (tool.name, &name), side);
                match &interface.nodes[id].type_ {
                    Type::Enum(cases) if cases.len() == 1 && nothing.contains(&&*cases[0]) => None,
                    _ => Some(id),
                }
            };
            let input = convert("input", tool.input, &["{}"]);
            let output = convert("output", tool.output.unwrap_or("true"), &["{}", "null"]);
            let (docs, tool) = (tool.description.into(), tool.name.into());
            interface.functions.push(Function {
                name,
                docs,
                tool,
                input,
                output,
            });
        }
        interface
    }

    /// Types that are alike in title and in shape are one.
    pub(super) fn intern(&mut self, type_: Type, declaration: Option<Declaration>) -> Id {
        let key = (
            type_.clone(),
            declaration.as_ref().map(|declared| declared.title.clone()),
        );
        *self.known.entry(key).or_insert_with(|| {
            let parts = || type_.parts().into_iter().map(|id| &self.nodes[id]);
            let members = declaration
                .as_ref()
                .map_or(0, |declared| declared.members.len());
            let weight = 1 + members + parts().map(|part| part.weight).sum::<usize>();
            let depth = 1 + parts().map(|part| part.depth).max().unwrap_or(0);
            self.nodes.push(Node {
                type_,
                declaration,
                weight,
                depth,
            });
            self.nodes.len() - 1
        })
    }

    /// The types that these functions use, each after its parts.
    pub(super) fn used_by(&self, functions: &[Function]) -> Vec<Id> {
        let roots = functions
            .iter()
            .flat_map(|function| [function.input, function.output]);
        let (mut pending, mut used) = (Vec::from_iter(roots.flatten()), BTreeSet::new());
        while let Some(id) = pending.pop() {
            if used.insert(id) {
                pending.extend(self.nodes[id].type_.parts());
            }
        }
        used.into_iter().collect()
    }

    pub(super) fn plan(&self, function: &Function) -> Plan {
        let used = self.used_by(std::slice::from_ref(function));
        let renumber = |id: Id| used.partition_point(|other| *other < id);
        let mut types: Vec<_> = used
            .iter()
            .map(|id| self.nodes[*id].type_.clone())
            .collect();
        for part in types.iter_mut().flat_map(Type::parts_mut) {
            *part = renumber(*part);
        }
        Plan {
            tool: function.tool.clone(),
            types,
            input: function.input.map(renumber),
            output: function.output.map(renumber),
        }
    }
}
