//! The commands that make no call: `tools`, `inspect` and `adapt`.

use std::fmt::Write;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use serde_json::json;
use witling::Inspection;

use crate::args::{AdaptArgs, PackageArgs};
use crate::output::{self, Output, escape};
use crate::{Result, load};

pub(crate) async fn tools(args: &PackageArgs, output: Output) -> Result {
    let package = load::package(&load::host()?, args.source()).await?;
    let tools = package.tools().await?;
    output.value(tools, || {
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
        for (name, tool) in names.iter().zip(tools) {
            let summary = escape(tool.description.lines().next().unwrap_or(""));
            _ = writeln!(text, "{}", format!("{name:width$}  {summary}").trim_end());
        }
        text
    })
}

pub(crate) fn inspect(args: &PackageArgs, output: Output) -> Result {
    let package = args.source().inspect()?;
    let origins = package.origins.iter();
    let origins: Vec<_> = origins
        .map(|origin| json!({"abi": origin.abi.name(), "digest": origin.digest}))
        .collect();
    let value = json!({
        "name": package.name,
        "abi": package.abi.name(),
        "digest": package.digest,
        "adaptedFrom": origins,
        "imports": package.imports,
        "exports": package.exports,
        "interfaces": package.interfaces,
        "needs": needs(&package).map(|(need, _)| need).collect::<Vec<_>>(),
    });
    output.value(&value, || {
        let origins = package.origins.iter();
        let origins = origins.map(|origin| format!("{} {}", origin.abi, origin.digest));
        let mut needs: Vec<_> = needs(&package)
            .map(|(need, how)| format!("{need}: {how}"))
            .collect();
        if needs.is_empty() {
            needs.push("nothing granted".into());
        }
        let mut text = String::new();
        for (label, lines) in [
            ("name", vec![package.name.clone()]),
            ("abi", vec![package.abi.to_string()]),
            ("digest", vec![package.digest.clone()]),
            ("adapted", origins.collect()),
            ("imports", package.imports.clone()),
            ("exports", package.exports.clone()),
            ("needs", needs),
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
    let gateway = (
        "gateway",
        "it can call tools; offer them with --with or --reply",
    );
    package.uses_gateway.then_some(gateway).into_iter()
}

pub(crate) fn adapt(args: &AdaptArgs, output: Output) -> Result {
    let component = args.package.source().adapt()?;
    let path = args.output.display();
    let identity = |path: &Path| fs::metadata(path).map(|file| (file.dev(), file.ino())).ok();
    if identity(&args.output).is_some_and(|file| Some(file) == identity(args.package.path())) {
        return Err(format!("{path} is the package itself; write to another file").into());
    }
    fs::write(&args.output, &component).map_err(|error| format!("{path}: {error}"))?;
    let value = json!({"status": "ok", "path": path.to_string(), "bytes": component.len()});
    output.value(&value, String::new)
}
