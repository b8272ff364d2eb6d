//! The last stage, which gives the compiled component for a [`Recipe`].
//!
//! Equal recipes compile once. A load first joins any other load of the same recipe, or shares
//! the component of a package that is still loaded. It then tries the cache on disk, and only
//! after that gives the work to a worker. `preinit` adds a snapshot to a module on the way.

mod preinit;

use std::collections::HashMap;
use std::sync::{Arc, Mutex, Weak};

use bytes::Bytes;
use tokio::sync::{Semaphore, watch};
use wasmtime::component::Component;
use witling_adapters::{Abi, Adapter, Mode};

use super::worker::{Failure, Job, Task, Workers};
use crate::engine::Cache;
use crate::run::Runtime;
use crate::util::{detached, lock, unblock, unblock_with};
pub(super) use preinit::is_snapshot;

/// How many blocking steps of loading run at once. Each takes a thread and some descriptors.
const BLOCKING_STEPS: usize = 16;

/// What to compile.
pub(super) enum Recipe {
    /// A package's own module or component.
    Module(Module),
    /// A component that is embedded in the host, with its name and what makes it.
    Embedded(
        &'static str,
        fn() -> Result<Vec<u8>, witling_adapters::Error>,
    ),
    /// A component that is made from a file, with a name that covers the file's content.
    Installed(String, Arc<Make>),
}

pub(super) type Make = dyn Fn() -> Result<Vec<u8>, witling_adapters::Error> + Send + Sync;

/// A module or a component in binary, with everything else that decides its machine code.
#[derive(Clone)]
pub(super) struct Module {
    pub(super) wasm: Bytes,
    pub(super) sha256: String,
    pub(super) abi: Abi,
    /// The package's name, if the ABI gives that to the guest.
    pub(super) name: Option<String>,
    /// Whether it is a command of WASI 0.2, which the host runs with no adapter.
    pub(super) is_command_component: bool,
    pub(super) has_startup: bool,
    pub(super) preinit: Option<bool>,
}

impl Module {
    pub(super) fn adapter(&self, mode: Mode) -> Adapter {
        let is_run_as_it_is = self.is_command_component && mode != Mode::Reusable;
        let abi = if is_run_as_it_is {
            Abi::Native
        } else {
            self.abi
        };
        let adapter = Adapter::new().abi(abi).mode(mode);
        self.name.iter().fold(adapter, Adapter::name)
    }
}

/// A compiled component. While this lasts, other loads of its recipe share the component.
pub(super) struct Compiled {
    pub(super) component: Component,
    /// Each reads on from the name of the package.
    pub(super) warnings: Vec<String>,
    _shared: Arc<Shared>,
}

/// A component and its warnings.
type Made = Result<(Component, Vec<String>), Failure>;

/// What the loads of one recipe have in common.
#[derive(Default)]
struct Shared {
    /// The task that makes the result holds this lock until it ends.
    made: Arc<tokio::sync::Mutex<Option<Made>>>,
    /// Each load that waits for the result has a receiver.
    waiting: watch::Sender<()>,
}

/// Machine code that has just been made.
struct Built {
    code: Vec<u8>,
    warnings: Vec<String>,
    /// Whether another attempt could give better code, so that this must not be kept.
    is_provisional: bool,
}

impl From<Vec<u8>> for Built {
    fn from(code: Vec<u8>) -> Self {
        Built {
            code,
            warnings: Vec::new(),
            is_provisional: false,
        }
    }
}

/// Compiles for one host. Its clones share everything.
#[derive(Clone)]
pub(super) struct Compiler {
    pub(super) runtime: Arc<Runtime>,
    pub(super) cache: Option<Arc<Cache>>,
    pub(super) workers: Arc<Workers>,
    /// A load holds one of these only for a step, and never while it waits for a compile.
    pub(super) steps: Arc<Semaphore>,
    shared: Arc<Mutex<HashMap<String, Weak<Shared>>>>,
}

impl Compiler {
    pub(super) fn new(runtime: Arc<Runtime>, cache: Option<Cache>, workers: Workers) -> Self {
        Compiler {
            runtime,
            cache: cache.map(Arc::new),
            workers: Arc::new(workers),
            steps: Arc::new(Semaphore::new(BLOCKING_STEPS)),
            shared: Arc::default(),
        }
    }

    pub(super) async fn compile(&self, recipe: Recipe) -> Result<Compiled, Failure> {
        let key = recipe.key();
        let shared = self.join(&key);
        let _waiting = shared.waiting.subscribe();
        if shared.made.try_lock().is_err() {
            tracing::debug!("waiting for another load's compile");
        }
        let mut made = shared.made.clone().lock_owned().await;
        if made.is_none() {
            let compiler = self.clone();
            let shared = shared.clone();
            // The work belongs to no one load, since others may want it when this one is dropped.
            made = detached(async move {
                *made = compiler.make_while_wanted(&key, &recipe, &shared).await;
                made
            })
            .await;
        }
        let (component, warnings) = made.clone().expect("this load still wants it")?;
        Ok(Compiled {
            component,
            warnings,
            _shared: shared,
        })
    }

