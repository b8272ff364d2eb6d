//! Libraries from PyPI, in `vendor/`.

use serde_json::{Value, json};
use witling::Grant;

use super::project;
use crate::support::cli::{Cli, Run};
use crate::support::files::World;
use crate::support::server::{Protocol, Server};
use crate::support::{Expect, assert_contains, repository, set_up_python};

#[tokio::test(flavor = "multi_thread")]
async fn unmodified_libraries_give_what_they_give_natively() {
    set_up_python().await;
    let dir = repository().join("tests/libraries/python");
    assert!(
        dir.join("vendor").exists(),
        "the libraries are not installed; run guests/build"
    );
    let (cli, plain) = (Cli::new(), Server::start(Protocol::Plain).await);
    let args = json!({"folder": cli.path(""), "origin": plain.origin}).to_string();
    let mut native = cli.command(
        "python3",
        &["-B", dir.join("natively.py").to_str().unwrap(), &args],
    );
    native.env("no_proxy", "*").env(
        "PYTHONPATH",
        format!(
            "{}/vendor:{}/adapters/python",
            dir.display(),
            repository().display()
        ),
    );
    let expected = tokio::task::spawn_blocking(|| Run::of(native, b"").json(0))
        .await
        .unwrap();

    let world = World::new();
    let package = world.host.load(&dir).await.unwrap();
    assert_eq!(package.warnings(), [""; 0]);
    assert_eq!(
        package.tools().await.unwrap().len(),
        expected.as_object().unwrap().len()
    );
    for server in [&plain, &Server::start(Protocol::Http2).await] {
        let expected: Value =
            serde_json::from_str(&expected.to_string().replace(&plain.origin, &server.origin))
                .unwrap();
        for (tool, value) in expected.as_object().unwrap() {
            let call = package.call(
                tool,
                json!({"folder": "/volume/tmp", "origin": server.origin}).to_string(),
            );
            assert_eq!(
                call.grant(Grant::new().allow_host(&server.origin).unwrap())
                    .await
                    .value(),
                *value,
                "{tool}"
            );
        }
    }
    for (tool, error) in [
        ("with_requests", "ConnectionError"),
        ("with_httpx", "ConnectError"),
    ] {
        let denied = package
            .call(
                tool,
                json!({"folder": "", "origin": plain.origin}).to_string(),
            )
            .await;
        assert_contains(
            denied.error(),
            &format!("{error}: {}: it is not among", plain.origin),
        );
    }
}

#[tokio::test]
async fn a_library_with_native_code_is_refused_by_name() {
    let project = project("import numpy\n@tool\ndef run(): ...")
        .await
        .into_folder();
    let toolchains = repository().join("tests/toolchains.sh");
    let script = format!(
        r#". {toolchains:?}; from_pypi numpy 2.2.6; cp -R "$INSTALLED" {:?}"#,
        project.path("vendor")
    );
    Run::of(Cli::new().command("bash", &["-ec", &script]), b"").ok();
    assert_contains(
        &project.error().await,
        "report.py:2: numpy has native code (vendor/numpy/_core/_multiarray_umath",
    );
}
