//! The commands that make no call: `tools`, `check`, `inspect`, `wit`, `adapt` and `pack`.

use std::fmt::Write;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use serde_json::json;
use witling::{Host, Inspection, Package, Source, TypedComponent};

use crate::args::{AdaptArgs, PackArgs, PackageArgs};
use crate::output::{self, Output, escape};
use crate::{Result, load};

fn host_and_source(args: &PackageArgs) -> Result<(Host, Source)> {
    Ok((load::host(Host::builder())?, args.source(&args.config()?)?))
}

async fn loaded(args: &PackageArgs) -> Result<Package> {
    let (host, source) = host_and_source(args)?;
    Ok(load::package(&host, source).await?)
}

pub(crate) async fn tools(args: &PackageArgs, output: Output) -> Result {
    let package = loaded(args).await?;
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

pub(crate) async fn check(args: &PackageArgs, output: Output) -> Result {
    let package = loaded(args).await?;
    let tools = package.tools().await?;
    let (name, abi, digest) = (package.name(), package.abi().name(), package.digest());
    let value = json!({"status": "ok", "name": name, "abi": abi, "digest": digest, "preinitialised": package.is_preinitialised(), "tools": tools});
    output.value(&value, || {
        let (name, count) = (escape(name), tools.len());
        let tools = if count == 1 { "tool" } else { "tools" };
        format!("{name} passes: {abi}, {count} {tools}, {digest}\n")
    })
}

pub(crate) async fn inspect(args: &PackageArgs, output: Output) -> Result {
    let (host, source) = host_and_source(args)?;
    let package = load::patiently(&source, host.inspect(source.clone())).await?;
    let origins = package.origins.iter();
    let origins: Vec<_> = origins
        .map(|origin| json!({"abi": origin.abi.name(), "digest": origin.digest}))
        .collect();
    let value = json!({
        "name": package.name,
        "abi": package.abi.name(),
        "digest": package.digest,
        "assets": package.assets,
        "adaptedFrom": origins,
        "imports": package.imports,
        "exports": package.exports,
        "interfaces": package.interfaces,
        "schedules": package.schedules,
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
                (package.assets > 0)
                    .then(|| package.assets.to_string())
                    .into_iter()
                    .collect(),
            ),
            ("adapted", origins.collect()),
            ("imports", package.imports.clone()),
            ("exports", package.exports.clone()),
            ("schedule", schedules.collect()),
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
            "it has /volume/tmp; give it more with --data or --skill",
        ),
    ];
    needs
        .into_iter()
        .filter_map(|(used, need, how)| used.then_some((need, how)))
}

async fn typed(host: &Host, source: &Source) -> Result<TypedComponent> {
    let typed = load::patiently(source, host.adapt_typed(source.clone())).await?;
    for fallback in &typed.fallbacks {
        output::note(&format!("witling: {fallback}"));
    }
    Ok(typed)
}

pub(crate) async fn wit(args: Option<&PackageArgs>, output: Output) -> Result {
    let wit = match args.map(host_and_source).transpose()? {
        Some((host, source)) => typed(&host, &source).await?.wit,
        None => witling::WIT.into(),
    };
    output.value(&wit, || wit.clone())
}

pub(crate) async fn adapt(args: &AdaptArgs, output: Output) -> Result {
    let (host, source) = host_and_source(&args.package)?;
    let component = match args.typed {
        true => typed(&host, &source).await?.component,
        false => load::patiently(&source, host.adapt(source.clone())).await?,
    };
    if host.inspect(source).await?.assets > 0 {
        output::note(
            "witling: a component holds no assets; whoever runs it must mount them at /package",
        );
    }
    write(&component, &args.output, args.package.path(), output)
}

pub(crate) fn pack(args: &PackArgs, output: Output) -> Result {
    write(
        &Source::path(&args.dir).pack()?,
        &args.output,
        &args.dir,
        output,
    )
}

fn write(bytes: &[u8], to: &Path, package: &Path, output: Output) -> Result {
    let path = to.display();
    let identity = |path: &Path| fs::metadata(path).map(|file| (file.dev(), file.ino())).ok();
    let parts = [
        "module.wasm",
        "subako-package.json",
        "realm.yml",
        "dist/handlers.wasm",
        "dist/manifest.json",
        "wasm/handlers.js",
        "wasm/handlers.ts",
    ];
    let own = Vec::from_iter(
        parts
            .map(|part| package.join(part))
            .into_iter()
            .chain([package.into()]),
    );
    if identity(to).is_some_and(|file| own.iter().any(|own| identity(own) == Some(file))) {
        return Err(format!("{path} is the package itself; write to another file").into());
    }
    let parent = std::path::absolute(to).and_then(|to| to.with_file_name("").canonicalize());
    let assets = identity(&package.join("assets"));
    if assets.is_some()
        && parent.is_ok_and(|parent| parent.ancestors().any(|dir| identity(dir) == assets))
    {
        return Err(format!("{path} is among the package's assets; write to another file").into());
    }
    if to == "-" {
        return Err("-o takes the name of a file".to_owned().into());
    }
    fs::write(to, bytes).map_err(|error| format!("{path}: {error}"))?;
    let value = json!({"status": "ok", "path": path.to_string(), "bytes": bytes.len()});
    output.value(&value, String::new)
}
