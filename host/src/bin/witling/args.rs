//! The command line.

use std::path::{Path, PathBuf};

use clap::builder::{PathBufValueParser, PossibleValuesParser, TypedValueParser};
use clap::{Args, Parser, Subcommand};
use witling::{Abi, Config, PackageConfig, Source};

use crate::grants::{GrantArgs, HostArgs};
use crate::limits::LimitArgs;
use crate::new::NewArgs;
use crate::serve::ServeArgs;
use crate::sessions::{SessionCommand, VolumeArgs};
use crate::{Failure, home, output};

const ABIS: [&str; 5] = ["reactor", "command", "command-verb", "subako", "cli"];

/// Runs untrusted tools for AI agents as WebAssembly components.
#[derive(Parser)]
#[command(
    version,
    after_help = "Examples:
  witling new greeter --lang realm
  witling call greeter greeter.greet '{\"name\":\"Ada\"}'
  witling serve greeter files

Exit codes: 0 an answer, 1 the tool's error, 2 refused, 3 a crash."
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
    /// Serve packages to MCP clients, on stdio or over HTTP
    #[command(after_help = "Examples:
  witling serve orders.tar.gz files
  witling serve --config witling.toml --http 127.0.0.1:8080")]
    Serve(ServeArgs),
    /// List a package's tools
    Tools(PackageArgs),
    /// Check a package as an upload would: it must load, and list its tools with valid schemas
    Check(PackageArgs),
    /// Show a package's ABI and imports, and what it would need granted
    Inspect(PackageArgs),
    /// Write a package as a component that other runtimes can run
    #[command(after_help = "Examples:
  witling adapt tools.wasm -o component.wasm
  witling adapt my-realm --typed -o typed.wasm")]
    Adapt(AdaptArgs),
    /// Start a package in Rust, Python, JavaScript or Go, or a realm that needs no build
    #[command(after_help = "Examples:
  witling new greeter --lang realm
  witling new orders --lang python")]
    New(NewArgs),
    /// Bundle a package's folder as a .tar.gz
    Pack(PackArgs),
    /// List, read, write and delete a session's files
    #[command(after_help = "Examples:
  witling volume ls
  witling volume put /volume/tmp/report.csv report.csv --session s1")]
    Volume(VolumeArgs),
    /// List and delete sessions, and clear what has expired
    #[command(subcommand)]
    Session(SessionCommand),
    /// Print the WIT that packages implement, or the typed WIT of one package
    #[command(after_help = "Examples:
  witling wit > tool.wit
  witling wit my-realm > my-realm.wit")]
    Wit(WitArgs),
    /// Print a script that completes this command's arguments
    #[command(after_help = "Example:
  source <(witling completions bash)")]
    Completions { shell: clap_complete::Shell },
}

#[derive(Args)]
#[command(mut_arg("package", |package| package.required(false)))]
pub(crate) struct WitArgs {
    #[command(flatten)]
    pub(crate) package: Option<PackageArgs>,
}

// clap leaves the group of a struct with a flattened field empty, and `WitArgs` relies on it.
#[derive(Args)]
#[group(args = ["package", "abi", "preinit", "config"])]
pub(crate) struct PackageArgs {
    /// A .wasm or .wat file, a bundle (a folder or a .tar.gz), a realm's folder, `files`, or a name in --config
    #[arg(value_parser = path())]
    package: PathBuf,

    /// Use this convention in place of the one that the module suggests
    #[arg(long, value_parser = PossibleValuesParser::new(ABIS).try_map(|name| name.parse::<Abi>()))]
    abi: Option<Abi>,

    /// Run a reactor's start-up once, and not in every call; this freezes its random seeds
    #[arg(long)]
    preinit: bool,

    /// Read packages and their grants from this TOML file
    #[arg(long, value_name = "FILE", value_parser = path())]
    config: Option<PathBuf>,

    #[command(flatten)]
    pub(crate) limits: LimitArgs,
}

impl PackageArgs {
    pub(crate) fn path(&self) -> &PathBuf {
        &self.package
    }

