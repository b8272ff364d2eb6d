//! What is sent, and how a redirect changes it.

use url::Url;
use witling_protocol::Size;

use crate::fetch::{self, ErrorKind, RequestBody};
use crate::files::Source;
use crate::{Result, error};

const MAX_SIZE: Size = Size::mib(8);
/// Wasmtime's `wasi:http` takes no more, and counts this much for each header beside its text.
const MAX_HEADERS: Size = Size::kib(128);
const HEADER_OVERHEAD: usize = 72;

/// These describe one connection, which the guest does not have.
const OURS: [&str; 11] = [
    "connection",
    "content-length",
    "host",
    "http2-settings",
    "keep-alive",
    "proxy-authenticate",
    "proxy-authorization",
    "proxy-connection",
    "te",
    "transfer-encoding",
    "upgrade",
];

const OF_THE_BODY: [&str; 4] = [
    "content-encoding",
    "content-language",
    "content-location",
    "content-type",
];

const OF_THE_ORIGIN: [&str; 2] = ["authorization", "cookie"];

pub struct Request {
    pub method: String,
    pub url: Url,
    /// Names are in lower case.
    pub headers: Vec<(String, String)>,
    pub body: Option<Body>,
}

pub enum Body {
    Bytes(Vec<u8>),
    File(Source),
}

impl Body {
    pub fn len(&self) -> u64 {
        match self {
            Body::Bytes(bytes) => bytes.len() as u64,
            Body::File(file) => file.len,
        }
    }
}

impl Request {
    pub fn new(given: fetch::Request) -> Result<Self> {
        let (body, content_type) = given.body.map(body).transpose()?.unzip();
        let head = given
            .headers
            .iter()
            .map(|(name, value)| name.len() + value.len());
        let inline = match &body {
            Some(Body::Bytes(bytes)) => bytes.len(),
            _ => 0,
        };
        if given.url.len() + head.sum::<usize>() + inline > MAX_SIZE.bytes() {
            let message = format!("the request is larger than {MAX_SIZE}; send its body as a file");
            return Err(error(ErrorKind::TooLarge, message));
        }

        let mut request = Request {
            method: given.method.to_ascii_uppercase(),
            url: checked(Url::parse(&given.url), "the URL")?,
            headers: given.headers,
            body,
        };
        if matches!(&*request.method, "GET" | "HEAD") && request.body.is_some() {
            let message = format!("a {} request cannot have a body", request.method);
            return Err(error(ErrorKind::InvalidRequest, message));
        }
        for (name, _) in &mut request.headers {
            name.make_ascii_lowercase();
        }
        request.drop_headers(&OURS);
        if let Some(content_type) = content_type {
            request.set_default("content-type", content_type);
        }
        request.set_default("accept", "*/*");
        request.set_default("user-agent", "witling");
        // A part of a compressed body could not be decoded.
        if !request.has("range") {
            request.set_default("accept-encoding", "gzip");
        }
        let headers = request.headers.iter();
        let sizes = headers.map(|(name, value)| name.len() + value.len() + HEADER_OVERHEAD);
        // There must be room for `content-length` too.
        if sizes.sum::<usize>() + 2 * HEADER_OVERHEAD > MAX_HEADERS.bytes() {
            let message = format!("the request's headers are larger than {MAX_HEADERS}");
            return Err(error(ErrorKind::TooLarge, message));
        }
        Ok(request)
    }

    /// Follows the Fetch standard's "HTTP-redirect fetch".
    pub fn redirect(&mut self, status: u16, location: &str) -> Result<()> {
        let url = checked(self.url.join(location), "the redirect's location")?;
        let becomes_get = match status {
            301 | 302 => self.method == "POST",
            303 => self.method != "HEAD",
            _ => false,
        };
        if becomes_get {
            (self.method, self.body) = ("GET".into(), None);
            self.drop_headers(&OF_THE_BODY);
        }
        if url.origin() != self.url.origin() {
            self.drop_headers(&OF_THE_ORIGIN);
        }
        self.url = url;
        Ok(())
    }

    fn has(&self, name: &str) -> bool {
        self.headers.iter().any(|(given, _)| given == name)
    }

    fn set_default(&mut self, name: &str, value: &str) {
        if !self.has(name) {
            self.headers.push((name.into(), value.into()));
        }
    }

    fn drop_headers(&mut self, names: &[&str]) {
        self.headers.retain(|(name, _)| !names.contains(&&**name));
    }
}

fn body(given: RequestBody) -> Result<(Body, &'static str)> {
    Ok(match given {
        RequestBody::Text(text) => (Body::Bytes(text.into()), "text/plain; charset=utf-8"),
        RequestBody::Json(text) => (Body::Bytes(text.into()), "application/json"),
        RequestBody::Bytes(bytes) => (Body::Bytes(bytes), "application/octet-stream"),
        RequestBody::File(path) => (Body::File(Source::open(&path)?), "application/octet-stream"),
    })
}

fn checked(parsed: std::result::Result<Url, url::ParseError>, what: &str) -> Result<Url> {
    let why = match parsed {
        Err(cause) => format!("is not valid: {cause}"),
        Ok(url) if !matches!(url.scheme(), "https" | "http") => "is not https or http".into(),
        Ok(url) if !url.username().is_empty() || url.password().is_some() => {
            "has a user name or password; use a header".into()
        }
        Ok(url) => return Ok(url),
    };
    Err(error(ErrorKind::InvalidRequest, format!("{what} {why}")))
}
