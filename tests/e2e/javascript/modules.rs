//! How imports are resolved, and which files a package may take in.

use std::fs::{self, File};
use std::os::unix::fs::symlink;

use serde_json::json;

use super::Project;
use crate::support::{MIB, assert_contains, load_error};

#[tokio::test]
async fn es_modules_and_common_js_import_each_other() {
    let source = r#"
        import whole, { named } from "cjs";
        import * as all from "cjs";
        import compiled from "compiled";
        import data from "./data.json" with { type: "json" };
        import aliased from "@/aliased";
        export { Shape } from "./types";
        export const run = async () => [whole.sloppy, named, all.cycle, whole.esm, compiled, data, aliased, (await import("./lazy.mjs")).lazy];
    "#;
    let project = Project::new(&[
        ("tools.ts", source),
        ("types.ts", "export interface Shape {}"),
        ("data.json", r#"{"a": "\u0000"}"#),
        ("lazy.mjs", "export const lazy = import.meta.url"),
        ("tsconfig.json", r#"{ /* A comment. */ "compilerOptions": {"paths": {"@/*": ["./src/*"]},},}"#),
        ("src/aliased.ts", "export default 'aliased'"),
        ("node_modules/cjs/index.js", "#!/usr/bin/env node\nconst module_ = 1; exports.named = 010; with ({ a: 2 }) exports.sloppy = a;
            exports.cycle = require('./other'); exports.esm = require('esm').value; return; // end"),
        ("node_modules/cjs/other.js", "module.exports = require('./').named"),
        ("node_modules/esm/package.json", r#"{"exports": {"import": "./a.mjs"}}"#),
        ("node_modules/esm/a.mjs", "export const value = 'esm'"),
        ("node_modules/compiled/index.js", "exports.__esModule = true; exports.default = 'default'"),
    ]);
    assert_eq!(
        project.run().await,
        json!([2, 8, 8, "esm", "default", {"a": "\0"}, "aliased", "file:///lazy.mjs"])
    );
}

#[tokio::test]
async fn builds_that_need_no_node_are_preferred() {
    let project = Project::new(&[
        (
            "tools.js",
            "import a from 'a'; import b from 'b'; import c from 'c'; export const run = () => [a, b, c]",
        ),
        (
            "node_modules/a/package.json",
            r#"{"exports": {"node": "./node.js", "browser": "./web.js"}}"#,
        ),
        ("node_modules/a/web.js", "export default 'web'"),
        (
            "node_modules/b/package.json",
            r#"{"main": "node.js", "browser": {"./node.js": "./web.js", "os": false}}"#,
        ),
        ("node_modules/b/web.js", "module.exports = require('os')"),
        (
            "node_modules/c/index.js",
            "try { require('./fast.node') } catch { module.exports = 'pure' }\nexports.later = () => require('net')",
        ),
        ("node_modules/c/fast.node", ""),
    ]);
    assert_eq!(project.run().await, json!(["web", {}, "pure"]));
}

#[tokio::test]
async fn libraries_are_found_above_the_project_and_through_links() {
    let project = Project::new(&[
        (
            "app/tools.js",
            "import a from 'a'; import b from 'b'; import c from 'c'; export const run = () => [a, b, c]",
        ),
        ("app/node_modules/b/index.js", "module.exports = 'near'"),
        ("node_modules/a/index.js", "module.exports = require('b')"),
        ("node_modules/b/index.js", "module.exports = 'far'"),
        (
            "node_modules/.pnpm/c@1/node_modules/c/index.js",
            "module.exports = require('b')",
        ),
        (
            "node_modules/.pnpm/c@1/node_modules/b/index.js",
            "module.exports = 'beside'",
        ),
    ]);
    symlink(".pnpm/c@1/node_modules/c", project.path("node_modules/c")).unwrap();
    assert_eq!(project.run().await, json!(["far", "near", "beside"]));
    super::packages::assert_packs(&project, json!(["far", "near", "beside"])).await;
}

#[tokio::test]
async fn a_file_outside_the_project_is_never_taken_in() {
    let project = Project::new(&[
        ("app/tools.js", ""),
        ("secret.json", "1"),
        ("app/.hidden/a.json", "1"),
    ]);
    let secret = project.path("secret.json");
    fs::create_dir(project.path("app/node_modules")).unwrap();
    symlink(&secret, project.path("app/link.json")).unwrap();
    symlink(project.path(""), project.path("app/node_modules/up")).unwrap();
    for specifier in [
        "../secret.json",
        secret.to_str().unwrap(),
        "./link.json",
        "up/secret.json",
        "./node_modules/../../secret.json",
    ] {
        project.write(
            "app/tools.js",
            format!("import it from '{specifier}'; export const run = () => it"),
        );
        assert_contains(&project.error().await, "is outside the package's folder");
    }
    project.write(
        "app/node_modules/lib/index.js",
        "module.exports = require('../../../secret.json')",
    );
    project.write(
        "app/tools.js",
        "import it from 'lib'; export const run = () => it",
    );
    assert_contains(
        &project.error().await,
        "there is no such file in the package",
    );
    project.write(
        "app/tools.js",
        "import it from './.hidden/a.json'; export const run = () => it",
    );
    assert_contains(&project.error().await, "is hidden");

    project.write(
        "app/witling-package.json",
        r#"{"name": "a", "main": "up/a.wasm"}"#,
    );
    symlink(project.path(""), project.path("app/up")).unwrap();
    assert_contains(&load_error(project.path("app")).await, "up is a link");
}

#[tokio::test]
async fn bad_source_is_refused_with_the_file_the_line_and_the_fix() {
    let files = [
        ("tools.ts", ""),
        ("broken.js", "\n\nlet a; let a;"),
        ("broken.json", "{\n  a\n}"),
        ("style.css", ""),
        (
            "node_modules/addon/index.js",
            "\nmodule.exports = require('./build/a.node')",
        ),
        ("node_modules/addon/build/a.node", ""),
        ("node_modules/server/index.js", "import 'node:http'"),
        ("node_modules/bad/index.js", "\n\n\n}"),
    ];
    let project = Project::new(&files);
    for (line, message) in [
        ("const a: = 1", "tools.ts:3:10: SyntaxError"),
        ("import './broken.js'", "broken.js:3:12: SyntaxError"),
        ("import './broken.json'", "broken.json:2:3: it is not JSON"),
        (
            "import './none'",
            r#"tools.ts:3: cannot import "./none": there is no such file"#,
        ),
        (
            "import '@a/b/c'",
            "tools.ts:3: cannot import \"@a/b/c\": it is not in node_modules; run `npm install @a/b`",
        ),
        (
            "import 'child_process'",
            "tools.ts:3: cannot import \"child_process\": this module of Node is not supported",
        ),
        (
            "import 'https://a.example/b.js'",
            "only a path or a package in node_modules",
        ),
        ("import './style.css'", "put it in assets/"),
        (
            "import { watch } from 'node:fs'; watch",
            "tools.ts:3: node:fs has no export named watch",
        ),
        (
            "import 'addon'",
            "node_modules/addon/index.js:2: cannot import \"./build/a.node\": it is a native addon",
        ),
        (
            "import 'server'",
            "node_modules/server/index.js:1: cannot import \"node:http\": this module of Node is not supported; use fetch",
        ),
        ("import 'bad'", "node_modules/bad/index.js:4:1: SyntaxError"),
        ("null!.a", "tools.ts:3:"),
        (&"(".repeat(MIB), "nested too deeply"),
    ] {
        project.write(
            "tools.ts",
            format!("type A = 1;\n\n{line};\nexport function run() {{}}"),
        );
        assert_contains(&project.error().await, message);
    }
}

#[tokio::test]
async fn source_as_people_save_it_gives_the_same_result() {
    let source =
        "/**\n * Zoë.\n */\nexport const run = () => `é\n${new Error().stack!.includes(':')}`;\n";
    let windows = source.replace('\n', "\r\n");
    let utf16 = Vec::from_iter(
        format!("\u{feff}{windows}")
            .encode_utf16()
            .flat_map(u16::to_le_bytes),
    );
    let project = Project::of("");
    for saved in [source.into(), format!("\u{feff}{windows}").into(), utf16] {
        project.write("tools.ts", saved);
        assert_eq!(project.run().await, "é\ntrue");
        assert_eq!(
            project.load().await.tools().await.unwrap()[0].description,
            "Zoë."
        );
    }
    project.write("tools.ts", b"export const run = () => '\xe9'");
    assert_contains(&project.error().await, "tools.ts is not UTF-8");
}

#[tokio::test]
async fn source_up_to_the_limit_loads_and_more_is_refused() {
    let imports = String::from_iter((0..10_000).map(|n| format!("import 'lib/{n}.js';")));
    let project = Project::new(&[(
        "tools.js",
        &format!("{imports} export const run = () => count"),
    )]);
    for n in 0..10_000 {
        project.write(
            &format!("node_modules/lib/{n}.js"),
            format!(
                "globalThis.count = (globalThis.count ?? 0) + 1; // {:3400}",
                n
            ),
        );
    }
    assert_eq!(project.run().await, 10_000);

    File::create(project.path("node_modules/lib/0.js"))
        .unwrap()
        .set_len(1 << 40)
        .unwrap();
    assert_contains(
        &project.error().await,
        "over the limit of 40 MiB or 20,000 files",
    );
}

#[tokio::test]
async fn common_js_runs_in_its_turn_and_a_cycle_through_it_is_an_error() {
    let source = "import { value, hidden } from 'lib';
        export const run = async () => [value, hidden, await import('./a.mjs').catch((error) => error.message)]";
    let project = Project::new(&[
        ("tools.js", source),
        (
            "node_modules/lib/index.js",
            "import './first.js'; import whole from './b.cjs'; export { whole }; export { value, hidden } from './b.cjs'",
        ),
        (
            "node_modules/lib/first.js",
            "globalThis.first = 5; export {}",
        ),
        (
            "node_modules/lib/b.cjs",
            "exports.value = globalThis.first; Object.defineProperty(exports, 'hidden', { value: 3 })",
        ),
        ("a.mjs", "import * as b from './b.cjs'; export { b }"),
        ("b.cjs", "require('./a.mjs')"),
    ]);
    assert_eq!(
        project.run().await,
        json!([
            5,
            3,
            "a.mjs cannot be required, because it is in a cycle with b.cjs"
        ])
    );
    project.write("a.mjs", "import './b.cjs'");
    assert_eq!(project.run().await, json!([5, 3, {}]));
}

#[tokio::test]
async fn a_library_cannot_tell_which_files_are_outside() {
    let library = "const why = (load) => { try { load() } catch (error) { return error.message.split(': ').at(-1) } };
        module.exports = [why(() => require('../../../there.json')), why(() => require('../../../absent.json'))]";
    let project = Project::new(&[
        (
            "app/tools.js",
            "import lib from 'lib'; export const run = () => lib",
        ),
        ("app/node_modules/lib/index.js", library),
        ("there.json", "1"),
    ]);
    let whys = project.run().await;
    assert!(whys[0].is_string() && whys[0] == whys[1], "{whys}");
}
