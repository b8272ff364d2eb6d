//! The components that a realm is made of. `internal.wit` has their interfaces.

use crate::compose::{CATALOG, DISPATCH, componentize, compose};
use crate::{Error, SCRIPT, Signature, constant};

/// QuickJS, which builds a program from source, and runs the one that it imports.
pub fn engine() -> Result<Vec<u8>, Error> {
    componentize(include_bytes!("../prebuilt/engine.wasm"))
}

/// What turns TypeScript into JavaScript, and gathers the modules of a source package.
pub fn bundler() -> Result<Vec<u8>, Error> {
    Ok(include_bytes!("../prebuilt/bundler.wasm").into())
}

/// The engine, with `program` plugged in.
pub fn with_program(program: &[u8]) -> Result<Vec<u8>, Error> {
    compose(|graph| {
        let engine = graph.add("engine", engine()?)?;
        let script = graph.add("script", constant::script(program)?)?;
        graph.plug(script, engine, SCRIPT)?;
        graph.export(engine, |name| name == DISPATCH)
    })
}

/// `component`, listing `tools` in place of any of its own.
pub fn with_catalog(component: Vec<u8>, tools: &[Signature<'_>]) -> Result<Vec<u8>, Error> {
    compose(|graph| {
        let handlers = graph.add("handlers", component)?;
        graph.export(handlers, |name| name != CATALOG)?;
        let catalog = graph.add("manifest", constant::catalog(tools)?)?;
        graph.export(catalog, |name| name == CATALOG)
    })
}
