//! The rules of the reactor convention, one by one.

use serde_json::json;
use witling::CrashKind::{Exit, Output, Protocol, Trap};
use witling::{Abi, GatewayRequest, Json, Level, Report};

use crate::support::wat::{NULL, reactor};
use crate::support::*;

async fn respond(response: &str) -> Report {
    run(reactor("", &format!("(call $pack `{response}`)"))).await
}

#[tokio::test]
async fn the_function_and_arguments_arrive_as_they_were_sent() {
    let body = format!(
        "(call $log (i32.const 1) (local.get $name) (local.get $name_len))
         (call $log (i32.const 1) (local.get $args) (local.get $args_len)) {NULL}"
    );
    let package = load(reactor("", &body)).await;
    let args = r#"{"z": 1.10, "a": 123456789012345678901234567890}"#;
    for (tool, function) in [("né.get_all", "né.get_all"), ("né_get_all", "né.get_all")] {
        assert_eq!(package.call(tool, args).await.log_lines(), [function, args]);
    }
}

#[tokio::test]
async fn a_module_that_fits_both_conventions_is_a_reactor() {
    let both = reactor(r#"(func (export "_start") unreachable)"#, NULL);
    assert_eq!(run(both.clone()).await.text(), "null");
    let error = load_error(both.abi(Abi::Command)).await;
    assert_contains(&error, "`embabel.call` is not provided");
}

#[tokio::test]
async fn start_then_initialize_run_once_before_dispatch_and_may_use_imports() {
    let items = r#"(func $start (call $print `start\n`)) (start $start)
                   (func (export "_initialize") (call $print `initialize\n`))"#;
    let report = run(reactor(items, &format!("(call $print `dispatch`) {NULL}"))).await;
    assert_eq!(report.log_lines(), ["start", "initialize", "dispatch"]);
}

#[tokio::test]
async fn nothing_survives_from_one_call_to_the_next() {
    let body = format!(
        "(call $assert (i32.eqz (i32.or (global.get $seen) (i32.load (i32.const 0x300000)))))
         (call $assert (i32.eq (memory.grow (i32.const 1)) (i32.const 64)))
         (global.set $seen (i32.const 1))
         (i32.store (i32.const 0x300000) (i32.const 1)) {NULL}"
    );
    let package = load(reactor("(global $seen (mut i32) (i32.const 0))", &body)).await;
    for _ in 0..3 {
        assert_eq!(package.call("t.run", "{}").await.text(), "null");
    }
}

#[tokio::test]
async fn a_result_is_any_value_and_keeps_its_text() {
    for value in ["null", "[]", r#"{"b":1.10,"a":1e999}"#] {
        let report = respond(&format!(r#" \r\n{{"result": {value}}}\n"#)).await;
        assert_eq!(report.text(), value);
    }
}

#[tokio::test]
async fn an_error_envelope_fails_with_its_message() {
    let report = respond(r#"{"error":"no \"order\" \u00e9"}"#).await;
    assert_eq!(report.error(), "no \"order\" é");
}

#[tokio::test]
async fn anything_but_one_envelope_says_what_is_wrong() {
    for (response, why) in [
        ("", "is empty"),
        ("hello", "is not JSON"),
        (r#"{"result":"\xff"}"#, "is not UTF-8"),
        (r#"{"result":1}{"result":2}"#, "trailing characters"),
        ("[1]", "is an array"),
        ("{}", "has no keys"),
        (r#"{"result":1,"error":"x"}"#, "has both"),
        (r#"{"result":1,"id":2}"#, r#"has the key "id""#),
        (r#"{"error":{"code":1}}"#, "an error that is an object"),
    ] {
        respond(response).await.crashed(Protocol, why);
    }
}

#[tokio::test]
async fn a_response_may_end_at_the_last_byte_of_memory() {
    let body = r#"(memory.copy (i32.const 0x3ffff4) `{"result":1}`)
                  (call $pack (i32.const 0x3ffff4) (i32.const 12))"#;
    assert_eq!(run(reactor("", body)).await.text(), "1");
}

#[tokio::test]
async fn every_range_must_lie_inside_the_memory() {
    for (range, why) in [
        ("(i32.const -1) (i32.const 1)", "has a negative pointer"),
        ("(i32.const 0) (i32.const -1)", "has a negative length"),
        ("(i32.const 0x3ffff5) (i32.const 12)", "lies outside"),
        (
            "(i32.const 0x7fffffff) (i32.const 0x7fffffff)",
            "lies outside",
        ),
    ] {
        for (body, what) in [
            (format!("(call $pack {range})"), "the response"),
            (format!("(call $call {range})"), "the gateway request"),
            (
                format!("(call $log (i32.const 0) {range}) {NULL}"),
                "the log",
            ),
            (format!("(call $print {range}) {NULL}"), "given to fd_write"),
        ] {
            let report = run(reactor("", &body)).await;
            assert_contains(&report.crashed(Protocol, why).message, what);
        }
    }
}

#[tokio::test]
async fn the_allocator_must_give_room_inside_the_memory() {
    for (ptr, why) in [("-8", "negative pointer"), ("0x3fffff", "lies outside")] {
        let alloc =
            format!(r#"(func (export "embabel_alloc") (param i32) (result i32) i32.const {ptr})"#);
        let report = run(reactor(&alloc, NULL)).await;
        assert_contains(&report.crashed(Protocol, why).message, "embabel_alloc");
    }
}

#[tokio::test]
async fn a_trap_is_reported_with_its_cause_and_place() {
    let items = "(func $divide (result i32) (i32.div_u (i32.const 1) (i32.const 0)))";
    let report = run(reactor(items, &format!("(drop (call $divide)) {NULL}"))).await;
    report.crashed(Trap, "divide by zero\n    at divide\n    at dispatch");

    let endless = reactor(
        "(func $again (call $again))",
        &format!("(call $again) {NULL}"),
    );
    run(endless).await.crashed(Trap, "call stack exhausted");
    let thrown = run(reactor("(tag $oops)", "(throw $oops)")).await;
    thrown.crashed(Trap, "threw an exception");
}

#[tokio::test]
async fn a_reactor_that_exits_has_not_answered() {
    let exit = |code| {
        run(reactor(
            "",
            &format!("(call $exit (i32.const {code})) {NULL}"),
        ))
    };
    exit(0).await.crashed(Protocol, "exited without answering");
    exit(7).await.crashed(Exit, "code 7");
}

#[tokio::test]
async fn log_levels_are_debug_info_warn_and_otherwise_error() {
    let calls = [0, 1, 2, 3, -1].map(|level| format!(r"(call $log (i32.const {level}) `a\xff`)"));
    let report = run(reactor("", &(calls.concat() + NULL))).await;
    let levels: Vec<_> = report.logs.iter().map(|log| log.level).collect();
    let expected = [
        Level::Debug,
        Level::Info,
        Level::Warn,
        Level::Error,
        Level::Error,
    ];
    assert_eq!(levels, expected);
    assert_eq!(report.logs[0].message, "a\u{fffd}");
}

#[tokio::test]
async fn a_frame_on_a_reactors_stdout_is_only_logging() {
    let body = format!(r#"(call $print `\0embabel:result\0{{"result":1}}\n`) {NULL}"#);
    let report = run(reactor("", &body)).await;
    assert_eq!((report.text(), report.logs.len()), ("null", 1));
}

#[tokio::test]
async fn an_unfinished_line_of_stdout_is_logged_with_the_answer() {
    let report = run(reactor("", &format!(r"(call $print `one\ntwo`) {NULL}"))).await;
    assert_eq!(report.log_lines(), ["one", "two"]);
}

#[tokio::test]
async fn a_request_has_any_arguments_or_none() {
    let package = guest("reactor-wat").await;
    for (request, args) in [
        (r#"{"tool":"a"}"#, "{}"),
        (r#"{"tool":"a","args":null}"#, "null"),
        (r#"{"args":[1.10],"tool":"a"}"#, "[1.10]"),
    ] {
        let call = package.call("t.relay", request).grant(any_tool());
        assert_eq!(call.gateway(echo).await.text(), args);
    }
}

#[tokio::test]
async fn a_malformed_request_is_answered_with_an_error_envelope() {
    for (request, why) in [("{", "is not JSON"), ("[]", "an array"), ("{}", "\"tool\"")] {
        let report = run(reactor("", &format!("(call $call `{request}`)"))).await;
        assert_contains(report.error(), why);
    }
}

#[tokio::test]
async fn a_response_or_request_may_be_one_mebibyte() {
    for (function, text, value) in [
        ("pack", r#"{"result":1}"#, "1"),
        ("call", r#"{"tool":"a"}"#, "{}"),
    ] {
        let padded = |len| format!("(call ${function} (call $pad `{text}` (i32.const {len})))");
        assert_eq!(run(reactor("", &padded(MIB))).await.text(), value);
        let report = run(reactor("", &padded(MIB + 1))).await;
        report.crashed(Output, "larger than the limit of 1 MiB");
    }
}

#[tokio::test]
async fn a_reply_over_the_limit_becomes_an_error_envelope() {
    let package = guest("reactor-wat").await;
    let reply = |len: usize| {
        let call = package.call("t.relay", json!({"tool": "a", "args": len}).to_string());
        call.grant(any_tool())
            .gateway(async |request: GatewayRequest| {
                Json::new(json_of_len(request.args().decode().unwrap()))
            })
    };
    let fits = MIB - r#"{"result":}"#.len();
    assert_eq!(reply(fits).await.text().len(), fits);
    for len in [fits + 1, 3 * MIB] {
        assert_contains(reply(len).await.error(), "larger than the limit of 1 MiB");
    }
}

#[tokio::test]
async fn wasi_has_clocks_and_randomness_but_no_arguments_environment_or_files() {
    let items = r#"
      (import "wasi_snapshot_preview1" "args_sizes_get" (func $args (param i32 i32) (result i32)))
      (import "wasi_snapshot_preview1" "environ_sizes_get" (func $env (param i32 i32) (result i32)))
      (import "wasi_snapshot_preview1" "fd_prestat_get" (func $dir (param i32 i32) (result i32)))
      (import "wasi_snapshot_preview1" "random_get" (func $random (param i32 i32) (result i32)))
      (import "wasi_snapshot_preview1" "clock_time_get" (func $now (param i32 i64 i32) (result i32)))"#;
    let body = format!(
        "(memory.fill (i32.const 0) (i32.const 1) (i32.const 16))
         (drop (call $args (i32.const 0) (i32.const 4)))
         (drop (call $env (i32.const 8) (i32.const 12)))
         (call $assert (i64.eqz (i64.or (i64.load (i32.const 0)) (i64.load (i32.const 8)))))
         (call $assert (i32.eq (call $dir (i32.const 3) (i32.const 0)) (i32.const 8)))
         (drop (call $random (i32.const 0x100000) (i32.const 0x300000)))
         (call $assert (i64.ne (i64.load (i32.const 0x3ffff8)) (i64.const 0)))
         (drop (call $now (i32.const 0) (i64.const 0) (i32.const 0)))
         (call $assert (i64.gt_u (i64.load (i32.const 0)) (i64.const 1_700_000_000_000_000_000)))
         {NULL}"
    );
    assert_eq!(run(reactor(items, &body)).await.text(), "null");
}

#[tokio::test]
async fn assemblyscript_gets_its_trace_and_seed() {
    let items = r#"(import "env" "trace" (func $trace (param i32 i32 f64 f64 f64 f64 f64)))
                   (import "env" "seed" (func $seed (result f64)))
                   (data (i32.const 300) "\04\00\00\00h\00\e9\00")"#;
    let body = format!(
        "(call $assert (f64.ne (call $seed) (call $seed)))
         (call $trace (i32.const 304) (i32.const 2)
           (f64.const 1.5) (f64.const 2) (f64.const 3) (f64.const 4) (f64.const 5)) {NULL}"
    );
    assert_eq!(run(reactor(items, &body)).await.log_lines(), ["hé 1.5 2"]);
}
