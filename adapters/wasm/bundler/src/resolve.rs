//! Finds what a specifier stands for, by Node's rules, and preferring builds that need no Node.

use std::collections::HashMap;
use std::io;
use std::path::{Path, PathBuf};

use nodejs_built_in_modules::is_nodejs_builtin_module;
use oxc_resolver::{
    FileMetadata, FileSystem, ResolveError, ResolveOptions, ResolverGeneric, TsconfigDiscovery,
    TsconfigOptions, TsconfigReferences,
};

use crate::Link;
use crate::graph::is_library;
use crate::sources::{self, Kind, Located};

/// The modules of Node that the prelude has.
const BUILT_IN: [&str; 13] = [
    "buffer",
    "crypto",
    "events",
    "fs",
    "fs/promises",
    "os",
    "path",
    "path/posix",
    "process",
    "timers",
    "timers/promises",
    "url",
    "util",
];

/// The name of the module that stands for what a package's `browser` field leaves out.
const EMPTY: &str = "/empty";

pub enum Target {
    File(Located),
    /// A module that no file has, by its name.
    BuiltIn(String),
}

pub enum Resolver {
    /// The package was resolved when it was packed or stored.
    Links {
        root: PathBuf,
        links: HashMap<(String, String), String>,
    },
    /// Each list has what to try in turn.
    Node {
        import: Vec<Inner>,
        require: Vec<Inner>,
    },
}

type Inner = ResolverGeneric<Sources>;

impl Resolver {
    pub fn new(root: &str, links: Option<Vec<Link>>) -> Self {
        if let Some(links) = links {
            let links = links
                .into_iter()
                .map(|(from, specifier, to)| ((from, specifier), to));
            return Resolver::Links {
                root: root.into(),
                links: links.collect(),
            };
        }
        let shared = Inner::new_with_file_system(Sources, options(&[], &[]));
        let tsconfig = TsconfigOptions {
            config_file: Path::new(root).join("tsconfig.json"),
            references: TsconfigReferences::Disabled,
        };
        let attempts = |kind, fields: &[&str]| {
            let portable = options(&[kind, "worker", "browser"], fields);
            let with_paths = ResolveOptions {
                tsconfig: Some(TsconfigDiscovery::Manual(tsconfig.clone())),
                ..portable.clone()
            };
            let any = options(&["node", "import", "require"], fields);
            [portable, with_paths, any]
                .map(|options| shared.clone_with_options(options))
                .into()
        };
        Resolver::Node {
            import: attempts("import", &["browser", "module", "main"]),
            require: attempts("require", &["browser", "main", "module"]),
        }
    }

    /// An error says what is wrong, and reads on from the name of the module.
    pub fn resolve(
        &self,
        from: &Located,
        specifier: &str,
        is_require: bool,
    ) -> Result<Target, String> {
        if specifier == "witling" {
            return Ok(Target::BuiltIn(specifier.into()));
        }
        if let Some(name) = specifier.strip_prefix("node:") {
            return built_in(name);
        }
        let attempts = match self {
            Resolver::Node { require, .. } if is_require => require,
            Resolver::Node { import, .. } => import,
            Resolver::Links { root, links } => {
                return match links.get(&(from.name.clone(), specifier.into())) {
                    Some(to) if to == EMPTY => Ok(Target::BuiltIn(EMPTY.into())),
                    Some(to) => to
                        .strip_prefix("node:")
                        .map_or_else(|| file(&root.join(to)), built_in),
                    None if is_nodejs_builtin_module(specifier) => built_in(specifier),
                    None => Err("it was not found when the package was packed".into()),
                };
            }
        };
        let dir = Path::new(&from.real).parent().unwrap_or(Path::new("/"));
        let resolve = |attempt: &Inner| {
            let path = attempt.resolve(dir, specifier)?.into_path_buf();
            match sources::locate(&path.to_string_lossy()) {
                // A library can catch this error, and must not learn from it which files there are.
                Err(_) if is_library(&from.name) => Err(ResolveError::NotFound(specifier.into())),
                located => Ok(located.map_err(|why| format!("it {why}"))),
            }
        };
        match resolve(&attempts[0]) {
            Err(ResolveError::Ignored(_)) => Ok(Target::BuiltIn(EMPTY.into())),
            // The package of this name has far more than our module does.
            Ok(Ok(file)) if specifier == "util" => allowed(file),
            _ if BUILT_IN.contains(&specifier) => built_in(specifier),
            Ok(file) => allowed(file?),
            Err(_) if is_nodejs_builtin_module(specifier) => built_in(specifier),
            Err(error) => match attempts[1..]
                .iter()
                .find_map(|attempt| resolve(attempt).ok())
            {
                Some(file) => allowed(file?),
                None => Err(explain(specifier, &error)),
            },
        }
    }
}

