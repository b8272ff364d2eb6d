//! What the operator is told of a call.

use super::*;
use crate::support::server::{Protocol, Server};

const TRACE: &str = "4bf92f3577b34da6a3ce929d0e0e4736";
const CLIENT: &str = "00f067aa0ba902b7";

#[tokio::test(flavor = "multi_thread")]
async fn a_collector_gets_one_trace_from_the_client_to_the_request() {
    let (api, sink) = (
        Server::start(Protocol::Plain).await,
        Server::start(Protocol::Plain).await,
    );
    let origin = &api.origin;
    let cli = configured(&format!("[packages]
        code = {{ source = 'code', gateway = ['api__*'] }}
        api = {{ source = 'a.js', allow_hosts = ['{origin}'], credentials = [{{ origin = '{origin}', headers.x-key = 'private' }}] }}"));
    cli.write("a.js", FETCHER);
    let (port, unused) = (free_port(), free_port());
    let collector = format!(
        r#""$ROTEL" start --pid-file pid --log-file log --otlp-http-endpoint 127.0.0.1:{port} --otlp-grpc-endpoint 127.0.0.1:{unused} \
        --exporter blackhole --debug-log traces --debug-log-verbosity detailed >spans"#
    );
    let _collector = Process(
        with_clients(&cli, &collector)
            .env("RUST_LOG", "info")
            .spawn()
            .unwrap(),
    );
    until("the collector", async || {
        std::net::TcpStream::connect(("127.0.0.1", port)).ok()
    })
    .await;

    for (endpoint, protocol) in [
        (format!("http://127.0.0.1:{port}"), ""),
        (sink.origin.clone(), "http/json"),
    ] {
        let mut command = serving(&cli, &["--http", "0"]);
        command
            .env("OTEL_EXPORTER_OTLP_ENDPOINT", endpoint)
            .env("OTEL_EXPORTER_OTLP_PROTOCOL", protocol)
            .env("OTEL_EXPORTER_OTLP_HEADERS", "x-team=a%20b");
        let mut served = Served::of(&mut command).await;
        served.until_status("GET /readyz", 200).await;
        let code = format!(
            "return await tools.api.get({{ url: '{}' }})",
            api.url("/private")
        );
        let request = served.post(call(1, "code__run", json!({"code": code})));
        said(
            &answer(request.header("traceparent", format!("00-{TRACE}-{CLIENT}-01")))
                .await
                .unwrap()["result"],
        );
        served
            .log
            .take(json!({"event": "call", "traceId": TRACE}))
            .await;
        let unsampled =
            json!({"name": "none", "_meta": {"traceparent": format!("00-{TRACE}-{CLIENT}-00")}});
        served.rpc("tools/call", unsampled).await;
        served.process.signal(rustix::process::Signal::TERM);
        assert_eq!(served.process.ended().await, Some(0));
    }

    let received = || std::fs::read_to_string(cli.path("spans")).unwrap();
    until("three spans", async || {
        (received().matches(TRACE).count() == 3).then_some(())
    })
    .await;
    assert!(received().contains("tools/call code__run") && !received().contains("private"));

    let sent = sink.requests().remove(0);
    assert_eq!(
        (
            sent.uri().path(),
            sent.headers()["x-team"].to_str().unwrap()
        ),
        ("/v1/traces", "a b")
    );
    let sent: Value = serde_json::from_slice(sent.body()).unwrap();
    let spans = &sent["resourceSpans"][0]["scopeSpans"][0]["spans"];
    assert_eq!(
        names(spans),
        ["tools/call code__run", "gateway api_get", "GET"]
    );
    let parents = [0, 1, 2].map(|index| spans[index]["parentSpanId"].clone());
    assert_eq!(
        parents,
        [
            CLIENT.into(),
            spans[0]["spanId"].clone(),
            spans[1]["spanId"].clone()
        ]
    );
}

#[tokio::test]
async fn the_log_says_how_a_call_crashed() {
    let cli =
        configured("packages.s = { source = 'stunts.wat', timeout_secs = 1, memory_mib = 8 }");
    let served = Served::start(&cli).await;
    for (tool, kind) in [("spin", "timeout"), ("bomb", "memory")] {
        served.call(&format!("s__{tool}"), json!({})).await;
        served
            .log
            .take(json!({"tool": tool, "status": "crash", "kind": kind}))
            .await;
    }
}
