//! Compiled components, lists of tools and realms' programs on disk, so that a package
//! is adapted, compiled and checked once.
//!
//! An entry ends in a checksum of its name and its contents. It is written under
//! another name and renamed, and whatever is wrong with one makes it a miss.

use std::fs::{self, DirBuilder, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, Read, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use rustix::fs::{Mode, OFlags};
use sha2::{Digest, Sha256};
use wasmtime::Engine;

/// Changes with any of the host's source that can shape an entry. `build.rs` computes it.
pub(crate) const FINGERPRINT: &str = env!("FINGERPRINT");

/// Beyond this, the entries that were used longest ago are deleted.
const MAX_BYTES: u64 = 4 << 30;

pub(crate) struct Cache {
    dir: PathBuf,
    /// Stands for the host's code, the adapter, the engine's version and settings, and the CPU.
    build: u64,
}

impl Cache {
    pub(crate) fn new(root: &Path, engine: &Engine) -> Self {
        let mut hasher = DefaultHasher::new();
        (FINGERPRINT, witling_adapters::FINGERPRINT).hash(&mut hasher);
        engine.precompile_compatibility_hash().hash(&mut hasher);
        Cache {
            dir: root.join("compiled"),
            build: hasher.finish(),
        }
    }

    /// The name of the entry for what these parts, and nothing else, decide.
    pub(crate) fn key(&self, parts: &[&str]) -> String {
        let hash = Sha256::digest(parts.join("\0"));
        format!("{hash:x}-{:016x}", self.build)
    }

    pub(crate) fn dir(&self) -> &Path {
        &self.dir
    }

    /// The entry's contents, if they are whole, were written under this key, and cannot have
    /// been written by another user. This blocks, as `put` does.
    pub(crate) fn get(&self, key: &str) -> Option<Vec<u8>> {
        // Opening a pipe would otherwise wait for a writer.
        let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::CLOEXEC;
        let mut file = File::from(rustix::fs::open(self.dir.join(key), flags, Mode::empty()).ok()?);
        let metadata = file.metadata().ok()?;
        if metadata.uid() != rustix::process::geteuid().as_raw() || metadata.mode() & 0o022 != 0 {
            tracing::warn!(
                key,
                "ignoring a cache entry that another user could have written"
            );
            return None;
        }
        // Read and not mapped, so that the bytes that run are those we checked.
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes).ok()?;
        let (contents, sum) = bytes.split_last_chunk()?;
        if *sum != checksum(key, contents) {
            tracing::warn!(key, "ignoring a cache entry that is damaged");
            return None;
        }
        bytes.truncate(contents.len());
        _ = file.set_modified(SystemTime::now());
        Some(bytes)
    }

    pub(crate) fn put(&self, key: &str, contents: &[u8]) -> io::Result<()> {
        DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(&self.dir)?;
        evict(&self.dir, MAX_BYTES.saturating_sub(contents.len() as u64))?;
        // No fsync: the checksum catches an entry that a power cut tore.
        let mut file = tempfile::NamedTempFile::new_in(&self.dir)?;
        file.write_all(contents)?;
        file.write_all(&checksum(key, contents))?;
        file.persist(self.dir.join(key))?;
        Ok(())
    }
}

fn checksum(key: &str, code: &[u8]) -> [u8; 4] {
    let mut hasher = crc32fast::Hasher::new();
    hasher.update(key.as_bytes());
    hasher.update(code);
    hasher.finalize().to_le_bytes()
}

/// Keeps the newest files that fit in `budget`. Other processes may be doing the
/// same, so a file that has vanished is no error.
fn evict(dir: &Path, budget: u64) -> io::Result<()> {
    let mut files: Vec<_> = fs::read_dir(dir)?
        .filter_map(|entry| {
            let path = entry.ok()?.path();
            let metadata = path.metadata().ok()?;
            Some((metadata.modified().ok()?, metadata.len(), path))
        })
        .collect();
    files.sort();
    let mut total = 0;
    for (_, len, path) in files.into_iter().rev() {
        total += len;
        if total > budget {
            _ = fs::remove_file(path);
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn eviction_keeps_what_was_used_last() {
        let dir = tempfile::tempdir().unwrap();
        for (name, seconds) in [("a", 3), ("b", 1), ("c", 2)] {
            let file = File::create(dir.path().join(name)).unwrap();
            file.set_len(10).unwrap();
            file.set_modified(SystemTime::UNIX_EPOCH + Duration::from_secs(seconds))
                .unwrap();
        }
        evict(dir.path(), 25).unwrap();
        let kept = ["a", "b", "c"].map(|name| dir.path().join(name).exists());
        assert_eq!(kept, [true, false, true]);
    }
}
