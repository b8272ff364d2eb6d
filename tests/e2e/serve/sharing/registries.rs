//! Pushing and pulling, beside `oras`.

use super::*;

#[tokio::test]
async fn every_kind_of_package_is_the_same_after_a_push_and_a_pull() {
    crate::support::set_up_python().await;
    let registry = Registry::start().await;
    registry
        .sh("witling new realm --lang realm; witling new python --lang python")
        .ok();
    registry.cli.write("one.ts", "export const a = () => 1");
    let guests = ["reactor-wat", "native-rust", "subako-rust"]
        .map(|name| guest_path(name).display().to_string());
    for package in guests
        .iter()
        .map(String::as_str)
        .chain(["realm", "python", "one.ts"])
    {
        let local = registry
            .sh(&format!("witling check {package} --json"))
            .json(0);
        let push = || {
            registry
                .sh(&format!(
                    "witling push {package} oci://$REGISTRY/a/b --json"
                ))
                .json(0)
        };
        let pushed = push();
        assert_eq!(
            (&pushed, &pushed["packageDigest"]),
            (&push(), &local["digest"])
        );
        let pulled = registry
            .sh(&format!(
                "witling check oci://$REGISTRY/a/b@{} --digest {} --json",
                pushed["digest"], local["digest"]
            ))
            .json(0);
        assert_eq!(
            (&pulled["tools"], &pulled["abi"]),
            (&local["tools"], &local["abi"]),
            "{package}"
        );
    }
    assert_eq!(registry.sh("witling call code run '{\"code\": \"return tools.one.a()\"}' --with oci://$REGISTRY/a/b").json(0)["value"], 1);
}

#[tokio::test]
async fn oras_pulls_what_we_push_and_we_run_what_it_pushes() {
    let registry = Registry::start().await;
    std::fs::copy(guest_path("native-rust"), registry.cli.path("echo.wasm")).unwrap();
    registry.sh("witling push echo.wasm oci://$REGISTRY/ours:1; oras pull -o pulled $REGISTRY/ours:1; cmp echo.wasm pulled/echo.wasm").ok();
    let manifest = registry
        .sh("oras manifest fetch $REGISTRY/ours:1; echo")
        .json(0);
    let config = registry
        .sh("oras manifest fetch-config $REGISTRY/ours:1; echo")
        .json(0);
    assert_eq!(
        (
            &manifest["config"]["mediaType"],
            &manifest["layers"][0]["mediaType"]
        ),
        (
            &json!("application/vnd.wasm.config.v0+json"),
            &json!("application/wasm")
        )
    );
    assert_eq!(
        (&config["os"], &config["layerDigests"][0]),
        (&json!("wasip2"), &manifest["layers"][0]["digest"])
    );
    assert_contains(
        &config["component"]["exports"].to_string(),
        "witling:tool/dispatch",
    );

    registry.cli.write("c.json", "{}");
    for files in [
        "--config c.json:application/vnd.wasm.config.v0+json echo.wasm:application/wasm",
        "echo.wasm",
    ] {
        let script = format!(
            "oras push $REGISTRY/theirs:1 {files} >&2; witling call oci://$REGISTRY/theirs:1 t.echo 7"
        );
        assert_eq!(registry.sh(&script).ok(), "7");
    }
    let image = "oras push $REGISTRY/image:1 --config c.json:application/vnd.oci.image.config.v1+json echo.wasm >&2; witling check oci://$REGISTRY/image:1";
    registry.sh(image).failed(2, "it is a container image");
}

