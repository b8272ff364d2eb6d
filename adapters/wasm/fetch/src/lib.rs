//! The component that serves `witling:tool/fetch`.
//!
//! It has no more rights than the package that it is plugged into: each hop is one
//! request of `wasi:http`, and it is the host that checks those.

mod download;
mod files;
mod hop;
mod request;

wit_bindgen::generate!({ world: "fetcher", path: "../../wit" });

use exports::witling::tool::fetch::{self, Error, ErrorKind, Response, ResponseBody};

use download::Destination;
use hop::Deadline;
use request::Request;

type Result<T> = std::result::Result<T, Error>;

struct Fetch;

export!(Fetch);

impl fetch::Guest for Fetch {
    fn fetch(given: fetch::Request) -> Result<Response> {
        let deadline = Deadline::new(given.timeout_ms)?;
        // Before anything is sent, which cannot be taken back.
        let destination = Destination::new(&given.output)?;
        let follow = given.follow_redirects;
        let mut request = Request::new(given)?;

        loop {
            let mut answer = hop::send(&request, &deadline)?;
            if let (301 | 302 | 303 | 307 | 308, true) = (answer.status, follow)
                && let Some(location) = answer.header("location")
            {
                request.head.redirect(answer.status, location)?;
                continue;
            }
            let body = match request.head.method == "HEAD" || answer.status == 304 {
                true => ResponseBody::Inline(String::new()),
                false => destination.receive(&mut answer, &request.head.url)?,
            };
            return Ok(Response {
                status: answer.status,
                url: request.head.url.into(),
                headers: answer.headers,
                body,
            });
        }
    }
}

impl From<witling_requests::Error> for Error {
    fn from(witling_requests::Error { kind, message }: witling_requests::Error) -> Self {
        use witling_requests::ErrorKind as Kind;
        let kind = match kind {
            Kind::InvalidRequest => ErrorKind::InvalidRequest,
            Kind::HostNotAllowed => ErrorKind::HostNotAllowed,
            Kind::ForbiddenDestination => ErrorKind::ForbiddenDestination,
            Kind::CredentialHeader => ErrorKind::CredentialHeader,
            Kind::CredentialUnavailable => ErrorKind::CredentialUnavailable,
            Kind::TooManyRedirects => ErrorKind::TooManyRedirects,
            Kind::TooLarge => ErrorKind::TooLarge,
            Kind::Connection => ErrorKind::Connection,
        };
        Error { kind, message }
    }
}

fn error(kind: ErrorKind, message: impl Into<String>) -> Error {
    let message = message.into();
    Error { kind, message }
}
