//! One small tool, served by witling and by what a user might pick in its place.
//!
//! Each server but `wasmtime serve` has 100 copies of the tool, which add different numbers so
//! that no two are the same package. The clients call the copies in turn.

use std::fs;
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use futures_util::future::join_all;
use reqwest::Method;
use serde_json::{Value, json};
use wasmtime::Result;
use witling::Host;

use crate::measure::{p99, wanted};
use crate::server::{Server, call, message, witling};
use crate::{guest_path, python_dir, repository};

const ROWS: [&str; 5] = [
    "rivals: witling, TypeScript",
    "rivals: witling, Python",
    "rivals: TypeScript SDK",
    "rivals: Python SDK",
    "rivals: wasmtime serve, one tool",
];
const TOOLS: u32 = 100;
const CLIENTS: u32 = 16;
const WARM_UP: Duration = Duration::from_secs(2);
const MEASURED: Duration = Duration::from_secs(6);

const TYPESCRIPT: &str =
    "export function add({ a, b }: { a: number; b: number }) { return a + b + INDEX; }";
const PYTHON: &str =
    "from witling import tool\n@tool\ndef add(a: int, b: int) -> int:\n    return a + b + INDEX\n";

pub(crate) async fn run(host: &Host, dir: &Path) -> Result<()> {
    if !ROWS.into_iter().any(wanted) {
        return Ok(());
    }
    host.set_up_python(|_| {}).await?;
    println!("\n{:36} {:>10} {:>10} {:>7}", "", "calls/s", "p99", "MiB");
    for (name, extension, text) in [(ROWS[0], "ts", TYPESCRIPT), (ROWS[1], "py", PYTHON)] {
        let dir = dir.join(format!("rivals-{extension}"));
        let config =
            (0..TOOLS).map(|index| format!("packages.p{index}.source = 'p{index}.{extension}'\n"));
        let mut command = witling(&dir, &config.collect::<String>())?;
        for index in 0..TOOLS {
            fs::write(
                dir.join(format!("p{index}.{extension}")),
                text.replace("INDEX", &index.to_string()),
            )?;
        }
        command.env("WITLING_PYTHON_DIR", python_dir());
        measure(name, &mut command, TOOLS).await?;
    }
    for (name, program) in [
        (ROWS[2], "node tests/bench/rivals/server.cjs"),
        (ROWS[3], "python3 tests/bench/rivals/server.py"),
    ] {
        let script = format!(". tests/toolchains.sh; use_mcp_sdks; exec {program} \"$0\"");
        measure(
            name,
            Command::new("bash")
                .args(["-ec", &script])
                .current_dir(repository()),
            TOOLS,
        )
        .await?;
    }
    if Command::new("wasmtime").arg("--version").output().is_err() {
        println!("rivals: wasmtime serve needs `cargo install --locked wasmtime-cli`");
        return Ok(());
    }
    let script = r#"exec wasmtime serve -S cli --addr "127.0.0.1:$1" "$0" 2>/dev/null"#;
    let mut command = Command::new("bash");
    command
        .args(["-ec", script])
        .arg(guest_path("fixture-proxy"));
    measure(ROWS[4], &mut command, 1).await
}

async fn measure(name: &str, command: &mut Command, tools: u32) -> Result<()> {
    if !wanted(name) {
        return Ok(());
    }
    let server = Server::start(command).await?;
    let start = Instant::now() + WARM_UP;
    let times = join_all((0..CLIENTS).map(|_| client(&server, tools, start))).await;
    let times = times.into_iter().collect::<Result<Vec<_>>>()?.concat();
    let rate = times.len() as f64 / MEASURED.as_secs_f64();
    let mib = server.memory()? >> 20;
    println!("{name:36} {rate:>10.0} {:>10.1?} {mib:>7}", p99(times));
    Ok(())
}

/// Opens a session and calls without a pause. Only calls after `start` are timed.
async fn client(server: &Server, tools: u32, start: Instant) -> Result<Vec<Duration>> {
    let post = |body: String| {
        let request = server.request(Method::POST, "/mcp").body(body);
        request
            .header("content-type", "application/json")
            .header("accept", "application/json, text/event-stream")
    };
    let hello = json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "bench", "version": "1"}});
    let opened = post(message("initialize", hello))
        .send()
        .await?
        .error_for_status()?;
    let session = opened.headers().get("mcp-session-id").cloned();
    let send = |body| {
        session
            .iter()
            .fold(post(body), |request, id| {
                request.header("mcp-session-id", id)
            })
            .send()
    };
    send(json!({"jsonrpc": "2.0", "method": "notifications/initialized"}).to_string()).await?;

    let mut times = Vec::new();
    for index in (0..tools)
        .cycle()
        .take_while(|_| Instant::now() < start + MEASURED)
    {
        let sent = Instant::now();
        let reply: Value = send(call(&format!("p{index}__add"), json!({"a": 1, "b": 2})))
            .await?
            .json()
            .await?;
        wasmtime::ensure!(
            reply["result"]["content"][0]["text"] == *(3 + index).to_string(),
            "{reply}"
        );
        if sent >= start {
            times.push(sent.elapsed());
        }
    }
    Ok(times)
}
