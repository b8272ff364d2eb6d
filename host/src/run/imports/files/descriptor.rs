//! The operations on an open file or directory.

use std::fs::File;
use std::io;
use std::sync::Arc;

use wasmtime::component::Resource;
use wasmtime_wasi::filesystem::{Descriptor, FsPerms, OpenMode};
use wasmtime_wasi::p2::bindings::filesystem::types::{
    self, Advice, DescriptorFlags, DescriptorStat, DescriptorType, DirectoryEntryStream, ErrorCode,
    HostDescriptor, MetadataHashValue, NewTimestamp, OpenFlags, PathFlags,
};
use wasmtime_wasi::p2::{DynInputStream, DynOutputStream, FsError, FsResult};

use super::stream::{Reader, Writer, read_block};
use super::{Fd, FilesView};
use crate::storage::LedgerGuard;
use crate::types::{Limits, Reservation};
use crate::util::unblock;

/// This is many times what the system takes in one piece.
const MAX_PATH: usize = 64 << 10;

impl FilesView<'_> {
    async fn lock_ledger(&mut self) -> FsResult<LedgerGuard> {
        Ok(self.volume()?.lock_ledger().await?)
    }

    /// The directory behind `fd`, if it is on the volume: no other is writable. The `path` that
    /// goes with it is checked here, because it is held while the ledger is waited for.
    fn writable_dir(&self, fd: &Fd, path: &str) -> FsResult<Arc<File>> {
        if path.len() > MAX_PATH {
            return Err(ErrorCode::NameTooLong.into());
        }
        match self.table.get(fd)? {
            Descriptor::Dir(dir) if dir.perms == FsPerms::ReadWrite => Ok(dir.dir.clone()),
            Descriptor::Dir(_) => Err(ErrorCode::ReadOnly.into()),
            Descriptor::File(_) => Err(ErrorCode::NotDirectory.into()),
        }
    }

    fn file(&self, fd: &Fd, mode: OpenMode) -> FsResult<Arc<File>> {
        match self.table.get(fd)? {
            Descriptor::File(file) if file.open_mode.contains(mode) => Ok(file.file.clone()),
            _ => Err(ErrorCode::BadDescriptor.into()),
        }
    }

    fn writer(&mut self, fd: &Fd, offset: Option<u64>) -> FsResult<Resource<DynOutputStream>> {
        let file = self.file(fd, OpenMode::WRITE)?;
        let writer = Writer::new(file, offset, self.volume()?, self.context.clone());
        Ok(self.table.push(Box::new(writer) as DynOutputStream)?)
    }

    /// Waits for the disk, which can take long, on another thread.
    async fn sync_with(&mut self, fd: &Fd, sync: fn(&File) -> io::Result<()>) -> FsResult<()> {
        let file = match self.table.get(fd)? {
            Descriptor::File(file) => file.file.clone(),
            Descriptor::Dir(dir) => dir.dir.clone(),
        };
        let synced = match &self.context.session {
            Some(session) => session.lane().run(move || sync(&file)).await,
            None => unblock(move || sync(&file)).await,
        };
        Ok(synced?)
    }

    pub(super) fn reserve(&self, bytes: usize) -> FsResult<Reservation> {
        let reserved = self.context.reserve(bytes);
        reserved.map_err(|_| ErrorCode::InsufficientMemory.into())
    }

    /// Opens a path with Wasmtime's own function, and follows a directory in `/volume/data`.
    async fn open_stock(
        &mut self,
        fd: &Fd,
        how: PathFlags,
        path: String,
        open: OpenFlags,
        flags: DescriptorFlags,
    ) -> FsResult<Fd> {
        let parent = Resource::new_borrow(fd.rep());
        let opened = self.stock().open_at(parent, how, path, open, flags).await?;
        if self.files.lasting.beneath(fd).is_some()
            && let Descriptor::Dir(_) = self.table.get(&opened)?
        {
            self.files.lasting.follow(&opened);
        }
        Ok(opened)
    }
}

/// Leaves these methods to Wasmtime.
macro_rules! stock {
    ($(async fn $name:ident($($arg:ident: $type:ty),*) -> $result:ty;)*) => {$(
        async fn $name(&mut self, $($arg: $type),*) -> $result {
            HostDescriptor::$name(&mut self.stock(), $($arg),*).await
        }
    )*};
}

