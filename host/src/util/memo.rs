//! Lets the tasks that need the same costly value make it once.

use std::mem;
use std::ops::Deref;
use std::sync::{Arc, OnceLock};

use tokio::sync::Mutex;

use super::WeakMap;

/// Values by their keys. Each is forgotten when its last holder lets go.
pub(crate) struct Memo<V>(WeakMap<String, Entry<V>>);

/// A value that a [`Memo`] gives to others too, for as long as this lasts.
pub(crate) struct Shared<V>(Arc<Entry<V>>);

struct Entry<V> {
    value: OnceLock<V>,
    /// The first attempt holds this lock until it ends.
    is_attempted: Mutex<bool>,
}

impl<V> Default for Memo<V> {
    fn default() -> Self {
        Memo(WeakMap::default())
    }
}

impl<V> Memo<V> {
    /// Awaits `make` unless another task has made the value, or is making it. If that task fails or is
    /// dropped, all the others try at once, since a slow failure would otherwise be waited for many times.
    pub(crate) async fn get_or_make<E>(
        &self,
        key: &str,
        make: impl Future<Output = Result<V, E>>,
    ) -> Result<Shared<V>, E> {
        let entry = self.0.get_or_insert_with(key.into(), || Entry {
            value: OnceLock::new(),
            is_attempted: Mutex::new(false),
        });
        let mut is_attempted = entry.is_attempted.lock().await;
        let _first = (!mem::replace(&mut *is_attempted, true)).then_some(is_attempted);
        if entry.value.get().is_none() {
            _ = entry.value.set(make.await?);
        }
        Ok(Shared(entry.clone()))
    }
}

impl<V> Clone for Shared<V> {
    fn clone(&self) -> Self {
        Shared(self.0.clone())
    }
}

impl<V> Deref for Shared<V> {
    type Target = V;

    fn deref(&self) -> &V {
        self.0
            .value
            .get()
            .expect("it is shared only once it is made")
    }
}

#[cfg(test)]
mod tests {
    use std::future::{pending, ready};
    use std::pin::pin;
    use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

    use futures_util::FutureExt;
    use futures_util::future::join3;
    use tokio::sync::oneshot;

    use super::*;

    #[tokio::test]
    async fn a_value_is_shared_while_it_is_held_and_a_failure_is_not() {
        let memo = Memo::default();
        let get = async |made: Result<u8, u8>| memo.get_or_make("key", ready(made)).await;
        assert_eq!(get(Err(1)).await.err(), Some(1));
        let held = get(Ok(2)).await.unwrap();
        assert_eq!(*get(Ok(3)).await.unwrap(), 2);
        drop(held);
        assert_eq!(*get(Ok(4)).await.unwrap(), 4);
    }

    #[tokio::test]
    async fn tasks_wait_for_one_attempt_and_then_no_longer_for_each_other() {
        let (memo, (fail, failed)) = (Memo::<()>::default(), oneshot::channel::<()>());
        let begun = AtomicU8::new(0);
        let stall = || async {
            begun.fetch_add(1, Relaxed);
            pending::<Result<_, ()>>().await
        };
        let mut all = pin!(join3(
            memo.get_or_make("key", failed),
            memo.get_or_make("key", stall()),
            memo.get_or_make("key", stall()),
        ));
        assert!(all.as_mut().now_or_never().is_none());
        assert_eq!(begun.load(Relaxed), 0);
        drop(fail);
        assert!(all.as_mut().now_or_never().is_none());
        assert_eq!(begun.load(Relaxed), 2);
    }
}
