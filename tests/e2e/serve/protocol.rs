//! What MCP asks of a server, and what real clients need it to forgive.

use super::*;
use crate::support::cli::Run;

/// The scenarios of the conformance suite that are about something that the server offers.
const SCENARIOS: [&str; 15] = [
    "server-initialize",
    "server-session-lifecycle",
    "ping",
    "tools-list",
    "tools-call-simple-text",
    "tools-call-image",
    "tools-call-error",
    "server-sse-multiple-streams",
    "resources-list",
    "sep-2164-resource-not-found",
    "dns-rebinding-protection",
    "caching",
    "http-header-validation",
    "http-custom-header-server-validation",
    "server-stateless",
];

fn routed() -> Value {
    let header = |kind, name| json!({"type": kind, "x-mcp-header": name});
    json!({"name": "routed", "input": {"properties": {
        "region": header("string", "Region"),
        "shard": {"type": "object", "properties": {"n": header("integer", "Shard")}},
        "weight": header("number", "Weight"),
        "zone": header("string", "region"),
    }}})
}

#[tokio::test(flavor = "multi_thread")]
async fn the_conformance_suite() {
    let cli = scripted(
        "test",
        json!([
            {"name": "simple_text", "value": "This is a simple text response for testing."},
            {"name": "image_content", "value": null, "images": ["/volume/tmp/a.png"]},
            {"name": "error_handling", "error": "It failed."},
            routed(),
        ]),
    );
    let served = Served::with(&cli, &[]).await;
    served
        .put("/sessions/default/volume/tmp/a.png", png())
        .await;
    let mut suite = with_clients(&cli, r#""$CONFORMANCE_NODE" "$0/conformance.cjs" "$@""#);
    suite.arg(&served.url).args(SCENARIOS);
    let run = Run::of(suite, b"");
    let lines = |start| run.ok().lines().filter(move |line| line.starts_with(start));
    assert_eq!(lines("Passed: ").count(), SCENARIOS.len());
    // These checks need prompts, or tools that log or ask the client for something.
    let excuses = [
        "prompts/list",
        "test_missing_capability",
        "test_streaming_elicitation",
        "test_logging_tool",
    ];
    let (excused, errors): (Vec<_>, Vec<_>) =
        lines("    Error: ").partition(|line| excuses.iter().any(|it| line.contains(it)));
    assert_eq!((errors, excused.len()), (vec![], 5));
    let failed = |line: &str| line.split(' ').nth(2).unwrap().parse::<usize>().unwrap();
    assert_eq!(lines("Passed: ").map(failed).sum::<usize>(), excused.len());
}

#[tokio::test]
async fn a_header_must_agree_with_the_argument_that_it_repeats() {
    let cli = scripted("p", json!([routed()]));
    let served = Served::start(&cli).await;
    let listing = served.rpc("tools/list", json!({})).await.to_string();
    assert_eq!(listing.matches("x-mcp-header").count(), 2, "{listing}");
    let meta = json!({
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientCapabilities": {},
    });
    for (args, headers, status) in [
        (
            json!({"region": "eu", "weight": 1}),
            &[("region", "eu")][..],
            200,
        ),
        (
            json!({"region": "é"}),
            &[("region", "=?base64?w6k=?=")],
            200,
        ),
        (
            json!({"region": null, "shard": {"n": 6.0}}),
            &[("shard", "6")],
            200,
        ),
        (json!({"region": "eu"}), &[("region", "us")], 400),
        (
            json!({"region": "eu"}),
            &[("region", "eu"), ("region", "us")],
            400,
        ),
        (json!({"shard": {"n": 6}}), &[], 400),
        (json!({}), &[("region", "eu")], 400),
    ] {
        let params = json!({"name": "p__routed", "arguments": args, "_meta": meta});
        let post = served
            .post(request(1, "tools/call", params))
            .header("mcp-protocol-version", "2026-07-28")
            .header("mcp-method", "tools/call")
            .header("mcp-name", "p__routed");
        let post = headers.iter().fold(post, |post, (name, value)| {
            post.header(format!("mcp-param-{name}"), *value)
        });
        assert_eq!(post.send().await.unwrap().status(), status, "{args}");
        // An older revision has no such headers.
        said(&served.call("p__routed", args).await);
    }
}

#[tokio::test]
async fn a_client_that_can_take_json_gets_it_with_or_without_a_slash() {
    let cli = configured("");
    let served = Served::start(&cli).await;
    for (path, accept, status) in [
        ("/mcp/", "application/json", 200),
        ("/sessions/s/mcp/", "*/*", 200),
        ("/mcp", "", 200),
        ("/mcp", "text/html, Application/*; q=0.8", 200),
        ("/mcp", "text/html", 406),
        ("/mcp", "*/*, application/json;q=0", 406),
    ] {
        let post = served
            .request(&format!("POST {path}"))
            .header("accept", accept);
        let response = post.json(&initialize("2025-06-18")).send().await.unwrap();
        assert_eq!(response.status(), status, "{path} {accept}");
    }
}

#[tokio::test]
async fn every_line_that_is_no_message_is_answered() {
    let cli = configured("");
    let piped = Piped::start(&cli, "2025-06-18").await;
    let write = |line: &[u8]| {
        let mut stdin = piped.process.0.stdin.as_ref().unwrap();
        stdin.write_all(&[line, b"\r\n"].concat()).unwrap();
    };
    let deep = format!(
        r#"{{"jsonrpc":"2.0","id":9,"method":"a","params":{}{}}}"#,
        "[".repeat(200),
        "]".repeat(200)
    );
    for (line, id, code) in [
        (&b"hello"[..], json!(null), -32700),
        (b"\xff\xfe", json!(null), -32700),
        (
            br#"{"jsonrpc":"2.0","method":"ping","par"#,
            json!(null),
            -32700,
        ),
        (
            br#"{"jsonrpc":"2.0","id":7,"method":"ping","par"#,
            json!(7),
            -32700,
        ),
        (
            br#"{"jsonrpc":"2.0","id":1.5,"method":"ping"}"#,
            json!(null),
            -32600,
        ),
        (br#"{"jsonrpc":"2.0","method":1}"#, json!(null), -32600),
        (b"[]", json!(null), -32600),
        (deep.as_bytes(), json!(9), -32600),
    ] {
        write(b"");
        write(line);
        let answer = piped.out.take(json!({"jsonrpc": "2.0"})).await;
        assert_eq!(
            (answer.get("id"), &answer["error"]["code"]),
            (Some(&id), &json!(code))
        );
    }
    write(format!("\u{feff}{}", request(3, "ping", json!({}))).as_bytes());
    assert_eq!(piped.out.take(json!({"jsonrpc": "2.0"})).await["id"], 3);
}

/// A call that is plainly valid does not pass through rmcp. A `charset` is enough to make it.
#[tokio::test]
async fn a_plain_call_gets_the_answer_that_rmcp_would_give() {
    let cli = configured("packages.t.source = %reactor-wat");
    let served = Served::start(&cli).await;
    let stateless = json!({"io.modelcontextprotocol/protocolVersion": "2026-07-28", "io.modelcontextprotocol/clientCapabilities": {}});
    for version in ["2025-03-26", "2025-11-25", "2026-07-28", "1999-01-01"] {
        for meta in [json!({}), json!({"progressToken": 1}), stateless.clone()] {
            for (name, args) in [
                ("t__t.echo", json!({"a": "\"é"})),
                ("t__t.echo", json!([])),
                ("t__call", json!({})),
                ("none", Value::Null),
            ] {
                let mut answers = Vec::new();
                for kind in ["application/json", "application/json; charset=utf-8"] {
                    let message = request(
                        7,
                        "tools/call",
                        json!({"name": name, "arguments": args, "_meta": meta}),
                    );
                    let request = served
                        .request("POST /mcp")
                        .header("content-type", kind)
                        .header("mcp-protocol-version", version);
                    let request = request
                        .header("mcp-method", "tools/call")
                        .header("mcp-name", name);
                    let response = request.body(message.to_string()).send().await.unwrap();
                    let (status, text) = (response.status(), response.text().await.unwrap());
                    answers.push((
                        status,
                        serde_json::from_str::<Value>(&text).map_err(|_| text),
                    ));
                }
                assert_eq!(answers[0], answers[1], "{version} {meta} {name} {args}");
            }
        }
    }
}
