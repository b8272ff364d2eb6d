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

const MAX_REDIRECTS: usize = 10;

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

        for _ in 0..=MAX_REDIRECTS {
            let mut answer = hop::send(&request, &deadline)?;
            if let (301 | 302 | 303 | 307 | 308, true) = (answer.status, follow)
                && let Some(location) = answer.header("location")
            {
                request.redirect(answer.status, location)?;
                continue;
            }
            let body = match request.method == "HEAD" || answer.status == 304 {
                true => ResponseBody::Inline(String::new()),
                false => destination.receive(&mut answer, &request.url)?,
            };
            return Ok(Response {
                status: answer.status,
                url: request.url.into(),
                headers: answer.headers,
                body,
            });
        }
        let message = format!("there were more than {MAX_REDIRECTS} redirects");
        Err(error(ErrorKind::TooManyRedirects, message))
    }
}

fn error(kind: ErrorKind, message: impl Into<String>) -> Error {
    let message = message.into();
    Error { kind, message }
}
