//! What runs once, when a package loads, and what runs in each call.

use std::collections::HashSet;

use serde_json::json;
use witling::Grant;

use super::Project;
use crate::support::cli::Cli;
use crate::support::{Expect, assert_contains};

#[tokio::test]
async fn nothing_of_one_call_reaches_the_next() {
    let source = "let count = 0; export const run = () => [++count, (globalThis as any).left = ((globalThis as any).left ?? 0) + 1]";
    let package = Project::of(source).load().await;
    for _ in 0..3 {
        assert_eq!(package.call("run", "{}").await.text(), "[1,1]");
    }
}

#[tokio::test]
async fn randomness_and_the_clock_are_fresh_even_at_the_top_level() {
    for value in [
        "Math.random()",
        "crypto.randomUUID()",
        "Date.now()",
        "performance.timeOrigin",
    ] {
        let library = format!("module.exports = {value}");
        let source = format!(
            "import early from 'early'; const top = {value}; export const run = () => [early, top, {value}]"
        );
        let package = Project::new(&[
            ("tools.js", &source),
            ("node_modules/early/index.js", &library),
        ])
        .load()
        .await;
        let mut seen = [(); 3].map(|()| HashSet::new());
        for _ in 0..3 {
            tokio::time::sleep(std::time::Duration::from_millis(2)).await;
            let values = package.call("run", "{}").await.value();
            assert!(
                (0..3).all(|index| seen[index].insert(values[index].to_string())),
                "{value}"
            );
        }
    }
}

#[tokio::test]
async fn the_top_level_sees_each_calls_environment_and_log() {
    let source = "const region = process.env.REGION ?? 'none'; console.log('starting'); export const run = () => region";
    let package = Project::of(source).load().await;
    for region in ["eu", "us"] {
        let report = package
            .call("run", "{}")
            .grant(Grant::new().env("REGION", region))
            .await;
        assert_eq!(
            (report.value(), report.log_lines()),
            (json!(region), vec!["starting"])
        );
    }
    let demanding =
        Project::of("if (!process.env.KEY) throw new Error('set KEY'); export function run() {}");
    assert_contains(
        &demanding.error().await,
        "set KEY; the environment is empty while a package loads",
    );
}

#[tokio::test]
async fn assets_can_be_read_at_the_top_level_and_no_handle_is_kept() {
    let source = "import fs from 'node:fs'; import early from 'early';
        const text = fs.readFileSync('/package/a.txt', 'utf8');
        export const run = () => [early, text, fs.readFileSync('/package/a.txt', 'utf8')]";
    let library = "module.exports = require('fs').existsSync('/package/a.txt')";
    let project = Project::folder(&[
        ("tools.js", source),
        ("assets/a.txt", "one"),
        ("node_modules/early/index.js", library),
    ]);
    assert_eq!(project.run().await, json!([true, "one", "one"]));
    project.write("assets/a.txt", "two");
    assert_eq!(project.run().await, json!([true, "two", "two"]));
    project.write("tools.js", "import fs from 'fs'; const fd = fs.openSync('/package/a.txt'); export const run = () => fs.readFileSync(fd, 'utf8')");
    assert_eq!(project.run().await, "two");
}

#[tokio::test]
async fn modules_run_in_the_standards_order_whatever_is_in_the_snapshot() {
    let module =
        |name: &str, imports: &str| format!("{imports}; (globalThis.order ??= []).push('{name}');");
    for impure in ["", "Date.now()"] {
        let main = module("main", "import './a.js'; import 'lib'; import './d.js'")
            + "export const run = () => order";
        let project = Project::new(&[
            ("main.js", &main),
            ("a.js", &module("a", "import './b.js'")),
            (
                "b.js",
                &module("b", &format!("import './a.js'; import './c.js'; {impure}")),
            ),
            ("c.js", &module("c", "export {}; await 0")),
            ("d.js", &module("d", "export {}")),
            ("node_modules/lib/index.js", &module("lib", "")),
        ]);
        let order = project.run().await;
        assert_eq!(order, json!(["c", "b", "a", "lib", "d", "main"]));
    }
}

#[test]
fn an_edit_starts_from_the_snapshot_of_the_libraries() {
    let cli = Cli::new().showing("witling=debug");
    // The path makes this library one that the shared cache has not seen.
    cli.write(
        "node_modules/lib/index.js",
        format!("exports.path = {:?}", cli.path("")),
    );
    let snapshots = |edit: &str| {
        cli.write(
            "a.ts",
            format!("import {{ path }} from 'lib'; {edit}; export const run = () => path"),
        );
        let run = cli.run(&["call", "a.ts", "run"]);
        run.ok();
        ["took a snapshot", "only the first steps"].map(|line| run.stderr.matches(line).count())
    };
    assert_eq!(
        [
            snapshots("1"),
            snapshots("2"),
            snapshots("2"),
            snapshots("Date.now()")
        ],
        [[2, 0], [1, 0], [0, 0], [1, 1]]
    );
}

#[tokio::test]
async fn a_top_level_that_never_ends_is_refused() {
    let error = Project::of("for (;;); export function a() {}")
        .error()
        .await;
    assert_contains(
        &error,
        "tools.ts: the code at its top level did not finish within its 10 s",
    );
}
