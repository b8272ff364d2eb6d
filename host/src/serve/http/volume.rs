//! Sessions and their files.

use std::io;
use std::mem;
use std::sync::Arc;
use std::time::Duration;

use axum::Json;
use axum::body::Body;
use axum::extract::Query;
use axum::extract::rejection::QueryRejection;
use axum::response::{IntoResponse, Response};
use futures_util::{StreamExt, TryStreamExt, stream};
use http::{HeaderMap, StatusCode, header};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::time::timeout;

use super::access::{self, Who};
use super::{Path, Refusal, Shared};
use crate::serve::identity::Identity;
use crate::{Error, Reservation, Session, VolumeFile};

const CHUNK: usize = 256 << 10;
const UPLOAD_IDLE: Duration = Duration::from_secs(60);
const PAGE: usize = 1000;
/// A session that takes longer than this to measure is listed by its name alone.
const USAGE_PATIENCE: Duration = Duration::from_secs(5);
const MEASURED_AT_ONCE: usize = 8;
/// About what a session takes in a list, with the longest name.
const SESSION_BYTES: usize = 400;

#[derive(Deserialize)]
pub(super) struct Location {
    session: String,
    #[serde(default)]
    path: String,
}

impl Location {
    fn open(&self, state: &Shared, who: &Who) -> Result<(Session, String), Refusal> {
        Ok((
            access::session(state, who, Some(&self.session))?,
            format!("/volume/{}", self.path),
        ))
    }
}

#[derive(Deserialize)]
pub(super) struct Page {
    after: Option<String>,
    #[serde(default)]
    contains: String,
    limit: Option<usize>,
}

pub(super) async fn sessions(
    state: Shared,
    who: Who,
    page: Result<Query<Page>, QueryRejection>,
) -> Result<Json<Vec<Value>>, Refusal> {
    let (
        Query(Page {
            after,
            contains,
            limit,
        }),
        refuse,
    ) = (page?, |error| Refusal::of(&state, error));
    let (after, contains) = (
        after.map(|name| who.stored_name(&name)),
        contains.to_lowercase(),
    );
    let mut rest = match after
        .as_deref()
        .and_then(|after| state.session_cursors.take(after))
    {
        Some(rest) => rest,
        None => state.host.sessions().await.map_err(refuse)?.into_iter(),
    };
    let is_shown = |session: &Session| {
        let name = session.name();
        who.has_session(name)
            && name > after.as_deref()
            && who
                .own_name(name.unwrap_or_default())
                .to_lowercase()
                .contains(&contains)
    };
    let page: Vec<_> = rest
        .by_ref()
        .filter(is_shown)
        .take(limit.unwrap_or(PAGE).min(PAGE))
        .collect();
    let bytes = rest.len() * SESSION_BYTES;
    match page.last().and_then(Session::name) {
        // Whoever asks for short pages is browsing, and must not be given a list that has aged.
        Some(last) if bytes > 0 && limit.is_none() => {
            state.session_cursors.keep(last.into(), rest, bytes)
        }
        _ => drop(rest),
    }

    // Each row is a tree, which is then serialised.
    let _memory = state
        .host
        .reserve(page.len() * 4 * SESSION_BYTES)
        .map_err(refuse)?;
    let rows = stream::iter(page)
        .map(|session| row(session, who.0.clone()))
        .buffered(MEASURED_AT_ONCE);
    let rows: Vec<_> = rows.try_collect().await.map_err(refuse)?;
    Ok(Json(rows.into_iter().flatten().collect()))
}

/// Gives nothing for a session that has gone since it was listed.
async fn row(session: Session, viewer: Arc<Identity>) -> Result<Option<Value>, Error> {
    let usage = match timeout(USAGE_PATIENCE, session.usage()).await {
        Ok(usage) => usage?.map(|usage| json!(usage)),
        Err(_) => Some(json!({})),
    };
    Ok(usage.map(|mut row| {
        row["name"] = session.name().map(|name| viewer.own_name(name)).into();
        row
    }))
}

pub(super) async fn delete_session(
    state: Shared,
    who: Who,
    name: Path<String>,
) -> Result<StatusCode, Refusal> {
    match access::session(&state, &who, Some(&name?))?.delete().await {
        Ok(()) => Ok(StatusCode::NO_CONTENT),
        Err(
            error @ Error::Session {
                kind: io::ErrorKind::ResourceBusy,
                ..
            },
        ) => Err(Refusal::new(StatusCode::CONFLICT, error.to_string())),
        Err(error) => Err(Refusal::of(&state, error)),
    }
}

/// The packages of which the session has kept a version that is no longer the newest.
pub(super) async fn older_versions(
    state: Shared,
    who: Who,
    name: Path<String>,
) -> Result<Json<Vec<Value>>, Refusal> {
    let session = access::session(&state, &who, Some(&name?))?;
    older(&state, &who, &session).await.map(Json)
}

