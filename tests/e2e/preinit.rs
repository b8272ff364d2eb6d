//! A module's start-up, run once.

use serde_json::json;
use witling::{CrashKind, Source};

use crate::support::cli::Cli;
use crate::support::wat::{NULL, reactor};
use crate::support::{Expect, assert_contains, echo, guest, guest_path, host, load, one_second};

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

#[tokio::test]
async fn real_commands_go_on_from_their_first_read() {
    for name in ["command-go", "command-rust", "command-c"] {
        assert!(!guest(name).await.is_preinitialised());
        let package = load(Source::path(guest_path(name)).preinit(true)).await;
        assert!(package.is_preinitialised(), "{:?}", package.warnings());
        for number in 0..3 {
            assert_eq!(
                package.call("t.echo", format!("[{number}]")).await.value(),
                json!([number])
            );
        }
        let relay = package
            .call("t.relay", r#"{"tool": "a", "args": 7}"#)
            .grant(one_second());
        assert_eq!(relay.gateway(echo).await.text(), "7");
    }
}

#[tokio::test]
async fn a_subako_modules_snapshot_has_each_calls_own_files() {
    let skill = tempfile::tempdir().unwrap();
    std::fs::write(skill.path().join("a"), "skilled").unwrap();
    for name in ["subako-go", "subako-rust"] {
        let package = load(Source::path(guest_path(name)).preinit(true)).await;
        assert!(package.is_preinitialised(), "{:?}", package.warnings());
        assert_eq!(
            package.tools().await.unwrap().len(),
            guest(name).await.tools().await.unwrap().len()
        );
        assert_contains(
            package.call("greet", r#"{"name": "Ada"}"#).await.text(),
            "Hello, Ada!",
        );
        let read = |path: &str| package.call("read", json!({"path": path}).to_string());
        for text in ["one", "two"] {
            let session = host().ephemeral_session();
            session
                .write("/volume/tmp/a", text.as_bytes())
                .await
                .unwrap();
            assert_contains(read("/volume/tmp/a").session(&session).await.text(), text);
        }
        let grant = one_second().skill("s", skill.path());
        assert_contains(read("/skills/s/a").grant(grant).await.text(), "skilled");
    }
}

/// A command that runs `body`, and then answers with the digit in `$digit`. `$read` reads a byte of its request.
fn paused_in(body: &str) -> Source {
    let wat = format!(
        r#"(module
      (import "wasi_snapshot_preview1" "fd_read" (func $fd_read (param i32 i32 i32 i32) (result i32)))
      (import "wasi_snapshot_preview1" "fd_write" (func $fd_write (param i32 i32 i32 i32) (result i32)))
      (memory (export "memory") 1)
      (table funcref (elem $read))
      (data (i32.const 0) "\40\00\00\00\1d\00\00\00\20\00\00\00\01")
      (data (i32.const 64) "\00embabel:result\00{{\"result\":0}}\n")
      (func $read (result i32)
        (drop (call $fd_read (i32.const 0) (i32.const 8) (i32.const 1) (i32.const 16)))
        (i32.load (i32.const 16)))
      (func $tail (result i32) (return_call $read))
      (func $pair (result i32 f64) (call $read) (f64.const 2))
      (func (export "_start") (local $digit i32) (local $i i32) (local $f f32) (local $d f64) (local $l i64)
        {body}
        (i32.store8 (i32.const 90) (i32.add (i32.const 48) (local.get $digit)))
        (drop (call $fd_write (i32.const 1) (i32.const 0) (i32.const 1) (i32.const 16)))))"#
    );
    Source::bytes("paused", wat).preinit(true)
}

#[tokio::test]
async fn a_command_whose_frames_would_make_too_much_code_runs_without_a_snapshot() {
    // Each of 5,000 frames would get a copy of the table.
    let recursive = format!(
        "(if (i32.lt_u (i32.load (i32.const 200)) (i32.const 5000))
           (then (i32.store (i32.const 200) (i32.add (i32.load (i32.const 200)) (i32.const 1)))
                 (call 5) (block (br_table {} (local.get $i))) return))
         (local.set $digit (call $read))",
        "0 ".repeat(20_000)
    );
    let package = load(paused_in(&recursive)).await;
    assert_contains(&package.warnings()[0], "it pauses too deep");
    assert_eq!(package.call("a.b", "{}").await.text(), "1");
}

#[tokio::test]
async fn a_command_goes_on_from_any_place_in_its_code() {
    let add = |value: &str| format!("(local.set $digit (i32.add (local.get $digit) {value}))");
    let (read, next) = (
        add("(call $read)"),
        "(local.tee $i (i32.add (local.get $i) (i32.const 1)))",
    );
    for (body, digit, can_pause) in [
        (format!("(local.set $digit (i32.const 3)) {read}"), 4, true),
        (
            add("(call_indirect (result i32) (i32.const 0))") + &add("(call $tail)"),
            2,
            true,
        ),
        (
            "(local.set $digit (i32.sub (i32.const 9) (i32.add (call $pair) (i32.trunc_f64_s))))"
                .into(),
            6,
            true,
        ),
        (
            format!(
                "(local.set $f (f32.const 1.5)) (local.set $d (f64.const 2.5)) (local.set $l (i64.const 0x300000000)) {read}"
            ) + &add("(i32.trunc_f64_s (f64.add (f64.promote_f32 (local.get $f)) (local.get $d)))")
                + &add("(i32.wrap_i64 (i64.shr_u (local.get $l) (i64.const 32)))"),
            8,
            true,
        ),
        (
            format!("(if (i32.const 1) (then {read}) (else unreachable))"),
            1,
            true,
        ),
        (
            format!("(if (i32.const 0) (then unreachable) (else {read}))"),
            1,
            true,
        ),
        (
            format!(
                "(loop (if (local.get $i) (then {read})) (br_if 0 (i32.lt_u {next} (i32.const 5))))"
            ),
            4,
            true,
        ),
        (
            format!(
                "(block $out (loop $a (loop $b {read} (br_table $b $b $a $b $a $out {next}))) unreachable)"
            ),
            5,
            true,
        ),
        (
            "(local.set $digit (loop (result i32) (i32.add (i32.const 6) (call $read))))".into(),
            7,
            true,
        ),
        (add("(block (result i32) (call $read))"), 1, false),
        (
            format!("(block (try_table (catch_all 0) {read}))"),
            1,
            false,
        ),
        (format!("(ref.null func) {read} drop"), 1, false),
    ] {
        let package = load(paused_in(&body)).await;
        assert_eq!(
            (package.is_preinitialised(), package.warnings().is_empty()),
            (can_pause, can_pause),
            "{body}: {:?}",
            package.warnings()
        );
        for _ in 0..2 {
            assert_eq!(package.call("t.run", "{}").await.value(), digit, "{body}");
        }
    }
}

#[tokio::test]
async fn a_backtrace_keeps_the_frames_from_before_the_snapshot() {
    let source = Source::path(guest_path("command-rust")).preinit(true);
    let package = load(source).await;
    assert!(package.is_preinitialised());
    assert_contains(
        &package.call("t.trap", "{}").await.outcome.to_string(),
        "at command_rust::main",
    );
}

#[tokio::test]
async fn a_reactor_that_cannot_be_instrumented_runs_without_a_snapshot() {
    let wat = include_str!("../fixtures/echo.wat").replacen(
        "(data",
        r#"(memory i64 1) (func (export "_initialize")) (data"#,
        1,
    );
    let package = load(Source::bytes("wide", wat)).await;
    assert!(!package.is_preinitialised());
    assert_eq!(package.call("a.b", "7").await.text(), "7");
}
