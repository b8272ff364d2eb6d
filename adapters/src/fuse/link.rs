//! Matches the guest with the bridge, by name and by type.
//!
//! The prebuilt bridge is the only statement of an ABI's imports and exports, so
//! what is checked here cannot drift from what runs.

use wasmparser::{Export, ExternalKind, FuncType, Import, TypeRef, ValType};
use witling_protocol::Size;

use crate::module::Module;

/// How many of a guest's faults one message lists.
const MAX_PROBLEMS: usize = 8;

/// A prebuilt bridge, with what it is told about this one guest.
pub(crate) struct Bridge<'a> {
    pub(crate) module: Module<'a>,
    /// Bytes that the bridge can read at run time. Each ABI gives them its own meaning.
    pub(crate) settings: &'a [u8],
    /// The payload limit, until the host sets another.
    pub(crate) payload: Size,
    /// Whether the caller is witling's own host, which checks arguments and makes one call.
    pub(crate) is_hosted: bool,
}

pub(crate) struct Links {
    /// The memory that the guest exports as `memory`.
    pub(super) memory: u32,
    /// For each of the guest's imports, the bridge's function that serves it.
    pub(super) targets: Vec<u32>,
    /// For each of the bridge's imports, who serves it.
    pub(super) providers: Vec<Provider>,
}

#[derive(Clone, Copy)]
pub(super) enum Provider {
    Host,
    Glue(Glue),
}

/// What a bridge can import from the fuser. Its `guest.rs` has their signatures.
#[derive(Clone, Copy)]
pub(super) enum Glue {
    /// Calls this function of the guest, if there is one.
    Enter(Option<u32>),
    /// Calls this function of the bridge, if there is one.
    CallBack(Option<u32>),
    IsHosted,
    AdaptedPayload,
    Pages,
    CopyIn,
    CopyOut,
    SetHalted,
    Halted,
    ResumePaused,
    Reset,
    SettingsLen,
    CopySettings,
}

impl Glue {
    fn named(name: &str) -> Self {
        match name {
            "is_hosted" => Glue::IsHosted,
            "adapted_payload" => Glue::AdaptedPayload,
            "pages" => Glue::Pages,
            "copy_in" => Glue::CopyIn,
            "copy_out" => Glue::CopyOut,
            "set_halted" => Glue::SetHalted,
            "resume_paused" => Glue::ResumePaused,
            "halted" => Glue::Halted,
            "reset" => Glue::Reset,
            "settings_len" => Glue::SettingsLen,
            "copy_settings" => Glue::CopySettings,
            _ => unreachable!("a prebuilt bridge imports the unknown glue `{name}`"),
        }
    }
}

/// On failure, says everything that is wrong with the guest.
pub(crate) fn link(guest: &Module<'_>, bridge: &Bridge<'_>) -> Result<Links, String> {
    let mut problems = Vec::new();
    let providers = (0..).zip(&bridge.module.imports);
    let providers = providers
        .map(|(index, import)| provider(guest, bridge, index, import))
        .filter_map(|provider| provider.map_err(|problem| problems.push(problem)).ok())
        .collect();
    let memory = memory(guest).map_err(|problem| problems.push(problem));
    let targets = guest
        .imports
        .iter()
        .map(|import| target(guest, import, &bridge.module))
        .filter_map(|target| target.map_err(|problem| problems.push(problem)).ok())
        .collect();

    match memory {
        Ok(memory) if problems.is_empty() => Ok(Links {
            memory,
            targets,
            providers,
        }),
        _ => {
            if problems.len() > MAX_PROBLEMS {
                let more = problems.split_off(MAX_PROBLEMS).len();
                problems.push(format!("and {more} more"));
            }
            Err(problems.join("; "))
        }
    }
}

/// The bridge's exports that are for the component's wrapper.
pub(super) fn host_exports<'a>(bridge: &'a Module<'a>) -> impl Iterator<Item = &'a Export<'a>> {
    bridge.exports.iter().filter(|export| is_for_host(export))
}

fn is_for_host(export: &Export<'_>) -> bool {
    matches!(export.name, "memory" | "cabi_realloc") || export.name.contains("witling:")
}

fn provider(
    guest: &Module<'_>,
    bridge: &Bridge<'_>,
    index: u32,
    import: &Import<'_>,
) -> Result<Provider, String> {
    let (name, expected) = (import.name, bridge.module.signature(index));
    let call_back_if = |is_wanted: bool| {
        let target = bridge.module.export(name).filter(|_| is_wanted);
        Glue::CallBack(target.map(|export| export.index))
    };
    let glue = match (import.module, guest.export(name)) {
        ("glue", _) if name == "start" => Glue::Enter(guest.start),
        ("glue", _) => Glue::named(name),
        ("if-guest-writes", _) => {
            call_back_if(guest.imports.iter().any(|import| import.name == "fd_write"))
        }
        ("if-hosted", _) => call_back_if(bridge.is_hosted),
        ("guest-optional", None) => Glue::Enter(None),
        ("guest", None) if name == "_start" => {
            return Err("it exports neither `_start` nor, as a reactor, `embabel_dispatch`".into());
        }
        ("guest", None) => return Err(format!("it does not export `{name}`")),
        ("guest" | "guest-optional", Some(export)) => {
            let found = (export.kind == ExternalKind::Func).then(|| guest.signature(export.index));
            check_type(&format!("its export `{name}`"), found, expected)?;
            Glue::Enter(Some(export.index))
        }
        _ => return Ok(Provider::Host),
    };
    Ok(Provider::Glue(glue))
}

fn memory(guest: &Module<'_>) -> Result<u32, String> {
    let export = guest
        .export("memory")
        .ok_or("it does not export `memory`")?;
    if export.kind != ExternalKind::Memory {
        return Err("its export `memory` is not a memory".into());
    }
    // An imported memory upsets this index, but is refused as an import.
    match guest.memories.get(export.index as usize) {
        Some(memory) if memory.memory64 => Err("its export `memory` is not 32-bit".into()),
        _ => Ok(export.index),
    }
}

fn target(guest: &Module<'_>, import: &Import<'_>, bridge: &Module<'_>) -> Result<u32, String> {
    let what = format!("its import `{}.{}`", import.module, import.name);
    let export = bridge
        .export(&format!("{}#{}", import.module, import.name))
        .filter(|export| !is_for_host(export))
        .ok_or_else(|| format!("{what} is not provided"))?;
    let found = match import.ty {
        TypeRef::Func(ty) => guest.signatures[ty as usize].as_ref(),
        _ => None,
    };
    check_type(&what, found, bridge.signature(export.index))?;
    Ok(export.index)
}

fn check_type(what: &str, found: Option<&FuncType>, expected: &FuncType) -> Result<(), String> {
    if found == Some(expected) {
        return Ok(());
    }
    let found = found.map_or("not a function".into(), describe);
    Err(format!(
        "{what} is {found}, and must be {}",
        describe(expected)
    ))
}

fn describe(signature: &FuncType) -> String {
    let list = |types: &[ValType]| {
        let names: Vec<_> = types.iter().map(ValType::to_string).collect();
        names.join(", ")
    };
    let (params, results) = (signature.params(), signature.results());
    format!("({}) -> ({})", list(params), list(results))
}
