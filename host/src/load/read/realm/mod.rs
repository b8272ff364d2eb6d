//! Reads a realm: `realm.yml`, perhaps a manifest, and handlers as source or as a module.

mod error;
mod folder;
mod imports;
mod manifest;

use std::collections::BTreeSet;
use std::path::Path;

use bytes::Bytes;
use serde::Deserialize;
use witling_adapters::MAX_MODULE_BYTES;
use witling_protocol::Size;
use witling_protocol::bundle::{self, Files};

use super::Payload;
use error::BadRealm;
use folder::Folder;
pub(crate) use imports::SourceFile;
pub(crate) use manifest::{Manifest, any_object};

const DESCRIPTOR: &str = bundle::REALM;
pub(super) const MODULE: &str = "dist/handlers.wasm";
pub(crate) const MANIFEST: &str = "dist/manifest.json";
pub(crate) const DEPENDENCIES: &str = "dependencies";
const JAVASCRIPT: &str = "wasm/handlers.js";
const TYPESCRIPT: &str = "wasm/handlers.ts";

const MAX_DESCRIPTOR_SIZE: Size = Size::kib(256);
const MAX_MANIFEST_SIZE: Size = Size::mib(1);

/// What a realm has besides its handlers.
pub(crate) struct Realm {
    pub(crate) name: String,
    pub(crate) description: Option<String>,
    pub(crate) manifest: Option<Manifest>,
    /// Whether it has a folder of dependencies, which other hosts load.
    pub(crate) has_dependencies: bool,
    /// The files that make a version.
    pub(crate) files: Files,
}

/// The keys of `realm.yml` that witling reads. Others are for other hosts.
#[derive(Deserialize)]
#[serde(expecting = "a mapping with `name`")]
struct Descriptor {
    name: String,
    description: Option<String>,
    host: Option<String>,
}

pub(crate) fn is_at(dir: &Path) -> bool {
    dir.join(DESCRIPTOR).exists() && !dir.join(bundle::SUBAKO_MANIFEST).exists()
}

pub(super) fn read(dir: &Path) -> Result<(Realm, Payload), BadRealm> {
    read_from(
        Folder::open(dir).map_err(BadRealm::Folder)?,
        dir.join(DEPENDENCIES).is_dir(),
    )
}

pub(super) fn read_archive(files: Files) -> Result<(Realm, Payload), BadRealm> {
    let has_dependencies = files
        .keys()
        .any(|path| Path::new(path).starts_with(DEPENDENCIES));
    read_from(Folder::in_memory(files), has_dependencies)
}

fn read_from(mut folder: Folder, has_dependencies: bool) -> Result<(Realm, Payload), BadRealm> {
    let Descriptor {
        name, description, ..
    } = descriptor(&folder.text(DESCRIPTOR, MAX_DESCRIPTOR_SIZE)?)?;
    let mut manifest = None;
    if folder.has(MANIFEST) {
        let text = folder.text(MANIFEST, MAX_MANIFEST_SIZE)?;
        manifest = Some(manifest::parse(&text).map_err(BadRealm::Manifest)?);
    }
    let payload = match (folder.has(JAVASCRIPT), folder.has(TYPESCRIPT)) {
        (true, true) => return Err(BadRealm::TwoEntries),
        (true, false) => Payload::Handlers(imports::gather(&mut folder, JAVASCRIPT)?),
        (false, true) => Payload::Handlers(imports::gather(&mut folder, TYPESCRIPT)?),
        (false, false) if folder.has(MODULE) => {
            let module = folder.read(MODULE, Size::new(MAX_MODULE_BYTES))?;
            Payload::Wasm(Bytes::copy_from_slice(module))
        }
        (false, false) => return Err(BadRealm::NoHandlers),
    };
    Ok((
        Realm {
            name,
            description,
            manifest,
            has_dependencies,
            files: folder.files,
        },
        payload,
    ))
}

/// The paths at which a change would change the realm in `dir`, even if the realm is broken.
/// They include the files that an import could mean, and that do not exist yet. The flag
/// is false if a file could not be read, so that its imports are missing from the list.
pub(crate) fn watched_paths(dir: &Path) -> (BTreeSet<String>, bool) {
    let mut paths =
        BTreeSet::from([DESCRIPTOR, MANIFEST, MODULE, JAVASCRIPT, TYPESCRIPT].map(String::from));
    let Ok(mut folder) = Folder::open(dir) else {
        return (paths, false);
    };
    for entry in [JAVASCRIPT, TYPESCRIPT] {
        _ = imports::gather(&mut folder, entry);
    }
    paths.append(&mut folder.looked_for);
    (paths, !folder.has_failed)
}

fn descriptor(text: &str) -> Result<Descriptor, BadRealm> {
    let descriptor: Descriptor =
        serde_saphyr::from_str(text).map_err(|error| BadRealm::Yaml(Box::new(error)))?;
    bundle::check_name(&descriptor.name).map_err(BadRealm::Name)?;
    match descriptor.host.as_deref() {
        None | Some("wasm") => Ok(descriptor),
        Some("docker") => Err(BadRealm::Docker),
        Some(host) => Err(BadRealm::UnknownHost(host.into())),
    }
}
