//! HTTP requests to the hosts that this package was granted.
//!
//! ```no_run
//! # fn main() -> witling_sdk::Result<()> {
//! use witling_sdk::fetch::Request;
//!
//! let order: serde_json::Value = Request::get("https://api.example.com/orders/7").send()?.json()?;
//! Request::get("https://api.example.com/export").save_to("/volume/tmp/all.csv").send()?;
//! # Ok(())
//! # }
//! ```

use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;

pub use crate::bindings::witling::tool::fetch::{
    ErrorKind, Output, Request, RequestBody, Response, ResponseBody, Saved,
};
use crate::{Result, bail, host};

impl Request {
    /// A request that follows redirects. Its response is inline if it is text of up
    /// to 256 KiB, and otherwise in a new file in `/volume/tmp`.
    pub fn new(method: &str, url: impl Into<String>) -> Self {
        Request {
            method: method.into(),
            url: url.into(),
            headers: Vec::new(),
            body: None,
            output: Output::Auto,
            follow_redirects: true,
            timeout_ms: None,
        }
    }

    /// A `GET`.
    pub fn get(url: impl Into<String>) -> Self {
        Self::new("GET", url)
    }

    /// A `POST`.
    pub fn post(url: impl Into<String>) -> Self {
        Self::new("POST", url)
    }

    /// Adds a header. Secrets belong in the grant, as credentials.
    pub fn header(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.headers.push((name.into(), value.into()));
        self
    }

    /// Sets the body.
    pub fn body(mut self, body: RequestBody) -> Self {
        self.body = Some(body);
        self
    }

    /// Sets the body to `value`, as JSON.
    pub fn json(self, value: &impl Serialize) -> Result<Self> {
        Ok(self.body(RequestBody::Json(serde_json::to_string(value)?)))
    }

    /// Streams the response to this path on the volume.
    pub fn save_to(mut self, path: impl Into<String>) -> Self {
        self.output = Output::File(path.into());
        self
    }

    /// Bounds the whole request.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.timeout_ms = Some(timeout.as_millis().try_into().unwrap_or(u64::MAX));
        self
    }

    /// Makes the request. Any status is a response, and not an error.
    pub fn send(&self) -> Result<Response, Error> {
        host::fetch(self).map_err(|error| Error::new(error.kind, error.message))
    }
}

impl Response {
    /// A response with this text, for [`testing`](crate::testing).
    pub fn new(status: u16, text: impl Into<String>) -> Self {
        Response {
            status,
            url: String::new(),
            headers: Vec::new(),
            body: ResponseBody::Inline(text.into()),
        }
    }

    /// The first header of this name.
    pub fn header(&self, name: &str) -> Option<&str> {
        let mut headers = self.headers.iter();
        headers.find_map(|(own, value)| own.eq_ignore_ascii_case(name).then_some(&**value))
    }

    /// The body of a success, read back from its file if it went to one.
    pub fn text(self) -> Result<String> {
        let text = match self.body {
            ResponseBody::Inline(text) => text,
            ResponseBody::File(saved) => std::fs::read_to_string(saved.path)?,
        };
        if !(200..300).contains(&self.status) {
            bail!("the server answered {}: {text:.500}", self.status);
        }
        Ok(text)
    }

    /// The same, as JSON.
    pub fn json<T: DeserializeOwned>(self) -> Result<T> {
        Ok(serde_json::from_str(&self.text()?)?)
    }
}

/// Why there is no response.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Error {
    /// The sort of reason.
    pub kind: ErrorKind,
    /// In words that the model can be shown.
    pub message: String,
}

impl Error {
    /// One for [`testing`](crate::testing).
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        let message = message.into();
        Error { kind, message }
    }
}

impl std::fmt::Display for Error {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.message.fmt(f)
    }
}

impl std::error::Error for Error {}
