//! `witling test`. `cases` reads a package's cases, and `compare` judges each result.

mod cases;
mod compare;

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::Args;
use serde_json::json;
use witling::{Grant, Host, Package, Report, Router, Tool};

use crate::args::{self, PackageArgs};
use crate::call::Offers;
use crate::output::{Output, escape};
use crate::replies::Replies;
use crate::{Result, load};
use cases::Case;

const CASES: &str = "witling-tests.json";

#[derive(Args)]
pub(crate) struct TestArgs {
    #[command(flatten)]
    package: PackageArgs,

    /// Read the cases from this file [default: witling-tests.json in the package's folder, or NAME.tests.json beside its file]
    #[arg(long, value_name = "FILE", value_parser = args::path())]
    cases: Option<PathBuf>,

    /// Run only the cases whose names contain this
    #[arg(long, value_name = "TEXT", default_value = "")]
    filter: String,
}

pub(crate) async fn test(args: &TestArgs, output: Output) -> Result {
    let (host, source) = load::host_and_source(&args.package)?;
    let place = PathBuf::from(source.to_string());
    let usual = if place.is_dir() {
        place.join(CASES)
    } else {
        place.with_extension("tests.json")
    };
    let path = args.cases.as_ref().unwrap_or(&usual);
    if source.is_remote() && args.cases.is_none() {
        return Err(
            "a package that is pulled has no cases of its own; name a file with --cases".into(),
        );
    }
    if !path.exists() {
        return Err(format!(
            "there are no cases at {}; write some there, or name a file with --cases",
            path.display()
        )
        .into());
    }
    let named = |(index, case): (usize, Case)| {
        (
            case.name
                .clone()
                .unwrap_or_else(|| format!("{} ({})", case.tool, index + 1)),
            case,
        )
    };
    let cases = cases::read(path)?.into_iter().enumerate().map(named);
    let cases = Vec::from_iter(cases.filter(|(name, _)| name.contains(&args.filter)));
    if cases.is_empty() {
        return Err(format!("no case has {:?} in its name", args.filter).into());
    }
    let package = load::package(&host, source).await?;
    let grant = args
        .package
        .limits
        .apply_to_grant(Grant::new().allow_tools("*").allow_data());
    let dir = Path::new(".").join(path).with_file_name("");

    let (mut rows, mut text, mut failed) = (Vec::new(), String::new(), 0);
    for (name, case) in cases {
        let ran = run(&host, &package, grant.clone(), case, &dir).await;
        let (report, mut differences) =
            ran.map_err(|why| format!("{}: {name}: {why}", path.display()))?;
        let has_passed = differences.is_empty();
        rows.push(json!({"name": name, "passed": has_passed, "differences": differences, "report": report}));
        text += &format!(
            "{} {}\n",
            if has_passed { "ok    " } else { "FAILED" },
            escape(&name)
        );
        if !has_passed {
            failed += 1;
            differences.extend(
                report
                    .logs
                    .iter()
                    .map(|log| format!("[{}] {}", log.level, log.message)),
            );
            text.extend(
                differences
                    .join("\n")
                    .split('\n')
                    .map(|line| format!("  {}\n", escape(line))),
            );
        }
    }
    let passed = rows.len() - failed;
    let value = json!({"status": if failed == 0 { "ok" } else { "error" }, "passed": passed, "failed": failed, "cases": rows});
    output.value(&value, || {
        format!("{text}{passed} passed, {failed} failed\n")
    })?;
    Ok(ExitCode::from(u8::from(failed > 0)))
}

/// Gives the call's report, and how that differs from what was expected. An error is in the case itself.
async fn run(
    host: &Host,
    package: &Package,
    grant: Grant,
    case: Case,
    dir: &Path,
) -> std::result::Result<(Report, Vec<String>), String> {
    // A case that expects a refusal would pass with any misspelt name.
    let tools = package.tools().await.unwrap_or_default();
    let is_meant = |tool: &Tool| tool.name.replace('.', "_") == case.tool.replace('.', "_");
    if !tools.is_empty() && !tools.iter().any(is_meant) {
        return Err(format!("the package has no tool named {}", case.tool));
    }
    let session = host.ephemeral_session();
    for (path, contents) in &case.files {
        session
            .write(path, std::io::Cursor::new(contents.read(dir)?))
            .await
            .map_err(|error| error.to_string())?;
    }
    let responses = case
        .http
        .iter()
        .map(|response| response.canned(dir))
        .collect::<std::result::Result<Vec<_>, _>>()?;
    let grant = case
        .env
        .iter()
        .fold(grant, |grant, (name, value)| grant.env(name, value));
    let gateway = Offers {
        replies: Replies::of(case.gateway),
        router: Router::new(),
        suggests_flags: false,
    };
    let call = package.call(case.tool, case.args.map_or("{}".into(), String::from));
    let report = call
        .grant(grant)
        .session(&session)
        .gateway(gateway)
        .canned_responses(responses)
        .await;
    let differences = compare::differences(&case.expect, &report.outcome, &session, dir).await?;
    Ok((report, differences))
}
