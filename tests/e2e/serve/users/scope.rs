//! A token's `packages`.

use super::*;

#[tokio::test]
async fn only_an_operator_reads_a_calls_log() {
    let cli = configured(
        "serve.tokens = [{ token = 'acme', packages = ['a'] }]\npackages.a.source = 'a.js'",
    );
    cli.write(
        "a.js",
        "export const get = () => fetch('http://localhost:1/')",
    );
    let served = Served::start(&cli).await;
    let acme = served.token("acme");
    failed(&acme.call("a__get", json!({})).await, "allowed hosts");
    let route = format!(
        "GET /calls/{}",
        acme.json("GET /calls").await[0]["id"].as_str().unwrap()
    );
    assert_eq!(acme.json(&route).await["report"]["logs"], json!([]));
    assert_contains(
        &served.json(&route).await["report"]["logs"].to_string(),
        "--allow-host",
    );
}

#[tokio::test]
async fn neither_a_tool_nor_a_script_is_a_way_round_a_tokens_packages() {
    let cli = configured(
        "serve.tokens = [{ token = 'acme', packages = ['acme-*', 'code'] }]
        [packages]
        acme-relay = { source = %reactor-wat , gateway = ['vault__*'] }
        acme-open.source = 'a.js'
        vault.source = 'a.js'
        code = { source = 'code', gateway = ['vault__*', 'acme-open__*'] }",
    );
    cli.write("a.js", "export const peek = () => 'seen'");
    let served = Served::start(&cli).await;
    let acme = served.token("acme");
    for text in [
        acme.rpc("tools/list", json!({})).await,
        acme.json("GET /packages").await,
        acme.call("code__search", json!({"query": "peek"})).await,
    ] {
        assert!(
            text.to_string().contains("peek") && !text.to_string().contains("vault"),
            "{text}"
        );
    }
    assert_eq!(
        acme.rpc("tools/call", json!({"name": "vault__peek"})).await["error"]["message"],
        "there is no tool named vault__peek"
    );
    served
        .log
        .take(json!({"event": "call", "status": "refused", "tool": "vault__peek", "package": null}))
        .await;

    let relay = json!({"function": "t.relay", "args": {"tool": "vault__peek", "args": {}}});
    let script = |package| json!({"code": format!("return await tools['{package}__peek']({{}})")});
    for session in [acme.clone(), acme.session("named")] {
        assert_contains(
            said(&served.call("acme-relay__call", relay.clone()).await),
            "seen",
        );
        assert_contains(
            said(&served.call("code__run", script("vault")).await),
            "seen",
        );
        failed(&session.call("acme-relay__call", relay.clone()).await, "");
        failed(
            &session.call("code__run", script("vault")).await,
            "no tool named",
        );
        assert_contains(
            said(&session.call("code__run", script("acme-open")).await),
            "seen",
        );
    }
    assert_eq!(acme.status("GET /metrics").await, 403);

    // The operator's scripts ran in a session that the token reaches.
    let calls = acme.json("GET /calls").await;
    assert!(
        calls[0].is_object() && !calls.to_string().contains(r#""status":"ok","tool":"vault"#),
        "{calls}"
    );
    assert!(
        served
            .json("GET /calls")
            .await
            .to_string()
            .contains(r#""status":"ok","tool":"vault"#)
    );

    let named = served.session("named");
    said(&named.call("vault__peek", json!({})).await);
    cli.write("a.js", "export const peek = () => 'newer'");
    for package in ["vault", "acme-open"] {
        while !said(&served.call(&format!("{package}__peek"), json!({})).await).contains("newer") {
            tokio::time::sleep(std::time::Duration::from_millis(50)).await;
        }
    }
    assert_eq!(acme.status("DELETE /sessions/named/versions").await, 204);
    assert_eq!(
        said(&named.call("acme-open__peek", json!({})).await),
        "newer"
    );
    assert_eq!(said(&named.call("vault__peek", json!({})).await), "seen");
}
