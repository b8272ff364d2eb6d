//! The official clients, which check results against the tools' schemas.

use base64::prelude::{BASE64_STANDARD, Engine};

use super::*;
use crate::support::cli::Run;

const CONFIG: &str = r#"
serve = { listing_wait_secs = 200 }
[packages]
reactor = { source = %reactor-rust }
command = { source = %command-rust }
notes = { source = %subako-rust }
sdk = { source = %fixture-sdk }
files = { source = "files" }
"#;

/// Each mode has whether it leads to the stateless revision.
const MODES: [(&str, bool); 2] = [("legacy", false), ("auto", true)];

async fn exercise(program: &str, modes: &[(&str, bool)]) {
    call_every_example(program).await;
    let (cli, long) = (configured(CONFIG), "x".repeat(100_000));
    let served = Served::start(&cli).await;
    let calls = json!([
        ["reactor__call", {"function": "t.echo", "args": {"a": 1}}],
        ["command__call", {"function": "t.echo", "args": "bare"}],
        ["notes__greet", {"name": "Zoë"}],
        ["notes__read", {"path": "/volume/tmp/none"}],
        ["notes__show", {"path": "/volume/tmp/a b.png"}],
        ["files__view_image", {"path": "/volume/tmp/a b.png"}],
        ["sdk__neighbours", {}],
        ["notes__greet", {"name": long}],
    ]);
    for (mode, is_stateless) in modes.iter().copied() {
        let stdio = ["serve", "--config", "witling.toml", "--session", mode];
        let http = json!({"url": format!("{}/sessions/{mode}/mcp", served.url), "token": TOKEN});
        for mut plan in [http, json!({"command": WITLING, "args": stdio})] {
            served
                .status(&format!("DELETE /sessions/{mode}/volume/tmp"))
                .await;
            served
                .put(&format!("/sessions/{mode}/volume/tmp/a%20b.png"), png())
                .await;
            (plan["mode"], plan["calls"]) = (mode.into(), calls.clone());
            let seen = Run::of(with_clients(&cli, program), plan.to_string().as_bytes()).json(0);
            assert_eq!(
                seen["version"] == "2026-07-28",
                is_stateless,
                "{}",
                seen["version"]
            );
            check(&seen, &long);
        }
    }
}

async fn call_every_example(program: &str) {
    let echoing = [
        "reactor-rust",
        "reactor-go",
        "reactor-zig",
        "reactor-assemblyscript",
        "reactor-wat",
        "command-rust",
        "command-go",
        "command-c",
    ];
    let echo = json!({"function": "t.echo", "args": {"a": 1}});
    let mut calls = Vec::from(echoing.map(|name| (name, "call", echo.clone())));
    calls.extend([
        ("native-rust", "t_echo", json!({"a": 1})),
        ("subako-rust", "greet", json!({"name": "Ada"})),
        ("subako-go", "greet", json!({"name": "Ada"})),
        (
            "realm-shop",
            "orders_quote",
            json!({"lines": [], "delivery": {"type": "pickup"}}),
        ),
        ("hello", "hello_greet", json!({"name": "Ada"})),
        ("fixture-plain", "setting", json!({"name": "a"})),
    ]);
    let package = |(name, ..): &(&str, _, _)| match *name {
        "hello" => format!(
            "hello.source = {:?}",
            repository().join("guests/realms/hello")
        ),
        _ => format!("{name}.source = %{name}"),
    };
    let packages = Vec::from_iter(calls.iter().map(package)).join("\n");
    let cli = configured(&format!(
        "serve.listing_wait_secs = 200\n[packages]\n{packages}"
    ));
    let served = Served::start(&cli).await;
    let calls = calls
        .iter()
        .map(|(name, tool, args)| json!([format!("{name}__{tool}"), args]));
    let calls = Vec::from_iter(calls);
    let plan = json!({"url": format!("{}/mcp", served.url), "token": TOKEN, "mode": "auto", "calls": calls});
    let seen = Run::of(with_clients(&cli, program), plan.to_string().as_bytes()).json(0);
    for (index, call) in calls.iter().enumerate() {
        assert!(
            names(&seen["tools"]).iter().any(|name| call[0] == *name),
            "{call}"
        );
        assert_ne!(said(&seen["results"][index]), "");
    }
}

fn check(seen: &Value, long: &str) {
    let tools = names(&seen["tools"]);
    assert_eq!(tools[..2], ["command__call", "files__list"]);
    assert_eq!(tools.len(), 17);
    let (results, image) = (&seen["results"], BASE64_STANDARD.encode(png()));
    assert_eq!(results[0]["structuredContent"], json!({"a": 1}));
    assert_eq!(said(&results[1]), "bare");
    assert_eq!(
        results[2]["structuredContent"],
        json!({"text": "Hello, Zoë!"})
    );
    failed(&results[3], "cannot read /volume/tmp/none");
    for result in [&results[4], &results[5]] {
        let last = result["content"].as_array().unwrap().last().unwrap();
        assert_eq!(
            *last,
            json!({"type": "image", "mimeType": "image/png", "data": image})
        );
    }
    assert_eq!(results[6]["structuredContent"], json!({"result": []}));

    let saved = results[7]["structuredContent"]["witling/saved"]
        .as_str()
        .unwrap();
    assert_contains(said(&results[7]), saved);
    assert_eq!(seen["files"][0]["blob"], image);
    assert_eq!(seen["files"][1]["uri"], format!("witling://{saved}"));
    assert_eq!(
        seen["files"][1]["text"],
        json!({"text": format!("Hello, {long}!")}).to_string()
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn python() {
    exercise(r#"python3 "$0/client.py""#, &MODES).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn typescript_1() {
    exercise(r#"node "$0/client.cjs" 1"#, &MODES[..1]).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn typescript_2() {
    exercise(r#"node "$0/client.cjs" 2"#, &MODES).await;
}
