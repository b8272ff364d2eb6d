//! All that can be worked out about a component before instantiating it.

use wasmtime::bail;
use wasmtime::component::types::ComponentItem;
use wasmtime::component::{
    Component, ComponentExportIndex, ComponentNamedList, InstancePre, Lift, Linker, Lower,
};
use wasmtime::error::Context;

use super::{Reply, State, wit};
use crate::reflect::Functions;

const DISPATCH: &str = "witling:tool/dispatch@0.1.0";
const CATALOG: &str = "witling:tool/catalog@0.1.0";

pub(crate) struct Linked {
    pub(super) pre: InstancePre<State>,
    pub(crate) exports: Exports,
    pub(crate) uses_files: bool,
}

pub(crate) enum Exports {
    Dispatch {
        call: ComponentExportIndex,
        tools: Option<ComponentExportIndex>,
    },
    /// It does not export our interface, so each of its functions is a tool.
    Functions(Functions),
}

impl Linked {
    pub(crate) fn new(
        linker: &Linker<State>,
        component: &Component,
        wasm: &[u8],
    ) -> wasmtime::Result<Self> {
        let pre = linker
            .instantiate_pre(component)
            .context("it imports what witling lacks, so compose it with a provider first")?;
        let exports = match export::<(&str, &str), Reply<wit::Answer>>(&pre, DISPATCH, "call")? {
            Some(call) => Exports::Dispatch {
                call,
                tools: export::<(), Reply<Vec<wit::Tool>>>(&pre, CATALOG, "tools")?,
            },
            None => Exports::Functions(Functions::of(component, wasm)),
        };
        if matches!(&exports, Exports::Functions(functions) if functions.is_empty()) {
            bail!("the component does not export `{DISPATCH}`, or any other function");
        }
        // Otherwise the first call would do this, on a thread of the runtime.
        component.initialize_copy_on_write_image()?;
        let type_ = component.component_type();
        let mut imports = type_.imports(linker.engine());
        Ok(Linked {
            uses_files: imports.any(|(name, _)| name.starts_with("wasi:filesystem/preopens@")),
            pre,
            exports,
        })
    }

    /// For a component that helps to load a package, and offers no tools.
    pub(crate) fn helper(linker: &Linker<State>, component: &Component) -> wasmtime::Result<Self> {
        Ok(Linked {
            pre: linker.instantiate_pre(component)?,
            exports: Exports::Functions(Functions::default()),
            uses_files: false,
        })
    }

    /// A helper that traps if it calls any import.
    pub(crate) fn sealed(component: &Component) -> wasmtime::Result<Self> {
        let mut linker = Linker::new(component.engine());
        linker.define_unknown_imports_as_traps(component)?;
        Self::helper(&linker, component)
    }

    pub(crate) fn component(&self) -> &Component {
        self.pre.component()
    }

    pub(crate) fn has_dispatch(&self) -> bool {
        matches!(self.exports, Exports::Dispatch { .. })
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
