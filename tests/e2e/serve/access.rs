//! Tokens, Host and Origin, and the totals.

use super::*;

const CONFIG: &str = r#"
packages.files.source = "files"
[serve]
allowed_hosts = ["Tools.example"]
allowed_origins = ["https://app.example"]
tokens = [{ token = "${file:token}", name = "team", sessions = ["team-*"] }]
"#;

const PRIVATE: [&str; 9] = [
    "POST /mcp",
    "GET /mcp",
    "POST /sessions/a/mcp",
    "GET /sessions/a/volume",
    "GET /sessions/a/volume/tmp/x",
    "PUT /sessions/a/volume/tmp/x",
    "DELETE /sessions/a/volume/tmp/x",
    "DELETE /sessions/a",
    "GET /metrics",
];

async fn start() -> (Cli, Served) {
    let cli = configured(CONFIG);
    cli.write("token", "\u{feff}limited\r\n");
    let served = Served::start(&cli).await;
    said(
        &served
            .session("a")
            .call(
                "files__write",
                json!({"path": "/volume/tmp/x", "text": "private"}),
            )
            .await,
    );
    (cli, served)
}

#[tokio::test]
async fn without_a_valid_token_there_is_only_health() {
    let (_cli, served) = start().await;
    let others = [
        "GET /",
        "GET /page.js",
        "GET /packages",
        "GET /calls",
        "GET /calls/0",
        "GET /sessions",
        "GET /none",
    ];
    for client in ["", "wrong", "s3cre", "${file:token}"].map(|token| served.token(token)) {
        for line in PRIVATE.iter().chain(&others) {
            assert_eq!(client.status(line).await, 401, "{line}");
        }
        assert_eq!(client.text("GET /healthz").await, "ok\n");
        assert_eq!(client.text("GET /readyz").await, "ok\n");
    }
    assert_eq!(served.text("GET /sessions/a/volume/tmp/x").await, "private");
}

#[tokio::test]
async fn a_limited_token_sees_nothing_of_other_sessions() {
    let (cli, served) = start().await;
    let team = served.token("limited");
    for line in PRIVATE {
        assert_eq!(team.status(line).await, 403, "{line}");
    }
    let read = async |path| {
        team.session("team-1")
            .call("files__read", json!({"path": path}))
            .await
    };
    for path in ["/volume/tmp/x", "/volume/tmp/../../a/tmp/x"] {
        assert!(!failed(&read(path).await, "").contains("private"));
    }
    for path in [
        "team-1/volume/tmp/..%2f..%2fa/tmp/x",
        "team-1%2f..%2fa/volume/tmp/x",
        "team-1/volume/%2fetc/passwd",
    ] {
        assert_eq!(
            team.status(&format!("GET /sessions/{path}")).await,
            400,
            "{path}"
        );
    }
    assert_eq!(names(&team.json("GET /sessions").await), ["team-1"]);
    let (all, own) = (
        served.json("GET /calls").await,
        team.json("GET /calls").await,
    );
    assert_eq!(own.as_array().unwrap()[..], all.as_array().unwrap()[..2]);
    assert_eq!(own[0]["token"], "team");
    let other = format!("GET /calls/{}", all[2]["id"].as_str().unwrap());
    assert_eq!(team.status(&other).await, 404);
    assert_contains(&served.text(&other).await, "private");

    cli.write("token", "rotated");
    served.log.take(json!({"event": "tokens-reloaded"})).await;
    assert_eq!(team.status("GET /sessions").await, 401);
    assert_eq!(team.token("rotated").status("GET /sessions").await, 200);
}

