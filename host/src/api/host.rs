//! What all packages and calls share.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fmt, io};

use tracing::Instrument;
use witling_adapters::Mode;
use witling_protocol::Size;

use super::{HostBuilder, Package, Session};
use crate::load::{ChildSettings, Inspection, Loader, Prepared, Pushed, Source, TypedComponent};
use crate::registry::Progress;
use crate::run::Runtime;
use crate::storage::{BRIEF, SessionFiles, SessionName, Version};
use crate::types::{Error, Image};
use crate::util::unblock;

/// An engine, a pool of instances, a compile cache and a state directory. Make
/// one for the process; clones are cheap, and share them all.
///
/// ```
/// # #[tokio::main]
/// # async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// # std::env::set_current_dir("..")?;
/// let host = witling::Host::builder().without_cache().build()?;
/// let package = host.load("guests/reactors/wat/tools.wat").await?;
/// assert_eq!(package.call("t.echo", "[1, 2]").await.outcome.to_string(), "[1, 2]");
/// # Ok(())
/// # }
/// ```
#[derive(Clone)]
pub struct Host {
    runtime: Arc<Runtime>,
    loader: Arc<Loader>,
}

impl Host {
    /// A host with the defaults of [`HostBuilder`].
    ///
    /// # Errors
    ///
    /// Fails as [`HostBuilder::build`] does.
    pub fn new() -> Result<Self, Error> {
        Self::builder().build()
    }

    /// Starts a host with other settings.
    pub fn builder() -> HostBuilder {
        HostBuilder::new()
    }

    pub(super) fn start(
        runtime: Runtime,
        cache_dir: Option<&Path>,
        python_dir: Option<PathBuf>,
        child: Option<ChildSettings>,
        progress: Progress,
    ) -> Self {
        let runtime = Arc::new(runtime);
        Host {
            loader: Arc::new(Loader::new(
                runtime.clone(),
                cache_dir,
                python_dir,
                child,
                progress,
            )),
            runtime,
        }
    }

    /// Encodes `image` again as a JPEG of at most `bytes`, with less quality and then with fewer
    /// pixels. Gives nothing if 256 pixels on its long edge are too many, or if the host's total of
    /// memory has no room for the work.
    pub async fn shrink_image(&self, image: &Image, bytes: usize) -> Option<Image> {
        let memory = self.reserve(0).ok()?;
        self.runtime().images.fit(image, bytes, memory).await
    }

    /// Sends a small request to a server that the operator named, with the host's trusted certificates.
    /// It is a POST if it has a `body`, and otherwise a GET. No grant applies, and no redirect is followed.
    ///
    /// # Errors
    ///
    /// Fails unless the server answers with success within 10 seconds, and with at most 1 MiB.
    #[doc(hidden)]
    pub async fn ask(
        &self,
        url: &str,
        headers: &[(String, String)],
        body: Option<Vec<u8>>,
    ) -> Result<Vec<u8>, Error> {
        let answer = self
            .runtime
            .clients
            .ask(url, headers, body.map(Into::into), Size::mib(1))
            .await;
        answer.map(Vec::from).map_err(Error::Serve)
    }

    pub(crate) fn runtime(&self) -> &Runtime {
        &self.runtime
    }

    pub(super) fn loader(&self) -> &Loader {
        &self.loader
    }

    /// Reads, adapts and compiles a package, or takes it from the cache. A reactor's start-up and
    /// a realm's top level may run, under a call's limits and with nothing granted.
    ///
    /// Dropping the future stops the load. A compile that has begun is stopped too, if it is
    /// [in a child process](HostBuilder::compile_in_child).
    ///
    /// # Errors
    ///
    /// Fails with [`Error::Io`] if the source cannot be read, with [`Error::Package`] if it is not
    /// a valid package, and with [`Error::CompileLimit`] if compiling it passes a cap.
    pub async fn load(&self, source: impl Into<Source>) -> Result<Package, Error> {
        self.load_package(source.into(), false).await
    }

