//! `dist/manifest.json`.

use std::collections::HashSet;

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::json;

use crate::types::{Json, Limits, Schedule, Tool};

pub(crate) struct Manifest {
    pub(crate) tools: Vec<Tool>,
    pub(crate) schedules: Vec<Schedule>,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum BadManifest {
    #[error(transparent)]
    Json(#[from] serde_json::Error),
    #[error("`version` is {0}, and only 1 is known")]
    Version(u64),
    #[error("{0:.100} needs a namespace and a name, of {limit} bytes at most", limit = Limits::TOOL_NAME_BYTES)]
    Name(String),
    #[error("{0}: the keys are spelled inputSchema and outputSchema")]
    Misspelled(String),
    #[error("two entries are named {0}")]
    Duplicate(String),
}

#[derive(Deserialize)]
#[serde(expecting = "an object with `version` and `entries`")]
struct Document {
    version: u64,
    entries: Vec<Entry>,
}

/// Other members, such as `onType`, are for other hosts.
#[derive(Deserialize)]
#[serde(
    rename_all = "camelCase",
    expecting = "an object with `namespace` and `name`"
)]
struct Entry {
    namespace: String,
    name: String,
    description: Option<String>,
    input_schema: Option<Json>,
    output_schema: Option<Json>,
    schedule: Option<Json>,
    /// To ignore this slip would be to check nothing.
    #[serde(rename = "input_schema", alias = "output_schema")]
    misspelled: Option<IgnoredAny>,
}

/// The schema of a tool that has none of its own.
pub(crate) fn any_object() -> Json {
    json!({"type": "object"}).into()
}

pub(super) fn parse(text: &str) -> Result<Manifest, BadManifest> {
    let Document { version, entries } = serde_json::from_str(text)?;
    if version != 1 {
        return Err(BadManifest::Version(version));
    }
    let mut tools = Vec::new();
    let mut schedules = Vec::new();
    let mut names = HashSet::new();
    for entry in entries {
        let name = format!("{}.{}", entry.namespace, entry.name);
        if entry.namespace.is_empty()
            || entry.name.is_empty()
            || name.len() > Limits::TOOL_NAME_BYTES
        {
            return Err(BadManifest::Name(name));
        }
        if entry.misspelled.is_some() {
            return Err(BadManifest::Misspelled(name));
        }
        if !names.insert(name.clone()) {
            return Err(BadManifest::Duplicate(name));
        }
        let cron = entry
            .schedule
            .map(|cron| cron.decode().unwrap_or_else(|_| cron.into()));
        schedules.extend(cron.map(|cron| Schedule {
            name: name.clone(),
            cron,
        }));
        let input = entry.input_schema.map_or_else(any_object, on_one_line);
        let mut tool = Tool::new(name, entry.description.unwrap_or_default(), input);
        tool.output_schema = entry.output_schema.map(on_one_line);
        tools.push(tool);
    }
    Ok(Manifest { tools, schedules })
}

/// Reports are a line each. JSON has no line break within a string.
fn on_one_line(json: Json) -> Json {
    Json::check(json.as_str().lines().map(str::trim_ascii).collect()).unwrap_or(json)
}
