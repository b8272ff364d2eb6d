//! Sessions and their files.

use std::io::{self, Read, Seek, SeekFrom};
use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use axum::extract::Query;
use axum::extract::rejection::QueryRejection;
use axum::response::{IntoResponse, Response};
use axum::{Extension, Json};
use futures_util::{StreamExt, stream};
use http::{HeaderMap, StatusCode, header};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::Semaphore;
use tokio_util::io::{StreamReader, SyncIoBridge};

use super::access::Access;
use super::{Path, Refusal, Shared};
use crate::util::unblock;
use crate::{Error, Session, VolumeFile};

const CHUNK: u64 = 256 << 10;
const UPLOAD_IDLE: Duration = Duration::from_secs(60);
const MAX_UPLOADS: usize = 64;
const PAGE: usize = 1000;

/// Bounds one server's uploads, each of which holds a blocking thread.
#[derive(Clone)]
pub(super) struct Uploads(Arc<Semaphore>);

impl Uploads {
    pub(super) fn new() -> Self {
        Uploads(Arc::new(Semaphore::new(MAX_UPLOADS)))
    }
}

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
    let (page, refuse) = (page?, |error| Refusal::of(&state, error));
    let (all, mut rows) = (state.host.sessions().await.map_err(refuse)?, Vec::new());
    let is_shown = |session: &&Session| {
        access.allows(session.name()) && session.name() > page.after.as_deref()
    };
    for session in all.iter().filter(is_shown).take(PAGE) {
        if let Some(usage) = session.usage().await.map_err(refuse)? {
            let mut row = json!(usage);
            row["name"] = session.name().into();
            rows.push(row);
        }
    }
    Ok(Json(rows))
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
            download(file, &only.path).map_err(|error| {
                Refusal::new(
                    StatusCode::INTERNAL_SERVER_ERROR,
                    format!("{path}: {error}"),
                )
            })
        }
        entries => Ok(Json(entries).into_response()),
    }
}

/// A guest's file is never given a type that a browser would show.
fn download(mut file: VolumeFile, path: &str) -> io::Result<Response> {
    let len = file.seek(SeekFrom::End(0))?;
    file.rewind()?;
    let chunks = stream::try_unfold(file.take(len), |mut file| {
        unblock(move || {
            let mut chunk = Vec::with_capacity(CHUNK.min(file.limit()) as usize);
            let read = file.by_ref().take(CHUNK).read_to_end(&mut chunk)?;
            io::Result::Ok((read > 0).then_some((chunk, file)))
        })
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
    Ok((headers, Body::from_stream(chunks)).into_response())
}

pub(super) async fn put(
    state: Shared,
    access: Who,
    location: Path<Location>,
    Extension(Uploads(uploads)): Extension<Uploads>,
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
    let permit = uploads
        .try_acquire_owned()
        .map_err(|_| Refusal::busy(&state, "uploads"))?;
    // The permit goes with the body, which is read until it fails even if we are dropped.
    let chunks = stream::try_unfold(
        (body.into_data_stream(), permit),
        async |(mut body, permit)| {
            let chunk = tokio::time::timeout(UPLOAD_IDLE, body.next())
                .await?
                .transpose();
            let chunk =
                chunk.map_err(|error| io::Error::new(io::ErrorKind::UnexpectedEof, error))?;
            io::Result::Ok(chunk.map(|chunk| (chunk, (body, permit))))
        },
    );
    let reader = SyncIoBridge::new(StreamReader::new(chunks.fuse().boxed()));
    let bytes = session
        .write(&path, reader)
        .await
        .map_err(|error| Refusal::of(&state, error))?;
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
