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

pub(super) async fn relay(client: &Client, tool: &str, args: Value) -> Value {
    client
        .call(
            "wat__call",
            json!({"function": "t.relay", "args": {"tool": tool, "args": args}}),
        )
        .await
}

#[tokio::test]
async fn a_server_on_stdio_is_called_cancelled_and_restarted() {
    let cli = with_python("['py__*']");
    let served = Served::start(&cli).await;
    assert_eq!(served.tools().await, ["hasty__call", "wat__call"]);
    assert_eq!(
        said(&relay(&served, "add", json!({"a": 1, "b": 2})).await),
        r#"{"sum":3}"#
    );
    let seen = relay(&served.session("s"), "py__surroundings", json!({})).await;
    assert_eq!(
        seen["structuredContent"],
        json!({"session": "s", "given": "yes", "ours": null})
    );
    failed(&relay(&served, "fail", json!({})).await, "no such order");
    failed(&relay(&served, "add", json!([1])).await, "take an object");
    served
        .log
        .take(json!({"event": "upstream-failed", "upstream": "gone"}))
        .await;

    served
        .call(
            "hasty__call",
            json!({"function": "t.relay", "args": {"tool": "wait", "args": {}}}),
        )
        .await;
    until("the cancellation", async || {
        cli.path("cancelled").exists().then_some(())
    })
    .await;
    failed(
        &relay(&served, "die", json!({})).await,
        "py could not be reached",
    );
    assert_eq!(
        said(&relay(&served, "add", json!({"a": 2, "b": 2})).await),
        r#"{"sum":4}"#
    );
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
        &relay(
            &served.session("s"),
            "write",
            json!({"path": "/volume/data/a", "text": "kept"}),
        )
        .await,
    );
    assert_eq!(served.text("GET /sessions/s/volume/data/a").await, "kept");
    let locked = served
        .log
        .take(json!({"event": "upstream-failed", "upstream": "locked"}))
        .await;
    assert_eq!(locked["message"], "upstream locked: Auth required");
    assert!(!locked.to_string().contains("hunter2"), "{locked}");
}

