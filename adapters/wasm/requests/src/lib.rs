//! What is sent in an HTTP request, and how a redirect changes it.
//!
//! The `fetch` component and JavaScript's `fetch` both follow these rules. They differ only in
//! how they wait, and in where bodies come from and go to.

mod error;
mod head;

use url::Url;
use witling_protocol::Size;

use error::error;
pub use error::{Error, ErrorKind};

type Result<T> = std::result::Result<T, Error>;

const MAX_REDIRECTS: usize = 10;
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

/// All of a request but its body.
pub struct Request {
    pub method: String,
    pub url: Url,
    /// Names are in lower case.
    headers: Vec<(String, Vec<u8>)>,
    pub has_body: bool,
    redirects: usize,
}

impl Request {
    pub fn new(
        method: &str,
        url: &str,
        headers: Vec<(String, Vec<u8>)>,
        has_body: bool,
    ) -> Result<Self> {
        let mut request = Request {
            method: method.to_ascii_uppercase(),
            url: checked(Url::parse(url), "the URL")?,
            headers,
            has_body,
            redirects: 0,
        };
        if matches!(&*request.method, "GET" | "HEAD") && has_body {
            let message = format!("a {} request cannot have a body", request.method);
            return Err(error(ErrorKind::InvalidRequest, message));
        }
        for (name, _) in &mut request.headers {
            name.make_ascii_lowercase();
        }
        request.drop_headers(&OURS);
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
        self.redirects += 1;
        if self.redirects > MAX_REDIRECTS {
            let message = format!("there were more than {MAX_REDIRECTS} redirects");
            return Err(error(ErrorKind::TooManyRedirects, message));
        }
        let becomes_get = match status {
            301 | 302 => self.method == "POST",
            303 => self.method != "HEAD",
            _ => false,
        };
        if becomes_get {
            self.method = "GET".into();
            self.has_body = false;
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

/// Whether a body of the coding `deflate` that starts so is in zlib's format, as it should be.
/// Some servers leave out that format's header (RFC 9110, 8.4.1.2).
pub fn has_zlib_header(start: [u8; 2]) -> bool {
    start[0] & 0x8f == 8 && u16::from_be_bytes(start).is_multiple_of(31)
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
