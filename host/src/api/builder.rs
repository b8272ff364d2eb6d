//! The settings of a host.

use std::env;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use super::Host;
use crate::load::{self, ChildSettings};
use crate::net::{self, Clients, Proxy};
use crate::run::Runtime;
use crate::storage::Storage;
use crate::types::{Error, Limits, Total};
use crate::util::expand_home;

const DEFAULT_CONCURRENCY: u32 = 512;
/// Each unit of concurrency reserves some 18 GiB of address space.
const MAX_CONCURRENCY: u32 = 4096;
const DEFAULT_COMPILE_MEMORY: u64 = 2 << 30;
const DEFAULT_COMPILE_TIMEOUT: Duration = Duration::from_secs(5 * 60);

/// The settings of a [`Host`].
///
/// ```
/// let state = tempfile::tempdir()?;
/// let host = witling::Host::builder().state_dir(state.path()).concurrency(8).build()?;
/// assert_eq!(host.concurrency(), 8);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct HostBuilder {
    cache_dir: Option<PathBuf>,
    state_dir: Option<PathBuf>,
    python_dir: Option<PathBuf>,
    volume_quota: u64,
    sync: bool,
    expected_memory: Option<u64>,
    ca_certs: Vec<PathBuf>,
    proxy: Option<Result<Proxy, &'static str>>,
    concurrency: u32,
    compiler: Option<PathBuf>,
    compile_memory: u64,
    compile_timeout: Duration,
    progress: fn(&str, u64, u64),
}

impl HostBuilder {
    pub(super) fn new() -> Self {
        let dir = |variable, name, usual: Option<PathBuf>| {
            let from_env = env::var_os(variable).filter(|dir| !dir.is_empty());
            from_env
                .map(PathBuf::from)
                .or_else(|| Some(usual?.join(name)))
        };
        let usual_state_dir = dirs::state_dir().or_else(dirs::data_local_dir);
        HostBuilder {
            cache_dir: dir("WITLING_CACHE_DIR", "witling", dirs::cache_dir()),
            state_dir: dir("WITLING_STATE_DIR", "witling", usual_state_dir),
            python_dir: dir(
                "WITLING_PYTHON_DIR",
                "witling/python",
                dirs::data_local_dir(),
            ),
            volume_quota: Limits::MAX_VOLUME_QUOTA,
            sync: true,
            expected_memory: None,
            ca_certs: Vec::new(),
            proxy: None,
            concurrency: DEFAULT_CONCURRENCY,
            compiler: None,
            compile_memory: DEFAULT_COMPILE_MEMORY,
            compile_timeout: DEFAULT_COMPILE_TIMEOUT,
            progress: |_, _, _| {},
        }
    }

    /// Sets where compiled packages are kept. The default is
    /// `$WITLING_CACHE_DIR`, else `witling` in the user's cache directory.
    pub fn cache_dir(mut self, dir: impl Into<PathBuf>) -> Self {
        self.cache_dir = Some(dir.into());
        self
    }

    /// Keeps no compiled package on disk. Packages that are loaded at the same time still share
    /// the code of equal modules.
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

    /// Keeps the [Python interpreter](Host::set_up_python) here. The default is `$WITLING_PYTHON_DIR`,
    /// or else `witling/python` in the user's data directory.
    pub fn python_dir(mut self, dir: impl Into<PathBuf>) -> Self {
        self.python_dir = Some(dir.into());
        self
    }

    /// Lowers what a session's volume may hold from 10 GiB.
    pub fn volume_quota(mut self, bytes: u64) -> Self {
        self.volume_quota = bytes.min(Limits::MAX_VOLUME_QUOTA);
        self
    }

    /// Does not wait for the disk before answering an upload, or a call that wrote to
    /// `/volume/data`. That is faster, but a power cut can then lose what was acknowledged.
    pub fn without_sync(mut self) -> Self {
        self.sync = false;
        self
    }

    /// Sizes what the pool keeps between calls to the total of memory that a server will set.
    pub(crate) fn expect_memory(mut self, bytes: u64) -> Self {
        self.expected_memory = Some(bytes);
        self
    }

    /// Trusts the certificates in this PEM file, as well as the system's.
    pub fn ca_cert(mut self, path: impl Into<PathBuf>) -> Self {
        self.ca_certs.push(path.into());
        self
    }

    /// Sends guests' requests through the HTTP proxy at `url`, such as
    /// `http://user:password@proxy:3128`. Their grants still apply. The environment's proxy is
    /// never used by itself.
    pub fn proxy(mut self, url: &str) -> Self {
        self.proxy = Some(Proxy::parse(url));
        self
    }

