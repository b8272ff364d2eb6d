//! The routes that say what the server has, and has done.

use std::sync::Arc;

use axum::response::{IntoResponse, Response};
use axum::{Extension, Json};
use http::{StatusCode, header};
use serde::Serialize;
use serde_json::{Value, json};

use super::access::Access;
use super::{Path, Refusal, Shared};
use crate::Report;
use crate::serve::records::Record;

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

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

pub(super) async fn metrics(state: Shared, access: Extension<Access>) -> Result<Response, Refusal> {
    if access.is_limited() {
        return Err(Refusal::new(
            StatusCode::FORBIDDEN,
            "metrics need a token for every session",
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

/// A token for some sessions is shown what its clients would be.
pub(super) async fn packages(state: Shared, access: Extension<Access>) -> Json<Vec<Value>> {
    let catalog = state.catalog.get();
    let is_operator = !access.is_limited();
    let shown = catalog
        .packages
        .iter()
        .filter(|(_, entry)| is_operator || entry.config.served);
    let packages = shown.map(|(name, entry)| {
        let package = entry.current.as_ref().map(|served| &served.package);
        json!({
            "name": name,
            "state": entry.state(),
            "served": entry.config.served,
            "error": entry.problem().filter(|_| is_operator),
            "abi": package.map(|package| package.abi().name()),
            "digest": package.map(|package| package.digest()),
            "description": package.and_then(|package| package.description()),
            "tools": entry.current.as_ref().map_or(&[][..], |served| &served.listing),
        })
    });
    Json(packages.collect())
}

pub(super) async fn calls(state: Shared, access: Extension<Access>) -> Json<Vec<Arc<Record>>> {
    let mut records = state.records.latest();
    records.retain(|record| access.allows(record.session.as_deref()));
    Json(records)
}

pub(super) async fn call(
    state: Shared,
    access: Extension<Access>,
    id: Path<String>,
) -> Result<Response, Refusal> {
    #[derive(Serialize)]
    struct Whole<'a> {
        #[serde(flatten)]
        record: &'a Record,
        args: &'a str,
        report: &'a Option<Report>,
    }
    let (id, Json(records)) = (id?, calls(state, access).await);
    let record = records.iter().find(|record| record.id == *id);
    let record = record.ok_or_else(|| {
        Refusal::new(
            StatusCode::NOT_FOUND,
            "that is not one of this server's latest calls",
        )
    })?;
    Ok(Json(Whole {
        record,
        args: &record.args,
        report: &record.report,
    })
    .into_response())
}
