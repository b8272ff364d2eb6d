//! A client's call, from a tool's name to a result and a record.

use std::sync::{Arc, Mutex};
use std::time::{Instant, SystemTime};

use http::HeaderMap;
use rmcp::ErrorData;
use rmcp::model::{CallToolResult, ContentBlock, RequestId};
use tokio_util::sync::CancellationToken;

use super::admission::CallKey;
use super::catalog::{Catalog, PackageEntry};
use super::names;
use super::records::{GatewayCall, Record, new_id, report_size};
use super::results::Presenter;
use super::served::{Invocation, ServedPackage};
use super::state::State;
use crate::util::{lock, milliseconds};
use crate::{Call, Error, Event, Report, Router, Session};

/// The most gateway calls that a record names.
const MAX_GATEWAY_CALLS: usize = 32;

/// Who is asking.
#[derive(Clone)]
pub(super) struct Caller {
    pub(super) session: Session,
    /// Whether the session was named in the URL.
    pub(super) keeps_versions: bool,
    /// The name of its token.
    pub(super) token: Option<String>,
    /// Its `Mcp-Session-Id`, within which requests' ids are distinct.
    pub(super) client: Option<String>,
    /// Its headers, if its revision of MCP repeats arguments in them.
    pub(super) headers: Option<HeaderMap>,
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

/// Why there is nothing to run.
enum Unavailable {
    Unknown,
    HeaderMismatch(String),
    Because(String),
}

impl State {
    pub(super) async fn call(
        &self,
        caller: &Caller,
        name: &str,
        args: &str,
        request: RequestId,
        cancel: &CancellationToken,
    ) -> Result<CallToolResult, ErrorData> {
        let admitted = self.admission.admit(
            &self.catalog.get().settings,
            caller.call_key(request),
            cancel,
        );
        let result = match admitted {
            Ok(_admitted) => match self.health.closed() {
                Some(why) => Err(Unavailable::Because(why)),
                None => self.try_call(caller, name, args, cancel).await,
            },
            Err(why) => {
                self.metrics.count_busy();
                Err(Unavailable::Because(format!(
                    "the server is busy: {why}; try again shortly"
                )))
            }
        };
        result.or_else(|unavailable| match unavailable {
            Unavailable::Unknown => Err(ErrorData::invalid_params(
                format!("there is no tool named {name:.200}"),
                None,
            )),
            Unavailable::HeaderMismatch(why) => Err(ErrorData::header_mismatch(why, None)),
            Unavailable::Because(why) => Ok(CallToolResult::error(vec![ContentBlock::text(why)])),
        })
    }

    async fn try_call(
        &self,
        caller: &Caller,
        name: &str,
        args: &str,
        cancel: &CancellationToken,
    ) -> Result<CallToolResult, Unavailable> {
        let time = SystemTime::now();
        let started = Instant::now();
        let cancelled = || Unavailable::Because("the call was cancelled".into());
        let gateway_calls = Arc::default();
        let prepared = cancel
            .run_until_cancelled(self.prepare(caller, name, args, &gateway_calls))
            .await;
        let (served, invocation, call) = prepared.ok_or_else(cancelled)??;
        let report = cancel.run_until_cancelled(call.into_future()).await;

        let id = new_id();
        let settings = self.catalog.get().settings.clone();
        let presenter = Presenter {
            log: &self.log,
            settings: &settings,
            session: &caller.session,
            abi: served.package.abi(),
            output: invocation.output.as_deref(),
            host: &self.host,
            id: &id,
        };
        let present = async |report: &Report| {
            // The result is a copy of the report, and saving a part of it takes another.
            let _memory = self.host.reserve(3 * report_size(report))?;
            Box::pin(presenter.present(&report.outcome)).await
        };
        let presented = match &report {
            Some(report) => cancel.run_until_cancelled(present(report)).await,
            None => None,
        };
        let busy = |_: Error| {
            Unavailable::Because(self.no_memory_for("the answer of this call, which has run"))
        };
        let result = presented
            .ok_or_else(cancelled)
            .and_then(|it| it.map_err(busy));
        let gateway: Vec<GatewayCall> = std::mem::take(&mut lock(&gateway_calls));
        let record = Record {
            id,
            started_ms: milliseconds(time),
            session: caller.session.name().map(String::from),
            token: caller.token.clone(),
            package: served.package.name().into(),
            digest: served.package.digest().into(),
            tool: format!("{:.200}", invocation.tool),
            status: report
                .as_ref()
                .map_or("cancelled", |report| report.outcome.status()),
            elapsed_ms: started.elapsed().as_micros() as f64 / 1e3,
            gateway_calls: report
                .as_ref()
                .map_or(gateway.len() as u64, |report| report.gateway_calls),
            gateway,
            args: invocation.args,
            report,
        };
        self.log.event("call", &record);
        self.metrics.count(&record);
        self.records.keep(record, settings.memory);
        result
    }

