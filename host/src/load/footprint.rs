//! The paths that a load looked at, for whoever watches its source.
//!
//! Only a load can find the files of a source package, since that takes running the bundler. A
//! watcher has no host to run that with, and need not be given the same `Source` as the load. So
//! the two meet here, by the source's path.

use std::collections::HashMap;
use std::fs::{self, Metadata};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock, Mutex};

use crate::util::{WeakMap, lock};

/// The bytes of all the paths. This is several times what the largest package needs.
const MAX_BYTES: usize = 16 << 20;

/// What tells one state of a path from another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Stamp {
    Missing,
    /// What is in a folder matters only where it was looked at too.
    Folder,
    /// A folder that was listed, with the time when a name in it last came or went.
    Listing(Option<(i64, i64)>),
    File {
        inode: u64,
        size: u64,
        changed: (i64, i64),
    },
}

impl Stamp {
    fn listing(path: &Path) -> Self {
        Stamp::Listing(
            fs::metadata(path)
                .ok()
                .map(|dir| (dir.ctime(), dir.ctime_nsec())),
        )
    }

    /// The stamp that `path` has now, when it is looked at in the same way.
    pub(super) fn again(self, path: &Path) -> Self {
        match self {
            Stamp::Listing(_) => Self::listing(path),
            _ => Self::of(fs::metadata(path).ok().as_ref()),
        }
    }

    pub(super) fn of(file: Option<&Metadata>) -> Self {
        match file {
            None => Stamp::Missing,
            Some(file) if file.is_dir() => Stamp::Folder,
            Some(file) => Stamp::File {
                inode: file.ino(),
                size: file.len(),
                changed: (file.ctime(), file.ctime_nsec()),
            },
        }
    }
}

/// The paths that loads of one source have looked at. It lasts while a watcher or a package has it.
#[derive(Debug, Default)]
pub(crate) struct Footprint(Mutex<Paths>);

#[derive(Debug, Default)]
struct Paths {
    /// Each path, as it was when it was last looked at.
    stamps: HashMap<PathBuf, Stamp>,
    bytes: usize,
}

impl Footprint {
    pub(super) fn of(source: &Path) -> Arc<Self> {
        static ALL: LazyLock<WeakMap<PathBuf, Footprint>> = LazyLock::new(WeakMap::default);
        ALL.get_or_insert_with(source.into(), Footprint::default)
    }

    pub(super) fn look_at(&self, path: &Path) -> Option<Metadata> {
        let file = fs::metadata(path).ok();
        self.record(path, Stamp::of(file.as_ref()));
        file
    }

    pub(super) fn look_into(&self, dir: &Path) {
        self.record(dir, Stamp::listing(dir));
    }

    fn record(&self, path: &Path, stamp: Stamp) {
        let mut paths = lock(&self.0);
        if paths.stamps.insert(path.into(), stamp).is_none() {
            paths.bytes += size_of::<(PathBuf, Stamp)>() + path.as_os_str().len();
        }
        // Paths that only an earlier version imported are kept until then, and do no harm.
        if paths.bytes > MAX_BYTES {
            *paths = Paths::default();
        }
    }

    pub(super) fn stamps(&self) -> HashMap<PathBuf, Stamp> {
        lock(&self.0).stamps.clone()
    }
}
