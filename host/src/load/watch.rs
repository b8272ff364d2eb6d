//! Notices that a source has changed.
//!
//! It asks the file system, and does not wait to be told. That also works on shared file systems
//! and on mounted ConfigMaps, which send no notifications.

use std::collections::{BTreeSet, HashMap};
use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use witling_protocol::bundle;

use super::Source;
use super::footprint::{Footprint, Stamp};
use super::read::realm;
use super::source::Location;

/// This is more files and folders than a package may have.
const MAX_ENTRIES: usize = 30_000;

/// Tells when loading a [`Source`] again could give another package.
///
/// Keep one watcher for each source. While a source stays the same, the watcher looks only at
/// the sizes and times of its files, and opens none of them. The files that a source package
/// imports are watched from when a host in this process has loaded it, or has tried to.
///
/// ```
/// use witling::{Source, SourceWatcher};
///
/// let mut watcher = SourceWatcher::default();
/// let before = watcher.stamp(&Source::bytes("a", "(module)"));
/// assert_eq!(before, watcher.stamp(&Source::bytes("a", "(module)")));
/// assert_ne!(before, watcher.stamp(&Source::bytes("a", "(component)")));
/// ```
#[derive(Debug, Default)]
pub struct SourceWatcher {
    /// The paths that a realm depends on. Finding them takes reading its source.
    realm_paths: BTreeSet<String>,
    /// The stamp of those paths at which that list is known to be complete.
    complete_at: Option<u64>,
    /// What loads of the source have looked at, beyond the files that have fixed names.
    footprint: Option<Arc<Footprint>>,
    /// Those paths as this watcher last saw them, and how often it has seen them change.
    seen: HashMap<PathBuf, Stamp>,
    changes: u64,
}

impl SourceWatcher {
    /// A number that changes when the source's files or options do. This blocks.
    pub fn stamp(&mut self, source: &Source) -> u64 {
        let mut hasher = DefaultHasher::new();
        (
            source.to_string(),
            source.abi,
            source.preinit,
            source.limits,
            &source.required,
        )
            .hash(&mut hasher);
        match &source.location {
            Location::Path(dir) if realm::is_at(dir) => self.stamp_realm(dir).hash(&mut hasher),
            Location::Path(dir) if dir.is_dir() => {
                for part in [
                    bundle::MANIFEST,
                    bundle::SUBAKO_MANIFEST,
                    bundle::MODULE,
                    bundle::ASSETS,
                ] {
                    hash_tree(&dir.join(part), &mut hasher);
                }
            }
            Location::Path(path) => hash_tree(path, &mut hasher),
            Location::Memory(memory) => memory.hash().hash(&mut hasher),
            Location::Remote(remote) => {
                remote.hash(&mut hasher);
                source
                    .required
                    .public_key
                    .iter()
                    .for_each(|key| hash_tree(key, &mut hasher));
            }
            Location::Code(libraries) => libraries.hash(&mut hasher),
            Location::Pinned(version) => version.hash(&mut hasher),
        }
        self.count_changes(source).hash(&mut hasher);
        hasher.finish()
    }

    /// A count does not change merely because a load has found other paths, as a hash of them would.
    fn count_changes(&mut self, source: &Source) -> u64 {
        let footprint = self.footprint.insert(source.footprint()).stamps();
        let before = std::mem::take(&mut self.seen);
        for (path, loaded) in footprint {
            let now = loaded.again(&path);
            self.changes += u64::from(now != *before.get(&path).unwrap_or(&loaded));
            self.seen.insert(path, now);
        }
        self.changes
    }

    fn stamp_realm(&mut self, dir: &Path) -> u64 {
        let stamp = stamp_files(dir, &self.realm_paths);
        if self.complete_at == Some(stamp) {
            return stamp;
        }
        // A list is trusted only once it has been found after a stamp of the same paths. A
        // stamp that came second could include an edit that the list had missed.
        let (paths, is_whole) = realm::watched_paths(dir);
        self.complete_at = (is_whole && paths == self.realm_paths).then_some(stamp);
        self.realm_paths = paths;
        stamp_files(dir, &self.realm_paths)
    }
}

fn stamp_files(dir: &Path, paths: &BTreeSet<String>) -> u64 {
    let mut hasher = DefaultHasher::new();
    dir.hash(&mut hasher);
    for path in paths {
        if let Ok(file) = fs::metadata(dir.join(path)) {
            hash_file(path.as_ref(), &file, &mut hasher);
        }
    }
    hasher.finish()
}

/// Hashes the file at `path`, or all the files in the folder there.
fn hash_tree(path: &Path, hasher: &mut impl Hasher) {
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
            hash_file(&path, &file, hasher);
        }
    }
}

fn hash_file(path: &Path, file: &fs::Metadata, hasher: &mut impl Hasher) {
    (path, Stamp::of(Some(file))).hash(hasher);
}
