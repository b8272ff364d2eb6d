//! Other MCP servers behind the gateway.

use super::*;

fn with_python(grant: &str) -> Cli {
    let script = r#". "$0/../toolchains.sh"; use_clients; exec python3 "$0/upstream.py""#;
    let clients = repository().join("tests/clients");
    let toolchains = std::env::var("WITLING_TOOLCHAINS");
    configured(&format!(
        "packages.wat = {{ source = %reactor-wat , timeout_secs = 20, gateway = {grant} }}
        packages.hasty = {{ source = %reactor-wat , timeout_secs = 1, gateway = ['*'] }}
        serve.listing_wait_secs = 100
        upstreams.gone.command = './none'
        [upstreams.py]
        command = 'bash'
        args = ['-ec', '{script}', {clients:?}]
        env = {{ GIVEN = 'yes', WITLING_TOOLCHAINS = {:?} }}",
        toolchains.unwrap_or_default(),
    ))
}

async fn relay(client: &Client, tool: &str, args: Value) -> Value {
    client
        .call("wat__call", json!({"function": "t.relay", "args": {"tool": tool, "args": args}}))
        .await
}

#[tokio::test]
async fn a_server_on_stdio_is_called_cancelled_and_restarted() {
    let cli = with_python("['py__*']");
    let served = Served::start(&cli).await;
    assert_eq!(served.tools().await, ["hasty__call", "wat__call"]);
    assert_eq!(said(&relay(&served, "add", json!({"a": 1, "b": 2})).await), r#"{"sum":3}"#);
    let seen = relay(&served.session("s"), "py__surroundings", json!({})).await;
    assert_eq!(seen["structuredContent"], json!({"session": "s", "given": "yes", "ours": null}));
    failed(&relay(&served, "fail", json!({})).await, "no such order");
    failed(&relay(&served, "add", json!([1])).await, "take an object");
    served.log.take(json!({"event": "upstream-failed", "upstream": "gone"})).await;

    served
        .call("hasty__call", json!({"function": "t.relay", "args": {"tool": "wait", "args": {}}}))
        .await;
    until("the cancellation", async || cli.path("cancelled").exists().then_some(())).await;
    failed(&relay(&served, "die", json!({})).await, "py could not be reached");
    assert_eq!(said(&relay(&served, "add", json!({"a": 2, "b": 2})).await), r#"{"sum":4}"#);
}

#[test]
fn call_reaches_them_under_the_same_grant() {
    let cli = with_python("['py__add']");
    let relay = |tool| {
        let args = json!({"tool": tool, "args": {"a": 1, "b": 2}}).to_string();
        cli.run(&["call", "--config", "witling.toml", "wat", "t.relay", &args])
    };
    assert_eq!(relay("add").ok(), r#"{"sum":3}"#);
    for spelling in ["fail", "py__fail"] {
        relay(spelling).failed(1, "not in this package's gateway grant");
    }
}

#[tokio::test]
async fn a_server_over_http_gets_its_credential_and_a_callee_its_own_grant() {
    let elsewhere = configured("packages.notes.source = %subako-rust");
    let far = Served::start(&elsewhere).await;
    let cli = configured(&format!(
        "packages.wat = {{ source = %reactor-wat , gateway = ['far__notes__greet', 'files__write'] }}
        packages.files = {{ source = 'files', data = true, serve = false }}
        upstreams.far = {{ url = '{0}/mcp', headers.authorization = 'Bearer {TOKEN}' }}
        upstreams.locked.url = '{0}/mcp?key=hunter2'",
        far.url
    ));
    let served = Served::start(&cli).await;
    assert_eq!(
        said(&relay(&served, "notes__greet", json!({"name": "Zoë"})).await),
        r#"{"text":"Hello, Zoë!"}"#
    );
    failed(
        &relay(&served, "far__notes__save", json!({})).await,
        "not in this package's gateway grant",
    );
    said(
        &relay(&served.session("s"), "write", json!({"path": "/volume/data/a", "text": "kept"}))
            .await,
    );
    assert_eq!(served.text("GET /sessions/s/volume/data/a").await, "kept");
    let locked = served.log.take(json!({"event": "upstream-failed", "upstream": "locked"})).await;
    assert_eq!(locked["message"], "upstream locked: Auth required");
    assert!(!locked.to_string().contains("hunter2"), "{locked}");
}
