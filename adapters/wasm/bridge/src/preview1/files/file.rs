//! The calls on an open file.

use wasip2::filesystem::types::Advice;

use super::with;
use crate::guest::Span;
use crate::preview1::buffers::Buffers;
use crate::preview1::{Errno, Result, convert, rights, store_size, store_u64};

pub fn fd_pread(fd: u32, iovs: u32, count: u32, offset: u64, out: u32) -> Result {
    let buffers = Buffers::load(iovs, count)?;
    store_size(
        out,
        with(fd, Errno::Spipe, |file| file.read_at(buffers, offset))?,
    )
}

pub fn fd_pwrite(fd: u32, iovs: u32, count: u32, offset: u64, out: u32) -> Result {
    let buffers = Buffers::load(iovs, count)?;
    store_size(
        out,
        with(fd, Errno::Spipe, |file| file.write_at(buffers, offset))?,
    )
}

pub fn fd_seek(fd: u32, offset: i64, whence: u32, out: u32) -> Result {
    Span::new(out, 8)?;
    with(fd, Errno::Spipe, |file| {
        file.require(0)?;
        let base = match whence {
            0 => 0,
            1 => file.position,
            2 => file.handle.stat()?.size,
            _ => return Err(Errno::Inval.into()),
        };
        let position = base.checked_add_signed(offset);
        let position = position.filter(|&position| i64::try_from(position).is_ok());
        file.position = position.ok_or(Errno::Inval)?;
        store_u64(out, file.position)
    })
}

pub fn fd_tell(fd: u32, out: u32) -> Result {
    fd_seek(fd, 0, 1, out)
}

pub fn fd_advise(fd: u32, offset: u64, len: u64, advice: u32) -> Result {
    use Advice::{DontNeed, NoReuse, Normal, Random, Sequential, WillNeed};
    let all = [Normal, Sequential, Random, WillNeed, DontNeed, NoReuse];
    let advice = *all.get(advice as usize).ok_or(Errno::Inval)?;
    with(fd, Errno::Spipe, |file| {
        Ok(file.handle.advise(offset, len, advice)?)
    })
}

/// Extending the file is all that a guest can observe of this.
pub fn fd_allocate(fd: u32, offset: u64, len: u64) -> Result {
    with(fd, Errno::Spipe, |file| {
        file.require(rights::WRITE)?;
        let end = offset.checked_add(len).ok_or(Errno::Fbig)?;
        if end > file.handle.stat()?.size {
            file.handle.set_size(end)?;
        }
        Ok(())
    })
}

pub fn fd_filestat_set_size(fd: u32, size: u64) -> Result {
    with(fd, Errno::Inval, |file| {
        file.require(rights::WRITE)?;
        Ok(file.handle.set_size(size)?)
    })
}

pub fn fd_filestat_set_times(fd: u32, accessed: u64, modified: u64, which: u32) -> Result {
    let [accessed, modified] = convert::timestamps(accessed, modified, which)?;
    with(fd, Errno::Inval, |file| {
        Ok(file.handle.set_times(accessed, modified)?)
    })
}

pub fn fd_sync(fd: u32) -> Result {
    with(fd, Errno::Inval, |file| Ok(file.handle.sync()?))
}

pub fn fd_datasync(fd: u32) -> Result {
    with(fd, Errno::Inval, |file| Ok(file.handle.sync_data()?))
}
