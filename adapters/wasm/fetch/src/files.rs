//! The files that are sent and saved.

use wasip2::filesystem::preopens;
use wasip2::filesystem::types::{
    Descriptor, DescriptorFlags, DescriptorType, ErrorCode, OpenFlags, PathFlags,
};
use wasip2::random::insecure::get_insecure_random_u64;

use crate::fetch::{Error, ErrorKind, Saved};
use crate::{Result, error};

/// witling deletes a file with this ending if its call ends first.
const PARTIAL: &str = ".witling-partial";

pub fn random_name() -> String {
    format!("{:016x}", get_insecure_random_u64())
}

/// The mount that `path` is on, and the way from there.
fn locate(path: &str) -> Result<(Descriptor, String)> {
    let mounts = preopens::get_directories().into_iter();
    let found = mounts.filter_map(|(dir, mount)| {
        let rest = path
            .strip_prefix(mount.trim_end_matches('/'))?
            .strip_prefix('/')?;
        Some((dir, rest.to_owned()))
    });
    let innermost = found.min_by_key(|(_, rest)| rest.len());
    innermost.ok_or_else(|| bad_path(path, "it is not a file under /volume/tmp, or another mount"))
}

fn bad_path(path: &str, why: &str) -> Error {
    error(ErrorKind::BadPath, format!("{path:.1000}: {why}"))
}

fn failure(path: &str, code: ErrorCode) -> Error {
    match code {
        ErrorCode::InsufficientSpace | ErrorCode::Quota => {
            let why = "the call's write budget is spent, or the volume is full";
            error(ErrorKind::WriteBudget, format!("{path}: {why}"))
        }
        ErrorCode::NoEntry => bad_path(path, "there is no such file"),
        other => bad_path(path, &other.name().replace('-', " ")),
    }
}

/// Read at offsets, so that a redirect can have it again.
pub struct Source {
    file: Descriptor,
    path: String,
    pub len: u64,
}

impl Source {
    pub fn open(path: &str) -> Result<Self> {
        let (dir, rest) = locate(path)?;
        let (how, flags) = (PathFlags::SYMLINK_FOLLOW, DescriptorFlags::READ);
        let opened = dir.open_at(how, &rest, OpenFlags::empty(), flags);
        let opened = opened.and_then(|file| Ok((file.stat()?, file)));
        let (stat, file) = opened.map_err(|code| failure(path, code))?;
        if stat.type_ != DescriptorType::RegularFile {
            return Err(bad_path(path, "it is not a file"));
        }
        let (path, len) = (path.into(), stat.size);
        Ok(Source { file, path, len })
    }

    pub fn read(&self, offset: u64, len: u64) -> Result<Vec<u8>> {
        match self.file.read(len, offset) {
            Ok((bytes, _)) if bytes.is_empty() && len > 0 => {
                Err(bad_path(&self.path, "it shrank while it was being sent"))
            }
            read => read
                .map(|(bytes, _)| bytes)
                .map_err(|code| failure(&self.path, code)),
        }
    }
}

/// Written under another name, and given its own only once it is whole.
pub struct Target {
    dir: Descriptor,
    file: Descriptor,
    partial: String,
    rest: String,
    saved: Saved,
}

impl Target {
    pub fn create(path: &str) -> Result<Self> {
        let (dir, rest) = locate(path)?;
        if rest.split('/').any(|name| matches!(name, "" | "." | "..")) {
            return Err(bad_path(path, "it has an empty part, `.` or `..`"));
        }
        match dir.stat_at(PathFlags::empty(), &rest) {
            Ok(stat) if stat.type_ == DescriptorType::Directory => Err(ErrorCode::IsDirectory),
            Ok(_) | Err(ErrorCode::NoEntry) => Ok(()),
            Err(code) => Err(code),
        }
        .map_err(|code| failure(path, code))?;

        let partial = format!(".{}{PARTIAL}", random_name());
        let new = OpenFlags::CREATE | OpenFlags::EXCLUSIVE;
        let file = dir.open_at(PathFlags::empty(), &partial, new, DescriptorFlags::WRITE);
        Ok(Target {
            file: file.map_err(|code| failure(path, code))?,
            dir,
            partial,
            rest,
            saved: Saved {
                path: path.into(),
                bytes: 0,
            },
        })
    }

    pub fn append(&mut self, mut bytes: &[u8]) -> Result<()> {
        while !bytes.is_empty() {
            let written = self.file.write(bytes, self.saved.bytes);
            let written = written.map_err(|code| failure(&self.saved.path, code))?;
            self.saved.bytes += written;
            bytes = &bytes[written as usize..];
        }
        Ok(())
    }

    pub fn finish(self) -> Result<Saved> {
        let mut parents = self.rest.match_indices('/').map(|(at, _)| &self.rest[..at]);
        parents
            .try_for_each(|parent| match self.dir.create_directory_at(parent) {
                Err(ErrorCode::Exist) => Ok(()),
                result => result,
            })
            .and_then(|()| self.dir.rename_at(&self.partial, &self.dir, &self.rest))
            .map_err(|code| failure(&self.saved.path, code))?;
        Ok(self.saved.clone())
    }
}

impl Drop for Target {
    /// After `finish` there is nothing to delete.
    fn drop(&mut self) {
        _ = self.dir.unlink_file_at(&self.partial);
    }
}