    /// Loads a package, and copies it to the state directory so that sessions can
    /// [pin](Session::pin) it.
    ///
    /// # Errors
    ///
    /// Fails as [`load`](Self::load) does, or with [`Error::State`] if the copy cannot be made.
    pub async fn load_pinnable(&self, source: impl Into<Source>) -> Result<Package, Error> {
        self.load_package(source.into(), true).await
    }

    async fn load_package(&self, source: Source, must_store: bool) -> Result<Package, Error> {
        let span = tracing::info_span!(target: "witling::load", "load", %source);
        let load = async {
            // The footprint must last from the first look at a file until the package has it.
            let _footprint = source.footprint();
            self.loader
                .finish(self.prepare(source).await?, must_store)
                .await
        };
        Ok(Package::new(
            self.clone(),
            Box::pin(load).instrument(span).await?,
        ))
    }

    async fn prepare(&self, source: Source) -> Result<Arc<Prepared>, Error> {
        let contents = self.loader.read(&source).await?;
        Box::pin(self.loader.prepare(source, contents)).await
    }

    /// Validates and describes a package. Only a realm's source is compiled for this.
    ///
    /// # Errors
    ///
    /// Fails if the source cannot be read, or is not a valid package.
    pub async fn inspect(&self, source: impl Into<Source>) -> Result<Inspection, Error> {
        self.loader
            .inspect(self.prepare(source.into()).await?)
            .await
    }

    /// A package as a component that needs no witling, and that can be called many
    /// times in one instance.
    ///
    /// # Errors
    ///
    /// Fails if the source cannot be read, or is not a valid package.
    pub async fn adapt(&self, source: impl Into<Source>) -> Result<Vec<u8>, Error> {
        let prepared = self.prepare(source.into()).await?;
        self.loader.standalone(&prepared, Mode::Reusable).await
    }

    /// Gives a package WIT types, made from its tools' schemas. It is loaded, to list them.
    ///
    /// # Errors
    ///
    /// Fails as [`load`](Self::load) does, or if the package lists no tools.
    pub async fn adapt_typed(&self, source: impl Into<Source>) -> Result<TypedComponent, Error> {
        Box::pin(self.loader.typed(self.prepare(source.into()).await?)).await
    }

    /// A bundle, a realm or a source package as a `.tar.gz`. Of a package's source and its libraries, the
    /// archive has only the files that are imported. The same files always give the same bytes.
    ///
    /// # Errors
    ///
    /// Fails if the source is of another kind, or if the package is not valid.
    pub async fn pack(&self, source: impl Into<Source>) -> Result<Vec<u8>, Error> {
        Box::pin(self.loader.pack(source.into())).await
    }

    /// Loads a package, and publishes it under the tag that the [remote](Source::remote) source `to`
    /// has. A bare module or component is pushed as it is, and anything else as [`pack`](Self::pack)
    /// would write it.
    ///
    /// # Errors
    ///
    /// Fails as [`load`](Self::load) does, or if the registry does not take the package.
    pub async fn push(&self, source: impl Into<Source>, to: &Source) -> Result<Pushed, Error> {
        Box::pin(self.loader.push(self.prepare(source.into()).await?, to)).await
    }

    /// Whether a `version` that a session pinned earlier meets what `source` requires now. It does
    /// not if it has been revoked, has another digest, or was not signed by the source's key.
    ///
    /// # Errors
    ///
    /// Fails if that key cannot be read.
    pub async fn still_allows(&self, source: &Source, version: &Version) -> Result<bool, Error> {
        self.loader.still_allows(source, version).await
    }

    /// Makes the interpreter that Python packages need, unless that has been done, and compiles it.
    /// `progress` is told of each slow step. This gives the interpreter's file, or nothing if the
    /// interpreter is in the binary.
    ///
    /// It runs this machine's pip or uv, which download a tool from PyPI. It is safe to repeat, to
    /// drop, and to run in several processes at once.
    ///
    /// # Errors
    ///
    /// Fails if there is neither pip nor uv, or if the download or the build fails.
    pub async fn set_up_python(
        &self,
        progress: impl Fn(&str) + Send + Sync,
    ) -> Result<Option<PathBuf>, Error> {
        Box::pin(self.loader.set_up_python(&progress)).await
    }

