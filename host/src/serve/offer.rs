//! One version of a package, as MCP tools.

use std::collections::HashMap;
use std::sync::Arc;

use rmcp::model::{self, JsonObject};
use serde_json::{Value, json};

use super::{names, schemas};
use crate::storage::{Hold, Version};
use crate::{Error, Json, Package, Tool};

pub(super) struct Offer {
    pub(super) package: Package,
    /// By their own names, for the gateway.
    pub(super) tools: Arc<[Tool]>,
    pub(super) listing: Vec<model::Tool>,
    /// Its copy in the state directory, if sessions may come to keep it.
    pub(super) stored: Option<(Version, Hold)>,
    prefix: String,
    entries: HashMap<String, Entry>,
}

struct Entry {
    tool: String,
    wraps_input: bool,
    wraps_output: bool,
}

/// A client's request, in the package's terms.
pub(super) struct Invocation {
    pub(super) tool: String,
    pub(super) args: String,
    pub(super) wraps_output: bool,
}

impl Offer {
    pub(super) async fn new(
        package: Package,
        stored: Option<(Version, Hold)>,
    ) -> Result<Self, Error> {
        let tools: Arc<[Tool]> = package.tools().await?.into();
        let own_names: Vec<_> = tools.iter().map(|tool| &*tool.name).collect();
        let (mut listing, mut entries) = (Vec::new(), HashMap::<_, Entry>::new());
        let invalid = |message| Error::Package { package: package.name().into(), message };
        for (tool, name) in tools.iter().zip(names::assign(package.name(), &own_names)) {
            if let Some(other) = entries.get(&name) {
                let (first, second) = (&other.tool, &tool.name);
                return Err(invalid(format!(
                    "the tools {first} and {second} would both be named {name}"
                )));
            }
            let described = describe(tool, &name);
            let (listed, entry) = described
                .map_err(|error| invalid(format!("a schema of {}: {error}", tool.name)))?;
            listing.push(listed);
            entries.insert(name, entry);
        }
        let prefix = names::prefix(package.name());
        if tools.is_empty() {
            listing.push(catch_all(&package, &prefix));
        }
        Ok(Offer { package, tools, listing, stored, prefix, entries })
    }

    /// None if it has no tool by that name.
    pub(super) fn find(&self, name: &str, args: &JsonObject) -> Option<Result<Invocation, String>> {
        let whole = || serde_json::to_string(args).unwrap_or_default();
        let invoke =
            |tool: &str, args, wraps_output| Invocation { tool: tool.into(), args, wraps_output };
        if let Some(entry) = self.entries.get(name) {
            let args = match entry.wraps_input {
                true => args.get(schemas::INPUT).unwrap_or(&Value::Null).to_string(),
                false => whole(),
            };
            return Some(Ok(invoke(&entry.tool, args, entry.wraps_output)));
        }
        let tool = name.strip_prefix(&self.prefix).filter(|_| self.tools.is_empty())?;
        Some(match (tool, args.get("function")) {
            ("call", Some(Value::String(tool))) => {
                Ok(invoke(tool, args.get("args").map_or("{}".into(), Value::to_string), false))
            }
            ("call", _) => {
                Err("`function` must be the name of a function, as in namespace.name".into())
            }
            _ => Ok(invoke(tool, whole(), false)),
        })
    }
}

fn describe(tool: &Tool, name: &str) -> Result<(model::Tool, Entry), Error> {
    let (input, wraps_input) = schemas::input(tool.input_schema.decode()?);
    let output = tool.output_schema.as_ref().map(Json::decode).transpose()?;
    let (output, wraps_output) = output.map(schemas::output).unzip();
    let mut listed = model::Tool::new(name.to_owned(), tool.description.clone(), input);
    listed.output_schema = output.map(Arc::new);
    // Icons are left out, since a client would fetch them from where the guest says.
    listed.title = tool.extra.get("title").and_then(|title| title.decode().ok());
    listed.annotations = tool.extra.get("annotations").and_then(|hints| hints.decode().ok());
    let entry =
        Entry { tool: tool.name.clone(), wraps_input, wraps_output: wraps_output == Some(true) };
    Ok((listed, entry))
}

/// Stands for the functions of a package that cannot list them.
fn catch_all(package: &Package, prefix: &str) -> model::Tool {
    let (schema, _) = schemas::input(json!({
        "properties": {
            "function": {"type": "string", "description": "Its name, as in namespace.name."},
            "args": {"description": "Its arguments, which are usually an object."},
        },
        "required": ["function"],
    }));
    let about = package.description().unwrap_or_default();
    let description = format!("Calls a function of {} by its name. {about}", package.name());
    model::Tool::new(format!("{prefix}call"), description.trim_end().to_owned(), schema)
}
