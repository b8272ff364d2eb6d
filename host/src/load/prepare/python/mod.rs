//! Builds a Python package into a snapshot of its libraries, and bytecode for its own modules.
//!
//! The host parses no Python. The interpreter compiles the package's modules, and says which
//! others they import. Those are imported once, into a snapshot that goes to the cache. The package's
//! own modules run in each call, so an edit that changes no import takes no new snapshot.
//!
//! `interpreter` finds CPython, and `setup` makes it.

mod interpreter;
mod setup;

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

use encoding_rs::Encoding;
use tokio::time::timeout;
use wasmtime::component::Component;
use witling_adapters::python::{self, LOADER, MEMORY, RUNTIME};
use witling_adapters::snapshot::Snapshot;
use witling_protocol::bundle::{self as format, Bundle};

use super::built::{BUILD_TIMEOUT, Built, Language, Saved};
use super::engines::{BuildContext, failed, function};
use crate::engine::Weight;
use crate::load::footprint::Footprint;
use crate::load::read::python::{is_native, is_vendored};
use crate::run::{Heap, Instance, Program};
use crate::storage::DirLock;
use crate::types::Error;
use crate::util::{Shared, unblock};
pub(super) use interpreter::Interpreter;
pub(crate) use setup::set_up;

/// Files by their names, as the interpreter takes them.
type Files<'a> = [(&'a str, &'a [u8])];

/// The building of one package.
struct Build<'a> {
    cx: BuildContext<'a>,
    interpreter: &'a Arc<Interpreter>,
    engine: &'a Component,
    bundle: &'a Bundle,
    /// The hash of `vendor/`.
    vendor_sha256: String,
    stored: Option<Arc<DirLock>>,
}

/// A snapshot in which `modules` have been imported.
struct Libraries {
    modules: Vec<String>,
    saved: Shared<Saved>,
    heap: Shared<Heap>,
}

/// Whether there is an interpreter. A watcher of `footprint` notices if one comes. This blocks.
pub(in crate::load) fn is_set_up(dir: Option<&Path>, footprint: &Footprint) -> bool {
    dir.inspect(|dir| _ = footprint.look_at(&Interpreter::path_in(dir)));
    Interpreter::find(dir).is_ok()
}

/// Gives the package, and its bundle back. `sha256` is the hash of that.
pub(super) async fn prepare(
    cx: BuildContext<'_>,
    bundle: Bundle,
    sha256: &str,
) -> Result<(Built, Bundle), Error> {
    let storage = cx.compiler.runtime.storage.clone();
    let name = sha256.to_owned();
    let store = unblock(move || {
        let vendored = || bundle.files.iter().filter(|(path, _)| is_vendored(path));
        let has_files = bundle.assets() > 0 || vendored().next().is_some();
        let stored = has_files.then(|| super::store(&storage, &name, &bundle.files));
        let vendor_sha256 = format::sha256(vendored());
        let own = bundle.files.iter().filter(|(path, _)| is_own(path));
        let uses_gateway = own
            .flat_map(|(_, text)| text.split(|byte| !byte.is_ascii_alphanumeric()))
            .any(|word| word == b"tools");
        (bundle, vendor_sha256, stored, uses_gateway)
    });
    let (python, (bundle, vendor_sha256, stored, uses_gateway)) = tokio::join!(cx.python(), store);
    let (interpreter, engine) = python?;
    let build = Build {
        cx,
        interpreter,
        engine,
        bundle: &bundle,
        vendor_sha256,
        stored: stored.transpose()?.map(Arc::new),
    };

    let name = [&*interpreter.sha256, sha256, "python"];
    let (libraries, program, warnings) = match cx.recall(&name).await {
        Some((program, (modules, warnings))) => {
            (build.libraries(modules).await?, program, warnings)
        }
        None => {
            let (libraries, program) = Box::pin(build.compile()).await?;
            let warnings = build.check(&libraries, &program).await?;
            let program = cx
                .remember(&name, program, &(&libraries.modules, &warnings))
                .await;
            (libraries, program, warnings)
        }
    };
    let has_libraries = bundle.files.keys().any(|path| is_vendored(path));
    let built = Built {
        uses_files: true,
        uses_gateway,
        uses_network: has_libraries
            || libraries
                .modules
                .iter()
                .any(|name| name == "urllib.request"),
        language: Language::Python {
            interpreter: interpreter.clone(),
            program: program.into(),
        },
        saved: libraries.saved,
        heap: libraries.heap,
        warnings,
        stored: build.stored.clone(),
    };
    Ok((built, bundle))
}

fn is_own(path: &str) -> bool {
    path.ends_with(".py") && !is_vendored(path) && !path.starts_with("assets/")
}

