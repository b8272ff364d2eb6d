//! Bodies, outputs and redirects.

use std::io::{Cursor, Write};

use flate2::Compression;
use flate2::write::{GzEncoder, ZlibEncoder};
use serde_json::{Value, json};
use witling::Abi;

use super::{Client, brief, setting};
use crate::support::wat::command;
use crate::support::{Expect, MIB, assert_contains};

const INLINE: usize = 256 << 10;

fn file(path: &str) -> Value {
    json!({"type": "file", "path": path})
}

#[tokio::test]
async fn ten_redirects_are_followed_and_eleven_are_not() {
    let (world, server, grant) = setting().await;
    for client in Client::fetching(&world).await {
        assert_eq!(client.get(&grant, &server.url("/hops/10")).await, "ok");
        assert_eq!(
            client.get(&grant, &server.url("/hops/11")).await,
            "too_many_redirects"
        );
        assert_eq!(server.requests().len(), 22);
        let manual = json!({"url": server.url("/hops/1"), "follow_redirects": false});
        assert_eq!(client.send(&grant, manual).await["ok"]["status"], 302);
        assert_eq!(
            client
                .get(&grant, &server.url("/go/302?file:///etc/passwd"))
                .await,
            "invalid_request"
        );
        server.requests();
    }
    let raw = Client::raw(&world)
        .await
        .send(&grant, json!({"url": server.url("/hops/1")}))
        .await;
    assert_eq!(raw["ok"]["status"], 302);
}

#[tokio::test]
async fn a_redirect_keeps_or_drops_the_method_and_body_as_the_standard_says() {
    let (world, server, grant) = setting().await;
    let contents = vec![7; 5 * MIB];
    world
        .session
        .write("/volume/tmp/a", Cursor::new(contents.clone()))
        .await
        .unwrap();
    for client in Client::fetching(&world).await {
        for (status, method, becomes) in [
            (301, "POST", "GET"),
            (302, "POST", "GET"),
            (302, "PUT", "PUT"),
            (303, "PUT", "GET"),
            (307, "POST", "POST"),
            (308, "PATCH", "PATCH"),
        ] {
            let url = server.url(&format!("/go/{status}?/"));
            let request = json!({"url": url, "method": method, "body": file("/volume/tmp/a")});
            assert_eq!(brief(&client.send(&grant, request).await), "ok");
            let [first, second] = &server.requests()[..] else {
                panic!()
            };
            assert!(first.body() == &contents && second.method() == becomes);
            let resent = (
                second.body() == &contents,
                second.headers().contains_key("content-type"),
            );
            assert_eq!(resent, (becomes != "GET", becomes != "GET"));
        }
    }
}

#[tokio::test]
async fn bodies_have_their_types_and_headers_stay_headers() {
    let (world, server, grant) = setting().await;
    let post = |body: Value, headers: Value| json!({"url": server.url("/"), "method": "POST", "body": body, "headers": headers});
    let text = json!({"type": "text", "text": "né"});
    for client in Client::fetching(&world).await {
        for (body, headers, sent, content_type) in [
            (
                text.clone(),
                json!({"Host": "other", "content-length": "1"}),
                "né",
                "text/plain; charset=utf-8",
            ),
            (
                text.clone(),
                json!({"Content-Type": "text/csv"}),
                "né",
                "text/csv",
            ),
            (
                json!({"type": "json", "json": {"a": [1]}}),
                json!({}),
                r#"{"a":[1]}"#,
                "application/json",
            ),
        ] {
            assert_eq!(brief(&client.send(&grant, post(body, headers)).await), "ok");
            let request = &server.requests()[0];
            assert!(request.body() == sent && request.headers()["content-type"] == content_type);
            assert_contains(request.headers()["host"].to_str().unwrap(), "localhost");
        }
        for headers in [
            json!({"a": "1\r\nb: 2"}),
            json!({"a": "1\nb: 2"}),
            json!({"a: 1\r\nb": "2"}),
        ] {
            assert_eq!(
                brief(&client.send(&grant, post(text.clone(), headers)).await),
                "invalid_request"
            );
        }
        assert!(server.requests().is_empty());
    }
    let [_, sdk] = Client::fetching(&world).await;
    assert_eq!(
        sdk.send(&grant, json!({"url": server.origin})).await["ok"]["headers"]["x-many"],
        "1, 2"
    );
}

