//! The routes that say what the server has, and has done.

use std::net::SocketAddr;
use std::sync::Arc;

use axum::response::{IntoResponse, Response};
use axum::{Extension, Json};
use http::{StatusCode, header};
use serde::Serialize;
use serde_json::{Value, json};

use super::access::{self, Who};
use super::{Path, Refusal, Shared};
use crate::Report;
use crate::serve::records::Record;

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

/// Tells this process from the others behind a balancer.
#[derive(Clone)]
pub(super) struct Replica(String);

impl Replica {
    pub(super) fn at(address: SocketAddr) -> Self {
        let host = std::env::var("HOSTNAME")
            .ok()
            .filter(|host| host.bytes().all(|byte| byte.is_ascii_graphic()));
        Replica(host.map_or_else(
            || address.to_string(),
            |host| format!("{host}:{}", address.port()),
        ))
    }
}

/// A broken package does not make it unready, since the others serve.
pub(super) async fn ready(state: Shared) -> (StatusCode, String) {
    if state.admission.draining.is_cancelled() {
        (StatusCode::SERVICE_UNAVAILABLE, "draining\n".into())
    } else if let Some(fault) = state.health.worst() {
        (StatusCode::SERVICE_UNAVAILABLE, format!("{fault}\n"))
    } else if state.catalog.get().is_loading() && !state.catalog.get().is_reloaded {
        (StatusCode::SERVICE_UNAVAILABLE, "loading\n".into())
    } else {
        (StatusCode::OK, "ok\n".into())
    }
}

pub(super) async fn metrics(state: Shared, who: Who) -> Result<Response, Refusal> {
    if !who.is_operator() {
        return Err(Refusal::new(
            StatusCode::FORBIDDEN,
            "metrics need a token for every session and package",
        ));
    }
    let text = state.metrics.render(
        &state.catalog.get(),
        state.host.usage(),
        state.admission.in_flight(),
        state.log.dropped(),
    );
    Ok(([(header::CONTENT_TYPE, OPEN_METRICS)], text).into_response())
}

/// Who is asking, and for an operator, what is wrong beside the packages.
pub(super) async fn status(state: Shared, who: Who) -> Json<Value> {
    let catalog = state.catalog.get();
    let config = catalog
        .config_error
        .clone()
        .map(|why| ("configuration".into(), why));
    let tokens = catalog
        .tokens
        .faults
        .iter()
        .map(|why| ("tokens".into(), why.clone()));
    let issuer = catalog
        .issuer
        .iter()
        .filter_map(|issuer| Some(("issuer".into(), issuer.failure()?)));
    let upstreams = catalog
        .upstreams
        .iter()
        .filter_map(|(name, upstream)| Some((format!("upstream {name}"), upstream.error.clone()?)));
    let health = state
        .health
        .worst()
        .map(|fault| ("server".into(), fault.to_string()));
    let problems = config
        .into_iter()
        .chain(tokens)
        .chain(issuer)
        .chain(upstreams)
        .chain(health)
        .filter(|_| who.is_operator());
    let session = access::session(&state, &who, None).ok();
    Json(json!({
        "token": who.token_name(),
        "subject": who.subject(),
        "operator": who.is_operator(),
        "session": session.as_ref().and_then(|session| Some(who.own_name(session.name()?))),
        "problems": Vec::from_iter(problems.map(|(of, message): (String, _)| json!({"of": of, "message": message}))),
    }))
}

/// Anyone but an operator is shown only what their clients would be.
pub(super) async fn packages(state: Shared, who: Who) -> Json<Vec<Value>> {
    let (catalog, is_operator) = (state.catalog.get(), who.is_operator());
    let shown = catalog.packages.iter().filter(|(name, entry)| {
        is_operator || (entry.config.served && who.allowance.has_package(name))
    });
    let packages = shown.map(|(name, entry)| {
        let package = entry.current.as_ref().map(|served| &served.package);
        let grant = Some(&entry.config.grant).filter(|_| is_operator);
        json!({
            "name": name,
            "state": entry.state(),
            "stale": package.is_some() && entry.error.is_some(),
            "served": entry.config.served,
            "error": entry.problem().filter(|_| is_operator),
            "abi": package.map(|package| package.abi().name()),
            "digest": package.map(|package| package.digest()),
            "description": package.and_then(|package| package.description()),
            "runsScripts": entry.describes_its_grant(),
            "needs": package.and_then(|package| package.needs()),
            "granted": grant.map(|grant| grant.as_needs()),
            "ungranted": package.zip(grant).map(|(package, grant)| package.ungranted_needs(grant)),
            "tools": entry.current.as_ref().map_or(&[][..], |served| &served.listing),
        })
    });
    Json(packages.collect())
}

fn records_of(state: &Shared, who: &Who) -> Vec<Arc<Record>> {
    let mut records = state.records.latest();
    let has = |name: &String| who.allowance.has_package(name);
    records.retain(|record| {
        // A call that used the gateway, or found no package, may tell of any package within its caller's reach.
        let is_plain =
            record.package.is_some() && record.report.is_some() && record.gateway_calls == 0;
        let has_reach = who.allowance.packages.is_none()
            || record
                .reach
                .as_ref()
                .is_some_and(|reach| reach.iter().all(has));
        who.has_session(record.session.as_deref())
            && record.package.iter().all(has)
            && (is_plain || has_reach)
    });
    records
}

/// The record, with its session named as the viewer names it.
fn shown(record: &Record, who: &Who) -> Value {
    let mut shown = json!(record);
    shown["session"] = record
        .session
        .as_deref()
        .map(|name| who.own_name(name))
        .into();
    shown
}

pub(super) async fn calls(
    state: Shared,
    who: Who,
    Extension(Replica(name)): Extension<Replica>,
) -> Response {
    let records = Vec::from_iter(
        records_of(&state, &who)
            .iter()
            .map(|record| shown(record, &who)),
    );
    ([("witling-replica", name)], Json(records)).into_response()
}

pub(super) async fn call(state: Shared, who: Who, id: Path<String>) -> Result<Response, Refusal> {
    #[derive(Serialize)]
    struct Whole<'a> {
        #[serde(flatten)]
        record: Value,
        args: &'a str,
        report: Option<Report>,
    }
    let (id, records) = (id?, records_of(&state, &who));
    let record = records.iter().find(|record| record.id == *id);
    let record = record.ok_or_else(|| {
        Refusal::new(
            StatusCode::NOT_FOUND,
            "that is not one of this server's latest calls",
        )
    })?;
    let mut report = record.report.clone();
    // The host's own lines name secrets' files, private addresses and upstreams' programs.
    if let Some(report) = report.as_mut().filter(|_| !who.is_operator()) {
        report.logs.clear();
    }
    Ok(Json(Whole {
        record: shown(record, &who),
        args: &record.args,
        report,
    })
    .into_response())
}
