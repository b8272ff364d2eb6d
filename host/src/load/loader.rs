//! Runs the stages of loading in order.

use std::path::Path;
use std::sync::Arc;

use super::compile::Compiler;
use super::locate::{locate, pinned};
use super::prepare::{self, Engines, Prepared};
use super::read::{self, Contents};
use super::source::Location;
use super::worker::Workers;
use super::{ChildSettings, Loaded, Source};
use crate::engine::Cache;
use crate::run::Runtime;
use crate::storage::Storage;
use crate::types::Error;
use crate::util::unblock_with;

/// Loads packages for one host.
pub(crate) struct Loader {
    pub(super) compiler: Compiler,
    engines: Engines,
}

impl Loader {
    pub(crate) fn new(
        runtime: Arc<Runtime>,
        cache_dir: Option<&Path>,
        child: Option<ChildSettings>,
    ) -> Self {
        let cache = cache_dir.map(|dir| Cache::new(dir, runtime.engine()));
        let workers = Workers::new(runtime.engine(), child);
        Loader {
            compiler: Compiler::new(runtime, cache, workers),
            engines: Engines::default(),
        }
    }

    /// Locates and reads a package, which is enough to know its name.
    pub(crate) async fn read(&self, source: &Source) -> Result<Contents, Error> {
        source.limits.check().map_err(|why| source.error(why))?;
        let source = source.clone();
        let storage = self.compiler.runtime.storage.clone();
        let contents = self
            .step(move || locate_and_read(&source, &storage))
            .await?;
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
        prepare::prepare(&self.compiler, &self.engines, source, contents)
            .await
            .map(Arc::new)
    }

    /// Compiles and links a package. With `must_store`, a session can then pin it.
    pub(crate) async fn finish(
        &self,
        prepared: Arc<Prepared>,
        must_store: bool,
    ) -> Result<Loaded, Error> {
        let compiled = self.compiler.compile(prepared.recipe()).await;
        let compiled = compiled.map_err(|failure| failure.into_error(&prepared.source))?;
        let runtime = self.compiler.runtime.clone();
        self.step(move || Loaded::new(&runtime, &prepared, compiled, must_store))
            .await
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
            (name, _) => name.clone().unwrap_or_default(),
        }
    }

    pub(super) fn read_without_host(&self) -> Result<Contents, Error> {
        read::read(self, &locate(self, None)?)
    }
}
