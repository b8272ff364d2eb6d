//! Shows the diagnostics that `RUST_LOG` asks for, from witling and from its libraries.

use std::fmt;
use std::time::SystemTime;

use serde_json::{Map, Value, json};
use tracing::field::{Field, Visit};
use tracing::span::{Attributes, Id};
use tracing::{Event, Subscriber};
use tracing_subscriber::layer::{Context, SubscriberExt};
use tracing_subscriber::registry::LookupSpan;
use tracing_subscriber::util::SubscriberInitExt;
use tracing_subscriber::{EnvFilter, Layer};

use crate::output;

/// One event, with the fields of the spans that it happened in.
struct Diagnostic<'a> {
    level: &'a str,
    target: String,
    message: String,
    fields: Map<String, Value>,
}

/// Prints each diagnostic as a line of text on stderr.
pub(crate) fn to_stderr() {
    install(
        |Diagnostic {
             level,
             target,
             message,
             fields,
         }| {
            let fields: String = fields
                .iter()
                .map(|(name, value)| format!(" {name}={value}"))
                .collect();
            output::note(&format!("{level} {target}: {message}{fields}"));
        },
    );
}

/// Makes each diagnostic an event of the server's log, so that every line there is still JSON.
pub(crate) fn to_log(write: impl Fn(&str) + Send + Sync + 'static) {
    install(
        move |Diagnostic {
                  level,
                  target,
                  message,
                  fields,
              }| {
            let time = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
            let line = json!({
                "timeMs": time.as_millis(),
                "event": "diagnostic",
                "level": level.to_ascii_lowercase(),
                "target": target,
                "message": message,
                "fields": fields,
            });
            write(&line.to_string());
        },
    );
}

/// Without `RUST_LOG` nothing is installed, and diagnostics cost next to nothing.
fn install(show: impl Fn(Diagnostic<'_>) + Send + Sync + 'static) {
    let Some(directives) = std::env::var("RUST_LOG")
        .ok()
        .filter(|text| !text.is_empty())
    else {
        return;
    };
    match EnvFilter::try_new(directives) {
        Ok(filter) => tracing_subscriber::registry()
            .with(filter)
            .with(Show(show))
            .init(),
        Err(error) => show(Diagnostic {
            level: "WARN",
            target: "witling".into(),
            message: format!("RUST_LOG is ignored: {error}"),
            fields: Map::new(),
        }),
    }
}

struct Show<F>(F);

impl<S, F> Layer<S> for Show<F>
where
    S: Subscriber + for<'a> LookupSpan<'a>,
    F: Fn(Diagnostic<'_>) + 'static,
{
    fn on_new_span(&self, attributes: &Attributes<'_>, id: &Id, context: Context<'_, S>) {
        let mut fields = Fields::default();
        attributes.record(&mut fields);
        if let Some(span) = context.span(id) {
            span.extensions_mut().insert(fields);
        }
    }

    fn on_event(&self, event: &Event<'_>, context: Context<'_, S>) {
        let mut fields = Fields::default();
        for span in context
            .event_scope(event)
            .into_iter()
            .flat_map(|scope| scope.from_root())
        {
            if let Some(Fields(outer)) = span.extensions().get() {
                fields.0.extend(outer.clone());
            }
        }
        event.record(&mut fields);
        let mut take = |name| Some(fields.0.remove(name)?.as_str()?.to_owned());
        let message = take("message").unwrap_or_default();
        // An event from the `log` crate carries its real target in a field.
        let target = take("log.target").unwrap_or_else(|| event.metadata().target().into());
        fields.0.retain(|name, _| !name.starts_with("log."));
        (self.0)(Diagnostic {
            level: event.metadata().level().as_str(),
            target,
            message,
            fields: fields.0,
        });
    }
}

#[derive(Default)]
struct Fields(Map<String, Value>);

impl Visit for Fields {
    fn record_str(&mut self, field: &Field, value: &str) {
        self.0.insert(field.name().into(), value.into());
    }

    fn record_u64(&mut self, field: &Field, value: u64) {
        self.0.insert(field.name().into(), value.into());
    }

    fn record_debug(&mut self, field: &Field, value: &dyn fmt::Debug) {
        self.record_str(field, &format!("{value:?}"));
    }
}
