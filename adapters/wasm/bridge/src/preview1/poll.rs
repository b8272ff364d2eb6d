//! Sleeping. No descriptor of ours becomes ready by itself, so only clocks are
//! waited for.

use wasip2::clocks::monotonic_clock;

use super::clocks::Clock;
use super::descriptors::{self, Readiness};
use super::{Errno, Record, Result, store_size};
use crate::guest::Span;

const SUBSCRIPTION: usize = 48;
const EVENT: usize = 32;

/// One for each descriptor in both directions, and as many timers.
const MAX_SUBSCRIPTIONS: u32 = 4096;

const CLOCK: u8 = 0;
const FD_READ: u8 = 1;
const FD_WRITE: u8 = 2;
const ABSOLUTE: u8 = 1;
const HANGUP: u8 = 1;

/// The wait of what no time will bring. If nothing comes sooner it fires at once,
/// rather than hang.
const NEVER: u64 = u64::MAX;

pub fn poll_oneoff(subscriptions: u32, events: u32, count: u32, out: u32) -> Result {
    if !(1..=MAX_SUBSCRIPTIONS).contains(&count) {
        return Err(Errno::Inval.into());
    }
    Span::new(subscriptions, count * SUBSCRIPTION as u32)?;
    let mut events = Span::new(events, count * EVENT as u32)?;

    let mut pending = Vec::new();
    for ptr in (subscriptions..).step_by(SUBSCRIPTION).take(count as usize) {
        pending.push(subscribe(&Record::load(ptr)?)?);
    }
    let soonest = pending.iter().map(|(wait, _)| *wait).min().unwrap_or(0);
    if !matches!(soonest, 0 | NEVER) {
        monotonic_clock::subscribe_duration(soonest).block();
    }

    pending.retain(|(wait, _)| *wait == soonest);
    for (_, event) in &pending {
        events.take(EVENT).write(&event.0);
    }
    store_size(out, pending.len())
}

/// How long until the subscription fires, and its event.
fn subscribe(subscription: &Record<SUBSCRIPTION>) -> Result<(u64, Record<EVENT>)> {
    let [kind] = subscription.get(8);
    let id = u32::from_le_bytes(subscription.get(16));
    let event = Record::new()
        .with(0, subscription.get::<8>(0))
        .with(10, [kind]);

    // A bad subscription fails in its own event, and leaves the others alone.
    let failed = |event: Record<EVENT>, errno: Errno| event.with(8, (errno as u16).to_le_bytes());
    Ok(match kind {
        CLOCK => {
            let time = u64::from_le_bytes(subscription.get(24));
            let [flags] = subscription.get(40);
            match Clock::new(id) {
                Ok(clock) if flags & ABSOLUTE != 0 => (time.saturating_sub(clock.now()), event),
                Ok(_) => (time.min(NEVER - 1), event),
                Err(errno) => (0, failed(event, errno)),
            }
        }
        FD_READ | FD_WRITE => match descriptors::readiness(id, kind == FD_WRITE) {
            Ok(Readiness::Ended) => (0, event.with(24, [HANGUP])),
            Ok(Readiness::Waiting) => (NEVER, event.with(24, [HANGUP])),
            Ok(Readiness::Bytes(bytes)) => (0, event.with(16, bytes.to_le_bytes())),
            Err(errno) => (0, failed(event, errno)),
        },
        _ => return Err(Errno::Inval.into()),
    })
}