impl Build<'_> {
    fn main(&self) -> &str {
        &self.bundle.manifest.main
    }

    fn own_files(&self) -> impl Iterator<Item = (&str, Cow<'_, [u8]>)> {
        let own = self.bundle.files.iter().filter(|(path, _)| is_own(path));
        own.map(|(path, bytes)| match Encoding::for_bom(bytes) {
            // Python reads a file's own declaration of its encoding, but not UTF-16.
            Some((encoding, _)) => (
                &**path,
                encoding.decode(bytes).0.into_owned().into_bytes().into(),
            ),
            None => (&**path, bytes.into()),
        })
    }

    /// The names of the top-level modules in `vendor/`.
    fn vendored_names(&self) -> BTreeSet<&str> {
        let paths = self.bundle.files.keys().filter(|path| is_vendored(path));
        paths
            .filter_map(|path| path.split(['/', '.']).nth(1))
            .collect()
    }

    /// Compiles the package's own modules, and gives the libraries that they import.
    ///
    /// Any snapshot can do the compiling, but each takes time to load. So this starts with the one
    /// that the package last needed, which after most edits is the one that it needs now.
    async fn compile(&self) -> Result<(Libraries, Vec<u8>), Error> {
        let source = self.cx.source.to_string();
        let name = [&*source, &self.vendor_sha256, "imports"];
        let last = match self.cx.recall(&name).await {
            Some((_, modules)) => self.libraries(modules).await.ok(),
            None => None,
        };
        let heap = match &last {
            Some(libraries) => libraries.heap.clone(),
            None => self.base().await?,
        };
        let sources = Vec::from_iter(self.own_files());
        let files = Vec::from_iter(sources.iter().map(|(path, text)| (*path, &**text)));
        let args = Vec::from_iter([self.main()].into_iter().chain(self.vendored_names()));
        let linked = self.cx.link(self.engine, &heap)?;
        let (modules, program) = self
            .step(&mut self.start(&linked).await, "compile", &args, &files)
            .await?;
        if let Some(libraries) = last.filter(|last| last.modules == modules) {
            return Ok((libraries, program));
        }
        let libraries = self.libraries(modules).await?;
        self.cx
            .remember(&name, Vec::new(), &libraries.modules)
            .await;
        Ok((libraries, program))
    }

    /// Runs the package's top level, and describes its tools. This gives the warnings.
    async fn check(&self, libraries: &Libraries, program: &[u8]) -> Result<Vec<String>, Error> {
        let mut linked = self.cx.link(self.engine, &libraries.heap)?;
        linked.source = self.stored.clone();
        linked.assets = self.stored.clone().filter(|_| self.bundle.assets() > 0);
        let mut instance = self.start(&linked).await;
        let (args, files) = ([self.main()], [("program", program)]);
        let checked = timeout(
            self.cx.source.limits.timeout,
            self.step(&mut instance, "check", &args, &files),
        )
        .await;
        Ok(checked.map_err(|_| self.cx.too_slow(self.main()))??.0)
    }

    /// The interpreter with witling's own Python in it.
    async fn base(&self) -> Result<Shared<Heap>, Error> {
        let sha256 = &self.interpreter.sha256;
        let build = async {
            let interpreter = self.interpreter.clone();
            let initial = move || python::initial(&interpreter.read()?);
            let initial = self
                .cx
                .initial_heap(sha256, initial, Weight::PYTHON)
                .await?;
            let files = Vec::from_iter(RUNTIME.iter().map(|(path, text)| (*path, text.as_bytes())));
            self.snapshot_after(&initial, None, "start", &[], &files)
                .await
        };
        let saved = self.cx.snapshot(sha256, build).await?;
        self.cx.heap(&saved, Weight::PYTHON).await
    }

    async fn libraries(&self, modules: Vec<String>) -> Result<Libraries, Error> {
        let build = async {
            let is_module =
                |path: &str| is_vendored(path) && (path.ends_with(".py") || is_native(path));
            let files = self.bundle.files.iter().filter(|(path, _)| is_module(path));
            let files = Vec::from_iter(files.map(|(path, bytes)| (&**path, &**bytes)));
            let args = Vec::from_iter(modules.iter().map(String::as_str));
            self.snapshot_after(
                &*self.base().await?,
                self.store_vendor().await?,
                "libraries",
                &args,
                &files,
            )
            .await
        };
        let sha256 = format!(
            "{} {} {}",
            self.interpreter.sha256,
            self.vendor_sha256,
            modules.join(" ")
        );
        let saved = self.cx.snapshot(&sha256, build).await?;
        let heap = self.cx.heap(&saved, Weight::PYTHON).await?;
        Ok(Libraries {
            modules,
            saved,
            heap,
        })
    }

    /// Packages with the same libraries share their snapshot, so the libraries may read only their own files.
    async fn store_vendor(&self) -> Result<Option<Arc<DirLock>>, Error> {
        let mut files = self.bundle.files.clone();
        files.retain(|path, _| is_vendored(path));
        let (storage, sha256) = (
            self.cx.compiler.runtime.storage.clone(),
            self.vendor_sha256.clone(),
        );
        unblock(move || {
            (!files.is_empty())
                .then(|| super::store(&storage, &sha256, &files).map(Arc::new))
                .transpose()
        })
        .await
    }

    async fn snapshot_after(
        &self,
        from: &Heap,
        vendor: Option<Arc<DirLock>>,
        step: &str,
        args: &[&str],
        files: &Files<'_>,
    ) -> Result<(Snapshot, Vec<String>), Error> {
        let mut linked = self.cx.link(self.engine, from)?;
        linked.source = vendor;
        let mut instance = self.start(&linked).await;
        self.step(&mut instance, step, args, files).await?;
        let export = function(self.engine, MEMORY, "snapshot")
            .map_err(|error| self.cx.source.error(error))?;
        Ok((
            self.cx.take_snapshot(instance, export, self.main()).await?,
            Vec::new(),
        ))
    }

    async fn start<'p>(&'p self, linked: &'p Program) -> Instance<'p> {
        Instance::for_loading(&self.cx.compiler.runtime, linked, self.cx.limits()).await
    }

    async fn step(
        &self,
        instance: &mut Instance<'_>,
        step: &str,
        args: &[&str],
        files: &Files<'_>,
    ) -> Result<(Vec<String>, Vec<u8>), Error> {
        let export =
            function(self.engine, LOADER, "run").map_err(|error| self.cx.source.error(error))?;
        let done = instance.run(export, (step, args, files)).await;
        done.map_err(|outcome| failed(self.cx.source, self.main(), BUILD_TIMEOUT, outcome))
    }
}
