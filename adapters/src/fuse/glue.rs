//! The functions that stand between the guest and the bridge.

use wasm_encoder::{BlockType, Catch, Function, InstructionSink};
use wasmparser::{FuncType, ValType};

use super::Result;
use super::layout::Layout;
use super::link::{Bridge, Glue, Links};
use super::reset::{Reset, Space};
use crate::module::Module;

/// Writes the bodies of the functions that the guest and the bridge import.
pub(super) struct GlueWriter<'a> {
    pub(super) guest: &'a Module<'a>,
    pub(super) bridge: &'a Bridge<'a>,
    pub(super) links: &'a Links,
    pub(super) layout: &'a Layout,
    pub(super) reset: Option<&'a Reset<'a>>,
    /// Whether the first helper goes on from a pause.
    pub(super) is_resumed: bool,
}

impl GlueWriter<'_> {
    /// The body for the bridge's import `index`.
    pub(super) fn glue(&self, glue: Glue, index: u32) -> Result<Function> {
        let signature = self.bridge.module.signature(index);
        let (guest, bridge) = (self.links.memory, self.layout.bridge_memory());
        let settings_len = self.bridge.settings.len() as i32;

        let mut function = Function::new([]);
        let sink = &mut function.instructions();
        match (glue, self.reset) {
            (Glue::Enter(Some(entry)), _) => {
                self.enter(sink, self.layout.guest_function(entry), signature)
            }
            (Glue::CallBack(Some(target)), _) => sink.call(self.layout.bridge_function(target)),
            (Glue::Enter(None) | Glue::CallBack(None), _) => sink,
            (Glue::IsHosted, _) => sink.i32_const(self.bridge.is_hosted.into()),
            (Glue::AdaptedPayload, _) => sink.i32_const(self.bridge.payload.bytes() as i32),
            (Glue::Pages, Some(reset)) => sink.global_get(reset.size_global(Space::Memory(guest))),
            (Glue::Pages, None) => sink.memory_size(guest),
            (Glue::CopyIn, _) => forward(sink, signature).memory_copy(guest, bridge),
            (Glue::CopyOut, _) => forward(sink, signature).memory_copy(bridge, guest),
            (Glue::SetHalted, _) => sink.local_get(0).global_set(self.layout.halted),
            (Glue::ResumePaused, _) if self.is_resumed => {
                self.enter(sink, self.layout.helpers, signature)
            }
            (Glue::ResumePaused, _) => sink.unreachable(),
            (Glue::Halted, _) => sink.global_get(self.layout.halted),
            (Glue::Reset, Some(reset)) => return reset.restore(),
            (Glue::Reset, None) => sink.i32_const(0),
            (Glue::SettingsLen, _) => sink.i32_const(settings_len),
            (Glue::CopySettings, _) => forward(sink, signature)
                .i32_const(0)
                .i32_const(settings_len)
                .memory_init(bridge, self.layout.settings),
        }
        .end();
        Ok(function)
    }

    /// Calls into the guest. No exception gets further than this, not even the
    /// guest's own, because unwinding the bridge would leak its stack.
    fn enter<'s, 'a>(
        &self,
        sink: &'s mut InstructionSink<'a>,
        entry: u32,
        signature: &FuncType,
    ) -> &'s mut InstructionSink<'a> {
        sink.block(BlockType::Empty)
            .try_table(BlockType::Empty, [Catch::All { label: 0 }]);
        forward(sink, signature)
            .call(entry)
            .return_()
            .end()
            .end()
            .i32_const(1)
            .global_set(self.layout.halted);
        match signature.results() {
            [] => sink,
            [ValType::I64] => sink.i64_const(0),
            _ => sink.i32_const(0),
        }
    }

    /// Ends `function` with the body for the guest's import `index`.
    pub(super) fn thunk(&self, index: u32, mut function: Function) -> Function {
        let target = self.links.targets[index as usize];
        let sink = &mut function.instructions();
        forward(sink, self.guest.signature(index)).call(self.layout.bridge_function(target));
        if !self.bridge.is_hosted {
            sink.global_get(self.layout.halted)
                .if_(BlockType::Empty)
                .throw(self.layout.halt_tag)
                .end();
        }
        sink.end();
        function
    }
}

/// Pushes the function's own parameters.
fn forward<'s, 'a>(
    sink: &'s mut InstructionSink<'a>,
    signature: &FuncType,
) -> &'s mut InstructionSink<'a> {
    (0..signature.params().len() as u32).fold(sink, InstructionSink::local_get)
}
