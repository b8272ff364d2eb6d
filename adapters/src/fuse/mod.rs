//! Joins a guest and a bridge into one core module.
//!
//! Each keeps its own memory, and the bridge reaches the guest's only through
//! generated copy functions. So nothing is allocated behind the guest's back,
//! which would corrupt any runtime that takes all of its memory for its heap.
//!
//! In every index space the guest comes first, then the bridge, then what we
//! generate. The exception is functions, where imports have to lead:
//!
//! ```text
//! the bridge's imports from the host
//! a thunk for each of the guest's imports
//! the guest's functions
//! the bridge's functions, with glue for its other imports
//! helpers for resetting
//! ```
//!
//! The guest's code therefore keeps every index except those of functions, which
//! all move by the same amount, and is mostly copied byte for byte.
//!
//! The stages are:
//!
//! - [`link`] matches imports with exports in both directions, and is the only
//!   one that can find fault with a valid guest.
//! - [`prune`] finds the parts of the bridge that this guest can reach. The rest
//!   is left out, so a component imports only what its guest might use.
//! - [`layout`] gives everything its new index.
//! - [`body`], [`data`], [`glue`] and [`reset`] produce the pieces, and [`fuse`]
//!   writes them out.
//!
//! # Stopping the guest
//!
//! A trap would take the bridge and its answer with it, so `proc_exit` has to
//! unwind. The bridge sets a flag and returns; the thunk sees the flag and throws
//! a tag that the guest cannot name; the glue around the entry point catches it.
//! No bridge frame is ever unwound, and [`body`] makes the guest's own
//! `catch_all` handlers pass the tag on.

mod body;
mod data;
mod glue;
mod layout;
mod link;
mod names;
mod prune;
mod reset;
mod reset_tables;

use wasm_encoder::reencode::Reencode;
use wasm_encoder::{
    CodeSection, ConstExpr, DataCountSection, DataSection, ElementSection, Elements, ExportSection,
    FunctionSection, GlobalSection, GlobalType, ImportSection, MemorySection, TableSection,
    TagKind, TagSection, TagType, TypeSection, ValType,
};

use crate::Mode;
use crate::module::Module;
use body::Rewriter;
use data::Segment;
use layout::Layout;
pub(crate) use link::link;
use link::{Links, Provider};
use reset::Reset;

type Result<T = ()> = std::result::Result<T, wasm_encoder::reencode::Error>;

pub(crate) struct Bridge<'a> {
    pub(crate) module: Module<'a>,
    /// Bytes that the bridge can read at run time, about this one guest.
    pub(crate) settings: &'a [u8],
}

pub(crate) fn fuse(
    guest: &Module<'_>,
    bridge: &Bridge<'_>,
    links: &Links,
    mode: Mode,
) -> Result<Vec<u8>> {
    let segments = data::segments(guest)?;
    let reachable = prune::reachable(&bridge.module, links)?;
    let layout = Layout::new(guest, segments.len(), &bridge.module, links, &reachable);
    let reset = match mode {
        Mode::Reusable => Reset::plan(guest, &segments, &layout)?,
        Mode::OneCall | Mode::Hosted { .. } => None,
    };
    let fuser = Fuser {
        guest,
        segments: &segments,
        bridge,
        links,
        layout: &layout,
        reset: reset.as_ref(),
        is_hosted: matches!(mode, Mode::Hosted { .. }),
    };

    let mut sections = Sections::default();
    sections.add_items(guest, &mut layout.guest())?;
    sections.add_items(&bridge.module, &mut layout.bridge())?;
    fuser.add_halting(&mut sections);
    fuser.add_guest_code(&mut sections)?;
    fuser.add_bridge_code(&mut sections)?;
    fuser.add_data(&mut sections)?;
    if let Some(reset) = &reset {
        reset.add_helpers(&mut sections)?;
    }

    let mut module = sections.finish();
    // These tell wit-component what the bridge imports and exports. A guest's
    // own custom sections could say otherwise, and are dropped.
    for section in &bridge.module.custom {
        if section.name().starts_with("component-type") {
            module.section(&layout.bridge().custom_section(section.clone())?);
        }
    }
    module.section(&names::section(guest, &layout));
    Ok(module.finish())
}

/// All that is settled before anything is written.
struct Fuser<'a> {
    guest: &'a Module<'a>,
    segments: &'a [Segment<'a>],
    bridge: &'a Bridge<'a>,
    links: &'a Links,
    layout: &'a Layout,
    reset: Option<&'a Reset<'a>>,
    is_hosted: bool,
}

