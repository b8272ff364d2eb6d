//! The third stage, which turns a package's payload into something that a component can run.
//!
//! Each kind of payload has a file. `wasm` finds a module's ABI, after turning text into binary.
//! `javascript` and `python` make a source package into what is `built`, and `realm` builds a realm's
//! handlers into bytecode. Those three use the guests in `engines`.

mod built;
mod engines;
mod javascript;
mod python;
mod realm;
pub(super) mod wasm;

use std::collections::HashSet;
use std::sync::Arc;

use witling_adapters::Abi;
use witling_protocol::bundle;

use super::Source;
use super::compile::{Compiler, Module, Recipe};
use super::locate::remote::Pulled;
use super::read::realm::{DEPENDENCIES, MANIFEST, Manifest, Realm, any_object};
use super::read::{Contents, Layout, Payload};
use crate::policy::Ceiling;
use crate::storage::{DirLock, Storage, Version, VersionRecord};
use crate::types::{Error, Schedule, Tool};
use built::Built;
use engines::BuildContext;
pub(super) use engines::Engines;
pub(super) use python::{is_set_up as has_python, set_up as set_up_python};
use realm::Script;

/// A package that is ready to be compiled.
pub(crate) struct Prepared {
    pub(super) source: Source,
    pub(super) name: String,
    /// The hash that identifies this version. Text has the hash of its binary.
    pub(super) sha256: String,
    pub(super) layout: Layout,
    pub(super) code: Code,
    pub(super) ceiling: Option<Arc<Ceiling>>,
    pub(super) pulled: Pulled,
}

/// What runs when the package is called.
pub(super) enum Code {
    Wasm(Module),
    /// A realm's bytecode.
    Script(Script),
    /// A source package's snapshot.
    Source(Arc<Built>),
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
        mut layout,
        payload,
        pulled,
    } = contents;
    let ceiling = layout
        .ceiling()
        .map_err(|rule| source.error_in(&format!("{}: needs", bundle::MANIFEST), rule))?;
    let cx = BuildContext {
        compiler,
        engines,
        source: &source,
    };
    if let (Payload::JavaScript(_) | Payload::Python, Some(abi)) =
        (&payload, source.abi.filter(|abi| *abi != Abi::Script))
    {
        return Err(source.refuse(format!("it is source, and cannot run as a {abi}")));
    }
    let code = match payload {
        Payload::Wasm(bytes) => {
            let module = wasm::prepare(&compiler.workers, &source, &name, &layout, bytes, &sha256);
            let module = module.await?;
            if let Layout::Bare = layout {
                sha256.clone_from(&module.sha256);
            }
            Code::Wasm(module)
        }
        Payload::Handlers(files) => {
            let realm = layout.realm().expect("only a realm has handlers");
            Code::Script(realm::prepare(cx, realm, &sha256, files).await?)
        }
        Payload::JavaScript(project) => {
            let Layout::Bundle(bundle) = layout else {
                unreachable!("only a bundle has a project");
            };
            let (built, bundle, sealed_sha256) = javascript::prepare(cx, bundle, *project).await?;
            layout = Layout::Bundle(bundle);
            sha256 = sealed_sha256;
            Code::Source(built.into())
        }
        Payload::Python => {
            let Layout::Bundle(bundle) = layout else {
                unreachable!("only a bundle has Python");
            };
            let (built, bundle) = python::prepare(cx, bundle, &sha256).await?;
            layout = Layout::Bundle(bundle);
            Code::Source(built.into())
        }
    };
    Ok(Prepared {
        source,
        name,
        sha256,
        layout,
        code,
        ceiling: ceiling.map(Arc::new),
        pulled,
    })
}

impl Prepared {
    pub(super) fn recipe(&self) -> Recipe {
        match &self.code {
            Code::Wasm(module) => Recipe::Module(module.clone()),
            Code::Script(_) => engines::QUICKJS,
            Code::Source(built) => built.recipe(),
        }
    }

    pub(super) fn abi(&self) -> Abi {
        match &self.code {
            Code::Wasm(module) => module.abi,
            Code::Script(_) | Code::Source(_) => Abi::Script,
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
            Code::Script(_) | Code::Source(_) => &[],
        }
    }

    pub(super) fn is_command_component(&self) -> bool {
        matches!(&self.code, Code::Wasm(module) if module.is_command_component)
    }

    pub(super) fn script(&self) -> Option<&Script> {
        match &self.code {
            Code::Wasm(_) | Code::Source(_) => None,
            Code::Script(script) => Some(script),
        }
    }

    pub(super) fn built(&self) -> Option<&Built> {
        match &self.code {
            Code::Wasm(_) | Code::Script(_) => None,
            Code::Source(built) => Some(built),
        }
    }

    fn manifest(&self) -> Option<&Manifest> {
        self.layout.realm()?.manifest.as_ref()
    }

    /// The package's tools, unless only running the package can tell.
    pub(super) fn declared_tools(&self) -> Option<Vec<Tool>> {
        let unlisted = |name| Tool::new(name, "", any_object());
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

    /// Names the types that have no schema, and the parts of a realm that are not used.
    pub(super) fn warnings(&self) -> Vec<String> {
        let mut warnings = [self.pulled.warnings.clone(), self.unhandled_tools()].concat();
        warnings.extend(
            self.built()
                .into_iter()
                .flat_map(|built| built.warnings.clone()),
        );
        if self
            .layout
            .realm()
            .is_some_and(|realm| realm.has_dependencies)
        {
            warnings.push(format!(
                "{}/ is not supported, and nothing in it is loaded; a realm reaches other \
                 packages through the gateway",
                DEPENDENCIES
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
                MANIFEST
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

    /// The package as a `.tar.gz`. This blocks.
    pub(super) fn pack(&self) -> Result<Vec<u8>, Error> {
        match &self.layout {
            Layout::Bundle(bundle::Bundle { files, .. }) | Layout::Realm(Realm { files, .. }) => {
                bundle::pack(files).map_err(|error| self.source.error(error))
            }
            Layout::Bare => unreachable!("a bare module is never packed"),
        }
    }

    /// Copies the package to the state directory, where it cannot change under a call. This
    /// blocks.
    pub(super) fn store(&self, storage: &Storage) -> Result<Arc<DirLock>, Error> {
        if let Some(stored) = self.built().and_then(|built| built.stored.clone()) {
            return Ok(stored);
        }
        match &self.layout {
            Layout::Bare => {
                let stored = storage.store(&self.sha256, &[(bundle::MODULE, self.wasm())]);
                stored.map_err(|cause| storage.error(cause))
            }
            Layout::Bundle(bundle::Bundle { files, .. }) | Layout::Realm(Realm { files, .. }) => {
                store(storage, &self.sha256, files)
            }
        }
        .map(Arc::new)
    }
}

fn store(storage: &Storage, sha256: &str, files: &bundle::Files) -> Result<DirLock, Error> {
    let files = Vec::from_iter(files.iter().map(|(path, bytes)| (&**path, &**bytes)));
    storage
        .store(sha256, &files)
        .map_err(|cause| storage.error(cause))
}
