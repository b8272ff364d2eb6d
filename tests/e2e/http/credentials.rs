//! Secrets go to their origins, and nowhere else.

use serde_json::json;
use witling::{CredentialRequest, GatewayRequest, Secret};

use super::{Client, allow, brief, setting};
use crate::support::cli::{Cli, Run, WITLING};
use crate::support::server::{Protocol, Server};
use crate::support::{Expect, assert_contains, guest_path};

fn header(request: &http::Request<bytes::Bytes>, name: &str) -> Option<String> {
    Some(request.headers().get(name)?.to_str().unwrap().into())
}

#[tokio::test]
async fn a_credential_is_attached_and_cannot_be_overridden() {
    let (world, server, grant) = setting().await;
    let grant = grant
        .credential(&server.origin, "X-Key", Secret::new("hunter2"))
        .unwrap();
    assert!(!format!("{grant:?}").contains("hunter2"));
    for client in Client::all(&world).await {
        let url = server.url("/").replace("localhost", "LOCALHOST.");
        assert_eq!(client.get(&grant, &url).await, "ok");
        assert_eq!(header(&server.requests()[0], "x-key").unwrap(), "hunter2");

        let report = client
            .call(&grant, json!({"url": url, "headers": {"x-KEY": "mine"}}))
            .await;
        assert_eq!(brief(&report.value()), "credential_header");
        assert!(server.requests().is_empty() && !format!("{report:?}").contains("hunter2"));
    }
}

#[tokio::test]
async fn a_credential_can_replace_a_placeholder() {
    let (world, server, _) = setting().await;
    let config = format!(
        "[packages.a]\nsource = 'files'\nallow_hosts = [{0:?}]
        credentials = [{{ origin = {0:?}, headers.authorization = 'real', replace = true }}]",
        server.origin
    );
    let config = witling::Config::load(world.write("witling.toml", config)).unwrap();
    for client in Client::all(&world).await {
        let request = json!({"url": server.url("/"), "headers": {"Authorization": "placeholder"}});
        client
            .send(&config.package("a").unwrap().grant, request)
            .await;
        let sent = server.requests().remove(0);
        assert_eq!(
            Vec::from_iter(sent.headers().get_all("authorization")),
            ["real"]
        );
    }
}

#[tokio::test]
async fn a_redirect_leaves_credentials_behind() {
    let (world, a, only_a) = setting().await;
    let b = Server::start(Protocol::Tls).await;
    let both = allow(&[&a.origin, &b.origin]).credential(&a.origin, "x-a", Secret::new("1"));
    let both = both
        .unwrap()
        .credential(&b.origin, "x-b", Secret::new("2"))
        .unwrap();
    let request = json!({
        "url": a.url(&format!("/go/302?/go/307?{}", b.url("/"))),
        "headers": {"Authorization": "mine", "cookie": "a=b", "x-own": "kept"},
    });
    let seen = |request: &_| {
        ["x-a", "x-b", "authorization", "cookie", "x-own"]
            .map(|name| header(request, name).is_some())
    };
    for client in Client::fetching(&world).await {
        assert_eq!(brief(&client.send(&both, request.clone()).await), "ok");
        assert_eq!(seen(&a.requests()[1]), [true, false, true, true, true]);
        assert_eq!(seen(&b.requests()[0]), [false, true, false, false, true]);

        assert_eq!(
            brief(&client.send(&only_a, request.clone()).await),
            "host_not_allowed"
        );
        assert_eq!((a.requests().len(), b.requests().len()), (2, 0));
    }
}

async fn of_tenant(request: CredentialRequest) -> Result<Vec<(String, Secret)>, String> {
    tokio::task::yield_now().await;
    let tenant: &u32 = request.caller().ok_or("the vault is sealed")?;
    let value = format!("{tenant} {} {}", request.package().name(), request.origin());
    Ok(vec![("authorization".into(), Secret::new(value))])
}

#[tokio::test(flavor = "multi_thread", worker_threads = 4)]
async fn concurrent_tenants_never_swap_credentials() {
    let (world, ..) = setting().await;
    // They all share one connection.
    let server = Server::start(Protocol::Http2).await;
    let (grant, clients) = (allow(&[&server.origin]), Client::all(&world).await);
    let calls = (0..120_u32).map(|tenant| {
        let call = clients[tenant as usize % 3]
            .call(&grant, json!({"url": server.url(&format!("/{tenant}"))}));
        tokio::spawn(call.caller(tenant).credentials(of_tenant).into_future())
    });
    for call in calls.collect::<Vec<_>>() {
        assert_eq!(brief(&call.await.unwrap().value()), "ok");
    }
    let requests = server.requests();
    assert_eq!(requests.len(), 120);
    for request in requests {
        let tenant = &request.uri().path()[1..];
        let secret = header(&request, "authorization").unwrap();
        assert!(
            secret.starts_with(&format!("{tenant} fixture-http"))
                && secret.ends_with(&server.origin)
        );
    }
}

#[tokio::test]
async fn a_nested_call_has_its_callers_provider() {
    let (world, server, grant) = setting().await;
    let inner = Client::native(&world).await.package;
    let gateway =
        move |request: GatewayRequest| inner.call("fetch", request.args().as_str()).into_future();
    let outer = world.host.load(guest_path("reactor-wat")).await.unwrap();
    let relay = json!({"tool": "fetch", "args": {"url": server.url("/")}}).to_string();
    let call = outer
        .call("t.relay", relay)
        .grant(grant.allow_tools("*"))
        .gateway(gateway);
    call.caller(7_u32).credentials(of_tenant).await.text();
    assert_contains(
        &header(&server.requests()[0], "authorization").unwrap(),
        "7 fixture-http-native",
    );
}

