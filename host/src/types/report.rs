//! What comes of a call.

use std::fmt;
use std::time::Duration;

use super::{Image, Json};

/// Everything that is known of a finished call. It serialises as the report of
/// `witling call --json`.
#[derive(Clone, Debug)]
#[non_exhaustive]
#[must_use = "a call reports its failures here"]
pub struct Report {
    /// How it ended.
    pub outcome: Outcome,
    /// What it logged or wrote to stderr, and what the calls nested in it did.
    pub logs: Vec<Log>,
    /// Whether the logs reached their limit, which their last line then says.
    pub logs_truncated: bool,
    /// How long it took, including any wait for a free instance.
    pub elapsed: Duration,
    /// How often the tool itself called the gateway, granted or not.
    pub gateway_calls: u64,
}

/// How a call ended. There will never be a fifth way.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// The tool answered.
    Ok(Answer),
    /// The tool reported a problem, in words meant for the model.
    Error(String),
    /// The tool never ran. The package itself may be what says so, as for a name that
    /// it does not have, and is then taken at its word.
    Refused(String),
    /// The tool broke, or ran into a limit.
    Crash(Crash),
}

/// What a tool gives back when it succeeds.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Answer {
    /// The result.
    pub value: Json,
    /// What the model is shown beside the value.
    pub content: Vec<Content>,
}

/// One block of an answer's content.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Content {
    /// Plain text.
    Text(String),
    /// A picture.
    Image(Image),
}

/// How a tool broke.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Crash {
    /// The sort of fault.
    pub kind: CrashKind,
    /// What happened, with a backtrace after a trap in a module that has names.
    pub message: String,
    /// The last 4 KiB that the guest wrote to stderr.
    pub stderr: String,
    /// The message without its backtrace, if it has one.
    summary: Option<String>,
    memory_refusal: Option<String>,
}

/// The ways in which a tool can break.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum CrashKind {
    /// It trapped, panicked or aborted.
    Trap,
    /// It exited with a code other than 0.
    Exit,
    /// It broke the rules of its ABI.
    Protocol,
    /// It was still running, or waiting, at its deadline.
    Timeout,
    /// It gave up after being refused memory.
    Memory,
    /// It sent more than a size limit allows.
    Output,
}

/// One message of a call's log.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Log {
    /// How much it matters. Lines of stdout and stderr are [`Level::Info`].
    pub level: Level,
    /// The guest's own text, which may hold any character.
    pub message: String,
    /// The package that wrote it, if that was in a nested call.
    pub package: Option<String>,
}

/// How much a message matters. These are the WIT's levels, and will stay the only ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[expect(missing_docs, reason = "the names say it all")]
pub enum Level {
    Debug,
    Info,
    Warn,
    Error,
}

impl Outcome {
    /// The `status` that a report gives it: `ok`, `error`, `refused` or `crash`.
    pub fn status(&self) -> &'static str {
        match self {
            Outcome::Ok(_) => "ok",
            Outcome::Error(_) => "error",
            Outcome::Refused(_) => "refused",
            Outcome::Crash(_) => "crash",
        }
    }
}

impl Crash {
    /// A crash with nothing on stderr, for a gateway to report.
    pub fn new(kind: CrashKind, message: impl Into<String>) -> Self {
        Crash {
            kind,
            message: message.into(),
            stderr: String::new(),
            summary: None,
            memory_refusal: None,
        }
    }

    /// The [`message`](Self::message), without any backtrace.
    pub fn summary(&self) -> &str {
        self.summary.as_deref().unwrap_or(&self.message)
    }

    /// The limit that a [`CrashKind::Memory`] crash ran into, in the host's own words.
    pub fn memory_refusal(&self) -> Option<&str> {
        self.memory_refusal.as_deref()
    }

    /// Adds a line to the backtrace.
    pub(crate) fn push_frame(&mut self, function: &str) {
        self.summary.get_or_insert_with(|| self.message.clone());
        self.message.extend(["\n    at ", function]);
    }

    /// Records that the guest was refused memory before it crashed. Runtimes abort or exit
    /// when they get no memory, and rarely say so.
    pub(crate) fn blame_memory(&mut self, refusal: String) {
        if !matches!(self.kind, CrashKind::Trap | CrashKind::Exit) {
            return;
        }
        self.kind = CrashKind::Memory;
        for text in self.summary.iter_mut().chain([&mut self.message]) {
            *text = format!("{refusal}, and then: {text}");
        }
        self.memory_refusal = Some(refusal);
    }
}

impl From<Json> for Answer {
    fn from(value: Json) -> Self {
        let content = Vec::new();
        Answer { value, content }
    }
}

impl From<Answer> for Outcome {
    fn from(answer: Answer) -> Self {
        Outcome::Ok(answer)
    }
}

impl From<Json> for Outcome {
    fn from(value: Json) -> Self {
        Outcome::Ok(value.into())
    }
}

impl From<serde_json::Value> for Outcome {
    fn from(value: serde_json::Value) -> Self {
        Json::from(value).into()
    }
}

impl From<Crash> for Outcome {
    fn from(crash: Crash) -> Self {
        Outcome::Crash(crash)
    }
}

impl From<Report> for Outcome {
    fn from(report: Report) -> Self {
        report.outcome
    }
}

/// An `Err` becomes an [`Outcome::Error`], which the calling guest reads.
impl<T: Into<Outcome>, E: fmt::Display> From<Result<T, E>> for Outcome {
    fn from(result: Result<T, E>) -> Self {
        result.map_or_else(|error| Outcome::Error(error.to_string()), T::into)
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Outcome::Ok(answer) => answer.value.fmt(f),
            Outcome::Error(message) => write!(f, "error: {message}"),
            Outcome::Refused(message) => write!(f, "refused: {message}"),
            Outcome::Crash(crash) => write!(f, "crash ({}): {}", crash.kind, crash.message),
        }
    }
}

impl fmt::Display for CrashKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            CrashKind::Trap => "trap",
            CrashKind::Exit => "exit",
            CrashKind::Protocol => "protocol",
            CrashKind::Timeout => "timeout",
            CrashKind::Memory => "memory",
            CrashKind::Output => "output",
        })
    }
}

impl fmt::Display for Level {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Level::Debug => "debug",
            Level::Info => "info",
            Level::Warn => "warn",
            Level::Error => "error",
        })
    }
}
