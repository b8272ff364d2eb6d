//! Holds a realm's calls to its tools' names and schemas.

use super::schema::{self, Schema};
use crate::gateway::spelling;
use crate::{Answer, Crash, CrashKind, Json, Outcome, Tool};

pub(crate) struct Contract(Vec<Terms>);

/// One tool's part of it.
pub(crate) struct Terms {
    pub(crate) name: String,
    input: Schema,
    output: Option<Schema>,
}

impl Contract {
    pub(crate) fn new(tools: &[Tool]) -> Result<Self, String> {
        schema::with_compiler(|compiler| {
            let terms = tools.iter().map(|tool| {
                let mut compile = |side, schema| {
                    let compiled = compiler.compile(schema);
                    compiled.map_err(|why| {
                        format!(
                            "{}: the {side} schema of {}: {why:.500}",
                            super::MANIFEST,
                            tool.name
                        )
                    })
                };
                Ok(Terms {
                    name: tool.name.clone(),
                    input: compile("input", &tool.input_schema)?,
                    output: tool
                        .output_schema
                        .as_ref()
                        .map(|schema| compile("output", schema))
                        .transpose()?,
                })
            });
            terms.collect::<Result<_, _>>().map(Contract)
        })
    }

    /// `tool` may be spelled as the gateway spells it.
    pub(crate) async fn admit(&self, tool: &str, args: &Json) -> Result<&Terms, String> {
        let exact = self.0.iter().find(|terms| terms.name == tool);
        let respelled = || self.0.iter().find(|terms| spelling(&terms.name) == tool);
        let terms = exact.or_else(respelled).ok_or_else(|| {
            let names: Vec<_> = self.0.iter().map(|terms| &*terms.name).take(50).collect();
            format!("there is no tool named {tool}; there are {}", names.join(", "))
        })?;
        terms.input.check(args).await.map_err(|misfit| format!("args{misfit}"))?;
        Ok(terms)
    }
}

impl Terms {
    pub(crate) async fn accept(&self, answer: Answer) -> Result<Answer, Outcome> {
        if let Some(schema) = &self.output
            && let Err(misfit) = schema.check(&answer.value).await
        {
            let message = format!("the answer does not fit its schema: value{misfit}");
            return Err(Crash::new(CrashKind::Protocol, message).into());
        }
        Ok(answer)
    }
}
