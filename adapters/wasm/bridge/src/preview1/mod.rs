//! WASI preview 1, on WASI 0.2.
//!
//! Layouts and constants are those of `wasi_snapshot_preview1.witx`. Nothing
//! here allocates in the guest's memory, or writes to it except where a call's
//! own pointers say.

mod buffers;
mod clocks;
#[cfg(feature = "files")]
mod convert;
mod descriptors;
mod errno;
#[cfg(feature = "files")]
mod files;
mod io;
#[cfg(not(feature = "files"))]
mod no_files;
#[cfg(not(feature = "files"))]
mod no_open_file;
#[cfg(feature = "files")]
mod open_file;
mod poll;
mod process;

use crate::guest::{self, Fault, Halt};
#[cfg(not(feature = "cli"))]
pub use clocks::carry_clock_over;
pub use descriptors::reset;
use errno::Errno;
#[cfg(feature = "files")]
pub use process::set_args;
#[cfg(not(feature = "files"))]
use {no_files as files, no_open_file as open_file};

mod rights {
    pub const READ: u64 = 1 << 1;
    pub const WRITE: u64 = 1 << 6;
    pub const POLL: u64 = 1 << 27;
    /// Bits 0 to 8 and 21 to 23: each call that starts with `fd_`, but for listing.
    #[cfg(feature = "files")]
    pub const FILE: u64 = 0x1ff | 0b111 << 21 | POLL;
    /// Bits 9 to 26, and the two for syncing. The two for setting sizes are left
    /// out, since a program that sees them expects to be able to give them up.
    #[cfg(feature = "files")]
    pub const DIRECTORY: u64 = 0x3ffff << 9 & !(1 << 19 | 1 << 22) | 1 << 4 | 1;
}

#[cfg_attr(not(feature = "files"), expect(dead_code))]
mod flags {
    pub const APPEND: u16 = 1 << 0;
    pub const DSYNC: u16 = 1 << 1;
    pub const NONBLOCK: u16 = 1 << 2;
    pub const SYNC: u16 = 1 << 4;
}

enum Error {
    /// The guest is told, and goes on.
    Errno(Errno),
    Fault(Fault),
    Halt(Halt),
}

type Result<T = ()> = std::result::Result<T, Error>;

impl From<Errno> for Error {
    fn from(errno: Errno) -> Self {
        Error::Errno(errno)
    }
}

impl From<Fault> for Error {
    fn from(fault: Fault) -> Self {
        Error::Fault(fault)
    }
}

impl From<Halt> for Error {
    fn from(halt: Halt) -> Self {
        Error::Halt(halt)
    }
}

#[inline(never)]
fn errno_of(function: &str, result: Result) -> u32 {
    guest::resume(match result {
        Ok(()) => Ok(0),
        Err(Error::Errno(errno)) => Ok(errno as u32),
        Err(Error::Fault(fault)) => Err(fault.blame(format_args!("a buffer given to {function}"))),
        Err(Error::Halt(halt)) => Err(halt),
    })
}

macro_rules! exports {
    ($($module:ident::$name:ident($($arg:ident: $ty:ty),*);)*) => {$(
        #[unsafe(export_name = concat!("wasi_snapshot_preview1#", stringify!($name)))]
        extern "C" fn $name($($arg: $ty),*) -> u32 {
            errno_of(stringify!($name), $module::$name($($arg),*))
        }
    )*};
}

