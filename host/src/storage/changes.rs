//! Every operation that changes a volume's size. A path is resolved beneath the
//! directory that comes with it.
//!
//! A file that is deleted while open still takes space. So whoever has a file open
//! locks it shared, and such a file is moved to `held` instead, where it counts
//! until its lock is free.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, Seek};
use std::os::unix::fs::FileExt;
use std::path::Path;

use cap_primitives::fs::{self as beneath, DirOptions, FollowSymlinks, OpenOptions};
use rustix::fs::{AtFlags, FileType, Mode, OFlags, Stat, linkat, openat, statat};
use rustix::io::Errno;

use super::ledger::ENTRY;
use super::lock::locked;
use super::{LedgerGuard, WriteBudget, found, tree};

impl LedgerGuard {
    /// Writes all of `bytes` at `offset`, or at the end if there is none.
    pub(crate) fn write(
        &mut self,
        file: &File,
        offset: Option<u64>,
        bytes: &[u8],
        budget: Option<&WriteBudget>,
    ) -> io::Result<()> {
        if bytes.is_empty() {
            return Ok(());
        }
        let before = end_of(file)?;
        let (offset, len) = (offset.unwrap_or(before), bytes.len() as u64);
        let growth = offset.saturating_add(len).saturating_sub(before);
        self.make_room(growth, budget)?;
        budget.map_or(Ok(()), |budget| budget.spend_bytes(len.max(growth)))?;
        if growth == 0 {
            return file.write_all_at(bytes, offset);
        }
        self.begin()?;
        let written = file.write_all_at(bytes, offset);
        match written {
            Ok(()) => self.add(growth),
            // The disk may have filled up halfway.
            Err(_) => self.add(end_of(file)?.saturating_sub(before)),
        }
        written
    }

    pub(crate) fn set_len(
        &mut self,
        file: &File,
        len: u64,
        budget: &WriteBudget,
    ) -> io::Result<()> {
        let before = end_of(file)?;
        let growth = len.saturating_sub(before);
        self.make_room(growth, Some(budget))?;
        budget.spend_bytes(growth)?;
        self.begin()?;
        file.set_len(len)?;
        self.add(len);
        self.subtract(before);
        Ok(())
    }

    /// Marks a file that was just opened as being open. That need not wait, since
    /// only a holder of the ledger locks a file exclusively.
    pub(crate) fn register(&self, file: &File) -> io::Result<()> {
        Ok(file.try_lock_shared()?)
    }

    /// Creates a file that is not there yet, and opens it to read and write.
    pub(crate) fn create(
        &mut self,
        dir: &File,
        path: &Path,
        budget: Option<&WriteBudget>,
    ) -> io::Result<File> {
        let mut options = OpenOptions::new();
        options.read(true).write(true).create_new(true);
        let file = self.add_entry(dir, path, budget, || beneath::open(dir, path, &options))?;
        self.register(&file).map(|()| file)
    }

    pub(crate) fn create_dir(
        &mut self,
        dir: &File,
        path: &Path,
        budget: Option<&WriteBudget>,
    ) -> io::Result<()> {
        let create = || beneath::create_dir(dir, path, &DirOptions::new());
        self.add_entry(dir, path, budget, create)
    }

    fn add_entry<T>(
        &mut self,
        dir: &File,
        path: &Path,
        budget: Option<&WriteBudget>,
        create: impl FnOnce() -> io::Result<T>,
    ) -> io::Result<T> {
        // `mkdir -p` must get past what exists, even on a full volume.
        if found(beneath::stat(dir, path, FollowSymlinks::No))?.is_some() {
            return Err(Errno::EXIST.into());
        }
        self.make_room(ENTRY, budget)?;
        budget.map_or(Ok(()), WriteBudget::spend_entry)?;
        self.begin()?;
        create().inspect(|_| self.add(ENTRY))
    }

    pub(crate) fn remove_file(&mut self, dir: &File, path: &Path) -> io::Result<()> {
        self.displace(dir, path, || beneath::remove_file(dir, path))
    }

    pub(crate) fn remove_dir(&mut self, dir: &File, path: &Path) -> io::Result<()> {
        self.displace(dir, path, || beneath::remove_dir(dir, path))
    }

    pub(crate) fn rename(&mut self, from: (&File, &Path), to: (&File, &Path)) -> io::Result<()> {
        let rename = || beneath::rename(from.0, from.1, to.0, to.1);
        let inode = |(dir, path)| entry(dir, path).map(|entry| entry.map(|(.., stat)| stat.st_ino));
        if inode(from)? == inode(to)? {
            return rename();
        }
        self.displace(to.0, to.1, rename)
    }

