//! The guests that build source. Each is compiled when first needed, and then kept.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{OnceCell, Semaphore};
use wasmtime::component::{Component, ComponentExportIndex};
use wasmtime::error::Context;

use super::built::Saved;
use super::python::Interpreter;
use crate::load::Source;
use crate::load::compile::{Compiled, Compiler, Recipe};
use crate::run::Heap;
use crate::types::{CrashKind, Error, Outcome};
use crate::util::{Memo, unblock};

pub(super) const QUICKJS: Recipe = Recipe::Embedded("quickjs", witling_adapters::realm::engine);
pub(super) const JAVASCRIPT: Recipe =
    Recipe::Embedded("javascript", witling_adapters::javascript::engine);
const BUNDLER: Recipe = Recipe::Embedded("bundler", witling_adapters::realm::bundler);

/// How many packages may be gathered at once. Each takes a thread.
const BUNDLERS: usize = 8;

pub(crate) struct Engines {
    quickjs: OnceCell<Compiled>,
    javascript: OnceCell<Compiled>,
    bundler: OnceCell<Compiled>,
    pub(super) bundlers: Arc<Semaphore>,
    python: OnceCell<(Arc<Interpreter>, Compiled)>,
    pub(crate) python_dir: Option<PathBuf>,
    /// Packages with the same libraries have one snapshot of them, and one heap. Only a load holds
    /// a snapshot, but a package holds its heap.
    pub(super) snapshots: Memo<Saved>,
    pub(super) heaps: Memo<Heap>,
}

impl Engines {
    pub(crate) fn new(python_dir: Option<PathBuf>) -> Self {
        Engines {
            quickjs: OnceCell::new(),
            javascript: OnceCell::new(),
            bundler: OnceCell::new(),
            bundlers: Arc::new(Semaphore::new(BUNDLERS)),
            python: OnceCell::new(),
            python_dir,
            snapshots: Memo::default(),
            heaps: Memo::default(),
        }
    }
}

/// All that building one package needs.
#[derive(Clone, Copy)]
pub(super) struct BuildContext<'a> {
    pub(super) compiler: &'a Compiler,
    pub(super) engines: &'a Engines,
    pub(super) source: &'a Source,
}

impl<'a> BuildContext<'a> {
    /// The engine of realms.
    pub(super) async fn quickjs(self) -> Result<&'a Component, Error> {
        self.get(&self.engines.quickjs, QUICKJS).await
    }

    /// The engine of source packages.
    pub(super) async fn javascript(self) -> Result<&'a Component, Error> {
        self.get(&self.engines.javascript, JAVASCRIPT).await
    }

    pub(super) async fn bundler(self) -> Result<&'a Component, Error> {
        self.get(&self.engines.bundler, BUNDLER).await
    }

    /// The Python interpreter is looked for again until it is found, since it can be set up at any time.
    pub(super) async fn python(self) -> Result<(&'a Arc<Interpreter>, &'a Component), Error> {
        let find_and_compile = || async {
            let dir = self.engines.python_dir.clone();
            let found = unblock(move || Interpreter::find(dir.as_deref())).await;
            let interpreter = Arc::new(found.map_err(|why| self.source.error(why))?);
            let compiled = self.compiler.compile(interpreter.recipe()).await;
            Ok::<_, Error>((
                interpreter,
                compiled.map_err(|failure| failure.into_error(self.source))?,
            ))
        };
        let (interpreter, compiled) = self
            .engines
            .python
            .get_or_try_init(find_and_compile)
            .await?;
        Ok((interpreter, &compiled.component))
    }

    async fn get(
        self,
        cell: &'a OnceCell<Compiled>,
        recipe: Recipe,
    ) -> Result<&'a Component, Error> {
        let compiled = cell.get_or_try_init(|| self.compiler.compile(recipe)).await;
        Ok(&compiled
            .map_err(|failure| failure.into_error(self.source))?
            .component)
    }
}

pub(super) fn function(
    component: &Component,
    interface: &str,
    name: &str,
) -> wasmtime::Result<ComponentExportIndex> {
    let interface = component.get_export_index(None, interface);
    let function = component.get_export_index(interface.as_ref(), name);
    function.context("an embedded component lacks a function")
}

/// The error for a guest that was building the file `path`, and had `allowed` for that.
pub(super) fn failed(source: &Source, path: &str, allowed: Duration, outcome: Outcome) -> Error {
    if let Outcome::Crash(crash) = &outcome {
        tracing::debug!(stderr = crash.stderr, "a guest crashed while building");
    }
    let message = match outcome {
        Outcome::Error(message) => message,
        Outcome::Crash(crash) => match crash.kind {
            CrashKind::Timeout => format!(
                "{path} could not be built: the whole build did not finish within its {} s",
                allowed.as_secs()
            ),
            CrashKind::Trap => format!(
                "{path} could not be built, and may be nested too deeply: {}",
                crash.message
            ),
            _ => format!("{path} could not be built: {}", crash.message),
        },
        other => format!("{path} could not be built: {other}"),
    };
    source.refuse(format!("{message:.2000}"))
}
