//! Memory and payload limits that an operator has changed, for every kind of guest.

use serde_json::json;
use witling::CrashKind::{Memory, Output};
use witling::{Abi, Grant, Limits, Package, Router, Source};

use crate::realms::Realm;
use crate::support::cli::Cli;
use crate::support::wat::{NULL, NULL_FRAME, command, reactor};
use crate::support::*;

fn payload(mib: u64) -> Grant {
    any_tool().payload(mib << 20)
}

fn memory(mib: u64) -> Grant {
    any_tool().memory(mib << 20)
}

fn grow(mib: usize) -> String {
    format!(
        "(call $assert (i32.ne (memory.grow (i32.const {})) (i32.const -1)))",
        mib * 16
    )
}

/// A component that knows nothing of witling, whose function `echo` gives its `text` back.
const REFLECTED: &str = r#"(component
  (core module $m (memory (export "m") 100)
    (func (export "realloc") (param i32 i32 i32 i32) (result i32) (i32.const 8))
    (func (export "f") (param i32 i32) (result i32)
      (i32.store (i32.const 0) (local.get 0)) (i32.store (i32.const 4) (local.get 1)) (i32.const 0)))
  (core instance $i (instantiate $m))
  (func (export "echo") (param "text" string) (result string)
    (canon lift (core func $i "f") (memory (core memory $i "m")) (realloc (core func $i "realloc")))))"#;