#[tokio::test]
async fn a_request_may_be_eight_mebibytes() {
    let (world, server, grant) = setting().await;
    let (client, url) = (Client::native(&world).await, server.url("/"));
    for (len, expected) in [
        (8 * MIB - url.len(), "ok"),
        (8 * MIB - url.len() + 1, "too_large"),
    ] {
        let request = json!({"url": url, "method": "POST", "body": {"type": "zeros", "len": len}});
        assert_eq!(brief(&client.send(&grant, request).await), expected);
    }
    assert_eq!(server.requests()[0].body().len(), 8 * MIB - url.len());
}

#[tokio::test]
async fn exactly_256_kibibytes_of_text_are_inline() {
    let (world, server, grant) = setting().await;
    let (most, more) = (format!("/text/{INLINE}"), format!("/text/{}", INLINE + 1));
    for client in Client::fetching(&world).await {
        assert_eq!(client.get(&grant, &server.url(&most)).await.len(), INLINE);
        assert_eq!(client.get(&grant, &server.url(&more)).await, "too_large");
        assert_eq!(
            client.get(&grant, &server.url("/binary/3")).await,
            "not_text"
        );
    }
    let client = Client::native(&world).await;
    let auto = async |path| {
        let request = json!({"url": server.url(path), "output": {"type": "auto"}});
        client.send(&grant, request).await["ok"]["body"].take()
    };
    assert_eq!(auto(&most).await["type"], "inline");
    for (path, contents) in [
        (&*more, vec![b'x'; INLINE + 1]),
        ("/binary/3", vec![0xff; 3]),
    ] {
        let body = auto(path).await;
        assert_eq!(body["bytes"], contents.len());
        assert!(
            world
                .session
                .read(body["path"].as_str().unwrap())
                .await
                .unwrap()
                == contents
        );
    }
    assert_eq!(world.names("state/sessions/s/tmp").len(), 2);
}

#[tokio::test]
async fn a_file_is_saved_whole_or_not_at_all() {
    let (world, server, grant) = setting().await;
    let path = "/volume/tmp/a/b/c";
    let save = |from: &str, to| json!({"url": server.url(from), "output": file(to)});
    for client in Client::fetching(&world).await {
        let saved = client.send(&grant, save("/text/3000000", path)).await;
        assert_eq!(
            saved["ok"]["body"],
            json!({"type": "file", "path": path, "bytes": 3_000_000})
        );

        let small = grant.clone().write_budget(MIB as u64);
        assert_eq!(
            brief(&client.send(&small, save("/binary/2000000", path)).await),
            "write_budget"
        );
        assert_eq!(
            brief(&client.send(&grant, save("/go/304?/", path)).await),
            ""
        );
        assert!(world.session.read(path).await.unwrap() == vec![b'x'; 3_000_000]);
        assert_eq!(world.names("state/sessions/s/tmp"), ["a"]);
        server.requests();

        for bad in [
            "a",
            "/package/a",
            "/volume/data/a",
            "/volume/tmp/../data/a",
            "/volume/tmp/a",
            "/volume/tmp/a/b/c/d",
        ] {
            assert_eq!(
                brief(&client.send(&grant, save("/", bad)).await),
                "bad_path",
                "{bad}"
            );
            let upload = json!({"url": server.url("/"), "method": "PUT", "body": file(bad)});
            assert_eq!(
                brief(&client.send(&grant, upload).await),
                "bad_path",
                "{bad}"
            );
        }
        assert!(server.requests().is_empty());
    }
}

