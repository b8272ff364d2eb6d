//! Ordinary clients of a small server, while every hostile guest and client that we know of is at
//! it. This takes ten minutes, so it runs only when it is named.

use std::cell::RefCell;
use std::fs::File;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use futures_util::future::join_all;
use serde_json::json;
use sha2::{Digest, Sha256};
use tokio::io::AsyncWriteExt;
use tokio::net::TcpSocket;
use tokio::time::{Instant, sleep, timeout};
use wasmtime::{Result, ensure};

use crate::measure::{median, p99};
use crate::repository;
use crate::server::{Client, Server, call, message, witling};

pub(crate) const NAME: &str = "siege";

const MEMORY_MIB: u64 = 256;
const ORDINARY_CLIENTS: usize = 8;
/// How long an ordinary client rests between its requests. A hostile one rests for longer, on
/// average, since it shares this process and its cores with the ordinary ones.
const PAUSE: Duration = Duration::from_millis(20);
const HOSTILE_PAUSE: Duration = Duration::from_millis(500);
/// A client that stalls goes away after this long, and comes back. The server's own timeouts are
/// shorter.
const STALL: Duration = Duration::from_secs(40);
const QUIET: Duration = Duration::from_secs(20);

/// What the ordinary clients have seen.
#[derive(Default)]
struct Seen {
    times: Vec<Duration>,
    errors: Vec<String>,
}

pub(crate) async fn run(dir: &Path) -> Result<()> {
    let seconds = std::env::var("SIEGE_SECONDS").map_or(Ok(600), |text| text.parse())?;
    let fixtures = repository().join("tests/fixtures");
    let config = format!(
        "serve.memory_mib = {MEMORY_MIB}
        packages.echo.source = {:?}
        packages.greedy.source = {:?}
        packages.stunts = {{ source = {:?}, timeout_secs = 2 }}
        packages.files = {{ source = 'files', timeout_secs = 5, data = true }}",
        fixtures.join("echo.wat"),
        fixtures.join("greedy.wat"),
        fixtures.join("stunts.wat"),
    );
    // Nothing ever reads the server's log.
    let server = Server::start(witling(dir, &config)?.stderr(Stdio::piped())).await?;
    let _locked_ledger = set_traps(&server, dir).await?;
    println!("at rest: {} MiB", server.status("VmRSS")? >> 10);

    report("alone", &server, ordinary(&server, QUIET).await)?;
    tokio::select! {
        seen = ordinary(&server, Duration::from_secs(seconds)) => report("besieged", &server, seen),
        () = hostile(&server) => unreachable!("the hostile clients never rest"),
    }
}

fn report(when: &str, server: &Server, seen: Seen) -> Result<()> {
    println!(
        "{when}: {} requests, {} errors, median {:.1?}, p99 {:.1?}, peak {} MiB, {} threads",
        seen.times.len(),
        seen.errors.len(),
        median(seen.times.clone()),
        p99(seen.times),
        server.status("VmHWM")? >> 10,
        server.status("Threads")?,
    );
    let first = &seen.errors[..seen.errors.len().min(10)];
    ensure!(first.is_empty(), "the first errors were {first:#?}");
    Ok(())
}

async fn ordinary(server: &Server, duration: Duration) -> Seen {
    let (seen, end) = (RefCell::new(Seen::default()), Instant::now() + duration);
    let client = async |client: usize| {
        let session = format!("/sessions/user-{client}");
        let client = Client::new(server.address).expect("the server's own client was made");
        for step in (0..).take_while(|_| Instant::now() < end) {
            let start = Instant::now();
            let result = ordinary_request(&client, &session, step).await;
            let error = result.err().map(|error| format!("step {step}: {error:#}"));
            seen.borrow_mut().errors.extend(error);
            seen.borrow_mut().times.push(start.elapsed());
            sleep(PAUSE).await;
        }
    };
    join_all((0..ORDINARY_CLIENTS).map(client)).await;
    seen.into_inner()
}

