//! The file calls, on `wasi:filesystem`.
//!
//! A descriptor's position lives here and every transfer names its offset, so
//! there is no stream whose idea of the position could go stale.

mod convert;
mod directory;
mod file;
mod paths;

use std::rc::Rc;

use wasip2::filesystem::preopens::get_directories;
use wasip2::filesystem::types::{self as wasi, DescriptorType};

use super::descriptors::{self, Descriptor};
use super::{Errno, Record, Result, rights};
pub use directory::*;
pub use file::*;
pub use paths::*;

/// An open file or directory.
pub struct File {
    /// Shared, so that a call can hold two while the table is not borrowed.
    handle: Rc<wasi::Descriptor>,
    kind: DescriptorType,
    /// `rights::READ` and `rights::WRITE`, as it was opened.
    access: u64,
    flags: u16,
    position: u64,
    /// Where it is mounted, if it is a preopen.
    mount: Option<String>,
    /// What `fd_readdir` found when it last started from the top.
    listing: Vec<wasi::DirectoryEntry>,
}

pub fn preopens() -> impl Iterator<Item = File> {
    get_directories().into_iter().map(|(handle, mount)| File {
        mount: Some(mount),
        ..File::new(handle, DescriptorType::Directory, rights::READ, 0)
    })
}

impl File {
    fn new(handle: wasi::Descriptor, kind: DescriptorType, access: u64, flags: u16) -> Self {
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
        let (base, inheriting) = match self.is_directory() {
            true => (rights::DIRECTORY, rights::DIRECTORY | rights::FILE),
            false => (rights::FILE & !(rights::READ | rights::WRITE) | self.access, 0),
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
        Ok(convert::filestat(&self.handle.stat()?, self.handle.metadata_hash()?))
    }
}

/// Runs `f` on a file or directory. On stdio, fails with `otherwise`.
fn with<T>(fd: u32, otherwise: Errno, f: impl FnOnce(&mut File) -> Result<T>) -> Result<T> {
    descriptors::with(fd, |descriptor| match descriptor {
        Descriptor::File(file) => f(file),
        _ => Err(otherwise.into()),
    })
}
