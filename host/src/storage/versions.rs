//! Packages stored by their digests, and which of them a session keeps.

use std::collections::HashSet;
use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use rustix::fs::{Mode, OFlags, openat};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use tempfile::NamedTempFile;

use super::{DirLock, Storage, Volume, found, tree, try_each, write_once};

/// One version of a package, which a session can [pin](crate::Session::pin).
///
/// A version stands for the package's name, its content, and the options that it was loaded
/// with. [`Source::pinned`](crate::Source::pinned) loads it again.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Version(pub(crate) VersionRecord);

/// A version as a session's directory stores it. This is part of the format.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct VersionRecord {
    pub(crate) name: String,
    pub(crate) sha256: String,
    pub(crate) abi: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) preinit: Option<bool>,
}

impl Storage {
    /// The stored package with this digest, kept for as long as it is held.
    pub(crate) fn stored(&self, sha256: &str) -> io::Result<Option<DirLock>> {
        let lock = DirLock::shared(self.root.join("packages").join(sha256))?;
        lock.map(|lock| lock.touch().map(|()| lock)).transpose()
    }

    /// Stores a package's files, whose paths have been checked. Those that are
    /// there already are compared, and repaired if they differ.
    pub(crate) fn store(&self, sha256: &str, files: &[(&str, &[u8])]) -> io::Result<DirLock> {
        self.prepare()?;
        loop {
            if let Some(lock) = self.stored(sha256)? {
                return repair(lock.path(), files).map(|()| lock);
            }
            // Filled first, since a rename would replace an empty directory.
            let scratch = self.scratch()?;
            repair(scratch.path(), files)?;
            self.publish(scratch, &self.root.join("packages").join(sha256))?;
        }
    }

    /// A session that pins a package while this looks at the others marks the package as used,
    /// which is what saves it.
    pub(super) fn expire_packages(&self) -> io::Result<()> {
        let mut kept = HashSet::new();
        let mut damage = Ok(());
        for session in self.children("sessions")? {
            for path in pins(&session)? {
                match read(&path) {
                    Ok(version) => kept.extend(version.map(|it| OsString::from(it.0.sha256))),
                    // A damaged pin can load nothing, so it keeps nothing.
                    Err(error) if error.kind() == io::ErrorKind::InvalidData => damage = Err(error),
                    // This one may be whole, and then it may keep any package.
                    Err(error) => return Err(error),
                }
            }
        }
        let expired = try_each(self.children("packages")?, |path| {
            if !path.file_name().is_some_and(|sha256| kept.contains(sha256))
                && let Some(lock) = DirLock::open(path)?
                && lock.claim_expired()?
            {
                self.discard(lock)?;
            }
            Ok(())
        });
        expired.and(damage)
    }
}

/// The files in which a session records its versions.
fn pins(session: &Path) -> io::Result<Vec<PathBuf>> {
    let entries = match fs::read_dir(session.join("versions")) {
        Err(error) if error.kind() == io::ErrorKind::NotADirectory => None,
        result => found(result)?,
    };
    let mut paths = Vec::new();
    for entry in entries.into_iter().flatten() {
        let entry = entry?;
        let is_file =
            found(entry.file_type())?.is_some_and(|kind| kind.is_file() || kind.is_symlink());
        if is_file && entry.path().extension().is_some_and(|end| end == "json") {
            paths.push(entry.path());
        }
    }
    Ok(paths)
}

impl Volume {
    pub(crate) fn version(&self, name: &str) -> io::Result<Option<Version>> {
        read(&self.version_path(name))
    }

    /// Records `version`, unless another was recorded first. Its files may be the
    /// only copy from then on, so they are flushed to the disk.
    pub(crate) fn pin(&self, version: &Version, stored: &DirLock) -> io::Result<()> {
        stored.touch()?;
        tree::walk(stored.dir(), |dir, name, _| {
            let file = found(openat(dir, name, OFlags::CLOEXEC, Mode::empty()))?;
            file.map_or(Ok(()), |file| File::from(file).sync_all())
        })?;
        write_once(
            &self.version_path(&version.0.name),
            &serde_json::to_vec(&version.0)?,
        )
    }

    /// Forgets the version of the package `name`, or else every version, even a damaged one.
    pub(crate) fn unpin(&self, name: Option<&str>) -> io::Result<()> {
        let paths = match name {
            Some(name) => vec![self.version_path(name)],
            None => pins(self.dir_lock().path())?,
        };
        paths
            .iter()
            .try_for_each(|path| found(fs::remove_file(path)).map(drop))?;
        found(File::open(self.dir_lock().path().join("versions")))?
            .map_or(Ok(()), |dir| dir.sync_all())
    }

    /// A package's name can be any text, so its hash names the file.
    fn version_path(&self, name: &str) -> PathBuf {
        let file = format!("versions/{:x}.json", Sha256::digest(name));
        self.dir_lock().path().join(file)
    }
}

fn repair(dir: &Path, files: &[(&str, &[u8])]) -> io::Result<()> {
    for (path, contents) in files {
        let path = dir.join(path);
        if found(fs::read(&path))?.as_deref() != Some(contents) {
            fs::create_dir_all(path.parent().unwrap_or(&path))?;
            // Beside the assets, so that no guest sees it half written.
            let mut file = NamedTempFile::new_in(dir)?;
            file.write_all(contents)?;
            file.persist(path)?;
        }
    }
    Ok(())
}

fn read(path: &Path) -> io::Result<Option<Version>> {
    let parse = |json: Vec<u8>| {
        let damaged = |error| {
            let message = format!("{} is damaged: {error}", path.display());
            io::Error::new(io::ErrorKind::InvalidData, message)
        };
        serde_json::from_slice(&json).map(Version).map_err(damaged)
    };
    found(fs::read(path))?.map(parse).transpose()
}