/// Takes turns at the things that a client does, and checks each answer.
async fn ordinary_request(server: &Client, session: &str, step: usize) -> Result<()> {
    let mcp = format!("{session}/mcp");
    let file = format!("{session}/volume/tmp/a");
    let text = format!("{:>8}", step / 6).repeat(1024);
    match step % 6 {
        0 => server.call(&mcp, "stunts__go").await?,
        1 => {
            let listed = server.mcp(&mcp, message("tools/list", json!({}))).await?;
            ensure!(listed["tools"][0]["name"] == "echo__call");
        }
        2 => {
            let echoed = server.mcp(&mcp, call("echo__go", json!({"text": text})));
            ensure!(echoed.await?["structuredContent"]["text"] == text);
        }
        3 => server.put(&file, b"old".into()).await?,
        4 => {
            let args = json!({"path": "/volume/tmp/a", "text": text});
            server.mcp(&mcp, call("files__write", args)).await?;
        }
        _ => ensure!(server.get(&file).await? == text),
    }
    Ok(())
}

/// Makes the files that the hostile clients need, and two sessions that stall.
async fn set_traps(server: &Server, dir: &Path) -> Result<File> {
    for (session, name, mib) in [
        ("reader", "nuls", 3),
        ("reader", "large", 64),
        ("locked", "a", 0),
        ("stalled", "a", 0),
    ] {
        let path = format!("/sessions/{session}/volume/tmp/{name}");
        server.put(&path, vec![0; mib << 20]).await?;
    }
    let sessions = dir.join("state/sessions");
    let pin = format!("stalled/versions/{:x}.json", Sha256::digest("stunts"));
    ensure!(
        Command::new("mkfifo")
            .arg(sessions.join(pin))
            .status()?
            .success()
    );
    let ledger = File::open(sessions.join("locked/ledger"))?;
    ledger.lock()?;
    Ok(ledger)
}

async fn hostile(server: &Server) {
    let rows = |count| json!({"rows": vec![json!({"a": 1}); count]});
    let write = json!({"path": "/volume/tmp/a", "text": "a"});
    let callers = [
        (1, "flood", call("greedy__flood", json!({"mib": 255}))),
        (2, "flood", call("greedy__flood", json!({"mib": 60}))),
        (10, "images", call("greedy__images", json!({"mib": 10}))),
        (2, "images", call("greedy__images", json!({"mib": 1}))),
        (12, "rows", call("stunts__nap", rows(115_000))),
        (2, "rows", call("stunts__nap", rows(500_000))),
        (2, "bomb", call("stunts__bomb", json!({}))),
        (2, "spin", call("stunts__spin", json!({}))),
        (200, "locked", call("files__write", write)),
        (20, "stalled", call("stunts__go", json!({}))),
    ];
    let callers = callers.iter().map(|(count, session, message)| {
        keep_at_it(*count, async move || {
            let path = format!("/sessions/{session}/mcp");
            _ = server.mcp(&path, message.clone()).await;
        })
    });

    let request = |line: &str, len: usize, body: &str| {
        format!(
            "{line} HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n\
             Accept: application/json, text/event-stream\r\nContent-Length: {len}\r\n\r\n{body}"
        )
    };
    let read = message(
        "resources/read",
        json!({"uri": "witling:///volume/tmp/nuls"}),
    );
    let stallers = [
        (40, request("POST /sessions/reader/mcp", read.len(), &read)),
        (8, request("GET /sessions/reader/volume/tmp/large", 0, "")),
        (256, request("POST /mcp", 1000, "{")),
        (16, request("POST /mcp", 4 << 20, &" ".repeat(3 << 20))),
        (64, request("PUT /sessions/writer/volume/tmp/a", 1000, "a")),
        (256, "POST /mcp HTTP/1.1\r\nHo".into()),
    ];
    let stallers = stallers
        .iter()
        .map(|(count, request)| keep_at_it(*count, async move || _ = stall(server, request).await));
    tokio::join!(join_all(callers), join_all(stallers));
}

async fn keep_at_it(clients: usize, attempt: impl AsyncFn()) {
    let client = async || {
        loop {
            sleep(HOSTILE_PAUSE.mul_f64(2.0 * fastrand::f64())).await;
            _ = timeout(STALL, attempt()).await;
        }
    };
    join_all((0..clients).map(|_| client())).await;
}

/// Sends `request`, and then neither sends nor reads any more.
async fn stall(server: &Server, request: &str) -> Result<()> {
    let socket = TcpSocket::new_v4()?;
    socket.set_recv_buffer_size(4096)?;
    let mut stream = socket.connect(server.address).await?;
    stream.write_all(request.as_bytes()).await?;
    std::future::pending().await
}
