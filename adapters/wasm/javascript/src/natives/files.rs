//! Files, by absolute paths that have no `.` or `..`. An error is thrown as its name in POSIX.

use std::cell::RefCell;
use std::collections::BTreeSet;

use rquickjs::convert::List;
use rquickjs::function::Func;
use rquickjs::{Ctx, Object, Result};
use wasip2::clocks::wall_clock::Datetime;
use wasip2::filesystem::preopens;
use wasip2::filesystem::types::{
    Descriptor, DescriptorFlags, DescriptorStat, DescriptorType, ErrorCode, OpenFlags, PathFlags,
};

use super::{Bytes, throw, with_bytes};
use crate::purity;

/// This leaves most of the host's handles for requests.
const MAX_OPEN: usize = 512;

type Mounts = Vec<(Descriptor, String)>;
type Attempt<T> = std::result::Result<T, ErrorCode>;
type Stat = List<(&'static str, f64, f64, f64, f64)>;

thread_local! {
    /// These are opened on first use, since that is when a call gets its volume.
    static MOUNTS: RefCell<Option<Mounts>> = const { RefCell::new(None) };
}

pub fn add_to(natives: &Object<'_>) -> Result<()> {
    let by_path = |operation: fn(&Descriptor, &str) -> Attempt<()>| {
        Func::from(move |ctx: Ctx<'_>, path: String| at(&ctx, &path, operation))
    };
    natives.set("mounts", Func::from(mounts))?;
    natives.set("open", Func::from(open))?;
    natives.set("read", Func::from(read))?;
    natives.set("write", Func::from(write))?;
    natives.set(
        "resize",
        Func::from(|ctx: Ctx<'_>, id, size| opened(&ctx, id, |file| file.set_size(size))),
    )?;
    natives.set(
        "statOpen",
        Func::from(|ctx: Ctx<'_>, id| opened(&ctx, id, Descriptor::stat).map(describe)),
    )?;
    natives.set("stat", Func::from(stat))?;
    natives.set("list", Func::from(list))?;
    natives.set("makeDirectory", by_path(Descriptor::create_directory_at))?;
    natives.set("removeDirectory", by_path(Descriptor::remove_directory_at))?;
    natives.set("removeFile", by_path(Descriptor::unlink_file_at))?;
    natives.set("rename", Func::from(rename))
}

pub fn unmount() {
    MOUNTS.take();
}

fn with_mounts<T>(work: impl FnOnce(&Mounts) -> T) -> T {
    MOUNTS.with_borrow_mut(|mounts| work(mounts.get_or_insert_with(preopens::get_directories)))
}

fn mounts() -> Vec<String> {
    purity::mark();
    with_mounts(|mounts| mounts.iter().map(|(_, path)| path.clone()).collect())
}

/// The way from the folder `dir` to `path`, if that is in it or is it.
fn within<'a>(path: &'a str, dir: &str) -> Option<&'a str> {
    match path.strip_prefix(dir.trim_end_matches('/'))? {
        "" | "/" => Some("."),
        rest => rest.strip_prefix('/'),
    }
}

/// The innermost mount that `path` is on, and the way from there.
fn locate<'a>(mounts: &'a Mounts, path: &'a str) -> Option<(&'a Descriptor, &'a str)> {
    purity::mark_path(path);
    let found = mounts
        .iter()
        .filter(|(_, mount)| within(path, mount).is_some());
    let (dir, mount) = found.max_by_key(|(_, mount)| mount.len())?;
    Some((dir, within(path, mount)?))
}

/// The names in a folder that is on no mount, such as `/volume`, but that has mounts in it.
fn above_mounts(path: &str) -> BTreeSet<String> {
    with_mounts(|mounts| {
        let below = mounts
            .iter()
            .filter_map(|(_, mount)| within(mount, path)?.split('/').next());
        let is_above = locate(mounts, path).is_none();
        below.filter(|_| is_above).map(String::from).collect()
    })
}

fn at<T>(
    ctx: &Ctx<'_>,
    path: &str,
    work: impl FnOnce(&Descriptor, &str) -> Attempt<T>,
) -> Result<T> {
    let result = with_mounts(|mounts| locate(mounts, path).map(|(dir, rest)| work(dir, rest)));
    finish(ctx, result)
}

fn opened<T>(ctx: &Ctx<'_>, id: u32, work: impl FnOnce(&Descriptor) -> Attempt<T>) -> Result<T> {
    let result = witling_io::with_file(id, work).unwrap_or(Err(ErrorCode::BadDescriptor));
    finish(ctx, Some(result))
}

/// There is no result for a path that is on no mount.
fn finish<T>(ctx: &Ctx<'_>, result: Option<Attempt<T>>) -> Result<T> {
    let name = match result {
        Some(Ok(value)) => return Ok(value),
        None => "ENOMOUNT",
        Some(Err(code)) => match code {
            ErrorCode::Access => "EACCES",
            ErrorCode::BadDescriptor => "EBADF",
            ErrorCode::CrossDevice => "EXDEV",
            ErrorCode::Exist => "EEXIST",
            ErrorCode::InsufficientSpace | ErrorCode::Quota => "ENOSPC",
            ErrorCode::Invalid => "EINVAL",
            ErrorCode::IsDirectory => "EISDIR",
            ErrorCode::Loop => "ELOOP",
            ErrorCode::NameTooLong => "ENAMETOOLONG",
            ErrorCode::NoEntry => "ENOENT",
            ErrorCode::NotDirectory => "ENOTDIR",
            ErrorCode::NotEmpty => "ENOTEMPTY",
            ErrorCode::NotPermitted | ErrorCode::ReadOnly => "EPERM",
            _ => "EIO",
        },
    };
    Err(throw(ctx, name))
}

/// `flags` are Node's, such as `r` or `wx+`.
fn open(ctx: Ctx<'_>, path: String, flags: String) -> Result<u32> {
    if witling_io::count() >= MAX_OPEN {
        return Err(throw(&ctx, "EMFILE"));
    }
    let mut how = OpenFlags::empty();
    how.set(OpenFlags::CREATE, flags.contains(['w', 'a']));
    how.set(OpenFlags::TRUNCATE, flags.contains('w'));
    how.set(OpenFlags::EXCLUSIVE, flags.contains('x'));
    let mut rights = DescriptorFlags::empty();
    rights.set(DescriptorFlags::READ, flags.contains(['r', '+']));
    rights.set(DescriptorFlags::WRITE, flags != "r");
    let file = at(&ctx, &path, |dir, rest| {
        dir.open_at(PathFlags::SYMLINK_FOLLOW, rest, how, rights)
    })?;
    Ok(witling_io::insert_file(file))
}

fn read(ctx: Ctx<'_>, id: u32, length: u64, offset: u64) -> Result<Bytes<'_>> {
    let (bytes, _) = opened(&ctx, id, |file| file.read(length, offset))?;
    Bytes::new_copy(ctx, bytes)
}

fn write(ctx: Ctx<'_>, id: u32, bytes: Bytes<'_>, offset: u64) -> Result<()> {
    let write_all = |file: &Descriptor, bytes: &[u8]| {
        let mut done = 0;
        while done < bytes.len() {
            let block = &bytes[done..bytes.len().min(done + (1 << 20))];
            done += file.write(block, offset + done as u64)? as usize;
        }
        Ok(())
    };
    opened(&ctx, id, |file| {
        with_bytes(&bytes, |bytes| write_all(file, bytes))
    })
}

fn kind(type_: DescriptorType) -> &'static str {
    match type_ {
        DescriptorType::RegularFile => "file",
        DescriptorType::Directory => "directory",
        DescriptorType::SymbolicLink => "link",
        _ => "other",
    }
}

fn describe(stat: DescriptorStat) -> Stat {
    let time = |time: Option<Datetime>| {
        time.map_or(0.0, |it| {
            it.seconds as f64 * 1e3 + f64::from(it.nanoseconds) / 1e6
        })
    };
    List((
        kind(stat.type_),
        stat.size as f64,
        time(stat.data_access_timestamp),
        time(stat.data_modification_timestamp),
        time(stat.status_change_timestamp),
    ))
}

fn stat(ctx: Ctx<'_>, path: String, follows_links: bool) -> Result<Stat> {
    if !above_mounts(&path).is_empty() {
        return Ok(List(("directory", 0.0, 0.0, 0.0, 0.0)));
    }
    let mut flags = PathFlags::empty();
    flags.set(PathFlags::SYMLINK_FOLLOW, follows_links);
    at(&ctx, &path, |dir, rest| dir.stat_at(flags, rest)).map(describe)
}

fn list(ctx: Ctx<'_>, path: String) -> Result<Vec<List<(String, &'static str)>>> {
    let mounts = above_mounts(&path);
    if !mounts.is_empty() {
        return Ok(mounts
            .into_iter()
            .map(|name| List((name, "directory")))
            .collect());
    }
    at(&ctx, &path, |dir, rest| {
        let dir = dir.open_at(
            PathFlags::SYMLINK_FOLLOW,
            rest,
            OpenFlags::DIRECTORY,
            DescriptorFlags::READ,
        )?;
        let stream = dir.read_directory()?;
        let mut entries = Vec::new();
        while let Some(entry) = stream.read_directory_entry()? {
            entries.push(List((entry.name, kind(entry.type_))));
        }
        // Node sorts them too.
        entries.sort_by(|List(a), List(b)| a.cmp(b));
        Ok(entries)
    })
}

fn rename(ctx: Ctx<'_>, from: String, to: String) -> Result<()> {
    let result = with_mounts(|mounts| {
        let ((dir, rest), (to_dir, to_rest)) = locate(mounts, &from).zip(locate(mounts, &to))?;
        Some(dir.rename_at(rest, to_dir, to_rest))
    });
    finish(&ctx, result)
}
