//! One thing stalls for good, and everything else goes on.

use std::fs::{self, File};
use std::net::TcpListener;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use futures_util::future::join_all;
use rustix::process::Signal;
use sha2::{Digest, Sha256};
use tokio::io::AsyncReadExt;
use witling::{Config, Server};

use super::*;
use crate::support::MIB;
use crate::support::files::World;

const CONFIG: &str = "packages.stunts.source = 'stunts.wat'
    packages.files = { source = 'files', timeout_secs = 1 }
    serve.tokens = [{ name = 'leaked', token = '${file:token}' }]";

async fn start() -> (Cli, Served) {
    let cli = configured(CONFIG);
    cli.write("token", "leaked");
    let served = Served::start(&cli).await;
    (cli, served)
}

/// Checks calls, files, health, the withdrawal of a token, and last a clean end.
async fn all_else_works(cli: &Cli, mut served: Served) {
    let other = served.session("other");
    assert_eq!(said(&other.call("stunts__go", json!({})).await), "first");
    served.put("/sessions/other/volume/tmp/a", "text").await;
    assert_eq!(
        served.text("GET /sessions/other/volume/tmp/a").await,
        "text"
    );
    assert_eq!(served.status("GET /healthz").await, 200);

    let leaked = served.token("leaked");
    assert_eq!(leaked.status("GET /packages").await, 200);
    fs::remove_file(cli.path("token")).unwrap();
    let is_withdrawn = async || (leaked.status("GET /packages").await == 401).then_some(());
    until("the token's withdrawal", is_withdrawn).await;
    served.process.signal(Signal::TERM);
    assert_eq!(served.process.ended().await, Some(0));
}

#[tokio::test]
async fn a_log_that_nobody_reads() {
    let cli = configured(CONFIG);
    cli.write("token", "leaked");
    let mut command = serving(&cli, &["--http", "0", "--token", TOKEN]);
    let mut process = Process(command.spawn().unwrap());
    let mut lines = BufReader::new(process.0.stderr.take().unwrap()).lines();
    let listening = lines.find(|line| line.as_ref().unwrap().contains("listening"));
    let listening: Value = serde_json::from_str(&listening.unwrap().unwrap()).unwrap();
    let served = Served {
        process,
        log: Lines::default(),
        client: Client::new(listening["url"].as_str().unwrap()),
    };
    // JSON needs six bytes for each of these characters, so the lines are long.
    let tool = format!("stunts__{}", "\u{1}".repeat(200));
    while served.metric("log_dropped_total").await == 0 {
        let results = join_all((0..50).map(|_| served.call(&tool, json!({})))).await;
        assert!(results.iter().all(|result| said(result) == "first"));
    }
    all_else_works(&cli, served).await;
}

#[tokio::test]
async fn a_ledger_that_another_process_has_locked() {
    let (cli, served) = start().await;
    served.put("/sessions/s/volume/tmp/a", "").await;
    let ledger = File::open(cli.path("state/sessions/s/ledger")).unwrap();
    ledger.lock().unwrap();
    let stuck = served.session("s");
    let write = || {
        stuck.call(
            "files__write",
            json!({"path": "/volume/tmp/a", "text": "a"}),
        )
    };
    // That is more than the threads that Tokio has for blocking.
    for _ in 0..6 {
        for result in join_all((0..100).map(|_| write())).await {
            failed(&result, "");
        }
    }
    let threads = fs::read_dir(format!("/proc/{}/task", served.process.0.id()));
    let threads = threads.unwrap().count();
    let cores = std::thread::available_parallelism().unwrap().get();
    // Tokio also keeps idle threads for a while, and on a busy machine it starts more of those.
    assert!(threads < 200 + 4 * cores, "{threads}");
    all_else_works(&cli, served).await;
}

#[tokio::test]
async fn reads_of_the_state_directory_that_never_return() {
    let (cli, served) = start().await;
    served.put("/sessions/s/volume/tmp/a", "").await;
    let pin = format!(
        "state/sessions/s/versions/{:x}.json",
        Sha256::digest("stunts")
    );
    make_fifo(&cli.path(&pin));
    let message = call(1, "stunts__go", json!({})).to_string();
    let send = |_| served.send_only("POST /sessions/s/mcp", message.len(), &message);
    let clients = join_all((0..100).map(send)).await;
    served.until_running(100).await;
    assert_eq!(served.status("GET /healthz").await, 200);
    drop(clients);
    all_else_works(&cli, served).await;
}

