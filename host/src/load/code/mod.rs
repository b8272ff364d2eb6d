//! Loads what the built-in package `code` runs its scripts with.
//!
//! Each language has a runner, which is an ordinary source package with one tool. The operator's
//! libraries are that package's. A script is only an argument to that tool, so it is never loaded.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;
use std::fs::File;
use std::io;
use std::path::Path;
use std::sync::Arc;

use serde::Deserialize;
use serde_json::Value;
use witling_protocol::bundle::{self as format, Bundle, Files};

use super::footprint::Footprint;
use super::prepare::has_python;
use super::read::python::{self, VENDOR};
use super::read::{self, Contents, Layout, Payload, Project};
use super::{Loaded, Loader, Source};
use crate::run::{Runner, Runners};
use crate::types::Error;
use crate::util::{read_limited, unblock};

/// Scripts often import these, and an import that is in the snapshot costs a script nothing.
const COMMON_MODULES: &str = "base64, collections, csv, datetime, decimal, hashlib, itertools, json, math, pathlib, random, \
    re, statistics, string, urllib.parse, urllib.request";
/// A library with more entry points than this is offered only by its name.
const MAX_ENTRY_POINTS: usize = 32;

/// A runner that has been read, and the names of its libraries.
type Read = (Contents, Vec<String>);

impl Loader {
    /// Gives `loaded`, which is the guest of `code`, its runners.
    pub(super) async fn add_runners(
        &self,
        loaded: &mut Loaded,
        source: &Source,
        libraries: Option<&Path>,
    ) -> Result<(), Error> {
        let (libraries, python_dir) = (
            libraries.map(Path::to_owned),
            self.engines.python_dir.clone(),
        );
        let footprint = source.footprint();
        let read = unblock(move || {
            let libraries = libraries.as_deref();
            if let Some(dir) = libraries.filter(|dir| {
                ["node_modules", VENDOR]
                    .iter()
                    .all(|name| footprint.look_at(&dir.join(name)).is_none())
            }) {
                let remedy = "run `npm install` or `pip install --target vendor` there";
                return Err(io::Error::other(format!(
                    "{} has neither node_modules nor vendor; {remedy}",
                    dir.display()
                )));
            }
            let python = has_python(python_dir.as_deref(), &footprint)
                .then(|| read_python(libraries, &footprint));
            Ok((read_typescript(libraries, &footprint)?, python.transpose()?))
        });
        let (typescript, python) = read.await.map_err(|error| source.error(error))?;
        let python = async {
            match python {
                Some(python) => self.load_runner(source, python).await.map(Some),
                None => Ok(None),
            }
        };
        let ((typescript, first), python) =
            tokio::try_join!(self.load_runner(source, typescript), python)?;
        let (python, second) = python.unzip();
        let all = format!("{} {first} {}", loaded.digest, second.unwrap_or_default());
        loaded.digest = format!("sha256:{}", read::sha256(all.as_bytes()));
        loaded.program.runners = Some(Arc::new(Runners {
            runtime: self.compiler.runtime.clone(),
            typescript,
            python,
        }));
        Ok(())
    }

    /// Gives the runner and its digest.
    async fn load_runner(
        &self,
        source: &Source,
        (contents, libraries): Read,
    ) -> Result<(Runner, String), Error> {
        let prepared = self
            .prepare(source.clone().requiring_nothing(), contents)
            .await?;
        let Loaded {
            program, digest, ..
        } = self.compile_and_link(prepared, false).await?;
        Ok((Runner { program, libraries }, digest))
    }
}

