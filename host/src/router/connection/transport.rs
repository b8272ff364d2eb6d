//! MCP's Streamable HTTP, on the host's own HTTP client.
//!
//! rmcp keeps the session, and resumes streams. This file makes the three requests that rmcp asks
//! for. A redirect is followed only within the server's origin, because it takes the operator's
//! headers along.

use std::collections::HashMap;
use std::io;
use std::sync::{Arc, Mutex};

use bytes::Bytes;
use futures_util::{StreamExt, TryStreamExt};
use http::header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE, LOCATION, WWW_AUTHENTICATE};
use http::{HeaderName, HeaderValue, Method, Request, Response, StatusCode};
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use rmcp::model::{ClientJsonRpcMessage, JsonRpcMessage};
use rmcp::transport::StreamableHttpClientTransport;
use rmcp::transport::common::client_side_sse::BoxedSseResponse;
use rmcp::transport::common::http_header::{
    EVENT_STREAM_MIME_TYPE as EVENTS, HEADER_LAST_EVENT_ID, HEADER_SESSION_ID,
    JSON_MIME_TYPE as JSON,
};
use rmcp::transport::streamable_http_client::{
    AuthRequiredError, HttpStatusError, StreamableHttpClient, StreamableHttpClientTransportConfig,
    StreamableHttpError, StreamableHttpPostResponse,
};
use sse_stream::SseStream;
use url::Url;

use super::message;
use crate::api::Host;
use crate::net::{Client, root_cause, take_password};
use crate::types::Reservation;
use crate::util::lock;

const MAX_REDIRECTS: usize = 5;

type Headers = HashMap<HeaderName, HeaderValue>;
type Result<T> = std::result::Result<T, StreamableHttpError<io::Error>>;

#[derive(Clone)]
pub(super) struct Http {
    host: Host,
    client: Client,
}

/// A transport that sends `headers` with every request to `url`.
pub(super) async fn new(
    host: &Host,
    url: &Url,
    mut headers: Headers,
) -> StreamableHttpClientTransport<Http> {
    let mut url = url.clone();
    if let Some(basic) = take_password(&mut url) {
        headers.entry(AUTHORIZATION).or_insert(basic);
    }
    let config = StreamableHttpClientTransportConfig::with_uri(url.as_str());
    let http = Http {
        host: host.clone(),
        client: host.runtime().clients.for_operator().await,
    };
    StreamableHttpClientTransport::with_client(http, config.custom_headers(headers))
}

impl Http {
    /// Sends a request, and turns the statuses that mean the same for every method into errors.
    async fn send(
        &self,
        request: http::request::Builder,
        session: Option<Arc<str>>,
        headers: Headers,
        body: Bytes,
    ) -> Result<Response<Incoming>> {
        let mut request = request.header(ACCEPT, format!("{EVENTS}, {JSON}"));
        for (name, value) in headers {
            request = request.header(name, value);
        }
        if let Some(session) = &session {
            request = request.header(HEADER_SESSION_ID, &**session);
        }
        let request = request.body(body).map_err(|error| failed(&error))?;
        let response = self.follow(request).await?;
        match (
            response.status(),
            header(&response, WWW_AUTHENTICATE.as_str()),
        ) {
            (StatusCode::UNAUTHORIZED, Some(challenge)) => Err(StreamableHttpError::AuthRequired(
                AuthRequiredError::new(challenge.into()),
            )),
            (StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN, _) => {
                Err(refused(response.status()))
            }
            (StatusCode::NOT_FOUND, _) if session.is_some() => {
                Err(StreamableHttpError::SessionExpired)
            }
            _ => Ok(response),
        }
    }

    /// Sends `request` on as it is, after a 301 or a 302 too: as a GET, it would lose its message.
    async fn follow(&self, mut request: Request<Bytes>) -> Result<Response<Incoming>> {
        for _ in 0..=MAX_REDIRECTS {
            let full = |body| {
                Full::from(body)
                    .map_err(|never| match never {})
                    .boxed_unsync()
            };
            let response = self.client.request(request.clone().map(full)).await;
            let response = response.map_err(|error| failed(&error))?;
            let is_moved = matches!(response.status().as_u16(), 301 | 302 | 307 | 308);
            let Some(location) = header(&response, LOCATION.as_str()).filter(|_| is_moved) else {
                return Ok(response);
            };
            let from = Url::parse(&request.uri().to_string()).map_err(|error| failed(&error))?;
            let to = from.join(location).map_err(|error| failed(&error))?;
            if to.origin() != from.origin() {
                let to = format!("{}{:.200}", to.origin().ascii_serialization(), to.path());
                let why = format!(
                    "it redirects to another origin; if you trust {to}, make that its `url`"
                );
                return Err(failed(&io::Error::other(why)));
            }
            *request.uri_mut() = to.as_str().parse().map_err(|error| failed(&error))?;
        }
        Err(failed(&io::Error::other(format!(
            "it redirects more than {MAX_REDIRECTS} times"
        ))))
    }

    fn reservation(&self) -> Reservation {
        Reservation::new(&self.host.runtime().memory)
    }

    /// A body that is one message, made safe to parse.
    async fn read(&self, body: Incoming) -> Result<(String, Reservation)> {
        let (mut bytes, mut memory) = (Vec::new(), self.reservation());
        let mut chunks = body.into_data_stream();
        while let Some(chunk) = chunks.try_next().await.map_err(|error| failed(&error))? {
            message::admit(&mut memory, bytes.len() + chunk.len())?;
            bytes.extend_from_slice(&chunk);
        }
        let text = message::shield(&String::from_utf8_lossy(&bytes), &mut memory)?;
        Ok((text, memory))
    }

