//! Prints results: the value on stdout, and all else on stderr.

use std::io::{self, Write};
use std::process::ExitCode;

use serde::Serialize;
use witling::{Content, Image, Outcome, Report};

use crate::Result;

#[derive(Clone, Copy)]
pub(crate) enum Output {
    Text,
    Json,
}

impl Output {
    /// Prints what a command has to show, in one form or the other.
    pub(crate) fn value<T>(self, json: &T, text: impl FnOnce() -> String) -> Result
    where
        T: Serialize + ?Sized,
    {
        match self {
            Output::Text => print(&text()),
            Output::Json => print_json(json),
        }?;
        Ok(ExitCode::SUCCESS)
    }

    /// Prints the end of a command that made no call.
    pub(crate) fn outcome(self, outcome: &Outcome) -> ExitCode {
        self.finish(outcome, None)
    }

    pub(crate) fn report(self, report: &Report) -> ExitCode {
        self.finish(&report.outcome, Some(report))
    }

    fn finish(self, outcome: &Outcome, report: Option<&Report>) -> ExitCode {
        let printed = match self {
            Output::Text => print_text(outcome, report),
            Output::Json => report.map_or_else(|| print_json(outcome), print_json),
        };
        if let Err(message) = printed {
            note(&message);
            return ExitCode::from(2);
        }
        ExitCode::from(match outcome {
            Outcome::Ok(_) => 0,
            Outcome::Error(_) => 1,
            Outcome::Refused(_) => 2,
            Outcome::Crash(_) => 3,
        })
    }
}

fn print_text(outcome: &Outcome, report: Option<&Report>) -> std::result::Result<(), String> {
    for log in report.iter().flat_map(|report| &report.logs) {
        let package = log.package.as_ref().map(|name| format!(" {name}"));
        let (level, package) = (log.level, package.unwrap_or_default());
        paragraph(&format!("[{level}{package}] {}", log.message));
    }
    match outcome {
        Outcome::Ok(answer) => {
            for block in &answer.content {
                match block {
                    Content::Text(text) => paragraph(text),
                    Content::Image(image) => show(image),
                    _ => {}
                }
            }
            return print(&format!("{}\n", answer.value));
        }
        // Otherwise the logs have just shown it.
        Outcome::Crash(crash)
            if !crash.stderr.is_empty() && report.is_none_or(|report| report.logs_truncated) =>
        {
            paragraph(&format!("the end of stderr:\n{}", crash.stderr));
        }
        _ => {}
    }
    paragraph(&outcome.to_string());
    Ok(())
}

/// Saves an image as the model would see it, where a person can open it.
fn show(image: &Image) {
    let extension = image.mime_type.replace("image/", ".");
    let save = || {
        let mut name = tempfile::Builder::new();
        let mut file = name.prefix("witling-").suffix(&extension).tempfile()?;
        file.write_all(&image.data)?;
        io::Result::Ok(file.keep()?.1)
    };
    let Image { width, height, .. } = image;
    note(&match save() {
        Ok(path) => format!("image, {width} x {height}: {}", path.display()),
        Err(error) => format!("image, {width} x {height}, which could not be saved: {error}"),
    });
}

fn print_json(value: &(impl Serialize + ?Sized)) -> std::result::Result<(), String> {
    let text = serde_json::to_string(value).map_err(|error| error.to_string())?;
    // A guest's JSON is copied as it is, and can have breaks between its tokens.
    print(&(text.replace(['\n', '\r'], "") + "\n"))
}

fn print(text: &str) -> std::result::Result<(), String> {
    let mut stdout = io::stdout().lock();
    match stdout
        .write_all(text.as_bytes())
        .and_then(|()| stdout.flush())
    {
        // A reader such as `head` may leave when it has seen enough.
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(format!("cannot write to stdout: {error}"))
        }
        _ => Ok(()),
    }
}

/// Prints one line on stderr, whatever `text` holds.
pub(crate) fn note(text: &str) {
    _ = writeln!(io::stderr(), "{}", escape(text));
}

/// Prints lines on stderr. All but the first are indented, so that a guest cannot
/// pass one off as ours.
fn paragraph(text: &str) {
    let lines: Vec<_> = text.lines().map(escape).collect();
    _ = writeln!(io::stderr(), "{}", lines.join("\n  "));
}

/// Spells out the characters that a terminal would obey.
pub(crate) fn escape(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for c in text.chars() {
        match c {
            '\t' => escaped.push(c),
            '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => escaped.extend(c.escape_unicode()),
            _ if c.is_control() => escaped.extend(c.escape_default()),
            _ => escaped.push(c),
        }
    }
    escaped
}