    pub(crate) fn parsed_proxy(mut self, proxy: Proxy) -> Self {
        self.proxy = Some(Ok(proxy));
        self
    }

    /// Sets how many calls run at once, from 1 to 4096; the default is 512.
    /// Further calls wait their turn, while their time runs. A package with many
    /// memories or tables counts as several calls.
    pub fn concurrency(mut self, calls: u32) -> Self {
        self.concurrency = calls.clamp(1, MAX_CONCURRENCY);
        self
    }

    /// Parses, validates and compiles packages in child processes, which are started from
    /// `program`. Do this if you load packages that you do not trust.
    ///
    /// A small file can take gigabytes and hours to compile. A child has caps on both, and is
    /// killed when its load is dropped. Without this option the work is done on the host's own
    /// threads, where nothing can stop it.
    ///
    /// `program` must be the same build of witling as the host, so it is usually the running
    /// program. Its `main` must start with [`run_compiler_if_asked`](crate::run_compiler_if_asked).
    ///
    /// ```standalone_crate
    /// use witling::{Host, Source};
    ///
    /// #[tokio::main]
    /// async fn main() -> Result<(), Box<dyn std::error::Error>> {
    ///     witling::run_compiler_if_asked();
    ///     let builder = Host::builder().without_cache();
    ///     let host = builder.compile_in_child(std::env::current_exe()?).build()?;
    ///
    ///     let error = host.load(Source::bytes("typo", "(module (fnuc))")).await.unwrap_err();
    ///     assert!(error.to_string().contains("typo:1:10"));
    ///     Ok(())
    /// }
    /// ```
    pub fn compile_in_child(mut self, program: impl Into<PathBuf>) -> Self {
        self.compiler = Some(program.into());
        self
    }

    /// Sets how many bytes of memory a [child](Self::compile_in_child) may have, in place of 2 GiB.
    pub fn compile_memory(mut self, bytes: u64) -> Self {
        self.compile_memory = bytes;
        self
    }

    /// Sets how long [children](Self::compile_in_child) may take to compile one package, in place
    /// of 5 minutes.
    pub fn compile_timeout(mut self, timeout: Duration) -> Self {
        self.compile_timeout = timeout;
        self
    }

    /// Tells `progress` of each large pull and push as it goes: what is being done, how many bytes
    /// have been moved, and how many there are.
    pub fn progress(mut self, progress: fn(&str, u64, u64)) -> Self {
        self.progress = progress;
        self
    }

    /// Starts the host.
    ///
    /// # Errors
    ///
    /// Fails if a file of certificates cannot be read, if the proxy's URL is not valid, if there is
    /// nowhere to keep state, or if this machine cannot run Wasmtime.
    pub fn build(self) -> Result<Host, Error> {
        // A child that ran its program's usual `main` would start children of its own.
        if load::is_child() {
            return Err(Error::Start(
                "this process was started to compile; call witling::run_compiler_if_asked() at \
                 the start of main"
                    .into(),
            ));
        }
        let homeless = "there is no home directory to keep state in; set WITLING_STATE_DIR";
        let state_dir = self
            .state_dir
            .ok_or_else(|| Error::Start(homeless.into()))?;
        let expand = |dir: PathBuf| expand_home(Path::new(""), &dir).map_err(Error::Start);
        let (state_dir, cache_dir) = (expand(state_dir)?, self.cache_dir.map(expand).transpose()?);
        let python_dir = self.python_dir.map(expand).transpose()?;
        let proxy = self
            .proxy
            .transpose()
            .map_err(|why| Error::Start(why.into()))?;
        let state_dir = std::path::absolute(&state_dir).map_err(Error::io(state_dir))?;
        let mut roots = rustls::RootCertStore::empty();
        for path in self.ca_certs {
            net::read_certificates(&path, &mut roots).map_err(Error::io(&path))?;
        }
        let storage = Storage::new(state_dir, self.volume_quota, self.sync);
        let memory = Arc::<Total>::default();
        let runtime = Runtime::start(
            self.concurrency,
            self.expected_memory,
            storage,
            Clients::new(roots, proxy, memory.clone()),
            memory,
        )
        .map_err(|error| Error::Start(format!("{error:#}")))?;
        let child = self.compiler.map(|program| ChildSettings {
            program,
            memory: self.compile_memory,
            timeout: self.compile_timeout,
        });
        Ok(Host::start(
            runtime,
            cache_dir.as_deref(),
            python_dir,
            child,
            self.progress,
        ))
    }
}
