//! Puts a guest back in its initial state, so that one instance can serve many
//! calls.
//!
//! A memory cannot shrink, so the guest is shown a size of its own, kept in a
//! global, and real growth happens only beyond what an earlier call reached.
//! Active segments are gone once applied, so each gets a passive copy. The first
//! call runs on the originals and pays for none of this.

use wasm_encoder::reencode::Reencode;
use wasm_encoder::{BlockType, Encode, Function, ValType};
use wasmparser::{ConstExpr, DataKind, Operator};

use super::data::Segment;
use super::layout::Layout;
use super::{Result, Sections};
use crate::module::Module;

/// A memory of this many pages has a length in bytes that no `i32` holds.
const FULL: i32 = 1 << 16;

pub(super) struct Reset<'a> {
    guest: &'a Module<'a>,
    segments: &'a [Segment<'a>],
    layout: &'a Layout,
}

impl<'a> Reset<'a> {
    /// Returns `None` for a guest with state that we cannot restore.
    pub(super) fn plan(
        guest: &'a Module<'a>,
        segments: &'a [Segment<'a>],
        layout: &'a Layout,
    ) -> Result<Option<Self>> {
        let has_gc_types = guest.signatures.iter().any(Option::is_none);
        if has_gc_types || guest.memories.iter().any(|memory| memory.memory64) {
            return Ok(None);
        }
        for body in &guest.bodies {
            for operator in body.get_operators_reader()? {
                if let Operator::TableSet { .. }
                | Operator::TableFill { .. }
                | Operator::TableCopy { .. }
                | Operator::TableInit { .. }
                | Operator::TableGrow { .. }
                | Operator::ElemDrop { .. }
                | Operator::DataDrop { .. } = operator?
                {
                    return Ok(None);
                }
            }
        }
        Ok(Some(Reset {
            guest,
            segments,
            layout,
        }))
    }

    /// The global that holds what `memory.size` would give in a new instance.
    pub(super) fn size_global(&self, memory: u32) -> u32 {
        self.layout.halted + 1 + memory
    }

    /// The function that stands in for `memory.grow`.
    pub(super) fn grow_function(&self, memory: u32) -> u32 {
        self.layout.helpers + memory
    }

    /// Adds the globals, functions and segments that the indices above and in
    /// [`Self::restore`] refer to.
    pub(super) fn add_helpers(&self, sections: &mut Sections) {
        let ty = sections.add_type([ValType::I32], [ValType::I32]);
        for (index, memory) in (0..).zip(&self.guest.memories) {
            sections.add_variable(memory.initial as i32);
            sections.functions.function(ty);
            sections.code.function(&self.grow(index));
        }
        for (.., bytes) in self.active_segments() {
            sections.data.passive(bytes.iter().copied());
        }
    }

    fn grow(&self, memory: u32) -> Function {
        let (delta, spare, size) = (0, 1, self.size_global(memory));
        let mut function = Function::new([(1, ValType::I32)]);
        let sink = &mut function.instructions();

        // spare = memory.size - size
        sink.memory_size(memory).global_get(size).i32_sub();
        sink.local_set(spare);
        // if delta > spare && memory.grow(delta - spare) == -1 { return -1 }
        sink.local_get(delta).local_get(spare).i32_gt_u();
        sink.if_(BlockType::Empty);
        sink.local_get(delta).local_get(spare).i32_sub();
        sink.memory_grow(memory).i32_const(-1).i32_eq();
        sink.if_(BlockType::Empty).i32_const(-1).return_().end();
        sink.end();
        // size += delta, giving the old size
        sink.global_get(size);
        sink.global_get(size).local_get(delta).i32_add();
        sink.global_set(size).end();
        function
    }

    /// The function that resets the guest, and returns whether it could.
    pub(super) fn restore(&self) -> Result<Function> {
        let mut function = Function::new([]);
        for (index, memory) in (0..).zip(&self.guest.memories) {
            let sink = &mut function.instructions();
            sink.memory_size(index).i32_const(FULL).i32_eq();
            sink.if_(BlockType::Empty).i32_const(0).return_().end();
            // All of the real memory, since nothing stops a write past the size
            // that the guest is shown.
            sink.i32_const(0).i32_const(0);
            sink.memory_size(index).i32_const(16).i32_shl();
            sink.memory_fill(index);
            sink.i32_const(memory.initial as i32);
            sink.global_set(self.size_global(index));
        }
        for (index, global) in (0..).zip(&self.guest.globals) {
            if global.ty.mutable {
                self.evaluate(&mut function, &global.init_expr)?;
                function.instructions().global_set(index);
            }
        }
        let copies = self.layout.settings + 1..;
        for (copy, (memory, offset, bytes)) in copies.zip(self.active_segments()) {
            self.evaluate(&mut function, offset)?;
            let sink = &mut function.instructions();
            sink.i32_const(0).i32_const(bytes.len() as i32);
            sink.memory_init(memory, copy);
        }
        let sink = &mut function.instructions();
        sink.i32_const(0).global_set(self.layout.halted);
        sink.i32_const(1).end();
        Ok(function)
    }

    fn evaluate(&self, function: &mut Function, expr: &ConstExpr<'_>) -> Result {
        let mut code = Vec::new();
        self.layout
            .guest()
            .const_expr(expr.clone())?
            .encode(&mut code);
        // An expression closes with an `end` of its own.
        code.pop();
        function.raw(code);
        Ok(())
    }

    fn active_segments(&self) -> impl Iterator<Item = (u32, &ConstExpr<'a>, &[u8])> {
        self.segments
            .iter()
            .filter_map(|segment| match &segment.kind {
                DataKind::Passive => None,
                DataKind::Active {
                    memory_index,
                    offset_expr,
                } => Some((*memory_index, offset_expr, &*segment.bytes)),
            })
    }
}
