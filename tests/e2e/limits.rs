//! The limits on a call's memory, payloads, logs and handles.

use witling::CrashKind::{Exit, Memory, Output, Trap};
use witling::Level;

use crate::support::wat::{NULL, reactor, repeat};
use crate::support::*;

/// Grows memory `index` by this many MiB, or traps.
fn grow(index: usize, mib: usize) -> String {
    let pages = mib * 16;
    format!("(call $assert (i32.ne (memory.grow {index} (i32.const {pages})) (i32.const -1)))")
}

#[tokio::test]
async fn a_guest_can_have_512_mib_and_no_more() {
    assert_eq!(
        run(reactor("", &(grow(0, 508) + NULL))).await.text(),
        "null"
    );
    let report = run(reactor("", &(grow(0, 509) + NULL))).await;
    report.crashed(Memory, "limit of 512 MiB");
    let report = run(reactor(r#"(memory (export "memory") 8193)"#, NULL)).await;
    report.crashed(Memory, "limit of 512 MiB");
}

#[tokio::test]
async fn the_limit_is_on_the_sum_of_memories_and_tables() {
    let memories = r#"(memory (export "memory") 64) (memory 0)"#;
    let both = |second| grow(0, 300) + &grow(1, second) + NULL;
    assert_eq!(run(reactor(memories, &both(200))).await.text(), "null");
    run(reactor(memories, &both(230)))
        .await
        .crashed(Memory, "512 MiB");

    let tables = "(table 1000000 funcref)".repeat(4);
    let report = run(reactor(&tables, &(grow(0, 500) + NULL))).await;
    report.crashed(Memory, "512 MiB");
}

#[tokio::test]
async fn a_guest_that_copes_with_a_refusal_answers() {
    let body = format!("(drop (memory.grow (i32.const 9000))) {NULL}");
    assert_eq!(run(reactor("", &body)).await.text(), "null");
}

#[tokio::test]
async fn a_modules_own_maximum_is_not_the_hosts_limit() {
    let memory = r#"(memory (export "memory") 64 64)"#;
    let report = run(reactor(memory, &(grow(0, 1) + NULL))).await;
    report.crashed(Trap, "unreachable");
}

#[tokio::test]
async fn go_running_out_of_memory_is_a_memory_crash() {
    let report = guest("fixture-go-command")
        .await
        .call("t.hoard", "600")
        .await;
    report.crashed(Memory, "512 MiB");
}

#[tokio::test]
async fn nested_calls_draw_on_one_budget() {
    let inner = load(reactor("", &(grow(0, 300) + NULL))).await;
    let nested = async |held| {
        let call = r#"(call $call `{"tool":"a"}`)"#;
        let outer = load(reactor(
            "",
            &format!("{} (drop {call}) {call}", grow(0, held)),
        ))
        .await;
        let inner = inner.clone();
        let gateway = move |_| inner.call("t.run", "{}").into_future();
        outer
            .call("t.run", "{}")
            .grant(any_tool())
            .gateway(gateway)
            .await
    };
    assert_eq!(nested(100).await.text(), "null");
    assert_contains(nested(300).await.error(), "512 MiB");
}

#[tokio::test]
async fn a_table_may_have_30_000_entries_and_up_to_a_million() {
    let items = "(table 30000 funcref) (elem (i32.const 29999) func $last) (func $last)";
    let body = format!("(call_indirect (i32.const 29999)) {NULL}");
    assert_eq!(run(reactor(items, &body)).await.text(), "null");

    let body = "(drop (table.grow (ref.null func) (i32.const 970001))) unreachable";
    run(reactor(items, body))
        .await
        .crashed(Memory, "1000000 elements");
    let error = load_error(reactor("(table 1000001 funcref)", NULL)).await;
    assert_contains(&error, "1000000");
}

#[tokio::test]
async fn arguments_must_be_json_of_at_most_one_mebibyte() {
    let package = load(reactor("", NULL)).await;
    assert_eq!(package.call("t.run", json_of_len(MIB)).await.text(), "null");
    package
        .call("t.run", json_of_len(MIB + 1))
        .await
        .refused("1 MiB");
    package.call("t.run", "{a}").await.refused("not JSON");
    package
        .call("t".repeat(1025), "{}")
        .await
        .refused("1024 bytes");
}

#[tokio::test]
async fn a_component_may_send_one_mebibyte() {
    let package = guest("fixture-native").await;
    let send = |tool, len: usize| {
        package
            .call(tool, len.to_string())
            .grant(any_tool())
            .gateway(echo)
    };
    assert_eq!(send("answer", MIB).await.text().len(), MIB);
    assert_eq!(send("request", MIB).await.text().len(), MIB);
    for tool in ["answer", "error", "request", "content"] {
        send(tool, MIB + 1).await.crashed(Output, "limit");
    }
    send("answer", 300 * MIB).await.crashed(Output, "limit");
}

#[tokio::test]
async fn logs_stop_at_64_kib_with_one_line_that_says_so() {
    let kib = "(call $pad `x` (i32.const 1024))";
    for write in [
        format!("(call $log (i32.const 0) {kib})"),
        format!(r"(call $print {kib}) (call $print `\n`)"),
        format!(r"(call $eprint {kib}) (call $eprint `\n`)"),
    ] {
        let full = run(reactor("", &(repeat(64, &write) + NULL))).await;
        assert_eq!((full.logs.len(), full.logs_truncated), (64, false));

        let report = run(reactor("", &(repeat(3000, &write) + NULL))).await;
        assert_eq!((report.text(), report.logs.len()), ("null", 65));
        assert_eq!(
            (report.logs[64].level, report.logs_truncated),
            (Level::Warn, true)
        );
        assert_contains(&report.logs[64].message, "limit of 64 KiB");
    }
    let empty = repeat(100_000, "(call $log (i32.const 0) ``)");
    assert!(run(reactor("", &(empty + NULL))).await.logs_truncated);
}

#[tokio::test]
async fn a_crash_has_the_last_4_kib_of_stderr() {
    let body = repeat(40_000, "(call $eprint `é-`)")
        + "(call $eprint `end`) (call $exit (i32.const 1)) unreachable";
    let report = run(reactor("", &body)).await;
    let stderr = &report.crashed(Exit, "code 1").stderr;
    assert!((4094..=4096).contains(&stderr.len()) && stderr.ends_with("é-end"));
    assert!(!stderr.contains('\u{fffd}'));
}

#[tokio::test]
async fn a_guest_may_hold_about_a_thousand_handles() {
    let package = guest("fixture-native").await;
    assert_eq!(package.call("handles", "500").await.text(), "500");
    let report = package.call("handles", "100000").await;
    report.crashed(Trap, "limit of 1024 handles");
}
