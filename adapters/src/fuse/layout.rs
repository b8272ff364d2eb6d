//! Where each of the guest's and the bridge's items lands in the fused module.

use std::convert::Infallible;

use wasm_encoder::reencode::Reencode;

use super::Result;
use super::link::{Links, Provider};
use crate::module::Module;

pub(super) struct Layout {
    /// How far the guest's functions move.
    shift: u32,
    /// The new index of each of the bridge's functions that is kept.
    bridge_functions: Vec<Option<u32>>,
    /// Where the bridge's other items start.
    bridge: Offsets,
    /// The tag that unwinds the guest.
    pub(super) halt_tag: u32,
    /// The global that says the guest must not go on. Ours start here.
    pub(super) halted: u32,
    /// The data segment with the bridge's settings. Ours start here.
    pub(super) settings: u32,
    /// Where the element segments that resetting adds start.
    pub(super) element_copies: u32,
    /// Where the functions that come after the bridge's start.
    pub(super) helpers: u32,
}

struct Offsets {
    types: u32,
    tables: u32,
    memories: u32,
    tags: u32,
    globals: u32,
    elements: u32,
    data: u32,
}

impl Layout {
    pub(super) fn new(
        guest: &Module<'_>,
        guest_segments: usize,
        bridge: &Module<'_>,
        links: &Links,
        reachable: &[bool],
    ) -> Self {
        let kept = || (0..reachable.len()).filter(|&index| reachable[index]);
        let from_host = |index: &usize| matches!(links.providers.get(*index), Some(Provider::Host));
        let shift = kept().filter(from_host).count() as u32;
        let (mut imported, mut defined) = (0, shift + guest.functions.len() as u32);
        let mut bridge_functions = vec![None; reachable.len()];
        for index in kept() {
            let next = if from_host(&index) {
                &mut imported
            } else {
                &mut defined
            };
            bridge_functions[index] = Some(*next);
            *next += 1;
        }

        let offsets = Offsets {
            types: guest.signatures.len() as u32,
            tables: guest.tables.len() as u32,
            memories: guest.memories.len() as u32,
            tags: guest.tags.len() as u32,
            globals: guest.globals.len() as u32,
            elements: guest.elements.len() as u32,
            data: guest_segments as u32,
        };
        Layout {
            shift,
            bridge_functions,
            halt_tag: offsets.tags + bridge.tags.len() as u32,
            halted: offsets.globals + bridge.globals.len() as u32,
            settings: offsets.data + bridge.data.len() as u32,
            // One segment declares the functions that the guest refers to.
            element_copies: offsets.elements + bridge.elements.len() as u32 + 1,
            helpers: defined,
            bridge: offsets,
        }
    }

    pub(super) fn guest_function(&self, index: u32) -> u32 {
        self.shift + index
    }

    pub(super) fn keeps(&self, bridge_function: u32) -> bool {
        self.bridge_functions[bridge_function as usize].is_some()
    }

    pub(super) fn bridge_function(&self, index: u32) -> u32 {
        self.bridge_functions[index as usize].expect("what is reachable refers to nothing pruned")
    }

    pub(super) fn bridge_memory(&self) -> u32 {
        self.bridge.memories
    }

    pub(super) fn guest(&self) -> impl Indices {
        GuestIndices(self)
    }

    pub(super) fn bridge(&self) -> impl Indices {
        BridgeIndices(self)
    }
}

/// Re-encodes one module's items with their new indices.
pub(super) trait Indices: Reencode<Error = Infallible> {}

impl<T: Reencode<Error = Infallible>> Indices for T {}

struct GuestIndices<'a>(&'a Layout);

impl Reencode for GuestIndices<'_> {
    type Error = Infallible;

    fn function_index(&mut self, index: u32) -> Result<u32> {
        Ok(self.0.guest_function(index))
    }
}

struct BridgeIndices<'a>(&'a Layout);

impl Reencode for BridgeIndices<'_> {
    type Error = Infallible;

    fn function_index(&mut self, index: u32) -> Result<u32> {
        Ok(self.0.bridge_function(index))
    }

    fn type_index(&mut self, index: u32) -> Result<u32> {
        Ok(self.0.bridge.types + index)
    }

    fn table_index(&mut self, index: u32) -> Result<u32> {
        Ok(self.0.bridge.tables + index)
    }

    fn memory_index(&mut self, index: u32) -> Result<u32> {
        Ok(self.0.bridge.memories + index)
    }

    fn tag_index(&mut self, index: u32) -> Result<u32> {
        Ok(self.0.bridge.tags + index)
    }

    fn global_index(&mut self, index: u32) -> Result<u32> {
        Ok(self.0.bridge.globals + index)
    }

    fn element_index(&mut self, index: u32) -> Result<u32> {
        Ok(self.0.bridge.elements + index)
    }

    fn data_index(&mut self, index: u32) -> Result<u32> {
        Ok(self.0.bridge.data + index)
    }
}