    /// Deletes everything in `dir`, and says whether there was anything.
    pub(super) fn clear(&mut self, dir: &File) -> io::Result<bool> {
        let mut any = false;
        tree::walk(dir, |dir, name, stat| {
            any = true;
            self.retire(dir, name, stat, || tree::unlink(dir, name, stat))
        })?;
        Ok(any)
    }

    /// Runs an operation that, if it succeeds, does away with what is at `path`.
    fn displace(
        &mut self,
        dir: &File,
        path: &Path,
        operation: impl FnOnce() -> io::Result<()>,
    ) -> io::Result<()> {
        match entry(dir, path)? {
            Some((parent, name, stat)) => self.retire(&parent, name, &stat, operation),
            None => operation(),
        }
    }

    fn retire(
        &mut self,
        dir: &File,
        name: &OsStr,
        stat: &Stat,
        unlink: impl FnOnce() -> io::Result<()>,
    ) -> io::Result<()> {
        self.begin()?;
        if !is_open(dir, name, stat)? {
            return unlink().inspect(|()| self.subtract(cost(stat)));
        }
        if self.note_holding() {
            self.sweep()?;
        }
        let held = self.dir("held")?;
        let alias = stat.st_ino.to_string();
        linkat(dir, name, &held, &alias, AtFlags::empty())?;
        unlink().inspect_err(|_| _ = tree::unlink(&held, alias.as_ref(), stat))
    }

    /// Deletes the held files that have since been closed.
    pub(super) fn sweep(&mut self) -> io::Result<()> {
        let held = self.dir("held")?;
        tree::walk(&held, |dir, name, stat| {
            if !is_open(dir, name, stat)? {
                self.begin()?;
                tree::unlink(dir, name, stat)?;
                self.subtract(cost(stat));
            }
            Ok(())
        })
    }

    fn make_room(&mut self, growth: u64, budget: Option<&WriteBudget>) -> io::Result<()> {
        if growth > self.room() {
            self.sweep()?;
        }
        let (kind, why) = if growth > self.room() {
            (io::ErrorKind::StorageFull, "the session's volume is full")
        } else if growth > self.room_on_host() {
            (
                io::ErrorKind::ResourceBusy,
                "the host is busy: its volumes hold all that they may",
            )
        } else {
            return Ok(());
        };
        Err(budget.map_or_else(|| io::Error::new(kind, why), |budget| budget.refuse(why)))
    }

    pub(super) fn recount(&mut self) -> io::Result<()> {
        let mut used = 0_u64;
        for area in ["tmp", "data", "held"] {
            let root = self.dir(area)?;
            tree::walk(&root, |dir, name, stat| {
                // Whoever died between linking and unlinking left it in both.
                if area == "held" && stat.st_nlink > 1 {
                    return tree::unlink(dir, name, stat);
                }
                used = used.saturating_add(cost(stat));
                Ok(())
            })?;
        }
        self.settle(used);
        Ok(())
    }
}

/// What `path` names, if anything: its directory, its name there, and itself.
fn entry<'a>(dir: &File, path: &'a Path) -> io::Result<Option<(File, &'a OsStr, Stat)>> {
    let Some((parent, name)) = path.parent().zip(path.file_name()) else {
        return Ok(None);
    };
    let parent = beneath::open_dir(dir, &Path::new(".").join(parent))?;
    let stat = found(statat(&parent, name, AtFlags::SYMLINK_NOFOLLOW))?;
    Ok(stat.map(|stat| (parent, name, stat)))
}

fn is_open(dir: &File, name: &OsStr, stat: &Stat) -> io::Result<bool> {
    if !FileType::from_raw_mode(stat.st_mode).is_file() {
        return Ok(false);
    }
    let flags = OFlags::NOFOLLOW | OFlags::CLOEXEC;
    let file = File::from(openat(dir, name, flags, Mode::empty())?);
    let free = locked(file.try_lock())?;
    // Closing would not unlock it while a child being forked shares it.
    file.unlock()?;
    Ok(!free)
}

/// Unlike `fstat`, this does not make Linux record the next write's exact time,
/// which costs more than all of our bookkeeping. Nobody uses the file's offset.
fn end_of(mut file: &File) -> io::Result<u64> {
    file.seek(io::SeekFrom::End(0))
}

fn length(stat: &Stat) -> u64 {
    u64::try_from(stat.st_size).unwrap_or_default()
}

pub(super) fn cost(stat: &Stat) -> u64 {
    ENTRY + if tree::is_dir(stat) { 0 } else { length(stat) }
}
