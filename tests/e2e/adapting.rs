//! What `witling adapt` writes, run without witling.

use std::fs;

use witling::{Abi, Source};
use witling_adapters::{Adapter, Mode};

use crate::support::bare::Bare;
use crate::support::cli::Cli;
use crate::support::wat::{NULL, NULL_FRAME, command, module, reactor};
use crate::support::*;

fn stands_alone(name: &str) {
    let cli = Cli::new();
    cli.run(&["adapt", &format!("%{name}"), "-o", "out.wasm"])
        .ok();
    let component = fs::read(cli.path("out.wasm")).unwrap();
    wasmparser::validate(&component).unwrap();
    assert!(component == Source::path(guest_path(name)).adapt().unwrap());

    let inspection = Source::bytes(name, &*component).inspect().unwrap();
    let source = Source::path(guest_path(name)).inspect().unwrap();
    let inner = &inspection.adapted_from[0];
    assert_eq!((inner.abi, &inner.digest), (source.abi, &source.digest));
    for import in &inspection.imports {
        let allowed = [
            "witling:tool/",
            "wasi:io/",
            "wasi:clocks/",
            "wasi:random/",
            "wasi:cli/stderr",
        ];
        assert!(
            allowed.iter().any(|prefix| import.starts_with(prefix)),
            "{import}"
        );
    }

    let mut bare = Bare::new(&component).unwrap();
    let mut call = |tool, args| bare.call(tool, args).unwrap();
    assert_eq!(call("t.echo", r#"{"a":1}"#).unwrap(), r#"{"a":1}"#);
    assert_eq!(
        call("t_relay", r#"{"tool":"x","args":2}"#).unwrap(),
        r#"["x",2]"#
    );
    assert_eq!(call("t.fail", "{}").unwrap_err(), "failed on purpose");
    assert_eq!(call("t.log", "3").unwrap(), "null");
    assert_eq!(bare.logs(), ["3"]);
}

#[test]
fn adapted_reactors_stand_alone() {
    for language in ["wat", "rust", "zig", "assemblyscript", "go"] {
        stands_alone(&format!("reactor-{language}"));
    }
}

#[test]
fn adapted_commands_stand_alone() {
    for language in ["c", "rust", "go"] {
        stands_alone(&format!("command-{language}"));
    }
}

#[test]
fn a_module_that_imports_nothing_adapts_to_a_component_that_calls_nothing() {
    let quiet = module(
        r#"(memory (export "memory") 1)
           (func (export "embabel_alloc") (param i32) (result i32) (i32.const 0))
           (func (export "embabel_dispatch") (param i32 i32 i32 i32) (result i64) unreachable)"#,
    );
    assert_eq!(
        quiet.inspect().unwrap().interfaces,
        ["witling:tool/types@0.1.0"]
    );
}

#[tokio::test]
async fn an_adapted_component_runs_here_as_a_native_one() {
    let component = Source::path(guest_path("command-c")).adapt().unwrap();
    let package = load(Source::bytes("adapted", component)).await;
    assert_eq!(package.abi(), Abi::Native);
    assert_eq!(package.call("t.echo", "1").await.text(), "1");
}

#[tokio::test]
async fn a_module_stops_in_the_same_way_with_an_exception_as_without() {
    let exit = |code| format!("(call $exit (i32.const {code}))");
    let caught = format!("(block (try_table (catch_all 0) {}))", exit(0));
    let fault = "(call $log (i32.const 1) (i32.const -16) (i32.const 64))";
    for (source, status) in [
        (
            command("", &format!("{NULL_FRAME} {} unreachable", exit(0))),
            "ok",
        ),
        (
            command("", &format!("{NULL_FRAME} {caught} unreachable")),
            "ok",
        ),
        (command("", &format!("{NULL_FRAME} {}", exit(3))), "crash"),
        (command("", &NULL_FRAME.repeat(2)), "crash"),
        (
            command("", &format!("(call $print `a`) {}", exit(3))).abi(Abi::Cli),
            "ok",
        ),
        (
            reactor("", &format!("(call $print `a`) {} {NULL}", exit(0))),
            "crash",
        ),
        (reactor("", &format!("{fault} {NULL}")), "crash"),
    ] {
        let adapted = Source::bytes("adapted", source.adapt().unwrap());
        let hosted = load(source).await.call("run", "{}").await;
        let adapted = load(adapted).await.call("run", "{}").await;
        assert_eq!(hosted.outcome.status(), status, "{hosted:?}");
        assert_eq!(hosted.outcome, adapted.outcome);
        assert_eq!(hosted.log_lines(), adapted.log_lines());
    }
}

#[test]
fn only_a_component_that_stands_alone_throws() {
    let module = fs::read(guest_path("command-c")).unwrap();
    for (mode, stands_alone) in [
        (Mode::OneCall, true),
        (Mode::Hosted { snapshot: false }, false),
    ] {
        let text =
            wasmprinter::print_bytes(Adapter::new().mode(mode).adapt(&module).unwrap()).unwrap();
        assert_eq!(
            text.lines().any(|line| line.trim().starts_with("throw ")),
            stands_alone
        );
        assert_eq!(text.contains("witling:bridge/ending"), !stands_alone);
    }
}

#[test]
fn each_call_of_one_instance_starts_afresh() {
    let items = r#"(global $g (mut i32) (i32.const 5)) (data (i32.const 500) "\07")"#;
    let body = format!(
        "(call $assert (i32.eq (global.get $g) (i32.const 5)))
         (call $assert (i32.eq (i32.load (i32.const 500)) (i32.const 7)))
         (call $assert (i32.eq (memory.grow (i32.const 1)) (i32.const 64)))
         (call $assert (i32.eqz (i32.load (i32.const 0x400000))))
         (global.set $g (i32.const 6))
         (i32.store (i32.const 500) (i32.const -1))
         (i32.store (i32.const 0x400000) (i32.const -1)) {NULL}"
    );
    let mut bare = Bare::new(&reactor(items, &body).adapt().unwrap()).unwrap();
    for _ in 0..3 {
        assert_eq!(bare.call("t.run", "{}").unwrap().unwrap(), "null");
    }
}

#[test]
fn a_guest_that_cannot_be_reset_refuses_its_second_call() {
    let guest = reactor("(type (struct))", NULL);
    let mut bare = Bare::new(&guest.adapt().unwrap()).unwrap();
    assert_eq!(bare.call("t.run", "{}").unwrap().unwrap(), "null");
    let error = bare.call("t.run", "{}").unwrap().unwrap_err();
    assert_contains(&error, "use a new instance for each call");
}

#[test]
fn adapting_never_overwrites_its_input() {
    let cli = Cli::new();
    let wasm = fs::read(guest_path("reactor-zig")).unwrap();
    cli.write("in.wasm", &wasm);
    cli.run(&["adapt", "in.wasm", "-o", "./in.wasm"])
        .failed(2, "is the package itself");
    assert!(fs::read(cli.path("in.wasm")).unwrap() == wasm);
}
