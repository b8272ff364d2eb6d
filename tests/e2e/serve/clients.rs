//! The official clients, which check results against the tools' schemas, and a browser.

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

async fn exercise(program: &str) {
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
    for (mode, is_stateless) in [("legacy", false), ("auto", true)] {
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

fn check(seen: &Value, long: &str) {
    let tools = names(&seen["tools"]);
    assert_eq!(tools[..2], ["command__call", "files__list"]);
    assert_eq!(tools.len(), 16);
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
    exercise(r#"python3 "$0/client.py""#).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn typescript() {
    exercise(r#"node "$0/client.cjs""#).await;
}

/// Leaves a screenshot in `target/tmp/page.png`.
#[tokio::test(flavor = "multi_thread")]
async fn the_page_works_in_chromium_and_runs_nothing_of_a_guests() {
    let cli =
        configured("[packages]\nnotes = { source = %subako-rust }\nfiles = { source = 'files' }");
    let served = Served::start(&cli).await;
    served
        .put("/sessions/demo/volume/tmp/chart.png", png())
        .await;
    let mut browser = with_clients(&cli, r#"node "$0/page.cjs" "$@""#);
    browser.args([
        &served.url,
        TOKEN,
        concat!(env!("CARGO_TARGET_TMPDIR"), "/page.png"),
    ]);
    Run::of(browser, b"").ok();
}
