//! Files that must be refused, by name and before they are compiled.

use std::fs::{self, File};

use witling::{Abi, Source};

use crate::support::wat::{NULL, command, module, reactor};
use crate::support::*;

const MEMORY: &str = r#"(memory (export "memory") 1)"#;
const ALLOC: &str = r#"(func (export "embabel_alloc") (param i32) (result i32) unreachable)"#;
const DISPATCH: &str =
    r#"(func (export "embabel_dispatch") (param i32 i32 i32 i32) (result i64) unreachable)"#;

#[tokio::test]
async fn a_file_that_is_not_a_module_is_named_with_the_cause() {
    let wasm = fs::read(guest_path("reactor-zig")).unwrap();
    let dir = tempfile::tempdir().unwrap();
    let path = dir.path().join("bad.wasm");
    assert_contains(&load_error(&path).await, "bad.wasm: No such file");
    for (bytes, why) in [
        (&b""[..], "bad.wasm: the file is empty"),
        (b"<!doctype html>", "bad.wasm: the file is not WebAssembly"),
        (&wasm[..3], "truncated"),
        (&wasm[..wasm.len() / 2], "truncated"),
        (b"(module\n  (func oops))", "bad.wasm:2:9"),
        (b"(module (func (result i32)))", "type mismatch"),
    ] {
        fs::write(&path, bytes).unwrap();
        assert_contains(&load_error(&path).await, why);
    }
}

#[test]
fn no_damage_to_a_real_module_panics() {
    let mut rng = fastrand::Rng::with_seed(1);
    for name in ["reactor-assemblyscript", "reactor-zig"] {
        let wasm = fs::read(guest_path(name)).unwrap();
        let damaged = (0..300).map(|_| {
            let mut wasm = wasm.clone();
            // The sections that we interpret come first.
            wasm[rng.usize(..400)] = rng.u8(..);
            Source::bytes(name, wasm).adapt()
        });
        let errors: Vec<_> = damaged.filter_map(Result::err).collect();
        assert!(errors.len() > 100);
        for error in errors {
            assert!(!error.to_string().contains("could not be made"), "{error}");
        }
    }
}

#[tokio::test]
async fn text_loads_however_an_editor_saved_it() {
    let text = fs::read_to_string(guest_path("reactor-wat")).unwrap();
    let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let utf16 = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let clean = guest("reactor-wat").await;
    for bytes in [windows.into_bytes(), utf16] {
        assert_eq!(
            load(Source::bytes("test", bytes)).await.digest(),
            clean.digest()
        );
    }
}

