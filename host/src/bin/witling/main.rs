//! The `witling` command, which uses only the library's public API.

mod add;
mod args;
mod call;
mod check;
mod describe;
mod diagnostics;
mod export;
mod grants;
#[path = "../../util/home.rs"]
mod home;
mod input;
mod limits;
mod load;
mod log;
mod new;
mod output;
mod pull;
mod push;
mod replies;
mod serve;
mod sessions;
mod setup;
mod test;
mod trace;
mod update;

use std::process::ExitCode;

use clap::{CommandFactory, Parser};
use tokio::runtime;
use witling::Outcome;

use args::{Cli, Command};
use output::Output;

/// A command that ends without a call having been made.
struct Failure(Box<Outcome>);

type Result<T = ExitCode> = std::result::Result<T, Failure>;

impl From<String> for Failure {
    fn from(message: String) -> Self {
        Failure(Box::new(Outcome::Refused(message)))
    }
}

impl From<&str> for Failure {
    fn from(message: &str) -> Self {
        message.to_owned().into()
    }
}

impl From<witling::Error> for Failure {
    fn from(error: witling::Error) -> Self {
        if let witling::Error::Listing {
            package, outcome, ..
        } = &error
            && let Outcome::Crash(crash) = &**outcome
        {
            let mut crash = crash.clone();
            crash.message = format!("{package}, listing its tools: {}", crash.message);
            return Failure(Box::new(crash.into()));
        }
        error.to_string().into()
    }
}

fn main() -> ExitCode {
    witling::run_compiler_if_asked();
    let cli = match Cli::try_parse() {
        Ok(cli) => cli,
        // A program that asked for a report gets one, even for bad usage.
        Err(error) if error.use_stderr() && std::env::args_os().any(|arg| arg == "--json") => {
            let message = error.to_string();
            let message = message.trim_start_matches("error: ").trim_end();
            return Output::Json.outcome(&Outcome::Refused(message.into()));
        }
        Err(error) => error.exit(),
    };
    let output = if cli.json { Output::Json } else { Output::Text };
    let is_server = matches!(cli.command, Command::Serve(_));
    let mut runtime = if is_server {
        let mut runtime = runtime::Builder::new_multi_thread();
        // A busy guest takes a whole tick each time that it is polled. Tokio would poll 61 of those
        // before it looked at the sockets. With 1, the guests that each look wakes would starve every other task.
        runtime.event_interval(2);
        runtime
    } else {
        diagnostics::to_stderr();
        runtime::Builder::new_current_thread()
    };
    let result = match runtime.enable_all().build() {
        Ok(runtime) => {
            let result = runtime.block_on(run(cli.command, output));
            if is_server {
                // It would wait for a thread that is reading stdin.
                runtime.shutdown_background();
            }
            result
        }
        Err(error) => Err(format!("the runtime could not start: {error}").into()),
    };
    result.unwrap_or_else(|Failure(outcome)| output.outcome(&outcome))
}

async fn run(command: Command, output: Output) -> Result {
    match command {
        Command::Serve(args) => serve::serve(args).await,
        Command::Call(args) => call::call(args, output).await,
        Command::Tools(args) => describe::tools(&args, output).await,
        Command::Check(args) => check::check(&args, output).await,
        Command::Inspect(args) => describe::inspect(&args, output).await,
        Command::Adapt(args) => export::adapt(&args, output).await,
        Command::New(args) => new::new(&args, output),
        Command::Setup(args) => setup::setup(&args, output).await,
        Command::Pack(args) => export::pack(&args, output).await,
        Command::Test(args) => test::test(&args, output).await,
        Command::Push(args) => push::push(&args, output).await,
        Command::Add(args) => add::add(&args, output).await,
        Command::Update(args) => update::update(&args, output).await,
        Command::Volume(args) => sessions::volume(args, output).await,
        Command::Session(command) => sessions::session(command, output).await,
        Command::Wit(args) => export::wit(args.package.as_ref(), output).await,
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "witling", &mut script);
            let script = String::from_utf8_lossy(&script);
            output.value(&script, || script.to_string())
        }
    }
}