#[tokio::test]
async fn a_compressed_response_is_decoded_and_a_bomb_is_stopped() {
    let (world, server, grant) = setting().await;
    let gzip = |bytes: &[u8]| {
        let mut encoder = GzEncoder::new(Vec::new(), Compression::best());
        encoder
            .write_all(bytes)
            .and_then(|()| encoder.finish())
            .unwrap()
    };
    let mut deflate = ZlibEncoder::new(Vec::new(), Compression::best());
    let deflated = deflate
        .write_all(b"text")
        .and_then(|()| deflate.finish())
        .unwrap();
    let bomb = gzip(&vec![b'x'; 10 * MIB]).repeat(500);

    let (client, grant) = (
        Client::native(&world).await,
        grant.write_budget(32 * MIB as u64),
    );
    for (coding, bytes, output, expected) in [
        ("gzip", gzip(b"text"), "inline", "text"),
        ("deflate", deflated, "inline", "text"),
        ("gzip", Vec::new(), "inline", ""),
        ("gzip", gzip(b"text")[..15].to_vec(), "inline", "connection"),
        ("gzip", b"not compressed".to_vec(), "auto", "connection"),
        ("gzip", bomb.clone(), "inline", "too_large"),
        ("gzip", bomb, "auto", "write_budget"),
    ] {
        world
            .session
            .write("/volume/tmp/a", Cursor::new(bytes))
            .await
            .unwrap();
        let url = server.url(&format!("/coded/{coding}"));
        let request = json!({"url": url, "method": "POST", "body": file("/volume/tmp/a"), "output": {"type": output}});
        let answer = client.send(&grant, request).await;
        assert_eq!(brief(&answer), expected);
        assert!(expected != "text" || answer["ok"]["headers"]["content-encoding"].is_null());
        assert_eq!(world.names("state/sessions/s/tmp"), ["a"]);
    }
    assert_eq!(server.requests()[0].headers()["accept-encoding"], "gzip");
}

#[tokio::test]
async fn subako_http_answers_misuse_and_sparse_requests() {
    let (world, server, grant) = setting().await;
    let imports = r#"(import "subako_http" "request" (func $request (param i32 i32) (result i32)))
        (import "subako_http" "read_response" (func $response (param i32 i32) (result i32)))"#;
    // Traps at a wrong code, and otherwise answers with what it read.
    let run = async |request: &str| {
        let expect = |call: &str, code: i32| {
            format!("(if (i32.ne {call} (i32.const {code})) (then unreachable))")
        };
        let steps = [
            expect("(call $response (i32.const 0) (i32.const 0))", -2),
            expect("(call $request (i32.const -1) (i32.const 2))", -1),
            format!("(local.set $i (call $request {request}))"),
            expect("(call $response (i32.const 100000) (i32.const 1))", -3),
            expect("(call $response (i32.const -1) (local.get $i))", -1),
            expect("(call $response (i32.const 100000) (local.get $i))", 0),
            expect("(call $response (i32.const 100000) (local.get $i))", -2),
            r#"(call $print `{"jsonrpc":"2.0","id":1,"result":{"content":[],"structuredContent":`)"#.into(),
            r"(call $print (i32.const 100000) (local.get $i)) (call $print `}}\n`)".into(),
        ];
        let items = format!(r#"{imports} (memory (export "memory") 200)"#);
        let package = world
            .host
            .load(command(&items, &steps.concat()))
            .await
            .unwrap();
        assert_eq!(package.abi(), Abi::Subako);
        brief(&package.call("t", "{}").grant(grant.clone()).await.value())
    };
    let url = server.url("/binary/1");
    for (members, expected) in [
        (
            r#""method":"POST","body":{"type":"text"},"headers":null"#,
            "not_text",
        ),
        (
            r#""method":"PUT","body":{"type":"json","json":{"b":1.10,"a":2}}"#,
            "not_text",
        ),
        (r#""method":"PROPFIND""#, "invalid_request"),
        (r#""timeout_ms":0"#, "invalid_request"),
        (r#""output":{"type":"file"}"#, "invalid_request"),
        (r#""verb":"GET""#, "invalid_request"),
    ] {
        assert_eq!(
            run(&format!(r#"`{{"url":"{url}",{members}}}`"#)).await,
            expected
        );
    }
    assert_eq!(run("(i32.const 0) (i32.const 0x800001)").await, "too_large");
    assert_eq!(server.requests()[1].body(), r#"{"b":1.10,"a":2}"#);
}
