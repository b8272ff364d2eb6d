//! Runs the stages of loading in order.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use tokio::sync::Semaphore;
use witling_adapters::Abi;

use super::compile::{Compiler, Module, Recipe};
use super::locate::{Input, locate, pinned};
use super::prepare::{self, Engines, Prepared};
use super::read::{self, Contents};
use super::source::Location;
use super::worker::Workers;
use super::{ChildSettings, Loaded, Source};
use crate::engine::Cache;
use crate::registry::Progress;
use crate::run::Runtime;
use crate::storage::Storage;
use crate::types::Error;
use crate::util::unblock_with;

const DOWNLOADS: usize = 16;

/// Loads packages for one host.
pub(crate) struct Loader {
    pub(super) compiler: Compiler,
    pub(super) engines: Engines,
    pub(super) progress: Progress,
    /// A download holds all of its package in memory.
    pub(super) downloads: Semaphore,
}

impl Loader {
    pub(crate) fn new(
        runtime: Arc<Runtime>,
        cache_dir: Option<&Path>,
        python_dir: Option<PathBuf>,
        child: Option<ChildSettings>,
        progress: Progress,
    ) -> Self {
        let cache = cache_dir.map(|dir| Cache::new(dir, runtime.engine()));
        let workers = Workers::new(runtime.engine(), child);
        Loader {
            compiler: Compiler::new(runtime, cache, workers),
            engines: Engines::new(python_dir),
            progress,
            downloads: Semaphore::new(DOWNLOADS),
        }
    }

    /// Locates and reads a package, which is enough to know its name.
    pub(crate) async fn read(&self, source: &Source) -> Result<Contents, Error> {
        source.limits.check().map_err(|why| source.error(why))?;
        let (own, storage) = (source.clone(), self.compiler.runtime.storage.clone());
        let contents = match source.as_remote() {
            Some(remote) => {
                let (bytes, pulled) = Box::pin(self.pull(source, remote)).await?;
                let located =
                    Input::Pulled(bytes, remote.file_name(pulled.title.as_deref())).into();
                Contents {
                    pulled,
                    ..self.step(move || read::read(&own, &located)).await?
                }
            }
            None => self.step(move || locate_and_read(&own, &storage)).await?,
        };
        if contents.is_hashed() {
            self.check_required(
                source,
                &contents.sha256,
                contents.pulled.manifest_digest.as_deref(),
            )
            .await?;
        }
        tracing::debug!(
            name = contents.name,
            sha256 = contents.sha256,
            "read the package"
        );
        Ok(contents)
    }

    pub(crate) async fn prepare(
        &self,
        source: Source,
        contents: Contents,
    ) -> Result<Arc<Prepared>, Error> {
        let mut prepared =
            prepare::prepare(&self.compiler, &self.engines, source, contents).await?;
        self.check_required(
            &prepared.source,
            &prepared.sha256,
            prepared.pulled.manifest_digest.as_deref(),
        )
        .await?;
        if !prepared.source.is_remote() {
            return Ok(prepared.into());
        }
        let storage = self.compiler.runtime.storage.clone();
        let keep = move || {
            prepared
                .pulled
                .keep(&prepared.source, &prepared.sha256, &storage);
            Ok(prepared.into())
        };
        self.step(keep).await
    }

    /// Compiles and links a package. With `must_store`, a session can then pin it.
    pub(crate) async fn finish(
        &self,
        prepared: Arc<Prepared>,
        must_store: bool,
    ) -> Result<Loaded, Error> {
        let Location::Code(libraries) = &prepared.source.location else {
            let mut loaded = self.compile_and_link(prepared.clone(), must_store).await?;
            self.add_cold_program(&mut loaded, prepared).await?;
            return Ok(loaded);
        };
        let mut loaded = self.compile_and_link(prepared.clone(), false).await?;
        Box::pin(self.add_runners(&mut loaded, &prepared.source, libraries.as_deref())).await?;
        Ok(loaded)
    }

    /// A Subako module reads its mounts and its environment as it starts, so its snapshot fits only the
    /// calls that have the usual ones.
    async fn add_cold_program(
        &self,
        loaded: &mut Loaded,
        prepared: Arc<Prepared>,
    ) -> Result<(), Error> {
        let Recipe::Module(module) = prepared.recipe() else {
            return Ok(());
        };
        if module.abi != Abi::Subako || !loaded.is_preinitialised() {
            return Ok(());
        }
        let compiled = self
            .compiler
            .compile(Recipe::Module(Module {
                preinit: None,
                ..module
            }))
            .await;
        let compiled = compiled.map_err(|failure| failure.into_error(&prepared.source))?;
        let runtime = self.compiler.runtime.clone();
        let cold = self
            .step(move || Loaded::new(&runtime, &prepared, compiled, false))
            .await?;
        loaded.program.cold = Some(cold.program.into());
        Ok(())
    }

    pub(super) async fn compile_and_link(
        &self,
        prepared: Arc<Prepared>,
        must_store: bool,
    ) -> Result<Loaded, Error> {
        let compiled = self.compiler.compile(prepared.recipe()).await;
        let compiled = compiled.map_err(|failure| failure.into_error(&prepared.source))?;
        let runtime = self.compiler.runtime.clone();
        self.step(move || {
            let mut loaded = Loaded::new(&runtime, &prepared, compiled, must_store)?;
            loaded
                .warnings
                .extend(prepared.pulled.lock(&prepared.source).err());
            Ok(loaded)
        })
        .await
    }

    /// Makes the Python interpreter if it is missing, and compiles it so that no package waits for that.
    pub(crate) async fn set_up_python(
        &self,
        progress: &(dyn Fn(&str) + Sync),
    ) -> Result<Option<PathBuf>, Error> {
        let source = Source::python_sample();
        let path = prepare::set_up_python(self.engines.python_dir.clone(), progress).await;
        let path = path.map_err(|error| source.error(error))?;
        progress("compiling the interpreter for this machine");
        let contents = self.read(&source).await?;
        Box::pin(self.prepare(source, contents)).await?;
        Ok(path)
    }

    async fn step<T: Send + 'static>(&self, work: impl FnOnce() -> T + Send + 'static) -> T {
        unblock_with(&self.compiler.steps, work).await
    }
}

fn locate_and_read(source: &Source, storage: &Storage) -> Result<Contents, Error> {
    let contents = read::read(source, &locate(source, Some(storage))?);
    let Location::Pinned(version) = &source.location else {
        return contents;
    };
    // The usual errors would name the package's place in the state directory.
    match contents {
        Ok(contents) if contents.sha256 == version.0.sha256 => Ok(contents),
        Err(Error::Io { cause, .. }) => Err(storage.error(cause)),
        _ => Err(pinned::damaged(version)),
    }
}

impl Source {
    /// The name that it would be loaded under, or the stem of its path if it cannot
    /// be read. This blocks.
    pub fn find_name(&self) -> String {
        match (&self.name, &self.location) {
            (None, Location::Path(path)) => match self.read_without_host() {
                Ok(contents) => contents.name,
                Err(_) => path
                    .file_stem()
                    .unwrap_or_default()
                    .to_string_lossy()
                    .into(),
            },
            (None, Location::Remote(remote)) => Path::new(&remote.file_name(None))
                .file_stem()
                .unwrap_or_default()
                .to_string_lossy()
                .into(),
            (name, _) => name.clone().unwrap_or_default(),
        }
    }

    pub(super) fn read_without_host(&self) -> Result<Contents, Error> {
        read::read(self, &locate(self, None)?)
    }
}