    /// The session with this name, which exists from its first use until it is
    /// [deleted](Session::delete) or [expires](Self::clear_expired). A name has 1 to 120 ASCII letters, digits, `.`,
    /// `_` and `-`, and does not start with `.` or `-`.
    ///
    /// # Errors
    ///
    /// Fails if the name breaks those rules.
    pub fn session(&self, name: &str) -> Result<Session, Error> {
        let invalid = |rule| {
            Error::session(
                &format!("{name:?}"),
                io::Error::new(io::ErrorKind::InvalidInput, rule),
            )
        };
        Ok(self.named_session(SessionName::new(name).map_err(invalid)?))
    }

    fn named_session(&self, name: SessionName) -> Session {
        Session::new(
            self.clone(),
            SessionFiles::named(self.runtime.storage.clone(), name),
        )
    }

    /// A new session that is deleted when its last clone is dropped.
    pub fn ephemeral_session(&self) -> Session {
        Session::new(
            self.clone(),
            SessionFiles::ephemeral(self.runtime.storage.clone()),
        )
    }

    /// The named sessions in the state directory, in order.
    ///
    /// # Errors
    ///
    /// Fails if the state directory cannot be read.
    pub async fn sessions(&self) -> Result<Vec<Session>, Error> {
        let storage = self.runtime.storage.clone();
        let lane = storage.lane();
        let names = tokio::time::timeout(BRIEF, lane.run(move || storage.session_names())).await;
        self.named_sessions(names.unwrap_or_else(|late| Err(late.into())))
    }

    /// Clears every `/volume/tmp` that has been idle for 24 hours. It then deletes the idle
    /// sessions that have no files, stored packages that nothing needs, and what processes that
    /// died left behind. It returns the sessions that lost files, or that it deleted.
    ///
    /// A session with no files that has [pinned](Session::pin) a version is kept for 7 days.
    ///
    /// # Errors
    ///
    /// Gives the first failure, after clearing whatever else it could.
    pub async fn clear_expired(&self) -> Result<Vec<Session>, Error> {
        let storage = self.runtime.storage.clone();
        self.named_sessions(unblock(move || storage.clear_expired()).await)
    }

    fn named_sessions(&self, names: io::Result<Vec<SessionName>>) -> Result<Vec<Session>, Error> {
        let names = names.map_err(|cause| self.runtime.storage.error(cause))?;
        Ok(names
            .into_iter()
            .map(|name| self.named_session(name))
            .collect())
    }

    /// Checks that the state directory can be written to, and creates it if need be. This waits
    /// for as long as the file system does.
    ///
    /// # Errors
    ///
    /// Fails with [`Error::State`] if the directory cannot be used.
    pub async fn check_state(&self) -> Result<(), Error> {
        let storage = self.runtime.storage.clone();
        unblock(move || storage.probe().map_err(|cause| storage.error(cause))).await
    }

    /// How many calls run at once, as [`HostBuilder::concurrency`] set it.
    pub fn concurrency(&self) -> u32 {
        self.runtime.queue.concurrency()
    }

    /// Whether instances come from the pool. They do not where the address space
    /// is too small for one, and calls are then several times slower to start.
    pub fn is_pooled(&self) -> bool {
        self.runtime.engine().get_pooling_config().is_some()
    }
}

impl fmt::Debug for Host {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let pool = self.runtime.engine().pooling_allocator_metrics();
        let slots = pool.map_or(0, |pool| {
            pool.component_instances() as usize
                + pool.memories()
                + pool.tables()
                + pool.stacks()
                + pool.gc_heaps()
        });
        let mut host = f.debug_struct("Host");
        host.field("pooled", &self.is_pooled())
            .field("slots_in_use", &slots)
            .finish_non_exhaustive()
    }
}
