//! HTTPS, and pages of other origins.

use super::*;
use crate::support::server::AUTHORITY;

#[tokio::test]
async fn a_certificate_is_replaced_while_the_server_runs() {
    let cli = configured("serve.tls = { cert = 'cert.pem', key = 'key.pem' }");
    cli.write(
        "cert.pem",
        format!("\u{feff}{}", AUTHORITY.leaf[0].replace('\n', "\r\n")),
    );
    cli.write("key.pem", &AUTHORITY.leaf[0]);
    cli.run(&["serve", "--config", "witling.toml", "--http", "0"])
        .failed(2, "`key` holds no private key");
    cli.write("key.pem", &AUTHORITY.leaf[1]);
    cli.write("old.pem", &AUTHORITY.pem);
    let served = Served::with(&cli, &[]).await;
    let url = served.url.replace("https://127.0.0.1", "https://localhost") + "/packages";
    let _silent = std::net::TcpStream::connect(&served.url["https://".len()..]).unwrap();
    let trusts = |file| {
        Run::of(
            cli.command(
                "curl",
                &["--silent", "--noproxy", "*", "--cacert", file, &url],
            ),
            b"",
        )
        .stdout
            == "[]"
    };
    assert!(trusts("old.pem"));

    let make = "req -x509 -newkey rsa:2048 -nodes -subj /CN=localhost -addext subjectAltName=DNS:localhost -keyout new.key -out new.pem";
    Run::of(
        cli.command("openssl", &Vec::from_iter(make.split(' '))),
        b"",
    )
    .ok();
    std::fs::copy(cli.path("new.pem"), cli.path("cert.pem")).unwrap();
    served.log.take(json!({"event": "tls-failed"})).await;
    assert!(trusts("old.pem"));
    std::fs::copy(cli.path("new.key"), cli.path("key.pem")).unwrap();
    served.log.take(json!({"event": "tls-reloaded"})).await;
    assert!(trusts("new.pem") && !trusts("old.pem"));
}

#[tokio::test]
async fn only_an_allowed_origin_may_read_answers_and_never_with_remembered_credentials() {
    let cli = configured("serve.allowed_origins = ['https://app.example']");
    let served = Served::start(&cli).await;
    for (line, origin, status) in [
        ("OPTIONS /mcp", "https://app.example", 200),
        ("POST /mcp", "https://app.example", 401),
        ("OPTIONS /mcp", "https://evil.example", 403),
    ] {
        let request = served
            .token("")
            .request(line)
            .header("origin", origin)
            .header("access-control-request-method", "POST");
        let response = request
            .header("access-control-request-headers", "authorization")
            .send()
            .await
            .unwrap();
        let header = |name: &str| {
            response
                .headers()
                .get(format!("access-control-{name}"))
                .map(|value| value.to_str().unwrap())
        };
        assert_eq!(response.status(), status);
        assert_eq!(
            (header("allow-origin"), header("allow-credentials")),
            ((status != 403).then_some(origin), None)
        );
        assert_eq!(
            header("allow-headers"),
            (status == 200).then_some("authorization")
        );
        assert_eq!(
            header("expose-headers").is_some_and(|names| names.contains("www-authenticate")),
            status == 401
        );
    }
}
