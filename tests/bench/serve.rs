//! What a call through `witling serve` costs, alone and among others.

use std::path::Path;
use std::process::Command;
use std::time::Duration;

use futures_util::future::join_all;
use serde_json::json;
use tokio::time::{Instant, sleep, sleep_until};
use wasmtime::Result;

use crate::measure::{p99, row, wanted};
use crate::server::{Client, Server, call, witling};
use crate::{native, repository, small};

const ROUNDS: u32 = 5;
/// How long a guest runs before it yields.
const EPOCH_TICK: Duration = Duration::from_millis(2);

/// The CPU that each server takes for a call, while `clients` make `each` calls apiece in a round.
async fn compare_cpu(
    name: &str,
    servers: [&Server; 2],
    (clients, each): (u32, u32),
    call: impl AsyncFn(&Server),
) -> Result<()> {
    let mut used = [Duration::ZERO; 2];
    for round in 0..=ROUNDS {
        for (server, used) in servers.iter().zip(&mut used) {
            let before = server.cpu()?;
            let client = async |_| {
                for _ in 0..each {
                    call(server).await
                }
            };
            join_all((0..clients).map(client)).await;
            // The first round faults in each server's heap, and our pool.
            if round > 0 {
                *used += server.cpu()? - before;
            }
        }
    }
    let [ours, native] = used.map(|cpu| cpu / (ROUNDS * clients * each));
    row(name, ours, native);
    Ok(())
}

/// Sends 2,000 calls on a schedule, and times each from when it was due.
async fn scheduled_calls(server: &Client) -> Vec<Duration> {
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
    std::fs::write(dir.join("echo.wat"), small::ECHO)?;
    let config = config + "\npackages.echo.source = '../echo.wat'\nserve.result_text_kib = 1024\n";
    let ours = Server::start(&mut witling(&dir.join("serve"), &config)?).await?;
    let native = Server::start(Command::new(std::env::current_exe()?).arg(native::FLAG)).await?;

    let no_op = async |server: &Server| server.call("/mcp", "idle__go").await.unwrap();
    compare_cpu("serve: CPU for a no-op", [&ours, &native], (16, 250), no_op).await?;
    let text = "x".repeat(512 << 10);
    let message = call("echo__go", json!({"text": text}));
    let echo = async |server: &Server| {
        assert!(
            server.mcp("/mcp", message.clone()).await.unwrap()["structuredContent"]["text"] == text
        )
    };
    compare_cpu(
        "serve: CPU for a 512 KiB echo",
        [&ours, &native],
        (4, 50),
        echo,
    )
    .await?;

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

    drop((ours, native));

    let config = config + "serve.tokens = [{ token = 'greedy' }, { token = 'modest' }]";
    let shared = Server::start(&mut witling(&dir.join("shared"), &config)?).await?;
    let (greedy, modest) = (shared.with_token("greedy")?, shared.with_token("modest")?);
    let once_they_spin = async {
        sleep(Duration::from_secs(1)).await;
        scheduled_calls(&modest).await
    };
    tokio::select! {
        _ = join_all((0..100).map(|_| greedy.call("/mcp", "stunts__spin"))) => wasmtime::bail!("the spinners ended"),
        times = once_they_spin => row("serve: p99 beside 100 spinners / tick", p99(times), EPOCH_TICK),
    }
    Ok(())
}
