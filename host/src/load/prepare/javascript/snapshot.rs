//! Gives a layer to the engine, and takes a snapshot of the engine afterwards.
//!
//! The engine runs the layer's modules in steps. If a step uses the clock, randomness or anything
//! else that differs between calls, the layer is built again and stopped before that step. Each
//! call then runs the steps that are left.

use std::sync::Arc;

use tokio::time::timeout;
use wasmtime::component::{Component, ComponentExportIndex, ComponentType, Lift};
use witling_adapters::javascript::LOADER;

use crate::load::prepare::built::{BUILD_TIMEOUT, Saved};
use crate::load::prepare::engines::{BuildContext, failed, function};
use crate::run::{Heap, Instance, Program};
use crate::storage::DirLock;
use crate::types::{Error, Outcome};
use crate::util::Shared;

#[derive(ComponentType, Lift)]
#[component(record)]
struct Started {
    repeatable: Option<u32>,
    warnings: Vec<String>,
}

/// The building of one layer.
pub(super) struct Stage<'a> {
    pub(super) cx: BuildContext<'a>,
    pub(super) engine: &'a Component,
    /// The file that errors name when they have no other.
    pub(super) main: &'a str,
    /// A hash of all that decides the snapshot.
    pub(super) sha256: &'a str,
    pub(super) layer: &'a [u8],
    pub(super) assets: Option<Arc<DirLock>>,
}

impl Stage<'_> {
    /// Finds the snapshot and its warnings in the cache, or builds them on top of `base`.
    pub(super) async fn build(
        &self,
        base: impl Future<Output = Result<Shared<Heap>, Error>>,
    ) -> Result<Shared<Saved>, Error> {
        let build = async {
            let heap = base.await?;
            let mut program = self.cx.link(self.engine, &heap)?;
            program.assets = self.assets.clone();
            let (mut instance, started) = self.start(&program, u32::MAX).await?;
            if let Some(steps) = started.repeatable {
                tracing::debug!(
                    steps,
                    "only the first steps of the start-up can be in a snapshot"
                );
                drop(instance);
                (instance, _) = self.start(&program, steps).await?;
            }
            let snapshot = self
                .cx
                .take_snapshot(instance, self.function("snapshot")?, self.main)
                .await?;
            Ok((snapshot, started.warnings))
        };
        self.cx.snapshot(self.sha256, build).await
    }

    /// Compiles the layer in a fresh instance, and runs at most `limit` of its steps.
    async fn start<'p>(
        &'p self,
        program: &'p Program,
        limit: u32,
    ) -> Result<(Instance<'p>, Started), Error> {
        let mut instance =
            Instance::for_loading(&self.cx.compiler.runtime, program, self.cx.limits()).await;
        let added = instance
            .run::<_, ()>(self.function("add")?, (self.layer,))
            .await;
        added.map_err(|outcome| self.failed(outcome))?;

        let started = timeout(
            self.cx.source.limits.timeout,
            instance.run(self.function("start")?, (limit,)),
        )
        .await;
        let started = started.map_err(|_| self.cx.too_slow(self.main))?;
        Ok((instance, started.map_err(|outcome| self.failed(outcome))?))
    }

    fn function(&self, name: &str) -> Result<ComponentExportIndex, Error> {
        function(self.engine, LOADER, name).map_err(|error| self.cx.source.error(error))
    }

    fn failed(&self, outcome: Outcome) -> Error {
        failed(self.cx.source, self.main, BUILD_TIMEOUT, outcome)
    }
}
