//! The command line.

use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, Parser, Subcommand};
use witling::{Abi, Source};

/// Runs untrusted tools for AI agents as WebAssembly components.
#[derive(Parser)]
#[command(
    version,
    after_help = "Exit codes: 0 an answer, 1 the tool's error, 2 refused, 3 a crash."
)]
pub(crate) struct Cli {
    #[command(subcommand)]
    pub(crate) command: Command,

    /// Print one JSON document on stdout, whatever the outcome
    #[arg(long, global = true, display_order = 100)]
    pub(crate) json: bool,
}

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Call a tool once, in a fresh instance
    #[command(after_help = r#"Examples:
  witling call tools.wasm t.echo '{"a":1}'
  witling call orders.wasm orders.total @order.json --with rates.wasm --trace
  witling call orders.wasm orders.total --reply 'rates_get={"EUR":1.08}'"#)]
    Call(CallArgs),
    /// List a package's tools
    Tools(PackageArgs),
    /// Show a package's ABI and imports, and what it would need granted
    Inspect(PackageArgs),
    /// Write a package as a component that other runtimes can run
    Adapt(AdaptArgs),
    /// Print the WIT that packages implement
    Wit,
}

#[derive(Args)]
pub(crate) struct PackageArgs {
    /// A .wasm or .wat file, holding a module or a component
    package: PathBuf,

    /// Use this convention in place of the one that the exports suggest:
    /// reactor, command or command-verb
    #[arg(long)]
    abi: Option<Abi>,
}

impl PackageArgs {
    pub(crate) fn path(&self) -> &PathBuf {
        &self.package
    }

    pub(crate) fn source(&self) -> Source {
        let source = Source::path(&self.package);
        match self.abi {
            Some(abi) => source.abi(abi),
            None => source,
        }
    }
}

#[derive(Args)]
pub(crate) struct CallArgs {
    #[command(flatten)]
    pub(crate) package: PackageArgs,

    /// The tool's name, such as orders.total
    pub(crate) tool: String,

    /// The arguments: JSON, @FILE, or - for stdin
    #[arg(default_value = "{}", allow_negative_numbers = true)]
    pub(crate) args: String,

    /// How long the call may take, from 1 to 300
    #[arg(long, value_name = "SECONDS", default_value = "60", value_parser = timeout)]
    #[arg(allow_negative_numbers = true)]
    pub(crate) timeout: Duration,

    /// Offer this package's tools on the gateway
    #[arg(long, value_name = "PACKAGE")]
    pub(crate) with: Vec<PathBuf>,

    /// Offer a tool on the gateway that always gives this result
    #[arg(long, value_name = "TOOL=JSON")]
    pub(crate) reply: Vec<String>,

    /// Offer the replies in a JSON file: [{"tool", "args", "result" or "error"}]
    #[arg(long, value_name = "FILE")]
    pub(crate) replies: Vec<PathBuf>,

    /// Print each gateway call on stderr
    #[arg(long)]
    pub(crate) trace: bool,
}

#[derive(Args)]
pub(crate) struct AdaptArgs {
    #[command(flatten)]
    pub(crate) package: PackageArgs,

    /// Where to write the component
    #[arg(short, long, value_name = "FILE")]
    pub(crate) output: PathBuf,
}

fn timeout(text: &str) -> Result<Duration, &'static str> {
    let seconds = text.parse().ok();
    let seconds = seconds.filter(|seconds| (1.0..=300.0).contains(seconds));
    let timeout = seconds.map(Duration::from_secs_f64);
    timeout.ok_or("it must be a number of seconds from 1 to 300")
}
