//! The log, clocks, randomness, the environment, and QuickJS's queue of jobs.

use std::cell::RefCell;

use rquickjs::convert::List;
use rquickjs::function::Func;
use rquickjs::{Ctx, Object, Persistent, Result, Value};
use wasip2::clocks::{monotonic_clock, wall_clock};
use wasip2::random::{insecure, random};

use super::Bytes;
use crate::purity;

const MAX_REJECTIONS: usize = 100;

thread_local! {
    /// Each promise that was rejected with nobody waiting, and its reason.
    static UNHANDLED: RefCell<Vec<[Persistent<Value<'static>>; 2]>> = const { RefCell::new(Vec::new()) };
}

pub fn add_to(natives: &Object<'_>) -> Result<()> {
    natives.set("log", Func::from(log))?;
    natives.set("now", Func::from(now))?;
    natives.set("random", Func::from(random))?;
    natives.set("randomBytes", Func::from(random_bytes))?;
    natives.set("environment", Func::from(environment))?;
    natives.set(
        "isImpure",
        Func::from(|| purity::is_marked() || witling_io::count() > 0),
    )?;
    natives.set("runJobs", Func::from(run_jobs))?;
    natives.set("takeRejections", Func::from(take_rejections))
}

fn log(level: String, message: String) {
    purity::mark();
    witling_io::log(&level, &message);
}

fn now() -> f64 {
    purity::mark();
    monotonic_clock::now() as f64 / 1e6
}

/// The clock that rquickjs leaves to us, for `Date`.
#[unsafe(no_mangle)]
extern "C" fn __rquickjs_host_now_us() -> f64 {
    purity::mark();
    let now = wall_clock::now();
    now.seconds as f64 * 1e6 + f64::from(now.nanoseconds / 1000)
}

/// QuickJS's own generator would have its seed in the snapshot.
fn random() -> f64 {
    purity::mark();
    (insecure::get_insecure_random_u64() >> 11) as f64 / (1_u64 << 53) as f64
}

fn random_bytes(ctx: Ctx<'_>, length: u32) -> Result<Bytes<'_>> {
    purity::mark();
    Bytes::new_copy(ctx, random::get_random_bytes(length.into()))
}

fn environment() -> Vec<List<(String, String)>> {
    purity::mark();
    wasip2::cli::environment::get_environment()
        .into_iter()
        .map(List)
        .collect()
}

fn run_jobs(ctx: Ctx<'_>) -> Result<()> {
    match ctx.drain_jobs() {
        Ok(()) => Ok(()),
        Err(error) => Err(ctx.throw(error.into_value(&ctx)?)),
    }
}

pub fn track_rejection<'js>(
    ctx: Ctx<'js>,
    promise: Value<'js>,
    reason: Value<'js>,
    is_handled: bool,
) {
    let [promise, reason] = [promise, reason].map(|value| Persistent::save(&ctx, value));
    UNHANDLED.with_borrow_mut(|unhandled| {
        if is_handled {
            unhandled.retain(|[other, _]| *other != promise);
        } else if unhandled.len() < MAX_REJECTIONS {
            unhandled.push([promise, reason]);
        }
    });
}

fn take_rejections(ctx: Ctx<'_>) -> Result<Vec<Value<'_>>> {
    let unhandled = UNHANDLED.take().into_iter();
    unhandled.map(|[_, reason]| reason.restore(&ctx)).collect()
}
