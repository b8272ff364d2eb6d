//! Writes the rest of each function that a guest paused in.
//!
//! WebAssembly cannot jump into a block. So a continuation opens the blocks that were around the call,
//! leaves out all that came before it, and has the code that follows. The rest of a loop's turn is such a
//! block too, and a whole copy of the loop comes after that for the later turns.

use std::ops::Range;

use wasm_encoder::reencode::Reencode;
use wasm_encoder::{BlockType, Function};
use wasmparser::{Operator, ValType};

use super::{Pausing, push_constant};
use crate::fuse::Result;
use crate::fuse::layout::Layout;
use crate::fuse::sections::Sections;

/// A continuation has a copy of each loop that it is in, so this limit is what bounds the added code.
const MAX_BYTES: usize = 16 << 20;

pub(super) struct Frame {
    pub(super) function: u32,
    /// The place of its call among its operators. The frame of an import has none, and makes its call again.
    at: Option<usize>,
    locals: Vec<(ValType, u64)>,
    operands: Vec<(ValType, u64)>,
}

/// Gives nothing unless `saved` is whole frames, down to that of an import.
pub(super) fn read_frames(pausing: &Pausing<'_>, saved: &[u64]) -> Option<Vec<Frame>> {
    fn values(types: &[ValType], words: &mut &[u64]) -> Option<Vec<(ValType, u64)>> {
        let own = words.split_off(..types.len())?;
        Some(
            types
                .iter()
                .copied()
                .zip(own.iter().rev().copied())
                .collect(),
        )
    }
    let (guest, mut words) = (pausing.guest, saved);
    let (mut frames, mut room) = (Vec::new(), MAX_BYTES);
    while let Some(&function) = words.split_off_first() {
        let function = u32::try_from(function)
            .ok()
            .filter(|&index| (index as usize) < guest.functions.len())?;
        if guest.body(function).is_none() {
            let operands = values(guest.signature(function).params(), &mut words)?;
            frames.push(Frame {
                function,
                at: None,
                locals: Vec::new(),
                operands,
            });
            return words.is_empty().then_some(frames);
        }
        let (analysis, at) = (
            pausing.analyse(function).ok()?,
            *words.split_off_first()? as usize,
        );
        let call = analysis.calls.iter().find(|call| call.at == at)?;
        let locals = values(&analysis.locals, &mut words)?;
        let operands = call.operands.as_ref()?;
        let operands = values(&operands[..operands.len() - call.results], &mut words)?;
        let around = blocks_around(&analysis.operators[..at]);
        let loops = around
            .iter()
            .filter(|&&open| matches!(analysis.operators[open], Operator::Loop { .. }));
        room = room.checked_sub((1 + loops.count()) * guest.body(function)?.range().len())?;
        frames.push(Frame {
            function,
            at: Some(at),
            locals,
            operands,
        });
    }
    saved.is_empty().then_some(frames)
}

