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
    let large = "x".repeat(200_000);
    for (tool, args) in [
        ("write", json!({"path": path, "text": large})),
        (
            "write",
            json!({"path": path, "text": large, "append": true}),
        ),
        (
            "edit",
            json!({"path": path, "old_text": "one", "new_text": large}),
        ),
    ] {
        assert_contains(files(tool, args).await.error(), "the volume is full");
    }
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

const TOWNS: &str = "town;fee\r\nBesançon;12 €\r\nMünster;9 €\r\n";

/// Gives `text` as programs save it, each with the `encoding` that is then needed.
fn as_saved(text: &str) -> [(Vec<u8>, Option<&'static str>); 6] {
    let marked = format!("\u{feff}{text}");
    let utf16 =
        |text: &str, bytes: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(bytes).collect();
    [
        (text.into(), None),
        (marked.as_str().into(), None),
        (utf16(&marked, u16::to_le_bytes), None),
        (utf16(&marked, u16::to_be_bytes), Some("latin1")),
        (utf16(text, u16::to_le_bytes), Some("utf-16le")),
        (
            encoding_rs::WINDOWS_1252.encode(text).0.into(),
            Some("cp1252"),
        ),
    ]
}

#[tokio::test]
async fn a_file_in_any_encoding_is_read_searched_and_changed_in_that_encoding() {
    let world = World::new();
    let (files, path) = (files(&world).await, "/volume/tmp/a");
    let changed = as_saved(&(TOWNS.replace("12 €", "3 £\r\nGenève;4") + "Zürich"));
    for ((bytes, encoding), (expected, _)) in as_saved(TOWNS).into_iter().zip(changed) {
        put(&world, path, bytes).await;
        let call = async |tool, mut args: Value| {
            (args["path"], args["encoding"]) = (path.into(), encoding.into());
            files(tool, args).await.value()
        };
        let (mut read, mut offset) = (String::new(), json!(0.0));
        while !offset.is_null() {
            let page = call("read", json!({"offset": offset, "limit": 7})).await;
            (read, offset) = (read + page["text"].as_str().unwrap(), page["next"].clone());
        }
        assert_eq!(read, TOWNS);
        let found =
            &call("search", json!({"text": "ünst", "ignore_case": null})).await["matches"][0];
        assert_eq!(
            (&found["line"], &found["text"]),
            (&json!(3), &json!("Münster;9 €"))
        );
        assert_eq!(
            call("read", json!({"offset": found["offset"]})).await["text"],
            "Münster;9 €\r\n"
        );

        call(
            "edit",
            json!({"old_text": "12 €\nM", "new_text": "3 £\nGenève;4\nM"}),
        )
        .await;
        call("write", json!({"text": "Zürich", "append": true})).await;
        assert_eq!(world.session.read(path).await.unwrap(), expected);
    }
}

#[tokio::test]
async fn an_encoding_is_never_guessed() {
    let world = World::new();
    let (files, path) = (files(&world).await, "/volume/tmp/a");
    let [.., (utf16, _), (cp1252, _)] = as_saved(TOWNS);
    put(&world, path, &*cp1252).await;
    put(&world, "/volume/tmp/b", utf16).await;
    for (tool, args, part) in [
        ("read", json!({"path": path}), "is not UTF-8 text"),
        (
            "read",
            json!({"path": path, "encoding": "ansi"}),
            "is not an encoding",
        ),
        (
            "edit",
            json!({"path": path, "old_text": "fee", "new_text": ""}),
            "is not UTF-8 text",
        ),
        (
            "write",
            json!({"path": path, "text": "é", "append": true}),
            "is not UTF-8 text",
        ),
        (
            "write",
            json!({"path": path, "text": "山", "encoding": "cp1252"}),
            "windows-1252 lacks",
        ),
    ] {
        assert_contains(files(tool, args).await.error(), part);
    }
    assert_eq!(world.session.read(path).await.unwrap(), cp1252);
    put(&world, "/volume/tmp/c", "Zu\u{308}rich").await;
    for (path, text, encoding, part) in [
        ("/volume/tmp/b", "ASCII", None, "is not UTF-8 text"),
        ("/volume/tmp/c", "é", Some("cp1252"), "is UTF-8 text"),
    ] {
        let args = json!({"path": path, "text": text, "encoding": encoding, "append": true});
        assert_contains(files("write", args).await.error(), part);
    }
    let composed = files("search", json!({"text": "Zürich"})).await.value();
    assert_eq!(composed["matches"][0]["path"], "/volume/tmp/c");
    let found = files("search", json!({"text": "e"})).await.value();
    assert_eq!(found["matches"].as_array().unwrap().len(), 1);
    assert_contains(
        found["skipped"][0]["why"].as_str().unwrap(),
        "line 2 is not UTF-8",
    );
    assert_eq!(found["skipped"][1]["path"], "/volume/tmp/b");
}

#[tokio::test]
async fn no_excerpt_or_offset_splits_a_character() {
    let world = World::new();
    let (files, path) = (files(&world).await, "/volume/tmp/a");
    let line = "山😀".repeat(MIB / 4) + "目印" + &"海".repeat(100);
    for (bytes, _) in as_saved(&line).into_iter().take(3) {
        let end = bytes.len() - 1000;
        put(&world, path, bytes).await;
        let found = &files("search", json!({"text": "目印"})).await.value()["matches"][0];
        let excerpt = found["text"].as_str().unwrap();
        assert!(line.contains(excerpt) && excerpt.contains("目印"));
        let page = async |offset: Value| {
            let page = files(
                "read",
                json!({"path": path, "offset": offset, "limit": 400}),
            )
            .await;
            page.value()["text"].as_str().unwrap().to_owned()
        };
        assert!(page(found["offset"].clone()).await.starts_with(excerpt));
        for offset in end..end + 7 {
            assert!(line.contains(&page(offset.into()).await));
        }
    }
}

#[tokio::test]
async fn an_edit_replaces_exactly_what_it_was_asked_to() {
    let world = World::new();
    let (files, path) = (files(&world).await, "/volume/tmp/a");
    put(&world, path, "a.b a.b\nc").await;
    let edit = async |old, all| {
        files(
            "edit",
            json!({"path": path, "old_text": old, "new_text": "$0", "replace_all": all}),
        )
        .await
    };
    assert_contains(edit("a.b", false).await.error(), "2 times");
    assert_contains(edit("a b", true).await.error(), "does not have");
    assert_contains(edit("", true).await.error(), "is empty");
    let folder = files("write", json!({"path": format!("{path}/"), "text": ""})).await;
    assert_contains(folder.error(), "name a file");
    assert_eq!(edit("a.b", true).await.value()["replaced"], 2);
    assert_eq!(world.session.read(path).await.unwrap(), b"$0 $0\nc");
}

#[tokio::test]
async fn a_missing_name_suggests_one_that_looks_the_same() {
    let world = World::new();
    let files = files(&world).await;
    put(
        &world,
        "/volume/tmp/Re\u{301}sume\u{301}/9.41\u{202f}AM.png",
        "",
    )
    .await;
    let error = async |path: &str| {
        files("view_image", json!({"path": path}))
            .await
            .error()
            .to_owned()
    };
    let escaped = r#""/volume/tmp/Re\u0301sume\u0301/9.41\u202fAM.png""#;
    assert_contains(&error("/volume/tmp/Résumé/9.41 am.png").await, escaped);
    assert!(
        error("/volume/tmp/Résumé/9.42 AM.png")
            .await
            .ends_with("no such file or folder")
    );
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
        "native, 7 tools",
    );
}
