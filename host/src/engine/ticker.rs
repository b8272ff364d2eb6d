//! Advances the engine's epoch, which is what makes a busy guest yield.
//!
//! It has a thread of its own because every thread of the runtime may be running
//! such a guest. That thread sleeps for good while there are no calls.

use std::io;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Weak};
use std::thread::{self, Thread};
use std::time::Duration;

use wasmtime::Engine;

use super::Turns;

/// How long a guest runs before other tasks get a turn.
const TICK: Duration = Duration::from_millis(2);

pub(crate) struct Ticker {
    running: Arc<AtomicUsize>,
    /// Dropped after `running`, so that the thread wakes to find it gone.
    thread: WakeOnDrop,
}

struct WakeOnDrop(Thread);

/// Keeps the ticks coming.
pub(crate) struct Ticking<'a>(&'a AtomicUsize);

impl Ticker {
    pub(crate) fn start(engine: &Engine, turns: Arc<Turns>) -> io::Result<Self> {
        let running = Arc::new(AtomicUsize::new(0));
        let (engine, calls) = (engine.clone(), Arc::downgrade(&running));
        let thread = thread::Builder::new()
            .name("witling-ticker".into())
            .spawn(move || tick(&engine, &turns, &calls))?;
        let thread = WakeOnDrop(thread.thread().clone());
        Ok(Ticker { running, thread })
    }

    pub(crate) fn enter(&self) -> Ticking<'_> {
        if self.running.fetch_add(1, Ordering::SeqCst) == 0 {
            self.thread.0.unpark();
        }
        Ticking(&self.running)
    }
}

fn tick(engine: &Engine, turns: &Turns, running: &Weak<AtomicUsize>) {
    while let Some(calls) = running.upgrade().map(|calls| calls.load(Ordering::SeqCst)) {
        if calls == 0 {
            thread::park();
        }
        thread::sleep(TICK);
        // In this order, a guest that the epoch stops finds that its turn is over.
        turns.tick();
        engine.increment_epoch();
    }
}

impl Drop for Ticking<'_> {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Ordering::SeqCst);
    }
}

impl Drop for WakeOnDrop {
    fn drop(&mut self) {
        self.0.unpark();
    }
}
