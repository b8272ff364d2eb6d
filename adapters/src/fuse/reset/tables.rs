//! Resets tables, in the way that the parent module resets memories.

use wasm_encoder::reencode::Reencode;
use wasm_encoder::{Function, ValType};
use wasmparser::{ConstExpr, Element, ElementItems, ElementKind, TableInit};

use super::{Reset, Space};
use crate::fuse::Result;
use crate::fuse::sections::Sections;

impl<'a> Reset<'a> {
    pub(super) fn add_table_helpers(&self, sections: &mut Sections) -> Result {
        let mut indices = self.layout.guest();
        for (index, table) in (0..).zip(&self.guest.tables) {
            let element = ValType::Ref(indices.ref_type(table.ty.element_type)?);
            let ty = sections.add_type([element, ValType::I32], [ValType::I32]);
            sections.add_variable(table.ty.initial as i32);
            sections.functions.function(ty);
            sections.code.function(&self.grow(Space::Table(index)));
        }
        for (.., element) in self.active_elements() {
            sections
                .elements
                .passive(indices.element_items(element.items.clone())?);
        }
        Ok(())
    }

    pub(super) fn restore_tables(&self, function: &mut Function) -> Result {
        for (index, table) in (0..).zip(&self.guest.tables) {
            function.instructions().i32_const(0);
            match &table.init {
                TableInit::Expr(value) => self.evaluate(function, value)?,
                TableInit::RefNull => {
                    let heap_type = self
                        .layout
                        .guest()
                        .heap_type(table.ty.element_type.heap_type())?;
                    function.instructions().ref_null(heap_type);
                }
            }
            let sink = &mut function.instructions();
            sink.table_size(index).table_fill(index);
            sink.i32_const(table.ty.initial as i32);
            sink.global_set(self.size_global(Space::Table(index)));
        }
        for (copy, (table, offset, element)) in
            (self.layout.element_copies..).zip(self.active_elements())
        {
            let len = match &element.items {
                ElementItems::Functions(items) => items.count(),
                ElementItems::Expressions(_, items) => items.count(),
            };
            self.evaluate(function, offset)?;
            let sink = &mut function.instructions();
            sink.i32_const(0)
                .i32_const(len as i32)
                .table_init(table, copy);
        }
        Ok(())
    }

    fn active_elements(&self) -> impl Iterator<Item = (u32, &ConstExpr<'a>, &Element<'a>)> {
        self.guest
            .elements
            .iter()
            .filter_map(|element| match &element.kind {
                ElementKind::Active {
                    table_index,
                    offset_expr,
                } => Some((table_index.unwrap_or(0), offset_expr, element)),
                _ => None,
            })
    }
}
