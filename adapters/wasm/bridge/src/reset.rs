//! Lets one instance serve many calls, as it must inside a composition.

use std::cell::Cell;

use crate::host::Failure;
use crate::{guest, preview1, stdio};

/// Makes sure that nothing is left of an earlier run of the guest.
pub fn start_afresh() -> Result<(), Failure> {
    thread_local! {
        static USED: Cell<bool> = const { Cell::new(false) };
    }
    if !USED.replace(true) {
        return Ok(());
    }
    if !guest::reset() {
        return Err(Failure::Refused(
            "this instance has already run its module, and cannot put the module back in its \
             initial state; use a new instance for each call"
                .into(),
        ));
    }
    stdio::reset();
    preview1::reset();
    Ok(())
}
