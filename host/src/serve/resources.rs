//! A session's files as MCP resources.

use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use rmcp::ErrorData;
use rmcp::model::{ListResourcesResult, Resource, ResourceContents, ResourceTemplate};

use super::state::State;
use crate::{Error, Session, VolumeEntry};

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

/// The entries that a listing has yet to visit, with the next one last.
#[derive(Default)]
pub(super) struct Walk {
    pending: Vec<VolumeEntry>,
    path_bytes: usize,
}

impl Walk {
    fn push(&mut self, entries: Vec<VolumeEntry>) {
        self.path_bytes += entries
            .iter()
            .map(|entry| entry.path.capacity())
            .sum::<usize>();
        self.pending.extend(entries.into_iter().rev());
    }

    fn pop(&mut self) -> Option<VolumeEntry> {
        let entry = self.pending.pop()?;
        self.path_bytes -= entry.path.capacity();
        Some(entry)
    }

    fn bytes(&self) -> usize {
        self.pending.capacity() * size_of::<VolumeEntry>() + self.path_bytes
    }
}

/// The cursor is the last path of the page before.
pub(super) async fn list(
    state: &State,
    session: &Session,
    cursor: Option<String>,
) -> Result<ListResourcesResult, ErrorData> {
    let failed = |error| failure(state, &error);
    let key = |path: &str| format!("{}{path}", session.name().unwrap_or_default());
    let after = cursor
        .filter(|path| path.starts_with('/'))
        .unwrap_or_default();
    let mut walk = state
        .resource_cursors
        .take(&key(&after))
        .unwrap_or_default();
    if walk.pending.is_empty() {
        walk.push(session.list("/volume").await.map_err(failed)?);
    }
    let mut memory = state.host.reserve(walk.bytes()).map_err(failed)?;
    let mut page = ListResourcesResult::default();
    let mut page_bytes = 0;
    while let Some(entry) = walk.pop() {
        let (path, after) = (Path::new(&entry.path), Path::new(&after));
        match entry.bytes {
            None if path > after || after.starts_with(path) => {
                match session.list(&entry.path).await {
                    Ok(inside) => walk.push(inside),
                    // A running call may have deleted it since.
                    Err(Error::Io { .. }) => {}
                    Err(error) => return Err(failed(error)),
                }
                memory.resize(walk.bytes() + page_bytes).map_err(failed)?;
            }
            Some(size) if path > after => {
                let uri = format!("{SCHEME}{}", utf8_percent_encode(&entry.path, ESCAPED));
                page_bytes += size_of::<Resource>() + uri.len() + entry.path.len();
                page.resources
                    .push(Resource::new(uri, &entry.path).with_size(size));
            }
            _ => {}
        }
        if page.resources.len() == PAGE {
            drop(memory);
            let bytes = walk.bytes();
            state.resource_cursors.keep(key(&entry.path), walk, bytes);
            page.next_cursor = Some(entry.path);
            break;
        }
    }
    Ok(page)
}

pub(super) async fn read(
    state: &State,
    session: &Session,
    uri: &str,
) -> Result<ResourceContents, ErrorData> {
    let failed = |error| failure(state, &error);
    let path = uri
        .strip_prefix(SCHEME)
        .map(|path| percent_decode_str(path).decode_utf8_lossy());
    let path = path.ok_or_else(|| {
        ErrorData::resource_not_found(
            format!("a resource's URI starts with {SCHEME}/volume/"),
            None,
        )
    })?;
    let mut file = session.open(&path).await.map_err(failed)?;
    let total = state.catalog.get().settings.result_total;
    // It may have to be sent as base64.
    let most = total / 4 * 3;
    if file.size() > most as u64 {
        let message = format!(
            "{path} is larger than the limit of {most} bytes for a resource; download it, or read it with the files package"
        );
        return Err(ErrorData::invalid_params(message, None));
    }
    let len = file.size() as usize;
    // The bytes are encoded, and then serialised into a buffer that may be half empty.
    let _memory = state.host.reserve(4 * len).map_err(failed)?;
    let bytes = file.next_chunk(len).await.map_err(failed)?;
    let bytes = match String::from_utf8(bytes) {
        Ok(text) if escaped_len(&text) <= total => {
            return Ok(ResourceContents::text(text, uri).with_mime_type("text/plain"));
        }
        Ok(text) => text.into_bytes(),
        Err(binary) => binary.into_bytes(),
    };
    let format = image::guess_format(&bytes);
    let mime_type = format.map_or("application/octet-stream", |format| format.to_mime_type());
    Ok(ResourceContents::blob(BASE64_STANDARD.encode(bytes), uri).with_mime_type(mime_type))
}

/// How long `text` is with its control characters escaped for JSON. The short escapes are left out,
/// so that a file of plain text is always sent as text.
fn escaped_len(text: &str) -> usize {
    let is_long = |byte: &u8| *byte < b' ' && !b"\x08\t\n\x0c\r".contains(byte);
    text.len() + 5 * text.bytes().filter(is_long).count()
}

fn failure(state: &State, error: &Error) -> ErrorData {
    match error {
        Error::Io { .. } => ErrorData::resource_not_found(state.log.explain(error), None),
        Error::Busy => ErrorData::internal_error(state.no_memory_for("this answer"), None),
        _ => ErrorData::internal_error(state.log.explain(error), None),
    }
}
