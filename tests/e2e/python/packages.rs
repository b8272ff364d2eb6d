//! What makes a Python package, how it loads, and how its interpreter is set up.

use std::fs;
use std::os::unix::fs::symlink;

use serde_json::json;
use witling::{Source, SourceWatcher};

use super::{IMPORTS, project};
use crate::composing::{wac_plug, wasm_tools_compose};
use crate::support::cli::{Cli, Run, WITLING};
use crate::support::files::World;
use crate::support::project::Project;
use crate::support::{Blocking, Expect, assert_contains, guest_path, host, load, set_up_python};

async fn folder() -> Project {
    set_up_python().await;
    let main = format!(
        "{IMPORTS}\nfrom . import helper\nimport importlib, importlib.resources, lib, pathlib
early = pathlib.Path('/package/a.txt').read_text()
@tool
def run():
    data = importlib.resources.files('lib').joinpath('data.txt').read_text()
    return [helper.value, early, data, lib.early, importlib.import_module('app.' + 'late').value]"
    );
    Project::folder(&[
        ("app/main.py", &main),
        ("app/__init__.py", ""),
        ("app/helper.py", "value = 1"),
        ("app/late.py", "value = 2"),
        ("assets/a.txt", "asset"),
        (
            "vendor/lib/__init__.py",
            "early = open(__path__[0] + '/data.txt').read()",
        ),
        ("vendor/lib/data.txt", "data"),
        ("vendor/lib/__pycache__/a.pyc", ""),
        (".venv/a.py", ""),
        ("notes.txt", ""),
    ])
}

#[tokio::test]
async fn a_folder_has_its_modules_assets_and_libraries_and_can_be_packed_and_pinned() {
    let (project, world) = (folder().await, World::new());
    let value = json!([1, "asset", "data", "data", 2]);
    let package = world.host.load_pinnable(&project.main).await.unwrap();
    assert_eq!(package.call("run", "{}").await.value(), value);
    assert!(!project.path("app/__pycache__").exists());

    let archive = host().pack(&project.main).await.unwrap();
    assert_eq!(
        tar::Archive::new(flate2::read::GzDecoder::new(&archive[..]))
            .entries()
            .unwrap()
            .count(),
        8
    );
    let version = world.session.pin(&package).await.unwrap();
    drop(project);
    for source in [Source::bytes("packed", archive), Source::pinned(version)] {
        let again = world.restarted().load(source).await.unwrap();
        assert_eq!(
            (again.digest(), again.call("run", "{}").await.value()),
            (package.digest(), value.clone())
        );
    }
}

#[tokio::test]
async fn a_watcher_sees_a_module_change_or_appear() {
    let project = folder().await;
    let mut watcher = SourceWatcher::default();
    let mut stamp = || watcher.stamp(&Source::path(&project.main));
    let first = stamp();
    project.load().await;
    assert_eq!(stamp(), first);
    project.write("app/helper.py", "value = 3");
    let second = stamp();
    project.write("vendor/new.py", "");
    assert!(first != second && second != stamp());
}

#[tokio::test]
async fn bad_source_is_refused_with_the_file_and_the_line() {
    for (source, message) in [
        ("\ndef run(:", "report.py:3:9: SyntaxError"),
        (
            "\nimport helper",
            "report.py:3: ModuleNotFoundError: No module named 'helper'; add a library with `pip install --target vendor NAME`. One file is a package alone",
        ),
        (
            "import os\nos.environ['KEY']",
            "report.py:3: KeyError: 'KEY'; the environment is empty while a package loads",
        ),
        (
            "import sys\nsys.exit()",
            "report.py:3: the tool called sys.exit()",
        ),
        (&"(".repeat(100_000), "too complex to parse"),
        (
            "import functools\n@functools.cache\n@tool\ndef run(): ...",
            "put @tool first on run",
        ),
        (
            "class A:\n    @tool\n    def run(self): ...",
            "run is a method",
        ),
        ("while True: pass", "did not finish within its 10 s"),
    ] {
        let project = project(source).await;
        project.write("helper.py", "");
        assert_contains(&project.error().await, message);
    }
    let lazy = project("@tool\ndef run():\n    import pandas")
        .await
        .load()
        .await;
    assert_contains(
        &lazy.warnings()[0],
        "report.py:4: there is no module named pandas",
    );

    let project = folder().await;
    project.write("app/helper.py", "\n\n  value");
    assert_contains(
        &project.error().await,
        "app/helper.py:3:2: IndentationError",
    );
    symlink("notes.txt", project.path("link.py")).unwrap();
    assert_contains(&project.error().await, "link.py is a link");
}

