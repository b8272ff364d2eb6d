//! OpenTelemetry traces, with a span for each call, gateway call and request.
//!
//! A call tells of each [`Step`] when that ends, so children come before their parents. The spans are
//! therefore made when the call has ended, and `export` sends them. They have names, statuses and
//! sizes, and nothing that a guest or a client sent as data.

mod export;

use std::collections::HashMap;
use std::time::{Duration, SystemTime};

use opentelemetry::propagation::TextMapPropagator;
use opentelemetry::trace::{
    Span, SpanBuilder, SpanContext, SpanKind, Status, TraceContextExt, TracerProvider,
};
use opentelemetry::{Context, KeyValue};
use opentelemetry_sdk::propagation::TraceContextPropagator;
use opentelemetry_sdk::trace::{SdkTracer, SdkTracerProvider};
use serde_json::json;

use super::log::Log;
use super::records::Record;
use crate::util::unblock;
use crate::{Event, Host};

const FLUSH_PATIENCE: Duration = Duration::from_secs(3);

pub(super) struct Telemetry {
    provider: SdkTracerProvider,
    tracer: SdkTracer,
}

/// What becomes one span.
pub(super) struct Step {
    name: String,
    kind: SpanKind,
    /// A gateway call has this, and the steps inside that call are `within` it.
    number: Option<u64>,
    within: Option<u64>,
    elapsed: Duration,
    ended: SystemTime,
    attributes: Vec<KeyValue>,
    /// The `error.type` of a step that failed.
    failure: Option<String>,
}

impl Telemetry {
    /// A server does without traces that it cannot export.
    pub(super) fn from_env(host: &Host, log: &Log) -> Option<Self> {
        let provider = export::provider(host, log)
            .inspect_err(|why| log.event("trace-failed", json!({"message": why})))
            .ok()??;
        Some(Telemetry {
            tracer: provider.tracer("witling"),
            provider,
        })
    }

    /// Exports a call and its steps. Gives the id of the trace, if that is sampled.
    pub(super) fn export(
        &self,
        traceparent: Option<&str>,
        record: &Record,
        mut steps: Vec<Step>,
    ) -> Option<String> {
        let carrier = HashMap::from([(
            "traceparent".to_owned(),
            traceparent.unwrap_or_default().to_owned(),
        )]);
        let client = TraceContextPropagator::new().extract_with_context(&Context::new(), &carrier);
        let root = self.emit(Step::of_call(record), &client);
        // A gateway call has a lower number than those inside it.
        steps.sort_by_key(|step| step.number.unwrap_or(u64::MAX));
        let mut spans = HashMap::new();
        for step in steps {
            let parent = step
                .within
                .and_then(|number| spans.get(&number))
                .unwrap_or(&root);
            let (number, parent) = (
                step.number,
                Context::new().with_remote_span_context(parent.clone()),
            );
            let span = self.emit(step, &parent);
            spans.extend(number.map(|number| (number, span)));
        }
        root.is_sampled().then(|| root.trace_id().to_string())
    }

    fn emit(&self, step: Step, parent: &Context) -> SpanContext {
        let builder = SpanBuilder::from_name(step.name)
            .with_kind(step.kind)
            .with_start_time(step.ended - step.elapsed)
            .with_attributes(step.attributes);
        let mut span = builder.start_with_context(&self.tracer, parent);
        if let Some(failure) = step.failure {
            span.set_attribute(KeyValue::new("error.type", failure.clone()));
            span.set_status(Status::error(failure));
        }
        span.end_with_timestamp(step.ended);
        span.span_context().clone()
    }

    pub(super) async fn flush(&self) {
        let provider = self.provider.clone();
        _ = unblock(move || provider.shutdown_with_timeout(FLUSH_PATIENCE)).await;
    }
}

impl Step {
    fn new(
        name: String,
        kind: SpanKind,
        elapsed: Duration,
        failure: Option<String>,
        attributes: Vec<KeyValue>,
    ) -> Self {
        Step {
            name,
            kind,
            number: None,
            within: None,
            elapsed,
            ended: SystemTime::now(),
            attributes,
            failure,
        }
    }

    fn of_call(record: &Record) -> Self {
        let texts = [
            ("mcp.method.name", Some("tools/call")),
            ("gen_ai.tool.name", Some(&*record.tool)),
            ("witling.call.id", Some(&*record.id)),
            ("witling.package", record.package.as_deref()),
            ("witling.digest", record.digest.as_deref()),
            ("witling.session", record.session.as_deref()),
            ("witling.token", record.token.as_deref()),
            ("enduser.id", record.subject.as_deref()),
        ];
        let attributes = texts
            .into_iter()
            .filter_map(|(key, text)| Some(KeyValue::new(key, text?.to_owned())));
        let name = match &record.package {
            Some(package) => format!("tools/call {package}__{}", record.tool),
            None => "tools/call".into(),
        };
        let failure = record.kind.clone().or_else(|| failure(record.status));
        Step::new(
            name,
            SpanKind::Server,
            Duration::from_secs_f64(record.elapsed_ms / 1e3),
            failure,
            attributes.collect(),
        )
    }

    pub(super) fn of_event(event: &Event<'_>) -> Option<Self> {
        match *event {
            Event::Gateway {
                number,
                within,
                tool,
                outcome,
                elapsed,
                ..
            } => {
                let attributes = vec![KeyValue::new("gen_ai.tool.name", format!("{tool:.200}"))];
                let step = Step::new(
                    format!("gateway {tool:.200}"),
                    SpanKind::Internal,
                    elapsed,
                    failure(outcome.status()),
                    attributes,
                );
                Some(Step {
                    number: Some(number),
                    within,
                    ..step
                })
            }
            Event::Request {
                within,
                method,
                origin,
                status,
                error,
                sent,
                received,
                elapsed,
                ..
            } => {
                let mut attributes = vec![
                    KeyValue::new("http.request.method", format!("{method:.20}")),
                    KeyValue::new("witling.origin", format!("{origin:.300}")),
                    KeyValue::new("http.request.body.size", sent as i64),
                    KeyValue::new("http.response.body.size", received as i64),
                ];
                attributes.extend(
                    status.map(|status| {
                        KeyValue::new("http.response.status_code", i64::from(status))
                    }),
                );
                let failure = status
                    .filter(|status| *status >= 400)
                    .map(|status| status.to_string())
                    .or(error.map(|_| "failed".into()));
                Some(Step {
                    within,
                    ..Step::new(
                        format!("{method:.20}"),
                        SpanKind::Client,
                        elapsed,
                        failure,
                        attributes,
                    )
                })
            }
            #[allow(
                unreachable_patterns,
                reason = "outside this crate, events are not exhaustive"
            )]
            _ => None,
        }
    }
}

fn failure(status: &str) -> Option<String> {
    (status != "ok").then(|| status.into())
}
