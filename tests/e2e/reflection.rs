//! A component that was written for no host in particular.

use serde_json::{Value, json};
use witling::{CrashKind, Grant, Level, Source};

use crate::support::cli::Cli;
use crate::support::{Expect, assert_contains, guest, guest_path, load, repository};

const DRAWING: &str = concat!(
    r#"{"shapes":["dot",{"line":[{"x":-1,"y":2,"label":null},{"x":3,"y":4,"label":"é"}]},{"blob":[0,255]}],"#,
    r#""unit":"inches","style":["dashed"],"scale":0.1,"mark":"😀","maybe":{"some":null},"#,
    r#""checked":{"ok":18446744073709551615}}"#,
);

#[tokio::test]
async fn each_function_is_a_tool_and_err_is_an_error() {
    let package = guest("fixture-plain").await;
    let divide =
        |a: i64, b: i64| package.call("divide", json!({"dividend": a, "divisor": b}).to_string());
    assert_eq!(divide(i64::MIN + 1, -1).await.text(), "9223372036854775807");
    assert_eq!(divide(1, 0).await.error(), "division by zero");
    divide(i64::MIN, -1).await.crashed(CrashKind::Trap, "");

    let copy = package.call("shapes.copy", format!(r#"{{"drawing": {DRAWING}}}"#));
    assert_eq!(copy.await.text(), DRAWING);
    assert_eq!(
        package
            .call("shapes.locate", r#"{"found": true}"#)
            .await
            .text(),
        "null"
    );
    let lost = package.call("shapes.locate", r#"{"found": false}"#).await;
    assert_eq!(lost.error(), r#"{"x":1,"y":2,"label":null}"#);
    package
        .call("repeat", r#"{"times": 1048575}"#)
        .await
        .crashed(CrashKind::Output, "1 MiB");
}

#[tokio::test]
async fn a_wrong_argument_is_refused_with_its_path_and_type() {
    let package = guest("fixture-plain").await;
    for (right, wrong, why) in [
        (
            r#""x":3"#,
            r#""x":2147483648"#,
            "args.drawing.shapes[1].line[1].x must be an integer from -2147483648 to 2147483647 (s32), and is 2147483648",
        ),
        (
            r#""x":3,"#,
            "",
            "args.drawing.shapes[1].line[1].x is missing",
        ),
        (
            r#""x":3"#,
            r#""z":3"#,
            r#"cannot have "z"; it takes "x", "y", "label""#,
        ),
        (
            r#""dot""#,
            r#""line""#,
            r#"shapes[0] must be one of "dot", {"line": …}, {"blob": …}"#,
        ),
        (
            "inches",
            "feet",
            r#"args.drawing.unit must be one of "pixels", "inches""#,
        ),
        ("0.1", "1e39", "scale must be a number (f32)"),
        ("😀", "ab", "mark must be a string of one character"),
        (
            "615",
            "616",
            "checked.ok must be an integer from 0 to 18446744073709551615",
        ),
    ] {
        let args = format!(r#"{{"drawing": {}}}"#, DRAWING.replace(right, wrong));
        package.call("shapes.copy", args).await.refused(why);
    }
    package
        .call("divide", "[1, 2]")
        .await
        .refused(r#"args must be an object with "dividend", "divisor""#);
    package
        .call("copy", "{}")
        .await
        .refused("there are divide, repeat, setting, shapes.copy");
}

#[test]
fn a_function_with_a_resource_is_named_with_the_reason() {
    let cli = Cli::new();
    let why = "shapes.paint is not offered as a tool: its parameter `on` has a resource";
    let run = cli.run(&["tools", "%fixture-plain"]);
    assert_eq!(
        run.ok(),
        "divide\nrepeat\nsetting\nshapes.copy\nshapes.locate"
    );
    assert_contains(&run.stderr, why);
    cli.run(&["call", "%fixture-plain", "shapes.paint"])
        .failed(2, &format!("refused: {why}"));
}

#[tokio::test]
async fn descriptions_come_from_the_docs_in_the_binary() {
    let mut resolve = wit_parser::Resolve::new();
    let (id, _) = resolve
        .push_dir(repository().join("tests/fixtures/plain/wit"))
        .unwrap();
    let docs = wit_parser::PackageMetadata::extract(&resolve, id)
        .encode()
        .unwrap();
    let mut wasm = std::fs::read(guest_path("fixture-plain")).unwrap();
    let size = docs.len() + 13;
    wasm.extend(
        [0, size as u8 | 0x80, (size >> 7) as u8, 12]
            .iter()
            .chain(b"package-docs")
            .chain(&docs),
    );

    let package = load(Source::bytes("documented", wasm)).await;
    let tools: Value = json!(package.tools().await.unwrap());
    assert_eq!(tools[0]["description"], "Divides two whole numbers.");
    assert_eq!(
        tools[0]["outputSchema"],
        json!({"type": "integer", "minimum": i64::MIN, "maximum": i64::MAX})
    );
    assert_eq!(tools[3]["description"], "Gives back the drawing.");
    let drawing = &tools[3]["inputSchema"]["properties"]["drawing"];
    assert_eq!(
        drawing["properties"]["unit"]["description"],
        "pixels: Tiny ones."
    );
    assert_contains(&drawing.to_string(), "From the left.");
    assert!(jsonschema::is_valid(
        drawing,
        &serde_json::from_str(DRAWING).unwrap()
    ));
}

#[tokio::test]
async fn its_configuration_is_empty_unless_granted() {
    let package = guest("fixture-plain").await;
    let setting = |grant| package.call("setting", r#"{"name": "PATH"}"#).grant(grant);
    assert_eq!(setting(Grant::new()).await.value(), json!([null, null, 0]));
    let report = setting(Grant::new().env("PATH", "a")).await;
    assert_eq!(report.value(), json!(["a", "a", 1]));
    assert_eq!(
        (report.logs[0].level, &*report.logs[0].message),
        (Level::Error, "setting: PATH")
    );
}

#[tokio::test]
async fn a_type_that_unfolds_without_end_is_left_out() {
    let doubled =
        (1..=15).map(|level| format!("(type $t{level} (list (tuple $t{0} $t{0})))", level - 1));
    let text = format!(
        r#"(component
          (core module $m (memory (export "m") 1) (func (export "f") (result i32) (i32.const 7)))
          (core instance $i (instantiate $m))
          (type $t0 (list u8)) {}
          (func (export "huge") (result $t15) (canon lift (core func $i "f") (memory (core memory $i "m"))))
          (func (export "small") (result u8) (canon lift (core func $i "f"))))"#,
        doubled.collect::<String>()
    );
    let package = load(Source::bytes("bomb", text)).await;
    assert_contains(
        &package.warnings()[0],
        "huge is not offered as a tool: its result is too large",
    );
    assert_eq!(package.call("small", "{}").await.text(), "7");
}

#[tokio::test]
async fn small_arguments_cannot_unfold_into_gigabytes() {
    let fields: String = (0..1000)
        .map(|n| format!(r#"(field "f{n}" (option u8))"#))
        .collect();
    let text = format!(
        r#"(component
          (core module $m (memory (export "m") 1) (func (export "f") (param i32 i32))
            (func (export "alloc") (param i32 i32 i32 i32) (result i32) (i32.const 8)))
          (core instance $i (instantiate $m))
          (type $wide (record {fields}))
          (export $named "wide" (type $wide))
          (func (export "take") (param "all" (list $named))
            (canon lift (core func $i "f") (memory (core memory $i "m")) (realloc (core func $i "alloc")))))"#
    );
    let package = load(Source::bytes("wide", text)).await;
    let take = |count| package.call("take", json!({"all": vec![json!({}); count]}).to_string());
    assert_eq!(take(3).await.text(), "null");
    take(300_000).await.refused("limit of 64 MiB");
}
