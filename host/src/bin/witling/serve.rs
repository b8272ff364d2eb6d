//! `witling serve`.

use std::collections::HashMap;
use std::io;
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::Args;
use tokio::signal::unix::{SignalKind, signal};
use witling::{Config, Error, Host, Secret, Server, Source};

use crate::grants::{self, GrantArgs, HostArgs};
use crate::limits::LimitArgs;
use crate::pull::PullArgs;
use crate::{Result, args, diagnostics, load, log};

const CONCURRENCY: u32 = 1024;

#[derive(Args)]
pub(crate) struct ServeArgs {
    /// Files, folders, `files`, `code`, or names in --config [default: all in --config]
    #[arg(value_name = "PACKAGE", required_unless_present = "config", value_parser = crate::args::path())]
    packages: Vec<PathBuf>,

    /// Read packages and their grants from this TOML file, again whenever it changes
    #[arg(long, value_name = "FILE", value_parser = crate::args::path())]
    config: Option<PathBuf>,

    /// Listen at HOST:PORT, or at PORT on loopback, in place of stdio
    #[arg(long, value_name = "ADDR")]
    http: Option<String>,

    /// The session on stdio and at /mcp
    #[arg(long, value_name = "NAME", default_value = "default")]
    session: String,

    /// Accept this bearer token over HTTP, for every session
    #[arg(long, env = "WITLING_TOKEN", hide_env_values = true)]
    token: Option<String>,

    /// Offer this package's tools on the gateway; clients get them only if it is a PACKAGE too
    #[arg(long, value_name = "PACKAGE", value_parser = crate::args::path())]
    with: Vec<PathBuf>,

    /// Let the scripts of `code` import the npm packages and the vendor/ of this folder
    #[arg(long, value_name = "DIR", value_parser = crate::args::path())]
    libraries: Option<PathBuf>,

    /// Describe images in words, for a model that cannot read them
    #[arg(long)]
    no_images: bool,

    #[command(flatten)]
    limits: LimitArgs,

    #[command(flatten)]
    pull: PullArgs,

    #[command(flatten)]
    grants: GrantArgs,

    #[command(flatten)]
    host: HostArgs,
}

/// A package on the command line, with its source unless the file has it.
struct Named {
    name: String,
    source: Option<Source>,
    served: bool,
}

pub(crate) async fn serve(args: ServeArgs) -> Result {
    diagnostics::to_log(log::without_blocking());
    let config = args.read_config()?;
    if args.libraries.is_some()
        && !args
            .packages
            .iter()
            .chain(&args.with)
            .any(|argument| is_code(argument, &config))
    {
        return Err(
            "--libraries is for the PACKAGE `code`; a package in --config has the key `libraries`"
                .into(),
        );
    }
    load::allow_more_files();
    give_large_buffers_back();
    let host = args
        .pull
        .apply_to_host(config.configure(load::builder().concurrency(CONCURRENCY)));
    let host = args.limits.apply_to_host(args.host.apply(host)).build()?;
    let named = args.name_packages(&host, &config).await?;
    let listener = args.http.as_deref().map(listen).transpose()?;

    let session = host.session(&args.session)?;
    let server = Server::new(host, move || args.configure(&named));
    let server = server.session(session).log(log::write);
    let stop = stop().map_err(|error| format!("cannot wait for signals: {error}"))?;
    match listener {
        Some(listener) => server.http(listener, stop).await?,
        None => server.stdio(stop).await?,
    }
    Ok(ExitCode::SUCCESS)
}

/// Once glibc has freed one large buffer, it keeps all later ones of that size. A load has several as large
/// as its snapshot, so a server that had reloaded a few packages would hold hundreds of MiB for nothing.
fn give_large_buffers_back() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    #[expect(unsafe_code)]
    // SAFETY: `mallopt` takes no pointer, and locks the allocator while it changes a setting.
    unsafe {
        // A payload is smaller than this, so its buffers are still reused.
        libc::mallopt(libc::M_MMAP_THRESHOLD, 2 << 20);
        libc::mallopt(libc::M_TRIM_THRESHOLD, 4 << 20);
    }
}

