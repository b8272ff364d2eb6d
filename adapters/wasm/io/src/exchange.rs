//! HTTP requests, in steps of which none waits.

use wasip2::http::outgoing_handler;
use wasip2::http::types::{FutureIncomingResponse, OutgoingBody};
use wasip2::io::poll::Pollable;
use wasip2::io::streams::OutputStream;
use witling_requests::Request;

use super::download::Download;
use super::handles::{self, Handle};

pub type Pairs = Vec<(String, String)>;
/// The status, its phrase, the URL and the headers.
pub type Head = (u16, &'static str, String, Pairs);
/// An error is in words that the model can be shown.
type Attempt<T> = Result<T, String>;

/// A request, and as much as there is of its present hop.
pub struct Exchange {
    request: Request,
    /// The stream must be dropped before its body.
    upload: Option<(OutputStream, OutgoingBody)>,
    download: Option<Download>,
    awaited: Option<FutureIncomingResponse>,
}

impl Exchange {
    /// Gives nothing if there is nothing to wait for.
    pub fn subscribe(&self, is_write: bool) -> Option<Pollable> {
        if is_write {
            return Some(self.upload.as_ref()?.0.subscribe());
        }
        match &self.download {
            Some(download) => Some(download.subscribe()),
            None => Some(self.awaited.as_ref()?.subscribe()),
        }
    }
}

fn with<T>(id: u32, work: impl FnOnce(&mut Exchange) -> Attempt<T>) -> Attempt<T> {
    handles::with(id, |handle| match handle {
        Some(Handle::Request(exchange)) => work(exchange),
        _ => Err("the request has ended".into()),
    })
}

/// To an interpreter, each character of a header stands for one byte.
fn to_bytes(value: &str) -> Vec<u8> {
    value.chars().map(|char| char as u8).collect()
}

pub fn new_request(method: &str, url: &str, headers: Pairs, has_body: bool) -> Attempt<u32> {
    let headers = headers
        .into_iter()
        .map(|(name, value)| (name, to_bytes(&value)));
    let request = Request::new(method, url, headers.collect(), has_body);
    Ok(handles::insert(Handle::Request(Box::new(Exchange {
        request: request.map_err(|error| error.message)?,
        upload: None,
        download: None,
        awaited: None,
    }))))
}

/// Sends the head. Without a `length`, a body is sent in chunks.
pub fn send(id: u32, length: Option<u64>) -> Attempt<()> {
    with(id, |exchange| {
        let request = &exchange.request;
        let head = request.head(length).map_err(|error| error.message)?;
        let body = request
            .has_body
            .then(|| head.body().expect("it is taken only here"));
        let awaited = outgoing_handler::handle(head, None);
        exchange.awaited = Some(awaited.map_err(|code| request.explain(code).message)?);
        exchange.upload = body.map(|body| (body.write().expect("it is taken only here"), body));
        Ok(())
    })
}

/// Gives how many bytes were taken, or nothing if no more are wanted. The response then says why.
pub fn upload(id: u32, bytes: &[u8]) -> Option<usize> {
    let write = |stream: &OutputStream| {
        let taken = (bytes.len() as u64).min(stream.check_write().ok()?) as usize;
        (taken == 0 || stream.write(&bytes[..taken]).is_ok()).then_some(taken)
    };
    with(id, |exchange| {
        Ok(exchange
            .upload
            .as_ref()
            .and_then(|(stream, _)| write(stream)))
    })
    .ok()?
}

pub fn end_upload(id: u32) {
    if let Ok(Some((stream, body))) = with(id, |exchange| Ok(exchange.upload.take())) {
        drop(stream);
        _ = OutgoingBody::finish(body, None);
    }
}

/// Gives nothing until the head has come. If this `decodes`, a compressed body is read as it was meant.
pub fn response(id: u32, decodes: bool) -> Attempt<Option<Head>> {
    with(id, |exchange| {
        let Some(Ok(outcome)) = exchange
            .awaited
            .as_ref()
            .and_then(FutureIncomingResponse::get)
        else {
            return Ok(None);
        };
        let response = outcome.map_err(|code| exchange.request.explain(code).message)?;
        let pair = |(name, value): (String, Vec<u8>)| {
            (
                name.to_ascii_lowercase(),
                String::from_iter(value.into_iter().map(char::from)),
            )
        };
        let headers: Pairs = response.headers().entries().into_iter().map(pair).collect();
        let coding = headers
            .iter()
            .find(|(name, _)| decodes && name == "content-encoding");
        let coding = coding.map(|(_, value)| value.to_ascii_lowercase());
        let status = response.status();
        // `wasi:http` does not pass on the server's own words.
        let reason = http::StatusCode::from_u16(status)
            .ok()
            .and_then(|it| it.canonical_reason());
        let url = &exchange.request.url[..url::Position::AfterQuery];
        exchange.download = Some(Download::new(response, coding.unwrap_or_default()));
        Ok(Some((
            status,
            reason.unwrap_or_default(),
            url.into(),
            headers,
        )))
    })
}

/// Turns the request into the one that follows its redirect, and tells whether that has a body.
pub fn redirect(id: u32, status: u16, location: &str) -> Attempt<bool> {
    with(id, |exchange| {
        exchange.upload = None;
        exchange.download = None;
        exchange.awaited = None;
        let followed = exchange
            .request
            .redirect(status, &String::from_utf8_lossy(&to_bytes(location)));
        followed.map_err(|error| error.message)?;
        Ok(exchange.request.has_body)
    })
}

/// Gives what has come of the body, which may be no bytes, or nothing at its end.
pub fn download(id: u32) -> Attempt<Option<Vec<u8>>> {
    with(id, |exchange| {
        let download = exchange
            .download
            .as_mut()
            .ok_or("there is no response yet")?;
        download.next().map_err(|error| error.to_string())
    })
}
