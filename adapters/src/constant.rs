//! Components with one function, whose result is laid out in a data segment.

use wasm_encoder::{
    CodeSection, ConstExpr, DataSection, ExportKind, ExportSection, Function, FunctionSection,
    MemorySection, MemoryType, Module, TypeSection, ValType,
};

use crate::compose::{CATALOG, componentize_as, internal_world};
use crate::{Error, SCRIPT, Signature};

/// The sizes that the canonical ABI gives `tools`'s result, and a `tool`.
const RESULT_SIZE: usize = 20;
const TOOL_SIZE: usize = 48;

pub(crate) fn script(program: &[u8]) -> Result<Vec<u8>, Error> {
    let mut memory = Memory(vec![0; 8]);
    memory.append(0, program);
    memory.component("constant-script", &format!("{SCRIPT}#program"))
}

pub(crate) fn catalog(tools: &[Signature<'_>]) -> Result<Vec<u8>, Error> {
    // Zeros are already `ok` and `none`.
    let mut memory = Memory(vec![0; RESULT_SIZE + tools.len() * TOOL_SIZE]);
    memory.set(4, RESULT_SIZE);
    memory.set(8, tools.len());
    for (at, tool) in (RESULT_SIZE..).step_by(TOOL_SIZE).zip(tools) {
        memory.append(at, tool.name.as_bytes());
        memory.append(at + 8, tool.description.as_bytes());
        memory.append(at + 16, tool.input.as_bytes());
        if let Some(output) = tool.output {
            memory.set(at + 24, 1);
            memory.append(at + 28, output.as_bytes());
        }
    }
    memory.component("constant-catalog", &format!("{CATALOG}#tools"))
}

/// The result is at address 0.
struct Memory(Vec<u8>);

impl Memory {
    fn set(&mut self, at: usize, word: usize) {
        self.0[at..at + 4].copy_from_slice(&(word as u32).to_le_bytes());
    }

    /// Adds `bytes` at the end, and makes the list `at` refer to them.
    fn append(&mut self, at: usize, bytes: &[u8]) {
        self.set(at, self.0.len());
        self.set(at + 4, bytes.len());
        self.0.extend(bytes);
    }

    fn component(self, world: &str, export: &str) -> Result<Vec<u8>, Error> {
        let mut types = TypeSection::new();
        types.ty().function([], [ValType::I32]);
        let memory = MemoryType {
            minimum: self.0.len().div_ceil(1 << 16) as u64,
            maximum: None,
            memory64: false,
            shared: false,
            page_size_log2: None,
        };
        let mut body = Function::new([]);
        body.instructions().i32_const(0).end();
        let mut module = Module::new();
        module
            .section(&types)
            .section(FunctionSection::new().function(0))
            .section(MemorySection::new().memory(memory))
            .section(
                ExportSection::new()
                    .export("memory", ExportKind::Memory, 0)
                    .export(export, ExportKind::Func, 0),
            )
            .section(CodeSection::new().function(&body))
            .section(DataSection::new().active(0, &ConstExpr::i32_const(0), self.0));

        let (resolve, world) = internal_world(world)?;
        componentize_as(module.finish(), &resolve, world)
    }
}
