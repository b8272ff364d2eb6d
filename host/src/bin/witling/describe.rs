//! `witling tools` and `inspect`.

use std::fmt::Write;

use serde_json::json;
use witling::{Grant, Inspection, Needs, Package, Provenance, Router};

use crate::args::{self, PackageArgs};
use crate::output::{self, Output, escape};
use crate::{Result, call, load};

pub(crate) async fn tools(args: &PackageArgs, output: Output) -> Result {
    let config = args.config()?;
    let (source, configured) = (
        args.source(&config)?,
        args::configured(args.path(), &config),
    );
    let host = load::host_for(args, &config, source.is_remote())?;
    let package = load::package(&host, source).await?;
    let tools = match configured {
        // Only JSON has the whole description, which is then what a model would read.
        Some(configured)
            if package.describes_its_grant()
                && configured.grant.has_tools()
                && matches!(output, Output::Json) =>
        {
            let (host, mut router) = (load::host_for(args, &config, true)?, Router::new());
            call::add_configured(&mut router, &host, &config, &[args.path().clone()]).await;
            package
                .tools_under(configured.grant.clone(), router)
                .await?
        }
        _ => package.tools().await?.into(),
    };
    output.value(&tools, || {
        if tools.is_empty() {
            let name = package.name();
            output::note(&format!(
                "{name} lists no tools, and can be called by any name"
            ));
        }
        let names: Vec<_> = tools.iter().map(|tool| escape(&tool.name)).collect();
        let width = names.iter().map(|name| name.chars().count()).max();
        let width = width.unwrap_or(0).min(40);
        let mut text = String::new();
        for (name, tool) in names.iter().zip(&tools) {
            let summary = escape(tool.description.lines().next().unwrap_or(""));
            _ = writeln!(text, "{}", format!("{name:width$}  {summary}").trim_end());
        }
        text
    })
}

pub(crate) async fn inspect(args: &PackageArgs, output: Output) -> Result {
    let (host, source) = load::host_and_source(args)?;
    let package = load::with_spinner(&source, host.inspect(source.clone())).await?;
    let module = |module: &Provenance| json!({"abi": module.abi.name(), "digest": module.digest});
    let value = json!({
        "name": package.name,
        "abi": package.abi.name(),
        "digest": package.digest,
        "assets": package.assets,
        "adaptedFrom": Vec::from_iter(package.adapted_from.iter().map(module)),
        "imports": package.imports,
        "exports": package.exports,
        "interfaces": package.interfaces,
        "schedules": package.schedules,
        "needs": needs(&package).map(|(need, _)| need).collect::<Vec<_>>(),
        "declaredNeeds": package.needs,
    });
    output.value(&value, || {
        let modules = package.adapted_from.iter();
        let modules = modules.map(|module| format!("{} {}", module.abi, module.digest));
        let mut needs: Vec<_> = needs(&package)
            .map(|(need, how)| format!("{need}: {how}"))
            .collect();
        if needs.is_empty() {
            needs.push("nothing granted".into());
        }
        let schedules = package.schedules.iter();
        let schedules =
            schedules.map(|at| format!("{}: {} (witling does not run it)", at.name, at.cron));
        let mut text = String::new();
        for (label, lines) in [
            ("name", vec![package.name.clone()]),
            ("abi", vec![package.abi.to_string()]),
            ("digest", vec![package.digest.clone()]),
            (
                "assets",
                Vec::from_iter((package.assets > 0).then(|| package.assets.to_string())),
            ),
            ("adapted", modules.collect()),
            ("imports", package.imports.clone()),
            ("exports", package.exports.clone()),
            ("schedule", schedules.collect()),
            ("needs", needs),
            (
                "declares",
                package.needs.iter().flat_map(declared_or_nothing).collect(),
            ),
        ] {
            let labels = std::iter::once(label).chain(std::iter::repeat(""));
            for (label, line) in labels.zip(lines) {
                _ = writeln!(text, "{label:8} {}", escape(&line));
            }
        }
        text
    })
}

/// What the package can use only if it is granted, and how to grant that.
fn needs(package: &Inspection) -> impl Iterator<Item = (&'static str, &'static str)> {
    let needs = [
        (
            package.uses_gateway,
            "gateway",
            "it can call tools; offer them with --with or --reply",
        ),
        (
            package.uses_network,
            "network",
            "it can make requests; allow them with --allow-host",
        ),
        (
            package.uses_files,
            "files",
            "it has /volume/tmp; give it more with --data, --skill or --mount",
        ),
    ];
    needs
        .into_iter()
        .filter_map(|(used, need, how)| used.then_some((need, how)))
}

/// Each need, in words.
pub(crate) fn declared(needs: &Needs) -> Vec<String> {
    let lists = [
        ("the host", &needs.hosts),
        ("a credential for", &needs.credentials),
        ("the tools", &needs.gateway),
    ];
    let listed = lists
        .into_iter()
        .flat_map(|(kind, items)| items.iter().map(move |item| format!("{kind} {item}")));
    listed
        .chain(needs.data.then(|| "/volume/data".into()))
        .collect()
}

fn declared_or_nothing(needs: &Needs) -> Vec<String> {
    Some(declared(needs))
        .filter(|needs| !needs.is_empty())
        .unwrap_or_else(|| vec!["nothing".into()])
}

pub(crate) fn ungranted(package: &Package, grant: &Grant) -> impl Iterator<Item = String> {
    package
        .ungranted_needs(grant)
        .into_iter()
        .map(|need| format!("{} needs {need}, which is not granted", package.name()))
}
