//! A file that appears on a volume whole, or not at all.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use cap_primitives::fs::{self as beneath, FollowSymlinks};

use super::{LedgerGuard, Volume, VolumePath, tree};

/// A file that is arriving in `held`, where it is swept up if it is abandoned. All of its methods
/// block, and so does dropping it.
pub(crate) struct Upload {
    volume: Arc<Volume>,
    place: VolumePath,
    held: File,
    name: PathBuf,
    /// This is closed before a sweep, which would otherwise take the file to be in use.
    file: Option<File>,
    bytes: u64,
}

impl Upload {
    pub(crate) fn start(volume: Arc<Volume>, place: VolumePath) -> io::Result<Self> {
        if place.is_root() {
            return Err(io::ErrorKind::IsADirectory.into());
        }
        let held = tree::open_dir(volume.dir_lock().dir(), "held")?;
        let mut guard = volume.lock_ledger_blocking()?;
        let mut names = (0_u64..).map(|number| PathBuf::from(format!("upload-{number}")));
        let free = names.find(|name| beneath::stat(&held, name, FollowSymlinks::No).is_err());
        let name = free.unwrap_or_default();
        Ok(Upload {
            file: Some(guard.create(&held, &name, None)?),
            volume,
            place,
            held,
            name,
            bytes: 0,
        })
    }

    fn file(&self) -> &File {
        self.file.as_ref().expect("only finishing closes the file")
    }

    pub(crate) fn append(&mut self, bytes: &[u8]) -> io::Result<()> {
        let mut guard = self.volume.lock_ledger_blocking()?;
        guard.write(self.file(), None, bytes, None)?;
        self.bytes += bytes.len() as u64;
        Ok(())
    }

    /// Puts the file in its place, and gives its length.
    pub(crate) fn finish(mut self) -> io::Result<u64> {
        let area = self.volume.area(self.place.area)?;
        // Otherwise a power cut could leave an empty file in the place of the old one.
        if self.volume.syncs() {
            self.file().sync_data()?;
        }
        let mut guard = self.volume.lock_ledger_blocking()?;
        let mut created = Vec::new();
        if let Err(error) = self.move_into(&mut guard, &area, &mut created) {
            for dir in created.iter().rev() {
                _ = guard.remove_dir(&area, dir);
            }
            return Err(error);
        }
        drop(guard);
        self.file = None;
        let names = created.iter().chain([&self.place.path]).map(|name| &**name);
        self.volume.sync_names(&area, names)?;
        Ok(self.bytes)
    }

    fn move_into(
        &self,
        guard: &mut LedgerGuard,
        area: &File,
        created: &mut Vec<PathBuf>,
    ) -> io::Result<()> {
        let path = &self.place.path;
        let mut parent = PathBuf::new();
        for name in path.parent().unwrap_or(Path::new("")) {
            parent.push(name);
            match guard.create_dir(area, &parent, None) {
                Ok(()) => created.push(parent.clone()),
                Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {}
                Err(error) => return Err(error),
            }
        }
        guard.rename((&self.held, &self.name), (area, path))
    }
}

impl Drop for Upload {
    fn drop(&mut self) {
        if self.file.take().is_some() {
            self.volume.sweep_soon();
        }
    }
}
