//! `witling check`.

use std::fmt::Write;
use std::path::Path;

use clap::Args;
use serde_json::{Value, json};
use witling::{Config, Connection, Host, Server, Source};

use crate::args::{self, PackageArgs};
use crate::output::{self, Output, escape};
use crate::{Failure, Result, describe, load};

/// As a PACKAGE, this stands for all of those in the configuration.
const ALL: &str = "*";

#[derive(Args)]
#[command(mut_arg("package", |package| {
    package.required(false).required_unless_present("config").default_value(ALL).hide_default_value(true)
}))]
#[command(mut_args(|arg| match arg.get_id().as_str() {
    "abi" | "digest" | "preinit" | "public_key" => arg.requires("package"),
    _ => arg,
}))]
pub(crate) struct CheckArgs {
    #[command(flatten)]
    package: PackageArgs,
}

/// What is said of a package that passes.
struct Passed {
    value: Value,
    line: String,
}

pub(crate) async fn check(CheckArgs { package: args }: &CheckArgs, output: Output) -> Result {
    let config = args.config()?;
    if args.path() == Path::new(ALL) {
        return check_all(args, &config, output).await;
    }
    let source = args.source(&config)?;
    let host = load::host_for(args, &config, source.is_remote())?;
    let Passed { value, line } = check_one(&host, source, args.path(), &config).await?;
    output.value(&value, || line)
}

/// Goes on after a failure, so that one run shows all that has to be mended.
async fn check_all(args: &PackageArgs, config: &Config, output: Output) -> Result {
    let host = load::host_for(args, config, true)?;
    let mut warnings = [config.warnings(), Server::check_config(config).await].concat();
    for upstream in config.upstreams() {
        let listed = Connection::new(&host, upstream).refresh().await;
        warnings.extend(listed.err().map(|error| error.to_string()));
    }
    for warning in &warnings {
        output::note(&format!("witling: {warning}"));
    }

    let (mut packages, mut lines, mut failed) = (Vec::new(), String::new(), Vec::new());
    for (name, _) in config.packages() {
        let source = args.source_of(name.as_ref(), config)?;
        match check_one(&host, source, name.as_ref(), config).await {
            Ok(Passed { value, line }) => {
                packages.push(value);
                lines += &line;
            }
            Err(Failure(outcome)) => {
                let message = outcome.to_string();
                _ = writeln!(lines, "{} fails: {}", escape(name), escape(&message));
                packages
                    .push(json!({"status": outcome.status(), "name": name, "message": message}));
                failed.push(name);
            }
        }
    }
    if packages.is_empty() {
        return Err("the configuration has no packages to check".into());
    }
    let (status, code) = if failed.is_empty() {
        ("ok", 0)
    } else {
        ("refused", 2)
    };
    let mut value = json!({"status": status, "packages": packages, "warnings": warnings});
    if !failed.is_empty() {
        value["message"] = format!("these packages fail: {}", failed.join(", ")).into();
    }
    output.value(&value, || lines).map(|_| code.into())
}

async fn check_one(
    host: &Host,
    source: Source,
    argument: &Path,
    config: &Config,
) -> Result<Passed> {
    let package = load::package(host, source).await?;
    let tools = package.tools().await?;
    let grant = args::configured(argument, config).map(|package| package.grant.clone());
    let grant = grant.unwrap_or_default();
    let mut warnings = Server::check(&package).await?;
    warnings.extend(describe::ungranted(&package, &grant).chain(grant.warnings()));
    for warning in &warnings {
        output::note(&format!("witling: {warning}"));
    }
    let (name, abi, digest) = (package.name(), package.abi().name(), package.digest());
    let (count, noun) = (tools.len(), if tools.len() == 1 { "tool" } else { "tools" });
    Ok(Passed {
        line: format!("{} passes: {abi}, {count} {noun}, {digest}\n", escape(name)),
        value: json!({
            "status": "ok",
            "name": name,
            "abi": abi,
            "digest": digest,
            "preinitialised": package.is_preinitialised(),
            "tools": tools,
            "warnings": ([package.warnings(), &warnings].concat()),
        }),
    })
}
