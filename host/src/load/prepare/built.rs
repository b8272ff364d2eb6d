//! A source package once it is built, and the steps that all languages take to get there.

use std::sync::Arc;
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;
use wasmtime::component::{Component, ComponentExportIndex};
use witling_adapters::snapshot::Snapshot;
use witling_adapters::{javascript, python};
use witling_protocol::Size;

use super::engines::{BuildContext, JAVASCRIPT, failed};
use super::python::Interpreter;
use crate::engine::Weight;
use crate::load::compile::Recipe;
use crate::run::{Heap, Instance, Program, Runtime};
use crate::storage::DirLock;
use crate::types::{Error, Limits};
use crate::util::{Shared, unblock, unblock_with};

/// The time for each step of a build. The code of the package itself has only the usual time for loading.
pub(super) const BUILD_TIMEOUT: Duration = Duration::from_secs(60);
/// The host holds a snapshot, as a heap, for as long as the package is loaded.
const MAX_SNAPSHOT: Size = Size::mib(250);

pub(crate) struct Built {
    pub(super) language: Language,
    pub(super) saved: Shared<Saved>,
    pub(crate) heap: Shared<Heap>,
    /// The interpreters import everything, so only the source tells what a package uses.
    pub(crate) uses_files: bool,
    pub(crate) uses_gateway: bool,
    pub(crate) uses_network: bool,
    pub(super) warnings: Vec<String>,
    /// The package's copy in the state directory, if its calls read that.
    pub(super) stored: Option<Arc<DirLock>>,
}

/// A snapshot, and what came of taking it.
pub(super) struct Saved {
    /// This covers all that decides the snapshot.
    key: String,
    pub(super) snapshot: Snapshot,
    pub(super) warnings: Vec<String>,
}

pub(super) enum Language {
    JavaScript,
    /// The snapshot has only the libraries, and `program` has the package's own modules.
    Python {
        interpreter: Arc<Interpreter>,
        program: Arc<[u8]>,
    },
}

impl Built {
    pub(super) fn recipe(&self) -> Recipe {
        match &self.language {
            Language::JavaScript => JAVASCRIPT,
            Language::Python { interpreter, .. } => interpreter.recipe(),
        }
    }

    /// Joins the interpreter's compiled `engine` with the package. This blocks.
    pub(crate) fn link(
        &self,
        runtime: &Runtime,
        name: &str,
        engine: &Component,
    ) -> wasmtime::Result<Program> {
        let mut linked = Program::on_heap(runtime, name, engine, &self.heap, self.uses_files)?;
        if let Language::Python { program, .. } = &self.language {
            linked.script = Some(program.clone());
            linked.source.clone_from(&self.stored);
        }
        Ok(linked)
    }

    /// The package as a component that needs no witling. This blocks.
    pub(crate) fn standalone(&self) -> Result<Vec<u8>, witling_adapters::Error> {
        match &self.language {
            Language::JavaScript => javascript::standalone(&self.saved.snapshot),
            Language::Python {
                interpreter,
                program,
            } => python::standalone(&interpreter.read()?, &self.saved.snapshot, program),
        }
    }
}

