//! Blocking work, kept off the runtime's threads, and locks.

use std::io;
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError};

use tokio::sync::Semaphore;
use tokio::task::JoinHandle;
use tracing::Instrument;

/// Runs `work` where it does not hold up other calls.
pub(crate) async fn unblock<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    joined(tokio::task::spawn_blocking(work)).await
}

/// As [`unblock`], once one of `permits` is free.
pub(crate) async fn unblock_with<T: Send + 'static>(
    permits: &Arc<Semaphore>,
    work: impl FnOnce() -> T + Send + 'static,
) -> T {
    let permit = permits.clone().acquire_owned().await;
    unblock(move || {
        // The work cannot be cancelled, so the permit stays with it.
        let _permit = permit;
        work()
    })
    .await
}

/// Runs `work` to its end, even if whoever waits for it stops waiting.
pub(crate) async fn detached<T: Send + 'static>(
    work: impl Future<Output = T> + Send + 'static,
) -> T {
    joined(tokio::spawn(work.in_current_span())).await
}

async fn joined<T>(task: JoinHandle<T>) -> T {
    match task.await {
        Ok(result) => result,
        Err(error) => match error.try_into_panic() {
            Ok(panic) => std::panic::resume_unwind(panic),
            // The runtime is shutting down, and is about to drop this task too.
            Err(_) => std::future::pending().await,
        },
    }
}

/// Runs `work` off the runtime's threads, a few at a time. A runtime that is shutting down drops
/// what it has not started, so it is the dropping that does the work.
pub(crate) fn in_background(work: impl FnOnce() -> io::Result<()> + Send + 'static) {
    static THREADS: LazyLock<Arc<Semaphore>> = LazyLock::new(|| Arc::new(Semaphore::new(16)));
    struct OnDrop<F: FnOnce() -> io::Result<()>>(Option<F>);
    impl<F: FnOnce() -> io::Result<()>> Drop for OnDrop<F> {
        fn drop(&mut self) {
            if let Some(Err(error)) = self.0.take().map(|work| work()) {
                tracing::warn!(%error, "cleaning up in the background failed");
            }
        }
    }
    let work = OnDrop(Some(work));
    if let Ok(runtime) = tokio::runtime::Handle::try_current() {
        runtime.spawn(unblock_with(&THREADS, move || drop(work)));
    }
}

/// None of our locks guards anything that a panic could leave half changed.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
