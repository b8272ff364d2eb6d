//! Which requests go out, and on which connections.

use serde_json::json;
use witling::{Grant, Source};

use super::{Client, allow, brief, setting};
use crate::support::cli::Cli;
use crate::support::files::World;
use crate::support::server::{AUTHORITY, Protocol, Server};
use crate::support::{Blocking, Expect, assert_contains, guest_path};

#[tokio::test]
async fn every_kind_of_guest_meets_the_same_grant() {
    let world = World::new();
    for protocol in [Protocol::Plain, Protocol::Tls, Protocol::Http2] {
        let (server, other) = (Server::start(protocol).await, Server::start(protocol).await);
        let (url, grant) = (server.url("/a?b=c"), allow(&[&server.origin]));
        let other_scheme = match url.strip_prefix("https") {
            Some(rest) => format!("http{rest}"),
            None => url.replace("http", "https"),
        };
        let by_address = url.replace("localhost", "127.0.0.1");
        for client in Client::all(&world).await {
            assert_eq!(client.get(&Grant::new(), &url).await, "host_not_allowed");
            for refused in [&other.url("/"), &other_scheme, &by_address] {
                assert_eq!(client.get(&grant, refused).await, "host_not_allowed");
            }
            assert_eq!(client.get(&grant, &url).await, "ok");
        }
        let requests = server.requests();
        assert_eq!(
            (requests.len(), server.connections(), other.connections()),
            (3, 1, 0)
        );
        assert_eq!(requests[0].uri().path_and_query().unwrap(), "/a?b=c");
        assert_eq!(
            requests[0].version() == http::Version::HTTP_2,
            protocol == Protocol::Http2
        );
    }
}

#[tokio::test]
async fn no_spelling_gets_round_a_rule() {
    let (world, server) = (World::new(), Server::start(Protocol::Plain).await);
    let spelled = |host| server.url("/").replace("localhost", host);
    let (any, named) = (allow(&[&spelled("*")]), allow(&[&server.origin]));
    for client in Client::all(&world).await {
        for host in [
            "localhost",
            "LocalHost.",
            "127.0.0.1",
            "127.1",
            "2130706433",
            "0x7f.0.0.1",
            "[::ffff:127.0.0.1]",
        ] {
            assert_eq!(
                client.get(&any, &spelled(host)).await,
                "forbidden_destination",
                "{host}"
            );
        }
        assert_eq!(
            client.get(&named, &spelled("user@localhost")).await,
            "invalid_request"
        );
    }
    assert_eq!(server.connections(), 0);

    for client in Client::all(&world).await {
        assert_eq!(client.get(&named, &spelled("LocalHost.")).await, "ok");
        assert_eq!(
            client
                .get(&allow(&[&spelled("127.0.0.1")]), &spelled("0x7f.1"))
                .await,
            "ok"
        );
    }
    assert_eq!(
        Client::native(&world)
            .await
            .get(&named, &spelled("ｌｏｃａｌｈｏｓｔ"))
            .await,
        "ok"
    );
    let host = server.requests().pop().unwrap().headers()["host"].clone();
    assert_eq!(host, server.origin["http://".len()..]);
}

#[tokio::test]
async fn a_pooled_connection_is_not_lent_to_a_narrower_grant() {
    let (world, server, named) = setting().await;
    let any = allow(&[&server.origin.replace("localhost", "*")]);
    let with_network = any.clone().allow_network("127.0.0.0/8").unwrap();
    let (client, url) = (Client::raw(&world).await, server.url("/"));
    for wider in [named, with_network] {
        assert_eq!(client.get(&wider, &url).await, "ok");
        assert_eq!(client.get(&any, &url).await, "forbidden_destination");
    }
    assert_eq!(server.requests().len(), 2);
}

#[tokio::test]
async fn a_thousand_calls_reuse_a_few_connections() {
    let (world, server, grant) = setting().await;
    let client = Client::native(&world).await;
    for _ in 0..1000 {
        assert_eq!(client.get(&grant, &server.url("/")).await, "ok");
    }
    assert!(server.connections() <= 3, "{}", server.connections());
}

#[tokio::test]
async fn tunnels_and_echoes_are_refused() {
    let (world, server, grant) = setting().await;
    for client in [Client::native(&world).await, Client::raw(&world).await] {
        for method in ["CONNECT", "TRACE", "trace"] {
            let answer = client
                .send(&grant, json!({"url": server.url("/"), "method": method}))
                .await;
            assert_eq!(brief(&answer), "invalid_request");
        }
    }
    assert_eq!(server.connections(), 0);
}

#[tokio::test]
async fn a_call_has_32_requests_in_flight_at_most() {
    let (world, server, grant) = setting().await;
    let client = Client::new(&world, "fixture-http-native", "many").await;
    let request = json!({"url": server.url("/text/100000000"), "count": 40});
    assert_eq!(client.send(&grant, request).await, 32);
}

#[tokio::test]
async fn a_certificate_must_be_for_the_host() {
    let (world, server, _) = setting().await;
    let url = server.url("/").replace("localhost", "127.0.0.1");
    let report = Client::native(&world)
        .await
        .call(&allow(&[&url]), json!({"url": url}))
        .await;
    assert_contains(report.text(), "its certificate is not trusted");
    assert!(server.requests().is_empty());
}

#[test]
fn an_adapted_module_imports_only_standard_wasi_for_its_requests() {
    let interfaces = |name| {
        Source::path(guest_path(name))
            .inspect()
            .unwrap()
            .interfaces
            .join(" ")
    };
    let with_http = interfaces("fixture-http-subako");
    assert_contains(&with_http, "wasi:http/outgoing-handler@0.2");
    assert!(!with_http.contains("fetch") && !with_http.contains("subako"));
    assert!(!interfaces("subako-rust").contains("http"));
}

#[tokio::test(flavor = "multi_thread")]
async fn the_command_line_says_what_to_grant_and_traces_requests() {
    let (cli, server) = (Cli::new(), Server::start(Protocol::Tls).await);
    cli.write(
        "ca.pem",
        format!("\u{feff}{}", AUTHORITY.pem.replace('\n', "\r\n")),
    );
    let request = json!({"url": server.url("/text/5?key=1"), "method": "PUT", "body": {"type": "text", "text": "abc"}});
    let request = request.to_string();
    let call = |flags: &[&str]| {
        cli.run(&[&["call", "%fixture-http-subako", "fetch", &request], flags].concat())
    };
    let pattern = &server.origin["https://".len()..];
    let any = pattern.replace("localhost", "*");

    assert_contains(&call(&[]).stderr, &format!("`--allow-host {pattern}`"));
    assert_contains(&call(&["--allow-host", &any]).stderr, "`--allow-network ");
    assert_contains(&call(&["--allow-host", pattern]).stderr, "`--ca-cert FILE`");
    let run = call(&[
        "--allow-host",
        &any,
        "--allow-network=127.0.0.1",
        "--ca-cert=ca.pem",
        "--trace",
    ]);
    assert_eq!(brief(&run.json(0)), "xxxxx");
    assert_contains(
        &run.stderr,
        &format!(
            "http: PUT {} -> 200, 3 bytes sent, 5 received (",
            server.origin
        ),
    );

    call(&["--allow-host=a.example/v1"]).failed(2, "can match no request: it has a path");
    call(&["--ca-cert", "%reactor-wat"]).failed(2, "tools.wat: it holds no certificate");
}
