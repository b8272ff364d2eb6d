//! Runs a command's start-up ahead of its calls. The fuser's `pause` says how a command is stopped, and
//! how it goes on.

use std::cell::{Cell, RefCell};

use crate::{guest, preview1};

/// This is far more than the frames of a start-up take.
const MAX_WORDS: usize = 1 << 16;

thread_local! {
    static IS_EARLY: Cell<bool> = const { Cell::new(false) };
    static SAVED: RefCell<Vec<u64>> = const { RefCell::new(Vec::new()) };
}

/// Whether the guest is running for its snapshot, and so has none of a call's files.
#[cfg(feature = "files")]
pub fn is_early() -> bool {
    IS_EARLY.get()
}

/// The host takes a snapshot after this. The guest pauses before it opens anything, so the bridge holds
/// no handle that the snapshot would outlive.
#[unsafe(export_name = "witling:internal/startup#run")]
extern "C" fn start_early() -> bool {
    #[cfg(feature = "subako")]
    preview1::set_args([guest::settings()]);
    IS_EARLY.set(true);
    let is_paused = guest::run_until_paused();
    IS_EARLY.set(false);
    preview1::carry_clock_over();
    is_paused && words_left() < MAX_WORDS
}

/// The guest's frames call this as they unwind.
#[unsafe(export_name = "witling:internal/frames#save")]
extern "C" fn save(word: u64) {
    if words_left() < MAX_WORDS {
        SAVED.with_borrow_mut(|saved| saved.push(word));
    }
}

#[unsafe(export_name = "witling:internal/frames#words-left")]
extern "C" fn words_left() -> usize {
    SAVED.with_borrow(Vec::len)
}

#[unsafe(export_name = "witling:internal/frames#take-word")]
extern "C" fn take_word() -> u64 {
    SAVED.with_borrow_mut(Vec::pop).unwrap_or_default()
}
