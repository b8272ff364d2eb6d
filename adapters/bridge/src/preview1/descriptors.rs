//! The table of descriptors, and the calls that work on any kind of them.

use std::cell::RefCell;

use super::{Errno, Record, Result, Stdio, with_stdio};

pub enum Descriptor {
    Stdin,
    Stdout,
    Stderr,
}

const RIGHT_READ: u64 = 1 << 1;
const RIGHT_WRITE: u64 = 1 << 6;
const RIGHT_POLL: u64 = 1 << 27;

type Table = Vec<Option<Descriptor>>;

thread_local! {
    static TABLE: RefCell<Option<Table>> = const { RefCell::new(None) };
}

pub fn reset() {
    TABLE.take();
}

fn with_table<T>(f: impl FnOnce(&mut Table) -> T) -> T {
    let stdio = || [Descriptor::Stdin, Descriptor::Stdout, Descriptor::Stderr].map(Some);
    TABLE.with_borrow_mut(|table| f(table.get_or_insert_with(|| stdio().into())))
}

/// Runs `f` on the descriptor `fd`, which must be open.
pub fn with<T, E: From<Errno>>(
    fd: u32,
    f: impl FnOnce(&mut Descriptor) -> std::result::Result<T, E>,
) -> std::result::Result<T, E> {
    with_table(|table| match table.get_mut(fd as usize) {
        Some(Some(descriptor)) => f(descriptor),
        _ => Err(Errno::Badf.into()),
    })
}

/// Fails with `errno`, unless `fd` is not even open.
pub fn refuse(fd: u32, errno: Errno) -> Result {
    with(fd, |_| Err(errno.into()))
}

/// How many bytes `fd` is known to have for reading, or room for.
pub fn available(fd: u32, writing: bool) -> std::result::Result<u64, Errno> {
    with(fd, |descriptor| match (descriptor, writing) {
        (Descriptor::Stdin, false) => Ok(with_stdio(|stdio| stdio.stdin().len()) as u64),
        (Descriptor::Stdout | Descriptor::Stderr, true) => Ok(1),
        _ => Err(Errno::Badf),
    })
}

fn remove(fd: u32) -> Result<Descriptor> {
    with_table(|table| table.get_mut(fd as usize)?.take()).ok_or(Errno::Badf.into())
}

pub fn fd_close(fd: u32) -> Result {
    remove(fd).map(drop)
}

pub fn fd_renumber(from: u32, to: u32) -> Result {
    with(to, |_| Ok::<_, Errno>(()))?;
    let descriptor = remove(from)?;
    with_table(|table| table[to as usize] = Some(descriptor));
    Ok(())
}

pub fn fd_fdstat_get(fd: u32, out: u32) -> Result {
    with(fd, |descriptor| {
        let rights = match descriptor {
            Descriptor::Stdin => RIGHT_READ | RIGHT_POLL,
            Descriptor::Stdout | Descriptor::Stderr => RIGHT_WRITE | RIGHT_POLL,
        };
        // The type stays "unknown": libc takes a character device for a terminal.
        Record::<24>::new().with(8, rights.to_le_bytes()).store(out)
    })
}

/// Stdio always appends and never blocks, whatever is asked for.
pub fn fd_fdstat_set_flags(fd: u32, _flags: u32) -> Result {
    with(fd, |_| Ok(()))
}

pub fn fd_fdstat_set_rights(fd: u32, _base: u64, _inheriting: u64) -> Result {
    refuse(fd, Errno::Notsup)
}

pub fn fd_filestat_get(fd: u32, out: u32) -> Result {
    with(fd, |_| Record::<64>::new().store(out))
}