#[tokio::test]
async fn a_token_is_replaced_or_withdrawn_even_while_the_file_is_broken() {
    let (cli, served) = start().await;
    let status = async |token| served.token(token).status("GET /sessions").await;
    cli.write("witling.toml", "[serve");
    served.log.take(json!({"event": "config-failed"})).await;
    assert_eq!(status("limited").await, 200);

    cli.write("token", "rotated");
    until("the new token", async || {
        (status("rotated").await == 200).then_some(())
    })
    .await;
    assert_eq!(status("limited").await, 401);

    std::fs::remove_file(cli.path("token")).unwrap();
    until("its withdrawal", async || {
        (status("rotated").await == 401).then_some(())
    })
    .await;
    assert_eq!(
        (status(TOKEN).await.as_u16(), status("").await.as_u16()),
        (200, 401)
    );
}

#[tokio::test]
async fn a_token_that_cannot_be_used_is_withdrawn_and_holds_up_no_other_change() {
    let tokens = |literal| {
        format!(
            "serve.tokens = [{{ token = '${{file:a}}', name = 'a' }}, {{ token = '{literal}' }}]"
        )
    };
    let cli = configured(&tokens("b"));
    cli.write("a", "a");
    let served = Served::start(&cli).await;
    let status = async |token| served.token(token).status("GET /sessions").await.as_u16();
    let withdrawn = async |why| {
        let line = served.log.take(json!({"event": "token-withdrawn"})).await;
        assert_contains(line["message"].as_str().unwrap(), why);
    };

    cli.write("a", "revoked by ops");
    withdrawn("the token a cannot be used: it must be printable").await;
    assert_eq!([status("a").await, status("b").await], [401, 200]);
    cli.write("a", "b");
    withdrawn("a token cannot be used: the token a has the same value").await;
    assert_eq!([status("b").await, status(TOKEN).await], [401, 200]);
    std::fs::remove_file(cli.path("a")).unwrap();
    withdrawn("No such file").await;

    configure(&cli, &tokens("c"));
    until("the new token", async || {
        (status("c").await == 200).then_some(())
    })
    .await;
    assert_eq!(status("b").await, 401);
}

#[tokio::test]
async fn a_package_that_keeps_changing_holds_up_no_withdrawal() {
    let cli =
        configured("packages.s.source = 'stunts.wat'\nserve.tokens = [{ token = '${file:a}' }]");
    cli.write("a", "a");
    let served = Served::start(&cli).await;
    std::fs::remove_file(cli.path("a")).unwrap();
    until("its withdrawal", async || {
        cli.write("stunts.wat", STUNTS);
        (served.token("a").status("GET /sessions").await == 401).then_some(())
    })
    .await;
}

#[tokio::test]
async fn a_token_is_required_off_loopback_and_once_there_was_one() {
    let cli = configured("serve.tokens = [{ token = '${UNSET_TOKEN}', name = 'ci' }]");
    cli.run(&["serve", "files", "--http", "0.0.0.0:0"])
        .failed(2, "off loopback, a token is required");
    cli.run(&["serve", "files", "--http", "0", "--token", ""])
        .failed(2, "not empty");
    cli.run(&["serve", "--config", "witling.toml", "--http", "0"])
        .failed(2, "the token ci cannot be used");

    configure(&cli, "serve.tokens = [{ token = 'a' }]");
    let served = Served::with(&cli, &[]).await;
    configure(&cli, "");
    served.log.take(json!({"event": "config-reloaded"})).await;
    assert_eq!(served.token("").status("GET /packages").await, 401);
}

#[tokio::test]
async fn other_sites_are_kept_out() {
    let (_cli, served) = start().await;
    for (header, value, status) in [
        ("host", "evil.example", 403),
        ("host", "localhost.evil.example", 403),
        ("host", "tools.example:8443", 200),
        ("host", "[::1]:1", 200),
        ("origin", "http://evil.example", 403),
        ("origin", "null", 403),
        ("origin", "http://127.0.0.1:1", 403),
        ("origin", "https://app.example", 200),
        ("origin", &served.url, 200),
    ] {
        let response = served
            .post(initialize("2025-06-18"))
            .header(header, value)
            .send()
            .await;
        assert_eq!(response.unwrap().status(), status, "{header}: {value}");
    }
    let huge = served.post(json!("x".repeat(4 << 20))).send().await;
    assert_eq!(huge.unwrap().status(), 413);
}

