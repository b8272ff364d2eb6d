//! The imports of `subako_http`, which are `fetch` with JSON on both sides.

use std::cell::Cell;
use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use witling_protocol::Size;

use crate::guest::Span;
use crate::host::fetch::{self, Error, ErrorKind, Output, RequestBody, ResponseBody};

const OUT_OF_BOUNDS: i32 = -1;
const NOTHING_HELD: i32 = -2;
const LENGTH_MISMATCH: i32 = -3;

const MAX_REQUEST: Size = Size::mib(8);
const METHODS: [&str; 7] = ["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"];

thread_local! {
    static HELD: Cell<Option<Vec<u8>>> = const { Cell::new(None) };
}

pub fn forget() {
    HELD.take();
}

#[unsafe(export_name = "subako_http#request")]
extern "C" fn request(ptr: u32, len: u32) -> i32 {
    forget();
    let Ok(span) = Span::new(ptr, len) else {
        return OUT_OF_BOUNDS;
    };
    let answer = match parse(span).and_then(|request| fetch::fetch(&request)) {
        Ok(response) => Answer::from(response),
        Err(Error { kind, message }) => {
            let kind = name(kind);
            Answer::Error { kind, message }
        }
    };
    let json = serde_json::to_vec(&answer).unwrap_or_default();
    let len = json.len() as i32;
    HELD.set(Some(json));
    len
}

#[unsafe(export_name = "subako_http#read_response")]
extern "C" fn read_response(ptr: u32, len: u32) -> i32 {
    let Some(json) = HELD.take() else {
        return NOTHING_HELD;
    };
    let misuse = match Span::new(ptr, len) {
        _ if len as usize != json.len() => LENGTH_MISMATCH,
        Err(_) => OUT_OF_BOUNDS,
        Ok(span) => {
            span.write(&json);
            return 0;
        }
    };
    HELD.set(Some(json));
    misuse
}

/// Go leaves out whatever is a default, so nearly all of it is optional.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Request {
    method: Option<String>,
    url: String,
    headers: Option<BTreeMap<String, String>>,
    body: Option<Tagged>,
    output: Option<Tagged>,
    follow_redirects: Option<bool>,
    timeout_ms: Option<u64>,
}

/// A body or an output. As an enum, serde would rebuild the JSON in it.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Tagged {
    r#type: String,
    text: Option<String>,
    json: Option<Box<RawValue>>,
    path: Option<String>,
}

fn parse(span: Span) -> Result<fetch::Request, Error> {
    let invalid = |message| Error {
        kind: ErrorKind::InvalidRequest,
        message,
    };
    if span.len() > MAX_REQUEST.bytes() {
        return Err(Error {
            kind: ErrorKind::TooLarge,
            message: format!("the request is larger than {MAX_REQUEST}; send its body as a file"),
        });
    }
    let request: Request = serde_json::from_slice(&span.read())
        .map_err(|error| invalid(format!("the request does not parse: {error}")))?;
    let method = request.method.unwrap_or_else(|| "GET".into());
    if !METHODS.contains(&&*method) {
        return Err(invalid(format!(
            "the method is not one of {}",
            METHODS.join(", ")
        )));
    }
    let body = request.body.map(|body| match (&*body.r#type, body.path) {
        ("text", None) => Ok(RequestBody::Text(body.text.unwrap_or_default())),
        ("json", None) => Ok(RequestBody::Json(
            body.json.as_deref().map_or("null", RawValue::get).into(),
        )),
        ("file", Some(path)) => Ok(RequestBody::File(path)),
        _ => Err(invalid(
            "the body is not text, json, or a file with a path".into(),
        )),
    });
    let output = request
        .output
        .map(|output| match (&*output.r#type, output.path) {
            ("inline", None) => Ok(Output::Inline),
            ("auto", None) => Ok(Output::Auto),
            ("file", Some(path)) => Ok(Output::File(path)),
            _ => Err(invalid(
                "the output is not inline, auto, or a file with a path".into(),
            )),
        });
    Ok(fetch::Request {
        method,
        url: request.url,
        headers: request.headers.into_iter().flatten().collect(),
        body: body.transpose()?,
        output: output.transpose()?.unwrap_or(Output::Inline),
        follow_redirects: request.follow_redirects.unwrap_or(true),
        timeout_ms: request.timeout_ms,
    })
}

#[derive(Serialize)]
#[serde(rename_all = "lowercase")]
enum Answer {
    Ok {
        status: u16,
        headers: BTreeMap<String, String>,
        body: Body,
    },
    Error {
        kind: &'static str,
        message: String,
    },
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "lowercase")]
enum Body {
    Inline { text: String },
    File { path: String, bytes: u64 },
}

impl From<fetch::Response> for Answer {
    fn from(response: fetch::Response) -> Self {
        let mut headers = BTreeMap::<String, String>::new();
        for (name, value) in response.headers {
            // A cookie's date has a comma in it, and no header has a line break.
            let between = if name == "set-cookie" { "\n" } else { ", " };
            let join = |joined: &mut String| joined.extend([between, &value]);
            headers.entry(name).and_modify(join).or_insert(value);
        }
        Answer::Ok {
            status: response.status,
            headers,
            body: match response.body {
                ResponseBody::Inline(text) => Body::Inline { text },
                ResponseBody::File(fetch::Saved { path, bytes }) => Body::File { path, bytes },
            },
        }
    }
}

fn name(kind: ErrorKind) -> &'static str {
    match kind {
        ErrorKind::InvalidRequest => "invalid_request",
        ErrorKind::HostNotAllowed => "host_not_allowed",
        ErrorKind::ForbiddenDestination => "forbidden_destination",
        ErrorKind::CredentialHeader => "credential_header",
        ErrorKind::CredentialUnavailable => "credential_unavailable",
        ErrorKind::TooManyRedirects => "too_many_redirects",
        ErrorKind::Timeout => "timeout",
        ErrorKind::TooLarge => "too_large",
        ErrorKind::NotText => "not_text",
        ErrorKind::WriteBudget => "write_budget",
        ErrorKind::BadPath => "bad_path",
        ErrorKind::Connection | ErrorKind::Other => "connection",
    }
}
