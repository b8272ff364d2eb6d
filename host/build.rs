//! Fingerprints the source that can shape what the host caches.
//!
//! The fingerprint is part of every cache key, so a changed host never uses what an older one
//! made. The layers above `load` are left out, because nothing below can call them.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::PathBuf;
use std::{fs, io};

const LAYERS: [&str; 9] = [
    "util", "types", "policy", "engine", "storage", "net", "context", "run", "load",
];

fn main() -> io::Result<()> {
    let mut pending: Vec<_> = LAYERS
        .iter()
        .map(|layer| PathBuf::from("src").join(layer))
        .collect();
    for layer in &pending {
        println!("cargo::rerun-if-changed={}", layer.display());
    }
    let mut files = Vec::new();
    while let Some(dir) = pending.pop() {
        for entry in fs::read_dir(dir)? {
            let path = entry?.path();
            if path.is_dir() {
                pending.push(path);
            } else {
                files.push(path);
            }
        }
    }
    files.sort();
    let mut hasher = DefaultHasher::new();
    env!("CARGO_PKG_VERSION").hash(&mut hasher);
    for file in files {
        fs::read(file)?.hash(&mut hasher);
    }
    println!("cargo::rustc-env=FINGERPRINT={:016x}", hasher.finish());
    Ok(())
}
