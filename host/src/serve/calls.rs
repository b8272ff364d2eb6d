//! A client's call, from a tool's name to a result and a record.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::{Instant, SystemTime};

use rmcp::ErrorData;
use rmcp::model::{CallToolResult, ContentBlock, JsonObject, RequestId};
use tokio_util::sync::CancellationToken;

use super::catalog::{Catalog, Slot};
use super::offer::{Invocation, Offer};
use super::records::{Hop, Record};
use super::results::Presenter;
use super::{State, new_id};
use crate::serialize::milliseconds;
use crate::threads::lock;
use crate::{Call, Event, Router, Session};

/// The most gateway calls that a record names.
const MAX_HOPS: usize = 32;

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
}

/// The calls that a request of its own can cancel.
pub(super) type Cancels = HashMap<CancelKey, CancellationToken>;
type CancelKey = (Option<String>, String, RequestId);

impl Caller {
    fn cancel_key(&self, request: RequestId) -> Option<CancelKey> {
        Some((self.session.name().map(String::from), self.client.clone()?, request))
    }
}

/// Why there is nothing to run.
enum Unavailable {
    Unknown,
    Because(String),
}

impl State {
    pub(super) async fn call(
        &self,
        caller: &Caller,
        name: &str,
        args: &JsonObject,
        request: RequestId,
        cancel: &CancellationToken,
    ) -> Result<CallToolResult, ErrorData> {
        let _running = self.running.token();
        let key = caller.cancel_key(request);
        if let Some(key) = &key {
            lock(&self.cancels).insert(key.clone(), cancel.clone());
        }
        let result = self.try_call(caller, name, args, cancel).await;
        if let Some(key) = &key {
            lock(&self.cancels).remove(key);
        }
        result.or_else(|unavailable| match unavailable {
            Unavailable::Unknown => {
                Err(ErrorData::invalid_params(format!("there is no tool named {name:.200}"), None))
            }
            Unavailable::Because(why) => Ok(CallToolResult::error(vec![ContentBlock::text(why)])),
        })
    }

    pub(super) fn cancel(&self, caller: &Caller, request: RequestId) {
        if let Some(cancel) =
            caller.cancel_key(request).and_then(|key| lock(&self.cancels).remove(&key))
        {
            cancel.cancel();
        }
    }

    /// How many calls may be running or waiting.
    pub(super) fn capacity(&self) -> usize {
        self.host.0.queue.concurrency() + self.catalog.borrow().settings.max_queue
    }

    fn admit(&self) -> Result<(), Unavailable> {
        let why = if self.draining.is_cancelled() {
            "it is shutting down"
        } else if self.running.len() > self.capacity() {
            "too many calls are waiting"
        } else if self.host.0.memory.room() < 1 << 20 {
            "its calls hold all the memory that they may"
        } else {
            return Ok(());
        };
        self.metrics.count_busy();
        Err(Unavailable::Because(format!("the server is busy: {why}; try again shortly")))
    }

    async fn try_call(
        &self,
        caller: &Caller,
        name: &str,
        args: &JsonObject,
        cancel: &CancellationToken,
    ) -> Result<CallToolResult, Unavailable> {
        self.admit()?;
        let (time, started) = (SystemTime::now(), Instant::now());
        let cancelled = || Unavailable::Because("the call was cancelled".into());
        let hops = Arc::default();
        let prepared = cancel.run_until_cancelled(self.prepare(caller, name, args, &hops)).await;
        let (offer, invocation, call) = prepared.ok_or_else(cancelled)??;
        let report = cancel.run_until_cancelled(call.into_future()).await;

        let id = new_id();
        let presenter = Presenter {
            state: self,
            settings: &self.catalog().settings,
            session: &caller.session,
            abi: offer.package.abi(),
            wraps_output: invocation.wraps_output,
            id: &id,
        };
        let result = match &report {
            Some(report) => Ok(presenter.present(&report.outcome).await),
            None => Err(cancelled()),
        };
        let gateway: Vec<Hop> = std::mem::take(&mut lock(&hops));
        self.record(Record {
            id,
            started_ms: milliseconds(time),
            session: caller.session.name().map(String::from),
            token: caller.token.clone(),
            package: offer.package.name().into(),
            digest: offer.package.digest().into(),
            tool: format!("{:.200}", invocation.tool),
            status: report.as_ref().map_or("cancelled", |report| report.outcome.status()),
            elapsed_ms: started.elapsed().as_micros() as f64 / 1e3,
            gateway_calls: report
                .as_ref()
                .map_or(gateway.len() as u64, |report| report.gateway_calls),
            gateway,
            args: invocation.args,
            report,
        });
        result
    }

