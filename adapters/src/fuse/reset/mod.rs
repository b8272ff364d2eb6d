//! Puts a guest back in its initial state, so that one instance can serve many
//! calls.
//!
//! A memory cannot shrink, so the guest is shown a size of its own, kept in a
//! global, and real growth happens only beyond what an earlier call reached.
//! Active segments are gone once applied, so each gets a passive copy. The first
//! call runs on the originals and pays for none of this.

mod tables;

use wasm_encoder::reencode::Reencode;
use wasm_encoder::{BlockType, Encode, Function, ValType};
use wasmparser::{ConstExpr, DataKind, Operator};

use super::Result;
use super::data::Segment;
use super::layout::Layout;
use super::sections::Sections;
use crate::module::Module;

/// A memory of this many pages has a length in bytes that no `i32` holds.
const FULL: i32 = 1 << 16;

pub(super) struct Reset<'a> {
    guest: &'a Module<'a>,
    segments: &'a [Segment<'a>],
    layout: &'a Layout,
    /// Whether the guest can change its tables. Few can.
    pub(super) has_tables: bool,
}

/// Something that grows, and cannot shrink.
#[derive(Clone, Copy)]
pub(super) enum Space {
    Memory(u32),
    Table(u32),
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
        let mut has_tables = false;
        for body in &guest.bodies {
            for operator in body.get_operators_reader()? {
                if let Operator::TableSet { .. }
                | Operator::TableFill { .. }
                | Operator::TableCopy { .. }
                | Operator::TableInit { .. }
                | Operator::TableGrow { .. } = operator?
                {
                    has_tables = true;
                }
            }
        }
        if has_tables && guest.tables.iter().any(|table| table.ty.table64) {
            return Ok(None);
        }
        Ok(Some(Reset {
            guest,
            segments,
            layout,
            has_tables,
        }))
    }

    fn position(&self, space: Space) -> u32 {
        match space {
            Space::Memory(index) => index,
            Space::Table(index) => self.guest.memories.len() as u32 + index,
        }
    }

    /// The global that holds the size that `space` would have in a new instance.
    pub(super) fn size_global(&self, space: Space) -> u32 {
        self.layout.halted + 1 + self.position(space)
    }

    /// The function that stands in for `memory.grow` or `table.grow`.
    pub(super) fn grow_function(&self, space: Space) -> u32 {
        self.layout.helpers + self.position(space)
    }

    /// Adds the globals, functions and segments that the indices above and in
    /// [`Self::restore`] refer to.
    pub(super) fn add_helpers(&self, sections: &mut Sections) -> Result {
        let ty = sections.add_type([ValType::I32], [ValType::I32]);
        for (index, memory) in (0..).zip(&self.guest.memories) {
            sections.add_variable(memory.initial as i32);
            sections.functions.function(ty);
            sections.code.function(&self.grow(Space::Memory(index)));
        }
        for (.., bytes) in self.active_segments() {
            sections.data.passive(bytes.iter().copied());
        }
        if self.has_tables {
            self.add_table_helpers(sections)?;
        }
        Ok(())
    }

    fn grow(&self, space: Space) -> Function {
        // A table's first parameter is the value of its new elements.
        let delta = u32::from(matches!(space, Space::Table(_)));
        let (value, spare, size) = (0, delta + 1, self.size_global(space));
        let mut function = Function::new([(1, ValType::I32)]);
        let sink = &mut function.instructions();

        // spare = real size - size
        match space {
            Space::Memory(memory) => sink.memory_size(memory),
            Space::Table(table) => sink.table_size(table),
        };
        sink.global_get(size).i32_sub().local_set(spare);
        // if delta > spare && grow(delta - spare) == -1 { return -1 }
        sink.local_get(delta).local_get(spare).i32_gt_u();
        sink.if_(BlockType::Empty);
        if let Space::Table(_) = space {
            sink.local_get(value);
        }
        sink.local_get(delta).local_get(spare).i32_sub();
        match space {
            Space::Memory(memory) => sink.memory_grow(memory),
            Space::Table(table) => sink.table_grow(table),
        };
        sink.i32_const(-1).i32_eq();
        sink.if_(BlockType::Empty).i32_const(-1).return_().end();
        sink.end();
        if let Space::Table(table) = space {
            sink.global_get(size).local_get(value).local_get(delta);
            sink.table_fill(table);
        }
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
            sink.global_set(self.size_global(Space::Memory(index)));
        }
        for (index, global) in (0..).zip(&self.guest.globals) {
            if global.ty.mutable {
                self.evaluate(&mut function, &global.init_expr)?;
                function.instructions().global_set(index);
            }
        }
        if self.has_tables {
            self.restore_tables(&mut function)?;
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
