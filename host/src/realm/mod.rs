//! Realm folders: `realm.yml`, perhaps a manifest, and handlers as source or as a module.
//!
//! Reading one runs nothing. `build` then makes a program of its source, and `contract`
//! holds its calls to the manifest.

mod build;
mod contract;
mod engines;
mod folder;
mod imports;
mod manifest;
mod meter;
mod schema;
mod survey;

use std::collections::{BTreeMap, HashSet};
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::Tool;
pub(crate) use build::Script;
pub(crate) use contract::Contract;
pub(crate) use engines::Engines;
use folder::Folder;
use imports::SourceFile;

const DESCRIPTOR: &str = "realm.yml";
pub(crate) const MODULE: &str = "dist/handlers.wasm";
const MANIFEST: &str = "dist/manifest.json";
const ENTRIES: [&str; 2] = ["wasm/handlers.js", "wasm/handlers.ts"];

/// A time at which a realm would like a handler to run. witling runs none.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Schedule {
    /// The tool or handler, as the realm names it.
    pub name: String,
    /// When, as the realm wrote it.
    pub cron: String,
}

pub(crate) struct Realm {
    pub(crate) name: String,
    pub(crate) description: Option<String>,
    /// Those that make a version.
    pub(crate) files: BTreeMap<String, Vec<u8>>,
    pub(crate) manifest: Option<manifest::Manifest>,
    /// The handlers' file first. It is empty if there is a module instead.
    sources: Vec<SourceFile>,
}

/// Other keys are for other hosts.
#[derive(Deserialize)]
#[serde(expecting = "a mapping with `name`")]
struct Descriptor {
    name: String,
    description: Option<String>,
    host: Option<String>,
}

impl Realm {
    pub(crate) fn is_at(dir: &Path) -> bool {
        dir.join(DESCRIPTOR).exists() && !dir.join(crate::bundle::MANIFEST).exists()
    }

    pub(crate) fn read(dir: &Path) -> Result<Self, String> {
        let mut folder = Folder::open(dir)?;
        let descriptor = descriptor(&folder.text(DESCRIPTOR, 256 << 10)?);
        let Descriptor { name, description, .. } =
            descriptor.map_err(|why| format!("{DESCRIPTOR}: {why}"))?;
        let manifest = match folder.has(MANIFEST) {
            true => Some(
                manifest::parse(&folder.text(MANIFEST, 1 << 20)?)
                    .map_err(|why| format!("{MANIFEST}: {why}"))?,
            ),
            false => None,
        };
        let [js, ts] = ENTRIES;
        let sources = match ENTRIES.map(|entry| folder.has(entry)) {
            [true, true] => return Err(format!("it has both {js} and {ts}; keep one")),
            [true, false] => imports::gather(&mut folder, js)?,
            [false, true] => imports::gather(&mut folder, ts)?,
            [false, false] if folder.has(MODULE) => {
                folder.take(MODULE, witling_adapters::MAX_MODULE_BYTES).map(|_| Vec::new())?
            }
            [false, false] => return Err(format!("it has none of {js}, {ts} and {MODULE}")),
        };
        Ok(Realm { name, description, files: folder.files, manifest, sources })
    }

    /// The files that a change to the realm at `dir` could be in, even if it is broken.
    pub(crate) fn watched(dir: &Path) -> Vec<String> {
        let mut paths =
            Vec::from([DESCRIPTOR, MANIFEST, MODULE, ENTRIES[0], ENTRIES[1]].map(String::from));
        if let Ok(mut folder) = Folder::open(dir) {
            for entry in ENTRIES {
                _ = imports::gather(&mut folder, entry);
            }
            paths.extend(folder.files.into_keys());
        }
        paths
    }

    pub(crate) fn module(&self) -> Option<&[u8]> {
        self.files.get(MODULE).map(Vec::as_slice)
    }

    /// What it offers, unless only its module knows.
    pub(crate) fn tools(&self, script: Option<&Script>) -> Option<Vec<Tool>> {
        let Some(script) = script else {
            return Some(self.manifest.as_ref()?.tools.clone());
        };
        let unlisted = |name| Tool::new(name, "", manifest::any_object());
        Some(match self.manifest {
            Some(_) => self.listed(script, true).cloned().collect(),
            None => script.tools.iter().map(unlisted).collect(),
        })
    }

    pub(crate) fn warnings(&self, script: &Script) -> impl Iterator<Item = String> {
        self.listed(script, false).map(|Tool { name, .. }| {
            format!("{name} is not offered as a tool: it is in {MANIFEST}, but has no handler")
        })
    }

    /// The manifest's tools that have a handler, or those that have none.
    fn listed(&self, script: &Script, has_handler: bool) -> impl Iterator<Item = &Tool> {
        let handled: HashSet<_> = script.tools.iter().collect();
        let tools = self.manifest.iter().flat_map(|manifest| &manifest.tools);
        tools.filter(move |tool| handled.contains(&tool.name) == has_handler)
    }

    /// The manifest's, and those of the source that it does not repeat.
    pub(crate) fn schedules(&self, script: Option<&Script>) -> Vec<Schedule> {
        let listed = self.manifest.iter().flat_map(|manifest| &manifest.schedules);
        let mut schedules: Vec<_> = listed.clone().cloned().collect();
        let mut seen = HashSet::<(&str, &String)>::new();
        for Schedule { name, cron } in listed {
            // The source may leave out the namespace.
            seen.extend(
                [&**name, name.rsplit('.').next().unwrap_or(name)].map(|name| (name, cron)),
            );
        }
        let defined = script.iter().flat_map(|script| &script.schedules);
        schedules.extend(defined.filter(|at| seen.insert((&at.name, &at.cron))).cloned());
        schedules
    }
}

fn descriptor(text: &str) -> Result<Descriptor, String> {
    let descriptor: Descriptor =
        serde_saphyr::from_str(text).map_err(|error| error.without_snippet().to_string())?;
    crate::bundle::check_name(&descriptor.name)?;
    match descriptor.host.as_deref() {
        None | Some("wasm") => Ok(descriptor),
        Some("docker") => Err("`host` is docker, and witling runs only `host: wasm` realms".into()),
        Some(host) => Err(format!("`host` is {host:?}, and only wasm is known")),
    }
}