    /// Gives up when the last load has left. Work that cannot be stopped is seen to its end
    /// instead, so that the cache has it for the next load.
    async fn make_while_wanted(&self, key: &str, recipe: &Recipe, shared: &Shared) -> Option<Made> {
        let made = tokio::select! {
            made = self.find_or_build(key, recipe) => made,
            () = shared.waiting.closed(), if self.workers.can_stop() => return None,
        };
        if made.is_err() {
            self.forget(key);
        }
        Some(made)
    }

    fn join(&self, key: &str) -> Arc<Shared> {
        let mut all = lock(&self.shared);
        if let Some(shared) = all.get(key).and_then(Weak::upgrade) {
            return shared;
        }
        if all.len() == all.capacity() {
            all.retain(|_, shared| shared.strong_count() > 0);
        }
        let shared = Arc::default();
        all.insert(key.into(), Arc::downgrade(&shared));
        shared
    }

    /// Makes later loads start afresh. Those that are waiting still get the result.
    fn forget(&self, key: &str) {
        lock(&self.shared).remove(key);
    }

    async fn find_or_build(&self, key: &str, recipe: &Recipe) -> Made {
        let entry = self.cache.clone().map(|cache| (cache.key(&[key]), cache));
        if let Some((name, cache)) = entry.clone() {
            let runtime = self.runtime.clone();
            let cached = move || deserialize(&runtime, &cache.get(&name)?).ok();
            if let Some(component) = unblock_with(&self.steps, cached).await {
                tracing::debug!("found the component in the cache");
                return Ok((component, Vec::new()));
            }
        }

        let Built {
            code,
            mut warnings,
            is_provisional,
        } = self.build(recipe, self.workers.task()).await?;
        tracing::debug!(bytes = code.len(), "compiled the component");
        if is_provisional {
            self.forget(key);
        }
        // An entry holds no warnings, so a later load would not repeat them.
        let entry = entry.filter(|_| !is_provisional && warnings.is_empty());
        let runtime = self.runtime.clone();
        unblock_with(&self.steps, move || {
            let component = deserialize(&runtime, &code)?;
            if let Some((name, cache)) = entry
                && let Err(error) = cache.put(&name, &code)
            {
                let dir = cache.dir().display();
                warnings.push(format!(
                    "will be compiled again next time, because {dir} cannot be written: {error}"
                ));
            }
            Ok((component, warnings))
        })
        .await
    }

    async fn build(&self, recipe: &Recipe, mut task: Task<'_>) -> Result<Built, Failure> {
        match recipe {
            Recipe::Embedded(_, make) => {
                let component = unblock(*make).await?;
                task.run(Job::Compile(None), component.into())
                    .await
                    .map(Built::from)
            }
            Recipe::Installed(_, make) => {
                let make = make.clone();
                let component = unblock(move || make()).await?;
                task.run(Job::Compile(None), component.into())
                    .await
                    .map(Built::from)
            }
            Recipe::Module(module) if preinit::applies_to(module) => {
                preinit::build(&self.runtime, module, task).await
            }
            Recipe::Module(module) => build_plain(module, &mut task).await.map(Built::from),
        }
    }
}

impl Recipe {
    /// Names all that decides the machine code. A change to a package's assets is not part of it.
    fn key(&self) -> String {
        match self {
            Recipe::Embedded(name, _) => (*name).into(),
            Recipe::Installed(name, _) => name.clone(),
            Recipe::Module(Module {
                sha256,
                abi,
                name,
                preinit,
                ..
            }) => {
                format!("{sha256} {abi} {preinit:?} {name:?}")
            }
        }
    }
}

/// Compiles a module with no snapshot.
async fn build_plain(module: &Module, task: &mut Task<'_>) -> Result<Vec<u8>, Failure> {
    let adapter = module.adapter(Mode::Hosted { snapshot: false });
    task.run(Job::Compile(Some(adapter)), module.wasm.clone())
        .await
}

/// Loads machine code, which must come from a worker or from the cache. This blocks.
#[expect(unsafe_code)]
fn deserialize(runtime: &Runtime, code: &[u8]) -> Result<Component, Failure> {
    // SAFETY: `deserialize` must be given what Wasmtime's compiler wrote. A worker is this very
    // build of witling, and its output is taken only if it ended well. The cache gives only an
    // entry that no other user can have written, and its checksum shows that the entry is whole
    // and was written under a key that only components have. Wasmtime itself refuses the output
    // of an engine with other settings.
    Ok(unsafe { Component::deserialize(runtime.engine(), code) }?)
}
