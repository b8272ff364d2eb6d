//! Takes the memory out of an interpreter's component, and imports a module that has it.

use std::convert::Infallible;

use wasm_encoder::reencode::{
    self, Reencode, ReencodeComponent, RoundtripReencoder, component_utils,
};
use wasm_encoder::{
    Component, ComponentImportSection, ComponentTypeRef, CoreTypeSection, EntityType,
    ImportSection, InstanceSection, Module, ModuleArg, ModuleSection, ModuleType,
};
use wasmparser::{Instance, Parser, Payload};

use super::{HEAP, copy, memory};
use crate::Error;

type Reencoded = Result<(), reencode::Error>;

/// The component `whole`, with no memory. It imports a [`heap`](super::Snapshot::heap) under the name [`HEAP`].
pub(crate) fn without_memory(whole: &[u8]) -> Result<Vec<u8>, Error> {
    let mut heap = ModuleType::new();
    heap.export("memory", EntityType::Memory(memory(0)));
    let mut types = CoreTypeSection::new();
    types.ty().module(&heap);

    let mut component = Component::new();
    component
        .section(&types)
        .section(ComponentImportSection::new().import(HEAP, ComponentTypeRef::Module(0)))
        .section(InstanceSection::new().instantiate::<_, &str>(0, []));
    let reencoded = WithoutMemory::default().parse_component(&mut component, Parser::new(0), whole);
    reencoded.map_err(Error::encode)?;
    Ok(component.finish())
}

/// Copies what wit-component made, after the heap, which is core module 0 and core instance 0.
/// The components nested in that have no core modules or instances, so they do not change.
#[derive(Default)]
struct WithoutMemory {
    /// The interpreter is the first module. The others link its imports.
    has_passed_interpreter: bool,
}

impl Reencode for WithoutMemory {
    type Error = Infallible;
}

impl ReencodeComponent for WithoutMemory {
    fn module_index(&mut self, module: u32) -> u32 {
        module + 1
    }

    fn instance_index(&mut self, instance: u32) -> u32 {
        instance + 1
    }

    fn parse_instance(
        &mut self,
        section: &mut InstanceSection,
        instance: Instance<'_>,
    ) -> Reencoded {
        let Instance::Instantiate {
            module_index: 0,
            args,
        } = instance
        else {
            return component_utils::parse_instance(self, section, instance);
        };
        let args = args
            .iter()
            .map(|arg| (arg.name, ModuleArg::Instance(arg.index + 1)));
        section.instantiate(
            1,
            Vec::from_iter(args.chain([(HEAP, ModuleArg::Instance(0))])),
        );
        Ok(())
    }

    fn parse_component_submodule(
        &mut self,
        component: &mut Component,
        _: Parser,
        wasm: &[u8],
    ) -> Reencoded {
        let is_interpreter = !std::mem::replace(&mut self.has_passed_interpreter, true);
        let mut module = Module::new();
        for payload in Parser::new(0).parse_all(wasm) {
            match payload? {
                Payload::ImportSection(imports) if is_interpreter => {
                    let mut section = ImportSection::new();
                    RoundtripReencoder.parse_import_section(&mut section, imports)?;
                    module.section(section.import(HEAP, "memory", memory(0)));
                }
                Payload::MemorySection(_)
                | Payload::DataCountSection { .. }
                | Payload::DataSection(_)
                    if is_interpreter => {}
                other => _ = copy(&mut module, wasm, &other),
            }
        }
        component.section(&ModuleSection(&module));
        Ok(())
    }
}
