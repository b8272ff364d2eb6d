//! Threads for work that may never return, such as a read from a file server that is down.
//!
//! Such work cannot be cancelled, so each attempt would take another thread until the runtime had
//! none left. A [`Lane`] gives one thing that can stall a few threads. Further work for that thing
//! waits without a thread, and can give up.

use std::hash::Hash;
use std::ops::Deref;
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};

use tokio::runtime::Handle;
use tokio::sync::{Notify, Semaphore};

use super::{BoxFuture, WeakMap, unblock};

/// A lane for each key, and a limit on the threads of all of them.
pub(crate) struct Lanes<K> {
    threads_each: usize,
    shared: Arc<Semaphore>,
    by_key: WeakMap<K, Semaphore>,
}

/// The threads of one thing that can stall. Clones share them.
#[derive(Clone)]
pub(crate) struct Lane {
    own: Arc<Semaphore>,
    shared: Arc<Semaphore>,
}

impl<K: Eq + Hash> Lanes<K> {
    pub(crate) fn new(threads_each: usize, threads_in_all: usize) -> Self {
        Lanes {
            threads_each,
            shared: Arc::new(Semaphore::new(threads_in_all)),
            by_key: WeakMap::default(),
        }
    }

    /// The lane of `key`, which lasts while it has a user or a thread.
    pub(crate) fn get(&self, key: K) -> Lane {
        let own = || Semaphore::new(self.threads_each);
        Lane {
            own: self.by_key.get_or_insert_with(key, own),
            shared: self.shared.clone(),
        }
    }

    /// A lane that no key leads to.
    pub(crate) fn private(&self) -> Lane {
        Lane {
            own: Arc::new(Semaphore::new(self.threads_each)),
            shared: self.shared.clone(),
        }
    }
}

impl Lane {
    /// Runs `work` on one of the lane's threads, once one is free.
    pub(crate) async fn run<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> T {
        let own = self.own.clone().acquire_owned().await;
        let shared = self.shared.clone().acquire_owned().await;
        unblock(move || {
            let _held_until_done = (own, shared);
            work()
        })
        .await
    }

    /// Awaits a future that may block when it is polled or dropped. Both happen on the lane's
    /// threads, and the future has no thread while it is pending.
    pub(crate) async fn drive<T: Send + 'static>(&self, future: BoxFuture<'static, T>) -> T {
        let signal = Arc::new(Signal(Notify::new()));
        let poll = {
            let lane = self.clone();
            let waker = Waker::from(signal.clone());
            move |mut future: BoxFuture<'static, T>| match future
                .as_mut()
                .poll(&mut Context::from_waker(&waker))
            {
                Poll::Ready(output) => Ok(output),
                Poll::Pending => Err(lane.offload(future)),
            }
        };
        // A future that was never polled has nothing open, so it need not wait to be dropped.
        let first = poll.clone();
        let mut step = self.run(move || first(future)).await;
        loop {
            let pending = match step {
                Ok(output) => return output,
                Err(pending) => pending,
            };
            signal.0.notified().await;
            let poll = poll.clone();
            step = self.run(move || poll(pending.into_inner())).await;
        }
    }

    /// Wraps a value that may block when it is dropped, as an open file may.
    pub(crate) fn offload<T: Send + 'static>(&self, value: T) -> Offloaded<T> {
        Offloaded {
            value: Some(value),
            lane: self.clone(),
        }
    }
}

struct Signal(Notify);

impl Wake for Signal {
    fn wake(self: Arc<Self>) {
        self.0.notify_one();
    }
}

/// A value that is dropped on a [`Lane`].
pub(crate) struct Offloaded<T: Send + 'static> {
    value: Option<T>,
    lane: Lane,
}

impl<T: Send> Offloaded<T> {
    pub(crate) fn into_inner(mut self) -> T {
        self.value.take().expect("only dropping takes the value")
    }
}

impl<T: Send> Deref for Offloaded<T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.value.as_ref().expect("only dropping takes the value")
    }
}

impl<T: Send> Drop for Offloaded<T> {
    fn drop(&mut self) {
        if let (Some(value), Ok(runtime)) = (self.value.take(), Handle::try_current()) {
            let lane = self.lane.clone();
            runtime.spawn(async move { lane.run(move || drop(value)).await });
        }
    }
}
