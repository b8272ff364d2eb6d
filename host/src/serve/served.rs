//! One version of a package, as MCP tools.

use std::collections::HashMap;
use std::sync::Arc;

use http::HeaderMap;
use rmcp::model;
use serde_json::json;

use super::names;
use super::schemas::{Input, Output};
use crate::util::json::member;
use crate::util::schema::{Compiler, with_compiler};
use crate::util::unblock;
use crate::{Error, Grant, Json, Package, Router, Tool};

pub(super) struct ServedPackage {
    pub(super) package: Package,
    pub(super) listing: Vec<model::Tool>,
    listed_name: String,
    /// By every name that a tool answers to.
    entries: HashMap<String, Arc<Entry>>,
}

struct Entry {
    tool: String,
    input: Input,
    output: Option<Arc<Output>>,
}

/// A client's request, in the package's terms.
pub(super) struct Invocation {
    pub(super) tool: String,
    pub(super) args: String,
    pub(super) output: Option<Arc<Output>>,
}

impl ServedPackage {
    pub(super) async fn new(package: Package) -> Result<Self, Error> {
        with_tools(package, Self::of).await
    }

    fn of(package: &Package, tools: &[Tool], compiler: &mut Compiler) -> Result<Self, String> {
        let mut listing = Vec::new();
        let mut entries = HashMap::<_, Arc<Entry>>::new();
        for (tool, name) in tools.iter().zip(names::assign(package.name(), tools)) {
            if let Some(other) = entries.get(&name) {
                let (first, second) = (&other.tool, &tool.name);
                return Err(format!(
                    "the tools {first} and {second} would both be named {name}"
                ));
            }
            let described = describe(package, tool, names::portable(&name), compiler);
            let (listed, entry) =
                described.map_err(|error| format!("a schema of {}: {error}", tool.name))?;
            let entry = Arc::new(entry);
            entries.extend([(name, entry.clone()), (listed.name.to_string(), entry)]);
            listing.push(listed);
        }
        let listed_name = names::listed_name(package.name());
        if tools.is_empty() {
            listing.push(catch_all(package, &listed_name));
        }
        Ok(ServedPackage {
            package: package.clone(),
            listing,
            listed_name,
            entries,
        })
    }

    /// The listing, with descriptions that tell of `grant`. The plain ones do if those cannot be had.
    pub(super) async fn listing_under(&self, grant: Grant, router: Router) -> Vec<model::Tool> {
        let mut listing = self.listing.clone();
        let described = self.package.tools_under(grant, router).await;
        for (listed, tool) in listing.iter_mut().zip(described.unwrap_or_default()) {
            listed.description = Some(tool.description.into());
        }
        listing
    }

    /// An error says how the `Mcp-Param-*` headers of a call differ from its arguments.
    pub(super) fn check_headers(
        &self,
        name: &str,
        args: &str,
        headers: &HeaderMap,
    ) -> Result<(), String> {
        let entry = self.entries.get(name);
        entry.map_or(Ok(()), |entry| entry.input.check_headers(headers, args))
    }

    /// None if it has no tool by that name. `args` is the text of an object.
    pub(super) fn find(&self, name: &str, args: &str) -> Option<Result<Invocation, String>> {
        if let Some(entry) = self.entries.get(name) {
            return Some(Ok(Invocation {
                tool: entry.tool.clone(),
                args: entry.input.arguments(args),
                output: entry.output.clone(),
            }));
        }
        let invoke = |tool: &str, args: &str| Invocation {
            tool: tool.into(),
            args: args.into(),
            output: None,
        };
        let tool = names::tool_part(name, &self.listed_name).filter(|_| self.entries.is_empty())?;
        if tool != "call" {
            return Some(Ok(invoke(tool, args)));
        }
        Some(
            match member(args, &["function"]).map(serde_json::from_str::<String>) {
                Some(Ok(tool)) => Ok(invoke(&tool, member(args, &["args"]).unwrap_or("{}"))),
                _ => Err("`function` must be the name of a function, as in namespace.name".into()),
            },
        )
    }
}

/// Runs `work` on the tools of `package`, on a thread where their schemas can be compiled.
pub(super) async fn with_tools<T: Send + 'static>(
    package: Package,
    work: fn(&Package, &[Tool], &mut Compiler) -> Result<T, String>,
) -> Result<T, Error> {
    let tools = package.tools().await?.to_vec();
    unblock(move || {
        let done = with_compiler(|compiler| work(&package, &tools, compiler));
        let done = done.unwrap_or_else(|error| Err(format!("no thread could be started: {error}")));
        done.map_err(|message| Error::package(package.name(), message))
    })
    .await
}

fn describe(
    package: &Package,
    tool: &Tool,
    name: String,
    compiler: &mut Compiler,
) -> Result<(model::Tool, Entry), Error> {
    let (input, input_schema) = Input::new(&tool.input_schema.decode()?, compiler);
    let output = tool.output_schema.as_ref().map(Json::decode).transpose()?;
    let (output, output_schema) = output.map(|schema| Output::new(&schema, compiler)).unzip();
    // Some model APIs refuse an empty description, and others a missing one.
    let description = match tool.description.trim() {
        "" => format!("The tool {} of {}.", tool.name, package.name()),
        _ => tool.description.clone(),
    };
    let mut listed = model::Tool::new(name, description, input_schema);
    listed.output_schema = output_schema.flatten().map(Arc::new);
    // Icons are left out, since a client would fetch them from where the guest says.
    let extra = |key| tool.extra.get(key);
    listed.title = extra("title").and_then(|title| title.decode().ok());
    listed.annotations = extra("annotations").and_then(|hints| hints.decode().ok());
    let entry = Entry {
        tool: tool.name.clone(),
        input,
        output: output.map(Arc::new),
    };
    Ok((listed, entry))
}

/// Stands for the functions of a package that cannot list them.
fn catch_all(package: &Package, listed_name: &str) -> model::Tool {
    let schema = json!({
        "properties": {
            "function": {"type": "string", "description": "Its name, as in namespace.name."},
            // Any value is taken, but clients send a parameter that has no one type as a string.
            "args": {"type": "object", "additionalProperties": true, "description": "Its arguments."},
        },
        "required": ["function"],
    });
    let (_, schema) = Input::new(&schema, &mut Compiler::default());
    let about = package.description().unwrap_or_default();
    let description = format!(
        "Calls a function of {} by its name. {about}",
        package.name()
    );
    model::Tool::new(
        names::portable(&names::qualified(listed_name, "call")),
        description.trim_end().to_owned(),
        schema,
    )
}
