//! The calls on an open directory that name no path.

use super::with;
use crate::guest::Span;
use crate::preview1::{Errno, Record, Result, convert, store_size};

fn with_mount(fd: u32, f: impl FnOnce(&str) -> Result) -> Result {
    // The host uses a snapshot only for a call that has just these mounts.
    #[cfg(feature = "pausing")]
    if crate::pausing::is_early() {
        return match fd {
            3 => f("/package"),
            4 => f("/volume/tmp"),
            _ => Err(Errno::Badf.into()),
        };
    }
    with(fd, Errno::Badf, |file| {
        f(file.mount.as_ref().ok_or(Errno::Badf)?)
    })
}

pub fn fd_prestat_get(fd: u32, out: u32) -> Result {
    with_mount(fd, |mount| {
        Record::<8>::new()
            .with(4, (mount.len() as u32).to_le_bytes())
            .store(out)
    })
}

pub fn fd_prestat_dir_name(fd: u32, buffer: u32, len: u32) -> Result {
    let buffer = Span::new(buffer, len)?;
    with_mount(fd, |mount| {
        if buffer.len() < mount.len() {
            return Err(Errno::Nametoolong.into());
        }
        buffer.write(mount.as_bytes());
        Ok(())
    })
}

/// A cookie is an index into a snapshot. So going on from one costs nothing,
/// and deleting entries meanwhile skips none.
pub fn fd_readdir(fd: u32, buffer: u32, len: u32, cookie: u64, out: u32) -> Result {
    let mut rest = Span::new(buffer, len)?;
    with(fd, Errno::Notdir, |directory| {
        if cookie == 0 || directory.listing.is_empty() {
            directory.list()?;
        }
        let start = usize::try_from(cookie).unwrap_or(usize::MAX);
        for (index, entry) in directory.listing.iter().enumerate().skip(start) {
            if rest.len() == 0 {
                break;
            }
            let header = Record::<24>::new()
                .with(0, (index as u64 + 1).to_le_bytes())
                .with(8, directory.inode(&entry.name).to_le_bytes())
                .with(16, (entry.name.len() as u32).to_le_bytes())
                .with(20, [convert::filetype(entry.type_)]);
            // The last entry is cut short, which tells the guest to ask again.
            rest.take(header.0.len()).write(&header.0);
            rest.take(entry.name.len()).write(entry.name.as_bytes());
        }
        Ok(())
    })?;
    store_size(out, len as usize - rest.len())
}
