//! `witling add`.

use std::fmt::Write as _;
use std::fs;
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use clap::Args;
use serde_json::json;
use toml_edit::{Array, DocumentMut, Item, Table, value};
use witling::{Config, Needs, Package};

use crate::describe::declared;
use crate::output::{self, Output};
use crate::pull::PullArgs;
use crate::{Result, args, load};

#[derive(Args)]
pub(crate) struct AddArgs {
    /// An oci:// reference, a URL, a file, a folder, `files` or `code`
    #[arg(value_parser = args::path())]
    source: PathBuf,

    /// The file to add it to, which is created if it is missing
    #[arg(long, value_name = "FILE", default_value = "witling.toml", value_parser = args::path())]
    config: PathBuf,

    /// Give the package this name, in place of its own
    #[arg(long)]
    name: Option<String>,

    /// Grant what it needs without asking
    #[arg(long, short)]
    yes: bool,

    #[command(flatten)]
    pull: PullArgs,
}

pub(crate) async fn add(args: &AddArgs, output: Output) -> Result {
    let path = args.config.display();
    let config = args
        .pull
        .read_config(Some(&args.config).filter(|path| path.exists()))?;
    if args
        .source
        .to_str()
        .is_some_and(|text| text.contains("://") && text.contains('?'))
    {
        return Err(format!(
            "the URL has a query, which may hold a secret; write this package in {path} yourself"
        )
        .into());
    }
    let source = args
        .pull
        .apply(args::unconfigured(&args.source, &Config::default())?)?;
    // Other packages may have the same tag, and only `witling update` moves them.
    let source = config.govern(source.latest())?;
    let host = load::host(args.pull.apply_to_host(config.configure(load::builder())))?;
    let package = load::package(&host, source.clone()).await?;
    let name = args.name.as_deref().unwrap_or(package.name());
    if config.package(name).is_some() {
        return Err(format!("{path} has a package named {name} already; give another --name, or run `witling update`").into());
    }
    describe(&package).await?;
    if !args.yes && !is_wanted(&format!("Add it to {path}, and grant that?")) {
        return Err("nothing was added; to add it without being asked, give --yes".into());
    }

    let is_local = !source.is_remote() && args.source.exists();
    let location = if is_local {
        relative(&args.source, &args.config)?
    } else {
        source.to_string()
    };
    let (table, left) = table(
        args,
        location,
        &config,
        package.needs().unwrap_or(&Needs::default()),
    )?;
    edit(&args.config, name, table, &left).map_err(|error| format!("{path}: {error}"))?;
    Config::load(&args.config)?.lock(&[(name, &package)])?;
    for line in &left {
        output::note(&format!(
            "witling: this is left for you to complete in {path}: {line}"
        ));
    }
    let value = json!({"status": "ok", "name": name, "digest": package.digest(), "needs": package.needs(), "left": left});
    output.value(&value, || {
        format!("added {} to {path}\n", output::escape(name))
    })
}

async fn describe(package: &Package) -> Result<()> {
    output::note(&format!("{} ({})", package.name(), package.digest()));
    let tools = Vec::from_iter(package.tools().await?.iter().map(|tool| &*tool.name));
    output::note(&format!(
        "  has the tools: {}",
        if tools.is_empty() {
            "none that it lists".into()
        } else {
            tools.join(", ")
        }
    ));
    match package.needs().map(declared) {
        None => output::note("  declares no needs, and will be granted nothing"),
        Some(needs) if needs.is_empty() => output::note("  needs nothing"),
        Some(needs) => needs
            .iter()
            .for_each(|need| output::note(&format!("  needs {need}"))),
    }
    Ok(())
}

fn is_wanted(question: &str) -> bool {
    _ = write!(io::stderr(), "{} [y/N] ", output::escape(question));
    let answer = io::stdin()
        .lines()
        .next()
        .and_then(io::Result::ok)
        .unwrap_or_default();
    matches!(&*answer.trim().to_lowercase(), "y" | "yes")
}

