//! Waits for file locks that other processes hold.
//!
//! The system's own wait cannot be given up, and the holder may be a replica that is paused. So
//! a lock is tried again and again, which needs no thread between the attempts.

use std::fs::TryLockError;
use std::io;
use std::time::{Duration, Instant};

/// How long a thread waits for a lock. A call waits until its own deadline.
pub(super) const PATIENCE: Duration = Duration::from_secs(20);

/// Whether an attempt to lock succeeded.
pub(super) fn locked(attempt: Result<(), TryLockError>) -> io::Result<bool> {
    match attempt {
        Ok(()) => Ok(true),
        Err(TryLockError::WouldBlock) => Ok(false),
        Err(TryLockError::Error(error)) => Err(error),
    }
}

/// The pause before the next attempt. Most locks are held for microseconds, so it starts short.
pub(super) fn pause(waited: Duration) -> Duration {
    (waited / 32).clamp(Duration::from_micros(50), Duration::from_millis(100))
}

/// Blocks until `attempt` gives a value, or until `patience` has run out.
pub(super) fn retry<T>(
    patience: Duration,
    mut attempt: impl FnMut() -> io::Result<Option<T>>,
) -> io::Result<T> {
    let started = Instant::now();
    loop {
        if let Some(value) = attempt()? {
            return Ok(value);
        }
        let waited = started.elapsed();
        if waited >= patience {
            let message = "it is busy: another process has had it locked for too long";
            return Err(io::Error::new(io::ErrorKind::ResourceBusy, message));
        }
        std::thread::sleep(pause(waited));
    }
}
