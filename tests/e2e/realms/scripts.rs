//! Handlers as JavaScript and TypeScript.

use std::collections::BTreeSet;

use serde_json::json;
use witling::{CrashKind, Grant, Level};

use super::{JS, MANIFEST, Realm, TS, call, manifest, names};
use crate::support::bare::Bare;
use crate::support::cli::Cli;
use crate::support::{Expect, assert_contains, host, one_second};

const FORMS: &str = r#"
import { twice } from "./lib/math.js";
export function named(input) { return twice(input.n); }
export default { factor: 3, async method({ n }) { return this.factor * await n; } };
defineHandler("defined", (input) => `${input.n}
é`);
defineSchedule("named", "0 * * * *");
export class NoHandler {}
"#;

const TYPED_FORMS: &str = r#"
import { twice, type Input } from "./lib/math.js";
import type { Absent } from "elsewhere";
enum Factor { Three = 3 }
class Handlers {
  constructor(private readonly factor: Factor) {}
  async method({ n }: Input): Promise<number> { return this.factor * await n; }
}
export const named = <T extends Input>(input: T) => twice(input.n satisfies number);
export default new Handlers(Factor.Three);
declare function defineHandler(name: string, handler: (input: Input) => unknown): void;
defineHandler("defined", (input) => `${input.n!}
é`);
"#;