impl HostDescriptor for FilesView<'_> {
    stock! {
        async fn advise(fd: Fd, offset: u64, len: u64, advice: Advice) -> FsResult<()>;
        async fn get_flags(fd: Fd) -> FsResult<DescriptorFlags>;
        async fn get_type(fd: Fd) -> FsResult<DescriptorType>;
        async fn is_same_object(a: Fd, b: Fd) -> wasmtime::Result<bool>;
        async fn metadata_hash(fd: Fd) -> FsResult<MetadataHashValue>;
        async fn metadata_hash_at(fd: Fd, how: PathFlags, path: String) -> FsResult<MetadataHashValue>;
        async fn readlink_at(fd: Fd, path: String) -> FsResult<String>;
        async fn set_times(fd: Fd, accessed: NewTimestamp, modified: NewTimestamp) -> FsResult<()>;
        async fn set_times_at(
            fd: Fd, how: PathFlags, path: String, accessed: NewTimestamp, modified: NewTimestamp
        ) -> FsResult<()>;
        async fn stat(fd: Fd) -> FsResult<DescriptorStat>;
        async fn stat_at(fd: Fd, how: PathFlags, path: String) -> FsResult<DescriptorStat>;
    }

    fn drop(&mut self, fd: Fd) -> wasmtime::Result<()> {
        self.files.lasting.forget(&fd);
        HostDescriptor::drop(&mut self.stock(), fd)
    }

    fn read_via_stream(&mut self, fd: Fd, offset: u64) -> FsResult<Resource<DynInputStream>> {
        let reader = Reader::new(self.file(&fd, OpenMode::READ)?, offset);
        Ok(self.table.push(Box::new(reader) as DynInputStream)?)
    }

    async fn read(&mut self, fd: Fd, len: u64, offset: u64) -> FsResult<(Vec<u8>, bool)> {
        let bytes = read_block(&*self.file(&fd, OpenMode::READ)?, len as usize, offset)?;
        let ended = bytes.is_empty() && len > 0;
        Ok((bytes, ended))
    }

    fn write_via_stream(&mut self, fd: Fd, offset: u64) -> FsResult<Resource<DynOutputStream>> {
        self.writer(&fd, Some(offset))
    }

    fn append_via_stream(&mut self, fd: Fd) -> FsResult<Resource<DynOutputStream>> {
        self.writer(&fd, None)
    }

    async fn write(&mut self, fd: Fd, mut bytes: Vec<u8>, offset: u64) -> FsResult<u64> {
        let file = self.file(&fd, OpenMode::WRITE)?;
        bytes.truncate(Limits::FILE_BLOCK.bytes());
        bytes.shrink_to_fit();
        let _memory = self.reserve(bytes.len())?;
        let mut guard = self.lock_ledger().await?;
        guard.write(&file, Some(offset), &bytes, Some(&self.context.writes))?;
        Ok(bytes.len() as u64)
    }

    async fn set_size(&mut self, fd: Fd, size: u64) -> FsResult<()> {
        let file = self.file(&fd, OpenMode::WRITE)?;
        let mut guard = self.lock_ledger().await?;
        Ok(guard.set_len(&file, size, &self.context.writes)?)
    }

    async fn sync(&mut self, fd: Fd) -> FsResult<()> {
        self.sync_with(&fd, File::sync_all).await
    }

    async fn sync_data(&mut self, fd: Fd) -> FsResult<()> {
        self.sync_with(&fd, File::sync_data).await
    }

    async fn read_directory(&mut self, fd: Fd) -> FsResult<Resource<DirectoryEntryStream>> {
        self.start_listing(&fd)
    }

    async fn open_at(
        &mut self,
        fd: Fd,
        how: PathFlags,
        path: String,
        open: OpenFlags,
        mut flags: DescriptorFlags,
    ) -> FsResult<Fd> {
        let changes = open.intersects(OpenFlags::CREATE | OpenFlags::TRUNCATE);
        let synced = flags.intersects(
            DescriptorFlags::FILE_INTEGRITY_SYNC
                | DescriptorFlags::DATA_INTEGRITY_SYNC
                | DescriptorFlags::REQUESTED_WRITE_SYNC,
        );
        let dir = match self.writable_dir(&fd, &path) {
            Ok(dir) if !open.contains(OpenFlags::DIRECTORY) && !synced => dir,
            Err(error) if changes || flags.contains(DescriptorFlags::WRITE) => return Err(error),
            // Wasmtime refuses these, or opens something that we do not count.
            _ => return self.open_stock(&fd, how, path, open, flags).await,
        };

        let mut guard = self.lock_ledger().await?;
        if open.contains(OpenFlags::CREATE) {
            let may_exist = !open.contains(OpenFlags::EXCLUSIVE);
            let volume = self.volume()?;
            match guard.create(&dir, path.as_ref(), Some(&self.context.writes)) {
                Ok(_) => {
                    self.files.lasting.named(&fd, &dir, &path);
                    self.files.partials.created(volume, dir.clone(), &path);
                }
                Err(error) if may_exist && error.kind() == io::ErrorKind::AlreadyExists => {}
                Err(error) => return Err(error.into()),
            }
        }
        if changes {
            flags |= DescriptorFlags::WRITE;
        }
        let opened = self
            .open_stock(&fd, how, path.clone(), OpenFlags::empty(), flags)
            .await?;
        if let Descriptor::File(file) = self.table.get(&opened)? {
            if flags.contains(DescriptorFlags::WRITE)
                && let Some(unsynced) = self.files.lasting.beneath(&fd)
            {
                unsynced.contents(&dir, path.as_ref());
            }
            guard.register(&file.file)?;
            if open.contains(OpenFlags::TRUNCATE) {
                guard.set_len(&file.file, 0, &self.context.writes)?;
            }
        }
        Ok(opened)
    }

    async fn create_directory_at(&mut self, fd: Fd, path: String) -> FsResult<()> {
        let dir = self.writable_dir(&fd, &path)?;
        let mut guard = self.lock_ledger().await?;
        guard.create_dir(&dir, path.as_ref(), Some(&self.context.writes))?;
        self.files.lasting.named(&fd, &dir, &path);
        let volume = self.volume()?;
        self.files.partials.created_dir(volume, dir, &path);
        Ok(())
    }

    async fn remove_directory_at(&mut self, fd: Fd, path: String) -> FsResult<()> {
        let dir = self.writable_dir(&fd, &path)?;
        self.lock_ledger().await?.remove_dir(&dir, path.as_ref())?;
        self.files.lasting.named(&fd, &dir, &path);
        self.files.partials.gone(&dir, &path);
        Ok(())
    }

    async fn unlink_file_at(&mut self, fd: Fd, path: String) -> FsResult<()> {
        let dir = self.writable_dir(&fd, &path)?;
        self.lock_ledger().await?.remove_file(&dir, path.as_ref())?;
        self.files.lasting.named(&fd, &dir, &path);
        self.files.partials.gone(&dir, &path);
        Ok(())
    }

    async fn rename_at(&mut self, fd: Fd, from: String, to_fd: Fd, to: String) -> FsResult<()> {
        let from_dir = self.writable_dir(&fd, &from)?;
        let to_dir = self.writable_dir(&to_fd, &to)?;
        let mut guard = self.lock_ledger().await?;
        guard.rename((&from_dir, from.as_ref()), (&to_dir, to.as_ref()))?;
        let lasting = &mut self.files.lasting;
        lasting.named(&fd, &from_dir, &from);
        lasting.named(&to_fd, &to_dir, &to);
        if lasting.beneath(&fd).is_none() {
            lasting.moved_in(&to_fd, &to_dir, to.as_ref());
        }
        self.files.partials.gone(&from_dir, &from);
        Ok(())
    }

    // A volume has no links, like many a file system. A hard one would make sizes
    // ambiguous, and a symbolic one would lie in wait for the operator's backups.
    async fn link_at(&mut self, _: Fd, _: PathFlags, _: String, _: Fd, _: String) -> FsResult<()> {
        Err(ErrorCode::NotPermitted.into())
    }

    async fn symlink_at(&mut self, _: Fd, _: String, _: String) -> FsResult<()> {
        Err(ErrorCode::NotPermitted.into())
    }
}

impl types::Host for FilesView<'_> {
    fn convert_error_code(&mut self, error: FsError) -> wasmtime::Result<ErrorCode> {
        error.downcast()
    }

    fn filesystem_error_code(
        &mut self,
        error: Resource<wasmtime::Error>,
    ) -> wasmtime::Result<Option<ErrorCode>> {
        self.stock().filesystem_error_code(error)
    }
}
