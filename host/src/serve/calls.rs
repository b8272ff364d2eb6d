//! A client's call, from a tool's name to a result and a record.

use std::sync::Arc;
use std::time::{Instant, SystemTime};

use http::HeaderMap;
use rmcp::ErrorData;
use rmcp::model::{CallToolResult, ContentBlock, RequestId};
use serde_json::json;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use super::admission::{Admitted, Busy, CallKey};
use super::catalog::{Catalog, PackageEntry};
use super::identity::Identity;
use super::records::{Record, new_id, report_size};
use super::results::Presenter;
use super::served::{Invocation, ServedPackage};
use super::shares::Place;
use super::state::State;
use super::steps::Steps;
use super::{gateways, names};
use crate::util::milliseconds;
use crate::{Call, Error, Outcome, Report, Session};

/// Who is asking.
#[derive(Clone)]
pub(super) struct Caller {
    pub(super) identity: Arc<Identity>,
    pub(super) session: Session,
    /// Whether the session was named in the URL.
    pub(super) keeps_versions: bool,
    /// Its `Mcp-Session-Id`, within which requests' ids are distinct.
    pub(super) client: Option<String>,
    /// There are none on stdio.
    pub(super) headers: Arc<HeaderMap>,
    /// Whether its revision of MCP repeats arguments in headers.
    pub(super) repeats_arguments: bool,
}

impl Caller {
    /// A call has a key only if its client can be told from others.
    pub(super) fn call_key(&self, request: RequestId) -> Option<CallKey> {
        let client = self.client.clone()?;
        Some(CallKey {
            session: self.session.name().map(String::from),
            client,
            request,
        })
    }
}

/// What a client has asked for.
pub(super) struct Asked<'a> {
    pub(super) id: RequestId,
    pub(super) name: &'a str,
    pub(super) args: &'a str,
    /// This is from the request's `_meta`, which outranks its header.
    pub(super) traceparent: Option<&'a str>,
}

/// Why there is nothing to run.
enum Unavailable {
    Unknown,
    HeaderMismatch(String),
    Because(String),
    Cancelled,
}

/// A call that is ready to run.
struct Prepared {
    served: Arc<ServedPackage>,
    invocation: Invocation,
    call: Call,
    _place: Option<Place>,
}

impl State {
    pub(super) async fn call(
        &self,
        caller: &Caller,
        asked: Asked<'_>,
        cancel: &CancellationToken,
    ) -> Result<CallToolResult, ErrorData> {
        let (started, steps) = (Instant::now(), Steps::default());
        let mut record = new_record(caller, asked.name);
        let admitted = self.admit(caller, asked.id.clone(), cancel);
        let result = match (&admitted, self.health.closed()) {
            (Err(why), _) => Err(self.busy(why)),
            (Ok(_), Some(why)) => Err(Unavailable::Because(why)),
            (Ok(_), None) => {
                let run = self.run(caller, &asked, &steps, &mut record);
                cancel
                    .run_until_cancelled(run)
                    .await
                    .unwrap_or(Err(Unavailable::Cancelled))
            }
        };
        let result = result.or_else(|unavailable| {
            let why = match &unavailable {
                Unavailable::Unknown => format!("there is no tool named {:.200}", asked.name),
                Unavailable::HeaderMismatch(why) | Unavailable::Because(why) => why.clone(),
                Unavailable::Cancelled => "the call was cancelled".into(),
            };
            if record.report.is_none() && !matches!(unavailable, Unavailable::Cancelled) {
                record.status = "refused";
                // The message of a mismatch quotes an argument.
                record.reason = Some(match unavailable {
                    Unavailable::HeaderMismatch(_) => {
                        "its headers do not match its arguments".into()
                    }
                    _ => why.clone(),
                });
            }
            match unavailable {
                Unavailable::Unknown => Err(ErrorData::invalid_params(why, None)),
                Unavailable::HeaderMismatch(_) => Err(ErrorData::header_mismatch(why, None)),
                _ => Ok(CallToolResult::error(vec![ContentBlock::text(why)])),
            }
        });
        record.elapsed_ms = started.elapsed().as_micros() as f64 / 1e3;
        let in_header = || caller.headers.get("traceparent")?.to_str().ok();
        self.file(record, &steps, asked.traceparent.or_else(in_header));
        result
    }

