//! The engine that runs JavaScript source packages. `wasm/javascript` has its interfaces.

use wasm_encoder::{ExportSection, Module};
use wasmparser::{Parser, Payload};

use crate::Error;
use crate::compose::{CATALOG, DISPATCH, componentize, compose};
use crate::snapshot::{Snapshot, componentize_without_calls, copy, without_memory};

const ENGINE: &[u8] = include_bytes!("../prebuilt/javascript.wasm");

/// The interface through which a host builds a package.
pub const LOADER: &str = "witling:javascript/loader";

/// The engine, which imports a snapshot's [`heap`](Snapshot::heap).
pub fn engine() -> Result<Vec<u8>, Error> {
    without_memory(&componentize(ENGINE)?)
}

/// The memory of an engine that has not run.
pub fn initial() -> Result<Snapshot, Error> {
    Snapshot::of(ENGINE).map_err(Error::encode)
}

/// The engine and a package's snapshot as one component, for any runtime.
pub fn standalone(snapshot: &Snapshot) -> Result<Vec<u8>, Error> {
    let mut module = Module::new();
    for payload in Parser::new(0).parse_all(ENGINE) {
        match payload.map_err(Error::encode)? {
            Payload::MemorySection(_) => module.section(&snapshot.memory()),
            Payload::DataSection(_) => module.section(&snapshot.data()),
            Payload::DataCountSection { .. } => continue,
            Payload::ExportSection(exports) => module.section(&rewinding(exports)?),
            other => copy(&mut module, ENGINE, &other),
        };
    }
    compose(|graph| {
        let engine = graph.add("engine", componentize_without_calls(&module.finish())?)?;
        graph.export(engine, |name| name == DISPATCH || name == CATALOG)
    })
}

/// In a composition one instance serves many calls, so the engine goes back to its snapshot after each.
fn rewinding(exports: wasmparser::ExportSectionReader<'_>) -> Result<ExportSection, Error> {
    let exports = exports
        .into_iter()
        .collect::<Result<Vec<_>, _>>()
        .map_err(Error::encode)?;
    let rewind = exports.iter().find(|export| export.name == "rewind");
    let rewind = rewind.ok_or_else(|| Error::encode("the engine cannot rewind"))?;
    let mut section = ExportSection::new();
    for export in &exports {
        let is_post_return = export.name.starts_with("cabi_post_witling:tool/");
        section.export(
            export.name,
            export.kind.into(),
            if is_post_return {
                rewind.index
            } else {
                export.index
            },
        );
    }
    Ok(section)
}
