//! `witling.lock`, `witling update` and `witling add`.

use super::*;

#[tokio::test]
async fn a_server_follows_a_tag_only_when_the_lock_is_updated() {
    let mut registry = Registry::start().await;
    let first = registry.publish(1, json!({}));
    registry.cli.write(
        "witling.toml",
        format!(
            "packages.weather.source = 'oci://{}/acme/tools:1'",
            registry.host
        ),
    );
    registry
        .sh("witling check weather --config witling.toml --locked")
        .failed(2, "witling.lock is missing");
    assert_eq!(version_of(&registry.serve().await.client).await, "1");
    let lock = registry.read("witling.lock");
    assert_contains(
        &lock,
        &format!(
            "version = 1\n\n[tags]\n{} = {}",
            first["reference"], first["digest"]
        ),
    );

    let second = registry.publish(2, json!({"hosts": ["maps.example"]}));
    let served = registry.serve().await;
    assert_eq!(
        (version_of(&served).await, registry.read("witling.lock")),
        ("1".into(), lock)
    );
    let update = registry.sh("witling update weather --config witling.toml");
    let [from, to] = [&first, &second].map(|pushed| pushed["digest"].as_str().unwrap());
    assert_eq!(
        update.ok(),
        format!(
            "weather: {from} -> {to}\n  + needs the host maps.example\n  + tool only2\n  ~ tool version\n  - tool only1"
        )
    );
    assert_contains(
        &update.stderr,
        "needs the host maps.example, which is not granted",
    );
    until_version(&served, "2").await;
    assert_eq!(registry.sh("witling update").ok(), "weather is up to date");
    registry
        .sh("witling update other")
        .failed(2, "has no package named other");

    // Neither a version that cannot be loaded nor a registry that is down moves the lock.
    let lock = registry.read("witling.lock");
    registry
        .sh("echo '(' > bad.wasm; oras push $REGISTRY/acme/tools:1 bad.wasm >&2; witling update")
        .failed(2, "acme/tools:1");
    registry.cli.write(
        "witling.toml",
        format!(
            "packages.weather.source = 'oci://{}/acme/tools:9'",
            registry.host
        ),
    );
    assert_contains(
        served.log.take(json!({"event": "load-failed"})).await["message"]
            .as_str()
            .unwrap(),
        "unknown",
    );
    registry
        .sh("witling serve --config witling.toml --locked")
        .failed(2, "witling.lock is out of date");
    registry.process = None;
    registry.sh("witling update").failed(2, "cannot be reached");
    assert_eq!(
        (version_of(&served).await, registry.read("witling.lock")),
        ("2".into(), lock)
    );

    for (lock, message) in [
        ("version = 2", "it has version 2"),
        ("<<<<<<< HEAD", "it is damaged"),
    ] {
        registry.cli.write("witling.lock", lock);
        registry
            .sh("witling check weather --config witling.toml")
            .failed(2, message);
    }
}

#[tokio::test]
async fn add_asks_and_leaves_the_rest_of_the_file_as_it_was() {
    let registry = Registry::start().await;
    let needs = json!({"hosts": ["a.example"], "credentials": ["https://a.example"], "gateway": ["files__read", "rates__*\n[x]"], "data": true});
    let pushed = registry.publish(1, needs);
    let before = "# Ours.\r\n[packages.files] # built in\r\nsource = 'files'\r\n# The end.";
    registry.cli.write("witling.toml", before);
    let add = "witling add oci://$REGISTRY/acme/tools:1 --config witling.toml";
    for asked in [add.into(), format!("echo n | {add}")] {
        registry
            .sh(&asked)
            .failed(2, "needs a credential for https://a.example");
        assert!(
            registry.read("witling.toml") == before && !registry.cli.path("witling.lock").exists()
        );
    }
    registry.sh(&format!("echo y | {add}")).ok();
    let expected = r#"

[packages.weather]
source = REFERENCE
allow_hosts = ["a.example"]
gateway = ["files__read"]
data = true
# credentials = [{ origin = "https://a.example", headers = { authorization = "Bearer ${YOUR_VARIABLE}" } }]
# add ["rates__*\n[x]"] to gateway, once this file has those packages
"#;
    assert_eq!(
        registry.read("witling.toml"),
        before.to_owned()
            + &expected
                .replace("REFERENCE", &pushed["reference"].to_string())
                .replace('\n', "\r\n")
    );
    assert_eq!(
        registry
            .sh("witling call weather version --config witling.toml --locked")
            .ok(),
        "1"
    );
    registry.sh(&format!("{add} --yes")).failed(2, "already");

    registry.cli.write(
        "sub/inline.toml",
        "packages = { files = { source = 'files' } } # inline\n",
    );
    registry.sh("witling add weather --config sub/inline.toml --name 'a b' -y; witling add code -y --config new.toml").ok();
    assert_contains(&registry.read("sub/inline.toml"), "# inline");
    assert_eq!(
        registry
            .sh("witling call 'a b' version --config sub/inline.toml")
            .ok(),
        "1"
    );
    assert_eq!(
        registry.read("new.toml"),
        "[packages.code]\nsource = \"code\"\n"
    );
}

#[tokio::test]
async fn sources_on_the_command_line_are_held_to_the_lock_and_to_what_is_revoked() {
    let registry = Registry::start().await;
    let first = registry.publish(1, json!({}));
    registry
        .sh("witling add oci://$REGISTRY/acme/tools:1 -y; witling pack weather -o old.tar.gz")
        .ok();
    registry.publish(2, json!({}));
    registry
        .sh("witling add oci://$REGISTRY/acme/tools:1 -y --name twin")
        .ok();
    assert_eq!(
        registry
            .sh("witling call weather version --config witling.toml")
            .ok(),
        "1"
    );
    assert_contains(registry.sh("witling update twin").ok(), "weather: sha256:");

    registry
        .cli
        .write("witling.toml", format!("revoked = [{}]", first["digest"]));
    registry
        .sh("witling call old.tar.gz version --config witling.toml")
        .failed(2, "has been revoked");
    registry
        .sh("witling add 'https://localhost/a.wasm?key=1'")
        .failed(2, "may hold a secret");
    let pushed = "cp weather/a.js .; oras push $REGISTRY/acme/plain:1 a.js >&2; witling call oci://$REGISTRY/acme/plain:1 version";
    assert_eq!(registry.sh(pushed).ok(), "2");
}
