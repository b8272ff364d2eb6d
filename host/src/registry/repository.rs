//! The requests of the distribution protocol, to one repository.

use bytes::Bytes;
use http::header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE};
use http::{HeaderMap, HeaderName, HeaderValue, Method, StatusCode};
use serde_json::Value;
use url::Url;
use witling_protocol::Size;

use super::layout::{Descriptor, MANIFEST};
use super::transfer::{Response, is_loopback};
use super::{Failure, Reference, Transfers, check_digest, digest_of, login};
use crate::util::unblock;

const MAX_MANIFEST: Size = Size::mib(4);
/// Asking for every kind lets a container image be refused as what it is.
const MANIFESTS: &str = "application/vnd.oci.image.manifest.v1+json, application/vnd.oci.image.index.v1+json, \
    application/vnd.docker.distribution.manifest.v2+json, application/vnd.docker.distribution.manifest.list.v2+json";

pub(crate) struct Repository {
    transfers: Transfers,
    registry: String,
    /// This ends in a slash.
    base: Url,
    /// Whether the registry is on loopback, and has not yet shown whether it speaks TLS.
    may_be_plain: bool,
    scope: String,
    authorization: Option<HeaderValue>,
}

impl Repository {
    /// This sends nothing yet. `actions` are `pull`, or `pull,push`.
    pub(crate) fn new(
        transfers: Transfers,
        reference: &Reference,
        actions: &str,
    ) -> Result<Self, Failure> {
        let Reference {
            registry,
            repository,
            ..
        } = reference;
        let (host, repository) = match &**registry {
            "docker.io" if !repository.contains('/') => {
                ("registry-1.docker.io", format!("library/{repository}"))
            }
            "docker.io" => ("registry-1.docker.io", repository.clone()),
            host => (host, repository.clone()),
        };
        let base = Url::parse(&format!("https://{host}/v2/{repository}/"))
            .map_err(|error| format!("its host is not valid: {error}"))?;
        Ok(Repository {
            transfers,
            registry: registry.clone(),
            may_be_plain: is_loopback(&base),
            base,
            scope: format!("repository:{repository}:{actions}"),
            authorization: None,
        })
    }

    /// Gives nothing for a tag or a digest that the registry does not know.
    pub(crate) async fn manifest(&mut self, version: &str) -> Result<Option<Bytes>, Failure> {
        let Some(bytes) = self
            .get(&format!("manifests/{version}"), MAX_MANIFEST)
            .await?
        else {
            return Ok(None);
        };
        if version.contains(':') && digest_of(&bytes) != version {
            return Err(format!(
                "the registry sent a manifest with the wrong digest for {version:.80}"
            )
            .into());
        }
        Ok(Some(bytes))
    }

    /// The index of what refers to a manifest, unless the registry lacks that part of the protocol.
    pub(super) async fn referrers(&mut self, digest: &str) -> Result<Option<Bytes>, Failure> {
        match self.get(&format!("referrers/{digest}"), MAX_MANIFEST).await {
            Err(Failure::Refused(_)) => Ok(None),
            result => result,
        }
    }

    pub(crate) async fn blob(&mut self, blob: &Descriptor, limit: Size) -> Result<Bytes, Failure> {
        check_digest(&blob.digest)?;
        limit
            .check("its layer is", blob.size)
            .map_err(|error| error.to_string())?;
        let bytes = self
            .get(&format!("blobs/{}", blob.digest), Size::new(blob.size))
            .await?;
        let bytes = bytes.ok_or_else(|| format!("the registry lacks its layer {}", blob.digest))?;
        if bytes.len() < blob.size {
            return Err(format!(
                "the download was cut off after {} of {} bytes",
                bytes.len(),
                blob.size
            )
            .into());
        }
        let hashed = bytes.clone();
        if unblock(move || digest_of(&hashed)).await != blob.digest {
            return Err(format!(
                "the registry sent a layer with the wrong digest for {}",
                blob.digest
            )
            .into());
        }
        Ok(bytes)
    }