    async fn prepare(
        &self,
        caller: &Caller,
        name: &str,
        args: &str,
        gateway_calls: &Arc<Mutex<Vec<GatewayCall>>>,
    ) -> Result<(Arc<ServedPackage>, Invocation, Call), Unavailable> {
        let could_have = |entry: &PackageEntry| {
            entry.config.served && names::tool_part(name, &entry.listed_name).is_some()
        };
        let is_awaited = |catalog: &Catalog| {
            let mut entries = catalog.packages.values().filter(|entry| could_have(entry));
            let is_incomplete = || catalog.is_loading() || catalog.is_connecting();
            entries.any(|entry| {
                entry.is_awaited() || (entry.config.grant.has_tools() && is_incomplete())
            })
        };
        let catalog = self.catalog.settled(is_awaited).await;
        let mut entries: Vec<_> = catalog
            .packages
            .iter()
            .filter(|(_, entry)| could_have(entry))
            .collect();
        // `a__b__c` is more likely a tool of `a__b` than of an `a` that takes any name.
        entries.sort_by_key(|(_, entry)| {
            (entry.clash.is_some(), usize::MAX - entry.listed_name.len())
        });

        let failed = |error: &Error| Unavailable::Because(self.log.explain(error));
        let mut unavailable = Unavailable::Unknown;
        for (package, entry) in entries {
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
            if let Some(headers) = &caller.headers {
                let checked = served.check_headers(name, args, headers);
                checked.map_err(Unavailable::HeaderMismatch)?;
            }
            let grant = &entry.config.grant;
            let call = served.package.call(&invocation.tool, &invocation.args);
            let mut call = call
                .grant(grant.clone())
                .session(&caller.session)
                .isolate_files();
            if grant.has_tools() {
                call = call
                    .gateway(
                        Box::pin(self.router(caller, &catalog))
                            .await
                            .map_err(|error| failed(&error))?,
                    )
                    .trace(collect(gateway_calls.clone()));
            }
            return Ok((served, invocation, call));
        }
        Err(unavailable)
    }

    /// The version of a package that `caller` gets, if there is one.
    pub(super) async fn resolve(
        &self,
        caller: &Caller,
        name: &str,
        entry: &PackageEntry,
    ) -> Result<Option<Arc<ServedPackage>>, Arc<Error>> {
        if !caller.keeps_versions {
            return Ok(entry.current.clone());
        }
        self.versions
            .for_session(&caller.session, name, entry)
            .await
    }

    /// A gateway to every package, in the version that `caller` gets, and to every upstream.
    async fn router(&self, caller: &Caller, catalog: &Catalog) -> Result<Router, Error> {
        let mut router = Router::new();
        for (name, entry) in &catalog.packages {
            match self.resolve(caller, name, entry).await {
                Ok(Some(served)) => {
                    router
                        .add(served.package.clone(), entry.config.grant.clone())
                        .await?
                }
                _ => router.add_unavailable(name),
            }
        }
        for upstream in catalog.upstreams.values() {
            router.add_connection(&upstream.connection)?;
        }
        Ok(router)
    }
}

fn collect(gateway_calls: Arc<Mutex<Vec<GatewayCall>>>) -> impl Fn(&Event<'_>) {
    move |event| {
        let mut gateway_calls = lock(&gateway_calls);
        if let Event::Gateway {
            depth,
            tool,
            outcome,
            ..
        } = event
            && gateway_calls.len() < MAX_GATEWAY_CALLS
        {
            gateway_calls.push(GatewayCall {
                tool: format!("{tool:.200}"),
                depth: *depth,
                status: outcome.status(),
            });
        }
    }
}
