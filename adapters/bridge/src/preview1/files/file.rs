//! The calls on an open file.

use wasip2::filesystem::types::{Advice, filesystem_error_code};
use wasip2::io::streams::StreamError;

use super::{File, convert, with};
use crate::guest::Span;
use crate::preview1::io::{Buffers, CHUNK};
use crate::preview1::{Errno, Result, flags, rights, store_size, store_u64};

impl File {
    /// Checks that this is a file, opened with all of `access`.
    fn require(&self, access: u64) -> Result {
        if self.is_directory() || self.access & access != access {
            return Err(Errno::Badf.into());
        }
        Ok(())
    }

    pub fn unread(&self) -> std::result::Result<u64, Errno> {
        Ok(self.handle.stat()?.size.saturating_sub(self.position))
    }

    pub fn read(&mut self, buffers: Buffers) -> Result<usize> {
        let len = self.read_at(buffers, self.position)?;
        self.position += len as u64;
        Ok(len)
    }

    fn read_at(&self, buffers: Buffers, offset: u64) -> Result<usize> {
        if self.is_directory() {
            return Err(Errno::Isdir.into());
        }
        self.require(rights::READ)?;
        let mut total = 0;
        for mut buffer in buffers {
            while buffer.len() > 0 {
                let (len, at) = (buffer.len().min(CHUNK), offset.saturating_add(total as u64));
                let (bytes, ended) = match self.handle.read(len as u64, at) {
                    Err(_) if total > 0 => return Ok(total),
                    read => read?,
                };
                buffer.take(bytes.len()).write(&bytes);
                total += bytes.len();
                if ended || bytes.is_empty() {
                    return Ok(total);
                }
            }
        }
        Ok(total)
    }

    pub fn write(&mut self, buffers: Buffers) -> Result<usize> {
        if self.flags & flags::APPEND == 0 {
            let len = self.write_at(buffers, self.position)?;
            self.position += len as u64;
            return Ok(len);
        }
        // Only a stream appends atomically, which another call may rely on.
        self.require(rights::WRITE)?;
        let stream = self.handle.append_via_stream()?;
        let len = buffers.drain(|bytes| {
            let append = || {
                stream.subscribe().block();
                let len = bytes.len().min(stream.check_write()? as usize);
                stream.write(&bytes[..len])?;
                stream.blocking_flush().map(|()| len)
            };
            append().map_err(|error| stream_errno(error).into())
        })?;
        self.position = self.handle.stat()?.size;
        self.sync_if_asked().map(|()| len)
    }

    fn write_at(&self, buffers: Buffers, mut offset: u64) -> Result<usize> {
        self.require(rights::WRITE)?;
        let len = buffers.drain(|bytes| {
            let len = self.handle.write(bytes, offset)?;
            offset += len;
            Ok(len as usize)
        })?;
        self.sync_if_asked().map(|()| len)
    }

    /// Hosts may refuse to open a file for synchronous writes, so we do it.
    fn sync_if_asked(&self) -> Result {
        if self.flags & flags::SYNC != 0 {
            self.handle.sync()?;
        } else if self.flags & flags::DSYNC != 0 {
            self.handle.sync_data()?;
        }
        Ok(())
    }
}

fn stream_errno(error: StreamError) -> Errno {
    match error {
        StreamError::LastOperationFailed(error) => {
            filesystem_error_code(&error).map_or(Errno::Io, Errno::from)
        }
        StreamError::Closed => Errno::Io,
    }
}

pub fn fd_pread(fd: u32, iovs: u32, count: u32, offset: u64, out: u32) -> Result {
    let buffers = Buffers::load(iovs, count)?;
    store_size(out, with(fd, Errno::Spipe, |file| file.read_at(buffers, offset))?)
}

pub fn fd_pwrite(fd: u32, iovs: u32, count: u32, offset: u64, out: u32) -> Result {
    let buffers = Buffers::load(iovs, count)?;
    store_size(out, with(fd, Errno::Spipe, |file| file.write_at(buffers, offset))?)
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
    with(fd, Errno::Spipe, |file| Ok(file.handle.advise(offset, len, advice)?))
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
    with(fd, Errno::Inval, |file| Ok(file.handle.set_times(accessed, modified)?))
}

pub fn fd_sync(fd: u32) -> Result {
    with(fd, Errno::Inval, |file| Ok(file.handle.sync()?))
}

pub fn fd_datasync(fd: u32) -> Result {
    with(fd, Errno::Inval, |file| Ok(file.handle.sync_data()?))
}
