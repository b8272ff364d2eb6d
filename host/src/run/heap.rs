//! The module from which an interpreter imports its memory.

use wasmtime::{Engine, Module, Result};
use witling_adapters::snapshot::Snapshot;

use super::Runtime;
use crate::engine::Weight;

/// A snapshot, in the form that instances map.
pub(crate) struct Heap {
    pub(super) module: Module,
    pub(super) weight: Weight,
}

impl Heap {
    /// `weight` is that of the interpreter that the snapshot is of. This blocks.
    pub(crate) fn new(runtime: &Runtime, snapshot: &Snapshot, weight: Weight) -> Result<Self> {
        // The module has data and no code, so this compiles nothing.
        let module = load(runtime.engine(), &snapshot.heap())?;
        module.initialize_copy_on_write_image()?;
        Ok(Heap { module, weight })
    }
}

/// Instances map a module's data straight from its file. If it has none, Wasmtime keeps a second copy for them.
#[cfg(target_os = "linux")]
#[expect(unsafe_code)]
fn load(engine: &Engine, wasm: &[u8]) -> Result<Module> {
    use std::io::Write;

    use rustix::fs::{MemfdFlags, SealFlags, fcntl_add_seals, memfd_create};

    let flags = MemfdFlags::CLOEXEC | MemfdFlags::ALLOW_SEALING;
    let mut file = std::fs::File::from(memfd_create("witling-heap", flags)?);
    file.write_all(&engine.precompile_module(wasm)?)?;
    fcntl_add_seals(
        &file,
        SealFlags::WRITE | SealFlags::GROW | SealFlags::SHRINK,
    )?;
    // SAFETY: The file has what this engine has just written, and its seals keep it from changing.
    unsafe { Module::deserialize_open_file(engine, file) }
}

#[cfg(not(target_os = "linux"))]
fn load(engine: &Engine, wasm: &[u8]) -> Result<Module> {
    Module::from_binary(engine, wasm)
}