/// Answers each request to a loopback port with what `answer` makes of its headers and message.
async fn mock(answer: fn(&http::HeaderMap, Value) -> (&'static str, String)) -> String {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap().to_string();
    let handler = move |headers: http::HeaderMap, body: String| async move {
        let (kind, body) = answer(&headers, serde_json::from_str(&body).unwrap());
        ([("content-type", kind)], body)
    };
    let routes = axum::Router::new().route("/mcp", axum::routing::post(handler));
    tokio::spawn(axum::serve(listener, routes).into_future());
    address
}

#[tokio::test]
async fn a_server_over_http_gets_the_urls_password_and_cannot_send_without_limit() {
    let address = mock(|headers, message| {
        let tool = message["params"]["name"].as_str().unwrap_or_default();
        let result = match (message["method"].as_str().unwrap(), tool) {
            ("initialize", _) => json!({
                "protocolVersion": "2025-06-18",
                "capabilities": {"tools": {}},
                "serverInfo": {"name": "mock", "version": "0"},
            }),
            ("tools/list", _) => {
                let tool = |name| json!({"name": name, "inputSchema": {"type": "object"}});
                json!({"tools": [tool("who"), tool("body"), tool("event")]})
            }
            (_, "who") => json!({"content": [{"type": "text", "text": headers["authorization"].to_str().unwrap()}]}),
            (_, "body" | "event") => json!({"content": [{"type": "text", "text": "x".repeat(17 << 20)}]}),
            _ => return ("text/plain", "thanks".into()),
        };
        let answer = json!({"jsonrpc": "2.0", "id": message["id"], "result": result});
        match tool {
            "event" => ("text/event-stream", format!("data: {answer}\n\n")),
            _ => ("Application/JSON; charset=utf-8", answer.to_string()),
        }
    })
    .await;
    let cli = configured(&format!(
        "packages.wat = {{ source = %reactor-wat , gateway = ['*'] }}
        upstreams.mock.url = 'http://me:p%40ss@{address}/mcp'"
    ));
    let served = Served::start(&cli).await;
    assert_eq!(
        said(&relay(&served, "who", json!({})).await),
        "Basic bWU6cEBzcw=="
    );
    for tool in ["body", "event"] {
        failed(
            &relay(&served, tool, json!({})).await,
            "mock could not be reached",
        );
        assert_eq!(
            said(&relay(&served, "who", json!({})).await),
            "Basic bWU6cEBzcw=="
        );
    }
}

#[tokio::test]
async fn the_official_python_server_works_over_http_with_a_session_and_events() {
    let port = std::net::TcpListener::bind("127.0.0.1:0")
        .unwrap()
        .local_addr()
        .unwrap()
        .port();
    let cli = configured(&format!(
        "packages.wat = {{ source = %reactor-wat , gateway = ['*'] }}
        upstreams.py.url = 'http://127.0.0.1:{port}/mcp'"
    ));
    let start = || {
        let script = format!(r#"python3 "$0/upstream.py" {port}"#);
        Process(with_clients(&cli, &script).spawn().unwrap())
    };
    let is_listening = async || {
        tokio::net::TcpStream::connect(("127.0.0.1", port))
            .await
            .ok()
    };
    let first = start();
    until("the Python server", is_listening).await;
    let served = Served::start(&cli).await;
    assert_eq!(
        said(&relay(&served, "add", json!({"a": 1, "b": 2})).await),
        r#"{"sum":3}"#
    );
    failed(&relay(&served, "fail", json!({})).await, "no such order");

    // The new process does not know our session.
    drop(first);
    let _second = start();
    until("the Python server", is_listening).await;
    assert_eq!(
        said(&relay(&served, "add", json!({"a": 2, "b": 2})).await),
        r#"{"sum":4}"#
    );
}

#[tokio::test]
async fn the_operator_reads_why_a_server_refused_the_handshake() {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap();
    let refuse = async |_: String| (StatusCode::BAD_REQUEST, "X-Tenant is missing");
    tokio::spawn(axum::serve(listener, axum::Router::new().fallback(refuse)).into_future());
    let cli = configured(&format!("upstreams.mock.url = 'http://{address}/mcp'"));
    let served = Served::start(&cli).await;
    let failure = served.log.take(json!({"event": "upstream-failed"})).await;
    assert_contains(failure["message"].as_str().unwrap(), "X-Tenant is missing");
}

#[tokio::test]
async fn arguments_and_results_keep_their_order_and_digits_on_the_way() {
    let elsewhere = configured("packages.echo.source = 'echo.wat'");
    elsewhere.write("echo.wat", include_str!("../../fixtures/echo.wat"));
    let far = Served::start(&elsewhere).await;
    let cli = configured(&format!(
        "packages.wat = {{ source = %reactor-wat , gateway = ['*'] }}
        upstreams.far = {{ url = '{}/mcp', headers.authorization = 'Bearer {TOKEN}' }}
        [upstreams.near]
        command = {WITLING:?}
        args = ['serve', {:?}]
        env = {{ WITLING_STATE_DIR = 'near', WITLING_CACHE_DIR = 'cache' }}",
        far.url,
        elsewhere.path("echo.wat"),
    ));
    let value = r#"{"z":123456789012345678901234567890,"a":1.10}"#;
    for upstream in ["far", "near"] {
        let args = format!(
            r#"{{"tool":"{upstream}__echo__call","args":{{"function":"f","args":{value}}}}}"#
        );
        let run = cli.run(&["call", "--config", "witling.toml", "wat", "t.relay", &args]);
        assert_eq!(run.ok(), value);
    }
}

#[tokio::test]
async fn a_text_beside_structured_content_is_kept_unless_it_repeats_that() {
    let cli = with_python("[]");
    let config = std::fs::read_to_string(cli.path("witling.toml")).unwrap();
    configure(
        &cli,
        &format!("packages.n = {{ source = %native-rust , gateway = ['py__*'] }}\n{config}"),
    );
    let result = Served::start(&cli)
        .await
        .call("n__t_relay", json!({"tool": "both"}))
        .await;
    let expected = json!({"rows": 2, "witling/notes": ["One row was left out."]});
    assert_eq!(result["structuredContent"], expected);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_redirect_is_followed_only_within_its_origin() {
    let port = std::net::TcpListener::bind("127.0.0.1:0")
        .unwrap()
        .local_addr()
        .unwrap()
        .port();
    let cli = Cli::new();
    let _python = Process(
        with_clients(&cli, &format!(r#"python3 "$0/upstream.py" {port}"#))
            .spawn()
            .unwrap(),
    );
    until("the upstream", async || {
        std::net::TcpStream::connect(("127.0.0.1", port)).ok()
    })
    .await;
    let add = |url: &str| {
        configure(
            &cli,
            &format!(
                "packages.wat = {{ source = %reactor-wat , gateway = ['*'] }}\nupstreams.py.url = {url:?}"
            ),
        );
        let args = r#"{"tool": "py__add", "args": {"a": 1, "b": 2}}"#;
        cli.run(&["call", "wat", "t.relay", args, "--config=witling.toml"])
    };
    // The official server answers this with a 307 to the same path without its slash.
    let url = format!("http://127.0.0.1:{port}/mcp/");
    assert_eq!(add(&url).json(0), json!({"sum": 3}));
    let other =
        crate::support::server::Server::start(crate::support::server::Protocol::Plain).await;
    add(&other.url(&format!("/go/307?{url}"))).failed(1, &format!("if you trust {url}"));
    add(&other.url("/hops/9")).failed(1, "redirects more than 5 times");
}
