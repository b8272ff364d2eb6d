//! Clocks, in nanoseconds.

use std::cell::Cell;

use wasip2::clocks::{monotonic_clock, wall_clock};

use super::{Errno, Result, store_u64};

thread_local! {
    /// What is added to the host's monotonic clock, and the sum when it was last read.
    static ELAPSED: Cell<(u64, u64)> = const { Cell::new((0, 0)) };
}

/// After a snapshot the host's clock starts again, and the guest's must not go back.
#[cfg(not(feature = "cli"))]
pub fn carry_clock_over() {
    ELAPSED.set((ELAPSED.get().1, 0));
}

#[derive(Clone, Copy)]
pub enum Clock {
    Wall,
    Monotonic,
}

impl Clock {
    pub fn new(id: u32) -> std::result::Result<Self, Errno> {
        match id {
            0 => Ok(Clock::Wall),
            // WASI 0.2 has no CPU clocks. For a guest with one thread, the time
            // it has been running is the nearest thing.
            1..=3 => Ok(Clock::Monotonic),
            _ => Err(Errno::Inval),
        }
    }

    pub fn now(self) -> u64 {
        match self {
            Clock::Wall => nanoseconds(wall_clock::now()),
            Clock::Monotonic => {
                let (before, _) = ELAPSED.get();
                let now = before.wrapping_add(monotonic_clock::now());
                if !cfg!(feature = "cli") {
                    ELAPSED.set((before, now));
                }
                now
            }
        }
    }
}

pub fn nanoseconds(time: wall_clock::Datetime) -> u64 {
    let whole = time.seconds.saturating_mul(1_000_000_000);
    whole.saturating_add(time.nanoseconds.into())
}

pub fn clock_res_get(id: u32, out: u32) -> Result {
    let resolution = match Clock::new(id)? {
        Clock::Wall => nanoseconds(wall_clock::resolution()),
        Clock::Monotonic => monotonic_clock::resolution(),
    };
    store_u64(out, resolution)
}

pub fn clock_time_get(id: u32, _precision: u64, out: u32) -> Result {
    store_u64(out, Clock::new(id)?.now())
}
