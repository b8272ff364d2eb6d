//! What the authors of realms, and the models that call them, really write.

use serde_json::json;

use super::{JS, MANIFEST, Realm, TS, call, manifest};
use crate::support::{Expect, assert_contains};

#[tokio::test]
async fn a_whole_float_is_an_integer_and_a_needless_null_is_absent() {
    let schema = json!({"type": "object", "required": ["n"], "properties": {
        "n": {"type": "integer"}, "page": {"type": "object"}, "clear": {"type": "string", "nullable": true},
    }});
    let package = Realm::echoing(&[("a", schema.clone(), json!({}))])
        .load()
        .await;
    let sloppy = r#"{"page": null, "n": 6.0, "clear": null}"#;
    assert_eq!(
        package.call("t.a", sloppy).await.text(),
        r#"{"n":6,"clear":null}"#
    );
    package
        .call("t.a", r#"{"n": null}"#)
        .await
        .refused("args/n: null is not");

    let source = "export const a = () => ({ n: 1, page: null });";
    let answering = Realm::new(&[
        (JS, source),
        (MANIFEST, &manifest(&[("a", json!({}), schema)])),
    ]);
    assert_eq!(
        answering.load().await.call("t.a", "{}").await.text(),
        r#"{"n":1}"#
    );
}

#[test]
fn a_package_is_reached_by_its_name_and_a_tool_by_its_own() {
    let source = "export function go(_, ctx) {
        ctx.gateway.files.write({ path: '/volume/tmp/a', text: 'kept' });
        return ctx.call('files__read', { path: '/volume/tmp/a' }).text;
    }";
    let realm = Realm::new(&[(JS, source), ("dependencies/other.yml", "")]);
    assert_eq!(
        realm
            .0
            .run(&["call", "realm", "my_realm.go", "--with=files"])
            .json(0),
        "kept"
    );
    assert_contains(
        &realm.0.run(&["check", "realm"]).stderr,
        "dependencies/ is not supported",
    );
}

#[tokio::test]
async fn a_locale_is_refused_and_not_ignored() {
    let package = Realm::new(&[(JS, "export const run = ({ code }) => eval(code);")])
        .load()
        .await;
    let run = async |code: &str| call(&package, "run", &json!({"code": code}).to_string()).await;
    for code in [
        "1234.5.toLocaleString('de')",
        "1234n.toLocaleString('de')",
        "[1234].toLocaleString('de')",
        "new Uint8Array(1).toLocaleString('de')",
        "new Date(0).toLocaleDateString('en-GB')",
        "new Date(0).toLocaleTimeString(undefined, { timeZone: 'Asia/Tokyo' })",
        "'i'.toLocaleUpperCase('tr')",
        "'a10'.localeCompare('a2', undefined, { numeric: true })",
    ] {
        assert_contains(run(code).await.error(), "there is no Intl");
    }
    let plain = "[[1, 2n].toLocaleString(), 'a'.localeCompare('b'), Object.keys(Number.prototype)]";
    assert_eq!(run(plain).await.value(), json!(["1,2", -1, []]));
}

#[tokio::test]
async fn a_type_can_be_exported_again() {
    let realm = Realm::new(&[
        (
            TS,
            "import { three, Both } from './lib'; import * as types from './types';
            export const go = () => [three, Both, 'Unused' in types];",
        ),
        (
            "wasm/lib/index.ts",
            "export { Line, Alias, three, Both } from '../more';
            import { Row } from '../rows'; export { Row };",
        ),
        (
            "wasm/more.ts",
            "export * from './types'; export type { Line as Alias } from './types';",
        ),
        (
            "wasm/types.ts",
            "export interface Line {} export type Unused = 1;
            export const three = 3; export type Both = 1; export const Both = 1;",
        ),
        ("wasm/rows.d.ts", "export interface Row { id: number }"),
    ]);
    assert_eq!(
        call(&realm.load().await, "go", "{}").await.value(),
        json!([3, 1, false])
    );
}

#[tokio::test]
async fn what_the_stripper_would_get_wrong_does_not_load() {
    for (source, error) in [
        (
            "namespace N { export let a = 1 }",
            "wasm/handlers.ts:1:26: SyntaxError: Namespaces",
        ),
        ("export { Typo } from './types';", "Typo"),
    ] {
        let source = format!("{source}\nexport const go = () => 1;");
        let realm = Realm::new(&[(TS, &source), ("wasm/types.ts", "export type A = 1;")]);
        assert_contains(&realm.error().await, error);
    }
}