#[tokio::test]
async fn a_file_may_have_any_name_and_be_saved_by_windows() {
    set_up_python().await;
    let source = format!(
        "{IMPORTS}\nimport calendar\n@tool\ndef run():\n    '''Zoë.'''\n    return f'é{{calendar.isleap(4)}}'\nif __name__ == '__main__': 1 / 0\n"
    );
    let windows = format!("\u{feff}{}", source.replace('\n', "\r\n"));
    let utf16 = Vec::from_iter(windows.encode_utf16().flat_map(u16::to_le_bytes));
    let declared = Vec::from_iter(
        format!("# coding: cp1252\n{source}")
            .chars()
            .map(|char| char as u8),
    );
    for (name, saved) in [
        ("calendar.py", source.into_bytes()),
        ("my-tools.v2.py", windows.into()),
        ("a.py", utf16),
        ("b.py", declared),
    ] {
        let project = Project::new(&[(name, "")]);
        project.write(name, saved);
        assert_eq!(project.run().await, "éTrue", "{name}");
    }
}

#[tokio::test]
async fn an_edit_compiles_nothing_and_takes_a_snapshot_only_for_a_new_import() {
    set_up_python().await;
    let cli = Cli::new().showing("witling=debug");
    cli.write("a/witling-package.json", r#"{"name": "a", "main": "a.py"}"#);
    // The path makes this library one that the shared cache has not seen.
    cli.write("a/vendor/lib.py", format!("path = {:?}", cli.path("")));
    let work = |edit: &str| {
        cli.write(
            "a/a.py",
            format!("{IMPORTS}\nimport lib\n{edit}\n@tool\ndef run(): return lib.path"),
        );
        let run = cli.run(&["call", "a", "run"]);
        run.ok();
        ["took a snapshot", "compiled the component"].map(|line| run.stderr.matches(line).count())
    };
    assert_eq!(
        [work("1"), work("2"), work("import csv")],
        [[1, 0], [0, 0], [1, 0]]
    );
}

#[tokio::test]
async fn an_adapted_package_composes_and_starts_each_call_afresh() {
    let source = "import lib
@tool
def t_count(step: int):
    lib.count += step
    open('/volume/tmp/a', 'a').write('x')
    __import__('lib.' + 'late')
    lib.held = bytearray(200 << 20)
    return lib.count / step
@tool
def relay(): return tools.t.echo([1])";
    let project = project(source).await.into_folder();
    project.write("vendor/lib/__init__.py", "count = 0");
    project.write("vendor/lib/late.py", "");
    let python = Source::path(&project.main).adapt().unwrap();
    let legacy = Source::path(guest_path("reactor-wat")).adapt().unwrap();
    let caller = load(wasm_tools_compose(&python, &legacy)).await;
    assert_eq!(caller.call("relay", "{}").await.text(), "[1]");
    assert_eq!(caller.tools().await.unwrap().len(), 2);

    let typescript = Project::of(
        "import { tools } from 'witling'; export const run = async () => { const all = []; for (const step of [1, 0, 2, 3]) all.push(await tools.t.count({ step }).catch((error) => error.message)); return all }",
    );
    let reused = load(wac_plug(
        &Source::path(&typescript.main).adapt().unwrap(),
        &python,
    ))
    .await;
    assert_eq!(
        reused.call("run", "{}").await.text(),
        r#"[1,"ZeroDivisionError: division by zero",1,1]"#
    );
}

#[tokio::test]
async fn setting_up_is_asked_for_and_can_be_interrupted_and_repeated() {
    let ready = set_up_python().await;
    let cli = Cli::new();
    cli.write("a.py", format!("{IMPORTS}\ntool(lambda: 1)"));
    let witling = |args: &[&str], path: &str| {
        let mut command = cli.command(WITLING, args);
        command
            .env("WITLING_PYTHON_DIR", "python")
            .env("PATH", path);
        Run::of(command, b"")
    };
    witling(&["tools", "a.py"], "").failed(2, "run `witling setup python`");
    // This is what an interrupted set-up leaves, and a file that was cut short.
    cli.write("python/.witling-setup/tool/half", "");
    let file = cli.path("python").join(ready.file_name().unwrap());
    fs::write(&file, "short").unwrap();
    witling(&["setup", "python"], "").failed(2, "it needs Python 3 with pip, or uv");
    assert!(!cli.path("python/.witling-setup").exists());
    witling(&["tools", "a.py"], "").failed(2, "run `witling setup python`");

    fs::copy(ready, &file).unwrap();
    let again = witling(&["setup", "python", "--json"], "");
    assert!(
        again.json(0)["path"].as_str().unwrap().ends_with(".wasm")
            && !again.stderr.contains("downloading")
    );
    witling(&["tools", "a.py"], "").ok();
}

#[tokio::test]
async fn a_librarys_snapshot_has_nothing_of_the_package_that_made_it() {
    let project = project("import lib\n@tool\ndef run(): return lib.seen")
        .await
        .into_folder();
    project.write("assets/key.txt", "secret");
    project.write("vendor/lib.py", "import os, uuid\nseen = os.listdir('/package/.source') + os.listdir('/package')\nuuid.uuid4()");
    let package = project.load().await;
    assert_eq!(package.call("run", "{}").await.value(), json!(["vendor"]));
    assert_contains(&package.warnings()[0], "vendor/lib.py takes random bytes");
}
