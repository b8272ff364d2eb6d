//! What all packages and calls share.

use std::path::PathBuf;
use std::sync::Arc;
use std::{env, fmt};

use wasmtime::component::Linker;

use crate::engine::{self, Cache, Queue, Ticker};
use crate::instance::{self, State};
use crate::{Error, Package, Source};

const DEFAULT_CONCURRENCY: u32 = 512;
/// Each unit of concurrency reserves some 18 GiB of address space.
const MAX_CONCURRENCY: u32 = 4096;

/// An engine, a pool of instances and a compile cache. Make one for the process;
/// clones are cheap, and share all three.
#[derive(Clone)]
pub struct Host(pub(crate) Arc<Shared>);

pub(crate) struct Shared {
    pub(crate) linker: Linker<State>,
    pub(crate) cache: Option<Cache>,
    pub(crate) queue: Queue,
    pub(crate) ticker: Ticker,
}

impl Host {
    /// A host with the defaults of [`HostBuilder`].
    pub fn new() -> Result<Self, Error> {
        Self::builder().build()
    }

    /// Starts a host with other settings.
    pub fn builder() -> HostBuilder {
        let from_env = env::var_os("WITLING_CACHE_DIR").filter(|dir| !dir.is_empty());
        HostBuilder {
            cache_dir: (from_env.map(PathBuf::from))
                .or_else(|| Some(dirs::cache_dir()?.join("witling"))),
            concurrency: DEFAULT_CONCURRENCY,
        }
    }

    /// Reads, adapts and compiles a package, or takes it from the cache. The
    /// work is done on a blocking thread, and runs none of the guest's code.
    pub async fn load(&self, source: impl Into<Source>) -> Result<Package, Error> {
        let (host, source) = (self.clone(), source.into());
        unblock(move || Package::load(host, &source)).await
    }

    /// Whether instances come from the pool. They do not where the address space
    /// is too small for one, and calls are then several times slower to start.
    pub fn is_pooled(&self) -> bool {
        self.0.linker.engine().get_pooling_config().is_some()
    }
}

impl fmt::Debug for Host {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut host = f.debug_struct("Host");
        host.field("pooled", &self.is_pooled())
            .finish_non_exhaustive()
    }
}

/// The settings of a [`Host`].
#[derive(Clone, Debug)]
#[must_use]
pub struct HostBuilder {
    cache_dir: Option<PathBuf>,
    concurrency: u32,
}

impl HostBuilder {
    /// Sets where compiled packages are kept. The default is
    /// `$WITLING_CACHE_DIR`, else `witling` in the user's cache directory.
    pub fn cache_dir(mut self, dir: impl Into<PathBuf>) -> Self {
        self.cache_dir = Some(dir.into());
        self
    }

    /// Compiles every package that is loaded, and keeps none on disk.
    pub fn without_cache(mut self) -> Self {
        self.cache_dir = None;
        self
    }

    /// Sets how many calls run at once, from 1 to 4096; the default is 512.
    /// Further calls wait their turn, while their time runs. A package with many
    /// memories or tables counts as several calls.
    pub fn concurrency(mut self, calls: u32) -> Self {
        self.concurrency = calls.clamp(1, MAX_CONCURRENCY);
        self
    }

    /// Starts the host.
    pub fn build(self) -> Result<Host, Error> {
        let start = || {
            let queue = Queue::new(self.concurrency);
            let engine = engine::start(queue.capacity())?;
            wasmtime::Result::<_>::Ok(Shared {
                linker: instance::linker(&engine)?,
                cache: self.cache_dir.map(|dir| Cache::new(&dir, &engine)),
                ticker: Ticker::start(&engine)?,
                queue,
            })
        };
        match start() {
            Ok(shared) => Ok(Host(Arc::new(shared))),
            Err(error) => Err(Error::Engine(format!("{error:#}"))),
        }
    }
}

/// Runs `work` where it does not hold up other calls.
pub(crate) async fn unblock<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    match tokio::task::spawn_blocking(work).await {
        Ok(result) => result,
        Err(error) => match error.try_into_panic() {
            Ok(panic) => std::panic::resume_unwind(panic),
            // The runtime is shutting down, and is about to drop this task too.
            Err(_) => std::future::pending().await,
        },
    }
}
