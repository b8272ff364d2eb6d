//! A request as `wasi:http` takes it.

use url::Position;
use wasip2::http::types::{Fields, Method, OutgoingRequest, Scheme};

use crate::{ErrorKind, Request, Result, error};

impl Request {
    /// Without a `length`, a body is sent in chunks.
    pub fn head(&self, length: Option<u64>) -> Result<OutgoingRequest> {
        let invalid = |what: &str| error(ErrorKind::InvalidRequest, format!("{what} is not valid"));
        let fields = Fields::new();
        let expects_body = matches!(&*self.method, "POST" | "PUT" | "PATCH");
        let length = if self.has_body {
            length
        } else {
            expects_body.then_some(0)
        };
        let length = length.map(|length| ("content-length".into(), length.to_string().into()));
        for (name, value) in self.headers.iter().chain(&length) {
            let added = fields.append(name, value);
            added.map_err(|_| invalid(&format!("the header {name:.100}")))?;
        }

        let (outgoing, url) = (OutgoingRequest::new(fields), &self.url);
        let method = match &*self.method {
            "GET" => Method::Get,
            "HEAD" => Method::Head,
            "POST" => Method::Post,
            "PUT" => Method::Put,
            "PATCH" => Method::Patch,
            "DELETE" => Method::Delete,
            "OPTIONS" => Method::Options,
            other => Method::Other(other.into()),
        };
        outgoing
            .set_method(&method)
            .map_err(|()| invalid("the method"))?;
        let scheme = if url.scheme() == "http" {
            Scheme::Http
        } else {
            Scheme::Https
        };
        let authority = Position::BeforeHost..Position::AfterPort;
        let path = Position::BeforePath..Position::AfterQuery;
        outgoing
            .set_scheme(Some(&scheme))
            .and(outgoing.set_authority(Some(&url[authority])))
            .and(outgoing.set_path_with_query(Some(&url[path])))
            .map_err(|()| invalid("the URL"))?;
        Ok(outgoing)
    }
}
