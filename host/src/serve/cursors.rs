//! Remembers where long listings stopped, so that the next page need not start from the beginning.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio_util::task::AbortOnDropHandle;

use crate::util::lock;
use crate::{Host, Reservation};

const MAX_KEPT: usize = 32;
/// This also limits how far a page can lag behind what is stored.
const LIFETIME: Duration = Duration::from_secs(30);

/// What remains of each listing, by its cursor. A cursor is always enough to find the place again,
/// so forgetting an entry costs only time.
pub(super) struct Cursors<T> {
    host: Host,
    kept: Arc<Mutex<VecDeque<Kept<T>>>>,
}

struct Kept<T> {
    cursor: String,
    rest: T,
    _memory: Reservation,
    _expiry: AbortOnDropHandle<()>,
}

impl<T: Send + 'static> Cursors<T> {
    pub(super) fn new(host: Host) -> Self {
        Cursors {
            host,
            kept: Arc::default(),
        }
    }

    pub(super) fn take(&self, cursor: &str) -> Option<T> {
        take(&self.kept, cursor)
    }

    /// Keeps `rest`, which takes about `bytes`, if there is room.
    pub(super) fn keep(&self, cursor: String, rest: T, bytes: usize) {
        self.take(&cursor);
        let Ok(memory) = self.host.reserve(bytes) else {
            return;
        };
        let (kept, expiring) = (Arc::downgrade(&self.kept), cursor.clone());
        let expiry = tokio::spawn(async move {
            tokio::time::sleep(LIFETIME).await;
            kept.upgrade().map(|kept| take(&kept, &expiring));
        });
        let mut kept = lock(&self.kept);
        kept.truncate(MAX_KEPT - 1);
        kept.push_front(Kept {
            cursor,
            rest,
            _memory: memory,
            _expiry: AbortOnDropHandle::new(expiry),
        });
    }
}

fn take<T>(kept: &Mutex<VecDeque<Kept<T>>>, cursor: &str) -> Option<T> {
    let mut kept = lock(kept);
    let index = kept.iter().position(|kept| kept.cursor == cursor)?;
    kept.remove(index).map(|kept| kept.rest)
}
