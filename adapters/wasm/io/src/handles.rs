//! The calls, requests and files that are open, by number, and waiting for them.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;

use wasip2::clocks::monotonic_clock;
use wasip2::filesystem::types::Descriptor;
use wasip2::io::poll::{Pollable, poll};

use super::calls::Call;
use super::exchange::Exchange;

pub enum Handle {
    Call(Call),
    Request(Box<Exchange>),
    File(Descriptor),
}

thread_local! {
    static OPEN: RefCell<BTreeMap<u32, Handle>> = const { RefCell::new(BTreeMap::new()) };
    /// A file's number is its descriptor in `node:fs`, where those up to 2 mean stdio.
    static LAST: Cell<u32> = const { Cell::new(2) };
}

pub fn insert(handle: Handle) -> u32 {
    LAST.set(LAST.get() + 1);
    OPEN.with_borrow_mut(|open| open.insert(LAST.get(), handle));
    LAST.get()
}

pub fn with<T>(id: u32, work: impl FnOnce(Option<&mut Handle>) -> T) -> T {
    OPEN.with_borrow_mut(|open| work(open.get_mut(&id)))
}

pub fn take(id: u32) -> Option<Handle> {
    OPEN.with_borrow_mut(|open| open.remove(&id))
}

pub fn insert_file(file: Descriptor) -> u32 {
    insert(Handle::File(file))
}

pub fn with_file<T>(id: u32, work: impl FnOnce(&Descriptor) -> T) -> Option<T> {
    with(id, |handle| match handle? {
        Handle::File(file) => Some(work(file)),
        _ => None,
    })
}

pub fn close(id: u32) {
    take(id);
}

pub fn count() -> usize {
    OPEN.with_borrow(BTreeMap::len)
}

pub fn close_all() {
    OPEN.take();
}

/// Waits for any of `events`, and gives the indexes of those that have happened. Each is a call or
/// a request, and whether it is to be written to.
///
/// A pollable must be dropped before what it belongs to, so none is kept between two waits.
pub fn wait(events: &[(u32, bool)], timeout_ms: Option<f64>) -> Vec<u32> {
    let subscribe = |(id, is_write): &(u32, bool)| {
        let pending = with(*id, |handle| match handle? {
            Handle::Call(call) => call.subscribe(),
            Handle::Request(exchange) => exchange.subscribe(*is_write),
            Handle::File(_) => None,
        });
        pending.unwrap_or_else(|| after(0.0))
    };
    let pollables: Vec<_> = events
        .iter()
        .map(subscribe)
        .chain(timeout_ms.map(after))
        .collect();
    let mut ready = poll(&Vec::from_iter(&pollables));
    ready.retain(|index| (*index as usize) < events.len());
    ready
}

fn after(milliseconds: f64) -> Pollable {
    monotonic_clock::subscribe_duration((milliseconds * 1e6).ceil() as u64)
}