#[tokio::test]
async fn a_failed_pull_names_its_cause_and_keeps_nothing() {
    let registry = Registry::start().await;
    registry.publish(1, json!({}));
    let (check, zeros) = ("witling check oci://$REGISTRY/acme/tools", "0".repeat(64));
    let wrong = r#"mkdir -p wrong; echo '{"auths": {"'$REGISTRY'": {"auth": "YWRhOm5v"}}}' > wrong/config.json"#;
    for (script, message) in [
        (format!("{check}:2"), "the tag 2 is unknown"),
        (
            format!("{check}@sha256:{zeros}"),
            "the registry does not have sha256:000",
        ),
        (
            format!("{check}:1 --digest sha256:{zeros}"),
            "it has the wrong digest",
        ),
        (
            format!("witling check weather --digest sha256:{zeros}"),
            "it has the wrong digest",
        ),
        (format!("{check}:1 --digest 0"), "64 hexadecimal digits"),
        (format!("DOCKER_CONFIG=none {check}:1"), "requires a login"),
        (
            format!("{wrong}; DOCKER_CONFIG=wrong {check}:1"),
            "refused the login",
        ),
        (
            format!("SSL_CERT_FILE=/dev/null {check}:1"),
            "is not trusted",
        ),
        (
            "witling check oci://ada:secret@$REGISTRY/a".into(),
            "use `docker login`",
        ),
        (
            "witling push weather oci://$REGISTRY/Acme".into(),
            "lower-case",
        ),
        (
            "witling check http://example.com/a.wasm".into(),
            "plain HTTP is only for loopback",
        ),
    ] {
        let run = registry.sh(&script);
        run.failed(2, message);
        assert!(
            !run.stderr.contains("secret") && !registry.cli.path("state/pulled").exists(),
            "{run:?}"
        );
    }
}

#[tokio::test]
async fn processes_pull_at_once_through_a_helper_and_then_run_offline() {
    let mut registry = Registry::start().await;
    let digest = registry.publish(1, json!({}))["digest"].clone();
    registry
        .cli
        .write("docker/config.json", r#"{"credsStore": "test"}"#);
    registry.cli.write(
        "docker-credential-test",
        "#!/bin/sh\ncat >/dev/null; echo '{\"Username\": \"ada\", \"Secret\": \"secret\"}'",
    );
    let call = "witling call oci://$REGISTRY/acme/tools:1 version";
    let at_once = format!(
        "chmod +x docker-cr*; for _ in 1 2 3 4; do SSL_CERT_FILE=/dev/null {call} --ca-cert ca.pem & done; wait"
    );
    assert_eq!(registry.sh(&at_once).ok(), "1\n1\n1\n1");

    // A copy that has been damaged is pulled again.
    assert_eq!(
        registry
            .sh(&format!(
                "for file in state/pulled/1/*; do echo >> $file; done; {call}"
            ))
            .ok(),
        "1"
    );
    registry.process = None;
    let offline = registry.sh(call);
    assert_eq!(offline.ok(), "1");
    assert_contains(&offline.stderr, "is as it was last pulled");
    let exact = registry.sh(&format!(
        "witling call oci://$REGISTRY/acme/tools@{digest} version"
    ));
    assert_eq!((exact.ok(), &*exact.stderr), ("1", ""));
}

#[tokio::test]
async fn the_manuals_page_goes_from_a_new_tool_to_an_agent() {
    let registry = Registry::start().await;
    let page = std::fs::read_to_string(repository().join("docs/sharing.md"))
        .unwrap()
        .replace("registry.example.com", &registry.host);
    let blocks = |language: &str| {
        String::from_iter(
            page.split(&format!("```{language}\n"))
                .skip(1)
                .map(|block| block.split_once("```").unwrap().0),
        )
    };
    assert!(
        registry
            .sh(&blocks("sh"))
            .ok()
            .ends_with(blocks("text").trim())
    );

    let mut plan: Value = serde_json::from_str(&blocks("json")).unwrap();
    (plan["mode"], plan["calls"]) = ("auto".into(), json!([["greeter__greet", {"name": "Bo"}]]));
    let client = repository().join("tests/clients/client.cjs");
    let seen = Run::of(
        registry.shell(&format!("use_clients; node {client:?} 2")),
        plan.to_string().as_bytes(),
    )
    .json(0);
    assert_eq!(
        seen["results"][0]["structuredContent"],
        json!({"text": "Hello, Bo!"})
    );
}
