//! `witling check`.

use std::path::Path;

use clap::Args;
use serde_json::{Value, json};
use witling::{Config, Host, Server, Source};

use crate::args::{self, PackageArgs};
use crate::output::{self, Output, escape};
use crate::{Failure, Result, describe, load};

/// As a PACKAGE, this stands for all of those in the configuration.
const ALL: &str = "*";

#[derive(Args)]
#[command(mut_arg("package", |package| {
    package.required(false).required_unless_present("config").default_value(ALL).hide_default_value(true)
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
    let connects = config
        .packages()
        .any(|(_, package)| package.source.is_remote());
    let host = load::host_for(args, config, connects)?;
    let (mut values, mut lines, mut failures) = (Vec::new(), String::new(), Vec::new());
    for (name, _) in config.packages() {
        let source = args.source_of(name.as_ref(), config)?;
        match check_one(&host, source, name.as_ref(), config).await {
            Ok(Passed { value, line }) => {
                values.push(value);
                lines += &line;
            }
            Err(Failure(outcome)) => {
                output::note(&format!("witling: {name}: {outcome}"));
                failures.push(name);
            }
        }
    }
    if !failures.is_empty() {
        return Err(format!("not every package passes: mend {}", failures.join(", ")).into());
    }
    if values.is_empty() {
        return Err("the configuration has no packages to check".into());
    }
    output.value(&json!({"status": "ok", "packages": values}), || lines)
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
