//! Sends spans to a collector, as the `OTEL_*` variables say.

use std::env;
use std::sync::Mutex;

use bytes::Bytes;
use http::{Request, Response};
use opentelemetry_http::{HttpClient, HttpError};
use opentelemetry_otlp::{Protocol, SpanExporter, WithExportConfig, WithHttpConfig};
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::trace::SdkTracerProvider;
use serde_json::json;
use tokio::runtime::Handle;

use crate::Host;
use crate::serve::log::Log;
use crate::util::{BoxFuture, lock};

/// The SDK exports on a thread of its own, which has no runtime.
struct Sender {
    host: Host,
    runtime: Handle,
    log: Log,
    last_failure: Mutex<Option<String>>,
}

fn variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.is_empty())
}

/// A setting for traces, or else the same for every signal.
fn otlp(name: &str) -> Option<String> {
    variable(&format!("OTEL_EXPORTER_OTLP_TRACES_{name}"))
        .or_else(|| variable(&format!("OTEL_EXPORTER_OTLP_{name}")))
}

/// Gives nothing unless the environment asks for traces.
pub(super) fn provider(host: &Host, log: &Log) -> Result<Option<SdkTracerProvider>, String> {
    let is_wanted = match variable("OTEL_TRACES_EXPORTER") {
        Some(names) => names
            .split(',')
            .any(|name| name.trim().eq_ignore_ascii_case("otlp")),
        None => otlp("ENDPOINT").is_some(),
    };
    if !is_wanted || variable("OTEL_SDK_DISABLED").is_some_and(|it| it.eq_ignore_ascii_case("true"))
    {
        return Ok(None);
    }
    let protocol = match otlp("PROTOCOL").as_deref() {
        None | Some("http/protobuf") => Protocol::HttpBinary,
        Some("http/json") => Protocol::HttpJson,
        Some(other) => {
            return Err(format!(
                "the protocol {other} is not supported; use http/protobuf or http/json"
            ));
        }
    };
    let sender = Sender {
        host: host.clone(),
        runtime: Handle::current(),
        log: log.clone(),
        last_failure: Mutex::default(),
    };
    let exporter = SpanExporter::builder()
        .with_http()
        .with_protocol(protocol)
        .with_http_client(sender)
        .build();
    let mut resource = Resource::builder();
    if variable("OTEL_SERVICE_NAME").is_none()
        && !variable("OTEL_RESOURCE_ATTRIBUTES").is_some_and(|it| it.contains("service.name="))
    {
        resource = resource.with_service_name("witling");
    }
    let provider = SdkTracerProvider::builder()
        .with_batch_exporter(exporter.map_err(|error| error.to_string())?);
    Ok(Some(provider.with_resource(resource.build()).build()))
}

impl HttpClient for Sender {
    fn send_bytes<'a, 'b>(
        &'a self,
        request: Request<Bytes>,
    ) -> BoxFuture<'b, Result<Response<Bytes>, HttpError>>
    where
        'a: 'b,
    {
        let (head, body) = request.into_parts();
        let headers = head
            .headers
            .iter()
            .filter_map(|(name, value)| Some((name.to_string(), value.to_str().ok()?.to_owned())));
        let (host, url, headers) = (
            self.host.clone(),
            head.uri.to_string(),
            Vec::from_iter(headers),
        );
        let sent = self
            .runtime
            .spawn(async move { host.ask(&url, &headers, Some(body.into())).await });
        Box::pin(async {
            let answer = sent.await?;
            let failure = answer
                .as_ref()
                .err()
                .map(|why| format!("the collector failed: {why}"));
            if std::mem::replace(&mut *lock(&self.last_failure), failure.clone()) != failure
                && failure.is_some()
            {
                self.log.event("trace-failed", json!({"message": failure}));
            }
            Ok(Response::new(answer?.into()))
        })
    }
}

impl std::fmt::Debug for Sender {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Sender").finish_non_exhaustive()
    }
}
