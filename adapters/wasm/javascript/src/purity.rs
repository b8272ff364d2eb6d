//! Notices when a package uses something that another call would find different.
//!
//! A step that reads the clock, draws a random number or looks at its environment cannot be in a
//! snapshot, or every call would see what that step saw.

use std::cell::Cell;

thread_local! {
    static IS_IMPURE: Cell<bool> = const { Cell::new(false) };
    static HAS_ASSETS: Cell<bool> = const { Cell::new(false) };
}

pub fn reset() {
    IS_IMPURE.set(false);
}

pub fn mark() {
    IS_IMPURE.set(true);
}

pub fn is_marked() -> bool {
    IS_IMPURE.get()
}

/// A package's assets are part of its version. Its libraries' snapshot outlives a change to them.
pub fn allow_assets(is_allowed: bool) {
    HAS_ASSETS.set(is_allowed);
}

pub fn mark_path(path: &str) {
    if !(HAS_ASSETS.get() && path.split('/').nth(1) == Some("package")) {
        mark();
    }
}
