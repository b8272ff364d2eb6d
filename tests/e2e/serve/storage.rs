//! What a server leaves in the state directory, and what it makes sure of.

use std::fs;

use super::*;
use crate::support::cli::Run;

/// A server whose syncs are recorded.
async fn spied_on(config: &str, flags: &[&str]) -> (Cli, Served) {
    let cli = configured(&format!(
        "{config}\npackages.run = {{ source = %fixture-files-native , data = true }}"
    ));
    cli.write("spy.rs", include_str!("../../fixtures/sync_spy.rs"));
    let build = ["--edition=2024", "--crate-type=cdylib", "spy.rs"];
    Run::of(cli.command("rustc", &build), b"").ok();
    let mut command = serving(&cli, &[&["--http", "0"], flags].concat());
    let served = Served::of(command.env("LD_PRELOAD", cli.path("libspy.so"))).await;
    served.until_status("GET /readyz", 200).await;
    (cli, served)
}

/// What has been synced in the default session since this was last asked.
fn synced(cli: &Cli) -> Vec<String> {
    let log = fs::read_to_string(cli.path("synced")).unwrap_or_default();
    cli.write("synced", "");
    let inside = |line: &str| Some(line.split_once("/sessions/default/")?.1.to_owned());
    let mut paths: Vec<_> = log.lines().filter_map(inside).collect();
    paths.sort();
    paths
}

async fn run(served: &Served, script: Value) -> Value {
    served.call("run__run", json!({"input": script})).await
}

#[tokio::test]
async fn lasting_files_are_synced_once_before_they_are_acknowledged() {
    let (cli, served) = spied_on("", &[]).await;
    served.put("/sessions/default/volume/tmp/in/a", "1").await;
    assert_eq!(synced(&cli), ["held/upload-0", "tmp", "tmp/in"]);

    let put = |path| json!(["put", path, "text"]);
    let (a, b) = (put("/volume/data/a"), put("/volume/data/b"));
    said(&run(&served, json!([a, a, b, a])).await);
    assert_eq!(synced(&cli), ["data", "data/a", "data/b"]);

    let moved = json!(["rename", "/volume/data/a", "/volume/data/c"]);
    said(&run(&served, json!([moved])).await);
    assert!(synced(&cli).contains(&"data".into()));

    let read = json!(["cat", "/volume/data/b"]);
    said(&run(&served, json!([put("/volume/tmp/b"), read])).await);
    assert_eq!(synced(&cli), [""; 0]);

    let doomed = run(&served, json!([put("/volume/data/doomed")])).await;
    failed(&doomed, "");
}

#[tokio::test]
async fn the_operator_can_turn_syncing_off() {
    for (config, flags) in [("sync = false", &[][..]), ("", &["--no-sync"])] {
        let (cli, served) = spied_on(config, flags).await;
        served.put("/sessions/default/volume/data/a", "1").await;
        said(&run(&served, json!([["put", "/volume/data/b", ""]])).await);
        assert_eq!(synced(&cli), [""; 0]);
    }
}

#[tokio::test]
async fn looking_at_a_session_does_not_make_it() {
    let cli = configured("packages.stunts.source = 'stunts.wat'\nserve.max_sessions = 1");
    let served = Served::start(&cli).await;
    for name in ["a", "b"] {
        let client = served.session(name);
        assert_eq!(client.tools().await, ["stunts__call"]);
        client.rpc("resources/list", json!({})).await;
        let missing = format!("GET /sessions/{name}/volume/tmp/a");
        assert_eq!(served.status(&missing).await, 404);
    }
    assert_eq!(served.json("GET /sessions").await, json!([]));
    assert_eq!(served.put("/sessions/c/volume/tmp/a", "").await, 200);
}

#[tokio::test]
async fn a_refused_upload_leaves_no_folders() {
    let cli = configured("volume_quota_mib = 1");
    let served = Served::start(&cli).await;
    // The first has too many bytes, and the second too many folders.
    for (folders, len) in [(3, 2 << 20), (300, 1)] {
        let path = format!("/sessions/s/volume/tmp/{}a", "d/".repeat(folders));
        let sent = served.request(&format!("PUT {path}")).body(vec![0; len]);
        // A refusal can arrive while the body is being sent, and then it resets the connection.
        if let Ok(response) = sent.send().await {
            assert_eq!(response.status(), 507);
            assert_eq!(response.headers()["connection"], "close");
        }
        assert_eq!(served.json("GET /sessions/s/volume/tmp").await, json!([]));
    }
}

#[tokio::test]
async fn a_listing_of_sessions_goes_on_from_any_name() {
    let cli = configured("sync = false");
    let served = Served::start(&cli).await;
    let all: Vec<_> = (0..1100).map(|index| format!("s{index:04}")).collect();
    for name in &all {
        let path = format!("/sessions/{name}/volume/tmp/a");
        served.put(&path, "").await;
    }
    let after = async |name| names(&served.json(&format!("GET /sessions?after={name}")).await);
    assert_eq!(after("a").await, all[..1000]);
    served.status("DELETE /sessions/s1099").await;
    // The second time, the server no longer remembers the listing.
    for _ in 0..2 {
        assert_eq!(after("s0999").await, all[1000..1099]);
    }
}