    pub(crate) fn config(&self) -> crate::Result<Config> {
        Ok(self
            .config
            .as_ref()
            .map(Config::load)
            .transpose()?
            .unwrap_or_default())
    }

    pub(crate) fn source(&self, config: &Config) -> crate::Result<Source> {
        let source = source(&self.package, config)?.limits(self.limits.limits());
        let source = if self.preinit {
            source.preinit(true)
        } else {
            source
        };
        Ok(match self.abi {
            Some(abi) => source.abi(abi),
            None => source,
        })
    }
}

/// Parses a path, which may start with `~`.
pub(crate) fn path() -> impl TypedValueParser<Value = PathBuf> {
    PathBufValueParser::new().try_map(expanded)
}

pub(crate) fn expanded(path: impl AsRef<Path>) -> Result<PathBuf, String> {
    home::expand_home(Path::new(""), path.as_ref())
}

/// The package of `config` that an argument names, if it does.
pub(crate) fn configured<'a>(argument: &Path, config: &'a Config) -> Option<&'a PackageConfig> {
    config.package(argument.to_str()?)
}

pub(crate) fn source(argument: &Path, config: &Config) -> crate::Result<Source> {
    if let Some(package) = configured(argument, config) {
        return Ok(package.source.clone());
    }
    if argument.as_os_str() == "files" {
        return Ok(Source::files());
    }
    let path = argument.display();
    if let Err(error) = argument.metadata() {
        let names: Vec<_> = config.packages().map(|(name, _)| name).collect();
        return Err(Failure::from(if !names.is_empty() {
            format!(
                "{path} is neither a file nor one of the packages {}",
                names.join(", ")
            )
        } else if Path::new("witling.toml").exists() {
            format!("{path}: no such file; for a name in witling.toml, add --config witling.toml")
        } else {
            format!("{path}: {error}")
        }));
    }
    if argument
        .extension()
        .is_some_and(|extension| extension == "toml")
    {
        return Err(format!("{path} is not a package; write --config {path}").into());
    }
    if argument.ends_with("module.wasm") && argument.with_file_name("subako-package.json").exists()
    {
        output::note(&format!(
            "witling: {path} is part of a bundle; to run that, name its folder"
        ));
    }
    Ok(Source::path(argument))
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

    /// Use this session's files
    #[arg(long, value_name = "NAME", default_value = "default")]
    pub(crate) session: String,

    /// Use an empty volume that is deleted afterwards
    #[arg(long, conflicts_with = "session")]
    pub(crate) ephemeral: bool,

    /// Offer this package's tools on the gateway
    #[arg(long, value_name = "PACKAGE", value_parser = path())]
    pub(crate) with: Vec<PathBuf>,

    /// Offer a tool on the gateway that always gives this result
    #[arg(long, value_name = "TOOL=JSON")]
    pub(crate) reply: Vec<String>,

    /// Offer the replies in a JSON file: [{"tool", "args", "result" or "error"}]
    #[arg(long, value_name = "FILE", value_parser = path())]
    pub(crate) replies: Vec<PathBuf>,

    /// Print each gateway call and HTTP request on stderr
    #[arg(long)]
    pub(crate) trace: bool,

    #[command(flatten)]
    pub(crate) grants: GrantArgs,

    #[command(flatten)]
    pub(crate) host: HostArgs,
}

#[derive(Args)]
pub(crate) struct AdaptArgs {
    #[command(flatten)]
    pub(crate) package: PackageArgs,

    /// Also export a WIT function for each tool, with types made from its schemas
    #[arg(long)]
    pub(crate) typed: bool,

    /// Where to write the component
    #[arg(short, long, value_name = "FILE", value_parser = path())]
    pub(crate) output: PathBuf,
}

#[derive(Args)]
pub(crate) struct PackArgs {
    /// A folder with subako-package.json, module.wasm and perhaps assets/
    #[arg(value_parser = path())]
    pub(crate) dir: PathBuf,

    /// Where to write the bundle
    #[arg(short, long, value_name = "FILE", value_parser = path())]
    pub(crate) output: PathBuf,
}
