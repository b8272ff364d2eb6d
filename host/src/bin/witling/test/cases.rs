//! The file of a package's cases. `docs/testing.md` describes it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::Value;
use witling::{CannedResponse, Json};

use crate::input;
use crate::replies::{Reply, present};

const VERSION: u32 = 1;

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object with `cases`")]
struct File {
    version: Option<u32>,
    cases: Vec<Case>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a case, which is an object")]
pub(super) struct Case {
    pub(super) name: Option<String>,
    pub(super) tool: String,
    #[serde(default, deserialize_with = "present")]
    pub(super) args: Option<Json>,
    #[serde(default)]
    pub(super) env: BTreeMap<String, String>,
    #[serde(default)]
    pub(super) files: BTreeMap<String, Contents>,
    #[serde(default)]
    pub(super) gateway: Vec<Reply>,
    #[serde(default)]
    pub(super) http: Vec<Response>,
    #[serde(default)]
    pub(super) expect: Expected,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Expected {
    pub(super) status: Option<Status>,
    #[serde(deserialize_with = "present")]
    pub(super) value: Option<Value>,
    /// A part of the message.
    pub(super) message: Option<String>,
    /// A file with no contents must not exist.
    pub(super) files: BTreeMap<String, Option<Contents>>,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Status {
    Ok,
    Error,
    Refused,
    Crash,
}

#[derive(Deserialize)]
#[serde(
    untagged,
    deny_unknown_fields,
    expecting = "expected text, or {\"file\": PATH}"
)]
pub(super) enum Contents {
    Text(String),
    File { file: PathBuf },
}

#[derive(Deserialize)]
#[serde(
    deny_unknown_fields,
    expecting = "a response, which is an object with `url`"
)]
pub(super) struct Response {
    method: Option<String>,
    url: String,
    status: Option<u16>,
    #[serde(default)]
    headers: BTreeMap<String, String>,
    body: Option<Contents>,
    #[serde(default, deserialize_with = "present")]
    json: Option<Json>,
}

pub(super) fn read(path: &Path) -> Result<Vec<Case>, String> {
    let named = |why: String| format!("{}: {why}", path.display());
    match serde_json::from_str(&input::small_file(path, "cases")?)
        .map_err(|error| named(error.to_string()))?
    {
        File {
            version: Some(other),
            ..
        } if other != VERSION => Err(named(format!(
            "it has version {other}, and this witling reads version {VERSION}"
        ))),
        File { cases, .. } if cases.is_empty() => Err(named("it has no cases".into())),
        File { cases, .. } => Ok(cases),
    }
}

impl Contents {
    /// A file must be within `dir`, because the cases may be as untrusted as their package.
    pub(super) fn read(&self, dir: &Path) -> Result<Vec<u8>, String> {
        let file = match self {
            Contents::Text(text) => return Ok(text.clone().into()),
            Contents::File { file } => file,
        };
        let named = |error| format!("{}: {error}", file.display());
        let real = dir.join(file).canonicalize().map_err(named)?;
        if !real.starts_with(dir.canonicalize().map_err(named)?) || !real.is_file() {
            return Err(format!(
                "{} is not a file within the folder of the cases",
                file.display()
            ));
        }
        std::fs::read(real).map_err(named)
    }
}

impl Response {
    pub(super) fn canned(&self, dir: &Path) -> Result<CannedResponse, String> {
        let (body, kind) = match (&self.body, &self.json) {
            (Some(_), Some(_)) => {
                return Err(format!(
                    "the response for {} has both `body` and `json`",
                    self.url
                ));
            }
            (Some(body), None) => (body.read(dir)?, "text/plain; charset=utf-8"),
            (None, Some(json)) => (json.as_str().into(), "application/json"),
            (None, None) => (Vec::new(), "text/plain"),
        };
        let make = || {
            let canned = CannedResponse::new(&self.url, self.status.unwrap_or(200), body)?
                .header("content-type", kind)?;
            let canned = self
                .method
                .iter()
                .try_fold(canned, |canned, method| canned.method(method))?;
            self.headers
                .iter()
                .try_fold(canned, |canned, (name, value)| canned.header(name, value))
        };
        make().map_err(|error| error.to_string())
    }
}
