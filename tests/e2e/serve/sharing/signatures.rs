//! Signatures that the real cosign has made.

use super::*;

const QUIETLY: &str = "--yes --use-signing-config=false --tlog-upload=false";

#[tokio::test]
async fn a_package_runs_only_if_the_key_signed_its_digest() {
    let mut registry = Registry::start().await;
    registry
        .sh("cosign generate-key-pair; cosign generate-key-pair --output-key-prefix other")
        .ok();
    let call = "witling call oci://$REGISTRY/acme/tools:1 version --public-key cosign.pub";
    let mut signed = String::new();
    for (version, format) in [(1, ""), (2, "--new-bundle-format=false")] {
        let digest = registry.publish(version, json!({}))["digest"]
            .as_str()
            .unwrap()
            .to_owned();
        let sign = |key| {
            registry
                .sh(&format!(
                    "cosign sign {QUIETLY} {format} --key {key}.key $REGISTRY/acme/tools@{digest}"
                ))
                .ok()
                .to_owned()
        };
        registry.sh(call).failed(2, "it has no signature");
        sign("other");
        registry.sh(call).failed(2, "is valid for the public key");
        assert_eq!(registry.cli.path("state/pulled").exists(), version > 1);
        sign("cosign");
        assert_eq!(registry.sh(call).ok(), version.to_string());
        signed = digest;
    }

    // Neither another version's signature nor an attestation stands for a signature.
    let digest = registry.publish(3, json!({}))["digest"]
        .as_str()
        .unwrap()
        .to_owned();
    let tag = |digest: &str| format!("{}.sig", digest.replace(':', "-"));
    registry
        .sh(&format!(
            "oras tag $REGISTRY/acme/tools:{} {}",
            tag(&signed),
            tag(&digest)
        ))
        .ok();
    registry.sh(&format!("echo {{}} > a.json; cosign attest {QUIETLY} --key cosign.key --predicate a.json $REGISTRY/acme/tools@{digest}")).ok();
    registry.sh(call).failed(2, "is valid for the public key");

    registry.process = None;
    let offline = |key: &str| {
        registry.sh(&format!(
            "witling call oci://$REGISTRY/acme/tools@{signed} version --public-key {key}"
        ))
    };
    registry.cli.write(
        "windows.pub",
        format!(
            "\u{feff}{}",
            registry.read("cosign.pub").replace('\n', "\r\n")
        ),
    );
    assert_eq!(offline("windows.pub").ok(), "2");
    offline("other.pub").failed(2, "cannot be reached");
    offline("cosign.key").failed(2, "holds no public key");
    registry
        .sh("witling check weather --public-key cosign.pub")
        .failed(2, "only a package in a registry");
    registry
        .sh("witling serve files weather --public-key cosign.pub")
        .failed(2, "is for a PACKAGE in a registry");
}

/// Publishes version 1 with no signature, and serves it. The text is the server's configuration.
async fn serve_unsigned() -> (Registry, String, Served) {
    let registry = Registry::start().await;
    registry.publish(1, json!({}));
    let config = format!(
        "[packages.weather]\nsource = 'oci://{}/acme/tools:1'\n",
        registry.host
    );
    registry.cli.write("witling.toml", &config);
    let served = registry.serve().await;
    (registry, config, served)
}

#[tokio::test]
async fn a_session_leaves_a_version_that_a_new_key_did_not_sign() {
    let (registry, config, served) = serve_unsigned().await;
    assert_eq!(version_of(&served.session("old")).await, "1");
    let publish_signed = |version| {
        let digest = registry.publish(version, json!({}))["digest"].clone();
        registry.sh(&format!("cosign sign {QUIETLY} --key cosign.key $REGISTRY/acme/tools@{digest}; witling update")).ok();
    };
    registry.sh("cosign generate-key-pair").ok();
    publish_signed(2);
    registry
        .cli
        .write("witling.toml", format!("{config}public_key = 'cosign.pub'"));
    until_version(&served.session("old"), "2").await;

    assert_eq!(version_of(&served.session("old")).await, "2");
    publish_signed(3);
    until_version(&served, "3").await;
    assert_eq!(version_of(&served.session("old")).await, "2");
}

#[tokio::test]
async fn requiring_a_key_stops_an_unsigned_version_and_a_wrong_digest_does_not() {
    let (registry, config, served) = serve_unsigned().await;
    registry.cli.write(
        "witling.toml",
        format!("{config}digest = 'sha256:{:064}'", 0),
    );
    served.log.take(json!({"event": "load-failed"})).await;
    assert_eq!(version_of(&served).await, "1");

    registry.sh("cosign generate-key-pair").ok();
    registry
        .cli
        .write("witling.toml", format!("{config}public_key = 'cosign.pub'"));
    served.log.take(json!({"event": "load-failed"})).await;
    failed(
        &served.call("weather__version", json!({})).await,
        "could not be loaded",
    );
    registry.sh("witling serve weather oci://$REGISTRY/acme/tools:1 --config witling.toml --public-key cosign.pub").failed(2, "has the key `public_key`");
}
