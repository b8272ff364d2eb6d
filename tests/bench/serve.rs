//! `witling serve` as a process, with this one as its clients.

use std::fs::{self, File};
use std::net::TcpListener;
use std::path::Path;
use std::process::{Child, Command};
use std::time::Duration;

use futures_util::future::join_all;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep, sleep_until};
use wasmtime::Result;

use crate::measure::{row, wanted};
use crate::{native, repository};

const CLIENTS: usize = 16;
const CALLS_EACH: usize = 250;
const ROUNDS: usize = 5;
/// The unit of CPU time in `/proc`.
const TICK: Duration = Duration::from_millis(10);

const IDLE: &str = r#"(module
  (memory (export "memory") 1)
  (data (i32.const 0) "{\"result\":\"first\"}")
  (func (export "embabel_alloc") (param i32) (result i32) (i32.const 64))
  (func (export "embabel_dispatch") (param i32 i32 i32 i32) (result i64) (i64.const 18)))"#;

struct Served {
    process: Child,
    http: reqwest::Client,
    url: String,
}

impl Served {
    /// `command` lacks only its last argument, the port.
    async fn start(command: &mut Command) -> Result<Self> {
        _ = rustls::crypto::CryptoProvider::clone(&loopback::provider()).install_default();
        let address = TcpListener::bind("127.0.0.1:0")?.local_addr()?;
        let served = Served {
            process: command.arg(address.port().to_string()).spawn()?,
            http: reqwest::Client::builder().no_proxy().build()?,
            url: format!("http://{address}/mcp"),
        };
        for _ in 0..600 {
            if served.call("idle__go").await.is_ok() {
                return Ok(served);
            }
            sleep(Duration::from_millis(50)).await;
        }
        wasmtime::bail!("{command:?} did not start")
    }

    async fn call(&self, tool: &str) -> Result<()> {
        let params = json!({"name": tool, "arguments": {}});
        let message = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params});
        let request = self
            .http
            .post(&self.url)
            .header("content-type", "application/json")
            .header("accept", "application/json, text/event-stream")
            .body(message.to_string());
        let response: Value = serde_json::from_slice(&request.send().await?.bytes().await?)?;
        wasmtime::ensure!(
            response["result"]["content"][0]["text"] == "first",
            "{response}"
        );
        Ok(())
    }

    /// User and system time, of all its threads.
    fn cpu(&self) -> Result<Duration> {
        let stat = fs::read_to_string(format!("/proc/{}/stat", self.process.id()))?;
        let fields: Vec<_> = stat.rsplit(") ").next().unwrap().split(' ').collect();
        Ok(TICK * (fields[11].parse::<u32>()? + fields[12].parse::<u32>()?))
    }

    async fn cpu_of_a_round(&self) -> Result<Duration> {
        let before = self.cpu()?;
        let client = async || {
            for _ in 0..CALLS_EACH {
                self.call("idle__go").await.unwrap();
            }
        };
        join_all((0..CLIENTS).map(|_| client())).await;
        Ok(self.cpu()? - before)
    }

    /// Of 2,000 calls sent on a schedule, each timed from when it was due.
    async fn p99(&self) -> Duration {
        let start = Instant::now();
        let timed = async |index: u32| {
            let due = start + Duration::from_millis(5) * index;
            sleep_until(due).await;
            self.call("idle__go").await.unwrap();
            due.elapsed()
        };
        let mut times = join_all((0..2000).map(timed)).await;
        times.sort();
        times[times.len() * 99 / 100]
    }
}

impl Drop for Served {
    fn drop(&mut self) {
        _ = self.process.kill();
        _ = self.process.wait();
    }
}

pub(crate) async fn run(dir: &Path) -> Result<()> {
    if !wanted("serve") {
        return Ok(());
    }
    let mut limit = rustix::process::getrlimit(rustix::process::Resource::Nofile);
    limit.current = limit.maximum;
    rustix::process::setrlimit(rustix::process::Resource::Nofile, limit)?;

    fs::write(dir.join("idle.wat"), IDLE)?;
    let mut command = Command::new(env!("CARGO_BIN_EXE_witling"));
    command
        .env("WITLING_STATE_DIR", dir.join("served"))
        .env("WITLING_CACHE_DIR", dir.join("cache"))
        .stderr(File::create(dir.join("log"))?)
        .arg("serve")
        .arg(dir.join("idle.wat"))
        .arg(repository().join("tests/fixtures/stunts.wat"));
    let ours = Served::start(command.arg("--http")).await?;
    let native = Served::start(Command::new(std::env::current_exe()?).arg(native::FLAG)).await?;

    // The first round faults in each server's heap, and our pool.
    ours.cpu_of_a_round().await?;
    native.cpu_of_a_round().await?;
    let (mut our_cpu, mut native_cpu) = (Duration::ZERO, Duration::ZERO);
    for _ in 0..ROUNDS {
        our_cpu += ours.cpu_of_a_round().await?;
        native_cpu += native.cpu_of_a_round().await?;
    }
    let calls = (ROUNDS * CLIENTS * CALLS_EACH) as u32;
    row(
        "serve: CPU for a no-op",
        our_cpu / calls,
        native_cpu / calls,
    );

    let naps = async |count| {
        let start = Instant::now();
        let results = join_all((0..count).map(|_| ours.call("stunts__nap"))).await;
        results.into_iter().for_each(Result::unwrap);
        start.elapsed()
    };
    row(
        "serve: 1,000 naps, and one",
        naps(1000).await,
        naps(1).await,
    );

    let quiet = ours.p99().await;
    tokio::select! {
        _ = join_all((0..8).map(|_| ours.call("stunts__spin"))) => wasmtime::bail!("the spinners ended"),
        busy = ours.p99() => row("serve: p99, 8 spinning and none", busy, quiet),
    }
    Ok(())
}
