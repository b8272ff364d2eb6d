//! Lists a directory as the guest asks for entries. Wasmtime would read all of it
//! into the host's memory first, once for every handle.

use cap_primitives::fs::{ReadDir, read_base_dir};
use wasmtime::component::Resource;
use wasmtime_wasi::filesystem::Descriptor;
use wasmtime_wasi::p2::FsResult;
use wasmtime_wasi::p2::bindings::filesystem::types::{
    DescriptorType, DirectoryEntry, DirectoryEntryStream, ErrorCode, HostDirectoryEntryStream,
};

use super::{Fd, FilesView};
use crate::types::Reservation;

/// What the C library reads ahead of an open directory.
const BUFFER: usize = 32 << 10;

struct Listing {
    entries: ReadDir,
    _memory: Reservation,
}

/// The bindings name Wasmtime's type for these handles, and the table holds ours.
fn ours(stream: &Resource<DirectoryEntryStream>) -> Resource<Listing> {
    Resource::new_own(stream.rep())
}

impl FilesView<'_> {
    pub(super) fn start_listing(&mut self, fd: &Fd) -> FsResult<Resource<DirectoryEntryStream>> {
        let Descriptor::Dir(dir) = self.table.get(fd)? else {
            return Err(ErrorCode::NotDirectory.into());
        };
        let listing = Listing {
            _memory: self.reserve(BUFFER)?,
            entries: read_base_dir(&dir.dir)?,
        };
        Ok(Resource::new_own(self.table.push(listing)?.rep()))
    }
}

impl HostDirectoryEntryStream for FilesView<'_> {
    async fn read_directory_entry(
        &mut self,
        stream: Resource<DirectoryEntryStream>,
    ) -> FsResult<Option<DirectoryEntry>> {
        for entry in &mut self.table.get_mut(&ours(&stream))?.entries {
            let entry = entry?;
            // A guest could not open it, and an error would hide all the others.
            let Ok(name) = entry.file_name().into_string() else {
                continue;
            };
            let type_ = match entry.file_type()? {
                kind if kind.is_dir() => DescriptorType::Directory,
                kind if kind.is_file() => DescriptorType::RegularFile,
                kind if kind.is_symlink() => DescriptorType::SymbolicLink,
                _ => DescriptorType::Unknown,
            };
            return Ok(Some(DirectoryEntry { type_, name }));
        }
        Ok(None)
    }

    fn drop(&mut self, stream: Resource<DirectoryEntryStream>) -> wasmtime::Result<()> {
        self.table.delete(ours(&stream))?;
        Ok(())
    }
}
