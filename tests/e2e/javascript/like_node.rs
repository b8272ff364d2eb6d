//! The same files, run in witling and in Node.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};
use witling::Grant;

use super::libraries;
use crate::support::cli::{Cli, Run};
use crate::support::server::{Protocol, Server};
use crate::support::{Expect, assert_contains, load};

/// Checks that each tool of `file` gives what it gives in Node, and tells how many there were.
async fn compare(file: &Path) -> usize {
    let server = Server::start(Protocol::Plain).await;
    let cli = Cli::new();
    let args = |dir: &Path| json!({"origin": server.origin, "dir": dir}).to_string();
    let runner = libraries().join("in-node.mjs");
    let mut node = cli.command(
        "node",
        &[
            runner.to_str().unwrap(),
            file.to_str().unwrap(),
            &args(&cli.path("")),
        ],
    );
    node.env("TZ", "UTC").env("LC_ALL", "en_US.UTF-8");
    let expected = tokio::task::spawn_blocking(|| Run::of(node, b"").json(0))
        .await
        .unwrap();
    let Value::Object(expected) = expected else {
        panic!("{expected}")
    };

    let package = load(file).await;
    assert_eq!(package.tools().await.unwrap().len(), expected.len());
    for (tool, value) in &expected {
        let call = package.call(tool, args("/volume/tmp".as_ref()));
        let report = call
            .grant(Grant::new().allow_host(&server.origin).unwrap())
            .await;
        assert_eq!(report.value(), *value, "{tool} of {}", file.display());
    }
    expected.len()
}

#[tokio::test(flavor = "multi_thread")]
async fn the_webs_apis() {
    assert!(compare(&libraries().join("like-node/web.mjs")).await > 0);
}

#[tokio::test(flavor = "multi_thread")]
async fn files() {
    assert!(compare(&libraries().join("like-node/files.mjs")).await > 0);
}

#[tokio::test(flavor = "multi_thread")]
async fn fetch() {
    assert!(compare(&libraries().join("like-node/fetch.mjs")).await > 0);
}

/// The manual has this list too.
const FAIL_WHEN_CALLED: [(&str, &str); 2] = [("luxon", "Intl"), ("turndown", "document")];

#[tokio::test(flavor = "multi_thread")]
async fn unmodified_libraries() {
    let mut working = 0;
    for file in fs::read_dir(libraries().join("uses")).unwrap() {
        let file = file.unwrap().path();
        let is_this = |(name, _): &&(&str, _)| file.file_stem().unwrap() == *name;
        if let Some((_, why)) = FAIL_WHEN_CALLED.iter().find(is_this) {
            assert_contains(load(&file).await.call("run", "{}").await.error(), why);
        } else {
            working += compare(&file).await;
        }
    }
    assert!(working >= 25);
}
