//! Fingerprints the source that can shape what the host caches.
//!
//! The fingerprint is part of every cache key, so a changed host never uses what an older one
//! made. The layers above `load` are left out, because nothing below can call them.
//!
//! With the feature `python`, it also compresses the interpreter that the binary will hold.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::PathBuf;
use std::{fs, io};

const LAYERS: [&str; 9] = [
    "util", "types", "policy", "engine", "storage", "net", "context", "run", "load",
];

fn main() -> io::Result<()> {
    #[cfg(feature = "python")]
    compress_interpreter()?;
    fingerprint()
}

/// The interpreter's last bytes are its hashes. They follow the compressed stream as they are, so
/// that the host can read them without decompressing it.
#[cfg(feature = "python")]
fn compress_interpreter() -> io::Result<()> {
    use std::env;
    use std::io::Write;

    const VARIABLE: &str = "WITLING_PYTHON_WASM";
    println!("cargo::rerun-if-env-changed={VARIABLE}");
    let path = env::var(VARIABLE).map_err(|_| io::Error::other(format!(
        "the feature `python` needs {VARIABLE} to name the file that `witling setup python` makes"
    )))?;
    println!("cargo::rerun-if-changed={path}");
    let interpreter = fs::read(path)?;
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("Cargo sets it")).join("python.gz");
    let mut encoder =
        flate2::write::GzEncoder::new(fs::File::create(out)?, flate2::Compression::default());
    encoder.write_all(&interpreter)?;
    encoder
        .finish()?
        .write_all(&interpreter[interpreter.len().saturating_sub(128)..])
}

fn fingerprint() -> io::Result<()> {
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