exports! {
    process::args_get(list: u32, buffer: u32);
    process::args_sizes_get(count: u32, size: u32);
    process::environ_get(list: u32, buffer: u32);
    process::environ_sizes_get(count: u32, size: u32);
    process::proc_raise(signal: u32);
    process::random_get(buffer: u32, len: u32);
    process::sched_yield();

    clocks::clock_res_get(id: u32, out: u32);
    clocks::clock_time_get(id: u32, precision: u64, out: u32);
    poll::poll_oneoff(subscriptions: u32, events: u32, count: u32, out: u32);

    descriptors::fd_close(fd: u32);
    descriptors::fd_fdstat_get(fd: u32, out: u32);
    descriptors::fd_fdstat_set_flags(fd: u32, flags: u32);
    descriptors::fd_fdstat_set_rights(fd: u32, base: u64, inheriting: u64);
    descriptors::fd_filestat_get(fd: u32, out: u32);
    descriptors::fd_renumber(from: u32, to: u32);

    io::fd_read(fd: u32, iovs: u32, count: u32, out: u32);
    io::fd_write(fd: u32, iovs: u32, count: u32, out: u32);
    io::sock_accept(fd: u32, flags: u32, out: u32);
    io::sock_recv(fd: u32, iovs: u32, count: u32, flags: u32, out: u32, out_flags: u32);
    io::sock_send(fd: u32, iovs: u32, count: u32, flags: u32, out: u32);
    io::sock_shutdown(fd: u32, how: u32);

    files::fd_advise(fd: u32, offset: u64, len: u64, advice: u32);
    files::fd_allocate(fd: u32, offset: u64, len: u64);
    files::fd_datasync(fd: u32);
    files::fd_filestat_set_size(fd: u32, size: u64);
    files::fd_filestat_set_times(fd: u32, accessed: u64, modified: u64, which: u32);
    files::fd_pread(fd: u32, iovs: u32, count: u32, offset: u64, out: u32);
    files::fd_prestat_dir_name(fd: u32, buffer: u32, len: u32);
    files::fd_prestat_get(fd: u32, out: u32);
    files::fd_pwrite(fd: u32, iovs: u32, count: u32, offset: u64, out: u32);
    files::fd_readdir(fd: u32, buffer: u32, len: u32, cookie: u64, out: u32);
    files::fd_seek(fd: u32, offset: i64, whence: u32, out: u32);
    files::fd_sync(fd: u32);
    files::fd_tell(fd: u32, out: u32);
    files::path_create_directory(fd: u32, path: u32, len: u32);
    files::path_filestat_get(fd: u32, lookup: u32, path: u32, len: u32, out: u32);
    files::path_filestat_set_times(
        fd: u32, lookup: u32, path: u32, len: u32, accessed: u64, modified: u64, which: u32
    );
    files::path_link(
        fd: u32, lookup: u32, path: u32, len: u32, new_fd: u32, new_path: u32, new_len: u32
    );
    files::path_open(
        fd: u32, lookup: u32, path: u32, len: u32, open: u32, rights: u64, inheriting: u64,
        flags: u32, out: u32
    );
    files::path_readlink(fd: u32, path: u32, len: u32, buffer: u32, buffer_len: u32, out: u32);
    files::path_remove_directory(fd: u32, path: u32, len: u32);
    files::path_rename(fd: u32, path: u32, len: u32, new_fd: u32, new_path: u32, new_len: u32);
    files::path_symlink(target: u32, target_len: u32, fd: u32, path: u32, len: u32);
    files::path_unlink_file(fd: u32, path: u32, len: u32);
}

#[unsafe(export_name = "wasi_snapshot_preview1#proc_exit")]
extern "C" fn proc_exit(code: u32) {
    guest::resume(Err(Halt::Exit(code)))
}

/// The little-endian bytes of a struct of the ABI, with zeros for its padding.
struct Record<const N: usize>([u8; N]);

impl<const N: usize> Record<N> {
    fn new() -> Self {
        Record([0; N])
    }

    fn load(ptr: u32) -> Result<Self> {
        Ok(Record(guest::load(ptr)?))
    }

    fn get<const M: usize>(&self, offset: usize) -> [u8; M] {
        std::array::from_fn(|i| self.0[offset + i])
    }

    fn with<const M: usize>(mut self, offset: usize, field: [u8; M]) -> Self {
        self.0[offset..offset + M].copy_from_slice(&field);
        self
    }

    fn store(&self, ptr: u32) -> Result {
        Ok(guest::store(ptr, &self.0)?)
    }
}

fn store_size(ptr: u32, size: usize) -> Result {
    Ok(guest::store(ptr, &(size as u32).to_le_bytes())?)
}

fn store_u64(ptr: u32, value: u64) -> Result {
    Ok(guest::store(ptr, &value.to_le_bytes())?)
}
