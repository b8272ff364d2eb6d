//! Runs a command of WASI 0.2 as the one tool `run`, as the bridge does for a core module.

use wasmtime_wasi::p2::pipe::{MemoryInputPipe, MemoryOutputPipe};
use wasmtime_wasi::{I32Exit, WasiCtx};
use witling_protocol::cli;

use super::crash::out_of_memory;
use super::imports::wasi;
use crate::context::CallContext;
use crate::types::{Answer, Crash, Json, Outcome, Reservation, Tool};
use crate::util::json::tree_size;

pub(super) const INTERFACE: &str = "wasi:cli/run@0.2.0";

pub(super) type Ended = (Result<(), ()>,);

/// One run of a command.
pub(super) struct Command {
    stdout: MemoryOutputPipe,
    memory: Reservation,
}

pub(crate) fn tool(name: &str) -> Tool {
    let schema = |text| Json::new(text).expect("it is JSON");
    let mut tool = Tool::new(cli::TOOL, cli::description(name), schema(cli::INPUT_SCHEMA));
    tool.output_schema = Some(schema(cli::OUTPUT_SCHEMA));
    tool
}

impl Command {
    /// Also gives the WASI in which the program `name` finds its arguments and its stdin.
    pub(super) fn new(
        name: &str,
        tool: &str,
        args: &Json,
        context: &CallContext,
    ) -> Result<(Self, WasiCtx), Outcome> {
        let limit = context.limits.payload.bytes();
        let arguments = 2 * tree_size(args.as_str());
        let memory = context.reserve(arguments + 2 * limit);
        let memory = memory.map_err(|busy| Outcome::Refused(busy.to_string()))?;
        let (args, stdin) = cli::parse(tool, args.as_str()).map_err(Outcome::Refused)?;
        // One byte more than the limit shows that there was too much.
        let stdout = MemoryOutputPipe::new(limit + 1);
        let mut wasi = wasi::context(context);
        wasi.arg(name)
            .args(&args)
            .stdin(MemoryInputPipe::new(stdin))
            .stdout(stdout.clone());
        Ok((Command { stdout, memory }, wasi.build()))
    }

    /// `crash` explains an error that is not an exit.
    pub(super) fn finish(
        mut self,
        ended: wasmtime::Result<Ended>,
        context: &CallContext,
        crash: impl FnOnce(wasmtime::Error) -> Crash,
    ) -> Result<Answer, Crash> {
        let (stdout, limit) = (self.stdout.contents(), context.limits.payload);
        limit
            .check("stdout is", stdout.len())
            .map_err(Crash::output)?;
        let code = match ended {
            Ok((result,)) => result.is_err().into(),
            Err(error) => match error.downcast_ref() {
                Some(&I32Exit(code)) => code as u32,
                None => return Err(crash(error)),
            },
        };
        // JSON can need six bytes for one, and the value is copied once.
        self.memory
            .grow(12 * stdout.len())
            .map_err(|busy| out_of_memory(&busy))?;
        let value = cli::answer(&stdout, code);
        limit
            .check("the answer is", value.len())
            .map_err(Crash::output)?;
        Ok(Json::new(value).expect("it is JSON").into())
    }
}
