//! The second stage, which tells what layout a package has and reads its files.
//!
//! A package is a single module, a `bundle` or a `realm`. Everything is read into memory, within
//! limits, so that what is later stored is exactly what was checked and hashed. Nothing is run,
//! and no code is parsed.

mod bundle;
pub(super) mod realm;

use std::fs::File;
use std::path::Path;

use bytes::Bytes;
use sha2::{Digest, Sha256};
use witling_adapters::MAX_MODULE_BYTES;
use witling_protocol::Size;
use witling_protocol::bundle::{self as format, Bundle};

use super::Source;
use super::locate::{Input, Located};
use crate::types::Error;
use crate::util::read_limited;
use realm::{Realm, SourceFile};

/// A package as it was read.
pub(crate) struct Contents {
    pub(crate) name: String,
    /// The hash of the file, or of all the files of a bundle or a realm.
    pub(super) sha256: String,
    pub(super) layout: Layout,
    pub(super) payload: Payload,
}

/// What came with a package's code.
pub(super) enum Layout {
    Bare,
    Bundle(Bundle),
    Realm(Realm),
}

/// A package's code, as its author gave it.
pub(super) enum Payload {
    /// A module or a component, in binary or text.
    Wasm(Bytes),
    /// JavaScript and TypeScript, with the handlers' file first.
    JavaScript(Vec<SourceFile>),
}

impl Layout {
    /// Where the module is within the package, unless the module is all of the package.
    pub(super) fn module_path(&self) -> Option<&'static str> {
        match self {
            Layout::Bare => None,
            Layout::Bundle(_) => Some(format::MODULE),
            Layout::Realm(_) => Some(realm::MODULE),
        }
    }

    pub(super) fn realm(&self) -> Option<&Realm> {
        match self {
            Layout::Realm(realm) => Some(realm),
            _ => None,
        }
    }

    pub(super) fn description(&self) -> Option<&str> {
        match self {
            Layout::Bare => None,
            Layout::Bundle(bundle) => bundle.manifest.description.as_deref(),
            Layout::Realm(realm) => realm.description.as_deref(),
        }
    }

    /// How many files the package has under `/package`.
    pub(super) fn assets(&self) -> usize {
        match self {
            Layout::Bundle(bundle) => bundle.assets(),
            _ => 0,
        }
    }
}

/// Reads the package that `source` was found to stand for. This blocks.
pub(super) fn read(source: &Source, located: &Located) -> Result<Contents, Error> {
    let mut contents = match &located.input {
        Input::Path(dir) if dir.is_dir() => read_folder(source, dir),
        Input::Path(path) => read_file(source, path),
        Input::Bytes(bytes) => read_bytes(source, bytes.clone(), ""),
    }?;
    if let Some(name) = &source.name {
        contents.name.clone_from(name);
    }
    Ok(contents)
}

fn read_folder(source: &Source, dir: &Path) -> Result<Contents, Error> {
    if realm::is_at(dir) {
        let (realm, payload) = realm::read(dir).map_err(|error| source.error(error))?;
        Ok(Contents {
            name: realm.name.clone(),
            sha256: format::sha256(&realm.files),
            layout: Layout::Realm(realm),
            payload,
        })
    } else if dir.join(format::MANIFEST).exists() {
        bundle::read_folder(dir)
            .map(from_bundle)
            .map_err(|error| source.error(error))
    } else {
        Err(source.refuse("subako-package.json is missing, and so is a realm's realm.yml"))
    }
}

fn read_file(source: &Source, path: &Path) -> Result<Contents, Error> {
    let file = File::open(path).map_err(Error::io(path))?;
    if path
        .extension()
        .is_some_and(|end| end == "js" || end == "ts")
    {
        let remedy = "source runs as part of a realm; name the folder that has realm.yml";
        return Err(source.refuse(remedy));
    }
    let len = file.metadata().map_err(Error::io(path))?.len();
    let fits = Size::new(MAX_MODULE_BYTES).check("the file is", len as usize);
    fits.map_err(|error| source.refuse(error))?;
    let bytes = read_limited(file, MAX_MODULE_BYTES).map_err(Error::io(path))?;
    read_bytes(
        source,
        bytes.into(),
        &path.file_stem().unwrap_or_default().to_string_lossy(),
    )
}

fn read_bytes(source: &Source, bytes: Bytes, stem: &str) -> Result<Contents, Error> {
    if Bundle::is_archive(&bytes) {
        return Bundle::from_archive(&bytes)
            .map(from_bundle)
            .map_err(|error| source.error(error));
    }
    if bytes.starts_with(b"PK\x03\x04") || bytes.get(257..262) == Some(b"ustar") {
        let remedy = "a bundle must be a folder or a .tar.gz; `witling pack` makes one";
        return Err(source.refuse(remedy));
    }
    Ok(Contents {
        name: stem.into(),
        sha256: sha256(&bytes),
        layout: Layout::Bare,
        payload: Payload::Wasm(bytes),
    })
}

fn from_bundle(bundle: Bundle) -> Contents {
    Contents {
        name: bundle.manifest.name.clone(),
        sha256: format::sha256(&bundle.files),
        payload: Payload::Wasm(Bytes::copy_from_slice(bundle.module())),
        layout: Layout::Bundle(bundle),
    }
}

pub(super) fn sha256(bytes: &[u8]) -> String {
    format!("{:x}", Sha256::digest(bytes))
}
