//! What the macros expand to.

use std::marker::PhantomData;

use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::bindings::exports::witling::tool::{catalog, dispatch};
use crate::bindings::witling::tool::types::{self, Failure, Tool};
use crate::{Answer, Error, arguments};

/// The arguments of a tool that has none.
#[derive(Deserialize, JsonSchema)]
#[schemars(description = "")]
pub struct Nothing {}

/// A value, or an [`Answer`].
pub trait Output {
    type Value: Serialize + JsonSchema;
    fn into_answer(self) -> Answer<Self::Value>;
}

impl<T: Serialize + JsonSchema> Output for T {
    type Value = T;
    fn into_answer(self) -> Answer<T> {
        Answer::new(self)
    }
}

impl<T: Serialize + JsonSchema> Output for Answer<T> {
    type Value = T;
    fn into_answer(self) -> Self {
        self
    }
}

type Run = dyn FnOnce(&str) -> Result<types::Answer, Failure>;

pub struct Entry {
    name: &'static str,
    docs: &'static [&'static str],
    /// Not made until they are asked for, since a call has no use for them.
    schemas: fn() -> (String, String),
    run: Box<Run>,
}

impl Entry {
    pub fn new<I, O, E>(
        name: &'static str,
        docs: &'static [&'static str],
        tool: impl FnOnce(I) -> Result<O, E> + 'static,
    ) -> Self
    where
        I: DeserializeOwned + JsonSchema,
        O: Output,
        E: Into<Error>,
    {
        let run = |args: &str| {
            let unfit = |error| Failure::Refused(format!("the arguments do not fit: {error}"));
            let failed = |error: Error| Failure::Error(error.to_string());
            let output = tool(arguments::parse(args).map_err(unfit)?);
            let Answer { value, content } =
                output.map_err(|error| failed(error.into()))?.into_answer();
            let value = serde_json::to_string(&value).map_err(|error| failed(error.into()))?;
            Ok(types::Answer { value, content })
        };
        let schemas = || {
            let settings = SchemaSettings::draft2020_12;
            (
                schema::<I>(settings()),
                schema::<O::Value>(settings().for_serialize()),
            )
        };
        let run = Box::new(run);
        Entry {
            name,
            docs,
            schemas,
            run,
        }
    }

    fn describe(self) -> Tool {
        let lines = self
            .docs
            .iter()
            .map(|line| line.strip_prefix(' ').unwrap_or(line));
        let (input_schema, output_schema) = (self.schemas)();
        Tool {
            name: self.name.into(),
            description: lines.collect::<Vec<_>>().join("\n"),
            input_schema,
            output_schema: Some(output_schema),
            extra: None,
        }
    }
}

/// With no references, other than for recursion, since some clients follow none.
fn schema<T: JsonSchema>(mut settings: SchemaSettings) -> String {
    (settings.inline_subschemas, settings.meta_schema) = (true, None);
    let mut schema = settings.into_generator().into_root_schema_for::<T>();
    schema.remove("title");
    schema.to_value().to_string()
}

pub trait Package {
    const TOOLS: &[fn() -> Entry];
}

pub struct Exports<P>(PhantomData<P>);

impl<P: Package> dispatch::Guest for Exports<P> {
    fn call(tool: String, args: String) -> Result<types::Answer, Failure> {
        let entries = || P::TOOLS.iter().map(|entry| entry());
        // A legacy caller in a composition may spell the name either way.
        match entries().find(|entry| entry.name == tool.replace('.', "_")) {
            Some(entry) => (entry.run)(&args),
            None => {
                let names: Vec<_> = entries().map(|entry| entry.name).collect();
                let names = names.join(", ");
                Err(Failure::Refused(format!(
                    "there is no tool named {tool}; there are {names}"
                )))
            }
        }
    }
}

impl<P: Package> catalog::Guest for Exports<P> {
    fn tools() -> Result<Vec<Tool>, Failure> {
        Ok(P::TOOLS.iter().map(|entry| entry().describe()).collect())
    }
}
