//! Writes the interfaces as WIT. Every name is escaped; wit-component's printer,
//! which knows the keywords, makes the copy that people read.

use std::collections::HashMap;
use std::fmt::Write;

use super::interface::{Declaration, Interface};
use super::names;
use witling_protocol::plan::{Id, Type};

pub(super) const CLIENT: &str = "client";
pub(super) const PROVIDER: &str = "provider";

/// Ours, and those that would hide a name that Rust's bindings use.
const RESERVED: [&str; 12] = [
    "failure", "json", "box", "err", "guest", "none", "ok", "option", "result", "some", "string",
    "vec",
];

/// The converter knows the order of the cases.
const FAILURE: &str = "
    /// Why there is no answer.
    variant failure {
        /// The tool ran, and reports a problem.
        error(string),
        /// The tool never ran.
        refused(string),
        /// The tool broke, or its answer does not fit its schema.
        crash(string),
    }
";

pub(super) fn draft(package: &str, interfaces: &[Interface]) -> String {
    let mut text = format!("package local:%{package};\n");
    for interface in interfaces {
        text += &Draft::new(interface).interface();
    }
    for (world, verb) in [(CLIENT, "import"), (PROVIDER, "export")] {
        let items = interfaces
            .iter()
            .map(|interface| format!("{verb} %{};\n", interface.name));
        _ = writeln!(text, "world {world} {{\n{}}}", items.collect::<String>());
    }
    text
}

struct Draft<'a> {
    interface: &'a Interface,
    used: Vec<Id>,
    names: HashMap<Id, String>,
}

impl<'a> Draft<'a> {
    fn new(interface: &'a Interface) -> Self {
        let used = interface.used_by(&interface.functions);
        let declared = || {
            used.iter()
                .filter_map(|id| Some((*id, interface.nodes[*id].declaration.as_ref()?)))
        };
        let functions = interface.functions.iter().map(|function| &*function.name);
        let names = names::assign(
            declared().map(|(_, it)| (&*it.title, &*it.origin)),
            &Vec::from_iter(functions.chain(RESERVED)),
        );
        let names = declared().map(|(id, _)| id).zip(names).collect();
        Draft {
            interface,
            used,
            names,
        }
    }

    fn interface(&self) -> String {
        let mut text = format!("interface %{} {{{FAILURE}", self.interface.name);
        for id in &self.used {
            match &self.interface.nodes[*id].declaration {
                Some(declaration) => text += &self.declaration(*id, declaration),
                None if self.interface.nodes[*id].type_ == Type::Json => {
                    text += "/// One JSON value, as text.\ntype json = string;\n"
                }
                None => {}
            }
        }
        for function in &self.interface.functions {
            let input = function
                .input
                .map_or(String::new(), |id| format!("input: {}", self.type_(id)));
            let output = function.output.map_or("_".into(), |id| self.type_(id));
            _ = writeln!(
                text,
                "{}%{}: func({input}) -> result<{output}, failure>;",
                docs(&function.docs),
                function.name
            );
        }
        text + "}\n"
    }

    fn declaration(&self, id: Id, declaration: &Declaration) -> String {
        let (keyword, types) = match &self.interface.nodes[id].type_ {
            Type::Record(fields) => (
                "record",
                fields
                    .iter()
                    .map(|(_, id)| format!(": {}", self.type_(*id)))
                    .collect(),
            ),
            Type::Union { cases, .. } => {
                let payload = |id| format!("({})", self.type_(id));
                (
                    "variant",
                    cases
                        .iter()
                        .map(|(_, id)| id.map(payload).unwrap_or_default())
                        .collect(),
                )
            }
            _ => ("enum", vec![String::new(); declaration.members.len()]),
        };
        let members = &declaration.members;
        let names = names::assign(
            members
                .iter()
                .map(|(spelling, _)| (&**spelling, &**spelling)),
            &[],
        );
        let mut text = format!(
            "{}{keyword} %{} {{\n",
            docs(&declaration.docs),
            self.names[&id]
        );
        for (((_, description), name), type_) in members.iter().zip(names).zip(types) {
            _ = writeln!(text, "{}%{name}{type_},", docs(description));
        }
        text + "}\n"
    }

    fn type_(&self, id: Id) -> String {
        match &self.interface.nodes[id].type_ {
            Type::Bool => "bool".into(),
            Type::Integer { bytes, signed } => {
                format!("{}{}", if *signed { 's' } else { 'u' }, 8 * bytes)
            }
            Type::Float { bytes } => format!("f{}", 8 * bytes),
            Type::String => "string".into(),
            Type::Json => "json".into(),
            Type::Nullable(inner) | Type::Optional(inner) => {
                format!("option<{}>", self.type_(*inner))
            }
            Type::List(item) | Type::Map(item) => format!("list<{}>", self.type_(*item)),
            Type::Tuple(items) => format!(
                "tuple<{}>",
                Vec::from_iter(items.iter().map(|id| self.type_(*id))).join(", ")
            ),
            Type::Enum(_) | Type::Record(_) | Type::Union { .. } => format!("%{}", self.names[&id]),
        }
    }
}

/// A description is a guest's text, and must stay a comment.
fn docs(description: &str) -> String {
    // WIT refuses controls, the overrides of direction and some deprecated characters.
    let is_refused = |c: char| {
        c.is_control()
            || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{149}' | '\u{673}' | '\u{f77}' | '\u{f79}')
            || matches!(
                c,
                '\u{17a3}' | '\u{17a4}' | '\u{17b4}' | '\u{17b5}' | '\u{2028}' | '\u{2029}'
            )
    };
    let lines = description.trim().lines();
    lines
        .map(|line| format!("/// {}\n", line.replace(is_refused, " ")))
        .collect()
}
