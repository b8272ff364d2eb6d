//! Where a package comes from, and what can be learnt without compiling it.

use std::borrow::Cow;
use std::fmt;
use std::fs::File;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use sha2::{Digest, Sha256};
use witling_adapters::{Adapter, MAX_MODULE_BYTES, Mode, Outline};

use crate::bundle::{self, Bundle};
use crate::storage::{Hold, Storage, Version};
use crate::{Abi, Error, Origin, stamp};

/// The parser holds all of its syntax tree, which is many times this.
const MAX_TEXT_BYTES: usize = 16 << 20;

/// What [`Host::load`](crate::Host::load) takes: a module or component, in binary
/// or text, or a bundle, as a folder or a `.tar.gz`. A path converts into one.
#[derive(Clone)]
pub struct Source {
    location: Location,
    name: Option<String>,
    abi: Option<Abi>,
}

#[derive(Clone)]
enum Location {
    Path(PathBuf),
    Bytes(Arc<[u8]>),
}

/// What a package is, and what it would need.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Inspection {
    /// The name that it would be loaded under.
    pub name: String,
    /// How it is called.
    pub abi: Abi,
    /// As in [`Package::digest`](crate::Package::digest).
    pub digest: String,
    /// What the file itself imports.
    pub imports: Vec<String>,
    /// What the file itself exports.
    pub exports: Vec<String>,
    /// The interfaces that it imports as a component, adapted if need be.
    pub interfaces: Vec<String>,
    /// The modules that a component says it was adapted from.
    pub origins: Vec<Origin>,
    /// Whether it can call the gateway, for which it needs tools granted.
    pub uses_gateway: bool,
    /// Whether it can open files, and so has use for a data area and skills.
    pub uses_files: bool,
    /// Whether it can make HTTP requests, for which it needs hosts granted.
    pub uses_network: bool,
    /// How many files it has under `/package`.
    pub assets: usize,
}

impl Source {
    /// What is at `path`, named by its manifest, or else after its stem.
    pub fn path(path: impl Into<PathBuf>) -> Self {
        Source {
            location: Location::Path(path.into()),
            name: None,
            abi: None,
        }
    }

    /// What such a file would hold, under a name that outranks a manifest's.
    pub fn bytes(name: impl Into<String>, bytes: impl Into<Vec<u8>>) -> Self {
        Source {
            location: Location::Bytes(bytes.into().into()),
            name: Some(name.into()),
            abi: None,
        }
    }

    /// The built-in package `files`, with which a model can list, read, search, write
    /// and delete what is on its session's volume, and view images there.
    pub fn files() -> Self {
        Self::bytes("files", include_bytes!("../prebuilt/files.wasm"))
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

    /// The package as a component that needs no witling, and that can be called
    /// many times in one instance. This blocks.
    pub fn adapt(&self) -> Result<Vec<u8>, Error> {
        Ok(self.read()?.component(Mode::Reusable)?.into_owned())
    }

    /// A bundle as a `.tar.gz`, once its module has been validated. The same files
    /// always give the same bytes. This blocks.
    pub fn pack(&self) -> Result<Vec<u8>, Error> {
        let code = self.read()?;
        code.component(Mode::OneCall)?;
        let only_bundles = "only a folder with subako-package.json and module.wasm can be packed";
        let bundle = code.bundle.ok_or_else(|| self.error(only_bundles))?;
        bundle.pack().map_err(|error| self.error(error))
    }

    /// Validates and describes the package, without compiling it. This blocks.
    pub fn inspect(&self) -> Result<Inspection, Error> {
        let code = self.read()?;
        let outline = |wasm: &[u8]| Outline::read(wasm).map_err(|error| self.error(error));
        let mut interfaces = outline(&code.component(Mode::OneCall)?)?.imports;
        interfaces.sort();
        let own = outline(&code.wasm)?;
        let imports = |prefix: &str| interfaces.iter().any(|name| name.starts_with(prefix));
        Ok(Inspection {
            assets: code.assets(),
            uses_network: imports("wasi:http/outgoing-handler@"),
            uses_files: imports("wasi:filesystem/preopens@"),
            name: code.name,
            abi: code.abi,
            digest: format!("sha256:{}", code.sha256),
            imports: own.imports,
            exports: own.exports,
            origins: own.origins,
            uses_gateway: imports("witling:tool/dispatch@"),
            interfaces,
        })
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

    /// Changes when what would be read does, and takes no reading. This blocks.
    pub(crate) fn stamp(&self) -> u64 {
        let mut hasher = DefaultHasher::new();
        (self.to_string(), self.abi.map(Abi::name)).hash(&mut hasher);
        match &self.location {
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
            bundle: None,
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
            sha256: bundle.sha256(),
            bundle: Some(bundle),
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

/// A source that has been read.
pub(crate) struct Code<'a> {
    pub(crate) source: &'a Source,
    pub(crate) name: String,
    pub(crate) abi: Abi,
    /// Of the whole bundle, if it is one.
    pub(crate) sha256: String,
    bundle: Option<Bundle>,
    pub(crate) wasm: Cow<'a, [u8]>,
}

impl Code<'_> {
    pub(crate) fn component(&self, mode: Mode) -> Result<Cow<'_, [u8]>, Error> {
        let adapter = Adapter::new().abi(self.abi).name(&self.name).mode(mode);
        let component = adapter.adapt(&self.wasm);
        component.map_err(|error| self.source.error(error))
    }

    pub(crate) fn module_sha256(&self) -> String {
        match self.bundle {
            Some(_) => format!("{:x}", Sha256::digest(&self.wasm)),
            None => self.sha256.clone(),
        }
    }

    pub(crate) fn description(&self) -> Option<&str> {
        self.bundle.as_ref()?.manifest.description.as_deref()
    }

    pub(crate) fn assets(&self) -> usize {
        self.bundle.as_ref().map_or(0, Bundle::assets)
    }

    pub(crate) fn version(&self) -> Version {
        Version {
            name: self.name.clone(),
            sha256: self.sha256.clone(),
            abi: self.abi.name().into(),
        }
    }

    /// Copies it to the state directory, where it cannot change under a call.
    pub(crate) fn store(&self, storage: &Storage) -> Result<Hold, Error> {
        let files = match &self.bundle {
            Some(bundle) => bundle.files(),
            None => vec![(bundle::MODULE, &*self.wasm)],
        };
        (storage.store(&self.sha256, &files)).map_err(|cause| storage.error(cause))
    }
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
