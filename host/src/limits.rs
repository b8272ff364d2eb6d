//! The limits on a call. Those on loading are in `witling-adapters`.

use std::io::{self, Read};
use std::time::Duration;

pub(crate) const DEFAULT_TIMEOUT: Duration = Duration::from_secs(60);
pub(crate) const MAX_TIMEOUT: Duration = Duration::from_secs(300);
pub(crate) const LISTING_TIMEOUT: Duration = Duration::from_secs(10);

/// All the memories and tables of a call and of the calls nested in it.
pub(crate) const MEMORY: usize = 512 << 20;
/// Comes on top of `MEMORY`, so that a guest can have all of that and its bridge
/// can still copy a payload or two.
pub(crate) const BRIDGE_MEMORY: usize = 8 << 20;
/// Twice Wasmtime's default, since an interpreter's frames are large.
pub(crate) const STACK: usize = 1 << 20;
pub(crate) const TABLE_ELEMENTS: usize = 1_000_000;

/// Arguments, the text of an answer, and a gateway's request or reply.
pub(crate) const PAYLOAD: usize = 1 << 20;
pub(crate) const TOOL_NAME: usize = 1024;
pub(crate) const LOGS: usize = 64 << 10;
pub(crate) const STDERR_TAIL: usize = 4 << 10;
/// One request for random bytes, which is served without yielding.
pub(crate) const RANDOM_BYTES: u64 = 1 << 20;

pub(crate) const WRITE_BUDGET: u64 = 1 << 30;
pub(crate) const VOLUME_QUOTA: u64 = 10 << 30;
/// One read or write of a file, which is done without yielding.
pub(crate) const FILE_BLOCK: usize = 1 << 20;

pub(crate) const IMAGES: usize = 20;
pub(crate) const IMAGE_BYTES: usize = 10 << 20;
/// What one call between guest and host may copy: room for a full set of images.
pub(crate) const TRANSFER_BYTES: usize = 256 << 20;

/// Resources of the host, such as streams, each of which holds memory that
/// `MEMORY` does not count.
pub(crate) const HOST_HANDLES: usize = 1024;
/// Handles of any kind, including those between the parts of a composition.
pub(crate) const HANDLES: usize = 16 * 1024;

/// How many gateway calls may be nested inside one call.
pub(crate) const DEPTH: usize = 8;

/// Reads one byte past `limit` at most, which is enough for the caller to refuse it.
pub(crate) fn read(reader: impl Read, limit: usize) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    reader.take(limit as u64 + 1).read_to_end(&mut bytes)?;
    Ok(bytes)
}
