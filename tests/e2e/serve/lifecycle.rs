//! Starting, reloading, cancelling and stopping.

use rustix::process::Signal;

use super::*;
use crate::support::files::age;

const CONFIG: &str = "packages.stunts.source = 'stunts.wat'";

fn cancellation(id: u32) -> Value {
    json!({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": id}})
}

#[tokio::test]
async fn every_handshake_revision_is_served() {
    let cli = configured(CONFIG);
    let served = Served::start(&cli).await;
    for version in ["2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25"] {
        let mut piped = Piped::start(&cli, version).await;
        assert_eq!(
            said(&piped.ask(call(1, "stunts__go", json!({}))).await),
            "first"
        );
        drop(piped.process.0.stdin.take());
        assert_eq!(piped.process.ended().await, Some(0));

        assert_eq!(
            answer(served.post(initialize(version))).await.unwrap()["result"]["protocolVersion"],
            version
        );
        let called = served
            .post(call(1, "stunts__go", json!({})))
            .header("mcp-protocol-version", version);
        assert_eq!(said(&answer(called).await.unwrap()["result"]), "first");
    }
}

/// A package that is a pipe loads only when we write to it.
#[tokio::test]
async fn the_handshake_waits_for_no_load_and_a_listing_only_so_long() {
    let cli = configured(&format!(
        "{CONFIG}\npackages.slow.source = 'pipe'\nserve.listing_wait_secs = 1"
    ));
    make_fifo(&cli.path("pipe"));
    let piped = Piped::start(&cli, "2025-06-18").await;
    piped
        .log
        .take(json!({"event": "loaded", "package": "stunts"}))
        .await;
    assert_eq!(
        names(&piped.ask(request(1, "tools/list", json!({}))).await["tools"]),
        ["stunts__call"]
    );
    failed(
        &piped.ask(call(2, "slow__go", json!({}))).await,
        "slow is still loading",
    );
}

#[tokio::test]
async fn a_package_that_is_added_holds_up_only_the_calls_that_could_reach_it() {
    let config = "serve.listing_wait_secs = 200
        packages.near = { gateway = ['*'], source = %reactor-wat }
        packages.far = { gateway = ['near__*'], source = %reactor-wat }\n";
    let cli = configured(config);
    let served = Served::start(&cli).await;
    make_fifo(&cli.path("pipe"));
    configure(&cli, &format!("{config}packages.slow.source = 'pipe'"));
    served.log.take(json!({"event": "config-reloaded"})).await;
    let is_added = async || {
        served
            .text("GET /packages")
            .await
            .contains("loading")
            .then_some(())
    };
    until("the package to be added", is_added).await;

    let echo = |name| served.call(name, json!({"a": 1}));
    tokio::select! {
        biased;
        result = echo("near__t_echo") => panic!("{result}"),
        result = async {
            served.until_running(1).await;
            echo("far__t_echo").await
        } => assert_eq!(said(&result), r#"{"a":1}"#),
    }
}

#[tokio::test]
async fn ten_large_modules_compile_behind_the_handshake() {
    let cli = Cli::cold();
    let packages = (0..10).map(|index| format!("packages.p{index}.source = %command-go\n"));
    configure(&cli, &packages.collect::<String>());
    let piped = Piped::start(&cli, "2025-06-18").await;
    assert_eq!(piped.log.try_take(&json!({"event": "loaded"})), None);
    for index in 0..10 {
        piped
            .log
            .take(json!({"event": "loaded", "package": format!("p{index}")}))
            .await;
    }
}

#[tokio::test]
async fn a_broken_package_is_reported_and_the_rest_serve() {
    let cli = configured(&format!("{CONFIG}\npackages.broken.source = 'broken.wat'"));
    cli.write("broken.wat", "(module (oops))");
    let served = Served::start(&cli).await;
    served
        .log
        .take(json!({"event": "load-failed", "package": "broken"}))
        .await;
    assert_eq!(served.tools().await, ["stunts__call"]);
    failed(
        &served.call("broken__go", json!({})).await,
        "broken could not be loaded",
    );
    assert_contains(
        served.json("GET /packages").await[0]["error"]
            .as_str()
            .unwrap(),
        "broken.wat:1",
    );

    cli.write("broken.wat", STUNTS);
    served
        .log
        .take(json!({"event": "loaded", "package": "broken"}))
        .await;
    assert_eq!(served.tools().await, ["broken__call", "stunts__call"]);
}

#[tokio::test]
async fn a_named_session_keeps_its_version_and_the_rest_follow() {
    let cli = configured(&format!(
        "{CONFIG}\npackages.wat = {{ source = %reactor-wat , gateway = ['*'] }}"
    ));
    let served = Served::start(&cli).await;
    let version = async |client: &Client| {
        let relay = json!({"function": "t.relay", "args": {"tool": "stunts__go"}});
        let direct = client.call("stunts__go", json!({})).await;
        assert_eq!(client.call("wat__call", relay).await, direct);
        said(&direct).to_owned()
    };
    assert_eq!(version(&served.session("old")).await, "first");
    served
        .log
        .take(json!({"event": "loaded", "package": "stunts"}))
        .await;
    cli.write("stunts.wat", STUNTS.replace("first", "later"));
    served
        .log
        .take(json!({"event": "loaded", "package": "stunts"}))
        .await;
    assert_eq!(version(&served).await, "later");
    assert_eq!(version(&served.session("new")).await, "later");
    assert_eq!(version(&served.session("old")).await, "first");

    // What does not load, or parse, changes nothing.
    let other = Served::start(&cli).await;
    cli.write("stunts.wat", "(module");
    served.log.take(json!({"event": "load-failed"})).await;
    cli.write("witling.toml", "[packages");
    served.log.take(json!({"event": "config-failed"})).await;
    assert_eq!(version(&served).await, "later");

    assert_eq!(version(&other.session("old")).await, "first");
    assert_eq!(other.status("DELETE /sessions/old").await, 204);
    assert_eq!(version(&served.session("old")).await, "later");
}

#[tokio::test]
async fn a_change_that_needs_a_restart_is_logged() {
    let cli = configured("volume_quota_mib = 1\nca_certs = []");
    let served = Served::start(&cli).await;
    for (config, keys) in [
        (
            "volume_quota_mib = 1\nserve.concurrency = 3",
            json!(["serve.concurrency"]),
        ),
        (
            "ca_certs = ['a.pem']\nserve.max_queue = 3",
            json!(["ca_certs", "volume_quota_mib"]),
        ),
    ] {
        configure(&cli, config);
        assert_eq!(
            served.log.take(json!({"event": "restart-needed"})).await["keys"],
            keys
        );
    }
}

#[tokio::test]
async fn clients_are_told_of_a_change_and_running_calls_go_on() {
    let cli = configured(CONFIG);
    let (served, piped) = (
        Served::start(&cli).await,
        Piped::start(&cli, "2025-06-18").await,
    );
    piped.ask(request(1, "tools/list", json!({}))).await;
    let shaken = served.request("GET /mcp").header("mcp-session-id", "a");
    let meta = json!({
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientCapabilities": {},
        "io.modelcontextprotocol/clientInfo": {"name": "test", "version": "0"},
    });
    let listen = request(
        1,
        "subscriptions/listen",
        json!({"_meta": meta, "notifications": {"toolsListChanged": true}}),
    );
    let stateless = served
        .post(listen)
        .header("mcp-protocol-version", "2026-07-28")
        .header("mcp-method", "subscriptions/listen");
    let streams = [
        shaken.send().await.unwrap(),
        stateless.send().await.unwrap(),
    ];
    let _waiting = tokio::spawn(answer(served.post(call(1, "stunts__wait", json!({})))));
    served.until_running(1).await;

    let changed = json!({"method": "notifications/tools/list_changed"});
    piped.out.try_take(&changed);
    configure(&cli, "packages.other.source = 'stunts.wat'");
    piped.out.take(changed).await;
    for mut stream in streams {
        let mut heard = String::new();
        while !heard.contains("notifications/tools/list_changed") {
            heard += str::from_utf8(&stream.chunk().await.unwrap().expect(&heard)).unwrap();
        }
    }
    assert_eq!(served.tools().await, ["other__call"]);
    assert_contains(
        &served.text("GET /metrics").await,
        "witling_calls_in_flight 1\n",
    );
}

#[tokio::test]
async fn a_realm_is_rebuilt_on_an_edit_and_a_failed_build_keeps_the_last_good_one() {
    let cli = configured("packages.r.source = 'realm'");
    cli.write("realm/realm.yml", "name: r");
    cli.write("realm/wasm/handlers.js", "export { f } from '../lib.js';");
    let edit = |body| cli.write("realm/lib.js", format!("export const f = () => {body};"));
    edit("'first'");
    let served = Served::start(&cli).await;
    let says = async |client: &Client| said(&client.call("r__r_f", json!({})).await).to_owned();
    assert_eq!(says(&served.session("s")).await, "first");
    served.log.take(json!({"event": "loaded"})).await;

    edit("}");
    let failure = served.log.take(json!({"event": "load-failed"})).await;
    assert_contains(failure["message"].as_str().unwrap(), "lib.js:1:");
    assert_eq!(says(&served).await, "first");
    edit("'second'");
    served.log.take(json!({"event": "loaded"})).await;
    assert_eq!(says(&served).await, "second");
    assert_eq!(says(&served.session("s")).await, "first");
}

#[tokio::test]
async fn a_failed_load_keeps_its_calls_from_others_and_is_tried_again() {
    let cli = configured(&format!(
        "{CONFIG}\npackages.wat = {{ source = %reactor-wat , gateway = ['*'] }}\npackages.notes.source = %subako-rust"
    ));
    // A file where its assets would be unpacked.
    let digest = cli.run(&["inspect", "%subako-rust", "--json"]).json(0)["digest"].take();
    cli.run(&["call", "files", "list"]).ok();
    let obstacle = format!(
        "state/packages/{}",
        &digest.as_str().unwrap()["sha256:".len()..]
    );
    cli.write(&obstacle, "");
    let served = Served::start(&cli).await;
    let relay = async |tool| {
        let args = json!({"function": "t.relay", "args": {"tool": tool, "args": {"name": "you"}}});
        served.call("wat__call", args).await
    };
    for spelling in ["notes__greet", "notes_greet"] {
        failed(&relay(spelling).await, "notes is not available");
    }
    std::fs::remove_file(cli.path(&obstacle)).unwrap();
    served
        .log
        .take(json!({"event": "loaded", "package": "notes"}))
        .await;
    assert_contains(said(&relay("greet").await), "Hello, you!");
}

#[tokio::test]
async fn half_a_surrogate_pair_is_answered_on_both_transports() {
    let cli = configured("packages.wat.source = %reactor-wat");
    let request = call(
        1,
        "wat__call",
        json!({"function": "t.echo", "args": "TEXT"}),
    )
    .to_string();
    let request = request.replace("TEXT", r"\ud83d\ud83d\ude00\\ud83d\ude00");
    let expected = "\u{fffd}😀\\ud83d\u{fffd}";
    let piped = Piped::start(&cli, "2025-11-25").await;
    writeln!(piped.process.0.stdin.as_ref().unwrap(), "{request}").unwrap();
    assert_eq!(
        said(&piped.out.take(json!({"id": 1})).await["result"]),
        expected
    );
    let posted = Served::start(&cli).await;
    assert_eq!(
        said(&answer(posted.post(json!({})).body(request)).await.unwrap()["result"]),
        expected
    );
}

#[tokio::test]
async fn a_half_sent_request_does_not_hold_up_the_end() {
    let cli = configured(CONFIG);
    let mut served = Served::start(&cli).await;
    let mut stalled =
        std::net::TcpStream::connect(served.url.trim_start_matches("http://")).unwrap();
    stalled.write_all(b"GET /healthz HTTP/1.1\r\nHo").unwrap();
    served.status("GET /healthz").await;
    served.process.signal(Signal::TERM);
    assert_eq!(served.process.ended().await, Some(0));
}

#[tokio::test]
async fn cancelling_stops_the_guest() {
    let (cli, cancelled) = (
        configured(CONFIG),
        json!({"event": "call", "status": "cancelled"}),
    );
    let piped = Piped::start(&cli, "2025-06-18").await;
    piped.ask(call(1, "stunts__go", json!({}))).await;
    piped.send(call(2, "stunts__spin", json!({})));
    piped.ask(call(3, "stunts__nap", json!({}))).await;
    piped.send(cancellation(2));
    piped.log.take(cancelled.clone()).await;

    let served = Served::start(&cli).await;
    let spin = || served.post(call(7, "stunts__spin", json!({})));
    let handshake = served.post(initialize("2025-06-18")).send().await.unwrap();
    let id = &handshake.headers()["mcp-session-id"];
    tokio::spawn(answer(spin().header("mcp-session-id", id)));
    let other = tokio::spawn(answer(spin().header("mcp-session-id", "another client")));
    served.until_running(2).await;
    served
        .post(cancellation(7))
        .header("mcp-session-id", id)
        .send()
        .await
        .unwrap();
    served.log.take(cancelled.clone()).await;
    served.until_running(1).await;
    // Hanging up is how a stateless client cancels.
    other.abort();
    served.log.take(cancelled).await;
    assert_contains(
        &served.text("GET /metrics").await,
        "witling_memory_bytes 0\n",
    );
}

#[tokio::test]
async fn sigterm_lets_running_calls_finish() {
    let cli = configured("packages.stunts = { source = 'stunts.wat', timeout_secs = 3 }");
    let mut served = Served::start(&cli).await;
    let _listening = served
        .request("GET /mcp")
        .header("mcp-session-id", "a")
        .send()
        .await
        .unwrap();
    let running = tokio::spawn(answer(served.post(call(1, "stunts__wait", json!({})))));
    served.until_running(1).await;
    served.process.signal(Signal::TERM);
    failed(&running.await.unwrap().unwrap()["result"], "within its 3 s");
    assert_eq!(served.process.ended().await, Some(0));

    let mut piped = Piped::start(&cli, "2025-06-18").await;
    piped.send(call(1, "stunts__wait", json!({})));
    piped.ask(call(2, "stunts__go", json!({}))).await;
    piped.process.signal(Signal::TERM);
    failed(
        &piped.out.take(json!({"id": 1})).await["result"],
        "within its 3 s",
    );
    assert_eq!(piped.process.ended().await, Some(0));
}

#[tokio::test]
async fn tmp_expires_by_itself() {
    let cli = configured("");
    cli.pipe(&["volume", "put", "/volume/tmp/a", "-"], b"old")
        .ok();
    age(&cli.path("state/sessions/default"), 25 * 60);
    let served = Served::start(&cli).await;
    served
        .log
        .take(json!({"event": "expired", "session": "default"}))
        .await;
    assert!(!cli.path("state/sessions/default/tmp/a").exists());
}

#[tokio::test]
async fn a_raised_payload_reaches_clients_on_either_transport() {
    let cli = configured(
        "packages.big = { source = %reactor-rust , payload_kib = 32768 }
        packages.usual.source = %reactor-rust",
    );
    let args = json!({"text": "x".repeat(20 << 20)});
    let served = Served::start(&cli).await;
    assert_contains(
        said(&served.call("big__t_echo", args.clone()).await),
        "is saved at",
    );
    failed(
        &served.call("usual__t_echo", args.clone()).await,
        "limit of 1 MiB",
    );

    let piped = Piped::start(&cli, "2025-06-18").await;
    assert_contains(
        said(&piped.ask(call(1, "big__t_echo", args)).await),
        "is saved at",
    );
}