#[tokio::test]
async fn every_form_runs_however_it_was_saved() {
    let entries =
        ["defined", "method", "named"].map(|name| (name, json!({"required": ["n"]}), json!(null)));
    let listing = manifest(&entries).replace(',', ",\n");
    let js = [
        (JS, FORMS),
        ("wasm/lib/math.js", "export const twice = (n) => 2 * n;"),
    ];
    let math = "export interface Input { n: number }\nexport const twice = (n: number) => 2 * n;";
    let ts = [(TS, TYPED_FORMS), ("wasm/lib/math.ts", math)];
    let savers: [fn(&str) -> String; 2] = [
        |text| text.into(),
        |text| format!("\u{feff}{}", text.replace('\n', "\r\n")),
    ];
    for (files, save) in [js, ts]
        .into_iter()
        .flat_map(|files| savers.map(|save| (files, save)))
    {
        let realm = Realm::new(&[]);
        for (path, text) in files.into_iter().chain([(
            "realm.yml",
            "name: my-realm\nversion: 1.0\nhost: wasm\nother: [1]\n",
        )]) {
            realm.write(path, save(text));
        }
        for namespace in ["my_realm", "t"] {
            let package = realm.load().await;
            let mut listed = names(&package).await;
            listed.sort();
            assert_eq!(
                listed,
                entries
                    .each_ref()
                    .map(|entry| format!("{namespace}.{}", entry.0))
            );
            for (name, value) in listed
                .into_iter()
                .zip([json!("7\né"), json!(21), json!(14)])
            {
                assert_eq!(package.call(name, r#"{"n": 7}"#).await.value(), value);
            }
            realm.write(MANIFEST, save(&listing));
        }
    }
}

#[tokio::test]
async fn a_handler_has_its_context_and_nothing_else() {
    let source = r#"
        export async function fan(_, { gateway }) {
            return await Promise.all([1, 2].map(async (n) => (await gateway.rates).get({ n })));
        }
        export function caught(_, ctx) { try { ctx.gateway.rates.get(); } catch (error) { return error.message; } }
        export function talk(_, ctx) {
            ctx.log("plain");
            console.warn("%s has %d", "it", 2, { a: new Set([1n]) }, "\ud800");
            return ctx.reply("hi");
        }
        export function nothing() {}
        export const globals = () => ["require", "process", "fetch", "setTimeout"].filter((name) => name in globalThis);
    "#;
    let package = Realm::new(&[(JS, source)]).load().await;
    assert_eq!(
        call(&package, "fan", "{}").await.value(),
        json!([{"n": 1}, {"n": 2}])
    );
    let ungranted = package.call("my_realm_caught", "{}").grant(Grant::new());
    assert_eq!(ungranted.await.value(), "there is no tool named rates_get");
    let report = call(&package, "talk", "{}").await;
    assert_eq!(report.value(), json!({"status": "NOT_REPLYABLE"}));
    assert_eq!(
        report.log_lines(),
        ["plain", "it has 2 {\"a\":[\"1\"]} \u{fffd}"]
    );
    assert_eq!(report.logs[1].level, Level::Warn);
    assert_eq!(call(&package, "nothing", "{}").await.text(), "null");
    assert_eq!(call(&package, "globals", "{}").await.text(), "[]");
    call(&package, "nothing", "[]")
        .await
        .refused("is not of type \"object\"");
    call(&package, "absent", "{}")
        .await
        .refused("there are my_realm.caught");
}

#[tokio::test]
async fn what_a_handler_does_not_wait_for_runs_and_is_logged_if_it_fails() {
    let source = "export function f() {
  [1].forEach(async () => { await 1; await 2; throw new Error('lost'); });
  Promise.reject(new Error('seen')).catch(() => {});
  console.assert(true, 'holds');
}";
    let report = call(&Realm::new(&[(JS, source)]).load().await, "f", "{}").await;
    assert_eq!(
        (report.text(), report.logs.len()),
        ("null", 1),
        "{:?}",
        report.logs
    );
    assert_contains(
        report.log_lines()[0],
        "Unhandled rejection: Error: lost\n    at <anonymous> (wasm/handlers.js:2:",
    );
}

#[tokio::test]
async fn half_a_surrogate_pair_costs_one_character() {
    let source = r"const half = 'a😀'.slice(0, 2);
        export const give = () => [half, '😀', '\\ud83d'];
        export const fail = () => { throw new Error(half); };";
    let package = Realm::new(&[(JS, source)]).load().await;
    assert_eq!(
        call(&package, "give", "{}").await.value(),
        json!(["a\u{fffd}", "😀", r"\ud83d"])
    );
    assert_eq!(call(&package, "fail", "{}").await.error(), "a\u{fffd}");
}

#[tokio::test]
async fn nothing_survives_between_calls() {
    let source = "let calls = 0; const seed = Math.random();
        export function next() {
            const now = Date.now();
            while (Date.now() === now);
            return [++calls, seed, now];
        }";
    let realm = Realm::new(&[(JS, source)]);
    let package = realm.load().await;
    let mut reused = Bare::new(&host().adapt(realm.path()).await.unwrap()).unwrap();
    let (mut seeds, mut times) = (BTreeSet::new(), BTreeSet::new());
    for _ in 0..5 {
        let composed =
            serde_json::from_str(&reused.call("my_realm_next", "{}").unwrap().unwrap()).unwrap();
        for value in [call(&package, "next", "{}").await.value(), composed] {
            assert_eq!(value[0], 1);
            assert!(
                seeds.insert(value[1].to_string()) && times.insert(value[2].as_u64()),
                "{value}"
            );
        }
    }
}

#[tokio::test]
async fn a_mistake_is_placed_in_the_authors_source() {
    let import = "import './lib'; export const f = () => 1;";
    for (files, expected) in [
        (
            vec![(JS, "export function f() {\n  return 1 +* 2;\n}")],
            "wasm/handlers.js:2:13: SyntaxError",
        ),
        (
            vec![(TS, "type A = 1;\r\n\r\nconst é: = 1;")],
            "wasm/handlers.ts:3:10: SyntaxError",
        ),
        (
            vec![(JS, import), ("wasm/lib.ts", "\nlet x: A = ;")],
            "wasm/lib.ts:2:12: SyntaxError",
        ),
        (
            vec![(TS, "interface A {\n}\nconst a: A = 1;\n   let a;")],
            "wasm/handlers.ts:4:8: SyntaxError",
        ),
        (
            vec![(TS, "interface A {\n}\n  absent(1 as A);")],
            "wasm/handlers.ts:3:3: ReferenceError: absent is not defined",
        ),
        (
            vec![(JS, "export function f() {}\ndefineHandler('f', f);")],
            "two handlers are named f",
        ),
        (
            vec![(JS, "export const limit = 1;")],
            "wasm/handlers.js has no handlers",
        ),
        (
            vec![(JS, "await new Promise(() => {});")],
            "wasm/handlers.js: a promise never settled",
        ),
        (
            vec![(JS, "import fs from 'node:fs';")],
            "wasm/handlers.js cannot import \"node:fs\": a realm imports only",
        ),
        (vec![(JS, import), (TS, import)], "it has both"),
    ] {
        let error = Realm::new(&files).error().await;
        assert!(error.starts_with(expected), "{error}");
    }

    let source = "interface A {\n  n: number;\n}\n\nfunction inner(a: A): never {\n    throw new RangeError('too big');\n}\nexport const f = (a: A) => inner(a);\nexport const g = () => { throw 'text'; };";
    let package = Realm::new(&[(TS, source)]).load().await;
    let report = call(&package, "f", "{}").await;
    assert_eq!(report.error(), "too big");
    let expected = "Uncaught RangeError: too big\n    at inner (wasm/handlers.ts:6:15)\n    at f (wasm/handlers.ts:8:";
    assert!(
        report.log_lines()[0].starts_with(expected),
        "{:?}",
        report.logs
    );
    assert_eq!(call(&package, "g", "{}").await.error(), "text");
}

#[tokio::test]
async fn imports_stay_inside_the_realm() {
    let source = "import data from '../data/rates.json' with { type: 'json' };
        import { unit } from '../lib';
        // import './broken.js'; import './latin1.js';
        export const f = async () => [data.eur, unit, (await import(/* later */ './late.mjs')).default];";
    let realm = Realm::new(&[
        (JS, source),
        ("data/rates.json", r#"{"eur": 2}"#),
        (
            "lib/index.ts",
            "import '../wasm/handlers.js'; export const unit: string = 'x';",
        ),
        ("wasm/late.mjs", "export default 3;"),
        ("wasm/broken.js", "}"),
    ]);
    realm.write("wasm/latin1.js", b"// \xe9");
    assert_eq!(
        call(&realm.load().await, "f", "{}").await.value(),
        json!([2, "x", 3])
    );

    realm.0.write("outside.js", "export const secret = 1;");
    realm.write(JS, "export { secret } from '../../outside.js';");
    assert_contains(&realm.error().await, "the realm has no such");
    std::os::unix::fs::symlink(
        realm.0.path("outside.js"),
        realm.path().join("wasm/link.js"),
    )
    .unwrap();
    realm.write(JS, "export { secret } from './link.js';");
    assert_contains(
        &realm.error().await,
        "wasm/link.js is a link that leaves the realm",
    );
}

#[tokio::test]
async fn a_runaway_ends_with_a_clear_message() {
    let source = "export const hang = () => new Promise(() => {});
        export const dive = () => 1 + dive();
        export const nest = () => { let a = []; for (let i = 0; i < 1e5; i++) a = [a]; return a; };
        export const deep = ({ n }) => n && 1 + deep({ n: n - 1 });
        export const spin = async () => { for (;;) await 1; };
        export const hoard = () => { for (const all = []; ; ) all.push(new ArrayBuffer(1 << 24)); };
        export const shout = () => 'x'.repeat(2 << 20);
        export const nothing = () => { throw null; };";
    let package = Realm::new(&[(JS, source)]).load().await;
    call(&package, "hang", "{}")
        .await
        .crashed(CrashKind::Protocol, "a promise never settled");
    assert_contains(
        call(&package, "dive", "{}").await.error(),
        "Maximum call stack size exceeded",
    );
    assert_contains(
        call(&package, "nest", "{}").await.error(),
        "Maximum call stack size exceeded",
    );
    assert_eq!(
        call(&package, "deep", r#"{"n": 1000}"#).await.text(),
        "1000"
    );
    let spin = package.call("my_realm.spin", "{}").grant(one_second());
    spin.await.crashed(CrashKind::Timeout, "1 s");
    call(&package, "hoard", "{}")
        .await
        .crashed(CrashKind::Memory, "512 MiB");
    call(&package, "shout", "{}")
        .await
        .crashed(CrashKind::Output, "1 MiB");
    assert_eq!(call(&package, "nothing", "{}").await.error(), "null");

    for entry in [JS, TS] {
        let error = Realm::new(&[(entry, &"[".repeat(1 << 20))]).error().await;
        assert_contains(&error, "nested too deeply");
    }
    let large = Realm::new(&[(JS, &" ".repeat(9 << 20))]);
    assert_contains(&large.error().await, "larger than the limit");
}

#[test]
fn the_command_builds_into_the_cache_and_lists_schedules() {
    let realm = Realm::new(&[
        (JS, FORMS),
        ("wasm/lib/math.js", "export const twice = (n) => 2 * n;"),
    ]);
    let listing = || crate::support::cli::Run::of(realm.0.command("find", &["realm"]), b"").stdout;
    let (cli, before) = (&realm.0, listing());
    assert_eq!(
        cli.run(&["call", "realm", "my_realm.named", r#"{"n":2}"#])
            .ok(),
        "4"
    );
    let inspection = cli.run(&["inspect", "realm", "--json"]).json(0);
    assert_eq!(
        inspection["schedules"],
        json!([{"name": "named", "cron": "0 * * * *"}])
    );
    assert_eq!(
        (&inspection["abi"], &inspection["needs"]),
        (&json!("script"), &json!(["gateway"]))
    );
    assert_eq!(listing(), before);

    realm.write("wasm/lib/math.js", "export const twice = (n) => 20 * n;");
    cli.run(&["adapt", "realm", "-o", "out.wasm"]).ok();
    assert_eq!(
        cli.run(&["call", "out.wasm", "my_realm.named", r#"{"n":2}"#])
            .ok(),
        "40"
    );
    assert_contains(cli.run(&["tools", "out.wasm"]).ok(), "my_realm.method");
    cli.run(&["tools", "realm/wasm/handlers.js"])
        .failed(2, "name the folder");
}

#[test]
fn a_schedule_in_both_the_manifest_and_the_source_is_listed_once() {
    let cli = Cli::new();
    let entry = |namespace| json!({"namespace": namespace, "name": "c", "schedule": "@daily"});
    let manifest = json!({"version": 1, "entries": [entry("a.b"), entry("b")]});
    cli.write("r/realm.yml", "name: r");
    cli.write("r/dist/manifest.json", manifest.to_string());
    cli.write(
        "r/wasm/handlers.js",
        "export function c() {} for (const at of ['@daily', '@hourly', '@hourly']) defineSchedule('c', at);",
    );
    let expected = [("a.b.c", "@daily"), ("b.c", "@daily"), ("c", "@hourly")];
    let expected = expected.map(|(name, cron)| json!({"name": name, "cron": cron}));
    assert_eq!(
        cli.run(&["inspect", "r", "--json"]).json(0)["schedules"],
        json!(expected)
    );
}
