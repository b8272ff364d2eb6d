//! Loads packages for a person who is waiting.

use std::env;
use std::path::Path;
use std::pin::pin;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};
use rustix::process::{Resource, getrlimit, setrlimit};
use witling::{Config, Error, Host, HostBuilder, Package, Source};

use crate::args::PackageArgs;
use crate::{output, pull};

/// A load from the cache is over before this.
const PATIENCE: Duration = Duration::from_millis(300);

/// A host for one call at a time, whose small pool is quick to set up.
pub(crate) fn host(builder: HostBuilder) -> Result<Host, Error> {
    allow_more_files();
    builder.concurrency(1).progress(pull::show_progress).build()
}

/// The settings that every command starts from. Its host compiles by running this program again.
pub(crate) fn builder() -> HostBuilder {
    // On Linux this names the running program, even after an upgrade has replaced its file.
    let running = Path::new("/proc/self/exe");
    let program = if running.exists() {
        Ok(running.into())
    } else {
        env::current_exe()
    };
    Host::builder().compile_in_child(program.unwrap_or_else(|_| "witling".into()))
}

/// For a command that makes no call.
pub(crate) fn host_and_source(args: &PackageArgs) -> crate::Result<(Host, Source)> {
    let config = args.config()?;
    let source = args.source(&config)?;
    Ok((host_for(args, &config, source.is_remote())?, source))
}

/// The file's certificates are read only by a host that `connects`.
pub(crate) fn host_for(args: &PackageArgs, config: &Config, connects: bool) -> Result<Host, Error> {
    let builder = if connects {
        config.configure(builder())
    } else {
        config.configure_compiler(builder())
    };
    host(args.limits.apply_to_host(args.pull.apply_to_host(builder)))
}

/// A guest may have 1024 files open, which is often all that a process may.
pub(crate) fn allow_more_files() {
    let mut files = getrlimit(Resource::Nofile);
    // macOS reports no maximum, and yet refuses more than its `OPEN_MAX`.
    files.current = files.maximum.or(files.current.max(Some(10_240)));
    _ = setrlimit(Resource::Nofile, files);
}

pub(crate) async fn package(host: &Host, source: Source) -> Result<Package, Error> {
    let package = with_spinner(&source, host.load(source.clone())).await?;
    for warning in package.warnings() {
        output::note(&format!("witling: {warning}"));
    }
    Ok(package)
}

/// Shows a spinner if `work` on `source` is slow.
pub(crate) async fn with_spinner<T>(source: &Source, work: impl Future<Output = T>) -> T {
    let mut work = pin!(work);
    if let Ok(done) = tokio::time::timeout(PATIENCE, &mut work).await {
        return done;
    }
    // It draws nothing unless stderr is a terminal.
    let message = output::escape(&format!(
        "{} {source}; this happens once",
        if source.is_remote() {
            "pulling and compiling"
        } else {
            "compiling"
        }
    ));
    let spinner = ProgressBar::new_spinner().with_message(message.clone());
    if let Ok(mut shown) = pull::SPINNER.lock() {
        *shown = Some((spinner.clone(), message));
    }
    let style = ProgressStyle::with_template("{spinner} {elapsed} {wide_msg}");
    spinner.set_style(style.expect("the template is valid"));
    spinner.enable_steady_tick(Duration::from_millis(100));
    let done = work.await;
    spinner.finish_and_clear();
    done
}