    fn admit(
        &self,
        caller: &Caller,
        id: RequestId,
        cancel: &CancellationToken,
    ) -> Result<Admitted<'_>, Busy> {
        let catalog = self.catalog.get();
        let rationed =
            Some(&*caller.identity).filter(|identity| catalog.tokens.is_rationed(identity));
        self.admission
            .admit(&catalog.settings, rationed, caller.call_key(id), cancel)
    }

    /// Records a call that was turned away before it got here.
    pub(super) fn record_refusal(&self, caller: &Caller, name: &str, reason: String) {
        let record = Record {
            status: "refused",
            reason: Some(reason),
            ..new_record(caller, name)
        };
        self.file(record, &Steps::default(), None);
    }

    fn busy(&self, why: &Busy) -> Unavailable {
        self.metrics.count_busy();
        Unavailable::Because(format!("the server is busy: {why}; try again shortly"))
    }

    /// Fills in `record` as it goes, since it may be cancelled at any point.
    async fn run(
        &self,
        caller: &Caller,
        asked: &Asked<'_>,
        steps: &Steps,
        record: &mut Record,
    ) -> Result<CallToolResult, Unavailable> {
        let Prepared {
            served,
            invocation,
            call,
            _place,
        } = self.prepare(caller, asked, steps, record).await?;
        record.digest = Some(served.package.digest().into());
        record.newest_digest = self.newer_than(&served);
        record.tool = format!("{:.200}", invocation.tool);
        record.args = invocation.args;
        let report: &Report = record.report.insert(call.await);
        record.status = report.outcome.status();
        record.gateway_calls = report.gateway_calls;
        if let Outcome::Crash(crash) = &report.outcome {
            record.kind = Some(crash.kind.to_string());
        }

        let settings = self.catalog.get().settings.clone();
        let presenter = Presenter {
            log: &self.log,
            settings: &settings,
            session: &caller.session,
            abi: served.package.abi(),
            output: invocation.output.as_deref(),
            host: &self.host,
            id: &record.id,
        };
        let busy = |_: Error| {
            Unavailable::Because(self.no_memory_for("the answer of this call, which has run"))
        };
        // The result is a copy of the report, and saving a part of it takes another.
        let _memory = self.host.reserve(3 * report_size(report)).map_err(busy)?;
        Box::pin(presenter.present(&report.outcome))
            .await
            .map_err(busy)
    }

    async fn prepare(
        &self,
        caller: &Caller,
        asked: &Asked<'_>,
        steps: &Steps,
        record: &mut Record,
    ) -> Result<Prepared, Unavailable> {
        let Asked { name, args, .. } = *asked;
        let could_have = |(package, entry): &(&String, &PackageEntry)| {
            entry.config.served
                && names::tool_part(name, &entry.listed_name).is_some()
                && caller.identity.allowance.has_package(package)
        };
        let is_awaited = |catalog: &Catalog| {
            catalog
                .packages
                .iter()
                .filter(could_have)
                .any(|(_, entry)| {
                    entry.is_awaited() || catalog.has_gateway_to_come(&entry.config.grant)
                })
        };
        let catalog = self.catalog.settled(is_awaited).await;
        let mut entries: Vec<_> = catalog.packages.iter().filter(could_have).collect();
        // `a__b__c` is more likely a tool of `a__b` than of an `a` that takes any name.
        entries.sort_by_key(|(_, entry)| {
            (entry.clash.is_some(), usize::MAX - entry.listed_name.len())
        });

        let failed = |error: &Error| Unavailable::Because(self.log.explain(error));
        let mut unavailable = Unavailable::Unknown;
        for (package, entry) in entries {
            record.package = Some(package.clone());
            let resolved = self
                .resolve(caller, package, entry)
                .await
                .map_err(|error| failed(&error))?;
            let Some(served) = resolved.filter(|_| entry.is_served()) else {
                unavailable = Unavailable::Because(if entry.loading {
                    format!("{package} is still loading; try again shortly")
                } else {
                    format!("{package} could not be loaded; the server's log says why")
                });
                continue;
            };
            let Some(invocation) = served.find(name, args) else {
                continue;
            };
            let invocation = invocation.map_err(Unavailable::Because)?;
            if caller.repeats_arguments {
                served
                    .check_headers(name, args, &caller.headers)
                    .map_err(Unavailable::HeaderMismatch)?;
            }
            let place = self
                .take_place(caller, &catalog, entry, served.package.weight())
                .await
                .map_err(|why| self.busy(&why))?;
            let call = served.package.call(&invocation.tool, &invocation.args);
            let call = self
                .equip(call, caller, &catalog, entry, steps)
                .await
                .map_err(|error| failed(&error))?;
            return Ok(Prepared {
                served,
                invocation,
                call,
                _place: place,
            });
        }
        Err(unavailable)
    }

    /// Waits for the caller's turn to run, for as long as the call itself may take.
    async fn take_place(
        &self,
        caller: &Caller,
        catalog: &Catalog,
        entry: &PackageEntry,
        weight: u32,
    ) -> Result<Option<Place>, Busy> {
        if !catalog.tokens.is_rationed(&caller.identity) {
            return Ok(None);
        }
        let mut place =
            self.admission
                .shares
                .enter(&caller.identity, weight, catalog.settings.max_queue)?;
        timeout(entry.config.grant.limits().timeout(), place.turn())
            .await
            .map_err(|_| Busy::Late)?;
        Ok(Some(place))
    }

    async fn equip(
        &self,
        call: Call,
        caller: &Caller,
        catalog: &Catalog,
        entry: &PackageEntry,
        steps: &Steps,
    ) -> Result<Call, Error> {
        let headers = caller.headers.clone();
        let user = caller
            .identity
            .user()
            .headers(move |name| Some(headers.get(name)?.to_str().ok()?.into()));
        let mut call = call
            .grant(gateways::grant(caller, catalog, entry))
            .session(&caller.session)
            .user(user)
            .isolate_files();
        let has_tools = entry.config.grant.has_tools();
        if has_tools {
            call = call.gateway(Box::pin(self.router(caller, catalog)).await?);
        }
        if has_tools || self.telemetry.is_some() {
            call = steps.follow(
                call,
                self.telemetry
                    .as_ref()
                    .and_then(|_| self.host.reserve(0).ok()),
            );
        }
        Ok(call)
    }

    fn newer_than(&self, served: &ServedPackage) -> Option<String> {
        let catalog = self.catalog.get();
        let newest = catalog
            .packages
            .get(served.package.name())?
            .current
            .as_ref()?
            .package
            .digest();
        (newest != served.package.digest()).then(|| newest.into())
    }

    /// Tells the operator of a call that has ended.
    fn file(&self, mut record: Record, steps: &Steps, traceparent: Option<&str>) {
        let spans;
        (record.gateway, spans) = steps.take();
        if record.report.is_none() {
            record.gateway_calls = record.gateway.len() as u64;
        }
        record.trace_id = self
            .telemetry
            .as_ref()
            .and_then(|telemetry| telemetry.export(traceparent, &record, spans));
        let settings = self.catalog.get().settings.clone();
        for log in record
            .report
            .iter()
            .filter(|_| settings.guest_logs)
            .flat_map(|report| &report.logs)
        {
            let package = log.package.as_ref().or(record.package.as_ref());
            self.log.event("guest-log", json!({"call": record.id, "package": package, "level": log.level.to_string(), "message": log.message}));
        }
        self.log.event("call", &record);
        self.metrics.count(&record);
        self.records.keep(record, settings.memory);
    }
}

/// The record of a call that has got nowhere yet.
fn new_record(caller: &Caller, name: &str) -> Record {
    Record {
        id: new_id(),
        started_ms: milliseconds(SystemTime::now()),
        session: caller.session.name().map(String::from),
        token: caller.identity.token_name().map(String::from),
        subject: caller.identity.subject().map(String::from),
        tool: format!("{name:.200}"),
        status: "cancelled",
        reach: caller.identity.allowance.packages.clone(),
        ..Record::default()
    }
}
