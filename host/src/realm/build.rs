//! Makes a program of a realm's source. The stripper and the compiler are guests, under
//! a call's limits, and what they make goes to the cache.

use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use wasmtime::component::{Component, ComponentType, Lift, Lower};
use witling_adapters::realm;

use super::{Realm, Schedule};
use crate::instance::Linked;
use crate::source::Code;
use crate::{CrashKind, Error, Host, Outcome, compile};

const TIMEOUT: Duration = Duration::from_secs(10);
/// Of tools, and of schedules.
const MAX_LISTED: usize = 10_000;

/// What every realm's source shares. Each is compiled when first needed.
#[derive(Default)]
pub(crate) struct Engines {
    quickjs: Mutex<Option<Component>>,
    stripper: Mutex<Option<Component>>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Script {
    #[serde(skip)]
    pub(crate) program: Vec<u8>,
    /// Those that have a handler.
    pub(super) tools: Vec<String>,
    pub(super) schedules: Vec<Schedule>,
}

/// JavaScript and its positions.
type Stripped = (String, Vec<u32>);

#[derive(ComponentType, Lower)]
#[component(record)]
struct File {
    path: String,
    code: Result<Stripped, String>,
    imports: Vec<(String, String)>,
}

#[derive(ComponentType, Lift)]
#[component(record)]
struct Built {
    program: Vec<u8>,
    tools: Vec<String>,
    schedules: Vec<(String, String)>,
}

impl Engines {
    pub(crate) fn quickjs(
        host: &Host,
        code: &Code<'_>,
        warnings: &mut Vec<String>,
    ) -> Result<Component, Error> {
        shared(
            host,
            code,
            (&host.0.engines.quickjs, "quickjs", realm::engine),
            warnings,
        )
    }

    fn stripper(host: &Host, code: &Code<'_>) -> Result<Component, Error> {
        shared(
            host,
            code,
            (&host.0.engines.stripper, "stripper", realm::stripper),
            &mut Vec::new(),
        )
    }
}

type Engine<'a> = (
    &'a Mutex<Option<Component>>,
    &'a str,
    fn() -> Result<Vec<u8>, witling_adapters::Error>,
);

fn shared(
    host: &Host,
    code: &Code<'_>,
    (slot, name, wasm): Engine<'_>,
    warnings: &mut Vec<String>,
) -> Result<Component, Error> {
    // Held while compiling, so that realms that load together wait for one compile.
    let mut slot = slot.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(component) = &*slot {
        return Ok(component.clone());
    }
    let make = |_: &mut _| {
        compile::component(
            host,
            code,
            &wasm().map_err(|error| code.source.error(error))?,
        )
    };
    Ok(slot
        .insert(compile::cached(host, code, &[name], warnings, make)?)
        .clone())
}

impl Script {
    /// Nothing, unless `code` is a realm's source. This blocks.
    pub(crate) fn of(host: &Host, code: &Code<'_>) -> Result<Option<Self>, Error> {
        let Some(realm) = code.realm().filter(|realm| realm.module().is_none()) else {
            return Ok(None);
        };
        let entry =
            (host.0.cache.as_ref()).map(|cache| (cache, cache.key(&[&code.sha256]) + ".script"));
        if let Some(script) = entry
            .as_ref()
            .and_then(|(cache, key)| Self::decode(&cache.get(key)?))
        {
            return Ok(Some(script));
        }
        let script = build(host, code, realm)?;
        // Compiling the engine has already warned of a cache that cannot be written.
        _ = entry.map(|(cache, key)| cache.put(&key, &script.encode()));
        Ok(Some(script))
    }

    /// A line of JSON, and then the program.
    fn encode(&self) -> Vec<u8> {
        let line = serde_json::to_vec(self).expect("it has only strings");
        [&line, &b"\n"[..], &self.program].concat()
    }

    fn decode(bytes: &[u8]) -> Option<Self> {
        let (line, rest) = bytes.split_at(bytes.iter().position(|byte| *byte == b'\n')?);
        Some(Script {
            program: rest[1..].into(),
            ..serde_json::from_slice(line).ok()?
        })
    }
}

fn build(host: &Host, code: &Code<'_>, realm: &Realm) -> Result<Script, Error> {
    let failed = |path: &str, outcome| match outcome {
        Outcome::Error(message) => message,
        Outcome::Crash(crash) if crash.kind == CrashKind::Trap => {
            format!(
                "{path} could not be built, and may be nested too deeply: {}",
                crash.message
            )
        }
        Outcome::Crash(crash) => format!("{path} could not be built: {}", crash.message),
        other => format!("{path} could not be built: {other}"),
    };
    let helper = |component| {
        let linked =
            Linked::helper(&host.0.linker, &component).map_err(|error| code.source.error(error))?;
        compile::Helper::new(host, code, linked)
    };

    let mut files = Vec::new();
    for source in &realm.sources {
        let path = &source.path;
        let stripped = match &source.text {
            Ok(text) if path.ends_with("ts") => {
                let strip = ("witling:internal/stripper", "strip");
                let stripper = helper(Engines::stripper(host, code)?)?;
                stripper.run(TIMEOUT, async |instance| {
                    instance.help(strip, (&**path, &**text)).await
                })
            }
            Ok(text) => Ok((text.clone(), Vec::new())),
            Err(why) => Err(Outcome::Error(why.clone())),
        };
        let code = match stripped {
            // Only a syntax error can wait: a file that takes all the time must not be followed by 999 more.
            Err(outcome @ (Outcome::Crash(_) | Outcome::Refused(_))) => {
                return Err(code.source.error(failed(path, outcome)));
            }
            stripped => stripped.map_err(|outcome| failed(path, outcome)),
        };
        files.push(File {
            path: path.clone(),
            code,
            imports: source.imports.clone(),
        });
    }

    let tools = realm
        .manifest
        .as_ref()
        .map(|manifest| Vec::from_iter(manifest.tools.iter().map(|tool| &*tool.name)));
    let params = (files, realm.name.replace('-', "_"), tools);
    let engine = helper(Engines::quickjs(host, code, &mut Vec::new())?)?;
    let built = engine.run(TIMEOUT, async |instance| {
        instance
            .help(("witling:internal/builder", "build"), params)
            .await
    });
    let entry = &realm.sources[0].path;
    let built: Built = built.map_err(|outcome| {
        code.source
            .error(format!("{:.2000}", failed(entry, outcome)))
    })?;

    if built.tools.is_empty() {
        return Err(code.source.error(format!(
            "no entry of {} has a handler in {entry}",
            super::MANIFEST
        )));
    }
    let names = built
        .tools
        .iter()
        .chain(built.schedules.iter().flat_map(|(name, cron)| [name, cron]));
    if built.tools.len().max(built.schedules.len()) > MAX_LISTED
        || names
            .into_iter()
            .any(|name| name.len() > crate::limits::TOOL_NAME)
    {
        return Err(code.source.error(format!(
            "{entry} has over 10,000 handlers or schedules, or one of over 1024 bytes"
        )));
    }
    let schedules = built
        .schedules
        .into_iter()
        .map(|(name, cron)| Schedule { name, cron });
    Ok(Script {
        program: built.program,
        tools: built.tools,
        schedules: schedules.collect(),
    })
}
