//! `witling volume` and `witling session`.

use std::fmt::Write;
use std::fs::File;
use std::io;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Args, Subcommand};
use indicatif::{HumanBytes, HumanDuration};
use serde_json::json;
use witling::{Config, Host, Limits, Session};

use crate::output::{Output, escape};
use crate::{Result, load};

#[derive(Args)]
pub(crate) struct VolumeArgs {
    #[command(subcommand)]
    command: VolumeCommand,

    /// Whose files
    #[arg(long, global = true, value_name = "NAME", default_value = "default")]
    session: String,

    /// Take the quota from this TOML file
    #[arg(long, global = true, value_name = "FILE", value_parser = crate::args::path())]
    config: Option<PathBuf>,

    /// Lower what the volume may hold [default: 10240]
    #[arg(long, global = true, value_name = "MIB")]
    #[arg(value_parser = clap::value_parser!(u64).range(..=Limits::MAX_VOLUME_QUOTA >> 20))]
    volume_quota_mib: Option<u64>,
}

#[derive(Subcommand)]
enum VolumeCommand {
    /// List the files under PATH, with their sizes
    Ls {
        #[arg(default_value = "/volume")]
        path: String,
    },
    /// Write the file at PATH to stdout, as it is even with --json
    Get { path: String },
    /// Store FILE, or stdin for -, at PATH
    Put {
        /// Where it goes, such as /volume/tmp/in.csv
        path: String,
        /// Where it comes from
        #[arg(value_parser = crate::args::path())]
        file: PathBuf,
    },
    /// Delete the file or folder at PATH
    Rm { path: String },
}

#[derive(Subcommand)]
pub(crate) enum SessionCommand {
    /// List sessions, with their sizes and how long they have been idle
    Ls,
    /// Move a session to the newest versions of its packages, and keep its files
    Upgrade {
        #[arg(required_unless_present = "all")]
        name: Option<String>,
        /// Upgrade every session
        #[arg(long, conflicts_with = "name")]
        all: bool,
    },
    /// Delete a session and all of its files
    Rm { name: String },
    /// Clear temporary areas that have been idle for 24 hours, and other leftovers
    Gc,
}

pub(crate) async fn volume(args: VolumeArgs, output: Output) -> Result {
    let config = args.config.map(Config::load).transpose()?;
    let mut host = config.unwrap_or_default().configure(Host::builder());
    if let Some(mib) = args.volume_quota_mib {
        host = host.volume_quota(mib << 20);
    }
    let session = load::host(host)?.session(&args.session)?;
    match args.command {
        VolumeCommand::Ls { path } => list(&session, &path, output).await,
        VolumeCommand::Get { path } => {
            match io::copy(&mut session.open(&path).await?, &mut io::stdout().lock()) {
                Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
                    Err(format!("cannot copy {path} to stdout: {error}").into())
                }
                _ => Ok(ExitCode::SUCCESS),
            }
        }
        VolumeCommand::Put { path, file } => {
            let bytes = match file.to_str() {
                Some("-") => session.write(&path, io::stdin()).await?,
                _ if file.starts_with("/volume") && !path.starts_with("/volume") => {
                    return Err("the path on the volume comes first, and then the file".into());
                }
                _ if file.is_dir() => return Err(format!("{} is a folder", file.display()).into()),
                _ => {
                    let unreadable = |error| format!("{}: {error}", file.display());
                    session
                        .write(&path, File::open(&file).map_err(unreadable)?)
                        .await?
                }
            };
            output.value(
                &json!({"status": "ok", "path": path, "bytes": bytes}),
                String::new,
            )
        }
        VolumeCommand::Rm { path } => {
            session.remove(&path).await?;
            output.value(&json!({"status": "ok"}), String::new)
        }
    }
}

/// Lists a whole tree. A guest can make one that is deeper than a path can be
/// long, so a folder that cannot be listed is shown without its contents.
async fn list(session: &Session, path: &str, output: Output) -> Result {
    let (mut pending, mut entries) = (session.list(path).await?, Vec::new());
    pending.reverse();
    while let Some(entry) = pending.pop() {
        if entry.bytes.is_none() {
            let inside = session.list(&entry.path).await.unwrap_or_default();
            pending.extend(inside.into_iter().rev());
        }
        entries.push(entry);
    }
    output.value(&entries, || {
        let lines = entries.iter().map(|entry| match entry.bytes {
            Some(size) => format!("{size:>11}  {}\n", escape(&entry.path)),
            None => format!("{:>11}  {}/\n", "", escape(&entry.path)),
        });
        lines.collect()
    })
}

pub(crate) async fn session(command: SessionCommand, output: Output) -> Result {
    let host = load::host(Host::builder())?;
    match command {
        SessionCommand::Ls => {
            let (mut json, mut text) = (Vec::new(), String::new());
            for session in host.sessions().await? {
                let Some((name, usage)) = session.name().zip(session.usage().await?) else {
                    continue;
                };
                let (bytes, used) = (usage.bytes, usage.last_used);
                let mut row = json!(usage);
                row["name"] = name.into();
                json.push(row);
                let size = HumanBytes(bytes).to_string();
                let idle = HumanDuration(used.elapsed().unwrap_or_default());
                _ = writeln!(text, "{name:24} {size:>11}  idle for {idle}");
            }
            output.value(&json, || text)
        }
        SessionCommand::Upgrade { name, all } => {
            let sessions = match name {
                Some(name) => vec![host.session(&name)?],
                None => host.sessions().await?,
            };
            let mut upgraded = Vec::new();
            for session in &sessions {
                match session.upgrade().await {
                    // It has gone since it was listed.
                    Err(witling::Error::Session {
                        kind: io::ErrorKind::NotFound,
                        ..
                    }) if all => {}
                    done => upgraded.extend(done.map(|()| session.name())?),
                }
            }
            output.value(&json!({"status": "ok", "upgraded": upgraded}), String::new)
        }
        SessionCommand::Rm { name } => {
            host.session(&name)?.delete().await?;
            output.value(&json!({"status": "ok"}), String::new)
        }
        SessionCommand::Gc => {
            let cleared = host.clear_expired().await?;
            let names: Vec<_> = cleared.iter().filter_map(Session::name).collect();
            output.value(&json!({"status": "ok", "cleared": names}), || {
                let lines = names
                    .iter()
                    .map(|name| format!("cleared /volume/tmp of {name}\n"));
                lines.collect()
            })
        }
    }
}
