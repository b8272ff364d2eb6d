//! A request of `witling:tool/fetch`, with its body.

use witling_protocol::Size;

use crate::fetch::{self, ErrorKind, RequestBody};
use crate::files::Source;
use crate::{Result, error};

const MAX_SIZE: Size = Size::mib(8);

pub struct Request {
    pub head: witling_requests::Request,
    body: Option<Body>,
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

        let headers = given.headers.into_iter();
        let mut headers: Vec<_> = headers.map(|(name, value)| (name, value.into())).collect();
        let is_type = |(name, _): &(String, _)| name.eq_ignore_ascii_case("content-type");
        if let Some(content_type) = content_type.filter(|_| !headers.iter().any(is_type)) {
            headers.push(("content-type".into(), content_type.into()));
        }
        let head =
            witling_requests::Request::new(&given.method, &given.url, headers, body.is_some())?;
        Ok(Request { head, body })
    }

    /// A redirect may have done away with the body.
    pub fn body(&self) -> Option<&Body> {
        self.body.as_ref().filter(|_| self.head.has_body)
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
