//! The components that run Python packages.
//!
//! `witling setup python` has componentize-py build CPython into a component, from `sources`. That
//! is a dozen core modules, which each instance would spend a millisecond linking. So `link` joins
//! them into one, `finish` gives that its memory and its exports, and it is wrapped again here.
//! `python-io` is then plugged in, to serve its calls and requests.

mod finish;
mod link;
mod sources;

use wit_component::{DecodedWasm, StringEncoding, embed_component_metadata};
use wit_parser::WorldKey;

use crate::compose::{CATALOG, DISPATCH, componentize, componentize_as, compose, internal_world};
use crate::snapshot::{Snapshot, componentize_without_calls, without_memory};
use crate::{Error, SCRIPT, constant};
use link::Linked;
pub use sources::{INTERPRETER, RUNTIME};

const IO: &[u8] = include_bytes!("../../prebuilt/python-io.wasm");
const HOST: &str = "witling:python/host";

/// The interface through which a host builds a package.
pub const LOADER: &str = "witling:python/loader";
/// The interface through which a host takes a snapshot.
pub const MEMORY: &str = "witling:internal/memory";

/// The interpreter's code, as a component that imports a snapshot's [`heap`](Snapshot::heap).
pub fn engine(interpreter: &[u8]) -> Result<Vec<u8>, Error> {
    compose(|graph| {
        let python = graph.add("python", without_memory(&relink(interpreter, None)?)?)?;
        let io = graph.add("io", componentize(IO)?)?;
        graph.plug(io, python, HOST)?;
        graph.export(python, |_| true)
    })
}

/// The memory of an interpreter that has not been given witling's code.
pub fn initial(interpreter: &[u8]) -> Result<Snapshot, Error> {
    Snapshot::of(link::module_with_memory(interpreter)?).map_err(Error::encode)
}

/// The interpreter, a snapshot of a package's libraries and its own `program`, for any runtime.
pub fn standalone(
    interpreter: &[u8],
    snapshot: &Snapshot,
    program: &[u8],
) -> Result<Vec<u8>, Error> {
    compose(|graph| {
        let python = graph.add("python", relink(interpreter, Some(snapshot))?)?;
        let io = graph.add("io", componentize_without_calls(IO)?)?;
        let script = graph.add("script", constant::script(program)?)?;
        graph.plug(script, io, SCRIPT)?;
        graph.plug(io, python, HOST)?;
        graph.export(python, |name| name == DISPATCH || name == CATALOG)
    })
}

/// The error for an interpreter that cannot be read.
pub fn unusable(why: String) -> Error {
    Error::encode(why)
}

/// The same component as `interpreter`, with one core module.
fn relink(interpreter: &[u8], snapshot: Option<&Snapshot>) -> Result<Vec<u8>, Error> {
    let DecodedWasm::Component(mut resolve, world) =
        wit_component::decode(interpreter).map_err(Error::encode)?
    else {
        return Err(Error::encode("the interpreter is not a component"));
    };
    // This is how componentize-py started the interpreter, which has been done.
    resolve.worlds[world]
        .exports
        .shift_remove(&WorldKey::Name("exports".into()));
    let imports = resolve.worlds[world].imports.keys();
    let interfaces = Vec::from_iter(imports.map(|key| resolve.name_world_key(key)));

    let mut module = Linked::new(interpreter, &interfaces, snapshot.is_some())?.finish(snapshot)?;
    embed_component_metadata(&mut module, &resolve, world, StringEncoding::UTF8)
        .map_err(Error::encode)?;
    let (resolve, world) = internal_world("python")?;
    componentize_as(module, &resolve, world)
}
