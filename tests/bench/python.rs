//! Packages of Python: warm calls, and the wait after an edit.

use std::fs;
use std::path::Path;
use std::process::Command;

use wasmtime::Result;
use witling::Host;

use crate::loading::{caller, succeed};
use crate::measure::{compare, wanted};
use crate::peer::Peer;
use crate::repository;
use crate::typescript::call;

const EMPTY: &str = "from witling import tool\n@tool\ndef run(): pass\n";
const REPORT: &str = "import csv, datetime, json, statistics\ndef run(): pass\n";

pub(crate) async fn run(host: &Host, dir: &Path) -> Result<()> {
    let names @ [native, soup, monty, edited] = [
        "Python, empty / python3 -c pass",
        "Python, bs4 / empty",
        "Python, empty / Monty",
        "Python, edit / python3",
    ];
    if !names.into_iter().any(wanted) {
        return Ok(());
    }
    host.set_up_python(|_| {}).await?;
    let dir = &dir.join("python");
    fs::create_dir_all(dir)?;
    fs::write(dir.join("empty.py"), EMPTY)?;
    let empty = host.load(dir.join("empty.py")).await?;
    let call_empty = async || call(&empty, "run").await;

    if wanted(native) {
        let mut python = python3()?;
        python.args(["-c", "pass"]);
        compare(native, call_empty, async || _ = succeed(&mut python)).await;
    }
    if wanted(soup) {
        let vendor = repository().join("tests/libraries/python/vendor");
        succeed(Command::new("cp").arg("-R").arg(vendor).arg(dir));
        fs::write(dir.join("soup.py"), format!("import bs4\n{EMPTY}"))?;
        fs::write(
            dir.join("witling-package.json"),
            r#"{"name": "soup", "main": "soup.py"}"#,
        )?;
        let package = host.load(dir).await?;
        compare(soup, async || call(&package, "run").await, call_empty).await;
    }
    if wanted(monty) {
        compare(monty, call_empty, Peer::monty()?).await;
    }
    if wanted(edited) {
        edit(edited, dir).await?;
    }
    Ok(())
}

/// The interpreter itself, since `python3` may be a slow script that finds it.
pub(crate) fn python3() -> Result<Command> {
    let found = Command::new("python3")
        .args(["-c", "import sys; print(sys.executable)"])
        .output()?;
    Ok(Command::new(str::from_utf8(&found.stdout)?.trim()))
}

/// Each side saves a file that it has not seen, and then gets its answer in a new process.
async fn edit(name: &str, dir: &Path) -> Result<()> {
    let (ours, theirs) = (dir.join("edited.py"), dir.join("native.py"));
    let (mut witling, mut python) = (caller(&ours, "run"), python3()?);
    python.arg(&theirs);
    let (mut our_edits, mut their_edits) = (0.., 0..);
    let mut with_witling = async || {
        let edit = our_edits.next().unwrap();
        fs::write(
            &ours,
            format!("{REPORT}from witling import tool\ntool(run)\nedit = {edit}"),
        )
        .unwrap();
        succeed(&mut witling);
    };
    let natively = async || {
        let edit = their_edits.next().unwrap();
        fs::write(&theirs, format!("{REPORT}print(run())\nedit = {edit}")).unwrap();
        succeed(&mut python);
    };
    // The first call compiles the interpreter and imports the libraries, which no edit does again.
    with_witling().await;
    compare(name, with_witling, natively).await;
    Ok(())
}