#[tokio::test]
async fn no_request_goes_out_without_its_secret() {
    let (world, server, grant) = setting().await;
    let request = json!({"url": server.url("/")});
    let with = |secret| {
        grant
            .clone()
            .credential(&server.origin, "x-key", secret)
            .unwrap()
    };
    for client in Client::all(&world).await {
        let call = |secret| client.call(&with(secret), request.clone());
        for (call, why) in [
            (
                call(Secret::template("a ${WITLING_TEST_UNSET}").unwrap()),
                "WITLING_TEST_UNSET is not set",
            ),
            (
                call(Secret::template("${file:/absent}").unwrap()),
                "/absent: No such file",
            ),
            (
                call(Secret::new("hunter2\r\nx-more: 1")),
                "x-key has a line break",
            ),
            (
                client.call(&grant, request.clone()).credentials(of_tenant),
                "the vault is sealed",
            ),
        ] {
            let report = call.await;
            assert_eq!(brief(&report.value()), "credential_unavailable");
            assert_contains(report.log_lines()[0], why);
            assert!(!report.text().contains(why) && !format!("{report:?}").contains("hunter2"));
        }
    }
    assert_eq!(server.connections(), 0);
}

#[tokio::test(flavor = "multi_thread")]
async fn the_config_and_the_flags_take_secrets_from_variables_and_files() {
    let (cli, server) = (Cli::new(), Server::start(Protocol::Plain).await);
    let (origin, module) = (&server.origin, guest_path("fixture-http-subako"));
    cli.write("conf/key", "\u{feff}from-file\r\n");
    cli.write(
        "conf/witling.toml",
        format!(
            "[packages.api]\nsource = {module:?}\nallow_hosts = ['{origin}']\n\
             [[packages.api.credentials]]\norigin = '{origin}'\n\
             headers = {{ authorization = 'Bearer ${{TOKEN}}', x-key = '${{file:key}}' }}\n"
        ),
    );
    let request = json!({"url": origin}).to_string();
    let flag = format!("{origin}=x-flag: $${{a}}=${{TOKEN}}");
    let args = [
        "call",
        "--config=conf/witling.toml",
        "api",
        "fetch",
        &request,
        "--credential",
        &flag,
        "--trace",
    ];
    let mut command = cli.command(WITLING, &args);
    command.env("TOKEN", "hunter2");
    let run = Run::of(command, b"");
    assert!(brief(&run.json(0)) == "ok" && !format!("{run:?}").contains("hunter2"));
    let request = &server.requests()[0];
    let values = ["authorization", "x-key", "x-flag"].map(|name| header(request, name).unwrap());
    assert_eq!(values, ["Bearer hunter2", "from-file", "${a}=hunter2"]);
}

#[test]
fn a_mistake_does_not_show_the_secret() {
    let cli = Cli::new();
    let start =
        "[packages.a]\nsource = 'a'\nallow_hosts = ['a.example']\n[[packages.a.credentials]]\n";
    for (rest, why) in [
        (
            "origin = 'a.example'\nheaders = 'hunter2'",
            ":6: invalid type: string, expected a map",
        ),
        ("origin = 'a.example'\nheaders = { a = 'hunter2 }", ":6: "),
        ("origin = 'a.example'\nheaders = { a = hunter2 }", ":6: "),
        (
            "origin = 'a.example'\nheaders = { a = '${hunter2' }",
            ":6: a `${` has no `}`",
        ),
        (
            "origin = 'a.example'\nheaders = { host = 'hunter2' }",
            "cannot set the header host",
        ),
        (
            "origin = 'b.example'\nheaders = { a = 'hunter2' }",
            ":5: https://b.example is not in allow_hosts",
        ),
        (
            "origin = 'https://u:hunter2@a.example'\nheaders = {}",
            "user name or password",
        ),
    ] {
        cli.write("witling.toml", format!("{start}{rest}"));
        let run = cli.run(&["tools", "a", "--config=witling.toml"]);
        run.failed(2, why);
        assert!(!run.stderr.contains("hunter2"), "{run:?}");
    }
    let inline = "[packages.a]\nsource = 'a'\ncredentials = [{\norigin = 'b', headers = { a = 'hunter2' }\n}]";
    cli.write("witling.toml", inline);
    let run = cli.run(&["tools", "a", "--config=witling.toml"]);
    assert!(
        run.code == Some(2) && !run.stderr.contains("hunter2"),
        "{run:?}"
    );

    let unsent = cli.run(&[
        "call",
        "%reactor-wat",
        "t.echo",
        "--credential=a.example=a:b",
    ]);
    assert_contains(&unsent.stderr, "https://a.example will never be sent");
    for flag in [
        "hunter2",
        "a.example=Bearer hunter2",
        "a.example=Bearer hunter2:x",
    ] {
        let run = cli.run(&["call", "%reactor-wat", "t.echo", "--credential", flag]);
        assert!(
            run.code == Some(2) && !run.stderr.contains("hunter2"),
            "{run:?}"
        );
    }
}
