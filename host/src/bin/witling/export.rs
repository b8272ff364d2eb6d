//! `witling wit`, `adapt` and `pack`.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use serde_json::json;
use witling::{Abi, Host, Source, TypedComponent};

use crate::args::{AdaptArgs, PackArgs, PackageArgs};
use crate::output::{self, Output};
use crate::{Result, load};

/// The files of a bundle or a realm that have fixed names.
const PARTS: [&str; 7] = [
    "witling-package.json",
    "subako-package.json",
    "realm.yml",
    "dist/handlers.wasm",
    "dist/manifest.json",
    "wasm/handlers.js",
    "wasm/handlers.ts",
];

async fn typed(host: &Host, source: &Source) -> Result<TypedComponent> {
    let typed = load::with_spinner(source, host.adapt_typed(source.clone())).await?;
    for fallback in &typed.fallbacks {
        output::note(&format!("witling: {fallback}"));
    }
    Ok(typed)
}

pub(crate) async fn wit(args: Option<&PackageArgs>, output: Output) -> Result {
    let wit = match args.map(load::host_and_source).transpose()? {
        Some((host, source)) => typed(&host, &source).await?.wit,
        None => witling::WIT.into(),
    };
    output.value(&wit, || wit.clone())
}

pub(crate) async fn adapt(args: &AdaptArgs, output: Output) -> Result {
    let (host, source) = load::host_and_source(&args.package)?;
    let component = if args.typed {
        typed(&host, &source).await?.component
    } else {
        load::with_spinner(&source, host.adapt(source.clone())).await?
    };
    let inspection = host.inspect(source).await?;
    if inspection.abi == Abi::Native && args.package.limits.sets_payload() {
        return Err("--payload-kib cannot change a component; adapt the original module".into());
    }
    if inspection.assets > 0 {
        output::note(
            "witling: a component holds no assets; keep it in a bundle beside assets/, or have its host mount them at /package",
        );
    }
    write(
        &component,
        &args.output,
        args.package.path(),
        inspection.abi == Abi::Script,
        output,
    )
}

pub(crate) async fn pack(args: &PackArgs, output: Output) -> Result {
    let host = load::host(load::builder())?;
    let source = match args.dir.to_str().filter(|text| text.starts_with("oci://")) {
        Some(reference) => Source::remote(reference)?,
        None => Source::path(&args.dir),
    };
    let archive = load::with_spinner(&source, host.pack(source.clone())).await?;
    write(&archive, &args.output, &args.dir, false, output)
}

fn write(bytes: &[u8], to: &Path, package: &Path, is_source: bool, output: Output) -> Result {
    let path = to.display();
    if to == "-" {
        return Err("-o takes the name of a file".into());
    }
    if let Some(place) = place_in(package, is_source, to) {
        return Err(format!("{path} is {place}; write to another file").into());
    }
    fs::write(to, bytes).map_err(|error| format!("{path}: {error}"))?;
    let value = json!({"status": "ok", "path": path.to_string(), "bytes": bytes.len()});
    output.value(&value, String::new)
}

/// What `file` is to `package`, if writing it would change that.
fn place_in(package: &Path, is_source: bool, file: &Path) -> Option<&'static str> {
    let identity = |path: &Path| fs::metadata(path).map(|file| (file.dev(), file.ino())).ok();
    let is_same = |a: &Path, b: &Path| identity(a).is_some_and(|a| identity(b) == Some(a));
    // A package of source keeps its standalone component under this name.
    let module = (!is_source).then_some("module.wasm");
    let mut parts = PARTS.into_iter().chain(module);
    if is_same(file, package) || parts.any(|part| is_same(file, &package.join(part))) {
        return Some("the package itself");
    }
    let is_code = file.extension().is_some_and(|end| {
        ["ts", "mts", "js", "mjs", "cjs", "json", "py"]
            .iter()
            .any(|it| end == *it)
    });
    if is_code && file.exists() {
        return Some("source");
    }
    let parent = std::path::absolute(file)
        .ok()?
        .with_file_name("")
        .canonicalize()
        .ok()?;
    let is_asset = parent
        .ancestors()
        .any(|dir| is_same(dir, &package.join("assets")));
    is_asset.then_some("among the package's assets")
}
