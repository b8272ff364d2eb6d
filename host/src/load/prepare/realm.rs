//! Builds a realm's source into bytecode.
//!
//! The host parses no JavaScript. The TypeScript stripper and QuickJS's compiler are guests,
//! under a call's limits, and what they make goes to the cache.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use serde::{Deserialize, Serialize};
use serde_json::json;
use wasmtime::component::{
    Component, ComponentExportIndex, ComponentNamedList, ComponentType, Lift, Lower,
};
use witling_adapters::Abi;
use witling_protocol::Count;

use super::engines::{BuildContext, failed, function};
use super::javascript::link_sources;
use crate::load::read::Project;
use crate::load::read::realm::{MANIFEST, Realm, SourceFile};
use crate::run::{Instance, Program, Reply};
use crate::types::{Error, Limits, Outcome, Schedule};
use crate::util::unblock;

/// The limit on a realm's tools, and on its schedules.
const MAX_LISTED: usize = 10_000;

/// A realm's source, built.
#[derive(Serialize, Deserialize)]
pub(crate) struct Script {
    #[serde(skip)]
    pub(crate) bytecode: Arc<[u8]>,
    /// The tools that have a handler.
    pub(super) tools: Vec<String>,
    pub(super) schedules: Vec<Schedule>,
}

/// A linked guest, and the one function of it that a build calls.
struct Helper {
    program: Program,
    function: ComponentExportIndex,
}

/// JavaScript, and its positions in the source.
type Code = (String, Vec<u32>);

#[derive(ComponentType, Lift)]
#[component(record)]
struct Stripped {
    code: Code,
    types: Vec<String>,
    #[component(name = "passed-on")]
    passed_on: Vec<String>,
}

#[derive(ComponentType, Lower)]
#[component(record)]
struct File {
    path: String,
    code: Result<Code, String>,
    imports: Vec<(String, String)>,
}

#[derive(ComponentType, Lift)]
#[component(record)]
struct Built {
    program: Vec<u8>,
    tools: Vec<String>,
    schedules: Vec<(String, String)>,
}

/// Finds the script of the realm whose hash is `sha256` in the cache, or builds it from `files`.
pub(super) async fn prepare(
    cx: BuildContext<'_>,
    realm: &Realm,
    sha256: &str,
    files: Vec<SourceFile>,
) -> Result<Script, Error> {
    let BuildContext {
        compiler, source, ..
    } = cx;
    if let Some(abi) = source.abi.filter(|abi| *abi != Abi::Script) {
        return Err(source.refuse(format!(
            "its handlers are source, and cannot run as a {abi}"
        )));
    }
    // A build that needed raised limits must not be found by a load that lacks them.
    let parts = [sha256, &source.limits.cache_key()];
    let cache = compiler.cache.clone();
    let entry = cache.map(|cache| (cache.key(&parts) + ".script", cache));
    if let Some((key, cache)) = entry.clone()
        && let Some(script) = unblock(move || Script::decode(&cache.get(&key)?)).await
    {
        return Ok(script);
    }
    let build = Build {
        cx,
        stripper: None,
        limits: source.limits,
    };
    let script = build.run(realm, files).await?;
    Ok(unblock(move || {
        // Compiling the engine warns of a cache that cannot be written.
        _ = entry.map(|(key, cache)| cache.put(&key, &script.encode()));
        script
    })
    .await)
}

impl Script {
    /// An entry of the cache is a line of JSON, and then the bytecode.
    fn encode(&self) -> Vec<u8> {
        let line = serde_json::to_vec(self).expect("it has only strings");
        [&line, &b"\n"[..], &self.bytecode].concat()
    }

    fn decode(bytes: &[u8]) -> Option<Self> {
        let (line, rest) = bytes.split_at(bytes.iter().position(|byte| *byte == b'\n')?);
        Some(Script {
            bytecode: rest[1..].into(),
            ..serde_json::from_slice(line).ok()?
        })
    }
}

/// One build of one realm.
struct Build<'a> {
    cx: BuildContext<'a>,
    stripper: Option<Arc<Helper>>,
    /// The timeout here is what is left of the time for the whole build.
    limits: Limits,
}

