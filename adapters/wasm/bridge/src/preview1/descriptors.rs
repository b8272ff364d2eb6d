//! The table of descriptors, and the calls that work on any kind of them.

use std::cell::RefCell;

use super::open_file::{self, File};
use super::{Errno, Record, Result, flags, rights};
use crate::stdio::{Stdio, Streams, with_stdio};

pub enum Descriptor {
    Stdin { nonblocking: bool },
    Stdout,
    Stderr,
    File(File),
}

const STDIO: u32 = 3;

/// A little under the handles that witling allows, so that a guest is told
/// `EMFILE` rather than stopped.
#[cfg(feature = "files")]
const MAX_OPEN: usize = 1000;

struct Table {
    slots: Vec<Option<Descriptor>>,
    has_preopens: bool,
}

thread_local! {
    static TABLE: RefCell<Option<Table>> = const { RefCell::new(None) };
}

/// Closes what an earlier run of the guest left open.
pub fn reset() {
    TABLE.take();
}

/// Runs `f` on a table that is complete as far as `fd`. A guest that keeps to
/// stdio never has the host open a directory.
fn with_table<T>(fd: u32, f: impl FnOnce(&mut Vec<Option<Descriptor>>) -> T) -> T {
    TABLE.with_borrow_mut(|table| {
        let table = table.get_or_insert_with(|| {
            let stdin = Descriptor::Stdin { nonblocking: false };
            Table {
                slots: [stdin, Descriptor::Stdout, Descriptor::Stderr]
                    .map(Some)
                    .into(),
                has_preopens: false,
            }
        });
        if fd >= STDIO && !std::mem::replace(&mut table.has_preopens, true) {
            let preopens = open_file::preopens().map(Descriptor::File);
            table.slots.extend(preopens.map(Some));
        }
        f(&mut table.slots)
    })
}

/// Runs `f` on the descriptor `fd`, which must be open.
pub fn with<T, E: From<Errno>>(
    fd: u32,
    f: impl FnOnce(&mut Descriptor) -> std::result::Result<T, E>,
) -> std::result::Result<T, E> {
    with_table(fd, |slots| match slots.get_mut(fd as usize) {
        Some(Some(descriptor)) => f(descriptor),
        _ => Err(Errno::Badf.into()),
    })
}

/// Fails with `errno`, unless `fd` is not even open.
pub fn refuse(fd: u32, errno: Errno) -> Result {
    with(fd, |_| Err(errno.into()))
}

/// Gives the lowest free number to what `open` returns.
#[cfg(feature = "files")]
pub fn insert(open: impl FnOnce() -> Result<File>) -> Result<usize> {
    with_table(STDIO, |slots| {
        let fd = slots
            .iter()
            .position(Option::is_none)
            .unwrap_or(slots.len());
        if fd >= MAX_OPEN {
            return Err(Errno::Mfile.into());
        }
        let file = open()?;
        slots.resize_with(slots.len().max(fd + 1), || None);
        slots[fd] = Some(Descriptor::File(file));
        Ok(fd)
    })
}

pub enum Readiness {
    Bytes(u64),
    Ended,
    /// Nothing can be read until the guest itself has written.
    Waiting,
}

pub fn readiness(fd: u32, writing: bool) -> std::result::Result<Readiness, Errno> {
    with(fd, |descriptor| match (descriptor, writing) {
        (Descriptor::Stdin { .. }, false) => Ok(match with_stdio(|stdio| stdio.stdin().len()) {
            0 if Streams::STAYS_OPEN => Readiness::Waiting,
            0 => Readiness::Ended,
            len => Readiness::Bytes(len as u64),
        }),
        (Descriptor::Stdout | Descriptor::Stderr | Descriptor::File(_), true) => {
            Ok(Readiness::Bytes(1))
        }
        (Descriptor::File(file), false) => file.unread().map(Readiness::Bytes),
        _ => Err(Errno::Badf),
    })
}

fn remove(fd: u32) -> Result<Descriptor> {
    with_table(fd, |slots| slots.get_mut(fd as usize)?.take()).ok_or(Errno::Badf.into())
}

pub fn fd_close(fd: u32) -> Result {
    remove(fd).map(drop)
}

pub fn fd_renumber(from: u32, to: u32) -> Result {
    with(to, |_| Ok::<_, Errno>(()))?;
    let descriptor = remove(from)?;
    with_table(to, |slots| slots[to as usize] = Some(descriptor));
    Ok(())
}

pub fn fd_fdstat_get(fd: u32, out: u32) -> Result {
    // The type of stdio stays "unknown": libc takes a character device for a
    // terminal.
    let stdio = |right: u64, flags: u16| {
        let record = Record::new().with(2, flags.to_le_bytes());
        record.with(8, (right | rights::POLL).to_le_bytes())
    };
    with(fd, |descriptor| {
        match descriptor {
            Descriptor::Stdin { nonblocking: true } => stdio(rights::READ, flags::NONBLOCK),
            Descriptor::Stdin { nonblocking: false } => stdio(rights::READ, 0),
            Descriptor::Stdout | Descriptor::Stderr => stdio(rights::WRITE, 0),
            Descriptor::File(file) => file.fdstat(),
        }
        .store(out)
    })
}

pub fn fd_fdstat_set_flags(fd: u32, new: u32) -> Result {
    with(fd, |descriptor| {
        match descriptor {
            Descriptor::Stdin { nonblocking } => *nonblocking = new as u16 & flags::NONBLOCK != 0,
            // These always append and never block.
            Descriptor::Stdout | Descriptor::Stderr => {}
            Descriptor::File(file) => file.set_flags(new as u16),
        }
        Ok(())
    })
}

pub fn fd_fdstat_set_rights(fd: u32, _base: u64, _inheriting: u64) -> Result {
    refuse(fd, Errno::Notsup)
}

pub fn fd_filestat_get(fd: u32, out: u32) -> Result {
    with(fd, |descriptor| match descriptor {
        Descriptor::File(file) => file.filestat()?.store(out),
        _ => Record::<64>::new().store(out),
    })
}