#[tokio::test]
async fn beyond_a_total_the_server_says_that_it_is_busy() {
    let cli = configured(
        "serve = { concurrency = 1, max_queue = 1, memory_mib = 32, disk_mib = 1, max_sessions = 2 }
        packages = { stunts.source = 'stunts.wat', files.source = 'files' }",
    );
    let served = Served::start(&cli).await;
    failed(
        &served.call("stunts__bomb", json!({})).await,
        "busy: its calls hold all the memory",
    );

    assert_eq!(
        served
            .put("/sessions/a/volume/tmp/x", vec![0; 700 << 10])
            .await,
        200
    );
    assert_eq!(
        served
            .put("/sessions/b/volume/tmp/x", vec![0; 700 << 10])
            .await,
        503
    );
    let write = json!({"path": "/volume/tmp/x", "text": "x".repeat(700 << 10)});
    failed(
        &served
            .session("b")
            .call("files__write", write.clone())
            .await,
        "",
    );
    failed(
        &served.session("c").call("stunts__go", json!({})).await,
        "busy: it has as many sessions as it may",
    );
    assert_eq!(served.status("DELETE /sessions/a").await, 204);
    said(&served.session("c").call("files__write", write).await);

    let waiting =
        [1, 2].map(|id| tokio::spawn(answer(served.post(call(id, "stunts__wait", json!({}))))));
    served.until_running(2).await;
    failed(
        &served.call("stunts__go", json!({})).await,
        "busy: too many calls are waiting",
    );
    waiting[0].abort();
    waiting[1].abort();
    served.until_running(0).await;
    said(&served.call("stunts__go", json!({})).await);
}

#[test]
fn mistakes_in_the_servers_tables_show_their_lines() {
    for (config, message) in [
        (
            "[serve]\nconcurrency = 0",
            "witling.toml:2: this is from 1 to 4096",
        ),
        (
            "[serve]\nallowed_hosts = ['a.example:80']",
            ":2: this takes a host's whole name",
        ),
        (
            "[serve]\nallowed_origins = ['a.example']",
            ":2: this takes an origin",
        ),
        (
            "[[serve.tokens]]\ntoken = 'hunter2'\nsessions = ['a/b']",
            ":3: a session's name",
        ),
        (
            "[[serve.tokens]]\ntokn = 'hunter2'",
            ":2: unknown field `tokn`",
        ),
        (
            "[upstreams.a]\ncommand = 'a'\nurl = 'http://a'",
            ":1: an upstream has either",
        ),
        (
            "[upstreams.a]\nurl = 'ftp://hunter2'",
            ":2: this is not an http",
        ),
        (
            "packages.a.source = 'files'\n[upstreams.a]\ncommand = 'a'",
            ":2: a package has this name too",
        ),
    ] {
        let run = configured(config).run(&["serve", "--config", "witling.toml"]);
        run.failed(2, message);
        assert!(!run.stderr.contains("hunter2"), "{run:?}");
    }
}

#[tokio::test]
async fn a_doubtful_token_is_logged_and_a_refusal_names_the_sessions_that_would_do() {
    let cli = configured("serve.tokens = [{ name = 'ada', token = '$ADA', sessions = ['ada-*'] }]");
    let served = Served::with(&cli, &[]).await;
    let warning = served.log.take(json!({"event": "config-warning"})).await;
    assert_contains(
        warning["message"].as_str().unwrap(),
        "the token ada has a `$NAME`",
    );
    let refusal = served.token("$ADA").json("GET /sessions/ada/volume").await;
    assert_eq!(
        refusal["message"],
        "this token is not for the session ada; its sessions match ada-*"
    );
}