fn is_code(argument: &Path, config: &Config) -> bool {
    argument.as_os_str() == "code" && args::configured(argument, config).is_none()
}

impl ServeArgs {
    async fn name_packages(&self, host: &Host, config: &Config) -> Result<Vec<Named>> {
        let is_new = |argument: &Path| args::configured(argument, config).is_none();
        if self.pull.digest.is_some() && !matches!(&self.packages[..], [only] if is_new(only)) {
            return Err(
                "--digest is for one PACKAGE; a package in --config has the key `digest`".into(),
            );
        }
        let misused_key = || {
            "--public-key is for a PACKAGE in a registry; a package in --config has the key `public_key`".into()
        };
        let mut is_key_unused = self.pull.public_key.is_some();
        let mut named = Vec::new();
        let served = self.packages.iter().map(|argument| (argument, true));
        for (argument, served) in served.chain(self.with.iter().map(|argument| (argument, false))) {
            let mut source = self.pull.apply_to_other(args::source(argument, config)?)?;
            if let Some(dir) = self
                .libraries
                .as_ref()
                .filter(|_| is_code(argument, config))
            {
                source = source.libraries(dir)?;
            }
            if let Some(digest) = self.pull.digest.as_ref().filter(|_| served) {
                source = source.digest(digest)?;
            }
            let name = match (source.is_remote(), is_new(argument)) {
                (true, true) => {
                    is_key_unused = false;
                    // Only pulling it tells the name that it has in its manifest.
                    let pulled = host
                        .inspect(source.clone().limits(self.limits.limits()))
                        .await?;
                    source = pulled
                        .manifest_digest
                        .into_iter()
                        .fold(source, Source::locked_to);
                    pulled.name
                }
                (true, false) if self.pull.public_key.is_some() => return Err(misused_key()),
                _ => source.find_name(),
            };
            // A package may be both served and offered on the gateway.
            let is_known = !is_new(argument) || (!served && self.packages.contains(argument));
            named.push(Named {
                name,
                source: (!is_known).then_some(source),
                served,
            });
        }
        if is_key_unused {
            return Err(misused_key());
        }
        Ok(named)
    }

    fn read_config(&self) -> std::result::Result<Config, Error> {
        self.pull.read_config(self.config.as_ref())
    }

    /// The file as it is now, with what the command line adds.
    fn configure(&self, named: &[Named]) -> std::result::Result<Config, Error> {
        let mut config = self.read_config()?;
        for Named { name, source, .. } in named {
            if let Some(source) = source {
                config.insert(name, source.clone())?;
            }
        }
        // The first mention of a name counts.
        let served: HashMap<_, _> = named
            .iter()
            .rev()
            .map(|it| (&*it.name, it.served))
            .collect();
        let offered: Vec<_> = named.iter().filter(|named| !named.served).collect();
        for (name, package) in config.packages_mut() {
            match served.get(name) {
                Some(&served) => package.served = served,
                None if self.packages.is_empty() => {}
                None => {
                    package.served = false;
                    continue;
                }
            }
            let mut grant = self
                .grants
                .apply(self.limits.apply_to_grant(package.grant.clone()))?;
            for offered in &offered {
                grant = grant.allow_tools(&grants::all_tools_of(&offered.name));
            }
            package.grant = grant;
        }
        if let Some(token) = &self.token {
            config.accept_token(Secret::new(token));
        }
        if self.no_images {
            config.withhold_images();
        }
        Ok(config)
    }
}

fn listen(address: &str) -> Result<TcpListener> {
    let bound = match address.parse::<u16>() {
        Ok(port) => TcpListener::bind(("127.0.0.1", port)),
        Err(_) => TcpListener::bind(address),
    };
    Ok(bound.map_err(|error| format!("cannot listen at {address}: {error}"))?)
}

/// Ends at the first signal. A second does not wait for calls.
fn stop() -> io::Result<impl Future<Output = ()>> {
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut next = async move || {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    };
    let (stop, stopped) = tokio::sync::oneshot::channel();
    tokio::spawn(async move {
        next().await;
        _ = stop.send(());
        next().await;
        std::process::exit(130);
    });
    Ok(async { _ = stopped.await })
}