#[tokio::test]
async fn every_kind_of_guest_echoes_as_much_as_it_is_granted() {
    let script = Realm::new(&[(
        "wasm/handlers.js",
        "defineHandler('t.echo', (text) => text);",
    )]);
    let packages = [
        guest("reactor-rust").await,
        load(Source::path(guest_path("reactor-go")).preinit(true)).await,
        guest("command-rust").await,
        guest("command-go").await,
        guest("native-rust").await,
        load(script.path()).await,
    ];
    let text = json_of_len(3 * MIB);
    let large = format!(r#"{{"text":{text}}}"#);
    for package in packages {
        let echo = |grant| package.call("t.echo", &large).grant(grant);
        assert!(echo(payload(4)).await.text() == large, "{package:?}");
        echo(payload(2)).await.refused("limit of 2 MiB");
        echo(Grant::new()).await.refused("limit of 1 MiB");
    }

    let package = load(Source::bytes("reflected", REFLECTED)).await;
    let echo = |grant| package.call("echo", &large).grant(grant);
    assert!(echo(payload(4)).await.text() == text);
    echo(Grant::new()).await.refused("limit of 1 MiB");
}

/// Guests that answer with 1.5 MiB, each through its own bridge.
async fn talkative() -> [Package; 4] {
    let padded = |text: &str| format!("(call $pad `{text}` (i32.const {}))", 3 * MIB / 2);
    let print = |text: &str| format!(r"(call $print {}) (call $print `\n`)", padded(text));
    [
        load(reactor(
            "",
            &format!("(call $pack {})", padded(r#"{"result":null}"#)),
        ))
        .await,
        load(command("", &print(r#"\0embabel:result\0{"result":null}"#))).await,
        load(command("", &print(r#"{"jsonrpc":"2.0","id":1,"result":{}}"#)).abi(Abi::Subako)).await,
        load(command("", &print("text")).abi(Abi::Cli)).await,
    ]
}

#[tokio::test]
async fn every_bridge_applies_the_granted_limit_and_names_it() {
    for package in talkative().await {
        let run = |grant| package.call("run", "{}").grant(grant);
        assert!(!run(payload(2)).await.text().is_empty());
        run(Grant::new()).await.crashed(Output, "limit of 1 MiB");
        run(Grant::new().payload(1280 << 10))
            .await
            .crashed(Output, "limit of 1280 KiB");
        run(Grant::new().payload(1 << 10))
            .await
            .crashed(Output, "limit of 1 KiB");
    }
}

#[tokio::test]
async fn the_largest_payload_passes_through_a_bridge_and_the_gateway() {
    let largest = Limits::MAX_PAYLOAD;
    let large = json_of_len(largest as usize - 100);
    let request = format!(r#"{{"tool":"a","args":{large}}}"#);
    for name in ["reactor-rust", "command-rust"] {
        let call = guest(name).await.call("t.relay", &request).gateway(echo);
        assert!(call.grant(memory(1024).payload(largest)).await.text() == large);
    }
}

#[tokio::test]
async fn a_callee_has_its_own_payload_limit_and_a_reply_has_the_callers() {
    let package = guest("reactor-rust").await;
    let relay = async |callee: Grant| {
        let mut router = Router::new();
        router.add(package.clone(), callee).await.unwrap();
        let request = format!(r#"{{"tool":"t_echo","args":{}}}"#, json_of_len(2 * MIB));
        package
            .call("t.relay", request)
            .grant(payload(4))
            .gateway(router)
            .await
    };
    assert_eq!(relay(payload(4)).await.text().len(), 2 * MIB);
    assert_contains(
        relay(Grant::new()).await.error(),
        "arguments are larger than the limit of 1 MiB",
    );

    let large = async |_| witling::Json::new(json_of_len(2 * MIB));
    let ask = |grant| {
        package
            .call("t.relay", r#"{"tool":"a"}"#)
            .grant(grant)
            .gateway(large)
    };
    assert_eq!(ask(payload(4)).await.text().len(), 2 * MIB);
    assert_contains(
        ask(any_tool()).await.error(),
        "reply is larger than the limit of 1 MiB",
    );
}

#[tokio::test]
async fn an_adapted_component_has_the_limit_that_it_was_adapted_with() {
    let source = Source::path(guest_path("reactor-zig"));
    let large = json_of_len(2 * MIB);
    let echo = async |source: Source| {
        let package = load(Source::bytes(
            "adapted",
            host().adapt(source).await.unwrap(),
        ))
        .await;
        package.call("t.echo", &large).grant(payload(4)).await
    };
    echo(source.clone()).await.refused("limit of 1 MiB");
    assert!(echo(source.limits(payload(4).limits())).await.text() == large);
}

#[tokio::test]
async fn memory_can_be_raised_to_4096_mib_or_lowered() {
    let package = load(reactor("", &(grow(4092) + NULL))).await;
    let run = |grant| package.call("t.run", "{}").grant(grant);
    assert_eq!(run(memory(4096)).await.text(), "null");
    run(memory(4095)).await.crashed(Memory, "limit of 4095 MiB");
    run(memory(2)).await.crashed(Memory, "limit of 2 MiB");
    run(memory(4097))
        .await
        .refused("the grant's memory is larger than the limit of 4096 MiB");
    run(payload(65))
        .await
        .refused("the grant's payload is larger than the limit of 64 MiB");
}

#[tokio::test]
async fn a_command_can_pass_buffers_from_beyond_two_gib() {
    let high = "(i32.const 0xb000_0000)";
    let body = format!(
        "{} (memory.copy {high} `from afar`) (call $eprint {high} (i32.const 9)) {NULL_FRAME}",
        grow(3000)
    );
    let report = load(command("", &body))
        .await
        .call("t.run", "{}")
        .grant(memory(4096))
        .await;
    assert_eq!(
        (report.text(), report.log_lines()),
        ("null", vec!["from afar"])
    );
}

#[tokio::test]
async fn real_runtimes_use_the_memory_that_they_are_granted() {
    let go = guest("fixture-go-command").await;
    assert_eq!(
        go.call("t.hoard", "600").grant(memory(1024)).await.text(),
        "600"
    );

    let source = "export const hold = ({ mib }) => new Uint8Array(mib << 20).length >> 20;";
    let script = load(Realm::new(&[("wasm/handlers.js", source)]).path()).await;
    let hold = || script.call("my_realm.hold", r#"{"mib": 600}"#);
    assert_eq!(hold().grant(memory(1024)).await.text(), "600");
    hold().await.crashed(Memory, "limit of 512 MiB");
}

#[tokio::test]
async fn nested_calls_share_the_largest_of_their_limits() {
    let nested = async |outer_mib, outer_limit, inner_mib, inner_limit| {
        let mut router = Router::new();
        router
            .add(
                load(reactor("", &(grow(inner_mib) + NULL))).await,
                memory(inner_limit),
            )
            .await
            .unwrap();
        let outer = load(reactor(
            "",
            &(grow(outer_mib) + r#"(call $call `{"tool":"a"}`)"#),
        ))
        .await;
        outer
            .call("t.run", "{}")
            .grant(memory(outer_limit))
            .gateway(router)
            .await
    };
    assert_eq!(nested(10, 64, 900, 1024).await.text(), "null");
    assert_eq!(nested(900, 1024, 10, 64).await.text(), "null");
    assert_contains(nested(900, 1024, 100, 64).await.error(), "limit of 64 MiB");
    assert_contains(
        nested(200, 512, 900, 1024).await.error(),
        "limit of 1024 MiB",
    );
}

#[test]
fn flags_and_keys_raise_the_limits_of_a_call_and_of_loading() {
    let cli = Cli::new();
    let large = json_of_len(20 * MIB);
    cli.write("large.json", &large);
    let echo = ["call", "%reactor-rust", "t.echo", "@large.json"];
    cli.run(&echo).failed(2, "--payload-kib");
    assert!(
        cli.run(&[&echo[..], &["--payload-kib", "32768"]].concat())
            .ok()
            == large
    );
    for wrong in ["65537", "0", "-1", "1G"] {
        cli.run(&[&echo[..], &["--payload-kib", wrong]].concat())
            .failed(2, "it must be a whole number from 1 to 65536");
    }
    cli.run(&["adapt", "%reactor-wat", "-o", "adapted.wasm"])
        .ok();
    cli.run(&[
        "adapt",
        "adapted.wasm",
        "-o",
        "again.wasm",
        "--payload-kib",
        "8192",
    ])
    .failed(2, "--payload-kib cannot change a component");

    // The top level runs while the realm loads.
    cli.write("r/realm.yml", "name: r");
    let source = "const all = new Uint8Array(600 << 20); export const size = () => all.length;";
    cli.write("r/wasm/handlers.js", source);
    cli.write(
        "witling.toml",
        "packages.r = { source = 'r', memory_mib = 1024 }",
    );
    cli.run(&["check", "r", "--memory-mib", "550"])
        .failed(2, "limit of 550 MiB");
    let size = json!(600 << 20).to_string();
    assert_eq!(
        cli.run(&["call", "./r", "r.size", "--memory-mib", "1024"])
            .ok(),
        size
    );
    assert_eq!(
        cli.run(&["call", "r", "r.size", "--config", "witling.toml"])
            .ok(),
        size
    );
    // That build is in the cache now, which must not change the verdict.
    cli.run(&["check", "./r"]).failed(2, "limit of 512 MiB");

    cli.write(
        "witling.toml",
        "[packages.r]\nsource = 'r'\nmemory_mib = 4097",
    );
    cli.run(&["check", "r", "--config", "witling.toml"])
        .failed(2, "witling.toml:3: this is from 1 to 4096");
}