/// `path` as the configuration file must have it.
fn relative(path: &Path, config: &Path) -> Result<String> {
    let absolute = |path| std::path::absolute(path).map_err(|error| error.to_string());
    let (path, dir) = (absolute(path)?, absolute(config)?.with_file_name(""));
    // The dot keeps a file from being taken for a built-in package.
    let path = path
        .strip_prefix(dir)
        .map_or(path.clone(), |inside| Path::new(".").join(inside));
    Ok(path.to_str().ok_or("the path is not UTF-8")?.into())
}

/// Gives the package's table, and the lines that only the operator can complete.
fn table(
    args: &AddArgs,
    location: String,
    config: &Config,
    needs: &Needs,
) -> Result<(Table, Vec<String>)> {
    let mut table = Table::new();
    table["source"] = value(location);
    if let Some(digest) = &args.pull.digest {
        table["digest"] = value(digest);
    }
    if let Some(key) = &args.pull.public_key {
        table["public_key"] = value(relative(key, &args.config)?);
    }
    let (known, unknown): (Vec<_>, Vec<_>) = needs
        .gateway
        .iter()
        .partition(|pattern| config.can_grant(pattern));
    for (key, items) in [
        ("allow_hosts", needs.hosts.iter().collect()),
        ("gateway", known),
    ] {
        if !items.is_empty() {
            table[key] = value(Array::from_iter(items));
        }
    }
    if needs.data {
        table["data"] = value(true);
    }
    // Choosing the variable for a secret would let a package's name or origin choose the secret.
    let credential = |origin| {
        format!(
            r#"{{ origin = {}, headers = {{ authorization = "Bearer ${{YOUR_VARIABLE}}" }} }}"#,
            json!(origin)
        )
    };
    let credentials = Vec::from_iter(needs.credentials.iter().map(credential));
    let left = [
        (!credentials.is_empty()).then(|| format!("credentials = [{}]", credentials.join(", "))),
        (!unknown.is_empty()).then(|| {
            format!(
                "add {} to gateway, once this file has those packages",
                json!(unknown)
            )
        }),
    ];
    Ok((
        table,
        left.into_iter()
            .flatten()
            .map(|line| output::escape(&line))
            .collect(),
    ))
}

/// Replaces the file, if it is still valid with the table in it. `left` become comments.
fn edit(
    path: &Path,
    name: &str,
    mut table: Table,
    left: &[String],
) -> std::result::Result<(), Box<dyn std::error::Error>> {
    let path = path.canonicalize().or_else(|_| std::path::absolute(path))?;
    fs::create_dir_all(path.with_file_name(""))?;
    let before = if path.exists() {
        fs::read(&path)?
    } else {
        Vec::new()
    };
    let text = encoding_rs::UTF_8.decode(&before).0;
    let mut document: DocumentMut = text.parse()?;
    let comments = String::from_iter(left.iter().map(|line| format!("# {line}\n")));
    let mut after = String::new();
    match document.get_mut("packages") {
        Some(Item::Value(packages)) => {
            packages
                .as_inline_table_mut()
                .ok_or("`packages` is not a table")?
                .insert(name, table.into_inline_table().into());
            write!(after, "{document}{comments}")?;
        }
        // Appending leaves every byte that was there, and keeps the last comments with what they follow.
        _ => {
            table.decor_mut().clear();
            let gap = ["", "\n", "\n\n"][if text.is_empty() {
                0
            } else if text.ends_with('\n') {
                1
            } else {
                2
            }];
            write!(
                after,
                "{text}{gap}[packages.{}]\n{table}{comments}",
                toml_edit::Key::new(name)
            )?;
        }
    }
    if text.contains("\r\n") {
        after = after.replace("\r\n", "\n").replace('\n', "\r\n");
    }
    let permissions =
        fs::metadata(&path).map_or(PermissionsExt::from_mode(0o644), |file| file.permissions());
    let mut file = tempfile::Builder::new()
        .permissions(permissions)
        .tempfile_in(path.with_file_name(""))?;
    file.write_all(after.as_bytes())?;
    Config::load(file.path())?;
    file.as_file().sync_all()?;
    file.persist(path)?;
    Ok(())
}
