//! Walks trees that a guest made. One can be far deeper than any path, stack or
//! table of descriptors allows, which rules out `fs::remove_dir_all`.

use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use rustix::fs::{AtFlags, Dir, FileType, Mode, OFlags, Stat, openat, statat, unlinkat};

/// A directory on the way from the root to where the walk is.
struct Level {
    inode: u64,
    /// The last of these is the one being walked, if any is.
    subdirs: Vec<(OsString, Stat)>,
}

/// Visits everything beneath `root`, a directory after what is in it, and follows
/// no link. The visitor may delete what it is shown.
pub(super) fn walk(
    root: &File,
    mut visit: impl FnMut(&File, &OsStr, &Stat) -> io::Result<()>,
) -> io::Result<()> {
    let mut dir = open_dir(root, ".")?;
    let mut above = Vec::new();
    let mut level = scan(&dir, &mut visit)?;
    loop {
        if let Some((name, _)) = level.subdirs.last() {
            dir = open_dir(&dir, name)?;
            above.push(std::mem::replace(&mut level, scan(&dir, &mut visit)?));
            continue;
        }
        let Some(parent) = above.pop() else {
            return Ok(());
        };
        (dir, level) = (open_dir(&dir, "..")?, parent);
        if dir.metadata()?.ino() != level.inode {
            return Err(io::Error::other("a directory was moved while being read"));
        }
        if let Some((name, stat)) = level.subdirs.pop() {
            visit(&dir, &name, &stat)?;
        }
    }
}

/// Visits the files of one directory, and sets its directories aside.
fn scan(
    dir: &File,
    visit: &mut impl FnMut(&File, &OsStr, &Stat) -> io::Result<()>,
) -> io::Result<Level> {
    let mut subdirs = Vec::new();
    for entry in Dir::read_from(dir)? {
        let entry = entry?;
        let name = OsStr::from_bytes(entry.file_name().to_bytes());
        if name == "." || name == ".." {
            continue;
        }
        let Some(stat) = super::found(statat(dir, name, AtFlags::SYMLINK_NOFOLLOW))? else {
            continue;
        };
        if is_dir(&stat) {
            subdirs.push((name.to_owned(), stat));
        } else {
            visit(dir, name, &stat)?;
        }
    }
    let inode = dir.metadata()?.ino();
    Ok(Level { inode, subdirs })
}

/// Deletes a directory and everything in it.
pub(super) fn remove(path: &Path) -> io::Result<()> {
    walk(&File::open(path)?, unlink)?;
    fs::remove_dir(path)
}

pub(super) fn unlink(dir: &File, name: &OsStr, stat: &Stat) -> io::Result<()> {
    let mut flags = AtFlags::empty();
    flags.set(AtFlags::REMOVEDIR, is_dir(stat));
    Ok(unlinkat(dir, name, flags)?)
}

pub(super) fn open_dir(parent: &File, name: impl AsRef<OsStr>) -> io::Result<File> {
    let flags = OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    Ok(openat(parent, name.as_ref(), flags, Mode::empty())?.into())
}

pub(super) fn is_dir(stat: &Stat) -> bool {
    FileType::from_raw_mode(stat.st_mode).is_dir()
}
