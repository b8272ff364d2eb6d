//! Gives the linked interpreter its memory and its exports, and the functions that save and restore that memory.

use std::collections::BTreeMap;

use wasm_encoder::{
    BlockType, ConstExpr, DataCountSection, DataSection, ExportKind, ExportSection, Function,
    GlobalSection, GlobalType, InstructionSink, MemArg, MemorySection, Module, StartSection,
    ValType,
};

use super::MEMORY;
use super::link::{Linked, PAGES};
use crate::Error;
use crate::snapshot::{STACK_END, Snapshot, memory};

/// Closes every descriptor, and makes libc ask for the mounts again when it next needs them.
const CLOSE_FILES: &str = "__wasilibc_reset_preopens";

/// CPython raises `RecursionError` as its stack nears address 0. That must happen before the engine's
/// own stack, whose frames are several times larger, runs out.
const STACK_START: i32 = 256 << 10;

impl Linked<'_> {
    /// Without a `snapshot`, the memory is empty, and is for the caller to replace.
    pub(super) fn finish(mut self, snapshot: Option<&Snapshot>) -> Result<Vec<u8>, Error> {
        let all = BTreeMap::from_iter(self.exports.iter().copied());
        let close_files = *all
            .get(CLOSE_FILES)
            .ok_or_else(|| Error::encode("libc cannot close its files"))?;
        let save = self.add_function(&[], &[ValType::I32], |code| save(code, close_files));
        // In a composition one instance serves many calls, so it goes back to the snapshot after each.
        let restoring = snapshot.map(|snapshot| {
            let restore = self.add_function(&[], &[], |code| restore(code, snapshot));
            (
                restore,
                self.add_function(&[ValType::I32], &[], |code| _ = code.call(restore)),
            )
        });

        let mut exports = ExportSection::new();
        exports.export("memory", ExportKind::Memory, 0);
        exports.export(&format!("{MEMORY}#snapshot"), ExportKind::Func, save);
        for (name, function) in all {
            let function = match restoring {
                Some((_, rewind)) if name.starts_with("cabi_post_witling:tool/") => rewind,
                // The files are closed here because what runs after a return may call no import.
                Some(_) if name.starts_with("witling:tool/") => {
                    let params = if name.ends_with("#call") { 4 } else { 0 };
                    self.add_function(&[ValType::I32; 4][..params], &[ValType::I32], |code| {
                        (0..params as u32).for_each(|param| _ = code.local_get(param));
                        code.call(function).call(close_files);
                    })
                }
                _ => function,
            };
            if name.contains("witling:") || name == "cabi_realloc" {
                exports.export(name, ExportKind::Func, function);
            }
        }
        let variable = GlobalType {
            val_type: ValType::I32,
            mutable: true,
            shared: false,
        };
        let mut empty = MemorySection::new();
        empty.memory(memory(0));

        let mut module = Module::new();
        module
            .section(&self.types)
            .section(&self.imports)
            .section(&self.functions)
            .section(&self.tables)
            .section(&snapshot.map_or(empty, Snapshot::memory))
            .section(
                GlobalSection::new()
                    .global(variable, &ConstExpr::i32_const(STACK_START))
                    .global(variable, &ConstExpr::i32_const(0)),
            )
            .section(&exports);
        let Some((snapshot, (function_index, _))) = snapshot.zip(restoring) else {
            module.section(&self.elements).section(&self.code);
            return Ok(module.finish());
        };
        module
            .section(&StartSection { function_index })
            .section(&self.elements)
            .section(&DataCountSection { count: 1 })
            .section(&self.code)
            .section(DataSection::new().passive(snapshot.bytes.iter().copied()));
        Ok(module.finish())
    }

    /// Adds what stands for `memory.grow` when one instance serves many calls. A memory cannot shrink,
    /// so this hands out again the pages that an earlier call had.
    pub(super) fn add_grow(&mut self) -> u32 {
        self.add_function(&[ValType::I32], &[ValType::I32], |code| {
            code.global_get(PAGES)
                .local_get(0)
                .i32_add()
                .memory_size(0)
                .i32_gt_u()
                .if_(BlockType::Empty);
            code.global_get(PAGES)
                .local_get(0)
                .i32_add()
                .memory_size(0)
                .i32_sub()
                .memory_grow(0);
            code.i32_const(-1)
                .i32_eq()
                .if_(BlockType::Empty)
                .i32_const(-1)
                .return_()
                .end()
                .end();
            code.global_get(PAGES)
                .global_get(PAGES)
                .local_get(0)
                .i32_add()
                .global_set(PAGES);
        })
    }

    fn add_function(
        &mut self,
        params: &[ValType],
        results: &[ValType],
        write: impl FnOnce(&mut InstructionSink<'_>),
    ) -> u32 {
        let index = self.next_function();
        self.functions.function(self.types.len());
        self.types
            .ty()
            .function(params.iter().copied(), results.iter().copied());
        let mut body = Function::new([]);
        write(&mut body.instructions());
        body.instructions().end();
        self.code.function(&body);
        index
    }
}

/// The body of `snapshot`. Its result is laid out at address 0, which is the far end of the stack.
fn save(code: &mut InstructionSink<'_>, close_files: u32) {
    let at = |offset| MemArg {
        offset,
        align: 2,
        memory_index: 0,
    };
    let start = STACK_END as i32;
    code.call(close_files);
    for (offset, value) in [(0, 0), (4, start), (8, start)] {
        code.i32_const(0).i32_const(value).i32_store(at(offset));
    }
    code.i32_const(0)
        .memory_size(0)
        .i32_const(16)
        .i32_shl()
        .i32_const(start)
        .i32_sub()
        .i32_store(at(12));
    code.i32_const(0);
}

fn restore(code: &mut InstructionSink<'_>, snapshot: &Snapshot) {
    // The allocator takes new pages to be zero.
    let end = (snapshot.address as usize + snapshot.bytes.len()) as i32;
    code.i32_const(end)
        .i32_const(0)
        .memory_size(0)
        .i32_const(16)
        .i32_shl()
        .i32_const(end)
        .i32_sub()
        .memory_fill(0);
    code.i32_const(end >> 16).global_set(PAGES);
    code.i32_const(snapshot.address as i32)
        .i32_const(0)
        .i32_const(snapshot.bytes.len() as i32)
        .memory_init(0, 0);
}
