//! Prometheus metrics. No label holds anything that a guest or a client chose.

use prometheus_client::encoding::text::encode;
use prometheus_client::metrics::counter::{ConstCounter, Counter};
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::{ConstGauge, Gauge};
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;

use super::catalog::Catalog;
use super::records::Record;
use crate::HostUsage;

type Label = (&'static str, String);

pub(super) struct Metrics {
    calls: Family<[Label; 2], Counter>,
    seconds: Family<[Label; 1], Histogram, fn() -> Histogram>,
    busy: Counter,
}

impl Metrics {
    pub(super) fn new() -> Self {
        Metrics {
            calls: Family::default(),
            seconds: Family::new_with_constructor(|| {
                Histogram::new(exponential_buckets(0.001, 4.0, 10))
            }),
            busy: Counter::default(),
        }
    }

    pub(super) fn count(&self, record: &Record) {
        let Some(package) = record.package.as_ref().filter(|_| record.reason.is_none()) else {
            return;
        };
        // The encoder does not escape labels.
        let package = || ("package", package.replace(['"', '\\', '\n'], "_"));
        self.calls
            .get_or_create(&[package(), ("status", record.status.into())])
            .inc();
        self.seconds
            .get_or_create(&[package()])
            .observe(record.elapsed_ms / 1e3);
    }

    pub(super) fn count_busy(&self) {
        self.busy.inc();
    }

    /// All metrics, in the OpenMetrics text format.
    pub(super) fn render(
        &self,
        catalog: &Catalog,
        usage: HostUsage,
        in_flight: usize,
        log_dropped: u64,
    ) -> String {
        let mut registry = Registry::with_prefix("witling");
        registry.register("calls", "Calls that have ended", self.calls.clone());
        registry.register(
            "call_duration_seconds",
            "How long calls took",
            self.seconds.clone(),
        );
        registry.register("busy", "Requests that were turned away", self.busy.clone());
        let dropped = ConstCounter::new(log_dropped);
        registry.register("log_dropped", "Log lines that were dropped", dropped);
        let packages = Family::<[(&str, &str); 1], Gauge>::default();
        for state in ["ready", "loading", "failed"] {
            let count = catalog
                .packages
                .values()
                .filter(|entry| entry.state() == state)
                .count();
            packages
                .get_or_create(&[("state", state)])
                .set(count as i64);
        }
        registry.register("packages", "Packages in the configuration", packages);
        for (name, help, value) in [
            (
                "calls_in_flight",
                "Calls that are running or waiting",
                in_flight as u64,
            ),
            (
                "memory_bytes",
                "Memory that calls and clients hold",
                usage.memory,
            ),
            ("disk_bytes", "What all volumes hold", usage.disk),
            (
                "sessions",
                "Sessions in the state directory",
                usage.sessions,
            ),
        ] {
            registry.register(name, help, ConstGauge::new(value));
        }
        let mut text = String::new();
        _ = encode(&mut text, &registry);
        text
    }
}
