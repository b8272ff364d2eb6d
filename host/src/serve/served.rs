//! One version of a package, as MCP tools.

use std::collections::HashMap;
use std::sync::Arc;

use rmcp::model::{self};
use serde_json::json;

use super::{names, schemas};
use crate::util::json::member;
use crate::{Error, Json, Package, Tool};

pub(super) struct ServedPackage {
    pub(super) package: Package,
    pub(super) listing: Vec<model::Tool>,
    listed_name: String,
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

impl ServedPackage {
    pub(super) async fn new(package: Package) -> Result<Self, Error> {
        let tools = package.tools().await?;
        let own_names: Vec<_> = tools.iter().map(|tool| &*tool.name).collect();
        let mut listing = Vec::new();
        let mut entries = HashMap::<_, Entry>::new();
        let invalid = |message| Error::package(package.name(), message);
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
        let listed_name = names::listed_name(package.name());
        if tools.is_empty() {
            listing.push(catch_all(&package, &listed_name));
        }
        Ok(ServedPackage {
            package,
            listing,
            listed_name,
            entries,
        })
    }

    /// None if it has no tool by that name. `args` is the text of an object.
    pub(super) fn find(&self, name: &str, args: &str) -> Option<Result<Invocation, String>> {
        let invoke = |tool: &str, args: &str, wraps_output| Invocation {
            tool: tool.into(),
            args: args.into(),
            wraps_output,
        };
        if let Some(entry) = self.entries.get(name) {
            let args = if entry.wraps_input {
                member(args, &[schemas::INPUT]).unwrap_or("null")
            } else {
                args
            };
            return Some(Ok(invoke(&entry.tool, args, entry.wraps_output)));
        }
        let tool = names::tool_part(name, &self.listed_name).filter(|_| self.entries.is_empty())?;
        if tool != "call" {
            return Some(Ok(invoke(tool, args, false)));
        }
        Some(
            match member(args, &["function"]).map(serde_json::from_str::<String>) {
                Some(Ok(tool)) => Ok(invoke(
                    &tool,
                    member(args, &["args"]).unwrap_or("{}"),
                    false,
                )),
                _ => Err("`function` must be the name of a function, as in namespace.name".into()),
            },
        )
    }
}

fn describe(tool: &Tool, name: &str) -> Result<(model::Tool, Entry), Error> {
    let (input, wraps_input) = schemas::input(tool.input_schema.decode()?);
    let output = tool.output_schema.as_ref().map(Json::decode).transpose()?;
    let (output, wraps_output) = output.map(schemas::output).unzip();
    let mut listed = model::Tool::new(name.to_owned(), tool.description.clone(), input);
    listed.output_schema = output.map(Arc::new);
    // Icons are left out, since a client would fetch them from where the guest says.
    listed.title = tool
        .extra
        .get("title")
        .and_then(|title| title.decode().ok());
    listed.annotations = tool
        .extra
        .get("annotations")
        .and_then(|hints| hints.decode().ok());
    let entry = Entry {
        tool: tool.name.clone(),
        wraps_input,
        wraps_output: wraps_output == Some(true),
    };
    Ok((listed, entry))
}

/// Stands for the functions of a package that cannot list them.
fn catch_all(package: &Package, listed_name: &str) -> model::Tool {
    let (schema, _) = schemas::input(json!({
        "properties": {
            "function": {"type": "string", "description": "Its name, as in namespace.name."},
            "args": {"description": "Its arguments, which are usually an object."},
        },
        "required": ["function"],
    }));
    let about = package.description().unwrap_or_default();
    let description = format!(
        "Calls a function of {} by its name. {about}",
        package.name()
    );
    model::Tool::new(
        names::qualified(listed_name, "call"),
        description.trim_end().to_owned(),
        schema,
    )
}
