//! The built-in package `files`.

use std::io::Cursor;

use serde_json::{Value, json};
use witling::{Grant, Report, Source};

use crate::support::cli::Cli;
use crate::support::files::World;
use crate::support::{Expect, MIB, assert_contains};

async fn files(world: &World) -> impl AsyncFn(&str, Value) -> Report {
    let package = world.host.load(Source::files()).await.unwrap();
    let session = world.session.clone();
    let grant = Grant::new().write_budget(100_000);
    async move |tool, args| {
        package
            .call(tool, args.to_string())
            .session(&session)
            .grant(grant.clone())
            .await
    }
}

async fn put(world: &World, path: &str, contents: impl Into<Vec<u8>>) {
    world
        .session
        .write(path, Cursor::new(contents.into()))
        .await
        .unwrap();
}

#[tokio::test]
async fn pages_add_up_to_the_file() {
    let world = World::new();
    let files = files(&world).await;
    for text in [
        "a line é\r\n".repeat(5000),
        "€😀".repeat(9000),
        String::new(),
    ] {
        put(&world, "/volume/tmp/a", &*text).await;
        let (mut read, mut offset) = (String::new(), json!(0));
        while !offset.is_null() {
            let page = files("read", json!({"path": "/volume/tmp/a", "offset": offset}))
                .await
                .value();
            let part = page["text"].as_str().unwrap();
            assert!(part.len() <= 16 << 10 && page["bytes"] == text.len());
            (read, offset) = (read + part, page["next"].clone());
        }
        assert!(read == text);
    }
    put(&world, "/volume/tmp/a", [0, 1]).await;
    assert_contains(
        files("read", json!({"path": "/volume/tmp/a"}))
            .await
            .error(),
        "not UTF-8 text",
    );
    assert_contains(
        files("read", json!({"path": "a"})).await.error(),
        "such as /volume/tmp/a",
    );
}

#[tokio::test]
async fn a_listing_comes_in_pages_and_has_only_what_is_granted() {
    let world = World::new();
    let files = files(&world).await;
    let top = files("list", json!({})).await.value();
    assert_eq!(
        top,
        json!({"entries": [{"path": "/volume/tmp", "bytes": null}], "next": null})
    );
    world
        .native()
        .await
        .check(json!([["touch", "/volume/tmp", 201]]))
        .await;
    let first = files("list", json!({"path": "/volume/tmp"})).await.value();
    let last = files(
        "list",
        json!({"path": "/volume/tmp", "offset": first["next"]}),
    )
    .await
    .value();
    assert_eq!(
        last,
        json!({"entries": [{"path": "/volume/tmp/99", "bytes": 0}], "next": null})
    );
}

#[tokio::test]
async fn a_search_says_where_to_read() {
    let world = World::new();
    let files = files(&world).await;
    put(&world, "/volume/tmp/a/b", "one\ntwo Needles\n").await;
    put(&world, "/volume/tmp/binary", "\0needle").await;
    put(&world, "/volume/tmp/long", "x".repeat(MIB - 3) + "needle").await;
    let found = files("search", json!({"text": "NEEDLE", "ignore_case": true}))
        .await
        .value();
    assert_eq!(
        found["matches"],
        json!([
            {"path": "/volume/tmp/a/b", "line": 2, "offset": 4, "text": "two Needles"},
            {"path": "/volume/tmp/long", "line": 1, "offset": MIB - 5, "text": "xxneedle"},
        ])
    );
    put(&world, "/volume/tmp/many", "hay\n".repeat(51)).await;
    let found = files("search", json!({"text": "hay"})).await.value();
    assert!(found["more"] == true && found["matches"].as_array().unwrap().len() == 50);
}

#[tokio::test]
async fn writing_and_deleting_lose_nothing_by_accident() {
    let world = World::new();
    let (files, path) = (files(&world).await, "/volume/tmp/a/b");
    files("write", json!({"path": path, "text": "one"}))
        .await
        .text();
    let appended = files(
        "write",
        json!({"path": path, "text": " two", "append": true}),
    )
    .await;
    assert_eq!(appended.value()["bytes"], 7);
    files("write", json!({"path": path, "text": "x".repeat(200_000)}))
        .await
        .error();
    for refused in [
        json!({"path": "/volume/tmp/a"}),
        json!({"path": "/volume/tmp/a/..", "recursive": true}),
    ] {
        files("delete", refused).await.error();
    }
    assert_eq!(world.session.read(path).await.unwrap(), b"one two");
    assert_eq!(world.names("state/sessions/s/tmp/a"), ["b"]);
    files(
        "delete",
        json!({"path": "/volume/tmp/a", "recursive": true}),
    )
    .await
    .text();
    assert_eq!(world.used().await, 0);
}

#[test]
fn it_is_known_by_its_name_wherever_a_package_is_taken() {
    let cli = Cli::new();
    cli.pipe(&["volume", "put", "/volume/tmp/a", "-"], crate::subako::GIF)
        .ok();
    let shown = cli.run(&[
        "call",
        "files",
        "view_image",
        r#"{"path": "/volume/tmp/a"}"#,
        "--json",
    ]);
    assert_eq!(shown.json(0)["content"][0]["mimeType"], "image/gif");
    let relayed = cli.run(&[
        "call",
        "%reactor-wat",
        "t.relay",
        r#"{"tool": "files__list"}"#,
        "--with=files",
    ]);
    assert_contains(relayed.ok(), "/volume/tmp");
    cli.write("witling.toml", "[packages.mine]\nsource = 'files'");
    assert_contains(
        cli.run(&["check", "mine", "--config=witling.toml"]).ok(),
        "native, 6 tools",
    );
}
