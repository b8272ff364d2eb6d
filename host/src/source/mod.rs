//! Where a package comes from.

mod code;

use std::borrow::Cow;
use std::fmt;
use std::fs::File;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use sha2::{Digest, Sha256};
use witling_adapters::{MAX_MODULE_BYTES, Mode};

use crate::bundle::{self, Bundle};
use crate::realm::Realm;
use crate::{Abi, Error, stamp};
pub(crate) use code::Code;
use code::Container;

/// The parser holds all of its syntax tree, which is many times this.
const MAX_TEXT_BYTES: usize = 16 << 20;

/// What [`Host::load`](crate::Host::load) takes: a module or component, in binary
/// or text, a bundle, as a folder or a `.tar.gz`, or a realm's folder. A path converts
/// into one.
#[derive(Clone)]
pub struct Source {
    location: Location,
    name: Option<String>,
    abi: Option<Abi>,
    pub(crate) preinit: Option<bool>,
}

#[derive(Clone)]
enum Location {
    Path(PathBuf),
    Bytes(Arc<[u8]>),
}

impl Source {
    /// What is at `path`, named by its manifest, or else after its stem.
    pub fn path(path: impl Into<PathBuf>) -> Self {
        Source {
            location: Location::Path(path.into()),
            name: None,
            abi: None,
            preinit: None,
        }
    }

    /// What such a file would hold, under a name that outranks a manifest's.
    pub fn bytes(name: impl Into<String>, bytes: impl Into<Vec<u8>>) -> Self {
        Source {
            location: Location::Bytes(bytes.into().into()),
            name: Some(name.into()),
            abi: None,
            preinit: None,
        }
    }

    /// The built-in package `files`, with which a model can list, read, search, write
    /// and delete what is on its session's volume, and view images there.
    pub fn files() -> Self {
        Self::bytes("files", include_bytes!("../../prebuilt/files.wasm"))
    }

    /// Gives the package this name.
    pub fn name(mut self, name: impl Into<String>) -> Self {
        self.name = Some(name.into());
        self
    }

    /// Calls the module by this convention, whatever it exports.
    pub fn abi(mut self, abi: Abi) -> Self {
        self.abi = Some(abi);
        self
    }

    /// Chooses whether a reactor's start-up runs once, when it is compiled, and not in
    /// every call. By default it does if it uses no import. With `true` it does in any
    /// case, and whatever it took from the clock or as a random seed is then frozen.
    pub fn preinit(mut self, preinit: bool) -> Self {
        self.preinit = Some(preinit);
        self
    }

    /// A bundle as a `.tar.gz`, once its module has been validated. The same files
    /// always give the same bytes. This blocks.
    pub fn pack(&self) -> Result<Vec<u8>, Error> {
        let code = self.read()?;
        let only_bundles = "only a folder with subako-package.json and module.wasm can be packed";
        let Container::Bundle(bundle) = &code.container else {
            return Err(self.error(only_bundles));
        };
        code.component(Mode::OneCall)?;
        bundle.pack().map_err(|error| self.error(error))
    }

    /// The name that it would be loaded under, or the stem of its path if it cannot
    /// be read. This blocks.
    pub fn find_name(&self) -> String {
        let stem = || {
            Some(
                Path::new(&self.to_string())
                    .file_stem()?
                    .to_string_lossy()
                    .into(),
            )
        };
        (self
            .name
            .clone()
            .or_else(|| Some(self.read().ok()?.name))
            .or_else(stem))
        .unwrap_or_default()
    }

    /// Changes when what would be read does, and reads no module or asset. This blocks.
    pub(crate) fn stamp(&self) -> u64 {
        let mut hasher = DefaultHasher::new();
        (self.to_string(), self.abi, self.preinit).hash(&mut hasher);
        match &self.location {
            Location::Path(dir) if Realm::is_at(dir) => {
                for part in Realm::watched(dir) {
                    stamp::tree(&dir.join(part), &mut hasher);
                }
            }
            Location::Path(dir) if dir.is_dir() => {
                for part in [bundle::MANIFEST, bundle::MODULE, bundle::ASSETS] {
                    stamp::tree(&dir.join(part), &mut hasher);
                }
            }
            Location::Path(path) => stamp::tree(path, &mut hasher),
            Location::Bytes(bytes) => bytes.hash(&mut hasher),
        }
        hasher.finish()
    }

