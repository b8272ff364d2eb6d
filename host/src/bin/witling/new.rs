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
    /// TypeScript that runs as it is
    #[value(alias = "ts")]
    Typescript,
    /// JavaScript that runs as it is
    #[value(alias = "javascript")]
    Js,
    /// Python that runs as it is
    Python,
    Rust,
    Go,
    /// Handlers in TypeScript, for any host of realms
    Realm,
}

/// Pairs each path in a project with the text of its template.
macro_rules! templates {
    ($($path:literal <= $template:literal),* $(,)?) => {
        vec![$(($path, include_str!(concat!("../../../templates/", $template)))),*]
    };
}

const GREETING: (&str, &str) = ("assets/greeting.txt", "Hello, {name}!\n");

type Files = Vec<(&'static str, &'static str)>;

/// Adds what every source package has. The first of `files` has its tools.
fn source_package(mut files: Files) -> Files {
    files.extend(templates![
        "build" <= "build",
        "witling-tests.json" <= "witling-tests.json"
    ]);
    files.extend([
        GREETING,
        (
            "witling-package.json",
            "{ \"name\": \"PACKAGE_NAME\", \"version\": \"0.1.0\", \"main\": \"MAIN_FILE\" }\n",
        ),
    ]);
    files
}

/// Adds what goes with a file of tools in TypeScript or JavaScript.
fn javascript_package(mut files: Files) -> Files {
    files.extend(templates![
        "README.md" <= "typescript/README.md",
        "tsconfig.json" <= "typescript/tsconfig.json",
        "witling.d.ts" <= "typescript/witling.d.ts",
    ]);
    files.extend([
        (".gitignore", "/module.wasm\n/node_modules\n"),
        (
            "package.json",
            "{ \"private\": true, \"type\": \"module\" }\n",
        ),
    ]);
    source_package(files)
}

fn python_package() -> Files {
    let mut files = templates![
        "tools.py" <= "python/tools.py",
        "test_tools.py" <= "python/test_tools.py",
        "README.md" <= "python/README.md",
        "witling/__init__.py" <= "python/witling/__init__.py",
        "witling/_answer.py" <= "python/witling/_answer.py",
        "witling/_clients.py" <= "python/witling/_clients.py",
        "witling/_docstrings.py" <= "python/witling/_docstrings.py",
        "witling/_gateway.py" <= "python/witling/_gateway.py",
        "witling/_hints.py" <= "python/witling/_hints.py",
        "witling/_http.py" <= "python/witling/_http.py",
        "witling/_shapes.py" <= "python/witling/_shapes.py",
        "witling/_steps.py" <= "python/witling/_steps.py",
        "witling/_tool.py" <= "python/witling/_tool.py",
        "witling/py.typed" <= "python/witling/py.typed",
        "witling/testing.py" <= "python/witling/testing.py",
    ];
    files.extend([
        (".gitignore", "/module.wasm\n__pycache__\n"),
        (
            "pytest.ini",
            "[pytest]\npythonpath = . vendor\nnorecursedirs = .* vendor\n",
        ),
    ]);
    source_package(files)
}

impl Language {
    fn files(self) -> Files {
        let mut files = match self {
            Language::Typescript => {
                return javascript_package(templates!["tools.ts" <= "typescript/tools.ts"]);
            }
            Language::Js => return javascript_package(templates!["tools.js" <= "js/tools.js"]),
            Language::Python => return python_package(),
            Language::Realm => templates![
                "README.md" <= "realm/README.md",
                "realm.yml" <= "realm/realm.yml",
                "dist/manifest.json" <= "realm/manifest.json",
                "wasm/handlers.ts" <= "realm/handlers.ts",
                "witling-tests.json" <= "realm/witling-tests.json",
            ],
            // The SDK is not on crates.io, so the project carries a copy.
            Language::Rust => templates![
                "build" <= "rust/build",
                "Cargo.toml" <= "rust/manifest.toml",
                "src/lib.rs" <= "rust/src/lib.rs",
                "witling-tests.json" <= "witling-tests.json",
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
            Language::Go => templates![
                "build" <= "go/build",
                "main.go" <= "go/main.go",
                "mcp.go" <= "go/mcp.go",
                "witling-tests.json" <= "go/witling-tests.json",
            ],
        };
        files.extend(match self {
            Language::Typescript | Language::Js | Language::Python | Language::Realm => {
                return files;
            }
            Language::Rust => [
                ("sdk/wit/tool.wit", witling::WIT),
                (".gitignore", "/module.wasm\n/target\n"),
            ],
            Language::Go => [
                ("go.mod", "module local/PACKAGE_NAME\n\ngo 1.24\n"),
                (".gitignore", "/module.wasm\n"),
            ],
        });
        files.extend(templates!["README.md" <= "README.md"]);
        files.push(GREETING);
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
    let program = std::env::current_exe().unwrap_or_else(|_| "witling".into());
    // The template has this path within a shell's single quotes.
    let program = program.to_string_lossy().replace('\'', r"'\''");
    let set_up = if let Language::Python = lang {
        "\"$witling\" setup python\n"
    } else {
        ""
    };
    let files = lang.files();
    for (file, template) in &files {
        let text = template
            .replace("MAIN_FILE", files[0].0)
            .replace("# SET_UP\n", set_up)
            .replace("WITLING_PATH", &program)
            .replace("PACKAGE_NAMESPACE", &namespace)
            .replace("PACKAGE_NAME", &name);
        let created = create(&dir.join(file), &text);
        created.map_err(|error| format!("{path}/{file}: {error}"))?;
    }
    output.value(&json!({"status": "ok", "path": path.to_string()}), || {
        let path = escape(&path.to_string());
        let start = match lang {
            Language::Realm => format!("witling call . {namespace}.greet"),
            Language::Typescript | Language::Js => "witling call . greet".into(),
            Language::Python => "witling setup python\n  witling call . greet".into(),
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
