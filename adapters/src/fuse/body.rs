//! Rewrites the few instructions of a guest that fusing affects, and copies the
//! rest.

use std::collections::BTreeSet;

use wasm_encoder::reencode::Reencode;
use wasm_encoder::{BlockType, Catch, Function, InstructionSink};
use wasmparser::{FuncType, FunctionBody, Operator, TryTable};

use super::Result;
use super::layout::Layout;
use super::reset::{Reset, Space};
use super::sections::Sections;

pub(super) struct Rewriter<'a> {
    layout: &'a Layout,
    reset: Option<&'a Reset<'a>>,
    referenced: BTreeSet<u32>,
}

impl<'a> Rewriter<'a> {
    pub(super) fn new(layout: &'a Layout, reset: Option<&'a Reset<'a>>) -> Self {
        Rewriter {
            layout,
            reset,
            referenced: BTreeSet::new(),
        }
    }

    /// The new indices of the functions that were named by `ref.func`.
    pub(super) fn into_referenced(self) -> Vec<u32> {
        self.referenced.into_iter().collect()
    }

    pub(super) fn rewrite(
        &mut self,
        body: &FunctionBody<'_>,
        signature: &FuncType,
        sections: &mut Sections,
    ) -> Result<Function> {
        let mut function = self.layout.guest().new_function_with_parsed_locals(body)?;
        let (code, catches_all) = self.instructions(body)?;
        if !catches_all {
            function.raw(code);
            return Ok(function);
        }

        // The inner block stands in for the function's own label, and the outer
        // one is where our tag goes to be thrown again.
        let results = self.layout.guest().val_types(signature.results().into())?;
        let inner = match results[..] {
            [] => BlockType::Empty,
            [result] => BlockType::Result(result),
            _ => BlockType::FunctionType(sections.add_type([], results)),
        };
        function.instructions().block(BlockType::Empty).block(inner);
        function.raw(code);
        let tag = self.layout.halt_tag;
        function.instructions().return_().end().throw(tag).end();
        Ok(function)
    }

    /// Returns the new code, and whether it has a `catch_all`.
    fn instructions(&mut self, body: &FunctionBody<'_>) -> Result<(Vec<u8>, bool)> {
        let (bytes, base) = (body.as_bytes(), body.range().start);
        let mut code = Vec::with_capacity(bytes.len());
        let mut catches_all = false;
        // The labels in scope, the function's own included.
        let mut labels = 1;

        let mut reader = body.get_operators_reader()?;
        while !reader.eof() {
            let (operator, start) = reader.read_with_offset()?;
            let depth = labels;
            match operator {
                Operator::Block { .. }
                | Operator::Loop { .. }
                | Operator::If { .. }
                | Operator::TryTable { .. } => labels += 1,
                Operator::End => labels -= 1,
                _ => {}
            }

            let mut sink = InstructionSink::new(&mut code);
            match (operator, self.reset) {
                (Operator::Call { function_index }, _) => {
                    sink.call(self.layout.guest_function(function_index));
                }
                (Operator::ReturnCall { function_index }, _) => {
                    sink.return_call(self.layout.guest_function(function_index));
                }
                (Operator::RefFunc { function_index }, _) => {
                    let index = self.layout.guest_function(function_index);
                    self.referenced.insert(index);
                    sink.ref_func(index);
                }
                (Operator::TryTable { try_table }, _) if has_catch_all(&try_table) => {
                    catches_all = true;
                    self.pass_halt_on(&mut sink, try_table, depth)?;
                }
                (Operator::MemorySize { mem }, Some(reset)) => {
                    sink.global_get(reset.size_global(Space::Memory(mem)));
                }
                (Operator::MemoryGrow { mem }, Some(reset)) => {
                    sink.call(reset.grow_function(Space::Memory(mem)));
                }
                (Operator::TableSize { table }, Some(reset)) if reset.has_tables => {
                    sink.global_get(reset.size_global(Space::Table(table)));
                }
                (Operator::TableGrow { table }, Some(reset)) => {
                    sink.call(reset.grow_function(Space::Table(table)));
                }
                // The next call needs the segment. Dropping it could only have made
                // a later use of it trap.
                (Operator::DataDrop { .. } | Operator::ElemDrop { .. }, Some(_)) => {}
                _ => code.extend(&bytes[start - base..reader.original_position() - base]),
            }
        }
        Ok((code, catches_all))
    }

    /// Catches our tag ahead of the guest's handlers. Were the guest to swallow
    /// it and then trap, the outcome it had already reached would be lost.
    fn pass_halt_on(&self, sink: &mut InstructionSink<'_>, table: TryTable, label: u32) -> Result {
        let mut indices = self.layout.guest();
        let tag = self.layout.halt_tag;
        let mut catches = vec![Catch::One { tag, label }];
        for catch in table.catches {
            catches.push(indices.catch(catch)?);
        }
        sink.try_table(indices.block_type(table.ty)?, catches);
        Ok(())
    }
}

fn has_catch_all(table: &TryTable) -> bool {
    use wasmparser::Catch::{All, AllRef};
    let mut catches = table.catches.iter();
    catches.any(|catch| matches!(catch, All { .. } | AllRef { .. }))
}
