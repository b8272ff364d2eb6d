//! One request and its response, over `wasi:http`.

use std::borrow::Cow;

use wasip2::clocks::monotonic_clock;
use wasip2::http::outgoing_handler;
use wasip2::http::types::{
    ErrorCode, FutureIncomingResponse, IncomingBody, IncomingResponse, OutgoingBody,
};
use wasip2::io::poll::{Pollable, poll};
use wasip2::io::streams::{InputStream, StreamError};

use crate::fetch::ErrorKind;
use crate::request::{Body, Request};
use crate::{Result, error};

const CHUNK: u64 = 256 << 10;

/// When the whole fetch must have ended, if it says.
pub struct Deadline(Option<(Pollable, u64)>);

impl Deadline {
    pub fn new(timeout_ms: Option<u64>) -> Result<Self> {
        if timeout_ms == Some(0) {
            return Err(error(ErrorKind::InvalidRequest, "the timeout is 0 ms"));
        }
        let timer = |ms: u64| {
            (
                monotonic_clock::subscribe_duration(ms.saturating_mul(1_000_000)),
                ms,
            )
        };
        Ok(Deadline(timeout_ms.map(timer)))
    }

    /// Waits for any of `events`, and gives the index of the first that is ready.
    /// The deadline comes before them all, so that an endless body cannot hide it.
    fn wait(&self, events: &[&Pollable]) -> Result<usize> {
        let mut all = events.to_vec();
        all.extend(self.0.as_ref().map(|(timer, _)| timer));
        let ready = poll(&all);
        match &self.0 {
            Some((_, ms)) if ready.contains(&(events.len() as u32)) => {
                let message = format!("the request did not finish within its {ms} ms");
                Err(error(ErrorKind::Timeout, message))
            }
            _ => Ok(ready.into_iter().min().unwrap_or_default() as usize),
        }
    }
}

pub struct Answer<'a> {
    pub status: u16,
    pub headers: Vec<(String, String)>,
    deadline: &'a Deadline,
    // Each of these must be dropped before the next.
    readable: Pollable,
    stream: InputStream,
    _body: IncomingBody,
    _response: IncomingResponse,
}

impl Answer<'_> {
    pub fn header(&self, name: &str) -> Option<&str> {
        let mut headers = self.headers.iter();
        headers.find_map(|(given, value)| (given == name).then_some(&**value))
    }

    /// The next piece of the body, which is empty only at its end.
    pub fn chunk(&self) -> Result<Vec<u8>> {
        loop {
            self.deadline.wait(&[&self.readable])?;
            match self.stream.read(CHUNK) {
                Ok(bytes) if bytes.is_empty() => {}
                Ok(bytes) => return Ok(bytes),
                Err(StreamError::Closed) => return Ok(Vec::new()),
                Err(StreamError::LastOperationFailed(cause)) => {
                    let message = format!("the response broke off: {}", cause.to_debug_string());
                    return Err(error(ErrorKind::Connection, message));
                }
            }
        }
    }
}

pub fn send<'a>(request: &Request, deadline: &'a Deadline) -> Result<Answer<'a>> {
    let failed = |code| request.head.explain(code);
    let outgoing = request.head.head(request.body().map(Body::len))?;
    let body = request.body().map(|body| (body, outgoing.body()));
    let future = outgoing_handler::handle(outgoing, None).map_err(failed)?;
    let answered = future.subscribe();

    let mut early = None;
    if let Some((body, Ok(outgoing))) = body {
        early = upload(body, outgoing, (&future, &answered), deadline)?;
    }
    let response = match early {
        Some(response) => response,
        None => deadline.wait(&[&answered]).map(|_| take(&future))?,
    };
    let response = response.map_err(failed)?;

    let text = |(name, value): (String, Vec<u8>)| {
        (
            name.to_ascii_lowercase(),
            String::from_utf8_lossy(&value).into(),
        )
    };
    let headers = response.headers().entries().into_iter().map(text).collect();
    let body = response.consume().expect("it is consumed only here");
    let stream = body.stream().expect("it is taken only here");
    Ok(Answer {
        status: response.status(),
        headers,
        deadline,
        readable: stream.subscribe(),
        stream,
        _body: body,
        _response: response,
    })
}

type Outcome = std::result::Result<IncomingResponse, ErrorCode>;

fn take(future: &FutureIncomingResponse) -> Outcome {
    let outcome = future.get().and_then(|taken| taken.ok());
    outcome.expect("it is ready, and is taken once")
}

/// Sends the body, and gives the response if that came first. A server that turns
/// a request down may never read the rest of it.
fn upload(
    body: &Body,
    outgoing: OutgoingBody,
    (future, answered): (&FutureIncomingResponse, &Pollable),
    deadline: &Deadline,
) -> Result<Option<Outcome>> {
    let stream = outgoing.write().expect("it is taken only here");
    let writable = stream.subscribe();
    let (mut sent, mut early) = (0, None);
    while sent < body.len() {
        let events = [&writable, answered];
        if deadline.wait(&events[..if early.is_some() { 1 } else { 2 }])? == 1 {
            match take(future) {
                Ok(response) if response.status() < 300 => early = Some(Ok(response)),
                refusal => return Ok(Some(refusal)),
            }
            continue;
        }
        // If the stream has failed, it is the response that says why.
        let Ok(room) = stream.check_write() else {
            return Ok(early);
        };
        let len = room.min(CHUNK).min(body.len() - sent);
        let chunk = match body {
            Body::Bytes(bytes) => Cow::Borrowed(&bytes[sent as usize..][..len as usize]),
            Body::File(file) => Cow::Owned(file.read(sent, len)?),
        };
        if stream.write(&chunk).is_err() {
            return Ok(early);
        }
        sent += chunk.len() as u64;
    }
    drop(writable);
    drop(stream);
    _ = OutgoingBody::finish(outgoing, None);
    Ok(early)
}
