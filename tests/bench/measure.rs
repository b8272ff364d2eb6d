//! Times two things in turns, so that both meet the same noise.

use std::time::{Duration, Instant};

const ROUNDS: usize = 10;
const ROUND: Duration = Duration::from_millis(100);

pub(crate) fn wanted(name: &str) -> bool {
    let mut filters = std::env::args()
        .skip(1)
        .filter(|arg| !arg.starts_with("--"))
        .peekable();
    filters.peek().is_none() || filters.any(|filter| name.contains(&filter))
}

pub(crate) fn heading() {
    println!(
        "{:32} {:>10} {:>10} {:>6}",
        "median of one call", "witling", "baseline", "ratio"
    );
}

pub(crate) async fn compare(
    name: &str,
    mut ours: impl AsyncFnMut(),
    mut baseline: impl AsyncFnMut(),
) {
    let (mut our_times, mut their_times) = (Vec::new(), Vec::new());
    for _ in 0..ROUNDS {
        round(&mut ours, &mut our_times).await;
        round(&mut baseline, &mut their_times).await;
    }
    let (ours, baseline) = (median(our_times), median(their_times));
    let ratio = ours.div_duration_f64(baseline);
    println!("{name:32} {ours:>10.1?} {baseline:>10.1?} {ratio:>6.2}");
}

async fn round(job: &mut impl AsyncFnMut(), times: &mut Vec<Duration>) {
    let end = Instant::now() + ROUND;
    while Instant::now() < end {
        let start = Instant::now();
        job().await;
        times.push(start.elapsed());
    }
}

fn median(mut times: Vec<Duration>) -> Duration {
    times.sort();
    times[times.len() / 2]
}
