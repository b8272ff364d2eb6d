//! Decides which files make a Python package, and reads them.
//!
//! Python can import a module by a name that it has worked out, so the package has every module in
//! its folder, and all of `vendor/`.

use std::fs::{self, File};
use std::io;
use std::path::Path;

use witling_protocol::Count;
use witling_protocol::bundle::{ASSETS, Bundle, is_litter, not_a_file};

use crate::load::footprint::Footprint;
use crate::util::read_limited;

/// The folder of a package's libraries.
pub(crate) const VENDOR: &str = "vendor";

const MAX_FILES: usize = 20_000;
/// This bounds the search of a folder that has much else in it.
const MAX_ENTRIES: usize = 100_000;
const MAX_FILE_BYTES: usize = 64 << 20;

pub(crate) fn is_vendored(path: &str) -> bool {
    path.split_once('/').is_some_and(|(top, _)| top == VENDOR)
}

/// Only the names of these are kept, so that an import of one can be explained.
pub(crate) fn is_native(path: &str) -> bool {
    [".so", ".pyd", ".dylib"]
        .iter()
        .any(|ending| path.ends_with(ending))
        || path
            .split_once(".so.")
            .is_some_and(|(_, version)| version.starts_with(char::is_numeric))
}

/// Whether `path` or a folder above it is something else's. The project's `witling` is for its editor.
fn is_left_out(path: &str) -> bool {
    let is_others = |name: &str| {
        name.starts_with('.')
            || is_litter(name)
            || ["__pycache__", "node_modules", "site-packages"].contains(&name)
    };
    let is_under = |top: &&str| {
        path.strip_prefix(*top)
            .is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
    };
    path.split('/').any(is_others)
        || [ASSETS, "witling", "witling.py", "venv", "vendor/bin"]
            .iter()
            .any(is_under)
}

fn is_part(path: &str) -> bool {
    !is_left_out(path) && (path.ends_with(".py") || is_vendored(path))
}

fn add(
    bundle: &mut Bundle,
    path: String,
    read: impl FnOnce() -> io::Result<Vec<u8>>,
) -> io::Result<()> {
    let bytes = if is_native(&path) {
        Vec::new()
    } else {
        read()?
    };
    bundle.add_source(path, bytes)
}

fn too_many() -> io::Error {
    let (files, entries) = (Count(MAX_FILES), Count(MAX_ENTRIES));
    io::Error::other(format!(
        "it has over the limit of {files} modules and libraries' files, or of {entries} files in all"
    ))
}

pub(super) fn add_archive(bundle: &mut Bundle) -> io::Result<()> {
    let mut files = std::mem::take(&mut bundle.others);
    files.retain(|path, _| is_part(path));
    if files.len() > MAX_FILES {
        return Err(too_many());
    }
    files
        .into_iter()
        .try_for_each(|(path, bytes)| add(bundle, path, || Ok(bytes)))
}

pub(super) fn add_file(bundle: &mut Bundle, name: String, path: &Path) -> io::Result<()> {
    let read = || read_limited(File::open(path)?, MAX_FILE_BYTES);
    let named = |error: io::Error| io::Error::new(error.kind(), format!("{name}: {error}"));
    add(bundle, name.clone(), || read().map_err(named))
}

/// Adds what is under `start`, which is empty or is a folder in `root` with a slash after it.
pub(crate) fn add_folder(
    bundle: &mut Bundle,
    root: &Path,
    start: &str,
    footprint: &Footprint,
) -> io::Result<()> {
    let mut pending = vec![start.to_owned()];
    let (mut entries, mut files) = (0, 0);
    while let Some(dir) = pending.pop() {
        footprint.look_into(&root.join(&dir));
        for entry in fs::read_dir(root.join(&dir))? {
            let entry = entry?;
            let path = format!("{dir}{}", entry.file_name().to_string_lossy());
            let kind = entry.file_type()?;
            entries += 1;
            if entries > MAX_ENTRIES || files > MAX_FILES {
                return Err(too_many());
            }
            if kind.is_dir() {
                pending.extend((!is_left_out(&path)).then(|| path + "/"));
            } else if is_part(&path) || path == VENDOR {
                if !kind.is_file() {
                    return Err(not_a_file(&path));
                }
                files += 1;
                footprint.look_at(&entry.path());
                add_file(bundle, path, &entry.path())?;
            }
        }
    }
    Ok(())
}
