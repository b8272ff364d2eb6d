//! A file or directory that the guest has open, on `wasi:filesystem`.
//!
//! A descriptor's position lives here and every transfer names its offset, so
//! there is no stream whose idea of the position could go stale.

use std::rc::Rc;

use wasip2::filesystem::preopens::get_directories;
use wasip2::filesystem::types::{
    self as wasi, DescriptorType, DirectoryEntry, PathFlags, filesystem_error_code,
};
use wasip2::io::streams::StreamError;

use super::buffers::{Buffers, CHUNK};
use super::{Errno, Record, Result, convert, flags, rights};

/// An open file or directory.
pub struct File {
    /// Shared, so that a call can hold two while the table is not borrowed.
    pub handle: Rc<wasi::Descriptor>,
    kind: DescriptorType,
    /// `rights::READ` and `rights::WRITE`, as it was opened.
    access: u64,
    flags: u16,
    pub position: u64,
    /// Where it is mounted, if it is a preopen.
    pub mount: Option<String>,
    /// What `fd_readdir` found when it last started from the top.
    pub listing: Vec<wasi::DirectoryEntry>,
}

pub fn preopens() -> impl Iterator<Item = File> {
    get_directories().into_iter().map(|(handle, mount)| File {
        mount: Some(mount),
        ..File::new(handle, DescriptorType::Directory, rights::READ, 0)
    })
}

impl File {
    pub fn new(handle: wasi::Descriptor, kind: DescriptorType, access: u64, flags: u16) -> Self {
        File {
            handle: Rc::new(handle),
            kind,
            access,
            flags,
            position: 0,
            mount: None,
            listing: Vec::new(),
        }
    }

    fn is_directory(&self) -> bool {
        self.kind == DescriptorType::Directory
    }

    pub fn fdstat(&self) -> Record<24> {
        let (base, inheriting) = if self.is_directory() {
            (rights::DIRECTORY, rights::DIRECTORY | rights::FILE)
        } else {
            (
                rights::FILE & !(rights::READ | rights::WRITE) | self.access,
                0,
            )
        };
        Record::new()
            .with(0, [convert::filetype(self.kind)])
            .with(2, self.flags.to_le_bytes())
            .with(8, base.to_le_bytes())
            .with(16, inheriting.to_le_bytes())
    }

    pub fn set_flags(&mut self, flags: u16) {
        self.flags = flags;
    }

    pub fn filestat(&self) -> Result<Record<64>> {
        Ok(convert::filestat(
            &self.handle.stat()?,
            self.handle.metadata_hash()?,
        ))
    }

    pub fn list(&mut self) -> Result {
        let stream = self.handle.read_directory()?;
        let dots = [".", ".."].map(|name| DirectoryEntry {
            type_: DescriptorType::Directory,
            name: name.into(),
        });
        let mut listing = Vec::from(dots);
        while let Some(entry) = stream.read_directory_entry()? {
            listing.push(entry);
        }
        self.listing = listing;
        Ok(())
    }

    /// 0, which is "unknown", for an entry that has gone.
    pub fn inode(&self, name: &str) -> u64 {
        // A directory's parent is out of its reach.
        let name = if name == ".." { "." } else { name };
        let hash = self.handle.metadata_hash_at(PathFlags::empty(), name);
        hash.map_or(0, |hash| hash.lower)
    }

    /// Checks that this is a file, opened with all of `access`.
    pub fn require(&self, access: u64) -> Result {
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

    pub fn read_at(&self, buffers: Buffers, offset: u64) -> Result<usize> {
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

    pub fn write_at(&self, buffers: Buffers, mut offset: u64) -> Result<usize> {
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
