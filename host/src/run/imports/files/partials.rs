//! What must not outlive its call, and a guest cannot delete if the call is stopped.
//!
//! `fetch` downloads to a partial file. Under WASI, SQLite locks `a.db` by making the folder
//! `a.db.lock`, which would otherwise shut out every later call.

use std::fs::File;
use std::io::Read;
use std::sync::Arc;

use cap_primitives::fs::{OpenOptions, open};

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
        if path.ends_with(ENDING) {
            self.add(volume, dir, path);
        }
    }

    pub(super) fn created_dir(&mut self, volume: Arc<Volume>, dir: Arc<File>, path: &str) {
        if path
            .strip_suffix(".lock")
            .is_some_and(|locked| is_database(&dir, locked))
        {
            self.add(volume, dir, path);
        }
    }

    fn add(&mut self, volume: Arc<Volume>, dir: Arc<File>, path: &str) {
        if self.files.len() < MOST {
            self.volume = Some(volume);
            self.files.push((dir, path.into()));
        }
    }

    pub(super) fn gone(&mut self, dir: &Arc<File>, path: &str) {
        self.files
            .retain(|ours| !(Arc::ptr_eq(&ours.0, dir) && ours.1 == path));
    }
}

/// A database is empty until its first transaction ends.
fn is_database(dir: &File, path: &str) -> bool {
    let mut start = Vec::new();
    let file = open(dir, path.as_ref(), OpenOptions::new().read(true));
    let read = file.and_then(|file| file.take(16).read_to_end(&mut start));
    read.is_ok() && b"SQLite format 3\0".starts_with(&start)
}

impl Drop for Partials {
    fn drop(&mut self) {
        let Some(volume) = self.volume.take().filter(|_| !self.files.is_empty()) else {
            return;
        };
        let files = std::mem::take(&mut self.files);
        let remove = move |mut guard: LedgerGuard| {
            for (dir, path) in files {
                _ = match path.ends_with(ENDING) {
                    true => guard.remove_file(&dir, path.as_ref()),
                    false => guard.remove_dir(&dir, path.as_ref()),
                };
            }
        };
        match volume.try_lock_ledger() {
            Ok(Some(guard)) => remove(guard),
            _ => in_background(move || volume.lock_ledger_blocking().map(remove)),
        }
    }
}
