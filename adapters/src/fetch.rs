//! Serves a component's import of `fetch` with our own component.

use std::borrow::Cow;
use std::panic;

use wac_graph::types::Package;
use wac_graph::{CompositionGraph, EncodeOptions, PlugError};
use wit_component::ComponentEncoder;

use crate::{Error, Outline};

const FETCH: &[u8] = include_bytes!("../prebuilt/fetch.wasm");

pub(crate) fn plug(component: Cow<'_, [u8]>) -> Result<Cow<'_, [u8]>, Error> {
    let imports = Outline::read(&component)?.imports;
    if !(imports.iter()).any(|name| name.starts_with("witling:tool/fetch@")) {
        return Ok(component);
    }
    // wac panics on some types that it has no form for, and these are a guest's.
    let composed = panic::catch_unwind(|| compose(&component));
    let unsupported = |_| Err(Error::encode("`fetch` cannot be plugged into it"));
    composed.unwrap_or_else(unsupported).map(Cow::Owned)
}

fn compose(component: &[u8]) -> Result<Vec<u8>, Error> {
    let fetch = ComponentEncoder::default().module(FETCH);
    let fetch = fetch.and_then(|mut encoder| encoder.encode());
    let mut graph = CompositionGraph::new();
    let mut register = |name, bytes: Vec<u8>| {
        let package = Package::from_bytes(name, None, bytes, graph.types_mut());
        (graph.register_package(package.map_err(Error::encode)?)).map_err(Error::encode)
    };
    let socket = register("witling:package", component.into())?;
    let plug = register("witling:fetch", fetch.map_err(Error::encode)?)?;
    wac_graph::plug(&mut graph, vec![plug], socket).map_err(|error| match error {
        PlugError::NoPlugHappened => Error::encode(
            "its import `witling:tool/fetch` is not the one that `witling wit` prints",
        ),
        PlugError::GraphError { source } => Error::encode(source),
    })?;
    let options = EncodeOptions {
        // Both parts are valid already, and the whole is about to be compiled.
        validate: false,
        ..EncodeOptions::default()
    };
    graph.encode(options).map_err(Error::encode)
}
