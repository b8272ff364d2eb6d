//! Where a package comes from.

use std::fmt;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock, OnceLock};

use bytes::Bytes;
use witling_adapters::Abi;

use crate::storage::Version;
use crate::types::{Cause, Error, Limits};

static FILES: LazyLock<Arc<InMemory>> = LazyLock::new(|| {
    InMemory::new(Bytes::from_static(include_bytes!(
        "../../prebuilt/files.wasm"
    )))
});

/// What [`Host::load`](crate::Host::load) takes: a module or component, in binary
/// or text, a bundle, as a folder or a `.tar.gz`, or a realm's folder. A path converts
/// into one.
///
/// ```
/// use witling::{Abi, Source};
///
/// let source = Source::path("build/yosys.wasm").name("synthesis").abi(Abi::Cli);
/// assert_eq!(source.find_name(), "synthesis");
/// ```
#[derive(Clone)]
pub struct Source {
    pub(super) location: Location,
    pub(crate) name: Option<String>,
    pub(super) abi: Option<Abi>,
    pub(super) preinit: Option<bool>,
    /// The limits of the guests that run while it loads.
    pub(crate) limits: Limits,
}

#[derive(Clone)]
pub(super) enum Location {
    Path(PathBuf),
    Memory(Arc<InMemory>),
    /// A version in the state directory.
    Pinned(Version),
}

/// Bytes that are hashed at most once, however often a watcher looks at them.
pub(super) struct InMemory {
    pub(super) bytes: Bytes,
    hash: OnceLock<u64>,
}

impl InMemory {
    fn new(bytes: Bytes) -> Arc<Self> {
        Arc::new(InMemory {
            bytes,
            hash: OnceLock::new(),
        })
    }

    pub(super) fn hash(&self) -> u64 {
        *self.hash.get_or_init(|| {
            let mut hasher = DefaultHasher::new();
            self.bytes.hash(&mut hasher);
            hasher.finish()
        })
    }
}

impl Source {
    fn at(location: Location) -> Self {
        Source {
            location,
            name: None,
            abi: None,
            preinit: None,
            limits: Limits::for_loading(),
        }
    }

    /// What is at `path`, named by its manifest, or else after its stem.
    pub fn path(path: impl Into<PathBuf>) -> Self {
        Self::at(Location::Path(path.into()))
    }

    /// What such a file would hold, under a name that outranks a manifest's.
    pub fn bytes(name: impl Into<String>, bytes: impl Into<Vec<u8>>) -> Self {
        Self::at(Location::Memory(InMemory::new(bytes.into().into()))).name(name)
    }

    /// The copy of a version that a session has [pinned](crate::Session::pin), with the name
    /// and the options that it had then.
    pub fn pinned(version: Version) -> Self {
        Source {
            name: Some(version.0.name.clone()),
            abi: version.0.abi.parse().ok(),
            preinit: version.0.preinit,
            ..Self::at(Location::Pinned(version))
        }
    }

    /// The built-in package `files`, with which a model can list, read, search, write,
    /// edit and delete what is on its session's volume, and view images there.
    pub fn files() -> Self {
        Self::at(Location::Memory(FILES.clone())).name("files")
    }

    pub(crate) fn is_files(&self) -> bool {
        matches!(&self.location, Location::Memory(bytes) if Arc::ptr_eq(bytes, &FILES))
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

    /// Raises the memory and the payload that the package has while it loads, which it may
    /// need to list its tools. [`Host::adapt`](crate::Host::adapt) also builds this payload limit
    /// into the component that it makes. A call's own limits come from its grant.
    ///
    /// Limits that are lower than the defaults are ignored here, so that they cannot stop the
    /// package from loading.
    pub fn limits(mut self, limits: Limits) -> Self {
        self.limits.memory = self.limits.memory.max(limits.memory);
        self.limits.payload = self.limits.payload.max(limits.payload);
        self
    }

    /// An error that says what is wrong with this package.
    pub(crate) fn refuse(&self, message: impl ToString) -> Error {
        Error::package(self, message)
    }

    /// The same for a fault that another error describes.
    pub(crate) fn error(&self, cause: impl fmt::Display + Into<Cause>) -> Error {
        let message = format!("{cause:#}");
        Error::Package {
            package: self.to_string(),
            message,
            source: Some(cause.into()),
        }
    }

    /// The same for a fault in one of the package's files.
    pub(super) fn error_in(&self, file: &str, cause: impl fmt::Display + Into<Cause>) -> Error {
        let message = format!("{file}: {cause:#}");
        Error::Package {
            package: self.to_string(),
            message,
            source: Some(cause.into()),
        }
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
            Location::Memory(_) | Location::Pinned(_) => {
                f.write_str(self.name.as_deref().unwrap_or_default())
            }
        }
    }
}

impl fmt::Debug for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Source({self})")
    }
}
