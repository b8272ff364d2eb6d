//! What a call through `witling serve` costs, alone and among others.

use std::path::Path;
use std::process::Command;
use std::time::Duration;

use futures_util::future::join_all;
use tokio::time::{Instant, sleep_until};
use wasmtime::Result;

use crate::measure::{p99, row, wanted};
use crate::server::{Server, witling};
use crate::{native, repository};

const CLIENTS: usize = 16;
const CALLS_EACH: usize = 250;
const ROUNDS: usize = 5;

async fn cpu_of_a_round(server: &Server) -> Result<Duration> {
    let before = server.cpu()?;
    let client = async || {
        for _ in 0..CALLS_EACH {
            server.call("/mcp", "idle__go").await.unwrap();
        }
    };
    join_all((0..CLIENTS).map(|_| client())).await;
    Ok(server.cpu()? - before)
}

/// Sends 2,000 calls on a schedule, and times each from when it was due.
async fn scheduled_calls(server: &Server) -> Vec<Duration> {
    let start = Instant::now();
    let timed = async |index: u32| {
        let due = start + Duration::from_millis(5) * index;
        sleep_until(due).await;
        server.call("/mcp", "idle__go").await.unwrap();
        due.elapsed()
    };
    join_all((0..2000).map(timed)).await
}

pub(crate) async fn run(dir: &Path) -> Result<()> {
    if !wanted("serve") {
        return Ok(());
    }
    let stunts = repository().join("tests/fixtures/stunts.wat");
    let config = format!("packages.idle.source = 'idle.wat'\npackages.stunts.source = {stunts:?}");
    let ours = Server::start(&mut witling(&dir.join("serve"), &config)?).await?;
    let native = Server::start(Command::new(std::env::current_exe()?).arg(native::FLAG)).await?;

    // The first round faults in each server's heap, and our pool.
    cpu_of_a_round(&ours).await?;
    cpu_of_a_round(&native).await?;
    let (mut our_cpu, mut native_cpu) = (Duration::ZERO, Duration::ZERO);
    for _ in 0..ROUNDS {
        our_cpu += cpu_of_a_round(&ours).await?;
        native_cpu += cpu_of_a_round(&native).await?;
    }
    let calls = (ROUNDS * CLIENTS * CALLS_EACH) as u32;
    row(
        "serve: CPU for a no-op",
        our_cpu / calls,
        native_cpu / calls,
    );

    let naps = async |count| {
        let start = Instant::now();
        let results = join_all((0..count).map(|_| ours.call("/mcp", "stunts__nap"))).await;
        results.into_iter().for_each(Result::unwrap);
        start.elapsed()
    };
    row(
        "serve: 1,000 naps, and one",
        naps(1000).await,
        naps(1).await,
    );

    let quiet = p99(scheduled_calls(&ours).await);
    tokio::select! {
        _ = join_all((0..8).map(|_| ours.call("/mcp", "stunts__spin"))) => wasmtime::bail!("the spinners ended"),
        busy = scheduled_calls(&ours) => row("serve: p99, 8 spinning and none", p99(busy), quiet),
    }
    Ok(())
}
