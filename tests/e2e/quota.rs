//! The write budget of a call, and the quota of a volume.

use std::io::{self, Read};
use std::process::Stdio;
use std::time::Duration;

use serde_json::{Value, json};
use witling::{GatewayRequest, Grant};

use crate::support::cli::{Cli, WITLING};
use crate::support::files::{ENTRY, World, each_runner};
use crate::support::{Expect, assert_contains};

const MIB: u64 = 1 << 20;
const GIB: u64 = 1 << 30;

#[tokio::test]
async fn a_call_may_write_exactly_a_gibibyte_and_a_volume_hold_ten() {
    each_runner(u64::MAX, async |world, runner| {
        for index in 0..9 {
            runner
                .check(json!([
                    ["open", "f", format!("/volume/tmp/{index}"), "wc"],
                    ["resize", "f", GIB + 1, "=>", "ENOSPC"],
                    ["resize", "f", GIB],
                    ["write", "f", "x", "=>", "ENOSPC"],
                ]))
                .await;
        }
        runner
            .check(json!([
                ["open", "f", "/volume/tmp/last", "wc"],
                ["resize", "f", GIB - 10 * ENTRY + 1, "=>", "ENOSPC"],
                ["resize", "f", GIB - 10 * ENTRY],
            ]))
            .await;
        assert_eq!(world.used().await, 10 * GIB);
    })
    .await;
}

#[tokio::test]
async fn the_budget_counts_every_route_and_gives_nothing_back() {
    each_runner(u64::MAX, async |world, runner| {
        let runner = runner.granted(Grant::new().write_budget(10 * ENTRY));
        let open = json!(["open", "f", "/volume/tmp/f", "wct"]);
        for spend in [
            json!([["fill", "f", ENTRY, 10]]),
            json!([["resize", "f", 10 * ENTRY]]),
            json!([["seek", "f", 10 * ENTRY - 1], ["write", "f", "x"]]),
            json!([
                ["fill", "f", ENTRY, 5],
                ["seek", "f", 0],
                ["fill", "f", ENTRY, 5]
            ]),
            json!([
                ["fill", "f", ENTRY, 10],
                ["resize", "f", 0],
                ["seek", "f", 0]
            ]),
        ] {
            let mut steps = vec![open.clone()];
            steps.extend(spend.as_array().unwrap().clone());
            steps.push(json!(["write", "f", "x", "=>", "ENOSPC"]));
            runner.check(steps.into()).await;
            world.audit().await;
        }
        runner
            .check(json!([
                ["touch", "/volume/tmp", 10],
                ["mkdir", "/volume/tmp/d", "=>", "ENOSPC"],
                ["touch", "/volume/tmp", 11, "=>", "ENOSPC"],
            ]))
            .await;
    })
    .await;
}

#[tokio::test]
async fn a_stream_says_that_there_is_no_space_and_the_log_says_why() {
    let world = World::new();
    let runner = world.native().await.granted(Grant::new().write_budget(3));
    let report = runner
        .call(&json!([["stream", "12"], ["stream", "34"]]))
        .await;
    assert_eq!(report.value(), json!([null, "insufficient-space"]));
    assert_eq!(
        report.log_lines(),
        ["a write was refused: the call's write budget is spent"]
    );
}

