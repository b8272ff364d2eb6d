//! Upstream servers that hang, need a new secret, or were started by a launcher.

use std::fs;

use rustix::process::{Pid, Signal, kill_process};

use super::upstreams::relay;
use super::*;

/// The shell stays between us and the server, as `npx` and `uvx` do. It also starts a helper that
/// ignores both SIGTERM and its stdin.
async fn start() -> (Cli, Served) {
    let launcher = r#". "$0/../toolchains.sh"; use_clients
        (trap "" TERM; exec sleep 3600) & echo $! > helper
        python3 "$0/upstream.py"; exit"#;
    let cli = configured(&format!(
        "packages.wat = {{ source = %reactor-wat , timeout_secs = 5, gateway = ['*'] }}
        serve.listing_wait_secs = 100
        [upstreams.py]
        command = 'bash'
        args = ['-ec', {launcher:?}, {:?}]
        env = {{ GIVEN = '${{file:secret}}', WITLING_TOOLCHAINS = {:?} }}",
        repository().join("tests/clients"),
        std::env::var("WITLING_TOOLCHAINS").unwrap_or_default(),
    ));
    cli.write("secret", "first");
    let served = Served::start(&cli).await;
    served.log.take(json!({"event": "upstream-ready"})).await;
    (cli, served)
}

/// A call can run out of time while the server starts, and is then made again.
async fn ask(served: &Served, tool: &str, member: &str) -> Value {
    let answered = async || {
        let mut result = relay(served, tool, json!({})).await;
        (result["isError"] == false).then(|| result["structuredContent"][member].take())
    };
    until("the upstream to answer", answered).await
}

async fn until_gone(process: &str) {
    let is_gone = async || {
        let stat = fs::read_to_string(format!("/proc/{}/stat", process.trim()));
        // In a container, there may be nobody to reap a process that has ended.
        (!stat.is_ok_and(|stat| !stat.contains(") Z "))).then_some(())
    };
    until("the process to end", is_gone).await;
}

#[tokio::test]
async fn a_rotated_secret_is_read_again_and_a_missing_one_is_kept() {
    let (cli, served) = start().await;
    assert_eq!(ask(&served, "surroundings", "given").await, "first");
    cli.write("secret", "second");
    assert_eq!(ask(&served, "surroundings", "given").await, "second");
    fs::remove_file(cli.path("secret")).unwrap();
    assert_eq!(ask(&served, "surroundings", "given").await, "second");
}

#[tokio::test]
async fn a_hung_server_is_ended_and_started_again() {
    let (_cli, served) = start().await;
    let first = ask(&served, "process", "id").await;
    let pid = Pid::from_raw(first.as_i64().unwrap() as i32).unwrap();
    kill_process(pid, Signal::STOP).unwrap();
    assert_ne!(ask(&served, "process", "id").await, first);
    until_gone(&first.to_string()).await;
}

#[tokio::test]
async fn whatever_a_server_started_ends_with_us() {
    for signal in [Signal::TERM, Signal::KILL] {
        let (cli, served) = start().await;
        let server = ask(&served, "process", "id").await;
        served.process.signal(signal);
        until_gone(&server.to_string()).await;
        until_gone(&fs::read_to_string(cli.path("helper")).unwrap()).await;
    }
}