async fn older(state: &Shared, who: &Who, session: &Session) -> Result<Vec<Value>, Refusal> {
    let catalog = state.catalog.get();
    let mut older = Vec::new();
    for (name, entry) in catalog
        .packages
        .iter()
        .filter(|(name, entry)| entry.config.pinned && who.allowance.has_package(name))
    {
        let pinned = session
            .pinned(name)
            .await
            .map_err(|error| Refusal::of(state, error))?;
        if let Some((pinned, newest)) = pinned.zip(entry.current.as_ref())
            && pinned != *newest.package.version()
        {
            older.push(json!({"package": name, "newestDigest": newest.package.digest()}));
        }
    }
    Ok(older)
}

pub(super) async fn upgrade_session(
    state: Shared,
    who: Who,
    name: Path<String>,
) -> Result<StatusCode, Refusal> {
    let session = access::session(&state, &who, Some(&name?))?;
    // Every client hears of the change, so a user must not be able to announce one at will.
    let is_news = older(&state, &who, &session)
        .await
        .is_ok_and(|older| !older.is_empty());
    let refuse = |error| Refusal::of(&state, error);
    if who.allowance.packages.is_none() {
        session.upgrade().await.map_err(refuse)?;
    } else {
        let catalog = state.catalog.get();
        for name in catalog
            .packages
            .keys()
            .filter(|name| who.allowance.has_package(name))
        {
            session.unpin(name).await.map_err(refuse)?;
        }
    }
    if is_news {
        state.catalog.listed.send_replace(());
    }
    Ok(StatusCode::NO_CONTENT)
}

/// Lists a directory, or downloads a file.
pub(super) async fn get(
    state: Shared,
    who: Who,
    location: Path<Location>,
) -> Result<Response, Refusal> {
    let (session, path) = location?.open(&state, &who)?;
    let refuse = |error| Refusal::of(&state, error);
    match &*session.list(&path).await.map_err(refuse)? {
        [only] if std::path::Path::new(&path) == std::path::Path::new(&only.path) => {
            let file = session.open(&only.path).await.map_err(refuse)?;
            // One chunk is being sent while the next is read.
            let memory = state
                .host
                .reserve(file.size().min(2 * CHUNK as u64) as usize);
            Ok(download(file, &only.path, memory.map_err(refuse)?))
        }
        entries => Ok(Json(entries).into_response()),
    }
}

/// A guest's file is never given a type that a browser would show.
fn download(file: VolumeFile, path: &str, memory: Reservation) -> Response {
    let len = file.size();
    let chunks = stream::try_unfold((file, len, memory), async |(mut file, left, memory)| {
        if left == 0 {
            return Ok(None);
        }
        let chunk = file.next_chunk(left.min(CHUNK as u64) as usize).await?;
        let left = left - chunk.len() as u64;
        Ok::<_, Error>((!chunk.is_empty()).then_some((chunk, (file, left, memory))))
    });
    let name = utf8_percent_encode(
        path.rsplit('/').next().unwrap_or_default(),
        NON_ALPHANUMERIC,
    );
    let headers = [
        (header::CONTENT_TYPE, "application/octet-stream".into()),
        (
            header::CONTENT_DISPOSITION,
            format!("attachment; filename*=UTF-8''{name}"),
        ),
        (
            header::CONTENT_SECURITY_POLICY,
            "sandbox allow-downloads".into(),
        ),
        (header::CONTENT_LENGTH, len.to_string()),
    ];
    (headers, Body::from_stream(chunks)).into_response()
}

pub(super) async fn put(
    state: Shared,
    who: Who,
    location: Path<Location>,
    headers: HeaderMap,
    body: Body,
) -> Result<Json<Value>, Refusal> {
    // RFC 9110, 14.5: a part must not be taken for the whole.
    if headers.contains_key(header::CONTENT_RANGE) {
        return Err(Refusal::new(
            StatusCode::BAD_REQUEST,
            "an upload cannot be resumed; send the whole file",
        ));
    }
    let (session, path) = location?.open(&state, &who)?;
    let refuse = |error| Refusal::of(&state, error);
    let broken = |status, why: &str| Refusal::new(status, format!("{path}: {why}"));
    let mut memory = state.host.reserve(0).map_err(refuse)?;
    let mut file = session.create(&path).await.map_err(refuse)?;
    let (mut chunks, mut batch) = (body.into_data_stream(), Vec::new());
    while let Some(chunk) = timeout(UPLOAD_IDLE, chunks.try_next())
        .await
        .map_err(|_| broken(StatusCode::REQUEST_TIMEOUT, "the upload stalled"))?
        .map_err(|_| broken(StatusCode::BAD_REQUEST, "the upload was cut short"))?
    {
        batch.extend_from_slice(&chunk);
        memory.resize(batch.capacity()).map_err(refuse)?;
        if batch.len() >= CHUNK / 2 {
            file = file.append(mem::take(&mut batch)).await.map_err(refuse)?;
        }
    }
    let file = file.append(batch).await.map_err(refuse)?;
    let bytes = file.finish().await.map_err(refuse)?;
    Ok(Json(json!({"status": "ok", "path": path, "bytes": bytes})))
}

pub(super) async fn remove(
    state: Shared,
    who: Who,
    location: Path<Location>,
) -> Result<StatusCode, Refusal> {
    let (session, path) = location?.open(&state, &who)?;
    session
        .remove(&path)
        .await
        .map_err(|error| Refusal::of(&state, error))?;
    Ok(StatusCode::NO_CONTENT)
}
