//! The report that `--json` prints.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Serialize;
use witling::{Content, Json, Outcome, Report};

#[derive(Serialize)]
pub(crate) struct Document<'a> {
    #[serde(flatten)]
    status: Status<'a>,
    #[serde(flatten)]
    ran: Option<Ran<'a>>,
}

impl<'a> Document<'a> {
    pub(crate) fn new(outcome: &'a Outcome, report: Option<&'a Report>) -> Self {
        let ran = report.filter(|_| !matches!(outcome, Outcome::Refused(_)));
        Document {
            status: outcome.into(),
            ran: ran.map(Ran::from),
        }
    }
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
struct Ran<'a> {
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
                content: answer.content.iter().filter_map(block).collect(),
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

fn block(content: &Content) -> Option<Block<'_>> {
    match content {
        Content::Text(text) => Some(Block::Text { text }),
        Content::Image(image) => Some(Block::Image {
            mime_type: image.mime_type,
            width: image.width,
            height: image.height,
            data: BASE64_STANDARD.encode(&image.data),
        }),
        _ => None,
    }
}

impl<'a> From<&'a Report> for Ran<'a> {
    fn from(report: &'a Report) -> Self {
        let lines = report.logs.iter().map(|log| Line {
            level: log.level.to_string(),
            message: &log.message,
            package: log.package.as_deref(),
        });
        Ran {
            logs: lines.collect(),
            elapsed_ms: report.elapsed.as_millis(),
            gateway_calls: report.gateway_calls,
        }
    }
}
