//! Times two things in turns, so that both meet the same noise.

use std::time::{Duration, Instant};
use std::{fs, io};

const MIN_ROUNDS: usize = 11;
const MIN_TIME: Duration = Duration::from_secs(5);
pub(crate) const ROUND: Duration = Duration::from_millis(25);

pub(crate) fn wanted(name: &str) -> bool {
    let mut filters = std::env::args()
        .skip(1)
        .filter(|arg| !arg.starts_with("--"))
        .peekable();
    filters.peek().is_none() || filters.any(|filter| name.contains(&filter))
}

pub(crate) fn heading() {
    println!(
        "{:36} {:>10} {:>10} {:>7}",
        "", "witling", "baseline", "ratio"
    );
}

pub(crate) trait Timed {
    /// The time of each call that starts within a [`ROUND`].
    async fn round(&mut self) -> Vec<Duration>;
}

impl<F: AsyncFnMut()> Timed for F {
    async fn round(&mut self) -> Vec<Duration> {
        let (mut times, end) = (Vec::new(), Instant::now() + ROUND);
        while Instant::now() < end {
            let start = Instant::now();
            self().await;
            times.push(start.elapsed());
        }
        times
    }
}

/// A shared machine changes speed from one second to the next, so each round is compared
/// with its neighbour, and the round with the median ratio is reported.
pub(crate) async fn compare(name: &str, mut ours: impl Timed, mut baseline: impl Timed) {
    let (mut rounds, start) = (Vec::new(), Instant::now());
    while rounds.len() < MIN_ROUNDS || start.elapsed() < MIN_TIME {
        rounds.push((median(ours.round().await), median(baseline.round().await)));
    }
    let ratio = |&(ours, baseline): &(Duration, Duration)| ours.div_duration_f64(baseline);
    rounds.sort_by(|a, b| ratio(a).total_cmp(&ratio(b)));
    let (ours, baseline) = rounds[rounds.len() / 2];
    row(name, ours, baseline);
}

pub(crate) fn row(name: &str, ours: Duration, baseline: Duration) {
    let ratio = ours.div_duration_f64(baseline);
    println!("{name:36} {ours:>10.1?} {baseline:>10.1?} {ratio:>7.3}");
}

/// How far resident memory rises above its present size while `job` runs.
pub(crate) async fn peak_growth(job: impl Future) -> io::Result<u64> {
    let peak = || {
        let status = fs::read_to_string("/proc/self/status")?;
        let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:"));
        let kib = line.and_then(|line| line.trim_end_matches("kB").trim().parse::<u64>().ok());
        kib.map(|kib| kib << 10).ok_or(io::Error::other("no VmHWM"))
    };
    // Resets the peak.
    fs::write("/proc/self/clear_refs", "5")?;
    let before = peak()?;
    job.await;
    Ok(peak()? - before)
}

pub(crate) fn time<T>(job: impl FnOnce() -> T) -> Duration {
    let start = Instant::now();
    let _result = job();
    start.elapsed()
}

pub(crate) fn median<T: Ord + Copy>(mut values: Vec<T>) -> T {
    values.sort();
    values[values.len() / 2]
}

pub(crate) fn p99(mut times: Vec<Duration>) -> Duration {
    times.sort();
    times[times.len() * 99 / 100]
}
