//! What a slow or hungry compile can do to a server.

use std::path::Path;

use rustix::process::{Pid, Signal, kill_process};

use super::*;
use crate::support::wat::empty_loops;

const STUNTS_ONLY: &str = "packages.stunts.source = 'stunts.wat'\n";

/// A folder whose server compiles everything afresh, and logs each child that it starts.
fn cold(config: &str) -> Cli {
    let cli = Cli::cold().showing("witling::load=debug");
    cli.write("stunts.wat", STUNTS);
    configure(&cli, config);
    cli
}

/// Each of these would take many minutes to compile.
fn write_slow(cli: &Cli, name: &str, index: usize) {
    cli.write(name, empty_loops(5000 + index, 1500));
}

/// The next child that the server starts for the package in `file`.
async fn compiler_of(served: &Served, file: &str) -> u64 {
    loop {
        let line = served
            .log
            .take(json!({"message": "started a compiler"}))
            .await;
        if line["fields"]["source"] == file {
            return line["fields"]["pid"].as_u64().unwrap();
        }
    }
}

/// Whoever inherits an orphan may be slow to collect it, so a zombie counts as ended.
async fn until_ended(pid: u64) {
    let status = Path::new("/proc").join(pid.to_string()).join("status");
    let is_running = || std::fs::read_to_string(&status).is_ok_and(|text| !text.contains("zombie"));
    until("the compiler to end", async || {
        (!is_running()).then_some(())
    })
    .await;
}

#[tokio::test]
async fn a_package_past_a_cap_is_refused_once_and_the_rest_serve() {
    let others = "packages.hungry.source = 'hungry.wasm'\npackages.late.source = 'late.wat'";
    let cli = cold(&format!("compile_memory_mib = 256\n{STUNTS_ONLY}{others}"));
    cli.write("hungry.wasm", empty_loops(300_000, 1));
    cli.write("late.wat", "(module (oops))");
    let served = Served::start(&cli).await;
    let refused = served
        .log
        .take(json!({"event": "load-failed", "package": "hungry"}))
        .await;
    assert_contains(
        refused["message"].as_str().unwrap(),
        "limit of 256 MiB of memory",
    );
    assert_eq!(said(&served.call("stunts__go", json!({})).await), "first");

    // Any other failure is tried again, so its retries show that enough time has passed.
    compiler_of(&served, "hungry.wasm").await;
    while served
        .log
        .try_take(&json!({"message": "started a compiler"}))
        .is_some()
    {}
    let retry = served
        .log
        .take(json!({"message": "started a compiler"}))
        .await;
    let another = served
        .log
        .take(json!({"message": "started a compiler"}))
        .await;
    assert_eq!(
        [&retry["fields"]["source"], &another["fields"]["source"]],
        ["late.wat"; 2]
    );
}

#[tokio::test]
async fn a_compile_ends_when_it_is_superseded_or_removed_or_its_server_is_killed() {
    let config = "compile_timeout_secs = 3600\npackages.slow.source = 'slow.wasm'";
    let cli = cold(config);
    write_slow(&cli, "slow.wasm", 0);
    let served = Served::with(&cli, &["--token", TOKEN]).await;
    let first = compiler_of(&served, "slow.wasm").await;

    write_slow(&cli, "slow.wasm", 1);
    let second = compiler_of(&served, "slow.wasm").await;
    until_ended(first).await;

    configure(&cli, STUNTS_ONLY);
    until_ended(second).await;

    configure(&cli, config);
    let third = compiler_of(&served, "slow.wasm").await;
    served.process.signal(Signal::KILL);
    until_ended(third).await;
    assert_eq!(
        served.log.try_take(&json!({"package": "slow"})),
        None,
        "a compile ran to its end"
    );
}

