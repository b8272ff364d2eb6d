//! Runs a script, and words its result so that a model can recover.

use std::collections::BTreeSet;

use serde::Deserialize;
use serde_json::json;
use witling_protocol::stack;

use crate::granted::Granted;
use crate::scripts::{self, Transcript};
use crate::witling::tool::types::Content;
use crate::{Answer, Failure, Language, listed, output, quoted, shortened, typescript};

/// What both runners call the script in a stack.
const FILE: &str = "<input>";
const MAX_FRAMES: usize = 5;
const LONG: usize = 16 << 10;

/// A runner's answer.
#[derive(Deserialize)]
struct Ended {
    /// If so, the answer's last block is the value as JSON, which saves escaping that again.
    #[serde(default)]
    has_value: bool,
    error: Option<String>,
    #[serde(default)]
    stack: String,
}

pub fn run(given: &str, language: Option<Language>) -> Result<Answer, Failure> {
    let (source, tag) = unfenced(given.trim_start_matches('\u{feff}'));
    let language = language.or(tag).unwrap_or_default();
    let surroundings = scripts::look();
    let script = match language {
        Language::Python if surroundings.python.is_none() => {
            let why = "Python is not set up here, so write TypeScript; the operator can run `witling setup python`";
            return Err(Failure::Refused(why.into()));
        }
        Language::Python => typescript::Script {
            code: source.clone(),
            ..Default::default()
        },
        Language::TypeScript => typescript::to_function(&source).map_err(|(line, message)| {
            let hint = python_hint(&source, language)
                .map(|hint| format!("\n\n{hint}"))
                .unwrap_or_default();
            Failure::Error(format!(
                "{}{}{hint}",
                shortened(&message, 500),
                at_line(&source, line)
            ))
        })?,
    };

    let (result, transcript) = scripts::run(
        language == Language::Python,
        &json!({"code": script.code}).to_string(),
    );
    let output = output::shown(&transcript, surroundings.payload as usize);
    let mut notes = misspellings(&transcript, language);
    let error = match result {
        Ok(Answer { value, mut content }) => match serde_json::from_str(&value) {
            Ok(Ended {
                error: Some(error),
                stack,
                ..
            }) => shortened(&error, 4000) + &lines_of(&stack, &script.positions, &source),
            Ok(Ended { has_value, .. }) => {
                let json = match content.pop_if(|_| has_value) {
                    Some(Content::Text(json)) => Some(json),
                    _ => None,
                };
                if json.is_none() && (output.is_empty() || script.ends_in_value) {
                    notes.push(match language {
                        Language::TypeScript => {
                            "The script returned nothing. To give a value, end with `return …`."
                                .into()
                        }
                        Language::Python => {
                            "The script gave no value. To give one, end with an expression.".into()
                        }
                    });
                }
                let noted = notes
                    .iter()
                    .fold(output.clone(), |output, note| format!("{output}[{note}]\n"));
                let (json, noted) = (json.as_deref().unwrap_or("null"), quoted(&noted));
                // A server shows only the start of a long result.
                let value = match json.len() {
                    ..=LONG => format!(r#"{{"value":{json},"output":{noted}}}"#),
                    _ => format!(r#"{{"output":{noted},"value":{json}}}"#),
                };
                if value.len() as u64 <= surroundings.payload {
                    return Ok(Answer { value, content });
                }
                "The script ran, but its value is too large; write it to a file, and return less."
                    .into()
            }
            Err(_) => "The script broke what runs it.".into(),
        },
        Err(Failure::Crash(crash)) => format!(
            "The script was stopped: {}",
            shortened(
                crash
                    .message
                    .lines()
                    .next()
                    .unwrap_or_default()
                    .trim_end_matches("wasm trap: wasm `unreachable` instruction executed")
                    .trim_end_matches([' ', ':', ';', ',']),
                500
            )
        ),
        Err(Failure::Error(message)) => shortened(&message, 4000),
        Err(refused) => return Err(refused),
    };
    notes.extend(python_hint(&source, language).map(String::from));
    let libraries = surroundings
        .python
        .filter(|names| !names.is_empty() && error.starts_with("ModuleNotFoundError"));
    notes.extend(libraries.map(|names| {
        format!(
            "Besides the standard library, there are {}.",
            listed(&names, 500)
        )
    }));
    let printed = (!output.is_empty()).then(|| format!("It printed:\n{}", output.trim_end()));
    let parts = [error]
        .into_iter()
        .chain(notes)
        .chain(printed)
        .chain(calls_of(&transcript));
    Err(Failure::Error(Vec::from_iter(parts).join("\n\n")))
}

fn python_hint(source: &str, language: Language) -> Option<&'static str> {
    let is_python = source.lines().any(|line| {
        ["def ", "print(", "from "]
            .iter()
            .any(|start| line.starts_with(start))
    });
    (is_python && language != Language::Python)
        .then_some("For Python, set `language` to \"python\".")
}

/// Takes code out of a Markdown fence, and gives the language that the fence names. Its lines keep
/// their numbers.
fn unfenced(given: &str) -> (String, Option<Language>) {
    // Code that has a fence in one of its strings has some of these before that.
    let after_prose = given
        .find("\n```")
        .filter(|at| !given[..*at].contains(['`', '"', '=', '(']));
    let (before, rest) =
        given.split_at(after_prose.map_or(given.len() - given.trim_start().len(), |at| at + 1));
    let (opening, code) = rest.split_once('\n').unwrap_or((rest, ""));
    let tag = opening.trim_start_matches(['`', '~']);
    let fence = &opening[..opening.len() - tag.len()];
    if fence.len() < 3 {
        return (given.into(), None);
    }
    if code.is_empty() {
        return (tag.trim_end().trim_end_matches(fence).into(), None);
    }
    let code = code.rsplit_once(fence).map_or(code, |(code, _)| code);
    let language = serde_json::from_value(tag.trim().to_lowercase().into()).ok();
    (
        "\n".repeat(before.matches('\n').count() + 1) + code,
        language,
    )
}

fn at_line(source: &str, line: usize) -> String {
    let text = line
        .checked_sub(1)
        .and_then(|index| source.lines().nth(index));
    format!(
        "\n    at line {line}: {}",
        shortened(text.unwrap_or_default().trim(), 200)
    )
}

fn lines_of(stack: &str, positions: &[u32], source: &str) -> String {
    let frames = stack::frames(stack, |file| (file == FILE).then_some(positions));
    let mut lines = Vec::from_iter(
        frames
            .iter()
            .filter_map(|frame| stack::place(frame).split(':').nth(1)?.parse().ok()),
    );
    lines.dedup();
    lines
        .into_iter()
        .take(MAX_FRAMES)
        .map(|line| at_line(source, line))
        .collect()
}

fn calls_of(transcript: &Transcript) -> Option<String> {
    let mut lines = vec!["Its tool calls, in order:".to_owned()];
    if transcript.earlier_calls > 0 {
        lines.push(format!("({} earlier calls)", transcript.earlier_calls));
    }
    for scripts::ToolCall { tool, args, status } in &transcript.calls {
        let status = match &**status {
            "unknown" | "refused" => "refused, and did not run",
            "unfinished" => "did not finish, and may have had its effect",
            "crash" => "error",
            status => status,
        };
        lines.push(format!("{tool} {args}: {status}"));
    }
    (lines.len() > 1).then(|| lines.join("\n"))
}

/// The script may have caught these errors, so the notes come whether or not it failed.
fn misspellings(transcript: &Transcript, language: Language) -> Vec<String> {
    let failed = transcript
        .calls
        .iter()
        .filter(|call| !matches!(&*call.status, "ok" | "unfinished"));
    let failed = BTreeSet::from_iter(failed.map(|call| (&*call.tool, call.status == "unknown")));
    let Some(granted) = failed.first().and_then(|_| Granted::list().ok()) else {
        return Vec::new();
    };
    let note = |(name, is_unknown): (&str, bool)| {
        // A legacy module takes any name, so a mistyped one may have gone to that.
        let (nearest, _) = granted
            .nearest(name)
            .filter(|(_, likeness)| *likeness > if is_unknown { 0.3 } else { 0.75 })?;
        Some(format!(
            "The nearest granted tool to {name} is {}. `search` finds others.",
            granted.spelling(nearest, language)
        ))
    };
    failed.into_iter().filter_map(note).take(3).collect()
}
