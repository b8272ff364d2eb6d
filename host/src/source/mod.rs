//! Where a package comes from.

mod code;
mod read;
mod stamp;

use std::fmt;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use witling_adapters::Mode;

use crate::realm::Realm;
use crate::{Abi, Error, bundle};
pub(crate) use code::Code;
use code::Container;

/// What [`Host::load`](crate::Host::load) takes: a module or component, in binary
/// or text, a bundle, as a folder or a `.tar.gz`, or a realm's folder. A path converts
/// into one.
#[derive(Clone)]
pub struct Source {
    location: Location,
    pub(crate) name: Option<String>,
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
        Source { location: Location::Path(path.into()), name: None, abi: None, preinit: None }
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
        match (&self.name, &self.location) {
            (None, Location::Path(path)) => match self.read() {
                Ok(code) => code.name,
                Err(_) => path.file_stem().unwrap_or_default().to_string_lossy().into(),
            },
            (name, _) => name.clone().unwrap_or_default(),
        }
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

    pub(crate) fn error(&self, message: impl fmt::Display) -> Error {
        Error::Package { package: self.to_string(), message: format!("{message:#}") }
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
