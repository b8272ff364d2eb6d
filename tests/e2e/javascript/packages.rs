//! A source package as any other: its manifest, digest, archive, pinning, watching and component.

use std::fs;

use serde_json::{Value, json};
use witling::{Abi, Source, SourceWatcher};

use super::Project;
use crate::composing::{wac_plug, wasm_tools_compose};
use crate::support::cli::{Cli, Run};
use crate::support::files::World;
use crate::support::{
    Blocking, Expect, any_tool, assert_contains, echo, guest_path, host, load, load_error,
};

/// Checks that the project's archive is the same package, and that its tool `run` gives `value`.
pub(super) async fn assert_packs(project: &Project, value: Value) -> Vec<u8> {
    let archive = host().pack(&project.main).await.unwrap();
    let packed = load(Source::bytes("packed", archive.clone())).await;
    assert_eq!(packed.digest(), project.load().await.digest());
    assert_eq!(packed.call("run", "{}").await.value(), value);
    archive
}

fn project() -> Project {
    Project::folder(&[
        ("src/tools.ts", "import { fs } from 'witling'; import lib from 'lib'; import type { Args } from '../types';
          export const run = (_: Args) => [lib, fs.readText('/package/a.txt')]"),
        ("types.d.ts", "export interface Args { a?: 1 }"),
        ("assets/a.txt", "asset"),
        ("node_modules/lib/index.js", "module.exports = 1"),
        ("node_modules/lib/unused.js", ""),
        (".env", "SECRET=1"),
    ])
}

#[tokio::test]
async fn only_the_files_that_are_reached_make_the_package() {
    let project = project();
    let archive = assert_packs(&project, json!([1, "asset"])).await;
    let mut tar = tar::Archive::new(flate2::read::GzDecoder::new(&archive[..]));
    let names = tar
        .entries()
        .unwrap()
        .map(|entry| entry.unwrap().path().unwrap().display().to_string());
    let expected = "assets/a.txt node_modules/lib/index.js src/tools.ts types.d.ts witling-imports.json witling-package.json";
    assert_eq!(Vec::from_iter(names).join(" "), expected);

    let digest = async || project.load().await.digest().to_owned();
    let first = digest().await;
    project.write("node_modules/lib/unused.js", "changed");
    assert_eq!(digest().await, first);
    project.write("node_modules/lib/index.js", "module.exports = 2");
    assert_ne!(digest().await, first);
}

#[tokio::test]
async fn an_archive_that_tar_made_is_the_same_package() {
    let (project, cli) = (project(), Cli::new());
    Run::of(
        cli.command(
            "tar",
            &["-czf", "a.tgz", "-C", project.main.to_str().unwrap(), "."],
        ),
        b"",
    )
    .ok();
    assert_eq!(
        load(cli.path("a.tgz")).await.digest(),
        project.load().await.digest()
    );
}

#[tokio::test]
async fn a_table_of_imports_is_checked() {
    let links = serde_json::Map::from_iter((0..6000).map(|n| (n.to_string(), json!(""))));
    let project = project();
    for (table, message) in [
        (
            r#"{"version": 2, "new": 1}"#,
            "`version` is 2, and only 1 is known",
        ),
        (
            r#"{"version": 1, "files": {"../a.js": {}}}"#,
            "is not the path of source within the package",
        ),
        (
            r#"{"version": 1, "files": {"src/tools.ts": {"lib": "/etc/a.json"}}}"#,
            "is missing",
        ),
        (
            r#"{"version": 1, "files": {".env": {}}}"#,
            "is not the path of source",
        ),
        (
            &json!({"version": 1, "files": {"a".repeat(50_000) + ".js": links}}).to_string(),
            "over the limit",
        ),
    ] {
        project.write("witling-imports.json", table);
        assert_contains(&project.error().await, message);
    }
}

#[tokio::test]
async fn a_pinned_version_outlives_its_files() {
    for project in [
        project(),
        Project::of("export const run = () => [1, 'asset']"),
    ] {
        let world = World::new();
        let package = world.host.load_pinnable(&project.main).await.unwrap();
        let version = world.session.pin(&package).await.unwrap();
        drop(project);
        let again = world
            .restarted()
            .load(Source::pinned(version))
            .await
            .unwrap();
        assert_eq!(
            (again.digest(), again.abi()),
            (package.digest(), Abi::Script)
        );
        assert_eq!(again.call("run", "{}").await.value(), json!([1, "asset"]));
    }
}

#[tokio::test]
async fn the_manifest_is_checked() {
    let project = project();
    for (manifest, message) in [
        (
            r#"{"name": "a", "mian": "a.ts"}"#,
            "witling-package.json: unknown field `mian`",
        ),
        (
            r#"{"name": "a", "needs": {"host": []}}"#,
            "unknown field `host`",
        ),
        (r#"{"main": "a.ts"}"#, "missing field `name`"),
        (r#"{"name": "a", "main": "../a.ts"}"#, "within the package"),
        (r#"{"name": "a", "main": "a.rb"}"#, "`main` must end in"),
        (
            r#"{"name": "a", "main": "none.ts"}"#,
            "none.ts: it is missing",
        ),
        (r#"{"name": "a"}"#, "module.wasm is missing"),
    ] {
        project.write("witling-package.json", manifest);
        assert_contains(&project.error().await, message);
    }
    assert_contains(
        &load_error(Source::path(project.path("src/tools.ts")).abi(Abi::Cli)).await,
        "it is source",
    );

    project.write("dist/a.wasm", fs::read(guest_path("reactor-rust")).unwrap());
    let needs = json!({"hosts": ["a.example"], "credentials": ["https://a.example"], "gateway": ["a__*"], "data": true});
    let manifest = json!({"name": "a", "version": "1.2.0", "description": "Echoes.", "main": "./dist/a.wasm", "needs": needs});
    project.write("witling-package.json", format!("\u{feff}{manifest}"));
    let package = project.load().await;
    assert_eq!(
        (
            package.description(),
            package.call("t.echo", "7").await.text()
        ),
        (Some("Echoes."), "7")
    );
}

#[tokio::test]
async fn a_watcher_sees_every_file_that_is_reached_or_was_missing() {
    let project = Project::new(&[
        (
            "tools.js",
            "import a from './a.js'; export const run = () => a",
        ),
        ("other.js", ""),
    ]);
    let mut watcher = SourceWatcher::default();
    let mut last = watcher.stamp(&Source::path(&project.main));
    let mut has_changed = || {
        let stamp = watcher.stamp(&Source::path(&project.main));
        std::mem::replace(&mut last, stamp) != stamp
    };
    for (name, text) in [
        ("a.js", "export { default } from 'lib'"),
        ("node_modules/lib/index.js", "export default 1"),
        ("a.js", ""),
    ] {
        _ = host().load(&project.main).await;
        project.write("other.js", name);
        assert!(!has_changed(), "before {name}");
        project.write(name, text);
        assert!(has_changed() && !has_changed(), "after {name}");
    }
}

#[tokio::test]
async fn only_a_package_that_imports_files_has_a_volume_made() {
    for (imports, uses_files) in [
        ("{ answer } from 'witling'", false),
        ("{ fs as answer } from 'witling'", true),
        ("answer from 'fs'", true),
    ] {
        let (world, project) = (
            World::new(),
            Project::of(&format!(
                "import {imports}; export const run = () => !answer"
            )),
        );
        assert_eq!(
            Source::path(&project.main).inspect().unwrap().uses_files,
            uses_files
        );
        world
            .host
            .load(&project.main)
            .await
            .unwrap()
            .call("run", "{}")
            .session(&world.session)
            .await
            .value();
        assert_eq!(world.path("state/sessions/s").exists(), uses_files);
    }
}

const RELAY: &str = r#"
    import { tools } from "witling";
    let calls = 0;
    export const t_count = ({ step }: { step: number }) => [calls += step, "x".repeat(1 << 20).length];
    export const both = () => Promise.all([tools.t.echo(1), tools.t.fail().catch((error) => error.message)]);
    export const thrice = () => Promise.all([1, 2, "3"].map((step) => tools.t.count({ step }).catch((error) => error.message)));
"#;

#[tokio::test]
async fn an_adapted_package_composes_with_a_legacy_module() {
    let typescript = Source::path(&Project::of(RELAY).main).adapt().unwrap();
    let legacy = Source::path(guest_path("reactor-wat")).adapt().unwrap();
    let alone = load(Source::bytes("alone", typescript.clone())).await;
    assert_eq!(alone.tools().await.unwrap().len(), 3);
    assert_eq!(
        alone
            .call("both", "{}")
            .grant(any_tool())
            .gateway(echo)
            .await
            .text(),
        "[1,{}]"
    );

    let caller = load(wasm_tools_compose(&typescript, &legacy)).await;
    assert_eq!(
        caller.call("both", "{}").await.value(),
        json!([1, "failed on purpose"])
    );
    let callee = load(wac_plug(&legacy, &typescript)).await;
    let relayed = callee
        .call("t.relay", r#"{"tool":"t_count","args":{"step":2}}"#)
        .await;
    assert_eq!(relayed.value(), json!([2, 1 << 20]));

    // One instance serves these three calls, and starts each afresh.
    let reused = load(wac_plug(&typescript, &typescript))
        .await
        .call("thrice", "{}")
        .await;
    assert_eq!(
        reused.value(),
        json!([
            [1, 1 << 20],
            [2, 1 << 20],
            "args.step: expected number, and got string"
        ])
    );
}
