//! Bundles: packages with a manifest and assets, as a folder or a `.tar.gz`.
//!
//! [`Builder`] holds the rules for which files belong to a bundle, and its limits. The
//! reader of archives is here too. The host reads folders, through the same builder.

mod archive;
mod manifest;

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, HashSet};
use std::io;

use sha2::{Digest, Sha256};

use crate::{Count, Size};
pub use archive::{read as unpack, write as pack};
pub use manifest::{Manifest, Needs, SOURCE_ENDINGS, check_name, is_plain_path};

/// The name of a bundle's manifest.
pub const MANIFEST: &str = "witling-package.json";
/// The name of a Subako bundle's manifest, which outranks the other.
pub const SUBAKO_MANIFEST: &str = "subako-package.json";
/// The name of a realm's descriptor. A realm's archive is read as a bundle's is.
pub const REALM: &str = "realm.yml";
/// The name of a bundle's module, unless its manifest gives another.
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
    /// What its manifest says.
    pub manifest: Manifest,
    /// The manifest, the assets, and the module or the source.
    pub files: Files,
    /// The rest of an archive whose `main` is source. Only its imports tell which of these belong.
    pub others: Files,
    /// The bytes in `files`.
    size: u64,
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

    /// The contents of `main`, unless that is source.
    pub fn module(&self) -> Option<&[u8]> {
        let module = self.files.get(&self.manifest.main);
        Some(module.filter(|_| !self.manifest.is_source())?)
    }

    /// Adds a file of source, unless the bundle has it already.
    pub fn add_source(&mut self, path: String, bytes: Vec<u8>) -> io::Result<()> {
        if path == SUBAKO_MANIFEST || path.split('/').any(is_litter) {
            return Err(invalid(format!("{path} cannot be imported")));
        }
        check_length(&path)?;
        if let Entry::Vacant(entry) = self.files.entry(path) {
            admit(&mut self.size, bytes.len() as u64)?;
            entry.insert(bytes);
        }
        Ok(())
    }

    /// How many assets the bundle has.
    pub fn assets(&self) -> usize {
        self.files.keys().filter(|path| is_asset(path)).count()
    }
}

/// The digest of a bundle or a realm. Sessions store this, so it can never change.
pub fn sha256<'a>(files: impl IntoIterator<Item = (&'a String, &'a Vec<u8>)>) -> String {
    let mut hash = Sha256::new();
    for field in files
        .into_iter()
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
    assets: Files,
    dirs: HashSet<String>,
    /// The manifest says which of these belong.
    others: Files,
}

impl Builder {
    /// Takes a file. `path` is relative, and has only ordinary components.
    pub fn add(&mut self, path: String, bytes: Vec<u8>) -> io::Result<()> {
        if path.split('/').any(is_litter) {
            return Ok(());
        }
        let is_asset = is_asset(&path);
        if is_asset {
            check_length(&path)?;
            self.dirs
                .extend(path.match_indices('/').map(|(at, _)| path[..at].into()));
        }
        let files = if is_asset {
            &mut self.assets
        } else {
            &mut self.others
        };
        if files.contains_key(&path)
            && (is_asset || [MANIFEST, SUBAKO_MANIFEST, MODULE].contains(&&*path))
        {
            return Err(invalid(format!("{path} is in the bundle twice")));
        }
        files.insert(path, bytes);
        if self.assets.len() > MAX_ASSETS || self.dirs.len() > MAX_ASSETS + 1 {
            let limit = Count(MAX_ASSETS);
            return Err(invalid(format!(
                "the bundle has more than the limit of {limit} assets, or folders of them"
            )));
        }
        Ok(())
    }

    /// Reads the manifest among the files so far, and gives its name too.
    pub fn manifest(&self) -> io::Result<(&'static str, Manifest)> {
        let (name, manifest) = match (self.others.get(SUBAKO_MANIFEST), self.others.get(MANIFEST)) {
            (Some(bytes), _) => (SUBAKO_MANIFEST, Manifest::parse_subako(bytes)),
            (None, Some(bytes)) => (MANIFEST, Manifest::parse(bytes)),
            (None, None) => {
                return Err(invalid(format!(
                    "{SUBAKO_MANIFEST} is missing, and so is {MANIFEST}"
                )));
            }
        };
        Ok((
            name,
            manifest.map_err(|cause| invalid(format!("{name}: {cause}")))?,
        ))
    }

    /// Takes all of the files, if they are a realm's.
    pub fn take_realm(&mut self) -> Option<Files> {
        let is_realm =
            self.others.contains_key(REALM) && !self.others.contains_key(SUBAKO_MANIFEST);
        is_realm.then(|| {
            std::mem::take(&mut self.others)
                .into_iter()
                .chain(std::mem::take(&mut self.assets))
                .collect()
        })
    }

    /// Checks that the bundle is whole.
    pub fn finish(self) -> io::Result<Bundle> {
        if let Some(path) = self.assets.keys().find(|path| self.dirs.contains(*path)) {
            return Err(invalid(format!("{path} is both a file and a folder")));
        }
        let (name, manifest) = self.manifest()?;
        let Builder {
            assets: mut files,
            mut others,
            ..
        } = self;
        files.extend(others.remove_entry(name));
        if !manifest.is_source() {
            let main = &manifest.main;
            files.extend(std::mem::take(&mut others).remove_entry(main));
            if !files.contains_key(main) {
                return Err(invalid(format!("{main} is missing; build it first")));
            }
        }
        let size = files.values().map(|bytes| bytes.len() as u64).sum();
        Ok(Bundle {
            manifest,
            files,
            others,
            size,
        })
    }
}

fn is_asset(path: &str) -> bool {
    path.split_once('/').is_some_and(|(top, _)| top == ASSETS)
}

fn check_length(path: &str) -> io::Result<()> {
    let in_assets = path.len().saturating_sub(ASSETS.len() + 1);
    if in_assets > MAX_PATH_BYTES || path.split('/').any(|name| name.len() > MAX_NAME_BYTES) {
        let start: String = path.chars().take(60).collect();
        return Err(invalid(format!(
            "{start}…: a path may have {MAX_PATH_BYTES} bytes, and a name in it {MAX_NAME_BYTES}"
        )));
    }
    Ok(())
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
