//! A reactor's start-up, run once.

use serde_json::json;
use witling::{CrashKind, Source};

use crate::support::cli::Cli;
use crate::support::wat::{NULL, reactor};
use crate::support::{Expect, assert_contains, guest_path, load, one_second};

const RANDOM: &str =
    r#"(import "wasi_snapshot_preview1" "random_get" (func $random (param i32 i32) (result i32)))"#;
const CLOCK: &str = r#"(import "wasi_snapshot_preview1" "clock_time_get" (func $clock (param i32 i64 i32) (result i32)))"#;

fn starting_with(imports: &str, start_up: &str, body: &str) -> Source {
    reactor(
        &format!(r#"{imports} (func (export "_initialize") (local $i i32) {start_up})"#),
        body,
    )
}

#[tokio::test]
async fn a_start_up_that_uses_no_import_has_run_once_for_every_call() {
    let count = "(i32.store (i32.const 200) (i32.add (i32.load (i32.const 200)) (i32.const 1)))";
    let start_up = format!("{count} (drop (memory.grow (i32.const 1)))");
    let body = format!(
        "(call $assert (i32.eq (i32.load (i32.const 200)) (i32.const 1))) {count}
         (call $assert (i32.eq (memory.size) (i32.const 65))) {NULL}"
    );
    let package = load(starting_with("", &start_up, &body)).await;
    for _ in 0..3 {
        assert_eq!(package.call("t.run", "{}").await.text(), "null");
    }
    assert!(package.is_preinitialised());
    assert!(
        !load(starting_with("", &start_up, &body).preinit(false))
            .await
            .is_preinitialised()
    );
}

#[tokio::test]
async fn a_seed_is_frozen_only_when_that_is_asked_for() {
    let body = format!("(call $log (i32.const 1) (i32.const 200) (i32.const 32)) {NULL}");
    let source = starting_with(
        RANDOM,
        "(drop (call $random (i32.const 200) (i32.const 32)))",
        &body,
    );
    for (source, is_frozen) in [(source.clone(), false), (source.preinit(true), true)] {
        let package = load(source).await;
        let first = package.call("t.run", "{}").await;
        let second = package.call("t.run", "{}").await;
        assert_eq!(first.log_lines() == second.log_lines(), is_frozen);
        assert_eq!(package.is_preinitialised(), is_frozen);
    }
}

#[tokio::test]
async fn the_monotonic_clock_does_not_go_back() {
    let read = |to| format!("(drop (call $clock (i32.const 1) (i64.const 0) (i32.const {to})))");
    let start_up = format!("{} (call $sleep (i64.const 1)) {}", read(200), read(200));
    let body = format!(
        "{} (call $assert (i64.ge_u (i64.load (i32.const 208)) (i64.load (i32.const 200)))) {NULL}",
        read(208)
    );
    let package = load(starting_with(CLOCK, &start_up, &body).preinit(true)).await;
    assert!(package.is_preinitialised());
    assert_eq!(package.call("t.run", "{}").await.text(), "null");
}

#[tokio::test]
async fn what_cannot_be_snapshotted_runs_as_before() {
    let changes_a_table = "(table.set (i32.const 0) (ref.null func))";
    let takes_too_much = "(drop (memory.grow (i32.const 2000)))";
    for (start_up, why) in [
        (changes_a_table, "table.set"),
        (takes_too_much, "more than 64 MiB"),
    ] {
        let source = starting_with("(table 1 funcref)", start_up, NULL).preinit(true);
        let uncached = witling::Host::builder()
            .without_cache()
            .concurrency(1)
            .build()
            .unwrap();
        let package = uncached.load(source).await.unwrap();
        assert_contains(&package.warnings()[0], why);
        assert_eq!(package.call("t.run", "{}").await.text(), "null");
    }
    for (start_up, kind) in [
        ("(loop (br 0))", CrashKind::Timeout),
        ("(call $exit (i32.const 3))", CrashKind::Exit),
        ("unreachable", CrashKind::Trap),
    ] {
        let package = load(starting_with("", start_up, NULL)).await;
        package
            .call("t.run", "{}")
            .grant(one_second())
            .await
            .crashed(kind, "");
    }
}

#[tokio::test]
async fn the_go_reactor_runs_from_a_snapshot() {
    let package = load(Source::path(guest_path("reactor-go")).preinit(true)).await;
    assert!(package.is_preinitialised(), "{:?}", package.warnings());
    // Large enough for the collector to run.
    let large = json!(vec!["some text"; 80_000]).to_string();
    assert_eq!(package.call("t.echo", &large).await.text(), large);

    let cli = Cli::new();
    cli.write(
        "witling.toml",
        format!(
            "[packages.go]\nsource = {:?}\npreinit = true",
            guest_path("reactor-go")
        ),
    );
    let run = cli.run(&["check", "go", "--config", "witling.toml", "--json"]);
    assert_eq!(run.json(0)["preinitialised"], true);
}