impl Fuser<'_> {
    fn add_halting(&self, sections: &mut Sections) {
        let func_type_idx = sections.add_type([], []);
        sections.tags.tag(TagType { kind: TagKind::Exception, func_type_idx });
        sections.add_variable(0);
    }

    fn add_guest_code(&self, sections: &mut Sections) -> Result {
        let mut rewriter = Rewriter::new(self.layout, self.reset);
        for (index, &ty) in (0..).zip(&self.guest.functions) {
            sections.functions.function(ty);
            let signature = self.guest.signature(index);
            let function = match self.guest.body(index) {
                Some(body) => rewriter.rewrite(body, signature, sections)?,
                None => self.thunk(index),
            };
            sections.code.function(&function);
        }
        // The guest's exports are gone, and `ref.func` may have relied on them.
        let referenced = rewriter.into_referenced();
        sections.elements.declared(Elements::Functions(referenced.into()));
        Ok(())
    }

    fn add_bridge_code(&self, sections: &mut Sections) -> Result {
        let module = &self.bridge.module;
        let mut indices = self.layout.bridge();
        for (index, &ty) in (0..).zip(&module.functions) {
            if !self.layout.keeps(index) {
                continue;
            }
            match (module.body(index), self.links.providers.get(index as usize)) {
                (Some(body), _) => indices.parse_function_body(&mut sections.code, body.clone())?,
                (None, Some(&Provider::Glue(glue))) => {
                    sections.code.function(&self.glue(glue, index)?);
                }
                (None, _) => {
                    indices.parse_import(&mut sections.imports, module.imports[index as usize])?;
                    continue;
                }
            }
            sections.functions.function(indices.type_index(ty)?);
        }
        for export in link::host_exports(module) {
            // An instance that is about to be dropped need not free its answer.
            if !(self.is_hosted && export.name.starts_with("cabi_post_")) {
                indices.parse_export(&mut sections.exports, *export)?;
            }
        }
        Ok(())
    }

    fn add_data(&self, sections: &mut Sections) -> Result {
        for segment in self.segments {
            segment.add_to(&mut sections.data, &mut self.layout.guest())?;
        }
        for segment in &self.bridge.module.data {
            self.layout.bridge().parse_data(&mut sections.data, segment.clone())?;
        }
        sections.data.passive(self.bridge.settings.iter().copied());
        Ok(())
    }
}

#[derive(Default)]
struct Sections {
    types: TypeSection,
    /// `types.len()` counts a recursion group as one.
    type_count: u32,
    imports: ImportSection,
    functions: FunctionSection,
    tables: TableSection,
    memories: MemorySection,
    tags: TagSection,
    globals: GlobalSection,
    exports: ExportSection,
    elements: ElementSection,
    code: CodeSection,
    data: DataSection,
}

impl Sections {
    /// Adds the parts of `module` that need nothing but new indices.
    fn add_items(&mut self, module: &Module<'_>, indices: &mut impl layout::Indices) -> Result {
        for group in &module.type_groups {
            indices.parse_recursive_type_group(self.types.ty(), group.clone())?;
        }
        self.type_count += module.signatures.len() as u32;
        for table in &module.tables {
            indices.parse_table(&mut self.tables, table.clone())?;
        }
        for &memory in &module.memories {
            self.memories.memory(indices.memory_type(memory)?);
        }
        for &tag in &module.tags {
            self.tags.tag(indices.tag_type(tag)?);
        }
        for global in &module.globals {
            indices.parse_global(&mut self.globals, global.clone())?;
        }
        for element in &module.elements {
            indices.parse_element(&mut self.elements, element.clone())?;
        }
        Ok(())
    }

    fn add_type(
        &mut self,
        params: impl Into<Vec<ValType>>,
        results: impl Into<Vec<ValType>>,
    ) -> u32 {
        self.types.ty().function(params.into(), results.into());
        self.type_count += 1;
        self.type_count - 1
    }

    /// Adds a mutable `i32` global.
    fn add_variable(&mut self, value: i32) {
        let ty = GlobalType { val_type: ValType::I32, mutable: true, shared: false };
        self.globals.global(ty, &ConstExpr::i32_const(value));
    }

    fn finish(self) -> wasm_encoder::Module {
        let count = self.data.len();
        let mut module = wasm_encoder::Module::new();
        module
            .section(&self.types)
            .section(&self.imports)
            .section(&self.functions)
            .section(&self.tables)
            .section(&self.memories)
            .section(&self.tags)
            .section(&self.globals)
            .section(&self.exports)
            .section(&self.elements)
            .section(&DataCountSection { count })
            .section(&self.code)
            .section(&self.data);
        module
    }
}