fn options(conditions: &[&str], main_fields: &[&str]) -> ResolveOptions {
    let strings = |list: &[&str]| list.iter().map(|&it| it.into()).collect();
    ResolveOptions {
        alias_fields: vec![strings(&["browser"])],
        condition_names: strings(conditions),
        extensions: strings(&[
            ".js", ".ts", ".mjs", ".mts", ".cjs", ".json", ".d.ts", ".node",
        ]),
        // TypeScript has its users import the name that a file would have once compiled.
        extension_alias: vec![
            (".js".into(), strings(&[".js", ".ts", ".d.ts"])),
            (".mjs".into(), strings(&[".mjs", ".mts", ".d.mts"])),
        ],
        main_fields: strings(main_fields),
        node_path: false,
        // The host follows links, as it decides whether a file may be taken.
        symlinks: false,
        ..ResolveOptions::default()
    }
}

fn built_in(name: &str) -> Result<Target, String> {
    if BUILT_IN.contains(&name) {
        return Ok(Target::BuiltIn(format!("node:{name}")));
    }
    let instead = match name.split('/').next().unwrap_or(name) {
        "http" | "https" | "http2" | "net" | "tls" | "dns" => {
            "use fetch, or a package that does".into()
        }
        "stream" => "use the web's streams, such as ReadableStream".into(),
        "child_process" | "cluster" | "worker_threads" => {
            "a tool cannot start processes or threads".into()
        }
        _ => format!("of Node's modules there are {}", BUILT_IN.join(", ")),
    };
    Err(format!("this module of Node is not supported; {instead}"))
}

pub fn file(path: &Path) -> Result<Target, String> {
    allowed(sources::locate(&path.to_string_lossy()).map_err(|why| format!("it {why}"))?)
}

fn allowed(file: Located) -> Result<Target, String> {
    if file.name.ends_with(".node") {
        return Err("it is a native addon, which cannot run in a sandbox; use a package that is pure JavaScript".into());
    }
    Ok(Target::File(file))
}

fn explain(specifier: &str, error: &ResolveError) -> String {
    let scoped = usize::from(specifier.starts_with('@'));
    let package = Vec::from_iter(specifier.split('/').take(1 + scoped)).join("/");
    let is_missing = matches!(
        error,
        ResolveError::NotFound(_) | ResolveError::ExtensionAlias(..)
    );
    match error {
        _ if specifier.contains(':') => {
            "only a path or a package in node_modules can be imported".into()
        }
        _ if is_missing && specifier.starts_with(['.', '/']) => {
            "there is no such file in the package".into()
        }
        _ if is_missing => format!("it is not in node_modules; run `npm install {package}`"),
        ResolveError::PackagePathNotExported { .. } => {
            format!("{package} does not export that path")
        }
        ResolveError::Json(json) => {
            format!("a package.json on the way is not valid: {}", json.message)
        }
        other => other.to_string(),
    }
}

#[derive(Clone)]
pub struct Sources;

impl FileSystem for Sources {
    fn new() -> Self {
        Sources
    }

    fn read(&self, path: &Path) -> io::Result<Vec<u8>> {
        self.read_to_string(path).map(Vec::from)
    }

    fn read_to_string(&self, path: &Path) -> io::Result<String> {
        sources::peek(&path.to_string_lossy()).ok_or(io::ErrorKind::NotFound.into())
    }

    fn metadata(&self, path: &Path) -> io::Result<FileMetadata> {
        let kind = sources::kind_of(&path.to_string_lossy()).ok_or(io::ErrorKind::NotFound)?;
        Ok(FileMetadata::new(
            kind == Kind::File,
            kind == Kind::Folder,
            false,
        ))
    }

    fn symlink_metadata(&self, path: &Path) -> io::Result<FileMetadata> {
        self.metadata(path)
    }

    fn read_link(&self, path: &Path) -> Result<PathBuf, ResolveError> {
        Ok(path.into())
    }

    fn canonicalize(&self, path: &Path) -> io::Result<PathBuf> {
        Ok(path.into())
    }
}
