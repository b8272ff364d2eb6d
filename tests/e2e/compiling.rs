//! Compiling in a child process, and what loads share.

use std::error::Error as _;
use std::io::{self, BufRead, BufReader};
use std::process::{Command, Stdio};
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};
use witling::{AdaptError, Error, Grant, Host, HostBuilder, Source, Totals};

use crate::support::cli::{Cli, WITLING};
use crate::support::wat::{NULL, empty_loops, reactor};
use crate::support::*;

fn with_child() -> HostBuilder {
    Host::builder()
        .without_cache()
        .concurrency(1)
        .compile_in_child(WITLING)
}

#[test]
fn a_compile_past_its_cap_is_refused_with_the_cause_and_the_fix() {
    let cli = Cli::new();
    cli.write("hungry.wasm", empty_loops(300_000, 1));
    let run = cli.run(&["check", "hungry.wasm", "--compile-memory-mib", "256"]);
    run.failed(
        2,
        "hungry.wasm: compiling it takes more than the limit of 256 MiB of memory",
    );
    assert_contains(&run.stderr, "--compile-memory-mib");

    cli.write("slow.wasm", empty_loops(5000, 3000));
    cli.write(
        "witling.toml",
        "compile_timeout_secs = 1\npackages.slow.source = 'slow.wasm'",
    );
    for command in [&["check", "slow"][..], &["call", "slow", "a.b"]] {
        let run = cli.run(&[command, &["--config", "witling.toml"]].concat());
        run.failed(
            2,
            "slow.wasm: compiling it takes more than the limit of 1 s",
        );
    }
}

#[tokio::test]
async fn a_host_goes_on_after_a_cap_and_parses_text_under_it_too() {
    let host = with_child().compile_memory(128 << 20).build().unwrap();
    let text = format!("(module {})", "(func)".repeat(699_000));
    for source in [
        Source::bytes("a", empty_loops(300_000, 1)),
        Source::bytes("a", text),
    ] {
        let error = host.load(source).await.unwrap_err();
        assert!(
            matches!(&error, Error::CompileLimit { package, .. } if package == "a"),
            "{error}"
        );
    }
    let package = host.load(reactor("", NULL)).await.unwrap();
    assert_eq!(package.call("t.run", "{}").await.text(), "null");
}

#[tokio::test]
async fn an_error_keeps_its_source_with_or_without_a_child() {
    for host in [host(), &with_child().build().unwrap()] {
        let error = host
            .load(reactor(r#"(import "a" "b" (func))"#, NULL))
            .await
            .unwrap_err();
        let source = error.source().and_then(|source| source.downcast_ref());
        assert!(
            matches!(source, Some(AdaptError::Mismatch { .. })),
            "{error:?}"
        );

        let error = host.load("no/such/file.wasm").await.unwrap_err();
        let source = error
            .source()
            .and_then(|source| source.downcast_ref::<io::Error>());
        assert_eq!(source.map(io::Error::kind), Some(io::ErrorKind::NotFound));
    }
}

#[tokio::test]
async fn a_program_that_is_no_compiler_is_named() {
    for (program, why) in [
        ("/no/such/program", "/no/such/program: No such file"),
        ("false", "gave no answer"),
    ] {
        let host = with_child().compile_in_child(program).build().unwrap();
        assert_contains(
            &host.load(reactor("", NULL)).await.unwrap_err().to_string(),
            why,
        );
    }
}

#[test]
fn a_child_compiles_for_a_host_that_has_no_pool() {
    let cli = Cli::cold().showing("witling=warn");
    let script = r#"ulimit -v 8000000 && exec "$0" "$@""#;
    let command = cli.command(
        "sh",
        &["-c", script, WITLING, "call", "%reactor-zig", "t.echo", "1"],
    );
    let run = cli::Run::of(command, b"");
    assert_eq!(run.ok(), "1");
    assert_contains(&run.stderr, "no room for a pool");
}

/// A reactor whose start-up uses no import, and takes a fraction of a second.
const SLOW_START: &str = r#"(module (memory (export "memory") 1)
  (func (export "embabel_alloc") (param i32) (result i32) unreachable)
  (func (export "embabel_dispatch") (param i32 i32 i32 i32) (result i64) unreachable)
  (func (export "_initialize") (local $i i32)
    (loop (i32.store (i32.const 0) (local.get $i))
      (local.tee $i (i32.add (local.get $i) (i32.const 1)))
      (br_if 0 (i32.lt_u (i32.const 100_000_000))))))"#;

#[test]
fn a_stall_during_its_start_up_does_not_cost_a_reactor_its_snapshot() {
    let cli = Cli::cold().showing("witling=debug");
    cli.write("a.wat", SLOW_START);
    let mut command: Command = cli.command(WITLING, &["check", "a.wat", "--json"]);
    let mut child = command
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let mut diagnostics = BufReader::new(child.stderr.take().unwrap()).lines();
    assert!(diagnostics.any(|line| line.unwrap().contains("running the start-up")));
    // The stall is longer than the start-up may take, and comes once the start-up has begun.
    std::thread::sleep(Duration::from_millis(10));
    kill_process(Pid::from_child(&child), Signal::STOP).unwrap();
    std::thread::sleep(Duration::from_millis(1500));
    kill_process(Pid::from_child(&child), Signal::CONT).unwrap();
    diagnostics.for_each(drop);
    let report = String::from_utf8(child.wait_with_output().unwrap().stdout).unwrap();
    assert_contains(&report, r#""preinitialised":true"#);
}

#[tokio::test]
async fn a_snapshot_that_a_busy_host_prevented_is_taken_by_the_next_load() {
    let cache = tempfile::tempdir().unwrap();
    let host = Host::builder()
        .cache_dir(cache.path())
        .concurrency(1)
        .build()
        .unwrap();
    // It copes with a refusal, so a snapshot would keep the smaller memory for good.
    let source = reactor(
        r#"(func (export "_initialize") (drop (memory.grow (i32.const 160))))"#,
        NULL,
    );
    let mut totals = Totals::default();
    totals.memory = Some(8 << 20);
    host.set_totals(totals);
    let first = host.load(source.clone()).await.unwrap();
    host.set_totals(Totals::default());
    let second = host.load(source).await.unwrap();
    assert_eq!(
        (first.is_preinitialised(), second.is_preinitialised()),
        (false, true)
    );
}

#[tokio::test]
async fn a_start_up_that_wants_raised_memory_is_not_frozen_without_it() {
    let grow = r#"(func (export "_initialize") (drop (memory.grow (i32.const 9600))))"#;
    let size = "(if (i32.lt_u (memory.size) (i32.const 9600)) (then unreachable))";
    let package = load(reactor(grow, &format!("{size} {NULL}"))).await;
    let call = package
        .call("t.run", "{}")
        .grant(Grant::new().memory(1024 << 20));
    assert_eq!(call.await.text(), "null");
}

#[tokio::test]
async fn a_compile_on_threads_fills_the_cache_though_its_load_was_dropped() {
    let cache = tempfile::tempdir().unwrap();
    let host = Host::builder()
        .cache_dir(cache.path())
        .concurrency(1)
        .build()
        .unwrap();
    let is_cached = || {
        cache
            .path()
            .join("compiled")
            .read_dir()
            .is_ok_and(|mut entries| entries.next().is_some())
    };
    let source = Source::bytes("a", empty_loops(5000, 20));
    // No attempt waits for as long as the compile takes.
    until("the cache to be filled", async || {
        _ = tokio::time::timeout(Duration::from_millis(50), host.load(source.clone())).await;
        is_cached().then_some(())
    })
    .await;
}
