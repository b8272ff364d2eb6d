//! Lets the tasks that need the same costly value make it once.

use std::ops::Deref;
use std::sync::Arc;

use tokio::sync::OnceCell;

use super::WeakMap;

/// Values by their keys. Each is forgotten when its last holder lets go.
pub(crate) struct Memo<V>(WeakMap<String, OnceCell<V>>);

/// A value that a [`Memo`] gives to others too, for as long as this lasts.
pub(crate) struct Shared<V>(Arc<OnceCell<V>>);

impl<V> Default for Memo<V> {
    fn default() -> Self {
        Memo(WeakMap::default())
    }
}

impl<V> Memo<V> {
    /// Awaits `make` unless another task has made the value, or is making it. If that task fails or
    /// is dropped, the next one tries for itself.
    pub(crate) async fn get_or_make<E>(
        &self,
        key: &str,
        make: impl Future<Output = Result<V, E>>,
    ) -> Result<Shared<V>, E> {
        let cell = self.0.get_or_insert_with(key.into(), OnceCell::new);
        cell.get_or_try_init(|| make).await?;
        Ok(Shared(cell))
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
        self.0.get().expect("it is shared only once it is made")
    }
}

#[cfg(test)]
mod tests {
    use std::future::ready;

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
}
