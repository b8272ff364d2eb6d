//! `realm.yml`, the manifest, and prebuilt modules.

use std::fs;

use serde_json::{Value, json};
use witling::{CrashKind, Source};

use super::{JS, MANIFEST, Realm, manifest, names};
use crate::support::{Expect, assert_contains, guest_path, host, load};

#[tokio::test]
async fn a_module_of_any_abi_is_held_to_the_manifest() {
    let input = json!({"properties": {"ids": {"items": {"type": "integer"}}}});
    let listing = manifest(&[(
        "echo",
        input,
        json!({"properties": {"ids": {"maxItems": 1}}}),
    )]);
    for guest in ["reactor-rust", "command-c", "native-rust"] {
        let realm = Realm::new(&[(MANIFEST, &listing)]);
        realm.write("dist/handlers.wasm", fs::read(guest_path(guest)).unwrap());
        let package = realm.load().await;
        assert_eq!(
            (package.name(), names(&package).await),
            ("my-realm", vec!["t.echo"])
        );
        assert_eq!(
            package.call("t_echo", r#"{"ids":[1]}"#).await.text(),
            r#"{"ids":[1]}"#
        );
        let echo = |args| package.call("t.echo", args);
        echo(r#"{"ids":[1,"x"]}"#)
            .await
            .refused(r#"args/ids/1: "x" is not of type "integer""#);
        echo(r#"{"ids":[1,2]}"#)
            .await
            .crashed(CrashKind::Protocol, "value/ids: [1,2] has more than 1 item");
        package
            .call("t.fail", "{}")
            .await
            .refused("no tool named t.fail");

        let adapted = load(Source::bytes(
            "adapted",
            host().adapt(realm.path()).await.unwrap(),
        ))
        .await;
        assert_eq!(
            adapted.tools().await.unwrap(),
            package.tools().await.unwrap()
        );
        assert_eq!(adapted.call("t.echo", "[]").await.text(), "[]");
    }
}

#[tokio::test]
async fn a_union_says_what_is_wrong_with_the_case_that_was_meant() {
    let case = |kind| json!({"properties": {"kind": {"const": kind}, "n": {"type": "integer"}}});
    let nick = json!({"anyOf": [{"type": "string"}, {"type": "null"}]});
    let input = json!({"properties": {"pet": {"oneOf": [case("cat"), case("dog")]}, "nick": nick}});
    let package = Realm::echoing(&[("f", input, json!({}))]).load().await;
    for (args, expected) in [
        (
            r#"{"pet": {"kind": "dog", "n": "x"}}"#,
            r#"args/pet/n: "x" is not of type "integer""#,
        ),
        (
            r#"{"pet": {"kind": "owl"}}"#,
            r#"args/pet: it fits none of its choices: "cat" was expected; "dog""#,
        ),
        (r#"{"nick": 3}"#, r#"3 is not of type "string""#),
    ] {
        package.call("t.f", args).await.refused(expected);
    }
}

#[tokio::test]
async fn source_wins_and_only_what_is_in_both_is_offered() {
    let realm = Realm::echoing(&["both", "listed"].map(|name| (name, json!({}), json!({}))));
    realm.write(
        JS,
        "export const both = () => 'source', unlisted = () => 1;",
    );
    let package = realm.load().await;
    assert_eq!(names(&package).await, ["t.both"]);
    assert_contains(&package.warnings()[0], "t.listed is not offered");
    assert_eq!(package.call("t.both", "{}").await.value(), "source");
    package
        .call("t.unlisted", "{}")
        .await
        .refused("no tool named");
}

#[tokio::test]
async fn a_bad_file_is_named_with_its_fault() {
    let entry = |schema: Value| manifest(&[("f", schema, json!({}))]);
    let twice = manifest(&[("f", json!({}), json!({})), ("f", json!({}), json!({}))]);
    for (path, text, expected) in [
        (
            "realm.yml",
            "name: a\nhost: docker",
            "realm.yml: `host` is docker",
        ),
        ("realm.yml", "name: a\nhost: jvm", "\"jvm\", and only wasm"),
        ("realm.yml", "description: a", "missing field `name`"),
        ("realm.yml", "name: a\n b: [", "line 2"),
        (
            "realm.yml",
            &format!("name: a\nb: {}", "[".repeat(100_000)),
            "realm.yml: ",
        ),
        (
            MANIFEST,
            r#"{"version": 2, "entries": []}"#,
            "only 1 is known",
        ),
        (
            MANIFEST,
            "{\n,",
            "dist/manifest.json: key must be a string at line 2",
        ),
        (
            MANIFEST,
            &entry(json!({})).replace("inputSchema", "input_schema"),
            "spelled inputSchema",
        ),
        (MANIFEST, &twice, "two entries are named t.f"),
        (
            MANIFEST,
            &entry(json!({"type": "text"})),
            "the input schema of t.f: at #/type",
        ),
        (
            MANIFEST,
            &entry(json!({"$ref": "https://example.com/a.json"})),
            "not a JSON Pointer into the same schema",
        ),
        (
            MANIFEST,
            &entry(json!({"$ref": "file:///a.json"})),
            "not a JSON Pointer into the same schema",
        ),
        (
            MANIFEST,
            &entry(json!({"anyOf": [{"$ref": "#"}]})),
            "applies itself without end",
        ),
        (
            "dist/handlers.wasm",
            "text",
            "dist/handlers.wasm: the file is not WebAssembly",
        ),
    ] {
        let realm = Realm::echoing(&[]);
        realm.write(path, text);
        assert_contains(&realm.error().await, expected);
    }
    assert_contains(&Realm::new(&[]).error().await, "it has none of");
}

#[tokio::test]
async fn an_inner_id_cannot_redirect_references_in_any_draft() {
    let realm = |draft: &str, id: &str| {
        let inner = json!({id: "http://a.example/", "type": "string"});
        let schema = json!({
            "$schema": format!("http://json-schema.org/{draft}/schema#"),
            "definitions": {"a": {}},
            "properties": {"a": {"$ref": "#/definitions/a"}, "b": inner},
        });
        Realm::echoing(&[("f", schema, json!({}))])
    };
    assert_contains(&realm("draft-07", "$id").error().await, "an inner $id");
    assert_contains(&realm("draft-04", "id").error().await, "an inner $id");
    assert_eq!(names(&realm("draft-07", "id").load().await).await, ["t.f"]);
}

/// `count` definitions, each of which `link` makes from a reference to the next.
fn chain(count: usize, link: impl Fn(Value) -> Value) -> Value {
    let definitions = (0..count).map(|index| {
        let next = json!({"$ref": format!("#/$defs/{}", (index + 1) % count)});
        (index.to_string(), link(next))
    });
    json!({"$ref": "#/$defs/0", "$defs": Value::Object(definitions.collect())})
}

#[tokio::test]
async fn no_schema_holds_up_the_host() {
    let items = |next| json!({"items": next});
    for schema in [
        chain(50, |next| json!({"allOf": [next, next]})),
        chain(10_000, items),
    ] {
        assert_contains(
            &Realm::echoing(&[("f", schema, json!({}))]).error().await,
            "than",
        );
    }

    let nested = format!("{}0{}", "[".repeat(120), "]".repeat(120));
    let wrapped = |next| (0..25).fold(items(next), |inner, _| json!({"not": {"not": inner}}));
    let quadratic = json!({"allOf": vec![json!({"items": {"minimum": 0}}); 9000]});
    let realm = Realm::echoing(&[
        ("long", chain(600, items), json!({})),
        ("deep", chain(1, wrapped), json!({})),
        ("wide", quadratic, json!({})),
        ("ahead", json!({"pattern": "(?=.*x)y"}), json!({})),
        ("simple", json!({"pattern": "^[a-z]+$"}), json!({})),
        ("costly", json!({"pattern": "^(a*)*\\1$"}), json!({})),
    ]);
    let package = realm.load().await;
    let long = json!("a".repeat(500_000)).to_string();
    package.call("t.ahead", &long).await.refused("4 KiB");
    assert_eq!(package.call("t.ahead", r#""yx""#).await.text(), r#""yx""#);
    assert_eq!(package.call("t.simple", &long).await.text(), long);
    assert_eq!(package.call("t.long", &nested).await.text(), nested);
    package
        .call("t.deep", &nested)
        .await
        .refused("more than the limit");
    let wide = || package.call("t.wide", json!(vec![0; 500_000]).to_string());
    wide().await.refused("more than the limit");
    wide()
        .grant(crate::support::one_second())
        .await
        .crashed(witling::CrashKind::Timeout, "1 s");
    package
        .call("t.costly", json!("a".repeat(50) + "b").to_string())
        .await
        .refused("args: ");
    package
        .call("t.long", "[".repeat(200) + &"]".repeat(200))
        .await
        .refused("recursion limit");
}
