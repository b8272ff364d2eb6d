//! `dist/manifest.json`.

use std::collections::HashSet;

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::json;

use super::Schedule;
use crate::{Json, Tool, limits};

pub(crate) struct Manifest {
    pub(super) tools: Vec<Tool>,
    pub(super) schedules: Vec<Schedule>,
}

#[derive(Deserialize)]
#[serde(expecting = "an object with `version` and `entries`")]
struct Document {
    version: u64,
    entries: Vec<Entry>,
}

/// Other members, such as `onType`, are for other hosts.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase", expecting = "an object with `namespace` and `name`")]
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

pub(super) fn any_object() -> Json {
    json!({"type": "object"}).into()
}

pub(super) fn parse(text: &str) -> Result<Manifest, String> {
    let Document { version, entries } =
        serde_json::from_str(text).map_err(|error| error.to_string())?;
    if version != 1 {
        return Err(format!("`version` is {version}, and only 1 is known"));
    }
    let (mut tools, mut schedules, mut names) = (Vec::new(), Vec::new(), HashSet::new());
    for entry in entries {
        let name = format!("{}.{}", entry.namespace, entry.name);
        if entry.namespace.is_empty() || entry.name.is_empty() || name.len() > limits::TOOL_NAME {
            return Err(format!("{name:.100} needs a namespace and a name, of 1024 bytes at most"));
        }
        if entry.misspelled.is_some() {
            return Err(format!("{name}: the keys are spelled inputSchema and outputSchema"));
        }
        if !names.insert(name.clone()) {
            return Err(format!("two entries are named {name}"));
        }
        let cron = entry.schedule.map(|cron| cron.decode().unwrap_or_else(|_| cron.into()));
        schedules.extend(cron.map(|cron| Schedule { name: name.clone(), cron }));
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
