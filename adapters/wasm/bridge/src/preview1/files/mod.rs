//! The calls that only files and directories support.

mod directory;
mod file;
mod paths;

use super::descriptors::{self, Descriptor};
use super::open_file::File;
use super::{Errno, Result};
pub use directory::*;
pub use file::*;
pub use paths::*;

/// Runs `f` on a file or directory. On stdio, fails with `otherwise`.
fn with<T>(fd: u32, otherwise: Errno, f: impl FnOnce(&mut File) -> Result<T>) -> Result<T> {
    descriptors::with(fd, |descriptor| match descriptor {
        Descriptor::File(file) => f(file),
        _ => Err(otherwise.into()),
    })
}
