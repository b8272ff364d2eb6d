//! The documentation in a component's `package-docs` section, as wasm-tools writes
//! it. It is only advice, so whatever is missing or malformed is no error.

use serde_json::Value;
use witling_adapters::Outline;
use witling_protocol::Size;

/// A larger section is ignored, because its tree would take many times its size.
const MAX_SIZE: Size = Size::mib(4);

#[derive(Default)]
pub(super) struct Docs(Value);

pub(super) struct TypeDocs<'a>(&'a Value);

impl Docs {
    pub(super) fn read(wasm: &[u8]) -> Self {
        let section = Outline::read(wasm).ok().and_then(|outline| outline.docs);
        let section = section.filter(|section| section.len() <= MAX_SIZE.bytes());
        // The first byte is the version of the format.
        let json = section.and_then(|section| serde_json::from_slice(section.get(1..)?).ok());
        Docs(json.unwrap_or_default())
    }

    pub(super) fn of_function(&self, interface: Option<&str>, name: &str) -> &str {
        let docs = match interface {
            Some(interface) => self
                .interface(interface)
                .map(|interface| &interface["funcs"][name]),
            None => self.in_worlds(["func_exports", "funcs"], name),
        };
        let text = docs.and_then(|docs| docs["docs"].as_str().or(docs.as_str()));
        text.unwrap_or_default()
    }

    pub(super) fn of_type(&self, interface: &str, name: &str) -> Option<TypeDocs<'_>> {
        self.interface(interface)?["types"].get(name).map(TypeDocs)
    }

    fn interface(&self, name: &str) -> Option<&Value> {
        let inline = || self.in_worlds(["interface_exports", "interfaces"], name);
        self.0["interfaces"].get(bare(name)).or_else(inline)
    }

    /// An export is under the second key, unless an import has the same name.
    fn in_worlds(&self, keys: [&str; 2], name: &str) -> Option<&Value> {
        let mut worlds = self.0["worlds"].as_object()?.values();
        worlds.find_map(|world| keys.iter().find_map(|key| world[key].get(name)))
    }
}

impl TypeDocs<'_> {
    pub(super) fn of_member(&self, name: &str) -> Option<String> {
        self.0["items"][name].as_str().map(String::from)
    }
}

/// An interface's name, without its package and version.
pub(super) fn bare(interface: &str) -> &str {
    let name = interface
        .split_once('@')
        .map_or(interface, |(name, _)| name);
    name.rsplit_once('/').map_or(name, |(_, name)| name)
}
