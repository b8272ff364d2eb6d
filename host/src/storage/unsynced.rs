//! The changes that a power cut could still undo.

use std::collections::HashMap;
use std::fs::File;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use cap_primitives::fs::{self as beneath, OpenOptions, OpenOptionsExt};
use rustix::fs::OFlags;

use super::Volume;

/// Beyond this many, one sync of the whole file system is quicker, and needs no descriptors.
const MAX_OPEN: usize = 64;

/// The files and directories of one volume that must be flushed to the disk.
///
/// Each is opened anew, because sharing a guest's descriptor would keep its file locked as open.
#[derive(Default)]
pub(crate) struct Unsynced {
    by_inode: HashMap<u64, File>,
    everything: bool,
}

impl Unsynced {
    pub(crate) fn is_empty(&self) -> bool {
        self.by_inode.is_empty() && !self.everything
    }

    /// Notes that the file or directory at `path` has changed, or is about to.
    pub(crate) fn contents(&mut self, dir: &File, path: &Path) {
        if self.everything {
            return;
        }
        let mut options = OpenOptions::new();
        options
            .read(true)
            .custom_flags(OFlags::NONBLOCK.bits() as i32);
        let opened = beneath::open(dir, &Path::new(".").join(path), &options);
        match opened.and_then(|file| Ok((file.metadata()?.ino(), file))) {
            Ok((inode, file)) if self.by_inode.len() < MAX_OPEN => {
                self.by_inode.entry(inode).or_insert(file);
            }
            _ => self.sync_everything(),
        }
    }

    /// Notes that the name `path` was added to its directory, or removed from it.
    pub(crate) fn name(&mut self, dir: &File, path: &Path) {
        self.contents(dir, path.parent().unwrap_or(path));
    }

    /// Notes a change whose extent is not known, such as the arrival of a whole tree.
    pub(crate) fn sync_everything(&mut self) {
        self.everything = true;
        self.by_inode.clear();
    }

    /// Waits until the disk has all of the changes.
    pub(crate) fn sync(self, volume: &Volume) -> io::Result<()> {
        let session = volume.dir_lock();
        if self.everything {
            return sync_file_system(session.dir());
        }
        // The session itself may be new.
        let sessions = File::open(session.path().join(".."))?;
        let above = [session.dir(), &sessions];
        self.by_inode
            .values()
            .chain(above)
            .try_for_each(File::sync_all)
    }
}

#[cfg(target_os = "linux")]
fn sync_file_system(dir: &File) -> io::Result<()> {
    Ok(rustix::fs::syncfs(dir)?)
}

#[cfg(not(target_os = "linux"))]
fn sync_file_system(dir: &File) -> io::Result<()> {
    rustix::fs::sync();
    dir.sync_all()
}
