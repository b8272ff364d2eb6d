//! How long files last, and who sees them.

use std::io::Read;
use std::path::PathBuf;
use std::time::Duration;

use serde_json::json;
use witling::{GatewayRequest, Grant, Package, Session, Source};

use crate::support::cli::Cli;
use crate::support::files::{World, age};
use crate::support::{Expect, assert_contains, guest_path};

const DAY: u64 = 24 * 60;

async fn paths(session: &Session, dir: &str) -> Vec<String> {
    let entries = session.list(dir).await.unwrap();
    entries.into_iter().map(|entry| entry.path).collect()
}

async fn with_a_file_in_each_area() -> World {
    let world = World::new();
    for path in ["/volume/tmp/a", "/volume/data/a"] {
        world.session.write(path, &b"text"[..]).await.unwrap();
    }
    world
}

#[tokio::test]
async fn files_outlive_the_host_and_belong_to_one_session() {
    let world = World::new();
    let runner = world.native().await;
    runner
        .check(json!([["put", "/volume/tmp/a", "text"]]))
        .await;

    let host = world.restarted();
    let read = async |name| host.session(name).unwrap().read("/volume/tmp/a").await;
    assert_eq!(read("s").await.unwrap(), b"text");
    assert_contains(&read("S").await.unwrap_err().to_string(), "No such file");
    assert_eq!(world.names("state/sessions"), ["s"]);
}

#[tokio::test]
async fn a_name_cannot_leave_the_state_directory() {
    let world = World::new();
    let long = "N".repeat(121);
    for name in [
        "", ".", "..", "../x", "a/b", "/x", "a\\b", "a\0", "-x", "é", "a+A", &long,
    ] {
        let error = world.host.session(name).unwrap_err().to_string();
        assert_contains(&error, "a session's name");
    }
    let names = ["A.b_c-1", &long[1..], "a.b_c-1"];
    for name in names {
        let session = world.host.session(name).unwrap();
        session.write("/volume/tmp/a", &b""[..]).await.unwrap();
    }
    let sessions = world.host.sessions().await.unwrap();
    assert_eq!(
        sessions.iter().flat_map(Session::name).collect::<Vec<_>>(),
        names
    );
}

#[tokio::test]
async fn tmp_is_cleared_after_a_day_and_data_stays() {
    let world = with_a_file_in_each_area().await;
    let dir = world.path("state/sessions/s");
    age(&dir, DAY - 1);
    assert!(world.host.clear_expired().await.unwrap().is_empty());
    assert_eq!(
        paths(&world.session, "/volume/tmp").await,
        ["/volume/tmp/a"]
    );

    age(&dir, DAY + 1);
    let runner = world.native().await.granted(Grant::new().allow_data());
    let steps = json!([
        ["ls", "/volume/tmp", "=>", []],
        ["ls", "/volume/data", "=>", ["a"]]
    ]);
    runner.check(steps).await;
    world.audit().await;
}

#[tokio::test]
async fn calls_and_transfers_put_off_expiry_and_looking_does_not() {
    let world = with_a_file_in_each_area().await;
    let (session, dir) = (&world.session, world.path("state/sessions/s"));
    let without_files = world.host.load(guest_path("reactor-wat")).await.unwrap();
    let is_fresh = async || {
        let idle = session.usage().await.unwrap().unwrap().last_used.elapsed();
        age(&dir, 600);
        idle.unwrap() < Duration::from_secs(3600)
    };
    assert!(is_fresh().await);
    session.list("/volume/tmp").await.unwrap();
    assert!(!is_fresh().await);
    session.read("/volume/data/a").await.unwrap();
    assert!(is_fresh().await);
    without_files
        .call("t.echo", "1")
        .session(session)
        .await
        .text();
    assert!(is_fresh().await);
}

#[tokio::test]
async fn no_process_clears_or_deletes_a_session_under_a_running_call() {
    let world = with_a_file_in_each_area().await;
    let state = world.path("state");
    let gateway = move |_: GatewayRequest| {
        age(&state.join("sessions/s"), 2 * DAY);
        let cli = Cli::sharing(&state);
        assert_eq!(cli.run(&["session", "gc"]).ok(), "");
        cli.run(&["volume", "ls", "--session=s"]).ok();
        cli.run(&["session", "rm", "s"]).failed(2, "is using it");
        async { json!("done") }
    };
    let runner = world.native().await.granted(Grant::new().allow_tools("*"));
    let script = json!([["call", "pause"], ["cat", "/volume/tmp/a"]]);
    let report = runner.call(&script).gateway(gateway).await;
    assert_eq!(report.value(), json!(["done", "text"]));
    // Its end counts as activity too.
    assert!(world.host.clear_expired().await.unwrap().is_empty());
}

#[tokio::test]
async fn an_open_file_keeps_its_session_and_its_contents() {
    let world = with_a_file_in_each_area().await;
    let mut file = world.session.open("/volume/tmp/a").await.unwrap();
    world
        .session
        .write("/volume/tmp/a", &b"new"[..])
        .await
        .unwrap();
    world.session.clone().delete().await.unwrap_err();
    let mut text = String::new();
    file.read_to_string(&mut text).unwrap();
    assert_eq!(text, "text");

    drop(file);
    let is_swept = async || (world.used().await == 2 * 4096 + 7).then_some(());
    crate::support::until("the replaced file to be swept up", is_swept).await;
}

