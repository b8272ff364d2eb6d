//! `RUST_LOG`.

use crate::support::assert_contains;
use crate::support::cli::Cli;

const CALL: [&str; 4] = ["call", "%reactor-zig", "t.echo", "1"];

#[test]
fn there_are_no_diagnostics_unless_they_are_asked_for() {
    let run = Cli::cold().run(&CALL);
    assert_eq!((run.ok(), &*run.stderr), ("1", ""));
}

#[test]
fn diagnostics_go_to_stderr_and_name_their_package() {
    let cli = Cli::cold().showing("witling=debug");
    let run = cli.run(&CALL);
    assert_eq!(run.ok(), "1");
    let line = run
        .stderr
        .lines()
        .find(|line| line.contains("compiled the component"))
        .unwrap();
    assert!(
        line.starts_with("DEBUG witling::load::compile: ") && line.contains("reactor-zig.wasm")
    );
    assert_contains(&cli.run(&CALL).stderr, "found the component in the cache");
}

#[test]
fn a_librarys_diagnostics_are_shown_too() {
    let run = Cli::new().showing("wasmtime=trace").run(&CALL);
    assert_eq!(run.ok(), "1");
    assert_contains(&run.stderr, "TRACE wasmtime::");
}

#[test]
fn a_filter_with_a_mistake_costs_a_warning() {
    let run = Cli::new().showing("witling=loud").run(&CALL);
    assert_eq!(run.ok(), "1");
    assert_contains(&run.stderr, "RUST_LOG is ignored");
}
