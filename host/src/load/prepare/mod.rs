//! The third stage, which turns a package's payload into something that a component can run.
//!
//! Each kind of payload has a file. `wasm` finds a module's ABI, after turning text into binary.
//! `javascript` builds a realm's source into bytecode, for an engine that all realms share.

mod javascript;
pub(super) mod wasm;

use std::collections::HashSet;

use witling_adapters::Abi;
use witling_protocol::bundle;

use super::Source;
use super::compile::{Compiler, Module, Recipe};
use super::read::realm::{self, Manifest};
use super::read::{Contents, Layout, Payload};
use crate::storage::{DirLock, Storage, Version, VersionRecord};
use crate::types::{Error, Schedule, Tool};
pub(super) use javascript::Engines;
use javascript::Script;

/// A package that is ready to be compiled.
pub(crate) struct Prepared {
    pub(super) source: Source,
    pub(super) name: String,
    /// The hash that identifies this version. Text has the hash of its binary.
    pub(super) sha256: String,
    pub(super) layout: Layout,
    pub(super) code: Code,
}

/// What runs when the package is called.
pub(super) enum Code {
    Wasm(Module),
    /// Bytecode for QuickJS.
    Script(Script),
}

pub(super) async fn prepare(
    compiler: &Compiler,
    engines: &Engines,
    source: Source,
    contents: Contents,
) -> Result<Prepared, Error> {
    let Contents {
        name,
        mut sha256,
        layout,
        payload,
    } = contents;
    let code = match payload {
        Payload::Wasm(bytes) => {
            let module = wasm::prepare(&compiler.workers, &source, &name, &layout, bytes, &sha256);
            let module = module.await?;
            if let Layout::Bare = layout {
                sha256.clone_from(&module.sha256);
            }
            Code::Wasm(module)
        }
        Payload::JavaScript(files) => {
            let realm = layout.realm().expect("only a realm has JavaScript");
            Code::Script(
                javascript::prepare(compiler, engines, &source, realm, &sha256, files).await?,
            )
        }
    };
    Ok(Prepared {
        source,
        name,
        sha256,
        layout,
        code,
    })
}

impl Prepared {
    pub(super) fn recipe(&self) -> Recipe {
        match &self.code {
            Code::Wasm(module) => Recipe::Module(module.clone()),
            Code::Script(_) => javascript::QUICKJS,
        }
    }

    pub(super) fn abi(&self) -> Abi {
        match &self.code {
            Code::Wasm(module) => module.abi,
            Code::Script(_) => Abi::Script,
        }
    }

    pub(super) fn digest(&self) -> String {
        format!("sha256:{}", self.sha256)
    }

    pub(super) fn version(&self) -> Version {
        Version(VersionRecord {
            name: self.name.clone(),
            sha256: self.sha256.clone(),
            abi: self.abi().name().into(),
            preinit: self.source.preinit,
        })
    }

    /// The package's own WebAssembly, which is empty if it has none.
    pub(super) fn wasm(&self) -> &[u8] {
        match &self.code {
            Code::Wasm(module) => &module.wasm,
            Code::Script(_) => &[],
        }
    }

    pub(super) fn is_command_component(&self) -> bool {
        matches!(&self.code, Code::Wasm(module) if module.is_command_component)
    }

    pub(super) fn script(&self) -> Option<&Script> {
        match &self.code {
            Code::Wasm(_) => None,
            Code::Script(script) => Some(script),
        }
    }

    fn manifest(&self) -> Option<&Manifest> {
        self.layout.realm()?.manifest.as_ref()
    }

    /// The package's tools, unless only running the package can tell.
    pub(super) fn declared_tools(&self) -> Option<Vec<Tool>> {
        let unlisted = |name| Tool::new(name, "", realm::any_object());
        match (self.manifest(), self.script()) {
            (None, None) => None,
            (Some(manifest), None) => Some(manifest.tools.clone()),
            (None, Some(script)) => Some(script.tools.iter().map(unlisted).collect()),
            (Some(manifest), Some(script)) => {
                let handled: HashSet<_> = script.tools.iter().collect();
                let tools = manifest
                    .tools
                    .iter()
                    .filter(|tool| handled.contains(&tool.name));
                Some(tools.cloned().collect())
            }
        }
    }

    /// Names the parts of a realm that are not used.
    pub(super) fn warnings(&self) -> Vec<String> {
        let mut warnings = self.unhandled_tools();
        if self
            .layout
            .realm()
            .is_some_and(|realm| realm.has_dependencies)
        {
            warnings.push(format!(
                "{}/ is not supported, and nothing in it is loaded; a realm reaches other \
                 packages through the gateway",
                realm::DEPENDENCIES
            ));
        }
        warnings
    }

    fn unhandled_tools(&self) -> Vec<String> {
        let Some((manifest, script)) = self.manifest().zip(self.script()) else {
            return Vec::new();
        };
        let handled: HashSet<_> = script.tools.iter().collect();
        let unhandled = manifest
            .tools
            .iter()
            .filter(|tool| !handled.contains(&tool.name));
        let warning = |Tool { name, .. }: &Tool| {
            format!(
                "{name} is not offered as a tool: it is in {}, but has no handler",
                realm::MANIFEST
            )
        };
        unhandled.map(warning).collect()
    }

    /// The manifest's schedules, and those of the source that the manifest does not repeat.
    pub(super) fn schedules(&self) -> Vec<Schedule> {
        let listed = self
            .manifest()
            .map_or(&[][..], |manifest| &manifest.schedules);
        let mut seen = HashSet::<(&str, &String)>::new();
        for Schedule { name, cron } in listed {
            // The source may leave out the namespace.
            let short_name = name.rsplit('.').next().unwrap_or(name);
            seen.extend([(&**name, cron), (short_name, cron)]);
        }
        let defined = self
            .script()
            .into_iter()
            .flat_map(|script| &script.schedules);
        let defined = defined.filter(|schedule| seen.insert((&schedule.name, &schedule.cron)));
        listed.iter().chain(defined).cloned().collect()
    }

    /// Copies the package to the state directory, where it cannot change under a call. This
    /// blocks.
    pub(super) fn store(&self, storage: &Storage) -> Result<DirLock, Error> {
        let files = match &self.layout {
            Layout::Bare => vec![(bundle::MODULE, self.wasm())],
            Layout::Bundle(bundle::Bundle { files, .. })
            | Layout::Realm(realm::Realm { files, .. }) => files
                .iter()
                .map(|(path, bytes)| (&**path, &**bytes))
                .collect(),
        };
        storage
            .store(&self.sha256, &files)
            .map_err(|cause| storage.error(cause))
    }
}
