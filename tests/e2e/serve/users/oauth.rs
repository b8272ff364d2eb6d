//! Tokens from an issuer.

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use rustix::process::Signal;

use super::*;

#[tokio::test(flavor = "multi_thread")]
async fn the_official_client_gets_a_token_from_a_real_provider() {
    let (cli, port) = (configured(""), free_port());
    let served = Served::start(&cli).await;
    let url = format!("{}/mcp", served.url);
    configure(&cli, &format!("packages = {{ stunts.source = 'stunts.wat', files.source = 'files' }}
        serve.oauth = {{ issuer = 'http://127.0.0.1:{port}', audience = '{url}', scopes.tools = ['stunts'] }}"));
    served.log.take(json!({"event": "issuer-failed"})).await;
    let seen = Run::of(
        with_clients(
            &cli,
            &format!(r#""$CONFORMANCE_NODE" "$0/oauth.cjs" {port} {url}"#),
        ),
        b"",
    )
    .json(0);
    assert_eq!(
        (said(&seen["result"]), names(&seen["tools"])),
        ("first", vec!["stunts__call".into()])
    );
    served
        .log
        .take(json!({"event": "call", "subject": "agent", "status": "ok"}))
        .await;
}

#[tokio::test]
async fn only_a_current_token_that_the_issuer_signed_for_us_is_accepted() {
    let issuer = Issuer::start().await;
    let cli = configured(&issuer.config());
    let served = Served::start(&cli).await;
    let good = issuer.token(json!({})).await;
    let parts = Vec::from_iter(good.split('.'));
    let header = |alg| BASE64_URL_SAFE_NO_PAD.encode(json!({"alg": alg}).to_string());
    let other_claims = issuer
        .token(json!({"sub": "bo"}))
        .await
        .split('.')
        .nth(1)
        .unwrap();
    for (token, why) in [
        (issuer.sign(json!({"stranger": true})).await, "no key"),
        (
            [parts[0], other_claims, parts[2]].join(".").leak(),
            "no key",
        ),
        (format!("{}.{}.", header("none"), parts[1]).leak(), "no key"),
        (
            format!("{}.{}.{}", header("HS256"), parts[1], parts[2]).leak(),
            "no key",
        ),
        (issuer.token(json!({"exp": 1})).await, "expired"),
        (issuer.token(json!({"exp": null})).await, "not a JWT"),
        (issuer.token(json!({"sub": ""})).await, "not a JWT"),
        (
            issuer.token(json!({"nbf": 1_u64 << 40})).await,
            "not valid yet",
        ),
        (
            issuer.token(json!({"aud": ["tools2"]})).await,
            "another audience",
        ),
        (issuer.token(json!({"aud": null})).await, "another audience"),
        (
            issuer.token(json!({"iss": "https://other.example"})).await,
            "another issuer",
        ),
    ] {
        let response = served
            .token(token)
            .request("GET /sessions")
            .send()
            .await
            .unwrap();
        assert_eq!(response.status(), 401, "{why}");
        let challenge = response.headers()["www-authenticate"].to_str().unwrap();
        assert_contains(challenge, why);
        assert_contains(
            challenge,
            &format!(
                r#"resource_metadata="{}/.well-known/oauth-protected-resource""#,
                served.url
            ),
        );
    }
    let metadata = served
        .token("")
        .json("GET /.well-known/oauth-protected-resource/mcp")
        .await;
    assert_eq!(metadata["authorization_servers"], json!([issuer.url]));

    // Each of these keys is new to the server.
    for alg in ["RS512", "PS256", "ES256", "ES384", "EdDSA"] {
        let token = issuer
            .sign(json!({"alg": alg, "claims": {"aud": ["other", "tools"]}}))
            .await;
        assert_eq!(
            served.token(token).status("GET /sessions").await,
            200,
            "{alg}"
        );
    }
    assert_eq!(served.status("GET /metrics").await, 200);
}

#[tokio::test]
async fn an_issuer_that_hangs_admits_nobody_new_and_holds_up_nobody_else() {
    let issuer = Issuer::start().await;
    let cli = configured(&issuer.config());
    let served = Served::start(&cli).await;
    let known = served.token(issuer.token(json!({})).await);
    assert_eq!(known.status("GET /sessions").await, 200);
    let new = served.token(issuer.sign(json!({"alg": "ES256"})).await);
    issuer.process.signal(Signal::STOP);
    let (refused, old, fixed) = tokio::join!(
        new.text("GET /sessions"),
        known.status("GET /sessions"),
        served.status("GET /sessions")
    );
    assert_contains(&refused, "cannot be fetched");
    assert_eq!([old, fixed], [200, 200]);
    issuer.process.signal(Signal::CONT);
    new.until_status("GET /sessions", 200).await;
}

#[tokio::test]
async fn a_subject_reaches_only_its_own_sessions_whatever_it_names() {
    let issuer = Issuer::start().await;
    let cli = configured(&format!(
        "packages.files.source = 'files'\nserve.tokens = [{{ token = 'all', sessions = ['*'] }}]\n{}",
        issuer.config()
    ));
    let served = Served::start(&cli).await;
    let (ada, bo) = (
        served.token(issuer.token(json!({})).await),
        served.token(issuer.token(json!({"sub": "Ada"})).await),
    );
    let path = "/volume/tmp/x";
    for client in [&ada, &ada.session("s"), &served] {
        said(
            &client
                .call("files__write", json!({"path": path, "text": "private"}))
                .await,
        );
    }
    assert_eq!(names(&ada.json("GET /sessions").await), ["default", "s"]);
    assert_eq!(names(&ada.json("GET /sessions?after=default").await), ["s"]);
    assert_eq!(ada.json("GET /calls").await[0]["session"], "s");
    assert_eq!(
        [bo.json("GET /sessions").await, bo.json("GET /calls").await],
        [json!([]), json!([])]
    );
    let call = format!(
        "GET /calls/{}",
        ada.json("GET /calls").await[0]["id"].as_str().unwrap()
    );
    assert_eq!(
        [bo.status(&call).await, bo.status("GET /metrics").await],
        [404, 403]
    );

    let stored = names(&served.json("GET /sessions").await);
    assert_eq!(stored.len(), 3);
    for name in stored.iter().map(String::as_str).chain(["s"]) {
        assert_eq!(bo.status(&format!("DELETE /sessions/{name}")).await, 404);
        failed(
            &bo.session(name)
                .call("files__read", json!({"path": path}))
                .await,
            "",
        );
    }
    failed(&bo.call("files__read", json!({"path": path})).await, "");
    let file = format!("GET /sessions/{}{path}", stored[2]);
    assert_eq!(
        [
            served.token("all").status(&file).await,
            served.status(&file).await
        ],
        [403, 200]
    );
    assert_eq!(ada.text(&format!("GET /sessions/s{path}")).await, "private");
    assert_eq!(
        ada.status(&format!("GET /sessions/{}/volume", "x".repeat(84)))
            .await,
        400
    );
}

#[tokio::test]
async fn scopes_give_packages_and_a_challenge_names_the_missing_one() {
    let issuer = Issuer::start().await;
    let cli = configured(&format!(
        "packages = {{ stunts.source = 'stunts.wat', files.source = 'files' }}\n{}scopes = {{ a = ['stu*'], b = ['files'] }}",
        issuer.config()
    ));
    let served = Served::start(&cli).await;
    let a = served.token(issuer.token(json!({"scope": "openid a"})).await);
    assert_eq!(a.tools().await, ["stunts__call"]);
    let none = served.token(issuer.token(json!({})).await);
    for (client, scope) in [(a, "b"), (none, "a b")] {
        let response = client
            .post(call(1, "files__list", json!({})))
            .send()
            .await
            .unwrap();
        assert_eq!(response.status(), 403);
        assert_contains(
            response.headers()["www-authenticate"].to_str().unwrap(),
            &format!(r#"error="insufficient_scope", scope="{scope}""#),
        );
    }
    served
        .log
        .take(json!({"status": "refused", "reason": "the token lacks the scope b"}))
        .await;
    said(
        &served
            .token(issuer.token(json!({"scp": ["b"]})).await)
            .call("files__list", json!({}))
            .await,
    );
}
