//! An interpreter's memory, saved after it has started.
//!
//! A host compiles an interpreter's code once, as a component that imports its memory from a core
//! module. Each [`Snapshot`] is then only such a module, which has data and no code, and so takes
//! no time to compile.

mod hosted;

use wasm_encoder::{
    CodeSection, ConstExpr, DataSection, ExportKind, ExportSection, Function, FunctionSection,
    MemorySection, MemoryType, Module, RawSection, TypeSection, ValType,
};
use wasmparser::{DataKind, Operator, Parser, Payload};
use wit_component::ComponentEncoder;

use crate::Error;
pub(crate) use hosted::without_memory;

/// The name under which an interpreter imports the module that has its memory.
pub const HEAP: &str = "witling-heap";
/// The interface through which an interpreter runs gateway calls side by side.
pub const CALLS: &str = "witling:io/calls";

/// Both interpreters have their stacks first.
pub(crate) const STACK_END: u32 = 1 << 20;
/// Memory beyond the snapshot, which lets a small call finish without growing it.
const SPARE: usize = 1 << 20;

/// An interpreter's memory from `address` on. What comes before that is its stack.
pub struct Snapshot {
    /// Where `bytes` belong.
    pub address: u32,
    /// The interpreter's statics and its heap.
    pub bytes: Vec<u8>,
}

impl Snapshot {
    /// The memory that `module` starts with, after its stack.
    pub(crate) fn of(module: &[u8]) -> wasmparser::Result<Self> {
        let mut bytes = Vec::new();
        for payload in Parser::new(0).parse_all(module) {
            match payload? {
                Payload::MemorySection(memories) => {
                    for memory in memories {
                        bytes.resize((memory?.initial as usize) << 16, 0);
                    }
                }
                Payload::DataSection(segments) => {
                    for segment in segments {
                        let segment = segment?;
                        if let DataKind::Active { offset_expr, .. } = segment.kind
                            && let Operator::I32Const { value } =
                                offset_expr.get_operators_reader().read()?
                        {
                            bytes[value as usize..][..segment.data.len()]
                                .copy_from_slice(segment.data);
                        }
                    }
                }
                _ => {}
            }
        }
        Ok(Snapshot {
            address: STACK_END,
            bytes: bytes.split_off(STACK_END as usize),
        })
    }

    /// The module that an interpreter imports.
    pub fn heap(&self) -> Vec<u8> {
        let mut module = Module::new();
        module
            .section(&self.memory())
            .section(ExportSection::new().export("memory", ExportKind::Memory, 0))
            .section(&self.data());
        module.finish()
    }

    pub(crate) fn memory(&self) -> MemorySection {
        let mut section = MemorySection::new();
        section.memory(memory(
            (self.address as usize + self.bytes.len() + SPARE).div_ceil(1 << 16),
        ));
        section
    }

    pub(crate) fn data(&self) -> DataSection {
        let mut section = DataSection::new();
        section.active(
            0,
            &ConstExpr::i32_const(self.address as i32),
            self.bytes.iter().copied(),
        );
        section
    }
}

pub(crate) fn memory(pages: usize) -> MemoryType {
    MemoryType {
        minimum: pages as u64,
        maximum: None,
        memory64: false,
        shared: false,
        page_size_log2: None,
    }
}

/// Adds `payload` of `wasm` to `module` as it is, if it is a whole section.
pub(crate) fn copy<'a>(
    module: &'a mut Module,
    wasm: &[u8],
    payload: &Payload<'_>,
) -> &'a mut Module {
    if let Some((id, range)) = payload.as_section() {
        module.section(&RawSection {
            id,
            data: &wasm[range],
        });
    }
    module
}

/// Wraps a module that imports [`CALLS`], for a runtime that lacks those.
pub(crate) fn componentize_without_calls(module: &[u8]) -> Result<Vec<u8>, Error> {
    let encoder = ComponentEncoder::default().module(module);
    let component = encoder.and_then(|encoder| encoder.adapter(CALLS, &no_calls())?.encode());
    component.map_err(Error::encode)
}

/// Stands in for [`CALLS`]. Its `is-hosted` gives false, so that the rest are never called.
fn no_calls() -> Vec<u8> {
    let functions = [
        ("is-hosted", 0, 1),
        ("start", 4, 1),
        ("subscribe", 1, 1),
        ("finish", 2, 0),
    ];
    let mut types = TypeSection::new();
    let mut declarations = FunctionSection::new();
    let mut exports = ExportSection::new();
    let mut code = CodeSection::new();
    for (index, (name, params, results)) in (0..).zip(functions) {
        types
            .ty()
            .function(vec![ValType::I32; params], vec![ValType::I32; results]);
        declarations.function(index);
        exports.export(name, ExportKind::Func, index);
        let mut body = Function::new([]);
        match name {
            "is-hosted" => body.instructions().i32_const(0).end(),
            _ => body.instructions().unreachable().end(),
        };
        code.function(&body);
    }
    let mut module = Module::new();
    module
        .section(&types)
        .section(&declarations)
        .section(&exports)
        .section(&code);
    module.finish()
}
