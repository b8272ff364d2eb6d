//! A package with a manifest and assets, as a folder or a `.tar.gz`.

mod archive;
mod folder;
mod manifest;

use std::collections::{BTreeMap, HashSet};
use std::io;
use std::path::Path;

use sha2::{Digest, Sha256};

pub(crate) use manifest::{Manifest, check_name};

pub(crate) const MANIFEST: &str = "subako-package.json";
pub(crate) const MODULE: &str = "module.wasm";
pub(crate) const ASSETS: &str = "assets";

/// Packed, and unpacked.
const MAX_BYTES: u64 = 64 << 20;
/// Files, and directories as well.
const MAX_ASSETS: usize = 10_000;
const MAX_PATH_BYTES: usize = 1024;
const MAX_NAME_BYTES: usize = 255;

/// The files that make a version, whatever they came in. All are held in memory,
/// so that what is stored is what was checked and hashed.
pub(crate) struct Bundle {
    pub(crate) manifest: Manifest,
    pub(crate) files: BTreeMap<String, Vec<u8>>,
}

impl Bundle {
    pub(crate) fn is_archive(bytes: &[u8]) -> bool {
        bytes.starts_with(&[0x1f, 0x8b])
    }

    pub(crate) fn from_archive(bytes: &[u8]) -> io::Result<Self> {
        archive::read(bytes)?.finish()
    }

    pub(crate) fn from_folder(path: &Path) -> io::Result<Self> {
        folder::read(path)?.finish()
    }

    /// The same files always give the same archive.
    pub(crate) fn pack(&self) -> io::Result<Vec<u8>> {
        archive::write(&self.files)
    }

    pub(crate) fn module(&self) -> &[u8] {
        &self.files[MODULE]
    }

    pub(crate) fn assets(&self) -> usize {
        self.files.len() - [MANIFEST, MODULE].len()
    }
}

/// The digest of a bundle or a realm. Sessions store this, so it can never change.
pub(crate) fn sha256(files: &BTreeMap<String, Vec<u8>>) -> String {
    let mut hash = Sha256::new();
    for field in files.iter().flat_map(|(path, bytes)| [path.as_bytes(), bytes]) {
        hash.update((field.len() as u64).to_le_bytes());
        hash.update(field);
    }
    format!("{:x}", hash.finalize())
}

/// Gathers a bundle's files, within its limits.
#[derive(Default)]
struct Files {
    files: BTreeMap<String, Vec<u8>>,
    dirs: HashSet<String>,
}

impl Files {
    /// Takes a file, unless it is no part of a bundle. `path` is relative, and has
    /// only ordinary components.
    fn add(&mut self, path: String, bytes: Vec<u8>) -> io::Result<()> {
        if !is_part(&path) {
            return Ok(());
        }
        let in_assets = path.len().saturating_sub(ASSETS.len() + 1);
        if in_assets > MAX_PATH_BYTES || path.split('/').any(|name| name.len() > MAX_NAME_BYTES) {
            let start: String = path.chars().take(60).collect();
            let limits = "a path may have 1024 bytes, and a name in it 255";
            return Err(invalid(format!("{start}…: {limits}")));
        }
        for (at, _) in path.match_indices('/') {
            self.dirs.insert(path[..at].into());
        }
        if self.files.contains_key(&path) {
            return Err(invalid(format!("{path} is in the bundle twice")));
        }
        self.files.insert(path, bytes);

        let own = [MANIFEST, MODULE].into_iter().filter(|own| self.files.contains_key(*own));
        if self.files.len() - own.count() > MAX_ASSETS || self.dirs.len() > MAX_ASSETS + 1 {
            let limit = "the bundle has more than the limit of 10,000 assets, or folders of them";
            return Err(invalid(limit));
        }
        Ok(())
    }

    fn finish(self) -> io::Result<Bundle> {
        let Files { files, dirs } = self;
        if let Some(path) = files.keys().find(|path| dirs.contains(*path)) {
            return Err(invalid(format!("{path} is both a file and a folder")));
        }
        let required = |name| files.get(name).ok_or_else(|| invalid(format!("{name} is missing")));
        let manifest = Manifest::parse(required(MANIFEST)?);
        let manifest = manifest.map_err(|cause| invalid(format!("{MANIFEST}: {cause}")))?;
        required(MODULE).map_err(|error| invalid(format!("{error}; build it first")))?;
        Ok(Bundle { manifest, files })
    }
}

fn is_part(path: &str) -> bool {
    match path.split_once('/') {
        Some((top, rest)) => top == ASSETS && !rest.split('/').any(is_litter),
        None => path == MANIFEST || path == MODULE,
    }
}

/// Whether macOS or Windows left this, and not the author.
fn is_litter(name: &str) -> bool {
    name.starts_with("._") || [".DS_Store", "Thumbs.db"].contains(&name)
}

/// Counts a file of `size` bytes into `total`, before it is read.
fn admit(total: &mut u64, size: u64) -> io::Result<()> {
    *total = total.saturating_add(size);
    if *total > MAX_BYTES {
        return Err(too_large());
    }
    Ok(())
}

fn too_large() -> io::Error {
    invalid("the bundle is larger than the limit of 64 MiB")
}

fn not_a_file(path: &str) -> io::Error {
    invalid(format!("{path} is a link or a device; a bundle holds only files"))
}

fn invalid(message: impl Into<String>) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, message.into())
}
