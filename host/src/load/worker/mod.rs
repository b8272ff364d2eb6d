//! Does the work of loading whose cost a hostile file decides: parsing text, validating, fusing
//! and compiling.
//!
//! None of that work can be interrupted within a process. So it is cut into [`Job`]s, each of
//! which turns bytes into bytes, and a host can give each job to a `child` process. The child has
//! a cap on its memory, and is killed when its time is up or its load is dropped. A host that was
//! given no program to start runs the same jobs on threads of its own, with no caps.

mod child;
mod job;

use std::pin::pin;
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use tokio::sync::Semaphore;
use tokio::time::timeout;
use wasmtime::Engine;

use crate::util::unblock_with;
pub use child::run_compiler_if_asked;
pub(crate) use child::{ChildSettings, is_child};
pub(super) use job::{Failure, Job, assemble};

/// How many children there are at most in each of the two lanes.
const CHILDREN_PER_LANE: usize = 4;
/// How long a child may stay in the quick lane.
const QUICK: Duration = Duration::from_secs(2);
/// How many jobs a host runs on its own threads at once.
const THREADS: usize = 16;

/// Where a host's jobs run.
pub(super) enum Workers {
    Threads {
        engine: Engine,
        permits: Arc<Semaphore>,
    },
    /// Every job starts in the quick lane, and must move to the slow one if it takes long. So
    /// slow jobs wait only for each other, however many there are.
    Children {
        settings: ChildSettings,
        pooled: bool,
        quick: Semaphore,
        slow: Semaphore,
    },
}

/// The jobs for one purpose, such as compiling one component, which share one limit on time.
pub(super) struct Task<'a> {
    workers: &'a Workers,
    /// How long children have worked on it. Time spent waiting for a lane is not counted.
    spent: Duration,
}

impl Workers {
    /// Workers that compile for `engine`, in child processes if there are `settings` for them.
    pub(super) fn new(engine: &Engine, settings: Option<ChildSettings>) -> Self {
        match settings {
            Some(settings) => Workers::Children {
                settings,
                pooled: engine.get_pooling_config().is_some(),
                quick: Semaphore::new(CHILDREN_PER_LANE),
                slow: Semaphore::new(CHILDREN_PER_LANE),
            },
            None => Workers::Threads {
                engine: engine.clone(),
                permits: Arc::new(Semaphore::new(THREADS)),
            },
        }
    }

    /// Whether dropping a job ends its work.
    pub(super) fn can_stop(&self) -> bool {
        matches!(self, Workers::Children { .. })
    }

    pub(super) fn task(&self) -> Task<'_> {
        Task {
            workers: self,
            spent: Duration::ZERO,
        }
    }
}

impl Task<'_> {
    pub(super) async fn run(&mut self, job: Job, input: Bytes) -> Result<Vec<u8>, Failure> {
        let (settings, pooled, quick, slow) = match self.workers {
            Workers::Children {
                settings,
                pooled,
                quick,
                slow,
            } => (settings, *pooled, quick, slow),
            Workers::Threads { engine, permits } => {
                let engine = engine.clone();
                return unblock_with(permits, move || job.run(&input, || Ok(engine))).await;
            }
        };
        let time_left = settings.timeout.saturating_sub(self.spent);
        let attempt = || async {
            let started = Instant::now();
            let result = timeout(time_left, child::run(settings, pooled, &job, &input)).await;
            (
                result.unwrap_or(Err(Failure::Timeout(settings.timeout))),
                started.elapsed(),
            )
        };
        let (result, spent) = in_lanes(quick, slow, attempt).await;
        self.spent += spent;
        result
    }
}

/// Runs `attempt` in the quick lane, and moves it to the slow lane if it takes long. If the slow
/// lane is full, the attempt is dropped and is made again when there is room. Pausing it would
/// keep its memory in use.
async fn in_lanes<F: Future>(
    quick: &Semaphore,
    slow: &Semaphore,
    attempt: impl Fn() -> F,
) -> F::Output {
    {
        let quick_permit = quick.acquire().await;
        let mut first = pin!(attempt());
        if let Ok(output) = timeout(QUICK, &mut first).await {
            return output;
        }
        if let Ok(_slow_permit) = slow.try_acquire() {
            drop(quick_permit);
            return first.await;
        }
    }
    tracing::debug!("a slow compile will start again when another has ended");
    let _slow_permit = slow.acquire().await;
    attempt().await
}
