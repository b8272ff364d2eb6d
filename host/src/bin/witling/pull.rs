//! The options for packages that come from elsewhere, and the progress of fetching them.

use std::io::{self, IsTerminal};
use std::path::PathBuf;
use std::sync::Mutex;

use clap::Args;
use indicatif::{HumanBytes, ProgressBar};
use witling::{Config, Error, HostBuilder, Source};

use crate::output;

/// The spinner that is being shown, if there is one.
pub(crate) static SPINNER: Mutex<Option<(ProgressBar, String)>> = Mutex::new(None);

#[derive(Args)]
pub(crate) struct PullArgs {
    /// Require the package to have this digest, as `witling check` prints it
    #[arg(long, value_name = "sha256:…")]
    pub(crate) digest: Option<String>,

    /// Require a signature that cosign made with this key
    #[arg(long, value_name = "FILE", value_parser = crate::args::path())]
    pub(crate) public_key: Option<PathBuf>,

    /// Fail if witling.lock does not have every tag in --config
    #[arg(long, requires = "config")]
    locked: bool,

    /// Trust the certificates in this PEM file, as well as the system's
    #[arg(long, value_name = "FILE", value_parser = crate::args::path())]
    pub(crate) ca_cert: Vec<PathBuf>,
}

impl PullArgs {
    pub(crate) fn read_config(&self, path: Option<&PathBuf>) -> Result<Config, Error> {
        let config = path.map(Config::load).transpose()?.unwrap_or_default();
        if self.locked {
            config.check_locked()?;
        }
        Ok(config)
    }

    pub(crate) fn apply_to_host(&self, host: HostBuilder) -> HostBuilder {
        self.ca_cert.iter().fold(host, HostBuilder::ca_cert)
    }

    /// For the one package that a command is about.
    pub(crate) fn apply(&self, source: Source) -> Result<Source, Error> {
        let source = self
            .digest
            .iter()
            .try_fold(source, |source, digest| source.digest(digest))?;
        self.public_key.iter().try_fold(source, Source::public_key)
    }

    /// For a package beside that one, which must be signed too if it is not local.
    pub(crate) fn apply_to_other(&self, source: Source) -> Result<Source, Error> {
        let key = self.public_key.iter().rfind(|_| source.is_remote());
        key.into_iter().try_fold(source, Source::public_key)
    }
}

/// A terminal sees the bytes move. Anything else gets a line when they have.
pub(crate) fn show_progress(label: &str, done: u64, total: u64) {
    if !io::stderr().is_terminal() {
        if done == total {
            output::note(&format!("witling: {label}: {}", HumanBytes(total)));
        }
    } else if let Ok(spinner) = SPINNER.lock()
        && let Some((spinner, usual)) = &*spinner
    {
        let moving = format!(
            "{}: {} of {}",
            output::escape(label),
            HumanBytes(done),
            HumanBytes(total)
        );
        spinner.set_message(if done == total { usual.clone() } else { moving });
    }
}
