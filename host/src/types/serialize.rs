//! The JSON that `--json` prints and a server's routes give. `docs/cli.md` has it.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Serialize, Serializer};
use serde_json::json;

use super::{Content, Json, Outcome, Report, SessionUsage, VolumeEntry};
use crate::util::milliseconds;

impl Serialize for Outcome {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        Status::from(self).serialize(serializer)
    }
}

impl Serialize for Report {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        // A guest can refuse after it has done things, and must not hide them that way.
        let has_run = !matches!(self.outcome, Outcome::Refused(_))
            || !self.logs.is_empty()
            || self.gateway_calls > 0;
        Document {
            outcome: &self.outcome,
            run: has_run.then(|| self.into()),
        }
        .serialize(serializer)
    }
}

impl Serialize for VolumeEntry {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let kind = self.bytes.map_or("directory", |_| "file");
        let modified = milliseconds(self.modified);
        json!({"path": self.path, "type": kind, "bytes": self.bytes, "modifiedMs": modified})
            .serialize(serializer)
    }
}

impl Serialize for SessionUsage {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        json!({"bytes": self.bytes, "lastUsedMs": milliseconds(self.last_used)})
            .serialize(serializer)
    }
}

#[derive(Serialize)]
struct Document<'a> {
    #[serde(flatten)]
    outcome: &'a Outcome,
    #[serde(flatten)]
    run: Option<RunDetails<'a>>,
}

#[derive(Serialize)]
#[serde(tag = "status", rename_all = "lowercase")]
enum Status<'a> {
    Ok {
        value: &'a Json,
        content: Vec<Block<'a>>,
    },
    Error {
        message: &'a str,
    },
    Refused {
        message: &'a str,
    },
    Crash {
        kind: String,
        message: &'a str,
        stderr: &'a str,
    },
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "lowercase")]
enum Block<'a> {
    Text {
        text: &'a str,
    },
    #[serde(rename_all = "camelCase")]
    Image {
        mime_type: &'a str,
        width: u32,
        height: u32,
        data: String,
    },
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct RunDetails<'a> {
    logs: Vec<Line<'a>>,
    elapsed_ms: u128,
    gateway_calls: u64,
}

#[derive(Serialize)]
struct Line<'a> {
    level: String,
    message: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    package: Option<&'a str>,
}

impl<'a> From<&'a Outcome> for Status<'a> {
    fn from(outcome: &'a Outcome) -> Self {
        match outcome {
            Outcome::Ok(answer) => Status::Ok {
                value: &answer.value,
                content: answer.content.iter().map(block).collect(),
            },
            Outcome::Error(message) => Status::Error { message },
            Outcome::Refused(message) => Status::Refused { message },
            Outcome::Crash(crash) => Status::Crash {
                kind: crash.kind.to_string(),
                message: &crash.message,
                stderr: &crash.stderr,
            },
        }
    }
}

fn block(content: &Content) -> Block<'_> {
    match content {
        Content::Text(text) => Block::Text { text },
        Content::Image(image) => Block::Image {
            mime_type: image.mime_type,
            width: image.width,
            height: image.height,
            data: BASE64_STANDARD.encode(&image.data),
        },
    }
}

impl<'a> From<&'a Report> for RunDetails<'a> {
    fn from(report: &'a Report) -> Self {
        let lines = report.logs.iter().map(|log| Line {
            level: log.level.to_string(),
            message: &log.message,
            package: log.package.as_deref(),
        });
        RunDetails {
            logs: lines.collect(),
            elapsed_ms: report.elapsed.as_millis(),
            gateway_calls: report.gateway_calls,
        }
    }
}