#[tokio::test]
async fn a_tree_of_any_depth_can_be_counted_cleared_and_deleted() {
    let world = World::new();
    let runner = world.native().await.granted(Grant::new().allow_data());
    let bury = json!([
        ["bury", "/volume/tmp/d", 20_000],
        ["bury", "/volume/data/d", 20_000]
    ]);
    runner.check(bury).await;
    let used = world.used().await;
    world.write("state/sessions/s/ledger", "");
    assert_eq!(world.used().await, used);

    age(&world.path("state/sessions/s"), DAY);
    assert_eq!(world.host.clear_expired().await.unwrap().len(), 1);
    assert_eq!(world.used().await, used / 2);
    world.session.clone().delete().await.unwrap();
    assert!(world.names("state/sessions").is_empty() && world.names("state/scratch").is_empty());
}

#[tokio::test]
async fn a_call_without_a_session_shares_a_volume_only_with_nested_calls() {
    let world = World::new();
    let package = world.native().await.package;
    let script = json!([
        ["ls", "/volume/tmp"],
        ["put", "/volume/tmp/a", "text"],
        ["call", "inner", [["cat", "/volume/tmp/a"]]],
    ]);
    for _ in 0..2 {
        let inner = package.clone();
        let gateway =
            move |request: GatewayRequest| inner.call("run", request.args().as_str()).into_future();
        let call = package.call("run", script.to_string()).gateway(gateway);
        let report = call.grant(Grant::new().allow_tools("*")).await;
        assert_eq!(report.value(), json!([[], "ok", ["text"]]));
    }
}

#[tokio::test]
async fn a_state_directory_of_a_later_format_is_left_alone() {
    let world = World::new();
    world.write("state/format", "2\n");
    let runner = world.native().await;
    let report = runner.call(&json!([])).await;
    report.refused("the session's volume is not available");
    assert_contains(&report.logs[0].message, "has format \"2\"");
    world.host.clear_expired().await.unwrap_err();
    assert_eq!(world.names("state"), ["format"]);
}

#[tokio::test]
async fn a_folder_of_somebody_elses_is_not_adopted() {
    let world = World::new();
    world.write("state/scratch/notes/a", "mine");
    let error = world
        .session
        .write("/volume/tmp/a", &b""[..])
        .await
        .unwrap_err();
    assert_contains(&error.to_string(), "has a folder `scratch` of its own");
    world.host.clear_expired().await.unwrap();
    assert_eq!(world.names("state/scratch/notes"), ["a"]);
}

#[tokio::test]
async fn a_damaged_session_does_not_keep_others_from_being_cleared() {
    let world = with_a_file_in_each_area().await;
    world.write("state/sessions/broken/stray", "");
    for name in ["broken", "s"] {
        age(&world.path("state/sessions").join(name), DAY);
    }
    assert_contains(
        &world.host.clear_expired().await.unwrap_err().to_string(),
        "session broken: ",
    );
    assert!(world.names("state/sessions/s/tmp").is_empty());
}

#[tokio::test]
async fn a_session_with_nothing_to_keep_is_deleted() {
    let world = World::new();
    let session = |name| world.host.session(name).unwrap();
    for (name, path) in [("tmp", "/volume/tmp/a"), ("data", "/volume/data/a")] {
        session(name).write(path, &b""[..]).await.unwrap();
    }
    let source = Source::path(guest_path("reactor-wat"));
    session("pinned").resolve(source).await.unwrap();
    for (days, left) in [(1, &["data", "pinned"][..]), (7, &["data"])] {
        for name in world.names("state/sessions") {
            age(&world.path("state/sessions").join(name), days * DAY);
        }
        world.host.clear_expired().await.unwrap();
        assert_eq!(world.names("state/sessions"), left);
    }
}

/// Stores a package, and makes it seem that nothing has loaded it for a day.
async fn stored_long_ago(world: &World, text: &str) -> (Package, PathBuf) {
    let loaded = world.host.load_pinnable(Source::bytes("p", text)).await;
    let package = loaded.unwrap();
    let dir = world
        .path("state/packages")
        .join(&package.digest()["sha256:".len()..]);
    age(&dir, DAY);
    (package, dir)
}

#[tokio::test]
async fn pinning_a_version_counts_as_using_it() {
    let world = World::new();
    let (package, dir) = stored_long_ago(&world, include_str!("../fixtures/echo.wat")).await;
    world.session.pin(&package).await.unwrap();
    drop(package);
    // An expiry that read this session before the pin was written sees no pin either.
    std::fs::rename(world.path("state/sessions/s"), world.path("unseen")).unwrap();
    world.host.clear_expired().await.unwrap();
    assert!(dir.exists());
}

