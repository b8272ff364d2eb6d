//! Fingerprints everything in this crate that shapes its output.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;
use std::{fs, io};

fn main() -> io::Result<()> {
    let mut hasher = DefaultHasher::new();
    for dir in ["src", "prebuilt", "python"] {
        println!("cargo::rerun-if-changed={dir}");
        hash(Path::new(dir), &mut hasher)?;
    }
    println!("cargo::rustc-env=FINGERPRINT={:016x}", hasher.finish());
    Ok(())
}

fn hash(path: &Path, hasher: &mut DefaultHasher) -> io::Result<()> {
    if path.is_file() {
        fs::read(path)?.hash(hasher);
        return Ok(());
    }
    let entries = fs::read_dir(path)?.map(|entry| Ok(entry?.path()));
    let mut paths = entries.collect::<io::Result<Vec<_>>>()?;
    paths.retain(|path| !path.ends_with("__pycache__"));
    paths.sort();
    paths.iter().try_for_each(|path| hash(path, hasher))
}
