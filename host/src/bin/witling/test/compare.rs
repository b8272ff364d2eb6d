//! Says how a call's result differs from what its case expects.

use std::io::Read;
use std::path::Path;

use serde_json::Value;
use similar::TextDiff;
use witling::{Outcome, Session};

use super::cases::{Expected, Status};
use crate::replies::covers;

/// This is as much of a diff as anyone reads.
const MAX_LINES: usize = 200;

pub(super) async fn differences(
    expected: &Expected,
    outcome: &Outcome,
    session: &Session,
    dir: &Path,
) -> Result<Vec<String>, String> {
    let mut found = Vec::new();
    let status = match expected.status {
        Some(Status::Ok) => "ok",
        None if expected.message.is_none() => "ok",
        Some(Status::Error) | None => "error",
        Some(Status::Refused) => "refused",
        Some(Status::Crash) => "crash",
    };
    if outcome.status() != status {
        found.push(format!(
            "the status is not {status}\n{:.2000}",
            outcome.to_string()
        ));
    } else if let Some(part) = expected
        .message
        .as_ref()
        .filter(|part| !outcome.to_string().contains(*part))
    {
        found.push(format!(
            "the message lacks {part:?}\n{:.2000}",
            outcome.to_string()
        ));
    }
    match (&expected.value, outcome) {
        (Some(wanted), Outcome::Ok(answer)) => {
            let actual: Value = answer.value.decode().map_err(|error| error.to_string())?;
            if !(covers(&actual, wanted) && covers(wanted, &actual)) {
                found.push(format!(
                    "the value differs\n{}",
                    diff(&lines(wanted), &lines(&actual))
                ));
            }
        }
        (Some(_), _) if found.is_empty() => {
            return Err(format!(
                "it expects a value, which the status {status} does not have"
            ));
        }
        _ => {}
    }
    for (path, wanted) in &expected.files {
        let wanted = wanted
            .as_ref()
            .map(|contents| contents.read(dir))
            .transpose()?;
        // A guest may have written far more than could be compared.
        let most = wanted.as_ref().map_or(0, Vec::len) as u64 + (1 << 20);
        let actual = match session.open(path).await {
            Ok(file) => Some(read(file.take(most)).map_err(|error| format!("{path}: {error}"))?),
            Err(witling::Error::Io { cause, .. })
                if cause.kind() == std::io::ErrorKind::NotFound =>
            {
                None
            }
            Err(witling::Error::Session {
                kind: std::io::ErrorKind::NotFound,
                ..
            }) => None,
            Err(error) => return Err(error.to_string()),
        };
        found.extend(match (wanted, actual) {
            (wanted, actual) if wanted == actual => None,
            (None, _) => Some(format!("{path} exists")),
            (_, None) => Some(format!("{path} is missing")),
            (Some(wanted), Some(actual)) => {
                Some(match (str::from_utf8(&wanted), str::from_utf8(&actual)) {
                    (Ok(wanted), Ok(actual)) => format!("{path} differs\n{}", diff(wanted, actual)),
                    _ => format!(
                        "{path} differs from byte {} on",
                        wanted
                            .iter()
                            .zip(&actual)
                            .take_while(|(a, b)| a == b)
                            .count()
                    ),
                })
            }
        });
    }
    Ok(found)
}

fn read(mut file: impl Read) -> std::io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    file.read_to_end(&mut bytes).map(|_| bytes)
}

/// A text is shown as it is, so that its lines can be told apart.
fn lines(value: &Value) -> String {
    match value.as_str() {
        Some(text) if text.contains('\n') => text.into(),
        _ => format!("{value:#}\n"),
    }
}

fn diff(expected: &str, actual: &str) -> String {
    let diff = TextDiff::configure()
        .timeout(std::time::Duration::from_secs(2))
        .diff_lines(expected, actual);
    let text = diff.unified_diff().header("expected", "actual").to_string();
    Vec::from_iter(
        text.split_terminator('\n')
            .take(MAX_LINES)
            .map(|line| format!("{line:.500}")),
    )
    .join("\n")
}
