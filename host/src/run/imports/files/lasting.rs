//! Follows a guest's changes to `/volume/data`, so that the disk has them before the call ends.

use std::collections::HashSet;
use std::fs::File;
use std::mem;
use std::path::Path;

use cap_primitives::fs::{FollowSymlinks, stat};

use super::{Fd, Files};
use crate::context::CallContext;
use crate::storage::{BULK, Unsynced};
use crate::types::{Crash, Level, Outcome};

#[derive(Default)]
pub(super) struct Lasting {
    /// The guest's handles to directories in the area, if its volume is synced.
    dirs: HashSet<u32>,
    unsynced: Unsynced,
}

impl Lasting {
    /// Notes a handle to a directory in the area.
    pub(super) fn follow(&mut self, fd: &Fd) {
        self.dirs.insert(fd.rep());
    }

    pub(super) fn forget(&mut self, fd: &Fd) {
        self.dirs.remove(&fd.rep());
    }

    /// The record of changes, if what is beneath `fd` belongs in it.
    pub(super) fn beneath(&mut self, fd: &Fd) -> Option<&mut Unsynced> {
        self.dirs.contains(&fd.rep()).then_some(&mut self.unsynced)
    }

    /// Notes that the name `path` was added beneath `fd`, or removed.
    pub(super) fn named(&mut self, fd: &Fd, dir: &File, path: &str) {
        if let Some(unsynced) = self.beneath(fd) {
            unsynced.name(dir, path.as_ref());
        }
    }

    /// Notes that `path` beneath `fd` came from `/volume/tmp`, where nothing is synced.
    pub(super) fn moved_in(&mut self, fd: &Fd, dir: &File, path: &Path) {
        let Some(unsynced) = self.beneath(fd) else {
            return;
        };
        if stat(dir, path, FollowSymlinks::No).is_ok_and(|found| found.is_file()) {
            unsynced.contents(dir, path);
        } else {
            unsynced.sync_everything();
        }
    }
}

impl Files {
    /// Waits until the disk has the guest's changes, if it made any. An error takes the place of
    /// the guest's answer.
    pub(crate) fn sync<'a>(
        &mut self,
        context: &'a CallContext,
    ) -> Option<impl Future<Output = Result<(), Outcome>> + use<'a>> {
        if self.lasting.unsynced.is_empty() {
            return None;
        }
        let session = context.session.as_ref()?;
        let volume = self.volume.clone()?;
        let unsynced = mem::take(&mut self.lasting.unsynced);
        let storage = self.storage.clone();
        let sync = move || unsynced.sync(&volume).map_err(|cause| storage.error(cause));
        Some(async move {
            let synced = context.deadline.bound(session.run(BULK, sync)).await;
            synced.map_err(Crash::from)?.map_err(|error| {
                context.logs.push(Level::Warn, error.to_string());
                Outcome::Error("what the call wrote to /volume/data could not be saved".into())
            })
        })
    }
}
