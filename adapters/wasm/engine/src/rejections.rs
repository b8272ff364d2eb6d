//! Promises that were rejected with nobody waiting, as after `forEach(async …)`.

use std::cell::RefCell;

use rquickjs::{Ctx, Persistent, Value};

const MAX_KEPT: usize = 100;

thread_local! {
    /// Each promise, and its reason.
    static UNHANDLED: RefCell<Vec<[Persistent<Value<'static>>; 2]>> = const { RefCell::new(Vec::new()) };
}

pub fn track<'js>(ctx: Ctx<'js>, promise: Value<'js>, reason: Value<'js>, is_handled: bool) {
    let [promise, reason] = [promise, reason].map(|value| Persistent::save(&ctx, value));
    UNHANDLED.with_borrow_mut(|unhandled| {
        if is_handled {
            unhandled.retain(|[other, _]| *other != promise);
        } else if unhandled.len() < MAX_KEPT {
            unhandled.push([promise, reason]);
        }
    });
}

/// The reasons. This must be called before the runtime is dropped.
pub fn take<'js>(ctx: &Ctx<'js>) -> Vec<Value<'js>> {
    let unhandled = UNHANDLED.take().into_iter();
    unhandled
        .flat_map(|[_, reason]| reason.restore(ctx))
        .collect()
}
