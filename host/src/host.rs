//! What all packages and calls share.

use std::path::PathBuf;
use std::sync::Arc;
use std::{env, fmt, io};

use wasmtime::component::Linker;

use crate::engine::{self, Cache, Queue, Ticker};
use crate::instance::{self, State};
use crate::net::{self, Clients};
use crate::realm::Engines;
use crate::source::Code;
use crate::storage::{Name, Storage};
use crate::threads::unblock;
use crate::total::Total;
use crate::{Error, Package, Session, Source, limits};

const DEFAULT_CONCURRENCY: u32 = 512;
/// Each unit of concurrency reserves some 18 GiB of address space.
const MAX_CONCURRENCY: u32 = 4096;

/// An engine, a pool of instances, a compile cache and a state directory. Make
/// one for the process; clones are cheap, and share them all.
#[derive(Clone)]
pub struct Host(pub(crate) Arc<Shared>);

pub(crate) struct Shared {
    pub(crate) linker: Linker<State>,
    pub(crate) cache: Option<Cache>,
    pub(crate) engines: Engines,
    pub(crate) queue: Queue,
    pub(crate) ticker: Ticker,
    pub(crate) storage: Storage,
    pub(crate) clients: Clients,
    /// The bytes of all running calls.
    pub(crate) memory: Arc<Total>,
}

impl Host {
    /// A host with the defaults of [`HostBuilder`].
    pub fn new() -> Result<Self, Error> {
        Self::builder().build()
    }

    /// Starts a host with other settings.
    pub fn builder() -> HostBuilder {
        let dir = |variable, usual: Option<PathBuf>| {
            let from_env = env::var_os(variable).filter(|dir| !dir.is_empty());
            from_env.map(PathBuf::from).or_else(|| Some(usual?.join("witling")))
        };
        let usual_state_dir = dirs::state_dir().or_else(dirs::data_local_dir);
        HostBuilder {
            cache_dir: dir("WITLING_CACHE_DIR", dirs::cache_dir()),
            state_dir: dir("WITLING_STATE_DIR", usual_state_dir),
            volume_quota: limits::VOLUME_QUOTA,
            ca_certs: Vec::new(),
            concurrency: DEFAULT_CONCURRENCY,
        }
    }

    /// Reads, adapts and compiles a package, or takes it from the cache. The work is
    /// done on a blocking thread. A reactor's start-up and a realm's top level may run,
    /// under a call's limits and with nothing granted.
    pub async fn load(&self, source: impl Into<Source>) -> Result<Package, Error> {
        self.with_code(source.into(), Package::load).await
    }

    /// Reads `source`, and gives its code to `work`, on a blocking thread.
    pub(crate) async fn with_code<T: Send + 'static>(
        &self,
        source: Source,
        work: impl FnOnce(&Host, &Code<'_>) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        let host = self.clone();
        unblock(move || work(&host, &source.read()?)).await
    }

    /// The session with this name, which exists from its first use until it is
    /// [deleted](Session::delete). A name has 1 to 120 ASCII letters, digits, `.`,
    /// `_` and `-`, and does not start with `.` or `-`.
    pub fn session(&self, name: &str) -> Result<Session, Error> {
        let invalid = |rule| {
            Error::session(&format!("{name:?}"), io::Error::new(io::ErrorKind::InvalidInput, rule))
        };
        Ok(Session::named(self.clone(), Name::new(name).map_err(invalid)?))
    }

    /// A new session that is deleted when its last clone is dropped.
    pub fn ephemeral_session(&self) -> Session {
        Session::ephemeral(self.clone())
    }

    /// The named sessions in the state directory, in order.
    pub async fn sessions(&self) -> Result<Vec<Session>, Error> {
        self.find_sessions(Storage::session_names).await
    }

    /// Clears every `/volume/tmp` that has been idle for 24 hours, and returns the
    /// sessions that had something in it. It also deletes stored packages that
    /// nothing needs, and what processes that died left behind.
    ///
    /// A session that is entered clears its own, so this only frees the disk.
    pub async fn clear_expired(&self) -> Result<Vec<Session>, Error> {
        self.find_sessions(Storage::clear_expired).await
    }

    async fn find_sessions(
        &self,
        find: fn(&Storage) -> io::Result<Vec<Name>>,
    ) -> Result<Vec<Session>, Error> {
        let host = self.clone();
        let names = unblock(move || find(&host.0.storage)).await;
        let names = names.map_err(|cause| self.0.storage.error(cause))?;
        let session = |name| Session::named(self.clone(), name);
        Ok(names.into_iter().map(session).collect())
    }

    /// Whether instances come from the pool. They do not where the address space
    /// is too small for one, and calls are then several times slower to start.
    pub fn is_pooled(&self) -> bool {
        self.0.linker.engine().get_pooling_config().is_some()
    }
}

impl fmt::Debug for Host {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let pool = self.0.linker.engine().pooling_allocator_metrics();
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

/// The settings of a [`Host`].
#[derive(Clone, Debug)]
#[must_use]
pub struct HostBuilder {
    cache_dir: Option<PathBuf>,
    state_dir: Option<PathBuf>,
    volume_quota: u64,
    ca_certs: Vec<PathBuf>,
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

    /// Sets where sessions and packages' assets are kept. The default is
    /// `$WITLING_STATE_DIR`, else `witling` in the user's state directory. It is
    /// created when first needed, and processes may share it.
    pub fn state_dir(mut self, dir: impl Into<PathBuf>) -> Self {
        self.state_dir = Some(dir.into());
        self
    }

    /// Lowers what a session's volume may hold from 10 GiB.
    pub fn volume_quota(mut self, bytes: u64) -> Self {
        self.volume_quota = bytes.min(limits::VOLUME_QUOTA);
        self
    }

    /// Trusts the certificates in this PEM file, as well as the system's.
    pub fn ca_cert(mut self, path: impl Into<PathBuf>) -> Self {
        self.ca_certs.push(path.into());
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
        let homeless = "there is no home directory to keep state in; set WITLING_STATE_DIR";
        let state_dir = self.state_dir.ok_or_else(|| Error::Start(homeless.into()))?;
        let state_dir = std::path::absolute(&state_dir).map_err(Error::io(state_dir))?;
        let mut roots = rustls::RootCertStore::empty();
        for path in self.ca_certs {
            net::read_certificates(&path, &mut roots).map_err(Error::io(&path))?;
        }
        let start = || {
            let queue = Queue::new(self.concurrency);
            let engine = engine::start(queue.capacity())?;
            wasmtime::Result::<_>::Ok(Shared {
                linker: instance::linker(&engine)?,
                cache: self.cache_dir.map(|dir| Cache::new(&dir, &engine)),
                ticker: Ticker::start(&engine)?,
                storage: Storage::new(state_dir, self.volume_quota),
                clients: Clients::new(roots),
                engines: Engines::default(),
                memory: Arc::default(),
                queue,
            })
        };
        match start() {
            Ok(shared) => Ok(Host(Arc::new(shared))),
            Err(error) => Err(Error::Start(format!("{error:#}"))),
        }
    }
}
