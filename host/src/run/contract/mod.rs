//! Holds a realm's calls to its tools' names and schemas.
//!
//! Both the schemas and the values are untrusted, and the validator runs in the host, where no
//! deadline reaches it. So `survey` measures a schema before `schema` compiles it, and `meter`
//! ends a check that looks at a value for too long.

mod meter;
mod schema;
mod survey;

use std::io;

use super::crash::out_of_memory;
use crate::context::CallContext;
use crate::types::{Answer, Crash, CrashKind, Json, Outcome, Tool, spelling};
use crate::util::json::tree_size;
use schema::{Compiler, Schema};
use survey::Unusable;

/// The compiled schemas of all of a realm's tools.
pub(crate) struct Contract(Vec<ToolSchemas>);

pub(super) struct ToolSchemas {
    pub(super) name: String,
    input: Schema,
    output: Option<Schema>,
}

/// Why a realm's schemas could not be compiled.
#[derive(Debug, thiserror::Error)]
pub(crate) enum BadContract {
    #[error("the {side} schema of {tool}: {:.500}", source.to_string())]
    Schema {
        tool: String,
        side: &'static str,
        source: Unusable,
    },
    #[error("no thread could be started to compile the schemas: {0}")]
    Thread(#[source] io::Error),
}

impl Contract {
    /// Compiles the schemas of `tools`. This blocks.
    pub(crate) fn new(tools: &[Tool]) -> Result<Self, BadContract> {
        let compile_all = |compiler: &mut Compiler| {
            tools
                .iter()
                .map(|tool| ToolSchemas::new(compiler, tool))
                .collect::<Result<_, _>>()
        };
        schema::with_compiler(compile_all)
            .map_err(BadContract::Thread)?
            .map(Contract)
    }

    /// Finds `tool`, which may be spelled as the gateway spells it, and checks its arguments.
    /// An error is for the caller.
    pub(super) async fn admit(
        &self,
        tool: &str,
        args: &Json,
        context: &CallContext,
    ) -> Result<&ToolSchemas, String> {
        let exact = self.0.iter().find(|schemas| schemas.name == tool);
        let respelled = || {
            self.0
                .iter()
                .find(|schemas| spelling(&schemas.name) == tool)
        };
        let schemas = exact.or_else(respelled).ok_or_else(|| {
            let names: Vec<_> = self
                .0
                .iter()
                .map(|schemas| &*schemas.name)
                .take(50)
                .collect();
            format!(
                "there is no tool named {tool}; there are {}",
                names.join(", ")
            )
        })?;
        let memory = context.reserve(tree_size(args.as_str()));
        let memory = memory.map_err(|busy| busy.to_string())?;
        let checked = schemas.input.check(args, memory).await;
        checked.map_err(|misfit| format!("args{misfit}"))?;
        Ok(schemas)
    }
}

impl ToolSchemas {
    fn new(compiler: &mut Compiler, tool: &Tool) -> Result<Self, BadContract> {
        let mut compile = |side, schema| {
            let failed = |source| BadContract::Schema {
                tool: tool.name.clone(),
                side,
                source,
            };
            compiler.compile(schema).map_err(failed)
        };
        Ok(ToolSchemas {
            name: tool.name.clone(),
            input: compile("input", &tool.input_schema)?,
            output: tool
                .output_schema
                .as_ref()
                .map(|schema| compile("output", schema))
                .transpose()?,
        })
    }

    /// Checks the tool's answer.
    pub(super) async fn accept(
        &self,
        answer: Answer,
        context: &CallContext,
    ) -> Result<Answer, Outcome> {
        let Some(schema) = &self.output else {
            return Ok(answer);
        };
        let memory = context.reserve(tree_size(answer.value.as_str()));
        let memory = memory.map_err(|busy| out_of_memory(&busy))?;
        if let Err(misfit) = schema.check(&answer.value, memory).await {
            let message = format!("the answer does not fit its schema: value{misfit}");
            return Err(Crash::new(CrashKind::Protocol, message).into());
        }
        Ok(answer)
    }
}
