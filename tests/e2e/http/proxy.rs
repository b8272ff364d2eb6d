//! Requests through tinyproxy.

use std::net::{TcpListener, TcpStream};

use serde_json::json;

use super::brief;
use crate::serve::{Process, with_clients};
use crate::support::cli::{Cli, Run, WITLING};
use crate::support::server::{AUTHORITY, Protocol, Server};
use crate::support::{assert_contains, until};

/// Gives the brief answer to a request for `url`, and the call's log.
fn get(cli: &Cli, url: &str, flags: &[&str]) -> (String, String) {
    let request = json!({"url": url}).to_string();
    let call = ["call", "%fixture-http-native", "fetch", &request, "--json"];
    let mut command = cli.command(WITLING, &[&call, flags].concat());
    command.env("HTTPS_PROXY", "http://127.0.0.1:1");
    let report = Run::of(command, b"").json(0);
    (brief(&report["value"]), report["logs"].to_string())
}

fn unused_port() -> u16 {
    TcpListener::bind("127.0.0.1:0")
        .unwrap()
        .local_addr()
        .unwrap()
        .port()
}

#[tokio::test(flavor = "multi_thread")]
async fn requests_go_through_it_under_the_same_grant() {
    let (cli, port) = (Cli::new(), unused_port());
    AUTHORITY.save(&cli.path(""));
    cli.write(
        "proxy.conf",
        format!(
            "Listen 127.0.0.1\nPort {port}\nBasicAuth me p-w\nLogLevel Connect\nLogFile {:?}\n",
            cli.path("log")
        ),
    );
    let _proxy = Process(
        with_clients(&cli, "tinyproxy -d -c proxy.conf")
            .spawn()
            .unwrap(),
    );
    until("the proxy", async || {
        TcpStream::connect(("127.0.0.1", port)).ok()
    })
    .await;
    cli.write(
        "witling.toml",
        format!("proxy = 'me:p%2Dw@127.0.0.1:{port}'\nca_certs = ['ca.pem']"),
    );
    let proxied = |part: &str| {
        std::fs::read_to_string(cli.path("log"))
            .unwrap()
            .contains(part)
    };

    for (protocol, method) in [
        (Protocol::Plain, "GET http://"),
        (Protocol::Tls, "CONNECT "),
        (Protocol::Http2, "CONNECT "),
    ] {
        let server = Server::start(protocol).await;
        let (url, allow) = (server.url("/a"), format!("--allow-host={}", server.origin));
        let line = format!("{method}{}", server.origin.split_once("//").unwrap().1);
        assert_eq!(
            get(&cli, &url, &["--config=witling.toml"]).0,
            "host_not_allowed"
        );
        let any_host = allow.replace("localhost", "*");
        assert_eq!(
            get(&cli, &url, &["--config=witling.toml", &any_host]).0,
            "forbidden_destination"
        );
        assert!(!proxied(&line));
        assert_eq!(get(&cli, &url, &["--config=witling.toml", &allow]).0, "ok");
        assert!(
            proxied(&line)
                && !server.requests()[0]
                    .headers()
                    .contains_key("proxy-authorization")
        );
    }

    let server = Server::start(Protocol::Tls).await;
    let flags = [
        format!("--allow-host={}", server.origin),
        format!("--proxy=http://me:hunter2@127.0.0.1:{port}"),
    ];
    let (kind, log) = get(&cli, &server.url("/"), &[&flags[0], &flags[1]]);
    assert!(kind == "connection" && !log.contains("hunter2"));
    assert_contains(&log, &format!("sent to the proxy 127.0.0.1:{port}"));
}

#[test]
fn the_operator_is_told_of_the_flag_and_of_its_form() {
    let (cli, url) = (Cli::new(), format!("http://127.0.0.1:{}", unused_port()));
    let (_, log) = get(&cli, &url, &["--allow-host", &url]);
    assert_contains(
        &log,
        "HTTPS_PROXY is set, but witling uses a proxy only if `--proxy URL`",
    );
    let mistaken = cli.run(&[
        "call",
        "files",
        "list",
        "--proxy=socks5://me:hunter2@127.0.0.1",
    ]);
    mistaken.failed(2, "a proxy is written http://HOST:PORT");
    assert!(!mistaken.stderr.contains("hunter2"));
}
