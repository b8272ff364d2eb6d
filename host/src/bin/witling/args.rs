//! The command line.

use std::path::{Path, PathBuf};

use clap::builder::{PathBufValueParser, PossibleValuesParser, TypedValueParser};
use clap::{Args, Parser, Subcommand};
use witling::{Abi, Config, PackageConfig, Source};

use crate::add::AddArgs;
use crate::check::CheckArgs;
use crate::grants::{GrantArgs, HostArgs};
use crate::limits::LimitArgs;
use crate::new::NewArgs;
use crate::pull::PullArgs;
use crate::push::PushArgs;
use crate::serve::ServeArgs;
use crate::sessions::{SessionCommand, VolumeArgs};
use crate::setup::SetupArgs;
use crate::test::TestArgs;
use crate::update::UpdateArgs;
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
    #[command(after_help = "Examples:
  witling check orders.ts
  witling check --config witling.toml")]
    Check(CheckArgs),
    /// Show a package's ABI and imports, and what it would need granted
    Inspect(PackageArgs),
    /// Write a package as a component that other runtimes can run
    #[command(after_help = "Examples:
  witling adapt tools.wasm -o component.wasm
  witling adapt my-realm --typed -o typed.wasm")]
    Adapt(AdaptArgs),
    /// Start a package in TypeScript, JavaScript, Rust, Python or Go, or a realm
    #[command(after_help = "Examples:
  witling new greeter --lang realm
  witling new orders --lang python")]
    New(NewArgs),
    /// Install an interpreter, unless this binary has it already
    #[command(after_help = "Example:
  witling setup python")]
    Setup(SetupArgs),
    /// Bundle a package as a .tar.gz
    Pack(PackArgs),
    /// Run a package's own cases, with canned replies and no network
    Test(TestArgs),
    /// Publish a package in an OCI registry
    #[command(after_help = "Example:
  witling push weather oci://ghcr.io/acme/weather:1.2")]
    Push(PushArgs),
    /// Show what a package needs, and add it to a configuration file with that granted
    #[command(after_help = "Example:
  witling add oci://ghcr.io/acme/weather:1.2 --public-key cosign.pub")]
    Add(AddArgs),
    /// Move the tags in witling.lock to what they now name
    Update(UpdateArgs),
    /// List, read, write and delete a session's files
    #[command(after_help = "Examples:
  witling volume ls
  witling volume put /volume/tmp/report.csv report.csv --session s1")]
    Volume(VolumeArgs),
    /// List, upgrade and delete sessions, and clear what has expired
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
    /// A .ts, .js, .py, .wasm or .wat file, a bundle (a folder or a .tar.gz), a realm, an oci:// reference, a URL, `files`, `code`, or a name in --config
    #[arg(value_parser = path())]
    package: PathBuf,

    /// Use this convention in place of the one that the module suggests
    #[arg(long, value_parser = PossibleValuesParser::new(ABIS).try_map(|name| name.parse::<Abi>()))]
    abi: Option<Abi>,

    /// Run a module's start-up once, and not in every call; this freezes its random seeds
    #[arg(long)]
    preinit: bool,

    /// Read packages and their grants from this TOML file
    #[arg(long, value_name = "FILE", value_parser = path())]
    config: Option<PathBuf>,

    #[command(flatten)]
    pub(crate) limits: LimitArgs,

    #[command(flatten)]
    pub(crate) pull: PullArgs,
}

impl PackageArgs {
    pub(crate) fn path(&self) -> &PathBuf {
        &self.package
    }

    pub(crate) fn config(&self) -> crate::Result<Config> {
        Ok(self.pull.read_config(self.config.as_ref())?)
    }

    pub(crate) fn source(&self, config: &Config) -> crate::Result<Source> {
        self.source_of(&self.package, config)
    }

    /// The source of `package`, with these options.
    pub(crate) fn source_of(&self, package: &Path, config: &Config) -> crate::Result<Source> {
        let source = self
            .pull
            .apply(source(package, config)?)?
            .limits(self.limits.limits());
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
    match configured(argument, config) {
        Some(package) => Ok(package.source.clone()),
        None => {
            let source = config.govern(unconfigured(argument, config)?)?;
            let file = |source: &Source| Path::new(&source.to_string()).canonicalize().ok();
            let is_same =
                |other: &Source| file(other).is_some_and(|other| Some(other) == file(&source));
            if let Some((name, _)) = config
                .packages()
                .find(|(_, package)| is_same(&package.source))
            {
                output::note(&format!(
                    "witling: {source} has no grant from the configuration; for that, call it {name}"
                ));
            }
            Ok(source)
        }
    }
}

/// The source that an argument stands for by itself.
pub(crate) fn unconfigured(argument: &Path, config: &Config) -> crate::Result<Source> {
    if argument.as_os_str() == "files" {
        return Ok(Source::files());
    }
    if let Some(location) = argument
        .to_str()
        .filter(|text| text.contains("://") && !argument.exists())
    {
        return Ok(Source::remote(location)?);
    }
    if argument.as_os_str() == "code" {
        return Ok(Source::code_unless_at(argument));
    }
    let path = argument.display();
    if let Err(error) = argument.metadata() {
        let names: Vec<_> = config.packages().map(|(name, _)| name).collect();
        let is_upstream = config
            .upstreams()
            .into_iter()
            .any(|upstream| argument == Path::new(upstream.name()));
        return Err(Failure::from(if is_upstream {
            format!(
                "{path} is an upstream, which only packages can call; grant \"{path}__*\" to the package `code`, and use its `search`"
            )
        } else if !names.is_empty() {
            format!(
                "{path} is neither a file nor one of the packages {}",
                names.join(", ")
            )
        } else if argument
            .file_name()
            .is_some_and(|name| name.to_string_lossy().contains(':'))
        {
            format!("{path}: no such file; a package in a registry is written oci://{path}")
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

    /// Let the scripts of `code` import the npm packages and the vendor/ of this folder
    #[arg(long, value_name = "DIR", value_parser = path())]
    pub(crate) libraries: Option<PathBuf>,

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
    /// A folder with witling-package.json or subako-package.json, a realm, or a file of source
    #[arg(value_parser = path())]
    pub(crate) dir: PathBuf,

    /// Where to write the bundle
    #[arg(short, long, value_name = "FILE", value_parser = path())]
    pub(crate) output: PathBuf,
}
