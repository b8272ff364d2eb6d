//! A session's files as MCP resources.

use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use rmcp::ErrorData;
use rmcp::model::{ListResourcesResult, Resource, ResourceContents, ResourceTemplate};

use super::log::Log;
use crate::util::{read_limited, unblock};
use crate::{Error, ServeConfig, Session};

/// Not `file`, which a client might look for on its own disk.
const SCHEME: &str = "witling://";
const PAGE: usize = 1000;
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'/')
    .remove(b'.')
    .remove(b'-')
    .remove(b'_');

pub(super) fn template() -> ResourceTemplate {
    ResourceTemplate::new(format!("{SCHEME}/volume/{{+path}}"), "volume")
        .with_description("A file of this session, such as tmp/report.csv.")
}

/// The cursor is the last path of the page before.
pub(super) async fn list(
    log: &Log,
    session: &Session,
    cursor: Option<String>,
) -> Result<ListResourcesResult, ErrorData> {
    let after = cursor.unwrap_or_default();
    let top = session.list("/volume").await;
    let mut pending = top.map_err(|error| failure(log, &error))?;
    pending.reverse();
    let mut page = ListResourcesResult::default();
    while let Some(entry) = pending.pop() {
        let (path, after) = (Path::new(&entry.path), Path::new(&after));
        match entry.bytes {
            // A running call may have deleted it since.
            None if path > after || after.starts_with(path) => {
                let inside = session.list(&entry.path).await.unwrap_or_default();
                pending.extend(inside.into_iter().rev());
            }
            Some(size) if path > after => {
                let uri = format!("{SCHEME}{}", utf8_percent_encode(&entry.path, ESCAPED));
                page.resources
                    .push(Resource::new(uri, &entry.path).with_size(size));
            }
            _ => {}
        }
        if page.resources.len() == PAGE {
            page.next_cursor = Some(entry.path);
            break;
        }
    }
    Ok(page)
}

pub(super) async fn read(
    log: &Log,
    settings: &ServeConfig,
    session: &Session,
    uri: &str,
) -> Result<ResourceContents, ErrorData> {
    let path = uri
        .strip_prefix(SCHEME)
        .map(|path| percent_decode_str(path).decode_utf8_lossy());
    let path = path.ok_or_else(|| {
        ErrorData::resource_not_found(
            format!("a resource's URI starts with {SCHEME}/volume/"),
            None,
        )
    })?;
    let file = session
        .open(&path)
        .await
        .map_err(|error| failure(log, &error))?;
    // It may have to be sent as base64.
    let most = settings.result_total / 4 * 3;
    let bytes = unblock(move || read_limited(file, most)).await;
    let bytes = bytes.map_err(|error| ErrorData::internal_error(error.to_string(), None))?;
    if bytes.len() > most {
        let message = format!(
            "{path} is larger than the limit of {most} bytes for a resource; download it, or read it with the files package"
        );
        return Err(ErrorData::invalid_params(message, None));
    }
    Ok(match String::from_utf8(bytes) {
        Ok(text) => ResourceContents::text(text, uri).with_mime_type("text/plain"),
        Err(binary) => {
            let format = image::guess_format(binary.as_bytes());
            let mime_type =
                format.map_or("application/octet-stream", |format| format.to_mime_type());
            ResourceContents::blob(BASE64_STANDARD.encode(binary.as_bytes()), uri)
                .with_mime_type(mime_type)
        }
    })
}

fn failure(log: &Log, error: &Error) -> ErrorData {
    match error {
        Error::Io { .. } => ErrorData::resource_not_found(log.explain(error), None),
        _ => ErrorData::internal_error(log.explain(error), None),
    }
}