#[tokio::test]
async fn a_damaged_version_is_reported_and_stops_no_expiry() {
    let world = with_a_file_in_each_area().await;
    let (_, dir) = stored_long_ago(&world, include_str!("../fixtures/echo.wat")).await;
    world.write("state/sessions/s/versions/a.json", "{");
    let error = world.host.clear_expired().await.unwrap_err();
    assert_contains(&error.to_string(), "a.json is damaged");
    assert!(!dir.exists());
}

/// The files of format 1, written out by hand: every later release must open them.
#[tokio::test]
async fn format_1_opens() {
    let world = World::new();
    let sha256 = "93a44bbb96c751218e4c00d479e4c14358122a389acca16205b1e4d0dc5f9476";
    for dir in ["empty", "scratch", "sessions/+My/held"] {
        std::fs::create_dir_all(world.path("state").join(dir)).unwrap();
    }
    world.write("state/format", "1\n");
    world.write("state/sessions/+My/tmp/a", "12");
    world.write("state/sessions/+My/data/b", "3");
    world.write("state/sessions/+My/ledger", [3, 0x20, 0, 0, 0, 0, 0, 0]);
    world.write(
        &format!("state/packages/{sha256}/module.wasm"),
        b"\0asm\x01\0\0\0",
    );
    world.write(
        "state/sessions/+My/versions/ca978112ca1bbdcafac231b39a23dc4da786eff8147c4e72b9807785afee48bb.json",
        format!(r#"{{"name":"a","sha256":"{sha256}","abi":"command"}}"#),
    );

    let session = world.host.session("My").unwrap();
    assert_eq!(session.read("/volume/data/b").await.unwrap(), b"3");
    assert_eq!(session.usage().await.unwrap().unwrap().bytes, 8195);
    // The kept version is an empty module, which is how we know that it was found.
    let newer = Source::path(guest_path("reactor-wat")).name("a");
    let error = session.resolve(newer).await.unwrap_err().to_string();
    assert!(
        error.starts_with("a: the module cannot run as a command"),
        "{error}"
    );
}

#[test]
fn the_command_line_moves_files_in_and_out() {
    let cli = Cli::new();
    let bytes: Vec<u8> = (0..=127).collect();
    cli.write("local", &bytes);
    cli.run(&["volume", "put", "/volume/tmp/in/a", "local"])
        .ok();
    cli.pipe(&["volume", "put", "/volume/data/\x1b", "-"], b"piped")
        .ok();
    assert_eq!(
        cli.run(&["volume", "get", "/volume/tmp/in/a"])
            .stdout
            .as_bytes(),
        bytes
    );
    let listing = [
        "             /volume/data/",
        "          5  /volume/data/\\u{1b}",
        "             /volume/tmp/",
        "             /volume/tmp/in/",
        "        128  /volume/tmp/in/a",
    ];
    assert_eq!(cli.run(&["volume", "ls"]).ok(), listing.join("\n"));

    let ls = [
        "call",
        "%fixture-files-native",
        "run",
        r#"[["ls", "/volume/tmp"]]"#,
    ];
    assert_eq!(cli.run(&ls).ok(), r#"[["in"]]"#);
    for other in ["--ephemeral", "--session=other"] {
        assert_eq!(cli.run(&[&ls[..], &[other]].concat()).ok(), "[[]]");
    }
    assert_eq!(
        std::fs::read_dir(cli.path("state/scratch"))
            .unwrap()
            .count(),
        0
    );

    cli.run(&["volume", "rm", "/volume/tmp/in"]).ok();
    cli.run(&["volume", "get", "/volume/tmp/in/a"])
        .failed(2, "/volume/tmp/in/a: No such file");
    cli.run(&["volume", "get", "a"])
        .failed(2, "not under /volume/tmp or /volume/data");
    cli.run(&["volume", "put", "/volume/tmp/a", "absent"])
        .failed(2, "absent: No such file");
}

#[test]
fn the_command_line_lists_clears_and_deletes_sessions() {
    let cli = Cli::new();
    assert_eq!(cli.run(&["session", "ls"]).ok(), "");
    assert!(!cli.path("state").exists());
    for name in ["old", "new"] {
        cli.pipe(
            &["volume", "put", "/volume/tmp/a", "-", "--session", name],
            b"1",
        )
        .ok();
    }
    cli.pipe(
        &["volume", "put", "/volume/data/a", "-", "--session=old"],
        b"1",
    )
    .ok();
    age(&cli.path("state/sessions/old"), DAY);
    cli.write("state/scratch/left-by-a-crash/tmp/a", "");
    assert_eq!(
        cli.run(&["session", "gc"]).ok(),
        "cleared /volume/tmp of old"
    );
    assert!(!cli.path("state/scratch/left-by-a-crash").exists());

    cli.run(&["session", "rm", "old"]).ok();
    cli.run(&["session", "rm", "old"])
        .failed(2, "session old: there is no such session");
    let sessions = cli.run(&["session", "ls", "--json"]).json(0);
    let (name, bytes) = (&sessions[0]["name"], &sessions[0]["bytes"]);
    assert_eq!(
        json!([name, bytes, sessions[1]]),
        json!(["new", 4097, null])
    );
}