    async fn prepare(
        &self,
        caller: &Caller,
        name: &str,
        args: &JsonObject,
        hops: &Arc<Mutex<Vec<Hop>>>,
    ) -> Result<(Arc<Offer>, Invocation, Call), Unavailable> {
        let could_have = |slot: &Slot| slot.config.served && name.starts_with(&slot.prefix);
        let is_awaited = |catalog: &Catalog| {
            let mut slots = catalog.packages.values().filter(|slot| could_have(slot));
            let is_incomplete = || catalog.is_loading() || catalog.is_connecting();
            slots
                .any(|slot| slot.is_awaited() || (slot.config.grant.has_tools() && is_incomplete()))
        };
        let catalog = self.settled(is_awaited).await;
        let mut slots: Vec<_> =
            catalog.packages.iter().filter(|(_, slot)| could_have(slot)).collect();
        // `a__b__c` is more likely a tool of `a__b` than of an `a` that takes any name.
        slots.sort_by_key(|(_, slot)| (slot.clash.is_some(), usize::MAX - slot.prefix.len()));

        let mut unavailable = Unavailable::Unknown;
        for (package, slot) in slots {
            let resolved = self.resolve(caller, package, slot).await;
            let resolved = resolved.map_err(|error| Unavailable::Because(self.explain(&error)))?;
            let Some(offer) = resolved.filter(|_| slot.is_served()) else {
                unavailable = Unavailable::Because(match slot.loading {
                    true => format!("{package} is still loading; try again shortly"),
                    false => format!("{package} could not be loaded; the server's log says why"),
                });
                continue;
            };
            let Some(invocation) = offer.find(name, args) else {
                continue;
            };
            let invocation = invocation.map_err(Unavailable::Because)?;
            let grant = &slot.config.grant;
            let call = offer.package.call(&invocation.tool, &invocation.args);
            let mut call = call.grant(grant.clone()).session(&caller.session);
            if grant.has_tools() {
                call = call
                    .gateway(Box::pin(self.router(caller, &catalog)).await)
                    .trace(collect(hops.clone()));
            }
            return Ok((offer, invocation, call));
        }
        Err(unavailable)
    }

    async fn router(&self, caller: &Caller, catalog: &Catalog) -> Router {
        let mut router = Router::new();
        for (name, slot) in &catalog.packages {
            match self.resolve(caller, name, slot).await {
                Ok(Some(offer)) => router.push_package(
                    offer.package.clone(),
                    slot.config.grant.clone(),
                    offer.tools.clone(),
                ),
                _ => router.add_unavailable(name),
            }
        }
        for (name, remote) in &catalog.upstreams {
            match remote.tools.clone() {
                Some(tools) if !tools.is_empty() || remote.error.is_none() => {
                    router.push_upstream(remote.link.clone(), tools)
                }
                _ => router.add_unavailable(name),
            }
        }
        router
    }
}

fn collect(hops: Arc<Mutex<Vec<Hop>>>) -> impl Fn(&Event<'_>) {
    move |event| {
        let mut hops = lock(&hops);
        if let Event::Gateway { depth, tool, outcome, .. } = event
            && hops.len() < MAX_HOPS
        {
            hops.push(Hop {
                tool: format!("{tool:.200}"),
                depth: *depth,
                status: outcome.status(),
            });
        }
    }
}
