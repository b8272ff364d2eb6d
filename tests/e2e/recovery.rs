//! State opens with no repair after SIGKILL, and after a full disk. `quota` has the kill
//! during a write.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader};
use std::path::Path;
use std::process::Stdio;

use crate::support::assert_contains;
use crate::support::cli::{Cli, Run, WITLING};

const ASSETS: usize = 3000;

/// The folder `bundle`, whose tool `run` takes a script.
fn write_bundle(cli: &Cli) {
    cli.write("bundle/subako-package.json", r#"{"abi": 1, "name": "b"}"#);
    cli.write(
        "bundle/module.wasm",
        fs::read(crate::support::guest_path("fixture-files-native")).unwrap(),
    );
    for n in 0..ASSETS {
        cli.write(&format!("bundle/assets/{n}"), n.to_string());
    }
}

const LAST_ASSET: [&str; 4] = ["call", "bundle", "run", r#"[["cat", "/package/2999"]]"#];
const KEEP: [&str; 4] = [
    "call",
    "files",
    "write",
    r#"{"path": "/volume/tmp/kept", "text": "answered"}"#,
];
const KEPT: [&str; 3] = ["volume", "get", "/volume/tmp/kept"];

fn entries(dir: &Path) -> impl Iterator<Item = fs::DirEntry> {
    fs::read_dir(dir).into_iter().flatten().flatten()
}

/// Kills the command while `is_midway` holds, and makes sure that it was in time.
fn kill_midway(cli: &Cli, args: &[&str], reset: impl Fn(), is_midway: impl Fn() -> bool) {
    let was_in_time = (0..50).any(|_| {
        reset();
        let mut child = cli
            .command(WITLING, args)
            .stdout(Stdio::null())
            .spawn()
            .unwrap();
        while !is_midway() && child.try_wait().unwrap().is_none() {}
        child.kill().unwrap();
        child.wait().unwrap();
        is_midway()
    });
    assert!(was_in_time);
}

#[test]
fn a_kill_during_an_unpack_leaves_no_half_package() {
    let cli = Cli::new();
    write_bundle(&cli);
    cli.run(&KEEP).ok();
    let (scratch, packages) = (cli.path("state/scratch"), cli.path("state/packages"));
    let reset = || entries(&packages).for_each(|entry| fs::remove_dir_all(entry.path()).unwrap());
    kill_midway(&cli, &LAST_ASSET, reset, || {
        entries(&scratch).any(|dir| dir.path().join("assets").exists())
    });
    assert_eq!(entries(&packages).count(), 0);
    assert_eq!(cli.run(&LAST_ASSET).ok(), r#"["2999"]"#);
    assert_eq!(cli.run(&KEPT).ok(), "answered");
}

#[test]
fn a_kill_during_a_cache_fill_leaves_no_half_entry() {
    let cli = Cli::cold();
    let padding = format!(
        r#"(memory 200) (data (memory 1) (i32.const 0) "{}") (global $top"#,
        "x".repeat(12 << 20)
    );
    let text = include_str!("../fixtures/stunts.wat").replacen("(global $top", &padding, 1);
    cli.write("large.wasm", wat::parse_str(text).unwrap());
    let (cache, call) = (cli.path("cache/compiled"), ["call", "large.wasm", "go"]);
    let is_filling =
        || entries(&cache).any(|entry| entry.file_name().to_string_lossy().starts_with(".tmp"));
    kill_midway(&cli, &call, || _ = fs::remove_dir_all(&cache), is_filling);
    for _ in 0..2 {
        let run = cli.run(&call);
        assert_eq!((run.ok(), &*run.stderr), (r#""first""#, ""));
    }
}

#[test]
fn a_full_disk_is_an_error_that_loses_nothing() {
    let cli = Cli::new();
    write_bundle(&cli);
    // A small file system, which lasts as long as this shell's stdin is open.
    let mount = "mkdir disk && mount -t tmpfs -o size=32m disk disk && echo mounted && cat";
    let mut holder = cli.command(
        "unshare",
        &["--map-root-user", "--mount", "sh", "-c", mount],
    );
    let mut holder = holder
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let said = BufReader::new(holder.stdout.take().unwrap()).lines().next();
    assert!(said.is_some(), "this test needs user namespaces");
    let disk = Path::new(&format!("/proc/{}/cwd", holder.id())).join("disk");
    let run = |args: &[&str]| {
        let mut command = cli.command(WITLING, args);
        command
            .env("WITLING_STATE_DIR", disk.join("state"))
            .env("WITLING_CACHE_DIR", disk.join("cache"));
        Run::of(command, b"another")
    };

    run(&KEEP).ok();
    let full = io::copy(
        &mut io::repeat(1),
        &mut File::create(disk.join("filler")).unwrap(),
    );
    assert_eq!(full.unwrap_err().kind(), io::ErrorKind::StorageFull);
    run(&["volume", "put", "/volume/tmp/kept", "-"]).failed(2, "No space left");
    run(&[
        "call",
        "files",
        "write",
        r#"{"path": "/volume/tmp/new", "text": "x"}"#,
    ])
    .failed(1, "/volume/tmp/new");
    run(&["call", "files", "list", "--session", "new"]).failed(2, "No space left");
    run(&LAST_ASSET).failed(2, "No space left");
    let uncached = run(&["call", "%reactor-wat", "t.echo"]);
    assert_eq!(uncached.ok(), "{}");
    assert_contains(&uncached.stderr, "will be compiled again");
    assert_eq!(run(&KEPT).ok(), "answered");

    fs::remove_file(disk.join("filler")).unwrap();
    assert_eq!(run(&LAST_ASSET).ok(), r#"["2999"]"#);
    run(&[&KEEP[..], &["--session", "new"]].concat()).ok();
    assert_eq!(run(&KEPT).ok(), "answered");
    holder.wait().unwrap();
}