#[tokio::test]
async fn a_configuration_file_that_never_answers() {
    let (cli, served) = start().await;
    make_fifo(&cli.path("fifo"));
    fs::rename(cli.path("fifo"), cli.path("witling.toml")).unwrap();
    served.log.take(json!({"event": "config-failed"})).await;
    all_else_works(&cli, served).await;
}

#[tokio::test]
async fn requests_that_are_half_sent() {
    let (cli, served) = start().await;
    let mut clients = Vec::new();
    for line in ["POST /mcp", "PUT /sessions/s/volume/tmp/a"] {
        let count = if line == "POST /mcp" { 300 } else { 70 };
        clients.extend(join_all((0..count).map(|_| served.send_only(line, 100, "{"))).await);
    }
    assert_eq!(said(&served.call("stunts__go", json!({})).await), "first");
    // No answer means that none of them has timed out, so the call did not wait for that.
    assert!(clients.iter().all(|it| it.try_read(&mut [0]).is_err()));
    all_else_works(&cli, served).await;
}

#[tokio::test]
async fn with_too_many_connections_the_one_that_waited_longest_is_closed() {
    let cli = configured(&format!("{CONFIG}\nserve.memory_mib = 16"));
    cli.write("token", "leaked");
    let served = Served::start(&cli).await;
    let mut clients = Vec::new();
    for _ in 0..600 {
        clients.push(served.send_only("POST /mcp", 100, "{").await);
    }
    let mut response = Vec::new();
    _ = clients[0].read_to_end(&mut response).await;
    assert_eq!(response, b"", "a timeout would have been answered");
    all_else_works(&cli, served).await;
}

#[tokio::test]
async fn a_download_that_nobody_reads() {
    let (cli, served) = start().await;
    let path = "/sessions/s/volume/tmp/a";
    served.put(path, vec![0; 32 * MIB]).await;
    let line = format!("GET {path}");
    let first = served.send_only(&line, 0, "").await;
    first.readable().await.unwrap();
    assert_eq!(served.status("DELETE /sessions/s").await, 409);
    served.until_status("DELETE /sessions/s", 204).await;

    served.put(path, vec![0; 32 * MIB]).await;
    let last = served.send_only(&line, 0, "").await;
    last.readable().await.unwrap();
    all_else_works(&cli, served).await;
}

#[tokio::test]
async fn readiness_follows_the_state_directory() {
    let (cli, served) = start().await;
    fs::rename(cli.path("state"), cli.path("moved")).unwrap();
    served.until_status("GET /readyz", 503).await;
    let why = served.text("GET /readyz").await;
    assert_eq!(why, "the state directory cannot be used\n");
    fs::rename(cli.path("moved"), cli.path("state")).unwrap();
    served.until_status("GET /readyz", 200).await;
    served.log.take(json!({"event": "recovered"})).await;
}

#[tokio::test]
async fn while_the_reloader_panics_nothing_is_served_and_the_totals_stay() {
    static IS_BROKEN: AtomicBool = AtomicBool::new(false);
    let cli = configured("packages.stunts.source = 'stunts.wat'\nserve.memory_mib = 64");
    let (file, world) = (cli.path("witling.toml"), World::new());
    let configure = move || {
        assert!(!IS_BROKEN.load(Relaxed), "a fault of the embedder's");
        Config::load(&file)
    };
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let client = Client::new(&format!("http://{}", listener.local_addr().unwrap()));
    let stop = async {
        assert_eq!(said(&client.call("stunts__go", json!({})).await), "first");
        IS_BROKEN.store(true, Relaxed);
        client.until_status("GET /readyz", 503).await;
        let why = client.text("GET /readyz").await;
        assert_eq!(why, "the configuration is not being followed\n");
        for line in ["POST /mcp", "GET /sessions", "GET /packages"] {
            assert_eq!(client.status(line).await, 503, "{line}");
        }
        world.host.reserve(65 * MIB).unwrap_err();

        IS_BROKEN.store(false, Relaxed);
        client.until_status("GET /readyz", 200).await;
        assert_eq!(said(&client.call("stunts__go", json!({})).await), "first");
    };
    let server = Server::new(world.host.clone(), configure);
    server.http(listener, stop).await.unwrap();
}
