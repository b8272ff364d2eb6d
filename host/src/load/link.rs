//! Joins a compiled component with the rest of its package.

use std::sync::Arc;

use tokio::sync::OnceCell;
use witling_adapters::Abi;

use super::compile::{self, Compiled};
use super::footprint::Footprint;
use super::prepare::Prepared;
use super::read::realm;
use crate::policy::Ceiling;
use crate::run::{Contract, Exports, Heap, Program, Runtime};
use crate::storage::{DirLock, Version};
use crate::types::{Error, Limits, Tool};
use crate::util::Shared;

/// The result of loading: a program, and what is known about its package.
pub(crate) struct Loaded {
    pub(crate) program: Program,
    pub(crate) version: Version,
    pub(crate) digest: String,
    pub(crate) manifest_digest: Option<String>,
    pub(crate) ceiling: Option<Arc<Ceiling>>,
    pub(crate) abi: Abi,
    pub(crate) description: Option<String>,
    pub(crate) warnings: Vec<String>,
    /// The package's copy in the state directory, which lasts as long as this does.
    pub(crate) stored: Option<Arc<DirLock>>,
    pub(super) tools: OnceCell<Arc<[Tool]>>,
    /// The limits under which the guest lists its tools.
    pub(super) limits: Limits,
    _compiled: Compiled,
    /// While this lasts, other packages with the same snapshot get the same heap.
    _heap: Option<Shared<Heap>>,
    _footprint: Arc<Footprint>,
}

impl Loaded {
    /// Links `compiled`. The package is stored if it has assets, or if it `must_store`. This
    /// blocks.
    pub(super) fn new(
        runtime: &Runtime,
        prepared: &Prepared,
        compiled: Compiled,
        must_store: bool,
    ) -> Result<Self, Error> {
        let source = &prepared.source;
        let (name, component) = (&prepared.name, &compiled.component);
        let program = match prepared.built() {
            Some(built) => built.link(runtime, name, component),
            None => Program::new(
                runtime,
                name,
                component,
                prepared.wasm(),
                prepared.is_command_component(),
            ),
        };
        let mut program = program.map_err(|error| source.error(error))?;
        if let Some(script) = prepared.script() {
            program.script = Some(script.bytecode.clone());
        }

        let tools = prepared.declared_tools();
        let contract = tools.as_deref().map(Contract::new).transpose();
        program.contract = contract.map_err(|error| source.error_in(realm::MANIFEST, error))?;

        let has_assets = prepared.layout.assets() > 0;
        let stored = (has_assets || must_store).then(|| prepared.store(&runtime.storage));
        let stored = stored.transpose()?;
        program.assets = stored.clone().filter(|_| has_assets);

        let mut warnings: Vec<_> = compiled
            .warnings
            .iter()
            .map(|warning| format!("{source} {warning}"))
            .collect();
        if let Exports::Functions(functions) = &program.exports {
            warnings.extend(functions.omissions());
        }
        warnings.extend(prepared.warnings());
        Ok(Loaded {
            program,
            version: prepared.version(),
            digest: prepared.digest(),
            manifest_digest: prepared.pulled.manifest_digest.clone(),
            ceiling: prepared.ceiling.clone(),
            abi: prepared.abi(),
            description: prepared.layout.description().map(String::from),
            warnings,
            stored,
            tools: OnceCell::new_with(tools.map(Arc::from)),
            limits: source.limits,
            _compiled: compiled,
            _heap: prepared.built().map(|built| built.heap.clone()),
            _footprint: source.footprint(),
        })
    }

    pub(crate) fn is_preinitialised(&self) -> bool {
        matches!(
            self.abi,
            Abi::Reactor | Abi::Command | Abi::CommandVerb | Abi::Subako
        ) && compile::is_snapshot(self.program.component())
    }
}
