//! What `witling new` makes, built with its own script and real toolchains.

use std::path::Path;

use serde_json::json;

use crate::support::cli::{Cli, Run};
use crate::support::server::{Protocol, Server};
use crate::support::{assert_contains, repository, set_up_python};

/// Creates the project `demo`, runs `script` in it, and tries its first tool.
fn create(lang: &str, script: &str) -> Cli {
    let cli = Cli::new();
    cli.run(&["new", "demo", "--lang", lang]).ok();
    let cli = build(cli, script);
    assert_contains(cli.run(&["test", "demo"]).ok(), "passed, 0 failed");
    cli
}

fn build(cli: Cli, script: &str) -> Cli {
    let toolchains = repository().join("tests/toolchains.sh");
    let mut build = cli.command(
        "bash",
        &["-ec", &format!(". {toolchains:?}; cd demo; {script}")],
    );
    build.env(
        "CARGO_TARGET_DIR",
        Path::new(env!("CARGO_TARGET_TMPDIR")).join("template"),
    );
    let built = Run::of(build, b"");
    assert!(
        !(built.ok().to_owned() + &built.stderr).contains("UNRESOLVED"),
        "{built:?}"
    );

    cli.run(&["pack", "demo", "-o", "demo.tar.gz"]).ok();
    let tools = cli.run(&["tools", "demo.tar.gz", "--json"]).json(0);
    assert_eq!(tools[0]["description"], "Greets someone.");
    assert_eq!(tools[0]["inputSchema"]["required"], json!(["name"]));
    let greet = |args| cli.run(&["call", "demo", "greet", args]);
    assert_eq!(
        greet(r#"{"name": "Zoë"}"#).json(0),
        json!({"text": "Hello, Zoë!"})
    );
    greet(r#"{"name": ""}"#).failed(1, "error: the name is empty");
    let mistyped = greet(r#"{"name": 1}"#);
    assert!(matches!(mistyped.code, Some(1 | 2)), "{mistyped:?}");
    assert_contains(&mistyped.stderr.to_lowercase(), "name");
    cli
}

async fn reaches_the_gateway_and_the_network(cli: Cli) {
    let convert = [
        "call",
        "demo",
        "convert",
        r#"{"amount": 5, "currency": "USD"}"#,
    ];
    assert_eq!(
        cli.run(&[&convert[..], &["--reply=rates_get=0.5"]].concat())
            .ok(),
        "2.5"
    );
    cli.run(&convert).failed(1, "no tool named rates_get");
    cli.run(&["call", "demo", "convert"]).failed(2, "amount");

    let server = Server::start(Protocol::Plain).await;
    let download = [
        "call",
        "demo",
        "download",
        &json!({"url": server.url("/hops/2")}).to_string(),
    ];
    let granted = cli.run(&[&download[..], &["--allow-host", &server.origin]].concat());
    assert_eq!(granted.json(0), json!({"text": "ok"}));
    cli.run(&download)
        .failed(1, "not among this package's allowed hosts");
}

#[tokio::test(flavor = "multi_thread")]
async fn rust() {
    let cli = create(
        "rust",
        "use_rust_target wasm32-wasip2; ./build; cargo test | grep 'rate ... ok'",
    );
    reaches_the_gateway_and_the_network(cli).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn python() {
    set_up_python().await;
    let checks =
        "use_python_checkers; python3 -m pytest -q; python3 -m mypy --strict --cache-dir ../mypy .";
    reaches_the_gateway_and_the_network(create(
        "python",
        &format!("./build; test -s module.wasm; {checks}"),
    ))
    .await;
}

#[tokio::test(flavor = "multi_thread")]
async fn typescript_and_javascript() {
    for lang in ["typescript", "js"] {
        let cli = create(lang, "./build; ./build; use_typescript; tsc --strict");
        let args = r#"{"amount": 5, "currency": "USD"}"#;
        let built = cli.run(&[
            "call",
            "demo/module.wasm",
            "convert",
            args,
            "--reply=rates_get=0.5",
        ]);
        assert_eq!(built.ok(), "2.5");
        reaches_the_gateway_and_the_network(cli).await;
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn the_examples_for_jco_and_componentize_py() {
    for name in ["js", "python"] {
        let cli = Cli::new();
        let example = repository().join("guests/native").join(name);
        Run::of(
            cli.command("cp", &["-RL", example.to_str().unwrap(), "demo"]),
            b"",
        )
        .ok();
        reaches_the_gateway_and_the_network(build(cli, "./build")).await;
    }
}

#[test]
fn go() {
    create("go", "use_go; ./build");
}

#[test]
fn realm() {
    let cli = Cli::new();
    cli.run(&["new", "my-demo", "--lang", "realm"]).ok();
    let call = |tool, args| cli.run(&["call", "my-demo", tool, args, "--reply=rates_get=0.5"]);
    assert_eq!(
        call("my_demo.greet", r#"{"name": "Zoë"}"#).json(0),
        json!({"text": "Hello, Zoë!"})
    );
    assert_eq!(
        call("my_demo.convert", r#"{"amount": 5, "currency": "USD"}"#).ok(),
        "2.5"
    );
    call("my_demo.greet", "{}").failed(2, r#""name" is a required property"#);
    let greet = "greet: func(input: greet-input) -> result<greeting, failure>";
    assert_contains(cli.run(&["wit", "my-demo"]).ok(), greet);
}

#[test]
fn nothing_is_overwritten() {
    let cli = Cli::new();
    cli.write("demo/build", "mine");
    cli.run(&["new", "demo"]).failed(2, "demo is not empty");
    cli.run(&["new", "a\"b"]).failed(2, "cannot name a package");
}
