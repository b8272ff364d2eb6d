//! Files that must not outlive their call under the name they were created with.
//! `fetch` downloads to one, and cannot delete it if the call is stopped.

use std::fs::File;
use std::sync::Arc;

use crate::storage::{LedgerGuard, Volume};
use crate::util::in_background;

const ENDING: &str = ".witling-partial";
const MOST: usize = 64;

#[derive(Default)]
pub(super) struct Partials {
    volume: Option<Arc<Volume>>,
    files: Vec<(Arc<File>, String)>,
}

impl Partials {
    pub(super) fn created(&mut self, volume: Arc<Volume>, dir: Arc<File>, path: &str) {
        if path.ends_with(ENDING) && self.files.len() < MOST {
            self.volume = Some(volume);
            self.files.push((dir, path.into()));
        }
    }

    pub(super) fn gone(&mut self, path: &str) {
        self.files.retain(|(_, ours)| ours != path);
    }
}

impl Drop for Partials {
    fn drop(&mut self) {
        let Some(volume) = self.volume.take().filter(|_| !self.files.is_empty()) else {
            return;
        };
        let files = std::mem::take(&mut self.files);
        let remove = move |mut guard: LedgerGuard| {
            for (dir, path) in files {
                _ = guard.remove_file(&dir, path.as_ref());
            }
        };
        match volume.try_lock_ledger() {
            Ok(Some(guard)) => remove(guard),
            _ => in_background(move || volume.lock_ledger_blocking().map(remove)),
        }
    }
}
