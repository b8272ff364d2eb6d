//! Credentials that differ by user.

use futures_util::future::join_all;
use http_body_util::{BodyExt, Full};

use super::*;
use crate::support::server::{Protocol, Server};

/// A service of credentials, and the questions that it has been asked.
async fn service() -> (String, Arc<Mutex<Vec<Value>>>) {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let (url, asked) = (
        format!("http://{}/keys", listener.local_addr().unwrap()),
        Arc::<Mutex<Vec<Value>>>::default(),
    );
    let kept = asked.clone();
    let answer = move |request: http::Request<hyper::body::Incoming>| {
        let kept = kept.clone();
        async move {
            assert_eq!(request.headers()["authorization"], "Bearer ours");
            let question: Value =
                serde_json::from_slice(&request.collect().await?.to_bytes()).unwrap();
            let who = question["subject"]
                .as_str()
                .or(question["token"].as_str())
                .unwrap();
            let answer = match who {
                "garbled" => json!({"headers": "key-of-garbled"}),
                "brief" => json!({"headers": {"x-key": "key-of-brief"}}),
                _ => json!({"headers": {"x-key": format!("key-of-{who}")}, "expires_in": 300}),
            };
            kept.lock().unwrap().push(question);
            hyper::Result::Ok(http::Response::new(Full::new(bytes::Bytes::from(
                answer.to_string(),
            ))))
        }
    };
    tokio::spawn(async move {
        while let Ok((socket, _)) = listener.accept().await {
            let service = hyper::service::service_fn(answer.clone());
            tokio::spawn(
                hyper::server::conn::http1::Builder::new()
                    .serve_connection(hyper_util::rt::TokioIo::new(socket), service),
            );
        }
    });
    (url, asked)
}

#[tokio::test(flavor = "multi_thread")]
async fn each_of_200_users_requests_has_that_users_keys() {
    let (issuer, api, (url, asked)) = (
        Issuer::start().await,
        Server::start(Protocol::Plain).await,
        service().await,
    );
    let origin = &api.origin;
    let cli = configured(&format!("serve.guest_logs = true
        [packages.api]
        source = 'a.js'
        allow_hosts = ['{origin}']
        credentials = [
          {{ origin = '{origin}', headers = {{ x-sent = 'is ${{header:X-Mine}}' }} }},
          {{ origin = '{origin}', url = '{url}', url_headers = {{ authorization = 'Bearer ours' }} }},
        ]
        {}", issuer.config()));
    cli.write("a.js", FETCHER);
    let served = Served::start(&cli).await;
    let mut users = Vec::new();
    for name in (0..200)
        .map(|index| index.to_string())
        .chain(["brief".into(), "garbled".into()])
    {
        users.push((served.token(issuer.token(json!({"sub": name})).await), name));
    }
    let get = async |(client, name): &(Client, String)| {
        let request = client.post(call(
            1,
            "api__get",
            json!({"url": api.url(&format!("/{name}"))}),
        ));
        answer(request.header("x-mine", format!("key-from-{name}")))
            .await
            .unwrap()["result"]
            .take()
    };
    for _ in 0..2 {
        for result in join_all(users[..201].iter().map(get)).await {
            assert_eq!(said(&result), "ok");
        }
    }
    failed(&get(&users[201]).await, "is not available");
    failed(
        &users[0]
            .0
            .call("api__get", json!({"url": api.url("/0")}))
            .await,
        "is not available",
    );

    let requests = api.requests();
    assert_eq!(requests.len(), 402);
    for request in requests {
        let (name, headers) = (&request.uri().path()[1..], request.headers());
        assert_eq!(headers["x-key"], format!("key-of-{name}"));
        assert_eq!(headers["x-sent"], format!("is key-from-{name}"));
        assert!(!headers.contains_key("authorization") && !headers.contains_key("x-mine"));
    }
    // Only the answer that has no lifetime was asked for twice.
    let asked = asked.lock().unwrap().clone();
    assert_eq!(asked.len(), 203);
    assert_eq!([&asked[0]["package"], &asked[0]["origin"]], ["api", origin]);
    assert!(asked[0]["session"].as_str().unwrap().ends_with(".default"));

    let calls = served.json("GET /calls").await;
    for (index, why) in [
        (0, "has no header x-mine"),
        (1, "the service of credentials failed"),
        (2, "fetching"),
    ] {
        let whole = served
            .text(&format!(
                "GET /calls/{}",
                calls[index]["id"].as_str().unwrap()
            ))
            .await;
        assert!(whole.contains(why) && !whole.contains("key-"), "{whole}");
    }
    served.log.take(json!({"event": "guest-log", "call": calls[0]["id"], "package": "api", "message": "fetching"})).await;
    assert!(
        served
            .log
            .0
            .lock()
            .unwrap()
            .iter()
            .all(|line| !line.to_string().contains("key-"))
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn an_upstream_gets_each_users_own_token() {
    let inner = configured(
        "packages.s.source = 'stunts.wat'
        serve.tokens = [{ token = 'key-a', name = 'a' }, { token = 'key-d', name = 'd' }]",
    );
    let upstream = Served::start(&inner).await;
    let (url, asked) = service().await;
    let cli = configured(&format!(
        "serve.tokens = [{{ token = 'ada', name = 'ada' }}]
        packages.relay = {{ source = %reactor-wat , gateway = ['up__*'] }}
        [upstreams.up]
        url = '{}/mcp'
        headers.authorization = 'Bearer ${{header:x-mine}}'
        credential_url = '{url}'
        credential_url_headers.authorization = 'Bearer ours'",
        upstream.url
    ));
    let served = Served::start(&cli).await;
    let relay = async |key: &str| {
        let args =
            json!({"function": "t.relay", "args": {"tool": format!("up__s__{key}"), "args": {}}});
        let request = served.token("ada").post(call(1, "relay__call", args));
        answer(request.header("x-mine", format!("key-{key}")))
            .await
            .unwrap()["result"]
            .take()
    };
    for result in join_all(["a", "d", "d", "a"].map(relay)).await {
        assert_eq!(said(&result), "first");
    }
    for name in ["a", "a", "d", "d"] {
        upstream
            .log
            .take(json!({"event": "call", "token": name, "tool": name}))
            .await;
    }
    failed(&relay("c").await, "could not be reached");
    assert_eq!(
        asked.lock().unwrap()[..],
        [
            json!({"subject": null, "token": "ada", "session": "default", "package": "up", "origin": upstream.url})
        ]
    );
}

#[test]
fn a_clients_header_is_refused_where_it_cannot_or_must_not_be_used() {
    let package = "[packages.a]\nsource = 'files'\nallow_hosts = ['a.example']\n[[packages.a.credentials]]\norigin = 'https://a.example'\n";
    for (config, message) in [
        (
            format!("{package}headers.x = '${{header:Authorization}}'"),
            "is never passed on",
        ),
        (
            format!("{package}url = 'http://keys.example'"),
            "plain HTTP is only for loopback",
        ),
        (package.into(), "needs `headers`, or the `url`"),
        (
            "serve.tokens = [{ token = '${header:x}' }]".into(),
            "is only for the `headers`",
        ),
        (
            "upstreams.a = { command = 'a', env.A = '${header:x}' }".into(),
            "is only for the `headers`",
        ),
        (
            "serve.oauth = { issuer = 'http://id.example', audience = 'a' }".into(),
            "plain HTTP",
        ),
        (
            "serve.allow_hosts = []".into(),
            "`allowed_hosts`, in [serve], lists",
        ),
    ] {
        configured(&config)
            .run(&["serve", "--config", "witling.toml"])
            .failed(2, message);
    }
}