#[tokio::test]
async fn a_nested_call_spends_its_callers_budget() {
    let world = World::new();
    let runner = world.native().await;
    let inner = runner.package.clone();
    let gateway = move |request: GatewayRequest| {
        let call = inner.call("run", request.args().as_str());
        call.grant(Grant::new()).into_future()
    };
    let put = |text| json!(["put", "/volume/tmp/f", text]);
    let script = json!([
        ["call", "inner", [put("123456"), put("12345")]],
        put("12345"),
        put("1234")
    ]);
    let grant = Grant::new().write_budget(10).allow_tools("*");
    let report = runner.call(&script).grant(grant).gateway(gateway).await;
    let results = report.text().replace("EIO", "ENOSPC");
    assert_eq!(results, r#"[["ok","ENOSPC"],"ENOSPC","ok"]"#);
}

#[tokio::test]
async fn a_full_volume_takes_writes_again_after_a_delete() {
    each_runner(MIB, async |world, runner| {
        runner
            .check(json!([
                ["mkdir", "/volume/tmp/d"],
                ["put", "/volume/tmp/d/spare", "12345678"],
                ["open", "f", "/volume/tmp/f", "wc"],
                ["fill", "f", MIB - 3 * ENTRY - 8, 1],
                ["write", "f", "x", "=>", "ENOSPC"],
                ["resize", "f", MIB, "=>", "ENOSPC"],
                ["put", "/volume/tmp/empty", "", "=>", "ENOSPC"],
                ["mkdir", "/volume/tmp/e", "=>", "ENOSPC"],
                ["link", "/volume/tmp/f", "/volume/tmp/g", "=>", "EPERM"],
                ["mkdir", "/volume/tmp/d"],
                ["cat", "/volume/tmp/d/spare", "=>", "12345678"],
                ["put", "/volume/tmp/d/spare", "replaced"],
                ["rm", "/volume/tmp/d/spare"],
                ["write", "f", "x"],
                ["seek", "f", 1_u64 << 62],
                ["write", "f", "x", "=>", "ENOSPC"],
                ["size", "/volume/tmp/f", "=>", MIB - 3 * ENTRY - 7],
            ]))
            .await;
        world.audit().await;
    })
    .await;
}

#[tokio::test]
async fn a_file_that_is_gone_but_open_counts_until_it_is_closed() {
    for displace in [
        json!(["rm", "/volume/tmp/f"]),
        json!(["rename", "/volume/tmp/other", "/volume/tmp/f"]),
    ] {
        each_runner(MIB, async |world, runner| {
            runner
                .check(json!([
                    ["put", "/volume/tmp/other", ""],
                    ["open", "f", "/volume/tmp/f", "rwc"],
                    ["fill", "f", MIB / 4, 1],
                    displace,
                    ["fill", "f", MIB / 4, 2],
                    ["open", "g", "/volume/tmp/g", "wc"],
                    ["resize", "g", MIB / 2, "=>", "ENOSPC"],
                    ["seek", "f", 0],
                    ["read", "f", 2, "=>", "xx"],
                    ["close", "f"],
                    ["resize", "g", MIB / 2],
                ]))
                .await;
            assert_eq!(world.used().await, MIB / 2 + 2 * ENTRY);
        })
        .await;
    }
}

#[tokio::test]
async fn the_ledger_matches_the_disk_after_any_operations() {
    each_runner(40 * ENTRY, async |world, runner| {
        let mut random = fastrand::Rng::with_seed(7);
        for _ in 0..40 {
            let steps = (0..50).map(|_| {
                let mut path = || {
                    let names = (0..random.usize(1..3)).map(|_| random.char('a'..='c').to_string());
                    format!("/volume/tmp/{}", names.collect::<Vec<_>>().join("/"))
                };
                let (a, b, size) = (path(), path(), random.u64(..20 * ENTRY));
                match random.u8(..9) {
                    0 => json!(["put", a, "text"]),
                    1 => json!(["mkdir", a]),
                    2 => json!(["rm", a]),
                    3 => json!(["rmdir", a]),
                    4 => json!(["rename", a, b]),
                    5 => json!(["open", "f", a, "wc"]),
                    6 => json!(["resize", "f", size]),
                    7 => json!(["seek", "f", size]),
                    _ => json!(["fill", "f", size, 1]),
                }
            });
            let first = json!(["open", "f", "/volume/tmp/first", "wc"]);
            let script: Value = [first].into_iter().chain(steps).collect();
            runner.run(script).await;
            // Files that were open when they went are swept up after the call.
            let is_swept = async || {
                world
                    .names("state/sessions/s/held")
                    .is_empty()
                    .then_some(())
            };
            crate::support::until("held files to be swept up", is_swept).await;
            world.audit().await;
            assert!(world.used().await <= 40 * ENTRY);
            if world.used().await > 30 * ENTRY {
                world.session.remove("/volume/tmp").await.unwrap();
            }
        }
    })
    .await;
}

fn flood(name: &str) -> Value {
    let path = format!("/volume/tmp/{name}");
    json!([["open", "f", path, "wc"], ["fill", "f", 1024, 1 << 20]])
}

#[tokio::test(flavor = "multi_thread", worker_threads = 4)]
async fn concurrent_calls_fill_the_quota_and_no_more() {
    each_runner(8 * MIB, async |world, runner| {
        runner.check(json!([["touch", "/volume/tmp", 6]])).await;
        let start = |index: u8| tokio::spawn(runner.call(&flood(&index.to_string())).into_future());
        for call in [0, 1, 2, 3, 4, 5].map(start) {
            let report = call.await.unwrap();
            assert_eq!(
                report.log_lines(),
                ["a write was refused: the session's volume is full"]
            );
        }
        assert_eq!(world.used().await, 8 * MIB);
        world.audit().await;
    })
    .await;
}

fn spawn(cli: &Cli, script: &Value) -> std::process::Child {
    let script = script.to_string();
    let args = [
        "call",
        "%fixture-files-native",
        "run",
        &script,
        "--volume-quota-mib=64",
    ];
    cli.command(WITLING, &args)
        .stdout(Stdio::null())
        .spawn()
        .unwrap()
}

/// What the ledger says, and what the files add up to.
fn totals(cli: &Cli) -> (u64, u64) {
    let ledger = cli.run(&["session", "ls", "--json"]).json(0)[0]["bytes"].as_u64();
    let files = cli.run(&["volume", "ls", "/volume/tmp", "--json"]).json(0);
    let sizes = files.as_array().unwrap().iter();
    let counted = sizes.map(|file| ENTRY + file["bytes"].as_u64().unwrap());
    (ledger.unwrap(), counted.sum())
}

#[test]
fn two_processes_share_one_quota() {
    let cli = Cli::new();
    for mut child in ["a", "b"].map(|name| spawn(&cli, &flood(name))) {
        assert!(child.wait().unwrap().success());
    }
    assert_eq!(totals(&cli), (64 * MIB, 64 * MIB));
}

#[test]
fn a_process_killed_in_a_write_leaks_nothing() {
    let cli = Cli::new();
    let session = cli.path("state/sessions/default");
    // Until a kill has come at the very moment that the ledger was unsettled.
    let unsettled = (0..200).any(|round| {
        let name = format!("/volume/tmp/{round}");
        let mut child = spawn(
            &cli,
            &json!([["open", "f", name, "wc"], ["fill-for", "f", 30_000]]),
        );
        let file = session.join(format!("tmp/{round}"));
        let started = std::time::Instant::now();
        while file.metadata().map_or(0, |file| file.len()) < 1000 {
            assert!(
                started.elapsed().as_secs() < crate::support::PATIENCE_SECS,
                "nothing was written"
            );
            assert!(child.try_wait().unwrap().is_none());
            std::thread::sleep(Duration::from_millis(1));
        }
        child.kill().unwrap();
        child.wait().unwrap();
        let unsettled = std::fs::read(session.join("ledger")).unwrap() == [0xff; 8];
        let (ledger, counted) = totals(&cli);
        assert_eq!(ledger, counted);
        unsettled
    });
    assert!(unsettled);
}

/// If a call counted the files, it would notice the one put there behind its back.
#[tokio::test]
async fn a_call_does_not_count_the_files_that_are_there() {
    let world = World::new();
    let runner = world.native().await;
    runner.check(json!([["put", "/volume/tmp/a", "1"]])).await;
    world.write("state/sessions/s/tmp/unseen", "12");
    runner.check(json!([["put", "/volume/tmp/b", "1"]])).await;
    assert_eq!(world.used().await, 2 * (ENTRY + 1));

    std::fs::remove_file(world.path("state/sessions/s/ledger")).unwrap();
    assert_eq!(world.used().await, 3 * ENTRY + 4);
}

#[tokio::test]
async fn an_upload_that_fails_leaves_the_earlier_file() {
    let world = World::with_quota(4 * MIB);
    let (session, path) = (&world.session, "/volume/data/a/b");
    session.write(path, &b"earlier"[..]).await.unwrap();
    let error = session.write(path, io::repeat(0).take(4 * MIB)).await;
    assert_contains(
        &error.unwrap_err().to_string(),
        "/volume/data/a/b: the session's volume is full",
    );
    session
        .write("/volume/data/a", &b"onto a folder"[..])
        .await
        .unwrap_err();
    assert_eq!(session.read(path).await.unwrap(), b"earlier");
    assert_eq!(world.used().await, 2 * ENTRY + 7);
}