    pub(crate) async fn push_blob(&mut self, digest: &str, bytes: Bytes) -> Result<(), Failure> {
        if self
            .send(Method::HEAD, &format!("blobs/{digest}"), None, Bytes::new())
            .await?
            .status
            .is_success()
        {
            return Ok(());
        }
        let started = self
            .send(Method::POST, "blobs/uploads/", None, Bytes::new())
            .await?;
        let mut url = self.accepted(started).await?.location()?;
        url.query_pairs_mut().append_pair("digest", digest);
        let sent = self
            .send(
                Method::PUT,
                url.as_str(),
                Some((CONTENT_TYPE, "application/octet-stream")),
                bytes,
            )
            .await?;
        self.accepted(sent).await.map(drop)
    }

    pub(crate) async fn push_manifest(
        &mut self,
        version: &str,
        manifest: Bytes,
    ) -> Result<(), Failure> {
        let sent = self
            .send(
                Method::PUT,
                &format!("manifests/{version}"),
                Some((CONTENT_TYPE, MANIFEST)),
                manifest,
            )
            .await?;
        self.accepted(sent).await.map(drop)
    }

    async fn get(&mut self, path: &str, limit: Size) -> Result<Option<Bytes>, Failure> {
        let response = self
            .send(Method::GET, path, Some((ACCEPT, MANIFESTS)), Bytes::new())
            .await?;
        if response.status == StatusCode::NOT_FOUND {
            return Ok(None);
        }
        self.transfers
            .read(self.accepted(response).await?, limit)
            .await
            .map(Some)
    }

    /// Sends a request to `target`, which may be a whole URL. It logs in if it is asked to.
    async fn send(
        &mut self,
        method: Method,
        target: &str,
        header: Option<(HeaderName, &'static str)>,
        body: Bytes,
    ) -> Result<Response, Failure> {
        let mut has_logged_in = false;
        loop {
            let url = self.base.join(target).map_err(|error| error.to_string())?;
            let mut headers = HeaderMap::from_iter(
                header
                    .clone()
                    .map(|(name, value)| (name, HeaderValue::from_static(value))),
            );
            let authorization = self
                .authorization
                .clone()
                .filter(|_| url.origin() == self.base.origin());
            headers.extend(authorization.map(|value| (AUTHORIZATION, value)));
            let sent = self
                .transfers
                .send(method.clone(), url, headers, body.clone())
                .await;
            if std::mem::take(&mut self.may_be_plain)
                && matches!(sent, Err(Failure::Unreachable(_)))
            {
                _ = self.base.set_scheme("http");
                continue;
            }
            let response = sent?;
            // A challenge from where a redirect led must not get the registry's credentials.
            if response.status != StatusCode::UNAUTHORIZED
                || has_logged_in
                || response.url.origin() != self.base.origin()
            {
                return Ok(response);
            }
            self.authorization = Some(
                login::authorise(&self.transfers, &self.registry, &self.scope, &response).await?,
            );
            has_logged_in = true;
        }
    }

    async fn accepted(&self, response: Response) -> Result<Response, Failure> {
        let (status, registry) = (response.status, &self.registry);
        if status.is_success() {
            return Ok(response);
        }
        let body = self
            .transfers
            .read(response, Size::kib(64))
            .await
            .unwrap_or_default();
        let body: Value = serde_json::from_slice(&body).unwrap_or_default();
        let said = body["errors"][0]["message"]
            .as_str()
            .map(|text| format!(": {text:.200}"))
            .unwrap_or_default();
        Err(match status {
            StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => Failure::Refused(format!(
                "{registry} refused the login, or it gives no access to this repository ({status}{said}); run `docker login {registry}`"
            )),
            _ if status.is_server_error() || status == StatusCode::TOO_MANY_REQUESTS => {
                Failure::Unreachable(format!("{registry} answered {status}{said}"))
            }
            _ => Failure::Refused(format!("{registry} answered {status}{said}")),
        })
    }
}
