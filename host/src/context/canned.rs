//! Responses that stand in for the network.

use std::sync::Mutex;

use bytes::Bytes;
use http::{HeaderName, HeaderValue, Method, Response, StatusCode};
use url::Url;

use crate::types::Error;
use crate::util::lock;

/// A response that a call gets [in place of the network](crate::Call::canned_responses).
#[derive(Clone, Debug)]
pub struct CannedResponse {
    method: Option<Method>,
    url: Url,
    response: Response<Bytes>,
}

fn invalid(what: &str, text: impl std::fmt::Display) -> Error {
    Error::Grant(format!(
        "a canned response has a {what} that is not valid: {text}"
    ))
}

impl CannedResponse {
    /// Answers any request for `url`. If that has no query, the request may have any.
    ///
    /// # Errors
    ///
    /// Fails if the URL or the status is not valid.
    pub fn new(url: &str, status: u16, body: impl Into<Vec<u8>>) -> Result<Self, Error> {
        let mut response = Response::new(Bytes::from(body.into()));
        *response.status_mut() =
            StatusCode::from_u16(status).map_err(|_| invalid("status", status))?;
        Ok(CannedResponse {
            method: None,
            url: Url::parse(url).map_err(|_| invalid("URL", url))?,
            response,
        })
    }

    /// Answers only requests with this method.
    ///
    /// # Errors
    ///
    /// Fails if the method is not valid.
    pub fn method(mut self, method: &str) -> Result<Self, Error> {
        self.method = Some(
            method
                .to_ascii_uppercase()
                .parse()
                .map_err(|_| invalid("method", method))?,
        );
        Ok(self)
    }

    /// Sets a header of the response.
    ///
    /// # Errors
    ///
    /// Fails if the name or the value is not valid.
    pub fn header(mut self, name: &str, value: &str) -> Result<Self, Error> {
        let header = HeaderName::try_from(name)
            .ok()
            .zip(HeaderValue::try_from(value).ok());
        let (name, value) = header.ok_or_else(|| invalid("header", name))?;
        self.response.headers_mut().insert(name, value);
        Ok(self)
    }

    fn answers(&self, method: &Method, url: &Url) -> bool {
        // Languages differ in how they escape a query.
        let has_query = self.url.query().is_none() || self.url.query_pairs().eq(url.query_pairs());
        let place = ..url::Position::AfterPath;
        self.method.as_ref().is_none_or(|own| own == method)
            && self.url[place] == url[place]
            && has_query
    }
}

pub(crate) struct Canned(pub(crate) Mutex<Vec<CannedResponse>>);

impl Canned {
    /// Of several responses that are for the same requests, each is given once, and the last ever after.
    pub(crate) fn take(&self, method: &Method, url: &str) -> Option<Response<Bytes>> {
        let (mut all, url) = (lock(&self.0), Url::parse(url).ok()?);
        let index = all.iter().position(|canned| canned.answers(method, &url))?;
        let is_same = |other: &CannedResponse| {
            (&other.method, &other.url) == (&all[index].method, &all[index].url)
        };
        Some(if all[index + 1..].iter().any(is_same) {
            all.remove(index).response
        } else {
            all[index].response.clone()
        })
    }
}
