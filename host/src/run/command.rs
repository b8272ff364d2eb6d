//! Runs a command of WASI 0.2 as the one tool `run`, as the bridge does for a core module.

use std::sync::{Arc, Mutex};

use wasmtime_wasi::p2::pipe::MemoryInputPipe;
use wasmtime_wasi::{I32Exit, WasiCtx};
use witling_protocol::cli;

use super::crash::{Stop, out_of_memory};
use super::imports::wasi::{self, Pipe};
use crate::context::CallContext;
use crate::types::{Answer, Crash, Json, Outcome, Reservation, Tool};
use crate::util::json::tree_size;
use crate::util::lock;

pub(super) const INTERFACE: &str = "wasi:cli/run@0.2.0";

pub(super) type Ended = (Result<(), ()>,);

/// One run of a command: its stdout so far, and what counts that and its arguments.
pub(super) struct Command(Arc<Mutex<(Vec<u8>, Reservation)>>);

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
        let memory = context.reserve(2 * tree_size(args.as_str()));
        let memory = memory.map_err(|busy| Outcome::Refused(busy.to_string()))?;
        let (args, stdin) = cli::parse(tool, args.as_str()).map_err(Outcome::Refused)?;
        let command = Command(Arc::new(Mutex::new((Vec::new(), memory))));
        let (shared, limit) = (command.0.clone(), context.limits.payload);
        let stdout = Pipe(Arc::new(move |bytes| {
            let (stdout, memory) = &mut *lock(&shared);
            let fits = limit.check("stdout is", stdout.len() + bytes.len());
            fits.map_err(|error| Stop(Crash::output(error)))?;
            // A buffer that grows may be half empty.
            memory.grow(2 * bytes.len())?;
            stdout.extend(bytes);
            Ok(())
        }));
        let mut wasi = wasi::context(context);
        wasi.arg(name)
            .args(&args)
            .stdin(MemoryInputPipe::new(stdin))
            .stdout(stdout);
        Ok((command, wasi.build()))
    }

    /// `crash` explains an error that is not an exit.
    pub(super) fn finish(
        self,
        ended: wasmtime::Result<Ended>,
        context: &CallContext,
        crash: impl FnOnce(wasmtime::Error) -> Crash,
    ) -> Result<Answer, Crash> {
        let code = match ended {
            Ok((result,)) => result.is_err().into(),
            Err(error) => match error.downcast_ref() {
                Some(&I32Exit(code)) => code as u32,
                None => return Err(crash(error)),
            },
        };
        // JSON can need six bytes for one, and the value is copied once.
        let (stdout, memory) = &mut *lock(&self.0);
        memory
            .grow(12 * stdout.len())
            .map_err(|busy| out_of_memory(&busy))?;
        let value = cli::answer(stdout, code);
        let limit = context.limits.payload;
        limit
            .check("the answer is", value.len())
            .map_err(Crash::output)?;
        Ok(Json::new(value).expect("it is JSON").into())
    }
}
