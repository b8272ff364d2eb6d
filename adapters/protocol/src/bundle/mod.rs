//! Bundles: packages with a manifest and assets, as a folder or a `.tar.gz`.
//!
//! [`Builder`] holds the rules for which files belong to a bundle, and its limits. The
//! reader of archives is here too. The host reads folders, through the same builder.

mod archive;
mod manifest;

use std::collections::{BTreeMap, HashSet};
use std::io;

use sha2::{Digest, Sha256};

use crate::{Count, Size};
pub use manifest::{Manifest, check_name};

/// The name of a bundle's manifest.
pub const MANIFEST: &str = "subako-package.json";
/// The name of a bundle's module.
pub const MODULE: &str = "module.wasm";
/// The name of the folder that a guest sees at `/package`.
pub const ASSETS: &str = "assets";

/// The limit on a bundle, both packed and unpacked.
const MAX_SIZE: Size = Size::mib(64);
/// The limit on the number of assets, and also on the number of their folders.
pub const MAX_ASSETS: usize = 10_000;
const MAX_PATH_BYTES: usize = 1024;
const MAX_NAME_BYTES: usize = 255;

/// The contents of a package's files, by their paths within the package.
pub type Files = BTreeMap<String, Vec<u8>>;

/// The files that make a version, whatever they came in. All are held in memory,
/// so that what is stored is what was checked and hashed.
pub struct Bundle {
    /// What `subako-package.json` says.
    pub manifest: Manifest,
    /// The manifest, the module and the assets.
    pub files: Files,
}

impl Bundle {
    /// Whether `bytes` start as a `.tar.gz` does.
    pub fn is_archive(bytes: &[u8]) -> bool {
        bytes.starts_with(&[0x1f, 0x8b])
    }

    /// Reads a `.tar.gz`.
    pub fn from_archive(bytes: &[u8]) -> io::Result<Self> {
        archive::read(bytes)?.finish()
    }

    /// Writes a `.tar.gz`. The same files always give the same archive.
    pub fn pack(&self) -> io::Result<Vec<u8>> {
        archive::write(&self.files)
    }

    /// The contents of `module.wasm`.
    pub fn module(&self) -> &[u8] {
        &self.files[MODULE]
    }

    /// How many assets the bundle has.
    pub fn assets(&self) -> usize {
        self.files.len() - [MANIFEST, MODULE].len()
    }
}

/// The digest of a bundle or a realm. Sessions store this, so it can never change.
pub fn sha256(files: &Files) -> String {
    let mut hash = Sha256::new();
    for field in files
        .iter()
        .flat_map(|(path, bytes)| [path.as_bytes(), bytes])
    {
        hash.update((field.len() as u64).to_le_bytes());
        hash.update(field);
    }
    format!("{:x}", hash.finalize())
}

/// Gathers a bundle's files, within its limits.
#[derive(Default)]
pub struct Builder {
    files: Files,
    dirs: HashSet<String>,
}

impl Builder {
    /// Takes a file, unless it is no part of a bundle. `path` is relative, and has
    /// only ordinary components.
    pub fn add(&mut self, path: String, bytes: Vec<u8>) -> io::Result<()> {
        if !is_part(&path) {
            return Ok(());
        }
        let in_assets = path.len().saturating_sub(ASSETS.len() + 1);
        if in_assets > MAX_PATH_BYTES || path.split('/').any(|name| name.len() > MAX_NAME_BYTES) {
            let start: String = path.chars().take(60).collect();
            return Err(invalid(format!(
                "{start}…: a path may have {MAX_PATH_BYTES} bytes, and a name in it {MAX_NAME_BYTES}"
            )));
        }
        for (at, _) in path.match_indices('/') {
            self.dirs.insert(path[..at].into());
        }
        if self.files.contains_key(&path) {
            return Err(invalid(format!("{path} is in the bundle twice")));
        }
        self.files.insert(path, bytes);

        let own = [MANIFEST, MODULE]
            .into_iter()
            .filter(|own| self.files.contains_key(*own));
        if self.files.len() - own.count() > MAX_ASSETS || self.dirs.len() > MAX_ASSETS + 1 {
            let limit = Count(MAX_ASSETS);
            return Err(invalid(format!(
                "the bundle has more than the limit of {limit} assets, or folders of them"
            )));
        }
        Ok(())
    }

    /// Checks that the bundle is whole, and reads its manifest.
    pub fn finish(self) -> io::Result<Bundle> {
        let Builder { files, dirs } = self;
        if let Some(path) = files.keys().find(|path| dirs.contains(*path)) {
            return Err(invalid(format!("{path} is both a file and a folder")));
        }
        let required = |name| {
            files
                .get(name)
                .ok_or_else(|| invalid(format!("{name} is missing")))
        };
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
pub fn is_litter(name: &str) -> bool {
    name.starts_with("._") || [".DS_Store", "Thumbs.db"].contains(&name)
}

/// Counts a file of `size` bytes into `total`, before it is read.
pub fn admit(total: &mut u64, size: u64) -> io::Result<()> {
    *total = total.saturating_add(size);
    if *total > MAX_SIZE.bytes() as u64 {
        return Err(too_large());
    }
    Ok(())
}

/// The error for a bundle that is over its limit.
pub fn too_large() -> io::Error {
    invalid(MAX_SIZE.exceeded_by("the bundle is"))
}

/// The error for an entry that is neither a file nor a folder.
pub fn not_a_file(path: &str) -> io::Error {
    invalid(format!(
        "{path} is a link or a device; a bundle holds only files"
    ))
}

fn invalid(cause: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, cause)
}
