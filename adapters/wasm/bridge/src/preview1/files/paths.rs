//! The calls that name a path beneath an open directory.

use std::rc::Rc;

use wasip2::filesystem::types::{self as wasi, DescriptorFlags, OpenFlags, PathFlags};

use super::with;
use crate::guest::Span;
use crate::preview1::open_file::File;
use crate::preview1::{Errno, Result, convert, descriptors, rights, store_size};

/// `PATH_MAX` on Linux, which no host exceeds.
const MAX_PATH: usize = 4096;

fn text(ptr: u32, len: u32) -> Result<String> {
    let span = Span::new(ptr, len)?;
    if span.len() > MAX_PATH {
        return Err(Errno::Nametoolong.into());
    }
    String::from_utf8(span.read()).map_err(|_| Errno::Ilseq.into())
}

fn at(fd: u32, path: u32, len: u32) -> Result<(Rc<wasi::Descriptor>, String)> {
    let directory = with(fd, Errno::Notdir, |file| Ok(file.handle.clone()))?;
    Ok((directory, text(path, len)?))
}

/// These flags, like those for opening, have the same bits in both versions.
fn path_flags(lookup: u32) -> PathFlags {
    PathFlags::from_bits_truncate(lookup as u8)
}

#[expect(clippy::too_many_arguments, reason = "WASI fixes the signature")]
pub fn path_open(
    fd: u32,
    lookup: u32,
    path: u32,
    len: u32,
    open: u32,
    wanted: u64,
    _inheriting: u64,
    flags: u32,
    out: u32,
) -> Result {
    Span::new(out, 4)?;
    let (directory, path) = at(fd, path, len)?;
    let mut access = DescriptorFlags::empty();
    access.set(DescriptorFlags::READ, wanted & rights::READ != 0);
    access.set(DescriptorFlags::WRITE, wanted & rights::WRITE != 0);
    let fd = descriptors::insert(|| {
        let open = OpenFlags::from_bits_truncate(open as u8);
        let handle = directory.open_at(path_flags(lookup), &path, open, access)?;
        let (kind, access) = (handle.get_type()?, wanted & (rights::READ | rights::WRITE));
        Ok(File::new(handle, kind, access, flags as u16))
    })?;
    store_size(out, fd)
}

pub fn path_create_directory(fd: u32, path: u32, len: u32) -> Result {
    let (directory, path) = at(fd, path, len)?;
    Ok(directory.create_directory_at(&path)?)
}

pub fn path_remove_directory(fd: u32, path: u32, len: u32) -> Result {
    let (directory, path) = at(fd, path, len)?;
    Ok(directory.remove_directory_at(&path)?)
}

pub fn path_unlink_file(fd: u32, path: u32, len: u32) -> Result {
    let (directory, path) = at(fd, path, len)?;
    Ok(directory.unlink_file_at(&path)?)
}

pub fn path_filestat_get(fd: u32, lookup: u32, path: u32, len: u32, out: u32) -> Result {
    let (directory, path) = at(fd, path, len)?;
    let stat = directory.stat_at(path_flags(lookup), &path)?;
    let hash = directory.metadata_hash_at(path_flags(lookup), &path)?;
    convert::filestat(&stat, hash).store(out)
}

pub fn path_filestat_set_times(
    fd: u32,
    lookup: u32,
    path: u32,
    len: u32,
    accessed: u64,
    modified: u64,
    which: u32,
) -> Result {
    let (directory, path) = at(fd, path, len)?;
    let [accessed, modified] = convert::timestamps(accessed, modified, which)?;
    Ok(directory.set_times_at(path_flags(lookup), &path, accessed, modified)?)
}

pub fn path_rename(fd: u32, path: u32, len: u32, to_fd: u32, to: u32, to_len: u32) -> Result {
    let ((directory, path), (to_directory, to)) = (at(fd, path, len)?, at(to_fd, to, to_len)?);
    Ok(directory.rename_at(&path, &to_directory, &to)?)
}

pub fn path_link(
    fd: u32,
    lookup: u32,
    path: u32,
    len: u32,
    to_fd: u32,
    to: u32,
    to_len: u32,
) -> Result {
    let ((directory, path), (to_directory, to)) = (at(fd, path, len)?, at(to_fd, to, to_len)?);
    Ok(directory.link_at(path_flags(lookup), &path, &to_directory, &to)?)
}

pub fn path_symlink(target: u32, target_len: u32, fd: u32, path: u32, len: u32) -> Result {
    let (directory, path) = at(fd, path, len)?;
    Ok(directory.symlink_at(&text(target, target_len)?, &path)?)
}

pub fn path_readlink(fd: u32, path: u32, len: u32, buffer: u32, size: u32, out: u32) -> Result {
    let (directory, path) = at(fd, path, len)?;
    let (buffer, target) = (Span::new(buffer, size)?, directory.readlink_at(&path)?);
    buffer.write(target.as_bytes());
    store_size(out, buffer.len().min(target.len()))
}