#[tokio::test]
async fn a_missing_or_mistyped_export_is_named() {
    for (items, why) in [
        (
            format!("{MEMORY} {DISPATCH}"),
            "does not export `embabel_alloc`",
        ),
        (format!("{ALLOC} {DISPATCH}"), "does not export `memory`"),
        (MEMORY.into(), "neither `_start` nor"),
        (
            format!("{MEMORY} {ALLOC} {}", DISPATCH.replace("i64", "i32")),
            "`embabel_dispatch` is (i32, i32, i32, i32) -> (i32), and must be (i32, i32, i32, i32) -> (i64)",
        ),
        (
            format!(
                r#"{MEMORY} {ALLOC} {DISPATCH} (global (export "_initialize") i32 i32.const 0)"#
            ),
            "`_initialize` is not a function",
        ),
        (
            format!(r#"(func (export "memory")) {ALLOC} {DISPATCH}"#),
            "is not a memory",
        ),
        (
            format!(r#"(memory (export "memory") i64 1) {ALLOC} {DISPATCH}"#),
            "is not 32-bit",
        ),
    ] {
        assert_contains(&load_error(module(&items)).await, why);
    }
}

#[tokio::test]
async fn an_unknown_or_mistyped_import_is_named() {
    for (import, why) in [
        (r#""env" "sin" (func)"#, "`env.sin` is not provided"),
        (
            r#""env" "table" (table 1 funcref)"#,
            "`env.table` is not provided",
        ),
        (
            r#""wasi_unstable" "fd_close" (func (param i32) (result i32))"#,
            "`wasi_unstable.fd_close`",
        ),
        (
            r#""embabel" "log" (func (param i32))"#,
            "`embabel.log` is (i32) -> (), and must be",
        ),
        (
            r#""embabel" "log" (global i32)"#,
            "`embabel.log` is not a function",
        ),
        (
            r#""witling:tool/dispatch@0.1.0" "call" (func (param i32 i32 i32 i32) (result i32))"#,
            "is not provided",
        ),
    ] {
        assert_contains(
            &load_error(reactor(&format!("(import {import})"), NULL)).await,
            why,
        );
    }
}

#[tokio::test]
async fn a_guest_cannot_name_the_bridges_memory() {
    let error = load_error(command("", "(drop (memory.size 1))")).await;
    assert_contains(&error, "unknown memory 1");
}

#[tokio::test]
async fn a_component_must_export_our_interface_and_import_what_we_have() {
    let dispatch = r#"(component
        (core module $m (func (export "f"))) (core instance $i (instantiate $m))
        (func $f (canon lift (core func $i "f")))
        (instance $d (export "call" (func $f)))
        (export "witling:tool/dispatch@0.1.0" (instance $d)))"#;
    let unplugged = r#"(component (import "acme:db/query" (instance (export "f" (func)))))"#;
    for (text, why) in [
        (
            "(component)",
            "does not export `witling:tool/dispatch@0.1.0`",
        ),
        (unplugged, "acme:db/query"),
        (unplugged, "compose it with a provider"),
        (dispatch, "has the wrong type"),
    ] {
        assert_contains(&load_error(Source::bytes("test", text)).await, why);
    }
    let error = load_error(reactor("", NULL).abi(Abi::Script)).await;
    assert_contains(&error, "it is not a realm's source");
    let error = load_error(Source::bytes("test", "(component)").abi(Abi::Reactor)).await;
    assert_contains(&error, "already a component");
}

#[tokio::test]
async fn a_file_over_256_mib_is_refused_unread() {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, b"\0asm\x01\0\0\0").unwrap();
    File::set_len(file.as_file(), 1 << 40).unwrap();
    assert_contains(&load_error(file.path()).await, "limit of 256 MiB");
}

#[tokio::test]
async fn a_compile_bomb_is_refused() {
    let locals = |count: usize| format!("(local{})", " i32".repeat(count));
    let function =
        |locals: &str, code: &str, times| format!("(func {locals} {})", code.repeat(times));
    let branching = |code: &str| {
        let code = format!("(try_table (catch_all 0) {})", code.repeat(20_000));
        format!("(table 1 funcref) {}", function(&locals(20_000), &code, 1))
    };
    for (items, why) in [
        (
            branching("ref.null func br_on_null 0 drop "),
            "locals and branches",
        ),
        (
            branching("i32.const 0 table.get drop "),
            "locals and branches",
        ),
        (branching("call 0 "), "locals and branches"),
        (
            function(&locals(30_001), "", 0),
            "30001 locals; the limit is 30000",
        ),
        (function("", "f64.const 0 drop ", 420_000), "bytes of code"),
        (
            function(&locals(20_000), "(block)", 20_000),
            "locals and branches",
        ),
        ("(func)".repeat(250_001), "250001 functions"),
    ] {
        let wasm = ::wat::parse_str(format!("(module {items})")).unwrap();
        assert_contains(&load_error(Source::bytes("test", wasm)).await, why);
    }

    let mut nested =
        String::from("(component $c0 (core module $m) (core instance (instantiate $m)))");
    for n in 1..40 {
        let half = format!("(instance (instantiate $c{}))", n - 1);
        nested += &format!("(component $c{n} {half} {half})");
    }
    let error = load_error(Source::bytes("test", format!("(component {nested})"))).await;
    assert_contains(&error, "nested instances");
}

#[test]
fn many_locals_in_straight_code_are_no_bomb() {
    let step = "local.get 0 i32.load i32.const 1 i32.add local.set 1 call 0 ";
    let function = format!(
        "(func (local{}) {})",
        " i32".repeat(20_000),
        step.repeat(20_000)
    );
    let wasm = ::wat::parse_str(format!(
        r#"(module (memory (export "memory") 1) {function} (export "_start" (func 0)))"#
    ))
    .unwrap();
    witling_adapters::Adapter::new().adapt(&wasm).unwrap();
}

#[tokio::test]
async fn a_few_bytes_cannot_declare_millions_of_locals() {
    // 400 functions, each of which declares 30,000 locals in 6 bytes.
    let mut wasm = b"\0asm\x01\0\0\0\x01\x04\x01\x60\0\0\x03\x92\x03\x90\x03".to_vec();
    wasm.extend([0; 400]);
    wasm.extend(b"\x0a\xf2\x15\x90\x03");
    wasm.extend(b"\x06\x01\xb0\xea\x01\x7f\x0b".repeat(400));
    assert_contains(
        &load_error(Source::bytes("test", wasm)).await,
        "locals in all",
    );
}