fn empty_bundle(main: &str) -> io::Result<Bundle> {
    let mut files = format::Builder::default();
    files.add(
        format::MANIFEST.into(),
        format!(r#"{{"name": "code", "main": "{main}"}}"#).into(),
    )?;
    files.finish()
}

fn contents(bundle: Bundle, payload: Payload) -> Contents {
    Contents::new(
        bundle.manifest.name.clone(),
        format::sha256(&bundle.files),
        Layout::Bundle(bundle),
        payload,
    )
}

/// The members of a `package.json` that say what can be imported.
#[derive(Default, Deserialize)]
#[serde(default)]
struct NpmManifest {
    dependencies: BTreeMap<String, Value>,
    exports: Value,
}

impl NpmManifest {
    fn read(dir: &Path, footprint: &Footprint) -> io::Result<Self> {
        let path = dir.join("package.json");
        footprint.look_at(&path);
        let read = || {
            io::Result::Ok(serde_json::from_str(
                &encoding_rs::UTF_8
                    .decode(&read_limited(File::open(&path)?, 1 << 20)?)
                    .0,
            )?)
        };
        read().map_err(|error| io::Error::other(format!("{}: {error}", path.display())))
    }
}

fn read_typescript(libraries: Option<&Path>, footprint: &Arc<Footprint>) -> io::Result<Read> {
    const MAIN: &str = "witling-runner.ts";
    let dir = libraries.filter(|dir| footprint.look_at(&dir.join("node_modules")).is_some());
    let (mut names, mut table) = (Vec::new(), String::new());
    if let Some(dir) = dir {
        names.extend(
            NpmManifest::read(dir, footprint)?
                .dependencies
                .into_keys()
                .filter(|name| !name.starts_with("@types/")),
        );
        for name in &names {
            let exports =
                NpmManifest::read(&dir.join("node_modules").join(name), footprint)?.exports;
            let paths = exports
                .as_object()
                .filter(|paths| paths.len() <= MAX_ENTRY_POINTS)
                .into_iter()
                .flat_map(|paths| paths.keys());
            let paths = paths.filter(|path| {
                path.starts_with("./") && !path.contains('*') && !path.ends_with(".json")
            });
            for path in [""].into_iter().chain(paths.map(|path| &path[1..])) {
                let specifier = Value::from(format!("{name}{path}"));
                _ = writeln!(table, "[{specifier}, () => import({specifier})],");
            }
        }
    }
    // The table is a library itself, so a library that cannot run fails only the scripts that import it.
    let given = Files::from([
        (MAIN.into(), include_str!("runner.ts").into()),
        (
            "node_modules/witling-libraries/index.js".into(),
            format!("export default new Map([\n{table}]);").into(),
        ),
    ]);
    let project = Project::given(given, dir, footprint)?;
    Ok((
        contents(empty_bundle(MAIN)?, Payload::JavaScript(project.into())),
        names,
    ))
}

fn read_python(libraries: Option<&Path>, footprint: &Footprint) -> io::Result<Read> {
    const MAIN: &str = "witling_runner.py";
    let mut bundle = empty_bundle(MAIN)?;
    if let Some(dir) = libraries.filter(|dir| footprint.look_at(&dir.join(VENDOR)).is_some()) {
        python::add_folder(&mut bundle, dir, &format!("{VENDOR}/"), footprint)?;
    }
    let modules = bundle
        .files
        .keys()
        .filter_map(|path| path.strip_prefix("vendor/")?.strip_suffix(".py"));
    let is_name = |name: &&str| {
        name.starts_with(char::is_alphabetic)
            && name
                .chars()
                .all(|it| it.is_ascii_alphanumeric() || it == '_')
    };
    let names = BTreeSet::from_iter(
        modules
            .map(|module| module.trim_end_matches("/__init__"))
            .filter(is_name)
            .map(String::from),
    );
    // An import that never runs is still found, and so is in the snapshot.
    let imports = Vec::from_iter(
        [COMMON_MODULES]
            .into_iter()
            .chain(names.iter().map(String::as_str)),
    )
    .join(", ");
    bundle.add_source(
        MAIN.into(),
        format!(
            "{}\nif False:\n    import {imports}\n",
            include_str!("runner.py")
        )
        .into(),
    )?;
    Ok((
        contents(bundle, Payload::Python),
        names.into_iter().collect(),
    ))
}
