//! Carries the guest's function names over, for backtraces.

use std::collections::BTreeMap;

use wasm_encoder::{NameMap, NameSection};
use wasmparser::{KnownCustom, Name};

use super::layout::Layout;
use super::pause::Pausing;
use crate::module::Module;

/// The bridge's functions stay nameless, so that the named frames of a backtrace
/// are exactly the guest's.
pub(super) fn section(
    guest: &Module<'_>,
    layout: &Layout,
    pausing: Option<&Pausing<'_>>,
) -> NameSection {
    let mut names = BTreeMap::new();
    for section in &guest.custom {
        let KnownCustom::Name(subsections) = section.as_known() else {
            continue;
        };
        // A module is valid whatever its custom sections hold, so damage to this
        // one costs only the names that follow it.
        for subsection in subsections.into_iter().map_while(Result::ok) {
            if let Name::Function(map) = subsection {
                let namings = map.into_iter().map_while(Result::ok);
                names.extend(namings.map(|naming| (naming.index, naming.name)));
            }
        }
    }

    let mut map = NameMap::new();
    for (&index, name) in names.range(..guest.functions.len() as u32) {
        map.append(layout.guest_function(index), name);
    }
    for (index, original) in pausing
        .iter()
        .flat_map(|pausing| pausing.continuations(layout))
    {
        if let Some(name) = names.get(&original) {
            map.append(index, name);
        }
    }
    let mut section = NameSection::new();
    section.functions(&map);
    section
}
