//! Estimates the host's memory that a guest's HTTP handles hold.
//!
//! Wasmtime makes and changes these without telling us, so they are counted by looking through
//! the table. Each counts for the most that its kind can hold.

use std::any::Any;

use wasmtime::component::ResourceTable;
use wasmtime_wasi_http::FieldMap;
use wasmtime_wasi_http::p2::bindings::http::types::Method;
use wasmtime_wasi_http::p2::body::{HostFutureTrailers, HostIncomingBody, HostOutgoingBody};
use wasmtime_wasi_http::p2::types::{
    HostFutureIncomingResponse, HostIncomingResponse, HostOutgoingRequest, HostOutgoingResponse,
};

/// Wasmtime allows a set of headers 128 KiB, and the map around them can take as much again.
const HEADERS: usize = 256 << 10;
/// What a server may send of headers, with their map.
const RECEIVED_HEADERS: usize = 512 << 10;
/// An authority and a path, or two chunks of a body.
const TWO_PARTS: usize = 128 << 10;
/// A connection's buffers or the window of an HTTP/2 stream, and what is kept for a second attempt.
const IN_FLIGHT: usize = 1280 << 10;

pub(super) fn held(table: &mut ResourceTable, in_flight: usize) -> usize {
    in_flight * IN_FLIGHT + table.iter_mut().map(|handle| size(handle)).sum::<usize>()
}

fn size(handle: &dyn Any) -> usize {
    if let Some(request) = handle.downcast_ref::<HostOutgoingRequest>() {
        // Nothing limits the length of a method's name.
        let method = match &request.method {
            Method::Other(name) => name.len(),
            _ => 0,
        };
        return HEADERS + TWO_PARTS + method;
    }
    if handle.is::<HostOutgoingBody>() {
        return TWO_PARTS;
    }
    if handle.is::<HostFutureIncomingResponse>() || handle.is::<HostIncomingResponse>() {
        return RECEIVED_HEADERS;
    }
    let has_headers = handle.is::<FieldMap>()
        || handle.is::<HostOutgoingResponse>()
        || handle.is::<HostIncomingBody>()
        || handle.is::<HostFutureTrailers>();
    if has_headers { HEADERS } else { 0 }
}
