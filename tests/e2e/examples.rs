//! Every example in `guests/`, as its own compiler built it.

use serde_json::json;
use witling::{Abi, CrashKind, GatewayRequest, Json, Level, Outcome};

use crate::support::*;

async fn behaves(name: &str, abi: Abi, (kind, trace): (CrashKind, &str)) {
    let package = guest(name).await;
    assert_eq!(package.abi(), abi);

    let args = r#"{"a":[1,null],"text":"é\n😀"}"#;
    assert_eq!(package.call("t.echo", args).await.text(), args);
    let large = json_of_len(512 << 10);
    assert!(package.call("t.echo", &large).await.text() == large);

    let logged = package.call("t.log", r#""é""#).await;
    assert_eq!(
        (logged.text(), logged.log_lines()),
        ("null", vec![r#""é""#])
    );
    assert_eq!(logged.logs[0].level, Level::Info);

    let relay = || {
        let call = package.call("t.relay", r#"{"tool":"rates.get","args":[1]}"#);
        call.grant(any_tool())
    };
    let gateway = async |request: GatewayRequest| json!([request.tool(), request.args()]);
    let relayed = relay().gateway(gateway).await;
    assert_eq!(relayed.value(), json!(["rates_get", [1]]));
    assert_eq!(relayed.gateway_calls, 1);
    let failing = async |_| Err::<Json, _>("no \"rates\"");
    assert_eq!(relay().gateway(failing).await.error(), "no \"rates\"");

    assert_eq!(
        package.call("t.fail", "{}").await.error(),
        "failed on purpose"
    );
    let unknown = package.call("t.other", "{}").await.outcome;
    assert!(matches!(unknown, Outcome::Error(_) | Outcome::Refused(_)));

    let trapped = package.call("t.trap", "{}").await;
    let crash = trapped.crashed(kind, "");
    assert_contains(&format!("{}{}", crash.message, crash.stderr), trace);
}

macro_rules! examples {
    ($($test:ident: $abi:ident, $kind:ident, $trace:literal;)*) => {$(
        #[tokio::test]
        async fn $test() {
            let name = stringify!($test).replace('_', "-");
            behaves(&name, Abi::$abi, (CrashKind::$kind, $trace)).await;
        }
    )*};
}

examples! {
    reactor_wat: Reactor, Trap, "at trap_on_purpose\n    at dispatch";
    reactor_rust: Reactor, Trap, "at embabel_dispatch";
    reactor_go: Reactor, Trap, "trapped on purpose";
    reactor_zig: Reactor, Trap, "unreachable";
    reactor_assemblyscript: Reactor, Trap, "aborted: trapped on purpose (";
    command_rust: Command, Trap, "trapped on purpose";
    command_go: Command, Exit, "panic: trapped on purpose";
    command_c: Command, Trap, "unreachable";
    native_rust: Native, Trap, "trapped on purpose";
}

#[tokio::test]
async fn an_empty_go_program_runs_to_its_end() {
    let report = guest("fixture-go-empty").await.call("t.run", "{}").await;
    report.crashed(CrashKind::Protocol, "exited without writing a result frame");
}

#[tokio::test]
async fn go_keeps_the_heap_that_it_filled() {
    let report = guest("fixture-go-command").await.call("t.fill", "50").await;
    let data: Vec<u8> = (0..50 * MIB).map(|i| (i % 251) as u8).collect();
    assert_eq!(report.value(), crc32fast::hash(&data));
    assert_eq!(report.log_lines(), ["filled"]);
}

#[tokio::test]
async fn go_can_collect_garbage_while_it_is_given_a_reply() {
    let reply = |n: &str| format!("[{n},{}]", json_of_len(256 << 10));
    let call = guest("fixture-go-reactor").await.call("t.run", "300");
    let gateway = move |sent: GatewayRequest| async move { Json::new(reply(sent.args().as_str())) };
    let value = call.grant(any_tool()).gateway(gateway).await.value();

    let mut sum = crc32fast::Hasher::new();
    for n in 0..300 {
        sum.update(format!(r#"{{"result":{}}}"#, reply(&n.to_string())).as_bytes());
    }
    assert_eq!(value["crc"], sum.finalize());
    assert!(value["collections"].as_u64().unwrap() > 0);
}

#[tokio::test]
async fn a_go_result_stands_only_if_it_then_exits_with_0() {
    let package = guest("fixture-go-command").await;
    assert_eq!(package.call("t.exit", "0").await.value(), "done");
    for code in ["3", "256"] {
        let report = package.call("t.exit", code).await;
        let crash = report.crashed(CrashKind::Exit, &format!("exited with code {code}"));
        assert_eq!(crash.stderr, format!("leaving with {code}\n"));
    }
}
