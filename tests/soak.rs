//! Mixed calls, for long enough to show a leak. It has a process to itself, whose memory
//! and descriptors it counts. With `--release` it makes a million calls.

use std::fs;
use std::sync::Arc;
use std::time::Duration;

use futures_util::{StreamExt, stream};
use witling::{CrashKind, GatewayRequest, Grant, Host, Outcome, Package, Source};

const CALLS: usize = if cfg!(debug_assertions) {
    40_000
} else {
    1_000_000
};
const ROUNDS: usize = 10;
/// Each of the five misbehaviours comes once in this many calls.
const PERIOD: usize = 400;
const BOMB: usize = 160;

struct Guests {
    reactor: Package,
    files: Package,
    /// These two start from snapshots.
    command: Package,
    script: Package,
}

async fn call(guests: &Guests, index: usize) {
    let args = format!(r#""{index} {}""#, "secret ".repeat(index % 900));
    let call = |function| guests.reactor.call(function, &*args);
    let crashes = |outcome: Outcome, kind| {
        assert!(
            matches!(&outcome, Outcome::Crash(crash) if crash.kind == kind),
            "{outcome}"
        )
    };
    match index % PERIOD {
        0 => crashes(call("trap").await.outcome, CrashKind::Trap),
        80 => {
            let report = call("spin")
                .grant(Grant::new().timeout(Duration::from_millis(10)))
                .await;
            crashes(report.outcome, CrashKind::Timeout);
        }
        BOMB => crashes(call("bomb").await.outcome, CrashKind::Memory),
        240 => {
            // Dropped while it waits for the gateway.
            let (asked, mut has_asked) = tokio::sync::mpsc::unbounded_channel();
            let gateway = move |_: GatewayRequest| {
                asked.send(()).unwrap();
                std::future::pending::<Outcome>()
            };
            let call = call("wait")
                .grant(Grant::new().allow_tools("*"))
                .gateway(gateway);
            tokio::select! {
                report = call.into_future() => panic!("{}", report.outcome),
                _ = has_asked.recv() => {}
            }
        }
        320 => {
            let report = guests
                .files
                .call(
                    "write",
                    format!(r#"{{"path": "/volume/tmp/a", "text": {args}}}"#),
                )
                .await;
            assert!(
                matches!(report.outcome, Outcome::Ok(_)),
                "{}",
                report.outcome
            );
        }
        _ => {
            let echo = match index % 10 {
                1..=3 => guests.command.call("t.echo", &*args),
                4 => guests.script.call("echo", format!(r#"{{"text": {args}}}"#)),
                _ => call("echo"),
            };
            match echo.await.outcome {
                Outcome::Ok(answer) => assert_eq!(answer.value.as_str(), args),
                other => panic!("call {index} found another's bytes, or failed: {other}"),
            }
        }
    }
}

fn resident_kib() -> usize {
    let status = fs::read_to_string("/proc/self/status").unwrap();
    let line = status.lines().find_map(|line| line.strip_prefix("VmRSS:"));
    line.unwrap().trim_end_matches("kB").trim().parse().unwrap()
}

#[tokio::test(flavor = "multi_thread")]
async fn nothing_leaks() {
    let dir = tempfile::tempdir().unwrap();
    let host = Host::builder()
        .state_dir(dir.path().join("state"))
        .without_cache()
        .concurrency(16)
        .build()
        .unwrap();
    let command = concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/../target/guests/command-rust.wasm"
    );
    let script = dir.path().join("script.js");
    fs::write(
        &script,
        "let seen = ''; export const echo = ({ text }) => (seen += text);",
    )
    .unwrap();
    let guests = Arc::new(Guests {
        reactor: host
            .load(Source::bytes("soak", include_str!("fixtures/soak.wat")))
            .await
            .unwrap(),
        files: host.load(Source::files()).await.unwrap(),
        command: host
            .load(Source::path(command).preinit(true))
            .await
            .unwrap(),
        script: host.load(script).await.unwrap(),
    });
    assert!(guests.command.is_preinitialised());

    let run = async |indices: Vec<usize>| {
        let spawn = |index| {
            let guests = guests.clone();
            tokio::spawn(async move { call(&guests, index).await })
        };
        let calls = stream::iter(indices).map(spawn).buffer_unordered(16);
        calls.for_each(async |ended| ended.unwrap()).await;
    };
    // A slot keeps the pages that a bomb touched, so each must have met one before we count.
    run((0..30_000)
        .map(|n| if n % 6 == 1 { BOMB } else { n })
        .collect())
    .await;

    let mut samples = Vec::new();
    for round in 0..ROUNDS {
        run((round * CALLS / ROUNDS..(round + 1) * CALLS / ROUNDS).collect()).await;
        // A volume without a session is deleted in the background.
        tokio::time::sleep(Duration::from_millis(200)).await;
        assert_eq!(
            format!("{host:?}"),
            "Host { pooled: true, slots_in_use: 0, .. }"
        );
        samples.push((
            resident_kib(),
            fs::read_dir("/proc/self/fd").unwrap().count(),
        ));
    }
    println!(
        "resident KiB and descriptors after each {} calls: {samples:?}",
        CALLS / ROUNDS
    );
    // What the pool keeps resident is bounded, but levels off slowly.
    let (settled, last) = (samples[ROUNDS / 2], samples[ROUNDS - 1]);
    assert!(
        last.0 <= settled.0 + (8 << 10) && last.1 <= settled.1,
        "{samples:?}"
    );
}
