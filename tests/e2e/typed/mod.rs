//! Typed WIT from schemas, called on a linker that has nothing of witling's.

mod properties;

use std::fs;

use serde_json::{Value, json};
use wasmtime::component::Val;
use wasmtime_wasi::{FsPerms, WasiCtx};
use witling::{Source, TypedComponent};

use crate::composing::wac_plug_all;
use crate::realms::Realm;
use crate::support::bare::Bare;
use crate::support::cli::Cli;
use crate::support::{Expect, assert_contains, guest_path, host, load, repository};

const INTERFACE: &str = "local:my-realm/t";

async fn typed(entries: &[(&str, Value, Value)]) -> TypedComponent {
    host()
        .adapt_typed(Realm::echoing(entries).path())
        .await
        .unwrap()
}

fn text(text: &str) -> Val {
    Val::String(text.into())
}

fn ok(value: Option<Val>) -> Val {
    Val::Result(Ok(value.map(Box::new)))
}

#[track_caller]
fn failure(result: Val, case: &str) -> String {
    if let Val::Result(Err(Some(failure))) = &result
        && let Val::Variant(name, Some(message)) = &**failure
        && let Val::String(message) = &**message
        && name == case
    {
        return message.clone();
    }
    panic!("{result:?}")
}

#[tokio::test(flavor = "multi_thread")]
async fn an_application_calls_a_reactor_and_a_subako_module_through_their_wit() {
    let mut plugs = Vec::new();
    for (guest, name) in [("realm-shop", "shop"), ("subako-rust", "notes")] {
        let typed = host().adapt_typed(guest_path(guest)).await.unwrap();
        let blessed = format!("guests/compose/checkout/wit/deps/{name}.wit");
        let expected = fs::read_to_string(repository().join(&blessed)).unwrap();
        assert_eq!(
            typed.wit, expected,
            "to accept this: witling wit target/guests/{guest} > {blessed}"
        );
        plugs.push(typed.component);
    }
    let application = wac_plug_all(&fs::read(guest_path("compose-checkout")).unwrap(), &plugs);

    let (volume, mut wasi) = (tempfile::tempdir().unwrap(), WasiCtx::builder());
    wasi.preopened_dir(&volume, "/volume/tmp", FsPerms::ReadWrite)
        .unwrap();
    let mut bare = Bare::with_wasi(&application, wasi.build()).unwrap();
    let mut buy = |sku, quantity| {
        // Its WASI blocks.
        tokio::task::block_in_place(|| {
            bare.call_function(None, "buy", &[text(sku), Val::U32(quantity)])
        })
    };
    assert_eq!(buy("tea", 2), ok(Some(text("1100 cents, Currency::Eur"))));
    assert_eq!(buy("pot", 1), ok(Some(text("3100 cents, Currency::Eur"))));
    assert_contains(&format!("{:?}", buy("cup", 1)), "there is no product");

    let hosted = load(Source::bytes("application", application)).await;
    assert_eq!(
        hosted
            .call("buy", r#"{"sku": "tea", "quantity": 1}"#)
            .await
            .value(),
        "650 cents, Currency::Eur"
    );
}

#[test]
fn the_command_reports_each_fallback_and_keeps_the_json_interface() {
    let cli = Cli::new();
    let run = cli.run(&["adapt", "%realm-shop", "--typed", "-o", "shop.wasm"]);
    let note =
        "witling: orders.quote: input/metadata stays JSON text, because it is a free-form object\n";
    assert_eq!((run.ok(), &*run.stderr), ("", note));
    let order = r#"{"lines": [], "delivery": {"type": "pickup"}}"#;
    assert_eq!(
        cli.run(&["call", "shop.wasm", "orders.quote", order])
            .json(0)["totalCents"],
        0
    );
    assert_contains(
        cli.run(&["wit", "%realm-shop"]).ok(),
        "quote: func(input: order) -> result<price, failure>;",
    );
    cli.run(&["wit", "%reactor-wat"])
        .failed(2, "it lists no tools");
    cli.run(&["wit", "%fixture-plain"])
        .failed(2, "WIT types of its own");
}

#[tokio::test]
async fn what_wit_cannot_say_falls_back_alone() {
    let tree = json!({
        "type": "object",
        "description": "A node.\u{202e} */\n}\rinterface evil {",
        "required": ["children", "either", "id", "remote"],
        "properties": {
            "id": {"type": "integer"},
            "children": {"type": "array", "items": {"$ref": "#"}},
            "either": {"anyOf": [{"type": "string"}, {"type": "number"}]},
        },
    });
    let doubling = (0..40).map(|n| {
        let next = json!({"$ref": format!("#/$defs/{}", n + 1)});
        (
            n.to_string(),
            json!({"type": "object", "properties": {"a": next, "b": next}}),
        )
    });
    let mut bomb = json!({"$ref": "#/$defs/0", "$defs": Value::Object(doubling.collect())});
    bomb["$defs"]["40"] = json!({"type": "string"});
    let typed = typed(&[
        ("tree", tree, json!(null)),
        ("wide", bomb, json!({"type": "null"})),
    ])
    .await;
    assert_contains(
        &typed.wit,
        "children: list<json>,\n    either: json,\n    id: s64,",
    );
    let reasons = [
        "input/children/* stays JSON text, because it is recursive",
        "input/either stays JSON text, because it is a union with no tag",
        "input/remote stays JSON text, because it has no schema",
        "output stays JSON text, because its schema gives no type",
    ];
    assert_eq!(
        typed.fallbacks[..4],
        reasons.map(|reason| format!("t.tree: {reason}"))
    );
    assert_contains(&typed.fallbacks.join("\n"), "its type is too large");
}

#[tokio::test]
async fn a_value_that_does_not_fit_is_a_failure_with_its_path() {
    let small = json!({"type": "object", "required": ["n"], "properties": {"n": {"type": "integer", "format": "uint8"}}});
    let empty = json!({"type": "object", "properties": {}});
    let typed = typed(&[
        ("check", json!({}), json!({"type": "array", "items": small})),
        ("half", json!({"type": "number"}), json!({})),
        ("ping", empty.clone(), empty),
    ])
    .await;
    let mut bare = Bare::new(&typed.component).unwrap();
    let mut check = |json| bare.call_function(Some(INTERFACE), "check", &[text(json)]);
    let record = Val::Record(vec![("n".into(), Val::U8(100))]);
    assert_eq!(
        check(r#"[{"n": 1e2, "more": 1}]"#),
        ok(Some(Val::List(vec![record])))
    );
    for (json, expected) in [
        (
            r#"[{"n": 1}, {"n": 256}]"#,
            "value/1/n: expected an integer from 0 to 255, and found 256",
        ),
        (r#"[{"n": 1.5}]"#, "value/0/n: expected an integer"),
        ("[{}]", "value/0/n: this is missing"),
        ("null", "value: expected an array, and found null"),
    ] {
        assert_contains(&failure(check(json), "crash"), expected);
    }
    assert_contains(&failure(check("{"), "refused"), "input: this is not JSON");
    let half = bare.call_function(Some(INTERFACE), "half", &[Val::Float64(f64::NAN)]);
    assert_contains(&failure(half, "refused"), "finite");
    assert_eq!(bare.call_function(Some(INTERFACE), "ping", &[]), ok(None));
}

#[tokio::test]
async fn unions_that_share_a_large_branch_are_not_expanded_without_end() {
    let case = |name| json!({"properties": {"k": {"const": name, "default": name}}, "description": "x".repeat(100_000)});
    let union = json!({"oneOf": [{"$ref": "#/$defs/a"}, {"$ref": "#/$defs/b"}]});
    let fields = Value::Object((0..500).map(|n| (format!("f{n}"), union.clone())).collect());
    let typed = typed(&[(
        "f",
        json!({"properties": fields, "$defs": {"a": case("a"), "b": case("b")}}),
        json!({}),
    )])
    .await;
    assert!(typed.wit.len() < 4 << 20);
    assert_contains(&typed.fallbacks[0], "unions are too large");
}

#[tokio::test]
async fn a_long_description_is_not_copied_to_thousands_of_cases() {
    let names = Vec::from_iter((0..2000).map(|n| format!("a{n}")));
    let many = json!({"description": "x".repeat(100_000), "enum": names});
    let typed = typed(&[("f", json!({"oneOf": [{"const": "z"}, many]}), json!({}))]).await;
    assert_contains(&typed.fallbacks.join("\n"), "unions are too large");
}
