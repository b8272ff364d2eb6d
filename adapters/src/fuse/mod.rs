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
//! helpers for resetting, or for going on from a pause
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
//!   writes them out. [`pause`] adds what a command's snapshot needs.
//!
//! # Stopping the guest
//!
//! A trap would take the bridge and its answer with it, so `proc_exit` has to
//! unwind. The bridge sets a flag and returns; the thunk sees the flag and throws
//! a tag that the guest cannot name; the glue around the entry point catches it.
//! No bridge frame is ever unwound, and [`body`] makes the guest's own
//! `catch_all` handlers pass the tag on.
//!
//! In witling's own host the bridge ends the call itself, so a thunk has nothing to throw.

mod body;
mod data;
mod glue;
mod layout;
mod link;
mod names;
mod pause;
mod prune;
mod reset;
mod sections;

use wasm_encoder::reencode::Reencode;
use wasm_encoder::{Elements, Function, TagKind, TagType};

use crate::Mode;
use crate::module::Module;
use body::Rewriter;
use data::Segment;
use glue::GlueWriter;
use layout::Layout;
pub(crate) use link::{Bridge, link};
use link::{Links, Provider};
pub(crate) use pause::Pausing;
use reset::Reset;
use sections::Sections;

type Result<T = ()> = std::result::Result<T, wasm_encoder::reencode::Error>;

pub(crate) fn fuse(
    guest: &Module<'_>,
    bridge: &Bridge<'_>,
    links: &Links,
    mode: Mode,
    pausing: Option<&Pausing<'_>>,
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
        glue: GlueWriter {
            guest,
            bridge,
            links,
            layout: &layout,
            reset: reset.as_ref(),
            is_resumed: pausing.is_some_and(Pausing::is_resumed),
        },
        pausing,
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

    if let Some(pausing) = pausing {
        pausing.add_continuations(&layout, &mut sections)?;
    }

    let mut module = sections.finish();
    // These tell wit-component what the bridge imports and exports. A guest's
    // own custom sections could say otherwise, and are dropped.
    for section in &bridge.module.custom {
        if section.name().starts_with("component-type") {
            module.section(&layout.bridge().custom_section(section.clone())?);
        }
    }
    module.section(&names::section(guest, &layout, pausing));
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
    glue: GlueWriter<'a>,
    pausing: Option<&'a Pausing<'a>>,
}

impl Fuser<'_> {
    fn add_halting(&self, sections: &mut Sections) {
        let func_type_idx = sections.add_type([], []);
        sections.tags.tag(TagType {
            kind: TagKind::Exception,
            func_type_idx,
        });
        sections.add_variable(0);
    }

    fn add_guest_code(&self, sections: &mut Sections) -> Result {
        let mut rewriter = Rewriter::new(self.layout, self.reset);
        let unwinder = self
            .pausing
            .and_then(|pausing| pausing.unwinder(&self.bridge.module, self.layout));
        for (index, &ty) in (0..).zip(&self.guest.functions) {
            sections.functions.function(ty);
            let signature = self.guest.signature(index);
            let function = match (self.guest.body(index), &unwinder) {
                (Some(body), None) => rewriter.rewrite(body, signature, sections)?,
                (Some(body), Some(unwinder)) => {
                    // The rewriter still has to find the functions that are referred to.
                    rewriter.rewrite(body, signature, sections)?;
                    unwinder.function(index, sections)?
                }
                (None, None) => self.glue.thunk(index, Function::new([])),
                (None, Some(unwinder)) => self.glue.thunk(index, unwinder.start_of_thunk(index)),
            };
            sections.code.function(&function);
        }
        // The guest's exports are gone, and `ref.func` may have relied on them.
        let referenced = rewriter.into_referenced();
        sections
            .elements
            .declared(Elements::Functions(referenced.into()));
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
                    sections.code.function(&self.glue.glue(glue, index)?);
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
            if !(self.bridge.is_hosted && export.name.starts_with("cabi_post_")) {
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
            self.layout
                .bridge()
                .parse_data(&mut sections.data, segment.clone())?;
        }
        sections.data.passive(self.bridge.settings.iter().copied());
        Ok(())
    }
}
