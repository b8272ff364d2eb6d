//! All that can be worked out about a component before instantiating it.

use std::sync::Arc;

use wasmtime::bail;
use wasmtime::component::types::ComponentItem;
use wasmtime::component::{
    Component, ComponentExportIndex, ComponentNamedList, InstancePre, Lift, Linker, Lower,
};
use wasmtime::error::Context;
use witling_adapters::snapshot;

use super::bindings::{Reply, wit};
use super::imports::files::has_further_mounts;
use super::reflect::Functions;
use super::state::State;
use super::{Contract, Heap, Runners, Runtime, command};
use crate::engine::Weight;
use crate::policy::Grant;
use crate::storage::DirLock;

const DISPATCH: &str = "witling:tool/dispatch@0.1.0";
const CATALOG: &str = "witling:tool/catalog@0.1.0";

/// Linked code, and what its instances are given besides. Making one blocks.
pub(crate) struct Program {
    /// The name that a nested call's log messages carry.
    pub(crate) name: String,
    pub(super) pre: InstancePre<State>,
    pub(crate) exports: Exports,
    /// The function that tells a bridge its payload limit.
    pub(super) set_payload: Option<ComponentExportIndex>,
    pub(crate) weight: Weight,
    pub(super) uses_files: bool,
    /// The stored package whose assets are mounted at `/package`.
    pub(crate) assets: Option<Arc<DirLock>>,
    /// The stored package that is mounted whole, for Python's libraries to read their data.
    pub(crate) source: Option<Arc<DirLock>>,
    /// The bytecode of a realm, or of a Python package's own modules.
    pub(crate) script: Option<Arc<[u8]>>,
    /// The schemas that a realm's calls are held to.
    pub(crate) contract: Option<Contract>,
    /// What the built-in package `code` runs scripts with.
    pub(crate) runners: Option<Arc<Runners>>,
    /// The same module with no snapshot, if the snapshot has seen the usual mounts and environment.
    pub(crate) cold: Option<Box<Program>>,
}

/// How a program's tools are called.
pub(crate) enum Exports {
    /// The component exports `witling:tool`.
    Dispatch {
        call: ComponentExportIndex,
        tools: Option<ComponentExportIndex>,
    },
    /// The component does not export our interface, so each of its functions is a tool.
    Functions(Functions),
    /// The component is run as a command, by this function.
    Command(ComponentExportIndex),
}

impl Program {
    /// Links a package's component. Its source, `wasm`, is read for documentation. It `is_command`
    /// if it is to be run by `wasi:cli/run`.
    pub(crate) fn new(
        runtime: &Runtime,
        name: &str,
        component: &Component,
        wasm: &[u8],
        is_command: bool,
    ) -> wasmtime::Result<Self> {
        let pre = runtime
            .linker
            .instantiate_pre(component)
            .context("it imports what witling lacks, so compose it with a provider first")?;
        let weight = Weight::of(component)?;
        Self::with_tools(runtime, name, pre, weight, wasm, is_command)
    }

    /// Links an interpreter to the memory of one package. The interpreter imports files whether or
    /// not the package `uses_files`.
    pub(crate) fn on_heap(
        runtime: &Runtime,
        name: &str,
        engine: &Component,
        heap: &Heap,
        uses_files: bool,
    ) -> wasmtime::Result<Self> {
        let mut linker = runtime.linker.clone();
        linker.root().module(snapshot::HEAP, &heap.module)?;
        let pre = linker.instantiate_pre(engine)?;
        Ok(Program {
            uses_files,
            ..Self::with_tools(runtime, name, pre, heap.weight, &[], false)?
        })
    }

    fn with_tools(
        runtime: &Runtime,
        name: &str,
        pre: InstancePre<State>,
        weight: Weight,
        wasm: &[u8],
        is_command: bool,
    ) -> wasmtime::Result<Self> {
        let component = &pre.component().clone();
        let exports = if is_command {
            let run = export::<(), command::Ended>(&pre, command::INTERFACE, "run")?;
            Exports::Command(
                run.context("it cannot run as a cli: it does not export `wasi:cli/run`")?,
            )
        } else if let Some(call) =
            export::<(&str, &str), Reply<wit::Answer>>(&pre, DISPATCH, "call")?
        {
            let tools = export::<(), Reply<Vec<wit::Tool>>>(&pre, CATALOG, "tools")?;
            Exports::Dispatch { call, tools }
        } else {
            Exports::Functions(Functions::of(component, wasm))
        };
        if matches!(&exports, Exports::Functions(functions) if functions.is_empty()) {
            bail!("the component does not export `{DISPATCH}`, or any other function");
        }
        // Otherwise the first call would do this, on a thread of the runtime.
        component.initialize_copy_on_write_image()?;
        let type_ = component.component_type();
        let mut imports = type_.imports(runtime.engine());
        Ok(Program {
            name: name.into(),
            exports,
            set_payload: export::<(u32,), ()>(&pre, witling_adapters::LIMITS, "set-payload")?,
            uses_files: imports.any(|(name, _)| name.starts_with("wasi:filesystem/preopens@")),
            ..Self::without_tools(pre, weight)
        })
    }

    /// Links a component that helps to load a package, and offers no tools. `define` adds its own imports.
    pub(crate) fn helper(
        runtime: &Runtime,
        component: &Component,
        define: impl FnOnce(&mut Linker<State>) -> wasmtime::Result<()>,
    ) -> wasmtime::Result<Self> {
        let mut linker = runtime.linker.clone();
        define(&mut linker)?;
        Self::linked_by(&linker, component)
    }

    /// Links a helper that traps if it calls any import.
    pub(crate) fn sealed(component: &Component) -> wasmtime::Result<Self> {
        let mut linker = Linker::new(component.engine());
        linker.define_unknown_imports_as_traps(component)?;
        Self::linked_by(&linker, component)
    }

    fn linked_by(linker: &Linker<State>, component: &Component) -> wasmtime::Result<Self> {
        Ok(Self::without_tools(
            linker.instantiate_pre(component)?,
            Weight::of(component)?,
        ))
    }

    fn without_tools(pre: InstancePre<State>, weight: Weight) -> Self {
        Program {
            name: String::new(),
            weight,
            pre,
            exports: Exports::Functions(Functions::default()),
            set_payload: None,
            uses_files: false,
            assets: None,
            source: None,
            script: None,
            contract: None,
            runners: None,
            cold: None,
        }
    }

    /// The program for a call that has `grant`.
    pub(super) fn under(&self, grant: &Grant) -> &Self {
        let is_unusual = || has_further_mounts(grant) || !grant.variables().is_empty();
        self.cold
            .as_deref()
            .filter(|_| is_unusual())
            .unwrap_or(self)
    }

    pub(crate) fn component(&self) -> &Component {
        self.pre.component()
    }
}

/// Finds and checks a function, unless its whole interface is missing.
fn export<P, R>(
    pre: &InstancePre<State>,
    interface: &str,
    name: &str,
) -> wasmtime::Result<Option<ComponentExportIndex>>
where
    P: ComponentNamedList + Lower,
    R: ComponentNamedList + Lift,
{
    let component = pre.component();
    let Some(parent) = component.get_export_index(None, interface) else {
        return Ok(None);
    };
    let Some((ComponentItem::ComponentFunc(func), index)) =
        component.get_export(Some(&parent), name)
    else {
        bail!("its export `{interface}` has no function `{name}`");
    };
    func.typecheck::<P, R>(&pre.instance_type())
        .with_context(|| format!("`{name}` in its export `{interface}` has the wrong type"))?;
    Ok(Some(index))
}
