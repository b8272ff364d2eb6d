//! Each folder of `host/src` uses only the layers below it.

use std::fs;
use std::path::{Path, PathBuf};

use crate::support::repository;

/// From the bottom up. `docs/architecture.md` says what each is for.
const LAYERS: [&str; 15] = [
    "util", "types", "policy", "engine", "storage", "net", "registry", "context", "run", "load",
    "api", "router", "config", "serve", "bin",
];

fn sources(dir: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(dir)
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let below = |path: PathBuf| {
        if path.is_dir() {
            sources(&path)
        } else {
            vec![path]
        }
    };
    paths
        .flat_map(below)
        .filter(|path| path.extension().is_some_and(|end| end == "rs"))
        .collect()
}

/// The first name of each path in `text` that starts with `prefix`. Comments are left out, since
/// documentation may link to anything.
fn names_after(text: &str, prefix: &str) -> Vec<String> {
    let code: String = text
        .lines()
        .filter(|line| !line.trim_start().starts_with("//"))
        .collect();
    let first_name = |path: &str| {
        path.trim_start()
            .chars()
            .take_while(|&c| c.is_alphanumeric() || c == '_' || c == '*')
            .collect()
    };
    let paths = code
        .split(prefix)
        .skip(1)
        .flat_map(|rest| match rest.strip_prefix('{') {
            Some(group) => group.split('}').next().unwrap().split(',').collect(),
            None => vec![rest],
        });
    paths
        .map(first_name)
        .filter(|name: &String| !name.is_empty())
        .collect()
}

/// What is wrong with a file that is at `path` within `host/src`.
fn faults(path: &Path, text: &str) -> Vec<String> {
    let layer = path.iter().next().unwrap().to_str().unwrap();
    let Some(level) = LAYERS.iter().position(|name| *name == layer) else {
        return vec![format!("{} is in no layer", path.display())];
    };
    let is_allowed = |name: &str| match layer {
        // The command is a crate of its own, so the compiler holds it to the public API.
        "bin" => true,
        // The root has only the public API. `outside-server` checks the methods too.
        "serve" => ["serve", "util"].contains(&name) || name.starts_with(char::is_uppercase),
        // A name from the root would hide which layer it comes from.
        _ => LAYERS[..=level].contains(&name),
    };
    let used = names_after(text, "crate::")
        .into_iter()
        .filter(|name| !is_allowed(name));
    let mut faults: Vec<_> = used
        .map(|name| format!("{} uses crate::{name}", path.display()))
        .collect();

    // Outside a module of tests, enough of `super` would reach the root.
    let depth = path.iter().count() - usize::from(path.ends_with("mod.rs"));
    let code = text.split("#[cfg(test)]\nmod tests").next().unwrap();
    if layer != "bin" && !names_after(code, &"super::".repeat(depth)).is_empty() {
        faults.push(format!("{} leaves its layer by `super`", path.display()));
    }
    faults
}

#[test]
fn each_layer_uses_only_those_below_it() {
    let root = repository().join("host/src");
    let mut found = Vec::new();
    for file in sources(&root)
        .iter()
        .filter(|file| **file != root.join("lib.rs"))
    {
        found.extend(faults(
            file.strip_prefix(&root).unwrap(),
            &fs::read_to_string(file).unwrap(),
        ));
    }
    assert_eq!(found, [""; 0]);
    for layer in &LAYERS[..LAYERS.len() - 1] {
        let text = fs::read_to_string(root.join(layer).join("mod.rs")).unwrap();
        assert!(
            text.starts_with("//! "),
            "{layer} does not open with a comment"
        );
    }
}

#[test]
fn the_check_finds_each_way_around_it() {
    for (path, text, expected) in [
        (
            "run/a.rs",
            "use crate::api::Host;",
            "run/a.rs uses crate::api",
        ),
        (
            "run/a.rs",
            "use crate::{\n  net::Clients,\n  load::Source,\n};",
            "run/a.rs uses crate::load",
        ),
        (
            "run/a.rs",
            "fn f(_: &crate::Package) {}",
            "run/a.rs uses crate::Package",
        ),
        ("run/a.rs", "use crate::*;", "run/a.rs uses crate::*"),
        (
            "run/mod.rs",
            "use super::Package;",
            "run/mod.rs leaves its layer by `super`",
        ),
        (
            "run/b/a.rs",
            "use super::super::super::api;",
            "run/b/a.rs leaves its layer by `super`",
        ),
        (
            "serve/a.rs",
            "use crate::storage::Volume;",
            "serve/a.rs uses crate::storage",
        ),
        ("loose.rs", "", "loose.rs is in no layer"),
    ] {
        assert_eq!(faults(Path::new(path), text), [expected]);
    }
}
