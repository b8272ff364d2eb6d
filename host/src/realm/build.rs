//! Makes a program of a realm's source. The stripper and the compiler are guests, under
//! a call's limits, and what they make goes to the cache.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use wasmtime::component::{ComponentType, Lift, Lower};

use super::engines::Prebuilt;
use super::imports::SourceFile;
use super::{MANIFEST, Realm, Schedule};
use crate::compile::Helper;
use crate::instance::Linked;
use crate::limits::TOOL_NAME;
use crate::source::Code;
use crate::{Crash, CrashKind, Error, Host, Outcome};

const STRIP: (&str, &str) = ("witling:internal/stripper", "strip");
const BUILD: (&str, &str) = ("witling:internal/builder", "build");

const TIMEOUT: Duration = Duration::from_secs(10);
/// Of tools, and of schedules.
const MAX_LISTED: usize = 10_000;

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

impl Script {
    /// Nothing, unless `code` is a realm's source. This blocks.
    pub(crate) fn of(host: &Host, code: &Code<'_>) -> Result<Option<Self>, Error> {
        let Some(realm) = code.source_realm() else {
            return Ok(None);
        };
        let entry =
            host.0.cache.as_ref().map(|cache| (cache, cache.key(&[&code.sha256]) + ".script"));
        if let Some(script) = entry.as_ref().and_then(|(cache, key)| Self::decode(&cache.get(key)?))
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
        Some(Script { program: rest[1..].into(), ..serde_json::from_slice(line).ok()? })
    }
}

fn build(host: &Host, code: &Code<'_>, realm: &Realm) -> Result<Script, Error> {
    let listed = realm.manifest.as_ref().map(|manifest| &manifest.tools);
    let tools = listed.map(|tools| Vec::from_iter(tools.iter().map(|tool| &*tool.name)));
    let params = (strip(host, code, realm)?, realm.name.replace('-', "_"), tools);
    let built = helper(host, code, &host.0.engines.quickjs)?
        .run(TIMEOUT, async |instance| instance.help(BUILD, params).await);

    let entry = &realm.sources[0].path;
    let failed = |outcome| code.source.error(format!("{:.2000}", explain(entry, outcome)));
    let Built { program, tools, schedules } = built.map_err(failed)?;
    if tools.is_empty() {
        return Err(code.source.error(format!("no entry of {MANIFEST} has a handler in {entry}")));
    }
    let names = tools.iter().chain(schedules.iter().flat_map(|(name, cron)| [name, cron]));
    let longest = names.map(String::len).max().unwrap_or(0);
    if tools.len().max(schedules.len()) > MAX_LISTED || longest > TOOL_NAME {
        let limits = "over 10,000 handlers or schedules, or one of over 1024 bytes";
        return Err(code.source.error(format!("{entry} has {limits}")));
    }
    let schedules = schedules.into_iter().map(|(name, cron)| Schedule { name, cron }).collect();
    Ok(Script { program, tools, schedules })
}

/// The realm's files, with JavaScript in place of any TypeScript.
fn strip(host: &Host, code: &Code<'_>, realm: &Realm) -> Result<Vec<File>, Error> {
    let is_typed = |path: &str| path.ends_with("ts");
    let stripper = match realm.sources.iter().any(|source| is_typed(&source.path)) {
        true => Some(helper(host, code, &host.0.engines.stripper)?),
        false => None,
    };
    let file = |SourceFile { path, text, imports }: &SourceFile| {
        let stripped = match (text, stripper.as_ref().filter(|_| is_typed(path))) {
            (Ok(text), Some(stripper)) => stripper
                .run(TIMEOUT, async |instance| instance.help(STRIP, (&**path, &**text)).await),
            (Ok(text), None) => Ok((text.clone(), Vec::new())),
            (Err(why), _) => Err(Outcome::Error(why.clone())),
        };
        let code = match stripped {
            Ok(stripped) => Ok(stripped),
            // Only a syntax error can wait: a file that takes all the time must not be
            // followed by 999 more.
            Err(Outcome::Error(why)) => Err(why),
            Err(outcome) => return Err(code.source.error(explain(path, outcome))),
        };
        Ok(File { path: path.clone(), code, imports: imports.clone() })
    };
    realm.sources.iter().map(file).collect()
}

fn helper(host: &Host, code: &Code<'_>, prebuilt: &Prebuilt) -> Result<Helper, Error> {
    let linked = Linked::helper(&host.0.linker, &prebuilt.component(host, code, &mut Vec::new())?);
    Helper::new(host, code, linked.map_err(|error| code.source.error(error))?)
}

fn explain(path: &str, outcome: Outcome) -> String {
    match outcome {
        Outcome::Error(message) => message,
        Outcome::Crash(Crash { kind: CrashKind::Trap, message, .. }) => {
            format!("{path} could not be built, and may be nested too deeply: {message}")
        }
        Outcome::Crash(Crash { message, .. }) => format!("{path} could not be built: {message}"),
        other => format!("{path} could not be built: {other}"),
    }
}