/// The places of the blocks that are still open after `before`, with the outermost first.
fn blocks_around(before: &[Operator<'_>]) -> Vec<usize> {
    let mut open = Vec::new();
    for (at, operator) in before.iter().enumerate() {
        match operator {
            Operator::Block { .. } | Operator::Loop { .. } | Operator::If { .. } => open.push(at),
            Operator::End => _ = open.pop(),
            _ => {}
        }
    }
    open
}

/// Where the arm that has the place `from` stops, and where its whole block ends.
fn ends(operators: &[Operator<'_>], from: usize) -> (usize, usize) {
    let (mut depth, mut other_arm) = (0, None);
    for (at, operator) in operators.iter().enumerate().skip(from) {
        match operator {
            Operator::Block { .. } | Operator::Loop { .. } | Operator::If { .. } => depth += 1,
            Operator::Else if depth == 0 => other_arm = Some(at),
            Operator::End if depth == 0 => return (other_arm.unwrap_or(at), at),
            Operator::End => depth -= 1,
            _ => {}
        }
    }
    unreachable!("every block of a valid function ends")
}

impl Frame {
    /// `next` is the continuation of the function that this frame had called.
    pub(super) fn add_continuation(
        &self,
        pausing: &Pausing<'_>,
        next: u32,
        layout: &Layout,
        sections: &mut Sections,
    ) -> Result {
        let mut indices = layout.guest();
        let results = indices.val_types(pausing.guest.signature(self.function).results().into())?;
        let ty = sections.add_type([], results);
        sections.functions.function(ty);
        let mut function = Function::new_with_locals_types(
            indices.val_types(self.locals.iter().map(|(ty, _)| *ty).collect())?,
        );
        for (local, &(ty, bits)) in (0..).zip(&self.locals) {
            push_constant(&mut function.instructions(), ty, bits);
            function.instructions().local_set(local);
        }
        match self.at {
            Some(at) => {
                let operators = &pausing.analyse(self.function)?.operators;
                Writer {
                    operators,
                    layout,
                    function: &mut function,
                    labels: vec![0],
                    height: 1,
                }
                .rest(at, self, next)?;
            }
            None => {
                self.call(layout.guest_function(self.function), &mut function);
                function.instructions().end();
            }
        }
        sections.code.function(&function);
        Ok(())
    }

    fn call(&self, callee: u32, function: &mut Function) {
        for &(ty, bits) in &self.operands {
            push_constant(&mut function.instructions(), ty, bits);
        }
        function.instructions().call(callee);
    }
}

struct Writer<'a> {
    operators: &'a [Operator<'a>],
    layout: &'a Layout,
    function: &'a mut Function,
    /// For each of the original labels that is in scope, how many labels of the continuation are outside it.
    labels: Vec<u32>,
    /// How many labels the continuation has in scope.
    height: u32,
}

impl Writer<'_> {
    fn rest(&mut self, at: usize, frame: &Frame, next: u32) -> Result {
        let around = blocks_around(&self.operators[..at]);
        for &open in &around {
            let (Operator::Block { blockty }
            | Operator::Loop { blockty }
            | Operator::If { blockty }) = self.operators[open]
            else {
                unreachable!("only these open a block");
            };
            self.function
                .instructions()
                .block(self.layout.guest().block_type(blockty)?);
            if let Operator::Loop { .. } = self.operators[open] {
                // A branch to the loop leaves this inner block, and so comes to the loop's copy.
                self.function.instructions().block(BlockType::Empty);
                self.height += 1;
            }
            self.open_label();
        }
        frame.call(next, self.function);

        let mut from = at + 1;
        for &open in around.iter().rev() {
            let (stop, end) = ends(self.operators, from);
            self.copy(from..stop)?;
            self.close_label();
            if let Operator::Loop { .. } = self.operators[open] {
                self.function.instructions().br(1).end();
                self.copy(open..end + 1)?;
                self.height -= 1;
            }
            self.function.instructions().end();
            from = end + 1;
        }
        self.copy(from..self.operators.len())
    }

    fn open_label(&mut self) {
        self.labels.push(self.height);
        self.height += 1;
    }

    fn close_label(&mut self) {
        self.labels.pop();
        self.height -= 1;
    }

    fn depth(&self, original: u32) -> u32 {
        self.height - 1 - self.labels[self.labels.len() - 1 - original as usize]
    }

    fn copy(&mut self, range: Range<usize>) -> Result {
        for operator in &self.operators[range] {
            let mut operator = operator.clone();
            match &mut operator {
                Operator::Block { .. } | Operator::Loop { .. } | Operator::If { .. } => {
                    self.open_label()
                }
                Operator::End => self.close_label(),
                Operator::Br { relative_depth } | Operator::BrIf { relative_depth } => {
                    *relative_depth = self.depth(*relative_depth)
                }
                Operator::BrTable { targets } => {
                    let depths = targets
                        .targets()
                        .map(|target| Ok(self.depth(target?)))
                        .collect::<Result<Vec<_>>>()?;
                    let default = self.depth(targets.default());
                    self.function.instructions().br_table(depths, default);
                    continue;
                }
                _ => {}
            }
            self.function
                .instruction(&self.layout.guest().instruction(operator)?);
        }
        Ok(())
    }
}
