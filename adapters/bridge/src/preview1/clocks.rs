//! Clocks, in nanoseconds.

use wasip2::clocks::{monotonic_clock, wall_clock};

use super::{Errno, Result, store_u64};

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
            Clock::Monotonic => monotonic_clock::now(),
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