impl Build<'_> {
    async fn run(mut self, realm: &Realm, sources: Vec<SourceFile>) -> Result<Script, Error> {
        let entry = sources[0].path.clone();
        let files = self.strip_all(sources).await?;
        let tools = realm.manifest.as_ref().map(|manifest| {
            manifest
                .tools
                .iter()
                .map(|tool| tool.name.clone())
                .collect::<Vec<_>>()
        });
        let quickjs = self.helper(
            self.cx.quickjs().await?,
            "witling:internal/builder",
            "build",
        )?;
        let built = self
            .call(&quickjs, (files, realm.name.replace('-', "_"), tools))
            .await;
        let Built {
            program,
            tools,
            schedules,
        } = built.map_err(|outcome| self.failed(&entry, outcome))?;

        if tools.is_empty() {
            return Err(self
                .cx
                .source
                .refuse(format!("no entry of {MANIFEST} has a handler in {entry}")));
        }
        let names = tools
            .iter()
            .chain(schedules.iter().flat_map(|(name, cron)| [name, cron]));
        let longest = names.map(String::len).max().unwrap_or(0);
        if tools.len().max(schedules.len()) > MAX_LISTED || longest > Limits::TOOL_NAME_BYTES {
            return Err(self.cx.source.refuse(format!(
                "{entry} has over {} handlers or schedules, or one of over {} bytes",
                Count(MAX_LISTED),
                Limits::TOOL_NAME_BYTES
            )));
        }
        let schedules = schedules
            .into_iter()
            .map(|(name, cron)| Schedule { name, cron })
            .collect();
        Ok(Script {
            bytecode: program.into(),
            tools,
            schedules,
        })
    }

    /// Replaces TypeScript with JavaScript.
    ///
    /// Nothing in `export { Line } from "./types"` tells that `Line` is a type, so that line stays.
    /// The file that declared the type therefore exports `undefined` under its name.
    async fn strip_all(&mut self, sources: Vec<SourceFile>) -> Result<Vec<File>, Error> {
        let (mut files, mut passed_on) = (Vec::new(), HashSet::new());
        for source in sources {
            let mut stripped = self.strip(&source.path, source.text).await?;
            passed_on.extend(
                stripped
                    .iter_mut()
                    .flat_map(|file| file.passed_on.drain(..)),
            );
            files.push((source.path, stripped, source.imports));
        }
        let with_types = |Stripped {
                              mut code, types, ..
                          }| {
            let wanted = types.iter().filter(|name| passed_on.contains(*name));
            for name in wanted.map(|name| json!(name)) {
                code.0 += &format!("\nvar witling$type; export {{ witling$type as {name} }};");
            }
            code
        };
        let files = files.into_iter().map(|(path, stripped, imports)| File {
            path,
            code: stripped.map(with_types),
            imports,
        });
        Ok(files.collect())
    }

    /// A syntax error is left for the engine to report, because it matters only if the file is
    /// really imported.
    async fn strip(
        &mut self,
        path: &str,
        text: Result<String, String>,
    ) -> Result<Result<Stripped, String>, Error> {
        match text {
            Ok(text) if path.ends_with("ts") => {
                let stripper = self.stripper().await?;
                match self.call(&stripper, (path.to_owned(), text)).await {
                    Ok(stripped) => Ok(Ok(stripped)),
                    Err(Outcome::Error(syntax_error)) => Ok(Err(syntax_error)),
                    Err(outcome) => Err(self.failed(path, outcome)),
                }
            }
            text => Ok(text.map(|text| Stripped {
                code: (text, Vec::new()),
                types: Vec::new(),
                passed_on: Vec::new(),
            })),
        }
    }

    async fn stripper(&mut self) -> Result<Arc<Helper>, Error> {
        if let Some(stripper) = &self.stripper {
            return Ok(stripper.clone());
        }
        let stripper = self.helper(
            self.cx.bundler().await?,
            "witling:internal/stripper",
            "strip",
        )?;
        Ok(self.stripper.insert(Arc::new(stripper)).clone())
    }

    fn helper(&self, component: &Component, interface: &str, name: &str) -> Result<Helper, Error> {
        // A realm's files have been read already, so the bundler is given none.
        let nothing = Arc::new(Mutex::new(Project::empty()));
        let link = || {
            wasmtime::error::Ok(Helper {
                program: Program::helper(&self.cx.compiler.runtime, component, |linker| {
                    link_sources(linker, &nothing)
                })?,
                function: function(component, interface, name)?,
            })
        };
        link().map_err(|error| self.cx.source.error(error))
    }

    /// Runs one step, and takes its time from what the build has left. Waiting for a place in
    /// the pool is not counted, and neither is compiling the helper.
    async fn call<P, T>(&mut self, helper: &Helper, params: P) -> Result<T, Outcome>
    where
        P: ComponentNamedList + Lower + Send + Sync,
        Reply<T>: ComponentNamedList + Lift + Send + Sync + 'static,
    {
        let mut instance =
            Instance::for_loading(&self.cx.compiler.runtime, &helper.program, self.limits).await;
        let started = Instant::now();
        let result = instance.run(helper.function, params).await;
        self.limits.timeout = self.limits.timeout.saturating_sub(started.elapsed());
        result
    }

    fn failed(&self, path: &str, outcome: Outcome) -> Error {
        failed(self.cx.source, path, Limits::LOADING_TIMEOUT, outcome)
    }
}
