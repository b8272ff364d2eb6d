//! Joins components, with wac.

use std::panic::{self, AssertUnwindSafe};

use wac_graph::types::Package;
use wac_graph::{CompositionGraph, EncodeOptions, NodeId, PackageId};
use wit_component::{ComponentEncoder, StringEncoding};
use wit_parser::{Resolve, WorldId};

use crate::Error;

pub(crate) const DISPATCH: &str = "witling:tool/dispatch@0.1.0";
pub(crate) const CATALOG: &str = "witling:tool/catalog@0.1.0";

pub(crate) struct Graph(CompositionGraph);

/// An instance of a component. Its imports are the whole's, unless they are plugged.
#[derive(Clone, Copy)]
pub(crate) struct Part(PackageId, NodeId);

pub(crate) fn compose(
    build: impl FnOnce(&mut Graph) -> Result<(), Error>,
) -> Result<Vec<u8>, Error> {
    let options = EncodeOptions {
        // The parts are valid already, and wac has checked how they fit.
        validate: false,
        ..EncodeOptions::default()
    };
    // wac panics on some types that it has no form for, and these are a guest's.
    let composed = panic::catch_unwind(AssertUnwindSafe(|| {
        let mut graph = Graph(CompositionGraph::new());
        build(&mut graph)?;
        graph.0.encode(options).map_err(Error::encode)
    }));
    composed.unwrap_or_else(|_| Err(Error::encode("it has a type that cannot be composed")))
}

impl Graph {
    pub(crate) fn add(&mut self, name: &str, component: Vec<u8>) -> Result<Part, Error> {
        let package = Package::from_bytes(
            &format!("witling:{name}"),
            None,
            component,
            self.0.types_mut(),
        );
        let package = self.0.register_package(package.map_err(Error::encode)?);
        let package = package.map_err(Error::encode)?;
        Ok(Part(package, self.0.instantiate(package)))
    }

    pub(crate) fn plug(&mut self, plug: Part, socket: Part, interface: &str) -> Result<(), Error> {
        let export = self
            .0
            .alias_instance_export(plug.1, interface)
            .map_err(Error::encode)?;
        self.0
            .set_instantiation_argument(socket.1, interface, export)
            .map_err(Error::encode)
    }

    pub(crate) fn export(
        &mut self,
        part: Part,
        is_wanted: impl Fn(&str) -> bool,
    ) -> Result<(), Error> {
        let exports = self.0.types()[self.0[part.0].ty()].exports.keys();
        for name in exports
            .filter(|name| is_wanted(name))
            .cloned()
            .collect::<Vec<_>>()
        {
            let export = self
                .0
                .alias_instance_export(part.1, &name)
                .map_err(Error::encode)?;
            self.0.export(export, name).map_err(Error::encode)?;
        }
        Ok(())
    }
}

/// Wraps a module whose custom sections say what its world is.
pub(crate) fn componentize(module: &[u8]) -> Result<Vec<u8>, Error> {
    let encoder = ComponentEncoder::default().module(module);
    encoder
        .and_then(|mut encoder| encoder.encode())
        .map_err(Error::encode)
}

/// Wraps a module that also implements `world`.
pub(crate) fn componentize_as(
    mut module: Vec<u8>,
    resolve: &Resolve,
    world: WorldId,
) -> Result<Vec<u8>, Error> {
    wit_component::embed_component_metadata(&mut module, resolve, world, StringEncoding::UTF8)
        .map_err(Error::encode)?;
    componentize(&module)
}

pub(crate) fn internal_world(name: &str) -> Result<(Resolve, WorldId), Error> {
    let mut resolve = Resolve::new();
    resolve
        .push_str("tool.wit", include_str!("../wit/tool.wit"))
        .map_err(Error::encode)?;
    let package = resolve
        .push_str("internal.wit", include_str!("../internal.wit"))
        .map_err(Error::encode)?;
    let world = resolve.packages[package].worlds[name];
    Ok((resolve, world))
}
