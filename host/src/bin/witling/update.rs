//! `witling update`.

use std::collections::BTreeMap;
use std::path::PathBuf;

use clap::Args;
use serde_json::{Value, json};
use witling::{Config, HostBuilder, Package};

use crate::describe::{declared, ungranted};
use crate::output::{self, Output, escape};
use crate::{Result, args, load};

#[derive(Args)]
pub(crate) struct UpdateArgs {
    /// A package of the file [default: all that have a tag]
    name: Option<String>,

    /// The file whose witling.lock is to change
    #[arg(long, value_name = "FILE", default_value = "witling.toml", value_parser = args::path())]
    config: PathBuf,

    /// Trust the certificates in this PEM file, as well as the system's
    #[arg(long, value_name = "FILE", value_parser = args::path())]
    ca_cert: Vec<PathBuf>,
}

pub(crate) async fn update(args: &UpdateArgs, output: Output) -> Result {
    let config = Config::load(&args.config)?;
    let host = load::host(
        args.ca_cert
            .iter()
            .fold(config.configure(load::builder()), HostBuilder::ca_cert),
    )?;
    // A tag moves for every package that has it, so all of those are shown.
    let tag_of = |name: &str| {
        config
            .package(name)
            .map(|package| package.source.to_string())
    };
    let wanted = config.tags().filter(|(name, _)| {
        args.name
            .as_deref()
            .is_none_or(|wanted| tag_of(wanted) == tag_of(name))
    });
    let (mut packages, mut rows, mut text) = (Vec::new(), Vec::new(), String::new());
    for (name, from) in wanted {
        let entry = config.package(name).expect("a tag is that of a package");
        let new = load::package(&host, entry.source.clone().latest()).await?;
        let to = new.manifest_digest();

        let old = match from {
            Some(_) => host.load(entry.source.clone()).await.ok(),
            None => None,
        };
        if from.is_some() && old.is_none() {
            output::note(&format!(
                "witling: the locked version of {name} cannot be loaded, so all of the new one is shown as added"
            ));
        }
        let changes = changes(old.as_ref(), &new).await?;
        text += &match from {
            _ if from == to => format!("{} is up to date\n", escape(name)),
            _ => format!(
                "{}: {} -> {}\n",
                escape(name),
                from.unwrap_or("not locked"),
                to.unwrap_or_default()
            ),
        };
        text.extend(
            changes
                .iter()
                .map(|(sign, what)| format!("  {sign} {}\n", escape(what))),
        );
        ungranted(&new, &entry.grant)
            .for_each(|warning| output::note(&format!("witling: {warning}")));
        let with_sign = |wanted| {
            Vec::from_iter(
                changes
                    .iter()
                    .filter(|(sign, _)| *sign == wanted)
                    .map(|(_, what)| what),
            )
        };
        rows.push(json!({"name": name, "from": from, "to": to, "added": with_sign('+'), "removed": with_sign('-'), "changed": with_sign('~')}));
        packages.push((name, new));
    }
    if let (Some(name), []) = (&args.name, &packages[..]) {
        return Err(format!(
            "{} has no package named {name} whose source has a tag",
            args.config.display()
        )
        .into());
    }
    // Nothing moves unless everything could be loaded.
    config.lock(&Vec::from_iter(
        packages.iter().map(|(name, package)| (*name, package)),
    ))?;
    output.value(&json!({"status": "ok", "packages": rows}), || text)
}

/// Each tool and each need that came (`+`), went (`-`) or changed (`~`).
async fn changes(old: Option<&Package>, new: &Package) -> Result<Vec<(char, String)>> {
    let (before, after) = (parts(old).await?, parts(Some(new)).await?);
    let gone = before
        .keys()
        .filter(|what| !after.contains_key(*what))
        .map(|what| ('-', what.clone()));
    let others = after
        .iter()
        .filter_map(|(what, now)| match before.get(what) {
            None => Some(('+', what.clone())),
            Some(was) => (was != now).then(|| ('~', what.clone())),
        });
    Ok(others.chain(gone).collect())
}

async fn parts(package: Option<&Package>) -> Result<BTreeMap<String, Value>> {
    let Some(package) = package else {
        return Ok(BTreeMap::new());
    };
    let tools = package
        .tools()
        .await?
        .iter()
        .map(|tool| (format!("tool {}", tool.name), json!(tool)));
    let needs = package.needs().map_or_else(
        || vec!["whatever it is granted, since it declares nothing".into()],
        declared,
    );
    Ok(tools
        .chain(
            needs
                .into_iter()
                .map(|need| (format!("needs {need}"), Value::Null)),
        )
        .collect())
}