    /// The parser holds whatever has arrived since its last event, so that is what is counted.
    fn events(&self, body: Incoming) -> BoxedSseResponse {
        let held = Arc::new(Mutex::new((0, self.reservation())));
        let arrived = held.clone();
        let chunks = body.into_data_stream().map(move |chunk| {
            let chunk = chunk.map_err(io::Error::other)?;
            let (len, memory) = &mut *lock(&arrived);
            *len += chunk.len();
            message::admit(memory, *len).map(|()| chunk)
        });
        let events = SseStream::from_bytes_stream(chunks).map(move |event| {
            let (mut event, (len, memory)) = (event?, &mut *lock(&held));
            let data = event
                .data
                .map(|data| message::shield(&data, memory))
                .transpose();
            *len = 0;
            _ = memory.resize(0);
            event.data = data.map_err(|error| sse_stream::Error::Body(error.into()))?;
            Ok(event)
        });
        events.boxed()
    }
}

// The configuration's headers carry any token, so rmcp never has one of its own to pass.
impl StreamableHttpClient for Http {
    type Error = io::Error;

    async fn post_message(
        &self,
        uri: Arc<str>,
        message: ClientJsonRpcMessage,
        session: Option<Arc<str>>,
        _token: Option<String>,
        headers: Headers,
    ) -> Result<StreamableHttpPostResponse> {
        let request = Request::post(&*uri).header(CONTENT_TYPE, JSON);
        let body = message::encode(&self.host, &message)?;
        let response = self.send(request, session, headers, body).await?;
        let status = response.status();
        let session = header(&response, HEADER_SESSION_ID).map(String::from);
        // Servers differ in what they send when there is nothing to answer.
        let needs_answer = matches!(message, JsonRpcMessage::Request(_));
        let has_no_body = matches!(status, StatusCode::ACCEPTED | StatusCode::NO_CONTENT);
        if has_no_body || (status.is_success() && !needs_answer) {
            return Ok(StreamableHttpPostResponse::Accepted);
        }
        if !status.is_success() {
            let (body, _memory) = self.read(response.into_body()).await?;
            return match serde_json::from_str(&body) {
                // A server may send a JSON-RPC error under a status of 400 or 500.
                Ok(answer @ JsonRpcMessage::Error(_)) => {
                    Ok(StreamableHttpPostResponse::Json(answer, session))
                }
                _ if status.is_client_error() => {
                    let reason = format!("HTTP {status}: {body:.300}");
                    Err(StreamableHttpError::UnexpectedServerResponse(reason.into()))
                }
                _ => Err(refused(status)),
            };
        }
        match media_type(&response).as_deref() {
            Some(EVENTS) => Ok(StreamableHttpPostResponse::Sse(
                self.events(response.into_body()),
                session,
            )),
            Some(JSON) => {
                let (body, _memory) = self.read(response.into_body()).await?;
                let answer = serde_json::from_str(&body)?;
                Ok(StreamableHttpPostResponse::Json(answer, session))
            }
            other => Err(StreamableHttpError::UnexpectedContentType(
                other.map(String::from),
            )),
        }
    }

    async fn get_stream(
        &self,
        uri: Arc<str>,
        session: Option<Arc<str>>,
        last_event: Option<String>,
        _token: Option<String>,
        headers: Headers,
    ) -> Result<BoxedSseResponse> {
        let mut request = Request::get(&*uri);
        if let Some(id) = last_event {
            request = request.header(HEADER_LAST_EVENT_ID, id);
        }
        let response = self.send(request, session, headers, Bytes::new()).await?;
        match (response.status(), media_type(&response)) {
            (StatusCode::METHOD_NOT_ALLOWED, _) => {
                Err(StreamableHttpError::ServerDoesNotSupportSse)
            }
            (status, _) if !status.is_success() => Err(refused(status)),
            (_, Some(kind)) if kind == EVENTS => Ok(self.events(response.into_body())),
            (_, other) => Err(StreamableHttpError::UnexpectedContentType(other)),
        }
    }

    async fn delete_session(
        &self,
        uri: Arc<str>,
        session: Arc<str>,
        _token: Option<String>,
        headers: Headers,
    ) -> Result<()> {
        let request = Request::builder().method(Method::DELETE).uri(&*uri);
        match self
            .send(request, Some(session), headers, Bytes::new())
            .await?
            .status()
        {
            StatusCode::METHOD_NOT_ALLOWED => {
                Err(StreamableHttpError::ServerDoesNotSupportDeleteSession)
            }
            status if status.is_success() => Ok(()),
            status => Err(refused(status)),
        }
    }
}

fn header<'a>(response: &'a Response<Incoming>, name: &str) -> Option<&'a str> {
    response.headers().get(name)?.to_str().ok()
}

fn media_type(response: &Response<Incoming>) -> Option<String> {
    let value = header(response, CONTENT_TYPE.as_str())?;
    Some(value.split(';').next()?.trim().to_ascii_lowercase())
}

fn refused(status: StatusCode) -> StreamableHttpError<io::Error> {
    HttpStatusError::new(status.as_u16(), None).into()
}

fn failed(error: &(dyn std::error::Error + 'static)) -> StreamableHttpError<io::Error> {
    StreamableHttpError::Client(io::Error::other(root_cause(error).to_string()))
}
