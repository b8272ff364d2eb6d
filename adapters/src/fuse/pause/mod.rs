//! Stops a command at the end of its start-up, and makes one that goes on from there.
//!
//! A snapshot holds memories and globals. But a command is deep inside `_start` when it first reads its
//! request, and WebAssembly cannot save a stack. So a command is fused twice:
//!
//! 1. In the first, which runs only once, the first import that could depend on the call does not reach
//!    the bridge. Every function then saves its locals and returns, up to `_start`. `unwind` writes that.
//! 2. The second has the guest's code unchanged, and one more function for each frame that was saved. That
//!    function has the frame's values as constants, and the rest of the frame's code. `resume` writes those.
//!
//! Calls therefore pay nothing for the pause. The two have the same memories and globals, so a snapshot
//! of the first fits the second.
//!
//! A frame is saved as 64-bit words: the operands that lie under its call, its locals, the number of that
//! call's instruction, and the function's index. They are read back last first.

mod resume;
mod unwind;

use wasmparser::{
    BlockType, FuncToValidate, FunctionBody, Operator, Parser, ValType, ValidPayload, Validator,
    ValidatorResources, WasmFeatures,
};

use super::Result;
use super::layout::Layout;
use super::sections::Sections;
use crate::Error;
use crate::module::Module;
use resume::Frame;
use unwind::Unwinder;

/// This is saved in place of a frame that cannot be.
const UNSAVED: u64 = u64::MAX;

pub(crate) struct Pausing<'a> {
    guest: &'a Module<'a>,
    /// These are for the guest's own functions, in order.
    validators: Vec<FuncToValidate<ValidatorResources>>,
    /// The outermost comes first. The first fusing has none.
    frames: Vec<Frame>,
}

/// What is known of one function of the guest.
struct Analysis<'a> {
    operators: Vec<Operator<'a>>,
    /// These include its parameters.
    locals: Vec<ValType>,
    calls: Vec<Call>,
}

/// A call that can be reached.
struct Call {
    /// Its place among the operators.
    at: usize,
    /// How many labels are in scope, the function's own included.
    labels: u32,
    results: usize,
    /// The operands just after it, with its results last. There are none if the frame cannot be saved here.
    operands: Option<Vec<ValType>>,
}

impl<'a> Pausing<'a> {
    /// `saved` is what the first fusing saved. It is empty for that fusing itself.
    pub(crate) fn new(
        wasm: &[u8],
        guest: &'a Module<'a>,
        saved: &[u64],
    ) -> std::result::Result<Self, Error> {
        let mut validator = Validator::new_with_features(WasmFeatures::all());
        let mut validators = Vec::new();
        for payload in Parser::new(0).parse_all(wasm) {
            let valid = payload.and_then(|payload| validator.payload(&payload));
            if let ValidPayload::Func(function, _) = valid.map_err(Error::invalid)? {
                validators.push(function);
            }
        }
        let mut pausing = Pausing {
            guest,
            validators,
            frames: Vec::new(),
        };
        pausing.frames = resume::read_frames(&pausing, saved).ok_or_else(|| {
            Error::encode(
                "it pauses too deep, or in a function with references, vectors or exceptions",
            )
        })?;
        Ok(pausing)
    }

    pub(super) fn is_resumed(&self) -> bool {
        !self.frames.is_empty()
    }

