//! What `cargo package` would publish. `tests/install` builds and runs that.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Component, Path, PathBuf};
use std::process::Command;

use crate::support::cli::Run;
use crate::support::repository;

fn packaged(package: &str) -> BTreeSet<PathBuf> {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.current_dir(repository()).args([
        "package",
        "--list",
        "--allow-dirty",
        "--package",
        package,
    ]);
    Run::of(cargo, b"")
        .ok()
        .lines()
        .map(PathBuf::from)
        .collect()
}

/// The files that this source embeds. One outside its crate keeps its `..`.
fn embedded(source: &Path, text: &str) -> Vec<PathBuf> {
    let literals = |marker| {
        text.split(marker)
            .skip(1)
            .filter_map(|rest| rest.split_once('"'))
            .map(|(path, _)| path)
    };
    let mut paths =
        Vec::from_iter(literals("\" <= \"").map(|path| Path::new("templates").join(path)));
    for relative in literals("include_str!(\"").chain(literals("include_bytes!(\"")) {
        let mut path = source.with_file_name("");
        for part in Path::new(relative).components() {
            if part != Component::ParentDir || !path.pop() {
                path.push(part);
            }
        }
        paths.push(path);
    }
    paths
}

#[test]
fn each_crate_holds_all_that_it_embeds() {
    for (package, dir, sample) in [
        ("witling", "host", "templates/rust/sdk/lib.rs"),
        ("witling-adapters", "adapters", "prebuilt/engine.wasm"),
    ] {
        let files = packaged(package);
        let sources = files.iter().filter(|path| {
            path.starts_with("src") && path.extension().is_some_and(|end| end == "rs")
        });
        let read = |path| fs::read_to_string(repository().join(dir).join(path)).unwrap();
        let mut needed = BTreeSet::from_iter(sources.flat_map(|path| embedded(path, &read(path))));
        assert!(needed.contains(Path::new(sample)));
        needed.extend(["LICENSE-APACHE", "LICENSE-MIT", "wit/tool.wit"].map(PathBuf::from));
        assert_eq!(
            Vec::from_iter(needed.difference(&files)),
            Vec::<&PathBuf>::new(),
            "missing from {package}"
        );
    }
}

#[test]
fn the_library_needs_none_of_the_servers_crates_nor_a_second_http_client() {
    let dependencies = |features: &[&str]| {
        let mut cargo = Command::new(env!("CARGO"));
        cargo
            .current_dir(repository())
            .args(["tree", "--edges=normal", "--prefix=none"])
            .args(features);
        let tree = Run::of(cargo, b"");
        let lines: BTreeSet<_> = tree
            .ok()
            .lines()
            .filter_map(|line| line.split(' ').next())
            .collect();
        ["axum", "clap", "reqwest", "rmcp"]
            .into_iter()
            .filter(|name| lines.contains(name))
            .collect::<Vec<_>>()
    };
    assert_eq!(dependencies(&[]), ["axum", "clap", "rmcp"]);
    assert_eq!(
        dependencies(&["--no-default-features", "--features=upstream"]),
        ["rmcp"]
    );
    assert_eq!(dependencies(&["--no-default-features"]), [""; 0]);
}
