//! Typed WIT for a package, from its tools' JSON Schemas.
//!
//! ```text
//! schemas ─ schema ─► types ─┬─ wit ──► WIT ──────────────┐
//!                            └─ plan ─► data for a stub ──┴─► converter ─► composed
//! ```
//!
//! The converter is a prebuilt module that follows plans. `stubs` appends to it.

mod interface;
mod names;
mod schema;
mod stubs;
mod unions;
mod wit;

use std::collections::BTreeMap;

use wit_component::WitPrinter;
use wit_parser::{PackageId, Resolve};

use crate::compose::{DISPATCH, componentize_as, compose};
use crate::{Error, Signature};
use interface::Interface;

/// For tools whose names have none.
const DEFAULT_NAMESPACE: &str = "tools";

pub struct Bindings {
    interfaces: Vec<Interface>,
    resolve: Resolve,
    package: PackageId,
}

impl Bindings {
    pub fn new(package: &str, tools: &[Signature<'_>]) -> Result<Self, Error> {
        // In order, so that how the tools are listed decides nothing.
        let mut namespaces = BTreeMap::<_, BTreeMap<_, _>>::new();
        for tool in tools {
            let (namespace, name) = tool
                .name
                .rsplit_once('.')
                .unwrap_or((DEFAULT_NAMESPACE, tool.name));
            namespaces
                .entry(namespace)
                .or_default()
                .insert((name, tool.name), tool);
        }
        let spellings = namespaces.keys().map(|namespace| (*namespace, *namespace));
        let names = names::assign(spellings, &[wit::CLIENT, wit::PROVIDER]);
        let mut interfaces: Vec<Interface> = Vec::new();
        for (name, tools) in names.into_iter().zip(namespaces.values()) {
            let expanded = interfaces.last().map_or(0, |last| last.expanded);
            interfaces.push(Interface::new(name, tools, expanded));
        }

        let mut resolve = Resolve::new();
        let package = resolve.push_str(
            "generated.wit",
            &wit::draft(&names::kebab(package), &interfaces),
        );
        Ok(Bindings {
            package: package.map_err(Error::encode)?,
            interfaces,
            resolve,
        })
    }

    pub fn wit(&self) -> Result<String, Error> {
        let mut printer = WitPrinter::default();
        printer
            .print(&self.resolve, self.package, &[])
            .map_err(Error::encode)?;
        Ok(printer.output.to_string())
    }

    /// Says what stays JSON text, and why.
    pub fn fallbacks(&self) -> Vec<String> {
        self.interfaces
            .iter()
            .flat_map(|interface| interface.fallbacks.clone())
            .collect()
    }

    /// `component`, which exports `dispatch`, with the typed interfaces as well.
    pub fn compose_over(&self, component: Vec<u8>) -> Result<Vec<u8>, Error> {
        let provider = self.resolve.packages[self.package].worlds[wit::PROVIDER];
        let converter = componentize_as(stubs::converter(self)?, &self.resolve, provider)?;
        compose(|graph| {
            let package = graph.add("package", component)?;
            let converter = graph.add("converter", converter)?;
            graph.plug(package, converter, DISPATCH)?;
            graph.export(converter, |_| true)?;
            graph.export(package, |name| name.starts_with("witling:tool/"))
        })
    }
}
