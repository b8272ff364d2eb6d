//! Where a package comes from.

use std::collections::BTreeMap;
use std::fmt;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock, OnceLock};

use bytes::Bytes;
use witling_adapters::Abi;
use witling_protocol::bundle;

use super::footprint::Footprint;
use super::locate::remote::{Remote, Tag};
use super::read;
use super::required::Required;
use crate::registry::{Reference, check_url};
use crate::storage::Version;
use crate::types::{Cause, Error, Limits};

static FILES: LazyLock<Arc<InMemory>> = LazyLock::new(|| {
    InMemory::new(Bytes::from_static(include_bytes!(
        "../../prebuilt/files.wasm"
    )))
});

pub(super) const CODE: &[u8] = include_bytes!("../../prebuilt/code.wasm");

/// What [`Host::load`](crate::Host::load) takes: a module or component, in binary
/// or text, a file of TypeScript, JavaScript or Python, a bundle, as a folder or a `.tar.gz`, or a
/// realm's folder. A path converts into one.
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
    pub(super) required: Required,
}

#[derive(Clone)]
pub(super) enum Location {
    Path(PathBuf),
    Memory(Arc<InMemory>),
    /// A version in the state directory.
    Pinned(Version),
    Remote(Box<Remote>),
    /// The built-in package `code`, with the folder of its libraries.
    Code(Option<PathBuf>),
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
            required: Required::default(),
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

    /// The package at `oci://HOST/REPOSITORY:TAG`, at `oci://HOST/REPOSITORY@DIGEST`, or at an
    /// `https://` URL. One at a URL needs a [`digest`](Self::digest).
    ///
    /// Loading pulls it, with the credentials that Docker has stored, and keeps a copy in the state
    /// directory. That copy is used if the registry cannot be reached.
    ///
    /// # Errors
    ///
    /// Fails if `location` is none of those.
    pub fn remote(location: &str) -> Result<Self, Error> {
        let remote = match location.strip_prefix("oci://") {
            Some(reference) => {
                Reference::parse(reference).map(|reference| Remote::Registry(reference, Tag::Free))
            }
            None => url::Url::parse(location)
                .map_err(|_| "it is neither oci://HOST/REPOSITORY:TAG nor a URL".into())
                .and_then(|url| check_url(&url, &url).map(|()| Remote::Url(url))),
        };
        // What comes before an `@` may be a password.
        let shown = location
            .rsplit_once('@')
            .filter(|(_, rest)| rest.contains('/'))
            .map_or(location, |(_, rest)| rest);
        Ok(Self::at(Location::Remote(
            remote.map_err(|why| Error::package(shown, why))?.into(),
        )))
    }

    /// Whether it is in a registry or at a URL.
    pub fn is_remote(&self) -> bool {
        self.as_remote().is_some()
    }

    /// Takes what its tag names now, whatever a lock file says, and never a copy from before.
    pub fn latest(mut self) -> Self {
        self.tag_mut()
            .into_iter()
            .for_each(|tag| *tag = Tag::Latest);
        self
    }

    /// Takes its tag to name the manifest with this digest, wherever the tag moves.
    pub fn locked_to(mut self, manifest_digest: String) -> Self {
        if let Some(tag) = self.tag_mut() {
            *tag = Tag::Locked(manifest_digest);
        }
        self
    }

    /// Takes its tag from a lock file at `path`, which has these `tags`. A load adds a tag that is missing.
    pub(crate) fn locked_by(mut self, path: PathBuf, tags: &BTreeMap<String, String>) -> Self {
        let locked = tags.get(&self.to_string()).cloned();
        if let Some(tag) = self.tag_mut() {
            *tag = locked.map_or(Tag::ToLock(path), Tag::Locked);
        }
        self
    }

    /// Gives nothing unless it has a tag that could move, and then the digest that this is locked to.
    pub(crate) fn locked_digest(&self) -> Option<Option<&str>> {
        match self.as_remote()? {
            Remote::Registry(_, Tag::Locked(digest)) => Some(Some(digest)),
            Remote::Registry(reference, _) if reference.digest.is_none() => Some(None),
            _ => None,
        }
    }

    fn tag_mut(&mut self) -> Option<&mut Tag> {
        match &mut self.location {
            Location::Remote(remote) => match &mut **remote {
                Remote::Registry(reference, tag) if reference.digest.is_none() => Some(tag),
                _ => None,
            },
            _ => None,
        }
    }

    pub(super) fn as_remote(&self) -> Option<&Remote> {
        match &self.location {
            Location::Remote(remote) => Some(remote),
            _ => None,
        }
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

    /// The built-in package `code`, with which a model can run scripts that call the tools in its
    /// grant, and can search those tools. Scripts may be Python if that was
    /// [set up](crate::Host::set_up_python) before the package loaded.
    pub fn code() -> Self {
        Self::at(Location::Code(None)).name("code")
    }

    /// Lets the scripts of [`code`](Self::code) import the libraries in `dir`. Those are the
    /// dependencies of its `package.json`, and the Python packages in its `vendor`.
    ///
    /// # Errors
    ///
    /// Fails if this source is any other.
    pub fn libraries(self, dir: impl Into<PathBuf>) -> Result<Self, Error> {
        match self.location {
            Location::Code(_) => Ok(Source {
                location: Location::Code(Some(dir.into())),
                ..self
            }),
            _ => Err(self.refuse("only the built-in package `code` takes a folder of libraries")),
        }
    }

    /// The package at `path` if there is one, and otherwise the built-in [`code`](Self::code). A folder
    /// with no manifest is no package. This blocks.
    pub fn code_unless_at(path: impl AsRef<Path>) -> Self {
        let path = path.as_ref();
        if path.is_file() || read::has_manifest(path) || read::realm::is_at(path) {
            return Self::path(path);
        }
        Self::code()
    }

    /// The least of Python packages.
    pub(super) fn python_sample() -> Self {
        let files = [
            (
                bundle::MANIFEST,
                r#"{"name": "python", "main": "sample.py"}"#,
            ),
            ("sample.py", "from witling import tool\ntool(lambda: None)"),
        ];
        let files = files.map(|(path, text)| (path.into(), text.into()));
        Self::bytes(
            "python",
            bundle::pack(&files.into()).expect("it is small, and is written to memory"),
        )
    }

    /// What loads of this source have looked at. Nobody watches a source that is not a path.
    pub(crate) fn footprint(&self) -> Arc<Footprint> {
        match &self.location {
            Location::Path(path) => Footprint::of(path),
            Location::Code(libraries) => Footprint::of(libraries.as_deref().unwrap_or("".as_ref())),
            Location::Memory(_) | Location::Pinned(_) | Location::Remote(_) => Arc::default(),
        }
    }

    pub(crate) fn is_code(&self) -> bool {
        matches!(self.location, Location::Code(_))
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
    /// Only with `true` does that of a command or a Subako module, up to its first read of stdin.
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
            Location::Remote(remote) => remote.fmt(f),
            Location::Memory(_) | Location::Pinned(_) | Location::Code(_) => {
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
