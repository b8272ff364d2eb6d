//! The jobs that a worker does, and the ways in which one can fail.

use std::path::Path;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use wasmtime::{Engine, OutOfMemory};
use witling_adapters::Adapter;
use witling_protocol::Size;

use crate::load::Source;
use crate::types::Error;

/// The parser holds all of the text's syntax tree, which can be 80 times as large as the text.
const MAX_TEXT_SIZE: Size = Size::mib(4);

/// Work that turns bytes into other bytes.
#[derive(Serialize, Deserialize)]
pub(crate) enum Job {
    /// Turns WebAssembly's text format into binary. Errors name `path`.
    Assemble { path: String },
    /// Validates a module or a component, and makes it a component that exports `witling:tool`.
    Adapt(Adapter),
    /// Turns a component into machine code. With an adapter, the input is adapted first.
    Compile(Option<Adapter>),
}

/// Why a job gave no output. Every load that waited for the job gets a copy.
#[derive(Clone, Debug, Serialize, Deserialize, thiserror::Error)]
pub(crate) enum Failure {
    #[error(transparent)]
    Adapt(#[from] witling_adapters::Error),
    /// The parser of text or the compiler refused the input.
    #[error("{0}")]
    Invalid(String),
    #[error("compiling it takes more memory than there is")]
    OutOfMemory,
    #[error(
        "compiling it takes more than the limit of {} of memory; to allow more, raise \
         --compile-memory-mib, or compile_memory_mib in the configuration",
        Size::new(*.0 as usize)
    )]
    Memory(u64),
    #[error(
        "compiling it takes more than the limit of {} s; to allow more, raise \
         --compile-timeout, or compile_timeout_secs in the configuration",
        .0.as_secs_f64()
    )]
    Timeout(Duration),
    /// The child could not be started, or ended without an answer.
    #[error("the compiler's process failed: {0}")]
    Worker(String),
}

impl Job {
    /// Does the job on this thread. `engine` is called only if the job needs one.
    pub(super) fn run(
        self,
        input: &[u8],
        engine: impl FnOnce() -> wasmtime::Result<Engine>,
    ) -> Result<Vec<u8>, Failure> {
        match self {
            Job::Assemble { path } => assemble(&path, input),
            Job::Adapt(adapter) => Ok(adapter.adapt(input)?.into_owned()),
            Job::Compile(None) => compile(&engine()?, input),
            Job::Compile(Some(adapter)) => compile(&engine()?, &adapter.adapt(input)?),
        }
    }
}

pub(crate) fn assemble(path: &str, input: &[u8]) -> Result<Vec<u8>, Failure> {
    let invalid = |error: &dyn ToString| Failure::Invalid(error.to_string());
    let (text, ..) = encoding_rs::UTF_8.decode(input);
    MAX_TEXT_SIZE
        .check("the text is", text.len())
        .map_err(|error| invalid(&error))?;
    wat::Parser::new()
        .parse_str(Some(Path::new(path)), text)
        .map_err(|error| invalid(&error))
}

/// Each compile has threads of its own. In rayon's global pool, the functions of one slow module
/// would keep every other module waiting.
fn compile(engine: &Engine, component: &[u8]) -> Result<Vec<u8>, Failure> {
    let threads = rayon::ThreadPoolBuilder::new()
        .thread_name(|_| "witling-compile".into())
        .build();
    let threads = threads.map_err(|error| Failure::Worker(error.to_string()))?;
    Ok(threads.install(|| engine.precompile_component(component))?)
}

impl From<wasmtime::Error> for Failure {
    fn from(error: wasmtime::Error) -> Self {
        if error.is::<OutOfMemory>() {
            return Failure::OutOfMemory;
        }
        Failure::Invalid(format!("{error:#}"))
    }
}

impl Failure {
    /// The error for a load of `source` that needed the job.
    pub(crate) fn into_error(self, source: &Source) -> Error {
        match self {
            Failure::Memory(_) | Failure::Timeout(_) => Error::CompileLimit {
                package: source.to_string(),
                message: self.to_string(),
            },
            Failure::Adapt(error) => source.error(error),
            other => source.error(other),
        }
    }
}