#[tokio::test]
async fn slow_compiles_hold_up_no_other_package() {
    // These are more than the children that a host has at once.
    let slow: String = (0..9)
        .map(|n| format!("packages.slow{n}.source = '{n}.wasm'\n"))
        .collect();
    let cli = cold(&slow);
    (0..9).for_each(|n| write_slow(&cli, &format!("{n}.wasm"), n));
    let served = Served::with(&cli, &["--token", TOKEN]).await;
    served
        .log
        .take(json!({"message": "started a compiler"}))
        .await;

    configure(&cli, &format!("{slow}{STUNTS_ONLY}"));
    let first = served.log.take(json!({"event": "loaded"})).await;
    assert_eq!(first["package"], "stunts");
    assert_eq!(served.log.try_take(&json!({"event": "load-failed"})), None);
}

#[tokio::test]
async fn equal_modules_compile_once() {
    let cli = cold(&String::from_iter(
        (0..8).map(|n| format!("packages.p{n}.source = %command-c\n")),
    ));
    let served = Served::start(&cli).await;
    for n in 0..8 {
        served
            .log
            .take(json!({"event": "loaded", "package": format!("p{n}")}))
            .await;
    }
    let started = || {
        served
            .log
            .try_take(&json!({"message": "started a compiler"}))
    };
    assert_eq!(std::iter::from_fn(started).count(), 1);
}

#[tokio::test]
async fn a_shared_compile_outlives_the_package_that_began_it() {
    let second = "packages.second.source = 'second.wasm'\n";
    let both = format!("{second}packages.first.source = 'first.wasm'\n");
    let cli = cold("packages.first.source = 'first.wasm'");
    write_slow(&cli, "first.wasm", 0);
    write_slow(&cli, "second.wasm", 0);
    let served = Served::with(&cli, &["--token", TOKEN]).await;
    let child = compiler_of(&served, "first.wasm").await;
    configure(&cli, &both);
    served
        .log
        .take(json!({"message": "waiting for another load's compile"}))
        .await;

    configure(&cli, &format!("{second}{STUNTS_ONLY}"));
    served
        .log
        .take(json!({"event": "loaded", "package": "stunts"}))
        .await;
    // Only if this child is still the one at work does killing it fail the second package.
    let pid = Pid::from_raw(child.try_into().unwrap()).unwrap();
    kill_process(pid, Signal::KILL).unwrap();
    let failure = served.log.take(json!({"event": "load-failed"})).await;
    assert_eq!(failure["package"], "second");
    assert_contains(failure["message"].as_str().unwrap(), "it was killed");
}

#[tokio::test]
async fn a_pinned_version_past_a_cap_spends_it_once() {
    let cli = cold(STUNTS_ONLY);
    let hungry = format!("(func {}))", "(loop)".repeat(40_000));
    cli.write(
        "stunts.wat",
        format!("{}{hungry}", STUNTS.trim_end().strip_suffix(')').unwrap()),
    );
    let served = Served::start(&cli).await;
    assert_eq!(
        said(&served.session("s").call("stunts__go", json!({})).await),
        "first"
    );
    drop(served);

    std::fs::remove_dir_all(cli.path("cache")).unwrap();
    cli.write("stunts.wat", STUNTS);
    configure(&cli, &format!("compile_memory_mib = 128\n{STUNTS_ONLY}"));
    let served = Served::start(&cli).await;
    for _ in 0..3 {
        let params = json!({"name": "stunts__go", "arguments": {}});
        let response = served.session("s").rpc("tools/call", params).await;
        assert_contains(&response.to_string(), "limit of 128 MiB");
    }
    // A later event shows that the log has been read up to here.
    configure(&cli, "packages.later.source = 'stunts.wat'");
    served
        .log
        .take(json!({"event": "loaded", "package": "later"}))
        .await;
    let started = || {
        served
            .log
            .try_take(&json!({"message": "started a compiler"}))
    };
    let pinned =
        std::iter::from_fn(started).filter(|line| line["fields"]["source"] != "stunts.wat");
    assert_eq!(pinned.count(), 1);
}
