//! The second stage, which tells what layout a package has and reads its files.
//!
//! A package is a single module, a `bundle` or a `realm`. A single file of source becomes a bundle
//! too. Everything is read into memory, within limits, so that what is later stored is exactly
//! what was checked and hashed. Nothing is run, and no code is parsed, so a bundle's JavaScript is
//! left in its `project` for the next stage to take.

mod bundle;
mod project;
pub(super) mod python;
pub(super) mod realm;

use std::fs::File;
use std::io;
use std::path::Path;
use std::sync::Arc;

use bytes::Bytes;
use serde_json::json;
use sha2::{Digest, Sha256};
use witling_adapters::MAX_MODULE_BYTES;
use witling_protocol::Size;
use witling_protocol::bundle::{self as format, Bundle};

use super::Source;
use super::footprint::Footprint;
use super::locate::remote::Pulled;
use super::locate::{Input, Located};
use crate::policy::{BadRule, Ceiling};
use crate::types::Error;
use crate::util::read_limited;
pub(super) use project::{Link, NotTaken, Project};
use realm::{Realm, SourceFile};

/// A package as it was read.
pub(crate) struct Contents {
    pub(crate) name: String,
    /// The hash of the file, or of all the files of a bundle or a realm. Source is among
    /// those only if it came sealed.
    pub(super) sha256: String,
    pub(super) layout: Layout,
    pub(super) payload: Payload,
    pub(super) pulled: Pulled,
}

impl Contents {
    pub(super) fn new(name: String, sha256: String, layout: Layout, payload: Payload) -> Self {
        Contents {
            name,
            sha256,
            layout,
            payload,
            pulled: Pulled::default(),
        }
    }

    /// Whether `sha256` will be the package's. Text has yet to be assembled, and source to be gathered.
    pub(super) fn is_hashed(&self) -> bool {
        match (&self.payload, &self.layout) {
            (Payload::JavaScript(project), _) => project.links().is_some(),
            (Payload::Wasm(bytes), Layout::Bare) => bytes.starts_with(b"\0asm"),
            _ => true,
        }
    }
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
    /// A realm's JavaScript and TypeScript, with the handlers' file first.
    Handlers(Vec<SourceFile>),
    /// JavaScript and TypeScript, among which the bundler is still to find the package's.
    JavaScript(Box<Project>),
    /// Python, all of which is in the bundle.
    Python,
}

