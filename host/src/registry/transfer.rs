//! Requests to a server that the operator named, with limits on time and size.

use std::convert::Infallible;
use std::time::Duration;

use bytes::Bytes;
use futures_util::stream;
use http::header::{AUTHORIZATION, CONTENT_LENGTH, LOCATION, USER_AGENT};
use http::{HeaderMap, Method, Request, StatusCode};
use http_body_util::{BodyExt, Empty, StreamBody};
use hyper::body::{Frame, Incoming};
use tokio::sync::watch;
use tokio::time::timeout;
use url::{Host, Url};
use witling_protocol::Size;

use super::Failure;
use crate::net::{Client, root_cause};

/// How long a server may be silent.
const SILENCE: Duration = Duration::from_secs(20);
/// How long one body may take, and how long a server may take over one that it has been sent.
const LONGEST: Duration = Duration::from_secs(15 * 60);
const REDIRECTS: usize = 5;
const PIECE: usize = 256 << 10;

/// Is told what is being moved, how many of its bytes have been, and how many there are.
pub(crate) type Progress = fn(&str, u64, u64);

pub(crate) struct Transfers {
    pub(crate) client: Client,
    pub(crate) progress: Progress,
    /// What `progress` is told.
    pub(crate) label: String,
}

pub(super) struct Response {
    /// Where the redirects led.
    pub(super) url: Url,
    pub(super) status: StatusCode,
    pub(super) headers: HeaderMap,
    body: Incoming,
}

pub(super) fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    }
}

/// Checks a URL that the server at `from` has led to. Only one on loopback can lead to plain HTTP.
pub(crate) fn check_url(url: &Url, from: &Url) -> Result<(), String> {
    if !url.username().is_empty() || url.password().is_some() {
        return Err("a URL cannot have a user name or password".into());
    }
    if url.scheme() == "https" || (url.scheme() == "http" && is_loopback(url) && is_loopback(from))
    {
        return Ok(());
    }
    Err(format!(
        "{:.200} is not HTTPS, and plain HTTP is only for loopback",
        url.origin().ascii_serialization()
    ))
}

impl Transfers {
    /// Downloads what is at `url`.
    pub(crate) async fn download(&self, url: Url, limit: Size) -> Result<Bytes, Failure> {
        let response = self
            .send(Method::GET, url, HeaderMap::new(), Bytes::new())
            .await?;
        if !response.status.is_success() {
            return Err(format!("the server answered {}", response.status).into());
        }
        self.read(response, limit).await
    }

    /// Follows redirects. `Authorization` goes only to the origin of `first`.
    pub(super) async fn send(
        &self,
        method: Method,
        first: Url,
        mut headers: HeaderMap,
        body: Bytes,
    ) -> Result<Response, Failure> {
        let mut url = first.clone();
        for _ in 0..=REDIRECTS {
            let response = self
                .send_once(method.clone(), url, headers.clone(), body.clone())
                .await?;
            // The body of a POST may be a secret, and no registry needs one to be sent on.
            if !response.status.is_redirection() || method == Method::POST {
                return Ok(response);
            }
            url = response.location()?;
            if url.origin() != first.origin() {
                headers.remove(AUTHORIZATION);
            }
        }
        Err(format!("there are more than {REDIRECTS} redirects").into())
    }

    async fn send_once(
        &self,
        method: Method,
        url: Url,
        headers: HeaderMap,
        body: Bytes,
    ) -> Result<Response, Failure> {
        let server = url.authority().to_owned();
        let mut request = Request::builder()
            .uri(url.as_str())
            .header(USER_AGENT, concat!("witling/", env!("CARGO_PKG_VERSION")));
        if !matches!(method, Method::GET | Method::HEAD) {
            request = request.header(CONTENT_LENGTH, body.len());
        }
        let (moved, mut movement) = watch::channel(());
        let (progress, label, total) = (self.progress, self.label.clone(), body.len());
        let pieces = (0..total).step_by(PIECE).map(move |start| {
            let end = total.min(start + PIECE);
            moved.send_replace(());
            if total > PIECE {
                progress(&label, end as u64, total as u64);
            }
            Ok(Frame::data(body.slice(start..end)))
        });
        let body = match total {
            0 => Empty::new()
                .map_err(|never: Infallible| match never {})
                .boxed_unsync(),
            _ => StreamBody::new(stream::iter(pieces)).boxed_unsync(),
        };
        let mut request = request
            .method(method)
            .body(body)
            .map_err(|error| format!("a URL of {server} is not valid: {error}"))?;
        request.headers_mut().extend(headers);

        let silence = async {
            loop {
                match timeout(SILENCE, movement.changed()).await {
                    Ok(Ok(())) => {}
                    Ok(Err(_)) => {
                        return tokio::time::sleep(if total > PIECE { LONGEST } else { SILENCE })
                            .await;
                    }
                    Err(_) => return,
                }
            }
        };
        let (head, body) = tokio::select! {
            response = self.client.request(request) => response.map_err(|error| unreachable(&server, &error))?.into_parts(),
            () = silence => return Err(silent(&server)),
        };
        Ok(Response {
            url,
            status: head.status,
            headers: head.headers,
            body,
        })
    }

    pub(super) async fn read(&self, response: Response, limit: Size) -> Result<Bytes, Failure> {
        let Response { url, mut body, .. } = response;
        let check = |len| {
            limit
                .check("the download is", len)
                .map_err(|error| error.to_string())
        };
        let total = hyper::body::Body::size_hint(&body).exact().unwrap_or(0);
        check(total as usize)?;
        let mut bytes = Vec::new();
        let read = async {
            while let Some(frame) = timeout(SILENCE, body.frame())
                .await
                .map_err(|_| silent(url.authority()))?
            {
                let frame = frame
                    .map_err(|error| format!("the download was cut off: {}", root_cause(&error)))?;
                let data = frame.into_data().unwrap_or_default();
                check(bytes.len() + data.len())?;
                bytes.extend_from_slice(&data);
                if total > PIECE as u64 {
                    (self.progress)(&self.label, bytes.len() as u64, total);
                }
            }
            Ok::<_, Failure>(())
        };
        timeout(LONGEST, read).await.map_err(|_| {
            format!(
                "the download took more than {} minutes",
                LONGEST.as_secs() / 60
            )
        })??;
        Ok(bytes.into())
    }
}

impl Response {
    pub(super) fn location(&self) -> Result<Url, String> {
        let location = self
            .headers
            .get(LOCATION)
            .and_then(|value| self.url.join(value.to_str().ok()?).ok());
        let url = location
            .ok_or_else(|| format!("the server answered {} with no valid Location", self.status))?;
        check_url(&url, &self.url).map(|()| url)
    }
}

fn silent(server: &str) -> Failure {
    Failure::Unreachable(format!(
        "{server} timed out: it was silent for {} s",
        SILENCE.as_secs()
    ))
}

fn unreachable(server: &str, error: &(dyn std::error::Error + 'static)) -> Failure {
    let cause = root_cause(error);
    match cause.downcast_ref() {
        Some(rustls::Error::InvalidCertificate(_)) => Failure::Refused(format!(
            "the certificate of {server} is not trusted ({cause}); name its authority with --ca-cert or ca_certs"
        )),
        _ => Failure::Unreachable(format!("{server} cannot be reached: {cause}")),
    }
}