impl BuildContext<'_> {
    /// The limits of a guest that does a step of the build.
    pub(super) fn limits(self) -> Limits {
        Limits {
            timeout: BUILD_TIMEOUT,
            ..self.source.limits
        }
    }

    /// Gives what the cache has under `name`. The last part of that says what kind of thing it is.
    pub(super) async fn recall<T: DeserializeOwned + Send + 'static>(
        self,
        name: &[&str],
    ) -> Option<(Vec<u8>, T)> {
        let cache = self.compiler.cache.clone()?;
        let key = self.key(name)?;
        unblock(move || {
            // An entry is the bytes, and then a line of JSON. That order saves moving them.
            let mut bytes = cache.get(&key)?;
            let end = bytes.iter().rposition(|byte| *byte == b'\n')?;
            let details = serde_json::from_slice(&bytes[end..]).ok()?;
            bytes.truncate(end);
            Some((bytes, details))
        })
        .await
    }

    /// Puts `bytes` in the cache, and gives them back.
    pub(super) async fn remember(
        self,
        name: &[&str],
        mut bytes: Vec<u8>,
        details: &impl Serialize,
    ) -> Vec<u8> {
        let Some((cache, key)) = self.compiler.cache.clone().zip(self.key(name)) else {
            return bytes;
        };
        let line = serde_json::to_vec(details).expect("it has only strings and numbers");
        unblock(move || {
            let length = bytes.len();
            bytes.extend([b'\n'].iter().chain(&line));
            // Compiling the engine warns of a cache that cannot be written.
            _ = cache.put(&key, &bytes);
            bytes.truncate(length);
            bytes
        })
        .await
    }

    fn key(self, name: &[&str]) -> Option<String> {
        // A build that needed raised limits must not be found by a load that lacks them.
        let limits = self.source.limits.cache_key();
        Some(format!(
            "{}.{}",
            self.compiler
                .cache
                .as_ref()?
                .key(&[name, &[&*limits]].concat()),
            name.last()?
        ))
    }

    /// Finds a snapshot and its warnings in another load or in the cache, or builds them. `sha256` covers
    /// all that decides them.
    pub(super) async fn snapshot(
        self,
        sha256: &str,
        build: impl Future<Output = Result<(Snapshot, Vec<String>), Error>>,
    ) -> Result<Shared<Saved>, Error> {
        let key = format!("{sha256} {}", self.source.limits.cache_key());
        let build = Box::pin(build);
        let find_or_build = async {
            let name = [sha256, "snapshot"];
            let (bytes, (address, warnings)) = match self.recall(&name).await {
                Some(cached) => cached,
                None => {
                    let (Snapshot { address, bytes }, warnings) = build.await?;
                    let details = (address, warnings);
                    (self.remember(&name, bytes, &details).await, details)
                }
            };
            Ok(Saved {
                key: key.clone(),
                snapshot: Snapshot { address, bytes },
                warnings,
            })
        };
        self.engines
            .snapshots
            .get_or_make(&key, find_or_build)
            .await
    }

    /// Calls a guest's `export` for its snapshot. An error names the file `main`.
    pub(super) async fn take_snapshot(
        self,
        mut instance: Instance<'_>,
        export: ComponentExportIndex,
        main: &str,
    ) -> Result<Snapshot, Error> {
        let taken = instance.run(export, ()).await;
        let (address, bytes): (u32, Vec<u8>) =
            taken.map_err(|outcome| failed(self.source, main, BUILD_TIMEOUT, outcome))?;
        let fits = MAX_SNAPSHOT.check(
            "its memory after start-up is",
            address as usize + bytes.len(),
        );
        fits.map_err(|error| self.source.refuse(error))?;
        tracing::debug!(bytes = bytes.len(), "took a snapshot");
        Ok(Snapshot { address, bytes })
    }

    /// The heap for a snapshot, which packages with the same snapshot share.
    pub(super) async fn heap(
        self,
        saved: &Shared<Saved>,
        weight: Weight,
    ) -> Result<Shared<Heap>, Error> {
        let (runtime, own) = (self.compiler.runtime.clone(), saved.clone());
        let make = unblock_with(&self.compiler.steps, move || {
            Heap::new(&runtime, &own.snapshot, weight)
        });
        let heap = self.engines.heaps.get_or_make(&saved.key, make).await;
        heap.map_err(|error| self.source.error(error))
    }

    /// The heap of the interpreter `name` before it has run, from the memory that `initial` gives.
    pub(super) async fn initial_heap(
        self,
        name: &str,
        initial: impl FnOnce() -> Result<Snapshot, witling_adapters::Error> + Send + 'static,
        weight: Weight,
    ) -> Result<Shared<Heap>, Error> {
        let runtime = self.compiler.runtime.clone();
        let make = unblock_with(&self.compiler.steps, move || {
            Heap::new(&runtime, &initial()?, weight)
        });
        let heap = self.engines.heaps.get_or_make(name, make).await;
        heap.map_err(|error| self.source.error(error))
    }

    /// Links an interpreter for a step of the build.
    pub(super) fn link(self, engine: &Component, heap: &Heap) -> Result<Program, Error> {
        Program::on_heap(&self.compiler.runtime, "", engine, heap, false)
            .map_err(|error| self.source.error(error))
    }

    /// The error for a package whose own code took too long to start.
    pub(super) fn too_slow(self, main: &str) -> Error {
        let allowed = self.source.limits.timeout.as_secs();
        self.source.refuse(format!(
            "{main}: the code at its top level did not finish within its {allowed} s"
        ))
    }
}
