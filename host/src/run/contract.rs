//! Holds a realm's calls to its tools' names and schemas.

use std::io;

use super::crash::out_of_memory;
use crate::context::CallContext;
use crate::types::{Answer, Crash, CrashKind, Error, Json, Outcome, Tool, spelling};
use crate::util::json::tree_size;
use crate::util::schema::{self, Checker, Compiler, Plain, Side, Unusable};

/// The compiled schemas of all of a realm's tools.
pub(crate) struct Contract(Vec<ToolSchemas>);

pub(super) struct ToolSchemas {
    pub(super) name: String,
    input: Schema,
    output: Option<Schema>,
}

struct Schema {
    checker: Checker,
    plain: Plain,
}

/// Why a value was not let through.
enum Stopped {
    Busy(Error),
    Misfit(String),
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
    /// It also gives the arguments if it tidied them. An error is for the caller.
    pub(super) async fn admit(
        &self,
        tool: &str,
        args: &Json,
        context: &CallContext,
    ) -> Result<(&ToolSchemas, Option<Json>), String> {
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
        match schemas.input.pass(args, context).await {
            Ok(tidied) => Ok((schemas, tidied)),
            Err(Stopped::Busy(busy)) => Err(busy.to_string()),
            Err(Stopped::Misfit(misfit)) => Err(format!("args{misfit}")),
        }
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
            Schema::new(compiler, schema).map_err(failed)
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
        mut answer: Answer,
        context: &CallContext,
    ) -> Result<Answer, Outcome> {
        let Some(schema) = &self.output else {
            return Ok(answer);
        };
        match schema.pass(&answer.value, context).await {
            Ok(tidied) => answer.value = tidied.unwrap_or(answer.value),
            Err(Stopped::Busy(busy)) => return Err(out_of_memory(&busy).into()),
            Err(Stopped::Misfit(misfit)) => {
                let message = format!("the answer does not fit its schema: value{misfit}");
                return Err(Crash::new(CrashKind::Protocol, message).into());
            }
        }
        Ok(answer)
    }
}

impl Schema {
    fn new(compiler: &mut Compiler, schema: &Json) -> Result<Self, Unusable> {
        let schema = serde_json::from_str(schema.as_str())?;
        let mut checker = compiler.compile(&schema)?;
        let plain = compiler.plain(&schema, Side::Input);
        if let Some(root) = plain.root.as_object().filter(|_| plain.had_nullable) {
            let translated = plain.with_definitions(root.clone()).into();
            checker = compiler.compile(&translated).unwrap_or(checker);
        }
        Ok(Schema { checker, plain })
    }

    /// Tidies `value` and checks it. If tidying changed it, this gives what it became.
    async fn pass(&self, value: &Json, context: &CallContext) -> Result<Option<Json>, Stopped> {
        let memory = context.reserve(tree_size(value.as_str()) + value.as_str().len());
        let mut memory = memory.map_err(Stopped::Busy)?;
        let tidied = self.plain.tidy(value.as_str());
        let tidied = tidied.and_then(|text| Json::check(text).ok());
        let value = tidied.as_ref().unwrap_or(value).as_str();
        let checked = self
            .checker
            .check(value, move |bytes| memory.grow(bytes).is_ok());
        checked.await.map_err(Stopped::Misfit)?;
        Ok(tidied)
    }
}
