//! Notices that files have changed, by asking rather than by being told, which
//! also works on shared file systems and mounted ConfigMaps.

use std::fs;
use std::hash::{Hash, Hasher};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

/// More than a package may have.
const MAX_ENTRIES: usize = 30_000;

/// Hashes the sizes and times of the file or folder at `path`.
pub(super) fn tree(path: &Path, hasher: &mut impl Hasher) {
    let mut pending = vec![path.to_owned()];
    for _ in 0..MAX_ENTRIES {
        let Some(path) = pending.pop() else { return };
        let Ok(file) = fs::metadata(&path) else {
            continue;
        };
        if file.is_dir() {
            let entries = fs::read_dir(&path).into_iter().flatten().flatten();
            pending.extend(entries.map(|entry| entry.path()));
        } else {
            (path, file.ino(), file.len(), file.ctime(), file.ctime_nsec()).hash(hasher);
        }
    }
}
