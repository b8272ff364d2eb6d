//! Sessions and their files.

use std::io;
use std::mem;
use std::time::Duration;

use axum::body::Body;
use axum::extract::Query;
use axum::extract::rejection::QueryRejection;
use axum::response::{IntoResponse, Response};
use axum::{Extension, Json};
use futures_util::{StreamExt, TryStreamExt, stream};
use http::{HeaderMap, StatusCode, header};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::time::timeout;

use super::access::Access;
use super::{Path, Refusal, Shared};
use crate::{Error, Reservation, Session, VolumeFile};

const CHUNK: usize = 256 << 10;
const UPLOAD_IDLE: Duration = Duration::from_secs(60);
const PAGE: usize = 1000;
/// A session that takes longer than this to measure is listed by its name alone.
const USAGE_PATIENCE: Duration = Duration::from_secs(5);
const MEASURED_AT_ONCE: usize = 8;
/// About what a session takes in a list, with the longest name.
const SESSION_BYTES: usize = 400;

type Who = Extension<Access>;

#[derive(Deserialize)]
pub(super) struct Location {
    session: String,
    #[serde(default)]
    path: String,
}

impl Location {
    fn open(&self, state: &Shared, access: &Who) -> Result<(Session, String), Refusal> {
        Ok((
            access.session(&state.host, &self.session)?,
            format!("/volume/{}", self.path),
        ))
    }
}

#[derive(Deserialize)]
pub(super) struct Page {
    after: Option<String>,
}

pub(super) async fn sessions(
    state: Shared,
    access: Who,
    page: Result<Query<Page>, QueryRejection>,
) -> Result<Json<Vec<Value>>, Refusal> {
    let (Query(Page { after }), refuse) = (page?, |error| Refusal::of(&state, error));
    let mut rest = match after
        .as_deref()
        .and_then(|after| state.session_cursors.take(after))
    {
        Some(rest) => rest,
        None => state.host.sessions().await.map_err(refuse)?.into_iter(),
    };
    let is_shown =
        |session: &Session| access.allows(session.name()) && session.name() > after.as_deref();
    let page: Vec<_> = rest.by_ref().filter(is_shown).take(PAGE).collect();
    let bytes = rest.len() * SESSION_BYTES;
    match page.last().and_then(Session::name) {
        Some(last) if bytes > 0 => state.session_cursors.keep(last.into(), rest, bytes),
        _ => drop(rest),
    }

    // Each row is a tree, which is then serialised.
    let _memory = state
        .host
        .reserve(page.len() * 4 * SESSION_BYTES)
        .map_err(refuse)?;
    let rows = stream::iter(page).map(row).buffered(MEASURED_AT_ONCE);
    let rows: Vec<_> = rows.try_collect().await.map_err(refuse)?;
    Ok(Json(rows.into_iter().flatten().collect()))
}

/// Gives nothing for a session that has gone since it was listed.
async fn row(session: Session) -> Result<Option<Value>, Error> {
    let usage = match timeout(USAGE_PATIENCE, session.usage()).await {
        Ok(usage) => usage?.map(|usage| json!(usage)),
        Err(_) => Some(json!({})),
    };
    Ok(usage.map(|mut row| {
        row["name"] = session.name().into();
        row
    }))
}

pub(super) async fn delete_session(
    state: Shared,
    access: Who,
    name: Path<String>,
) -> Result<StatusCode, Refusal> {
    match access.session(&state.host, &name?)?.delete().await {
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

/// Lists a directory, or downloads a file.
pub(super) async fn get(
    state: Shared,
    access: Who,
    location: Path<Location>,
) -> Result<Response, Refusal> {
    let (session, path) = location?.open(&state, &access)?;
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
    access: Who,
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
    let (session, path) = location?.open(&state, &access)?;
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
    access: Who,
    location: Path<Location>,
) -> Result<StatusCode, Refusal> {
    let (session, path) = location?.open(&state, &access)?;
    session
        .remove(&path)
        .await
        .map_err(|error| Refusal::of(&state, error))?;
    Ok(StatusCode::NO_CONTENT)
}
