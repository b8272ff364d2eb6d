//! `witling new`.

use std::fs::{self, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use clap::{Args, ValueEnum};
use serde_json::json;

use crate::Result;
use crate::output::{Output, escape};

#[derive(Args)]
pub(crate) struct NewArgs {
    /// The folder to create, whose name the package takes
    #[arg(value_parser = crate::args::path())]
    dir: PathBuf,

    /// What to write it in
    #[arg(long, default_value = "rust")]
    lang: Language,
}

#[derive(Clone, Copy, ValueEnum)]
enum Language {
    Rust,
    Python,
    Js,
    Go,
    /// TypeScript that runs as it is
    Realm,
}

/// Pairs each path in a project with the text of its template.
macro_rules! templates {
    ($($path:literal <= $template:literal),* $(,)?) => {
        vec![$(($path, include_str!(concat!("../../../templates/", $template)))),*]
    };
}

impl Language {
    fn files(self) -> Vec<(&'static str, &'static str)> {
        let mut files = match self {
            Language::Realm => templates![
                "README.md" <= "realm/README.md",
                "realm.yml" <= "realm/realm.yml",
                "dist/manifest.json" <= "realm/manifest.json",
                "wasm/handlers.ts" <= "realm/handlers.ts",
            ],
            // The SDK is not on crates.io, so the project carries a copy.
            Language::Rust => templates![
                "build" <= "rust/build",
                "Cargo.toml" <= "rust/manifest.toml",
                "src/lib.rs" <= "rust/src/lib.rs",
                "sdk/Cargo.toml" <= "rust/sdk.toml",
                "sdk/macros/Cargo.toml" <= "rust/macros.toml",
                "sdk/macros/src/lib.rs" <= "rust/macros/lib.rs",
                "sdk/src/answer.rs" <= "rust/sdk/answer.rs",
                "sdk/src/arguments.rs" <= "rust/sdk/arguments.rs",
                "sdk/src/error.rs" <= "rust/sdk/error.rs",
                "sdk/src/fetch.rs" <= "rust/sdk/fetch.rs",
                "sdk/src/gateway.rs" <= "rust/sdk/gateway.rs",
                "sdk/src/lib.rs" <= "rust/sdk/lib.rs",
                "sdk/src/log.rs" <= "rust/sdk/log.rs",
                "sdk/src/private.rs" <= "rust/sdk/private.rs",
                "sdk/src/testing.rs" <= "rust/sdk/testing.rs",
            ],
            Language::Python => templates![
                "build" <= "python/build",
                "app.py" <= "python/app.py",
                "witling.py" <= "python/witling.py",
            ],
            Language::Js => templates![
                "build" <= "js/build",
                "bundle.js" <= "js/bundle.js",
                "package.json" <= "js/package.json",
                "tools.js" <= "js/tools.js",
                "witling.js" <= "js/witling.js",
                "wit/app.wit" <= "js/app.wit",
            ],
            Language::Go => templates![
                "build" <= "go/build",
                "main.go" <= "go/main.go",
                "mcp.go" <= "go/mcp.go",
            ],
        };
        files.extend(match self {
            Language::Realm => return files,
            Language::Rust => [
                ("sdk/wit/tool.wit", witling::WIT),
                (".gitignore", "/module.wasm\n/target\n"),
            ],
            Language::Python => [
                ("wit/tool.wit", witling::WIT),
                (".gitignore", "/module.wasm\n/.tools\n__pycache__\n"),
            ],
            Language::Js => [
                ("wit/deps/witling/tool.wit", witling::WIT),
                (
                    ".gitignore",
                    "/module.wasm\n/node_modules\n/wit/deps/wasi-*\n",
                ),
            ],
            Language::Go => [
                ("go.mod", "module local/PACKAGE_NAME\n\ngo 1.24\n"),
                (".gitignore", "/module.wasm\n"),
            ],
        });
        files.extend(templates!["README.md" <= "README.md"]);
        files.push(("assets/greeting.txt", "Hello, {name}!\n"));
        files.push((
            "subako-package.json",
            "{ \"abi\": 1, \"name\": \"PACKAGE_NAME\", \"description\": \"\" }\n",
        ));
        files
    }
}

pub(crate) fn new(NewArgs { dir, lang }: &NewArgs, output: Output) -> Result {
    let path = dir.display();
    let absolute = std::path::absolute(dir).map_err(|error| format!("{path}: {error}"))?;
    let name = absolute.file_name().unwrap_or_default().to_string_lossy();
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_".contains(c);
    if name.len() > 40
        || !name.starts_with(|c: char| c.is_ascii_alphabetic())
        || !name.chars().all(is_plain)
    {
        let rule = "a letter, and then up to 39 letters, digits, `-` and `_`";
        return Err(format!("{name:?} cannot name a package: use {rule}").into());
    }
    if fs::read_dir(dir).is_ok_and(|mut entries| entries.next().is_some()) {
        return Err(format!("{path} is not empty").into());
    }
    let namespace = name.replace('-', "_");
    for (file, template) in lang.files() {
        let text = template.replace("PACKAGE_NAMESPACE", &namespace);
        let created = create(&dir.join(file), &text.replace("PACKAGE_NAME", &name));
        created.map_err(|error| format!("{path}/{file}: {error}"))?;
    }
    output.value(&json!({"status": "ok", "path": path.to_string()}), || {
        let path = escape(&path.to_string());
        let start = match lang {
            Language::Realm => format!("witling call . {namespace}.greet"),
            _ => "./build\n  witling call . greet".into(),
        };
        format!("Created {path}. In there, run:\n\n  {start} '{{\"name\":\"Ada\"}}'\n")
    })
}

fn create(path: &Path, text: &str) -> io::Result<()> {
    fs::create_dir_all(path.with_file_name(""))?;
    let mode = if text.starts_with("#!") { 0o777 } else { 0o666 };
    let mut options = OpenOptions::new();
    options
        .write(true)
        .create_new(true)
        .mode(mode)
        .open(path)?
        .write_all(text.as_bytes())
}
