//! Writes the functions of a guest that pauses, and saves its frames as it returns from them.

use std::collections::HashMap;

use wasm_encoder::reencode::Reencode;
use wasm_encoder::{BlockType, Encode, Function, InstructionSink};
use wasmparser::ValType;

use super::{Call, Pausing, UNSAVED, push_constant};
use crate::fuse::Result;
use crate::fuse::layout::Layout;
use crate::fuse::sections::Sections;

/// The global `halted` has this value while the guest unwinds.
const PAUSED: i32 = 2;

/// The answers of these imports are the same for every call, or are what `preinit` is known to freeze.
const ALWAYS_SAFE: [&str; 10] = [
    "args_get",
    "args_sizes_get",
    "clock_res_get",
    "clock_time_get",
    "environ_get",
    "environ_sizes_get",
    "fd_prestat_dir_name",
    "fd_prestat_get",
    "random_get",
    "sched_yield",
];
/// Those of these are, for the three descriptors of stdio.
const SAFE_ON_STDIO: [&str; 3] = ["fd_fdstat_get", "fd_fdstat_set_flags", "fd_filestat_get"];

pub(in crate::fuse) struct Unwinder<'a> {
    pub(super) pausing: &'a Pausing<'a>,
    pub(super) layout: &'a Layout,
    /// The bridge's function that takes each word.
    pub(super) save: u32,
}

/// The locals that are added to a function.
struct Spare {
    first: u32,
    types: Vec<ValType>,
    /// Calls share the local for an operand of one type at one height.
    for_operands: HashMap<(usize, ValType), u32>,
}

impl Unwinder<'_> {
    /// Pauses ahead of the import `index`, unless that is safe to run for a snapshot.
    pub(in crate::fuse) fn start_of_thunk(&self, index: u32) -> Function {
        let guest = self.pausing.guest;
        let (name, signature) = (guest.imports[index as usize].name, guest.signature(index));
        let mut function = Function::new([]);
        if ALWAYS_SAFE.contains(&name) {
            return function;
        }
        let sink = &mut function.instructions();
        if SAFE_ON_STDIO.contains(&name) {
            sink.local_get(0).i32_const(2).i32_gt_u();
        } else {
            sink.i32_const(1);
        }
        sink.if_(BlockType::Empty)
            .i32_const(PAUSED)
            .global_set(self.layout.halted);
        self.save_locals(sink, (0..).zip(signature.params().iter().copied()));
        self.save_index_and_return(sink, index);
        sink.end();
        function
    }

    pub(in crate::fuse) fn function(
        &self,
        index: u32,
        sections: &mut Sections,
    ) -> Result<Function> {
        let signature = self.pausing.guest.signature(index);
        let analysis = self.pausing.analyse(index)?;
        let mut indices = self.layout.guest();
        // The first spare local has the place of the call that is unwinding.
        let place = analysis.locals.len() as u32;
        let mut spare = Spare {
            first: place,
            types: vec![ValType::I32],
            for_operands: HashMap::new(),
        };

        // The inner block stands in for the function's own label, and the outer one is left to unwind.
        let mut code = Vec::new();
        let results = indices.val_types(signature.results().into())?;
        let inner = match results[..] {
            [] => BlockType::Empty,
            [result] => BlockType::Result(result),
            _ => BlockType::FunctionType(sections.add_type([], results)),
        };
        InstructionSink::new(&mut code)
            .block(BlockType::Empty)
            .block(inner);
        let mut calls = analysis.calls.iter().peekable();
        for (at, operator) in analysis.operators.into_iter().enumerate() {
            indices.instruction(operator)?.encode(&mut code);
            if let Some(call) = calls.next_if(|call| call.at == at) {
                self.check_after(call, &mut InstructionSink::new(&mut code), &mut spare);
            }
        }
        let sink = &mut InstructionSink::new(&mut code);
        sink.return_().end();
        if analysis.calls.iter().any(|call| call.operands.is_some()) {
            self.save_locals(
                sink,
                (0..).zip(analysis.locals.iter().copied().chain([ValType::I32])),
            );
            self.save_index_and_return(sink, index);
        }
        sink.unreachable().end();

        let locals = analysis.locals[signature.params().len()..]
            .iter()
            .chain(&spare.types);
        let mut function =
            Function::new_with_locals_types(indices.val_types(locals.copied().collect())?);
        function.raw(code);
        Ok(function)
    }

    fn check_after(&self, call: &Call, sink: &mut InstructionSink<'_>, spare: &mut Spare) {
        let Some(operands) = &call.operands else {
            sink.global_get(self.layout.halted).if_(BlockType::Empty);
            sink.i64_const(UNSAVED as i64)
                .call(self.save)
                .throw(self.layout.halt_tag)
                .end();
            return;
        };
        // A block cannot see the operands under it, so they pass through locals.
        let under = operands.len() - call.results;
        let spilled = if under == 0 { &[] } else { &operands[..] };
        let locals = Vec::from_iter(
            spilled
                .iter()
                .enumerate()
                .map(|(height, &ty)| spare.for_operand(height, ty)),
        );
        for &local in locals.iter().rev() {
            sink.local_set(local);
        }
        sink.global_get(self.layout.halted).if_(BlockType::Empty);
        self.save_locals(
            sink,
            locals
                .iter()
                .copied()
                .zip(operands[..under].iter().copied()),
        );
        sink.i32_const(call.at as i32)
            .local_set(spare.first)
            .br(call.labels + 1)
            .end();
        for &local in &locals {
            sink.local_get(local);
        }
    }

    fn save_locals(
        &self,
        sink: &mut InstructionSink<'_>,
        locals: impl Iterator<Item = (u32, ValType)>,
    ) {
        for (local, ty) in locals {
            sink.local_get(local);
            match ty {
                ValType::I32 => sink.i64_extend_i32_u(),
                ValType::F32 => sink.i32_reinterpret_f32().i64_extend_i32_u(),
                ValType::F64 => sink.i64_reinterpret_f64(),
                _ => &mut *sink,
            };
            sink.call(self.save);
        }
    }

    fn save_index_and_return(&self, sink: &mut InstructionSink<'_>, index: u32) {
        sink.i64_const(index.into()).call(self.save);
        for &result in self.pausing.guest.signature(index).results() {
            push_constant(sink, result, 0);
        }
        sink.return_();
    }
}

impl Spare {
    fn for_operand(&mut self, height: usize, ty: ValType) -> u32 {
        *self.for_operands.entry((height, ty)).or_insert_with(|| {
            self.types.push(ty);
            self.first + self.types.len() as u32 - 1
        })
    }
}