    /// Only the first fusing has one.
    pub(super) fn unwinder<'b>(
        &'b self,
        bridge: &Module<'_>,
        layout: &'b Layout,
    ) -> Option<Unwinder<'b>> {
        let save = bridge
            .export("witling:internal/frames#save")
            .filter(|_| !self.is_resumed())?;
        Some(Unwinder {
            pausing: self,
            layout,
            save: layout.bridge_function(save.index),
        })
    }

    /// The index of each continuation, and that of the guest's function which it goes on with.
    pub(super) fn continuations(&self, layout: &Layout) -> impl Iterator<Item = (u32, u32)> {
        (layout.helpers..).zip(self.frames.iter().map(|frame| frame.function))
    }

    pub(super) fn add_continuations(&self, layout: &Layout, sections: &mut Sections) -> Result {
        for (next, frame) in (layout.helpers + 1..).zip(&self.frames) {
            frame.add_continuation(self, next, layout, sections)?;
        }
        Ok(())
    }

    /// `index` is that of a function with a body.
    fn analyse(&self, index: u32) -> wasmparser::Result<Analysis<'a>> {
        let own = index as usize - self.guest.imports.len();
        let (
            body,
            FuncToValidate {
                resources,
                index,
                ty,
                features,
            },
        ): (&FunctionBody<'a>, _) = (&self.guest.bodies[own], &self.validators[own]);
        let function = FuncToValidate {
            resources: resources.clone(),
            index: *index,
            ty: *ty,
            features: *features,
        };
        let mut validator = function.into_validator(Default::default());
        validator.read_locals(&mut body.get_binary_reader())?;
        let locals = Vec::from_iter(
            (0..validator.len_locals()).filter_map(|local| validator.get_local_type(local)),
        );
        let operators = body
            .get_operators_reader()?
            .into_iter()
            .collect::<wasmparser::Result<Vec<_>>>()?;
        let is_plain = locals.iter().all(is_number)
            && operators.iter().all(|operator| self.is_plain(operator));

        let mut calls = Vec::new();
        for (at, operator) in operators.iter().enumerate() {
            // The offset is only for messages, but the validator does not take zero.
            validator.op(body.range().start, operator)?;
            let signature = match *operator {
                Operator::Call { function_index } => Some(self.guest.signature(function_index)),
                Operator::CallIndirect { type_index, .. } | Operator::CallRef { type_index } => {
                    self.guest.signatures[type_index as usize].as_ref()
                }
                _ => None,
            };
            let Some((signature, block)) = signature
                .zip(validator.get_control_frame(0))
                .filter(|(_, block)| !block.unreachable)
            else {
                continue;
            };
            let depths = (0..validator.operand_stack_height() as usize).rev();
            let operands = depths.map(|depth| validator.get_operand_type(depth)?.filter(is_number));
            calls.push(Call {
                at,
                labels: validator.control_stack_height(),
                results: signature.results().len(),
                // Operands that lie outside the innermost block are out of reach.
                operands: (is_plain && block.height == 0)
                    .then(|| operands.collect())
                    .flatten(),
            });
        }
        Ok(Analysis {
            operators,
            locals,
            calls,
        })
    }

    /// Whether `resume` can copy this operator into the middle of a function.
    fn is_plain(&self, operator: &Operator<'_>) -> bool {
        match *operator {
            Operator::Block { blockty } | Operator::Loop { blockty } | Operator::If { blockty } => {
                match blockty {
                    BlockType::FuncType(ty) => self.guest.signatures[ty as usize]
                        .as_ref()
                        .is_some_and(|ty| ty.params().is_empty()),
                    _ => true,
                }
            }
            Operator::TryTable { .. }
            | Operator::BrOnNull { .. }
            | Operator::BrOnNonNull { .. }
            | Operator::BrOnCast { .. }
            | Operator::BrOnCastFail { .. } => false,
            _ => true,
        }
    }
}

fn is_number(ty: &ValType) -> bool {
    matches!(
        ty,
        ValType::I32 | ValType::I64 | ValType::F32 | ValType::F64
    )
}

/// Pushes the number of this type that has these bits. Nothing else can be saved.
fn push_constant(sink: &mut wasm_encoder::InstructionSink<'_>, ty: ValType, bits: u64) {
    match ty {
        ValType::I32 => sink.i32_const(bits as i32),
        ValType::I64 => sink.i64_const(bits as i64),
        ValType::F32 => sink.f32_const(wasm_encoder::Ieee32::new(bits as u32)),
        ValType::F64 => sink.f64_const(wasm_encoder::Ieee64::new(bits)),
        _ => sink.unreachable(),
    };
}