    pub(crate) fn read(&self) -> Result<Code<'_>, Error> {
        let (bytes, stem) = match &self.location {
            Location::Path(path) if Realm::is_at(path) => return self.read_realm(path),
            Location::Path(path) if path.is_dir() && !path.join(bundle::MANIFEST).exists() => {
                return Err(
                    self.error("subako-package.json is missing, and so is a realm's realm.yml")
                );
            }
            Location::Path(path)
                if path
                    .extension()
                    .is_some_and(|end| end == "js" || end == "ts")
                    && path.is_file() =>
            {
                return Err(self
                    .error("source runs as part of a realm; name the folder that has realm.yml"));
            }
            Location::Path(path) if path.is_dir() => {
                return self.unbundle(Bundle::from_folder(path));
            }
            Location::Path(path) => (read_file(path)?.into(), path.file_stem()),
            Location::Bytes(bytes) => (Cow::Borrowed(&**bytes), None),
        };
        if Bundle::is_archive(&bytes) {
            return self.unbundle(Bundle::from_archive(&bytes));
        }
        if bytes.starts_with(b"PK\x03\x04") || bytes.get(257..262) == Some(b"ustar") {
            return Err(
                self.error("a bundle must be a folder or a .tar.gz; `witling pack` makes one")
            );
        }
        let wasm = self.assemble(bytes)?;
        let probed = Abi::probe(&wasm).map_err(|error| self.error(error))?;
        let stem = stem.unwrap_or_default().to_string_lossy();
        Ok(Code {
            source: self,
            name: self.name.clone().unwrap_or_else(|| stem.into()),
            abi: self.abi.unwrap_or(probed),
            sha256: format!("{:x}", Sha256::digest(&wasm)),
            container: Container::None,
            wasm,
        })
    }

    fn unbundle(&self, bundle: io::Result<Bundle>) -> Result<Code<'_>, Error> {
        let bundle = bundle.map_err(|error| self.error(error))?;
        let wasm = self.assemble(bundle.module().into())?.into_owned();
        let probed = match Abi::probe(&wasm) {
            Ok(Abi::Command) => Abi::Subako,
            Ok(abi) => abi,
            Err(error) => return Err(self.error(format!("{}: {error}", bundle::MODULE))),
        };
        Ok(Code {
            source: self,
            name: (self.name.as_ref().unwrap_or(&bundle.manifest.name)).clone(),
            abi: self.abi.unwrap_or(probed),
            sha256: bundle::sha256(&bundle.files),
            container: Container::Bundle(bundle),
            wasm: wasm.into(),
        })
    }

    fn read_realm(&self, dir: &Path) -> Result<Code<'_>, Error> {
        let realm = Realm::read(dir).map_err(|error| self.error(error))?;
        let (abi, wasm) = match (realm.module(), self.abi) {
            (Some(module), abi) => {
                let wasm = self.assemble(module.into())?.into_owned();
                let probed = Abi::probe(&wasm)
                    .map_err(|error| self.error(format!("{}: {error}", crate::realm::MODULE)))?;
                (abi.unwrap_or(probed), wasm)
            }
            (None, None | Some(Abi::Script)) => (Abi::Script, Vec::new()),
            (None, Some(abi)) => {
                return Err(self.error(format!(
                    "its handlers are source, and cannot run as a {abi}"
                )));
            }
        };
        Ok(Code {
            source: self,
            name: (self.name.as_ref().unwrap_or(&realm.name)).clone(),
            abi,
            sha256: bundle::sha256(&realm.files),
            container: Container::Realm(realm),
            wasm: wasm.into(),
        })
    }

    /// Turns the text format into binary, and leaves anything else alone.
    fn assemble<'a>(&self, bytes: Cow<'a, [u8]>) -> Result<Cow<'a, [u8]>, Error> {
        if bytes.first().is_none_or(|&byte| byte == 0) {
            return Ok(bytes);
        }
        let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
        if wat::Detect::from_bytes(&*text) != wat::Detect::WasmText {
            return Ok(bytes);
        }
        if text.len() > MAX_TEXT_BYTES {
            return Err(self.error("the text is larger than the limit of 16 MiB"));
        }
        let path = PathBuf::from(self.to_string());
        let wasm = wat::Parser::new().parse_str(Some(&path), text);
        wasm.map(Cow::Owned).map_err(|error| self.error(error))
    }

    pub(crate) fn error(&self, message: impl fmt::Display) -> Error {
        Error::Package {
            package: self.to_string(),
            message: format!("{message:#}"),
        }
    }
}

/// Reads one byte past the limit at most, which is enough to be refused.
fn read_file(path: &Path) -> Result<Vec<u8>, Error> {
    let limit = MAX_MODULE_BYTES as u64 + 1;
    let read = |file: File| {
        let mut bytes = Vec::with_capacity(file.metadata()?.len().min(limit) as usize);
        file.take(limit).read_to_end(&mut bytes).map(|_| bytes)
    };
    File::open(path).and_then(read).map_err(Error::io(path))
}

impl<P: AsRef<Path>> From<P> for Source {
    fn from(path: P) -> Self {
        Source::path(path.as_ref())
    }
}

/// The path, or the name if there is none.
impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.location {
            Location::Path(path) => path.display().fmt(f),
            Location::Bytes(_) => f.write_str(self.name.as_deref().unwrap_or_default()),
        }
    }
}

impl fmt::Debug for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Source({self})")
    }
}
