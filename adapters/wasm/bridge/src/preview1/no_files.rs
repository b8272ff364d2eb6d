//! The file calls, for an ABI whose only descriptors are stdio. They fail as
//! they would on a pipe, and so import nothing of `wasi:filesystem`.

use super::descriptors::refuse;
use super::{Errno, Result};

macro_rules! refused {
    ($($name:ident(fd $(, $ty:ty)*) => $errno:ident;)*) => {$(
        #[allow(clippy::too_many_arguments, reason = "WASI fixes the signature")]
        pub fn $name(fd: u32 $(, _: $ty)*) -> Result {
            refuse(fd, Errno::$errno)
        }
    )*};
}

refused! {
    fd_advise(fd, u64, u64, u32) => Spipe;
    fd_allocate(fd, u64, u64) => Spipe;
    fd_datasync(fd) => Inval;
    fd_filestat_set_size(fd, u64) => Inval;
    fd_filestat_set_times(fd, u64, u64, u32) => Inval;
    fd_pread(fd, u32, u32, u64, u32) => Spipe;
    fd_prestat_dir_name(fd, u32, u32) => Badf;
    fd_prestat_get(fd, u32) => Badf;
    fd_pwrite(fd, u32, u32, u64, u32) => Spipe;
    fd_readdir(fd, u32, u32, u64, u32) => Notdir;
    fd_seek(fd, i64, u32, u32) => Spipe;
    fd_sync(fd) => Inval;
    fd_tell(fd, u32) => Spipe;
    path_create_directory(fd, u32, u32) => Notdir;
    path_filestat_get(fd, u32, u32, u32, u32) => Notdir;
    path_filestat_set_times(fd, u32, u32, u32, u64, u64, u32) => Notdir;
    path_link(fd, u32, u32, u32, u32, u32, u32) => Notdir;
    path_open(fd, u32, u32, u32, u32, u64, u64, u32, u32) => Notdir;
    path_readlink(fd, u32, u32, u32, u32, u32) => Notdir;
    path_remove_directory(fd, u32, u32) => Notdir;
    path_rename(fd, u32, u32, u32, u32, u32) => Notdir;
    path_unlink_file(fd, u32, u32) => Notdir;
}

pub fn path_symlink(_target: u32, _target_len: u32, fd: u32, _path: u32, _len: u32) -> Result {
    refuse(fd, Errno::Notdir)
}