impl Layout {
    /// Where the module is within the package, unless the module is all of the package.
    pub(super) fn module_path(&self) -> Option<&str> {
        match self {
            Layout::Bare => None,
            Layout::Bundle(bundle) => Some(&bundle.manifest.main),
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

    /// The package's declared needs, if it has any.
    pub(super) fn ceiling(&self) -> Result<Option<Ceiling>, BadRule> {
        match self {
            Layout::Bundle(bundle) => bundle.manifest.needs.as_ref().map(Ceiling::new).transpose(),
            _ => Ok(None),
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
    let footprint = source.footprint();
    let mut contents = match &located.input {
        Input::Path(dir) if dir.is_dir() => read_folder(source, dir, &footprint),
        Input::Path(path) => read_file(source, path, &footprint),
        Input::Bytes(bytes) => read_bytes(source, bytes.clone(), ""),
        Input::Pulled(bytes, name) => read_pulled(source, bytes, name.as_ref()),
    }?;
    if let Some(name) = &source.name {
        contents.name.clone_from(name);
    }
    Ok(contents)
}

fn read_folder(source: &Source, dir: &Path, footprint: &Arc<Footprint>) -> Result<Contents, Error> {
    if realm::is_at(dir) {
        realm::read(dir)
            .map(from_realm)
            .map_err(|error| source.error(error))
    } else if has_manifest(dir) {
        let bundle = bundle::read_folder(dir, footprint);
        let contents =
            bundle.and_then(|bundle| from_bundle(bundle, Origin::Folder(dir, footprint)));
        contents.map_err(|error| source.error(error))
    } else {
        Err(source.refuse(
            "witling-package.json is missing, and so are subako-package.json and a realm's realm.yml; \
             to run one file of source, name that file",
        ))
    }
}

fn from_realm((realm, payload): (Realm, Payload)) -> Contents {
    Contents::new(
        realm.name.clone(),
        format::sha256(&realm.files),
        Layout::Realm(realm),
        payload,
    )
}

pub(super) fn has_manifest(dir: &Path) -> bool {
    [format::MANIFEST, format::SUBAKO_MANIFEST]
        .iter()
        .any(|name| dir.join(name).exists())
}

/// Makes a bundle of one file of source. The folder that the file is really in is its project.
fn read_source_file(path: &Path, footprint: &Arc<Footprint>) -> io::Result<Contents> {
    let real = path.canonicalize()?;
    from_bundle(
        one_file(path, &real)?.finish()?,
        Origin::File(&real, footprint),
    )
}

/// Starts a bundle that is named after `path`, and whose `main` is the file at `real`.
fn one_file(path: &Path, real: &Path) -> io::Result<format::Builder> {
    let name = path.file_stem().unwrap_or_default().to_string_lossy();
    let manifest =
        json!({"name": name, "main": real.file_name().unwrap_or_default().to_string_lossy()});
    let mut files = format::Builder::default();
    files.add(format::MANIFEST.into(), manifest.to_string().into())?;
    Ok(files)
}

fn is_source(path: &Path) -> bool {
    format::SOURCE_ENDINGS
        .iter()
        .any(|ending| path.to_string_lossy().ends_with(ending))
}

fn read_pulled(source: &Source, bytes: &Bytes, name: &Path) -> Result<Contents, Error> {
    if !is_source(name) {
        return read_bytes(
            source,
            bytes.clone(),
            &name.file_stem().unwrap_or_default().to_string_lossy(),
        );
    }
    let read = || {
        let mut files = one_file(name, name)?;
        files.add(name.to_string_lossy().into(), bytes.to_vec())?;
        from_bundle(files.finish()?, Origin::Archive)
    };
    read().map_err(|error| source.error(error))
}

fn read_file(source: &Source, path: &Path, footprint: &Arc<Footprint>) -> Result<Contents, Error> {
    let file = File::open(path).map_err(Error::io(path))?;
    if is_source(path) {
        if path
            .parent()
            .and_then(Path::parent)
            .is_some_and(realm::is_at)
            && path.with_extension("").ends_with("wasm/handlers")
        {
            return Err(
                source.refuse("it runs as part of a realm; name the folder that has realm.yml")
            );
        }
        return read_source_file(path, footprint).map_err(|error| source.error(error));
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
        let mut files = format::unpack(&bytes).map_err(|error| source.error(error))?;
        if let Some(files) = files.take_realm() {
            return realm::read_archive(files)
                .map(from_realm)
                .map_err(|error| source.error(error));
        }
        return files
            .finish()
            .and_then(|bundle| from_bundle(bundle, Origin::Archive))
            .map_err(|error| source.error(error));
    }
    if bytes.starts_with(b"PK\x03\x04") || bytes.get(257..262) == Some(b"ustar") {
        let remedy = "a bundle must be a folder or a .tar.gz; `witling pack` makes one";
        return Err(source.refuse(remedy));
    }
    Ok(Contents::new(
        stem.into(),
        sha256(&bytes),
        Layout::Bare,
        Payload::Wasm(bytes),
    ))
}

/// Where the source of a bundle is.
enum Origin<'a> {
    /// The real path of a file that is a package by itself.
    File(&'a Path, &'a Arc<Footprint>),
    Folder(&'a Path, &'a Arc<Footprint>),
    Archive,
}

fn from_bundle(mut bundle: Bundle, origin: Origin<'_>) -> io::Result<Contents> {
    let payload = match bundle.module() {
        Some(module) => Payload::Wasm(Bytes::copy_from_slice(module)),
        None if bundle.manifest.is_python() => {
            let main = bundle.manifest.main.clone();
            match origin {
                Origin::File(path, _) => python::add_file(&mut bundle, main.clone(), path),
                Origin::Folder(dir, footprint) => {
                    python::add_folder(&mut bundle, dir, "", footprint)
                }
                Origin::Archive => python::add_archive(&mut bundle),
            }?;
            if !bundle.files.contains_key(&main) || python::is_vendored(&main) {
                return Err(io::Error::other(format!(
                    "{main} is missing, or is not one of the package's own modules"
                )));
            }
            Payload::Python
        }
        None => Payload::JavaScript(Box::new(match origin {
            Origin::File(path, footprint) => {
                Project::around_file(path.parent().unwrap_or(path), footprint)
            }
            Origin::Folder(dir, footprint) => Project::in_folder(dir, footprint, &mut bundle),
            Origin::Archive => Project::in_archive(&mut bundle),
        }?)),
    };
    Ok(Contents::new(
        bundle.manifest.name.clone(),
        format::sha256(&bundle.files),
        Layout::Bundle(bundle),
        payload,
    ))
}

pub(super) fn sha256(bytes: &[u8]) -> String {
    format!("{:x}", Sha256::digest(bytes))
}
