//! The rules of the command convention, one by one.

use witling::CrashKind::{Exit, Output, Protocol};
use witling::{Abi, Json, Level, Report};

use crate::support::wat::{NULL_FRAME, command, repeat};
use crate::support::*;

async fn print(stdout: &str) -> Report {
    run(command("", &format!("(call $print `{stdout}`)"))).await
}

#[tokio::test]
async fn the_request_is_one_line_that_names_a_function_or_verb() {
    let source = command("", &format!("(call $print (call $read)) {NULL_FRAME}"));
    for (abi, key) in [(Abi::Command, "function"), (Abi::CommandVerb, "verb")] {
        let package = load(source.clone().abi(abi)).await;
        let report = package.call("t.run", "{\r\n\"a\": 1.10\n}\n").await;
        let line = format!(r#"{{"{key}":"t.run","args":{{"a": 1.10}}}}"#);
        assert_eq!(report.log_lines(), [line]);
    }
}

#[tokio::test]
async fn every_line_that_is_not_a_frame_is_logging() {
    let stdout =
        r#"one\r\n\0embabel:other\0{}\n \0embabel:call\0{}\n\0embabel:result\0{"result":1}\nlast"#;
    let report = print(stdout).await;
    assert_eq!((report.text(), report.gateway_calls), ("1", 0));
    let lines = ["one", "\0embabel:other\0{}", " \0embabel:call\0{}", "last"];
    assert_eq!(report.log_lines(), lines);
    assert!(report.logs.iter().all(|log| log.level == Level::Info));
}

#[tokio::test]
async fn a_frame_may_span_writes_and_lack_its_newline() {
    let writes = [r"\0emb", r"abel:result\0{", r#""result":"#, "1}"];
    let body = writes
        .map(|text| format!("(call $print `{text}`)"))
        .concat();
    assert_eq!(run(command("", &body)).await.text(), "1");
    let exits = format!("{body} (call $exit (i32.const 0)) unreachable");
    assert_eq!(run(command("", &exits)).await.text(), "1");
}

#[tokio::test]
async fn replies_are_on_stdin_in_order_when_the_write_returns() {
    let body = format!(
        r#"(call $read) drop drop
           (call $assert (i32.eqz (call $read))) drop
           (call $print `\0embabel:call\0{{"tool":"a","args":1}}\n\0embabel:call\0oops\n`)
           (call $print (call $read))
           (call $print `\0embabel:call\0{{"tool":"a"}}\n`)
           (call $print (call $read)) {NULL_FRAME}"#
    );
    let report = run(command("", &body)).await;
    let [first, malformed, last] = report.log_lines()[..] else {
        panic!("{report:?}");
    };
    assert_eq!([first, last], [r#"{"result":1}"#, r#"{"result":{}}"#]);
    assert!(malformed.starts_with(r#"{"error":"the gateway request is not JSON"#));
}

#[tokio::test]
async fn a_reply_is_one_line_however_the_gateway_wrote_it() {
    let call = guest("command-rust")
        .await
        .call("t.relay", r#"{"tool":"a"}"#);
    let pretty = async |_| Json::new("[\n1,\r\n2\n]");
    assert_eq!(call.grant(any_tool()).gateway(pretty).await.text(), "[1,2]");
}

#[tokio::test]
async fn there_must_be_exactly_one_result_frame() {
    let report = print(r#"{"result":1}\n"#).await;
    report.crashed(Protocol, "without writing a result frame");
    let report = run(command("", &NULL_FRAME.repeat(2))).await;
    report.crashed(Protocol, "a second result frame");
}

#[tokio::test]
async fn the_result_frame_holds_an_envelope() {
    assert_eq!(
        print(r#"\0embabel:result\0{"error":"no"}\n"#).await.error(),
        "no"
    );
    let report = print(r"\0embabel:result\0 7\n").await;
    report.crashed(Protocol, "is a number, not an object");
}

#[tokio::test]
async fn any_exit_code_but_0_fails_even_after_a_result() {
    for code in [1, 3, 256, u32::MAX] {
        let body = format!("{NULL_FRAME} (call $eprint `why`) (call $exit (i32.const {code}))");
        let report = run(command("", &body)).await;
        assert_eq!(report.crashed(Exit, &format!("code {code}")).stderr, "why");
    }
}

#[tokio::test]
async fn a_catch_all_cannot_undo_an_exit() {
    for handler in [
        "(block (try_table (catch_all 0) EXIT))",
        "(drop (block (result exnref) (try_table (catch_all_ref 0) EXIT) unreachable))",
    ] {
        let handler = handler.replace("EXIT", "(call $exit (i32.const 0))");
        let body = format!("{NULL_FRAME} {handler} unreachable");
        assert_eq!(run(command("", &body)).await.text(), "null");
    }
}

#[tokio::test]
async fn frames_are_limited_one_by_one() {
    let frame = |marker: &str, json: &str, len: usize| {
        format!(
            r"(call $print `\0embabel:{marker}\0`)
              (call $print (call $pad `{json}` (i32.const {len}))) (call $print `\n`)"
        )
    };
    let call = |len| frame("call", r#"{"tool":"a"}"#, len);
    let result = |len| frame("result", r#"{"result":1}"#, len);

    let report = run(command("", &(repeat(3, &call(MIB)) + &result(MIB)))).await;
    assert_eq!((report.text(), report.gateway_calls), ("1", 3));
    for (body, what) in [
        (call(MIB + 1), "gateway request"),
        (result(MIB + 1), "response"),
    ] {
        let report = run(command("", &body)).await;
        report.crashed(Output, &format!("the {what} is larger than the limit"));
    }
}

#[tokio::test]
async fn replies_that_are_never_read_do_not_pile_up() {
    let body = r#"(loop (call $print `\0embabel:call\0{"tool":"a"}\n`) (br 0))"#;
    let call = load(command("", body)).await.call("t.run", "{}");
    let large = async |_| Json::new(json_of_len(MIB / 2));
    let report = call.grant(any_tool()).gateway(large).await;
    report.crashed(Protocol, "without reading the replies");
}

#[tokio::test]
async fn the_guests_memory_is_its_own_to_the_last_byte() {
    // The only scratch space is below 256, and text is from 1024 to 2048.
    for limits in ["1 1", "1", "20"] {
        let body = format!(
            r"(local.set $i (i32.shl (memory.size) (i32.const 16)))
              (memory.fill (i32.const 2048) (i32.const 0xaa) (i32.sub (local.get $i) (i32.const 2048)))
              (call $print `hello\n`)
              (call $assert (i32.eq (local.get $i) (i32.shl (memory.size) (i32.const 16))))
              (loop
                (local.set $i (i32.sub (local.get $i) (i32.const 1)))
                (call $assert (i32.eq (i32.load8_u (local.get $i)) (i32.const 0xaa)))
                (br_if 0 (i32.gt_u (local.get $i) (i32.const 2048))))
              {NULL_FRAME}"
        );
        let memory = format!(r#"(memory (export "memory") {limits})"#);
        let report = run(command(&memory, &body)).await;
        assert_eq!((report.text(), report.log_lines()), ("null", vec!["hello"]));
    }
}
