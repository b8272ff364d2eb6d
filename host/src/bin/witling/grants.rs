//! The options that add to a grant, and those that set up the host.

use std::time::Duration;

use clap::{Args, value_parser};
use witling::{Error, Grant, HostBuilder, Limits, Mount, Secret, ToolTarget};

use crate::args::expanded;

#[derive(Args)]
#[command(next_help_heading = "Grants")]
pub(crate) struct GrantArgs {
    /// How long a call may take, from 1 to 300 [default: 60]
    #[arg(long, value_name = "SECONDS", value_parser = timeout, allow_negative_numbers = true)]
    timeout: Option<Duration>,

    /// Allow requests to api.example.com, *.example.com:8443, http://localhost:3000 or *
    #[arg(long, value_name = "PATTERN")]
    allow_host: Vec<String>,

    /// Let allowed hosts have addresses in a private range, such as 10.0.0.0/8
    #[arg(long, value_name = "RANGE")]
    allow_network: Vec<String>,

    /// Add a header to requests to ORIGIN; VALUE may hold ${VAR} or ${file:PATH}
    #[arg(long, value_name = "ORIGIN=HEADER:VALUE")]
    credential: Vec<String>,

    /// Mount /volume/data, which is kept until the session is deleted
    #[arg(long)]
    data: bool,

    /// Mount DIR read-only at /skills/NAME
    #[arg(long, value_name = "NAME=DIR", value_parser = pair)]
    skill: Vec<(String, String)>,

    /// Show a folder read-only at PATH, or that area of the volume for volume:tmp or volume:data
    #[arg(long, value_name = "PATH=SOURCE", value_parser = pair)]
    mount: Vec<(String, String)>,

    /// Set an environment variable, which the guest can read
    #[arg(long, value_name = "NAME=VALUE", value_parser = pair)]
    env: Vec<(String, String)>,

    /// Lower what one call may write [default: 1024]
    #[arg(long, value_name = "MIB", value_parser = value_parser!(u64).range(..=Limits::MAX_WRITE_BUDGET >> 20))]
    write_budget_mib: Option<u64>,
}

impl GrantArgs {
    pub(crate) fn apply(&self, mut grant: Grant) -> Result<Grant, Error> {
        for pattern in &self.allow_host {
            grant = grant.allow_host(pattern)?;
        }
        for range in &self.allow_network {
            grant = grant.allow_network(range)?;
        }
        // Not parsed by clap, whose errors would repeat the secret.
        for credential in &self.credential {
            let parts = credential.split_once('=');
            let parts = parts.and_then(|(origin, header)| Some((origin, header.split_once(':')?)));
            let form = || Error::Grant("--credential takes ORIGIN=HEADER:VALUE".into());
            let (origin, (name, value)) = parts.ok_or_else(form)?;
            grant = grant.credential(origin, name, Secret::template(value.trim())?)?;
        }
        if let Some(timeout) = self.timeout {
            grant = grant.timeout(timeout);
        }
        if self.data {
            grant = grant.allow_data();
        }
        for (name, dir) in &self.skill {
            grant = grant.skill(name, expanded(dir).map_err(Error::Grant)?);
        }
        for (path, source) in &self.mount {
            let source = match source.parse()? {
                Mount::Folder(dir) => Mount::Folder(expanded(dir).map_err(Error::Grant)?),
                area => area,
            };
            grant = grant.mount(path, source)?;
        }
        for (name, value) in &self.env {
            grant = grant.env(name, value);
        }
        if let Some(mib) = self.write_budget_mib {
            grant = grant.write_budget(mib << 20);
        }
        Ok(grant)
    }
}

#[derive(Args)]
pub(crate) struct HostArgs {
    /// Lower what a session's volume may hold [default: 10240]
    #[arg(long, value_name = "MIB", value_parser = value_parser!(u64).range(..=Limits::MAX_VOLUME_QUOTA >> 20))]
    volume_quota_mib: Option<u64>,

    /// Answer before the disk has what was written to /volume/data or uploaded
    #[arg(long)]
    no_sync: bool,

    /// Send guests' requests through this HTTP proxy, such as http://proxy:3128
    #[arg(long, value_name = "URL")]
    proxy: Option<String>,
}

impl HostArgs {
    pub(crate) fn apply(&self, mut host: HostBuilder) -> HostBuilder {
        if let Some(mib) = self.volume_quota_mib {
            host = host.volume_quota(mib << 20);
        }
        if self.no_sync {
            host = host.without_sync();
        }
        if let Some(url) = &self.proxy {
            host = host.proxy(url);
        }
        host
    }
}

/// The pattern that grants every tool of `package`.
pub(crate) fn all_tools_of(package: &str) -> String {
    ToolTarget::in_package(package, "*").to_string()
}

fn timeout(text: &str) -> Result<Duration, String> {
    let longest = Limits::MAX_TIMEOUT.as_secs_f64();
    let seconds = text.parse().ok();
    let seconds = seconds.filter(|seconds| (1.0..=longest).contains(seconds));
    let timeout = seconds.map(Duration::from_secs_f64);
    timeout.ok_or_else(|| format!("it must be a number of seconds from 1 to {longest}"))
}

fn pair(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) = text.split_once('=').ok_or("it has no `=`")?;
    Ok((name.into(), value.into()))
}
