//! The compile cache, through the command line: it is there for new processes.

use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::PathBuf;

use crate::support::cli::Cli;
use crate::support::*;

const CALL: [&str; 4] = ["call", "%reactor-zig", "t.echo", "1"];

fn entries(cli: &Cli) -> Vec<PathBuf> {
    let entries = fs::read_dir(cli.path("cache/compiled")).unwrap();
    entries.map(|entry| entry.unwrap().path()).collect()
}

#[test]
fn a_second_run_uses_the_first_ones_private_entry() {
    let cli = Cli::cold();
    assert_eq!(cli.run(&CALL).ok(), "1");
    let entry = entries(&cli).remove(0);
    let written = entry.metadata().unwrap();
    assert_eq!(written.mode() & 0o077, 0);

    fs::copy(guest_path("reactor-zig"), cli.path("renamed.wasm")).unwrap();
    assert_eq!(cli.run(&["call", "renamed.wasm", "t.echo", "2"]).ok(), "2");
    assert_eq!(entries(&cli).len(), 1);
    assert_eq!(entry.metadata().unwrap().ino(), written.ino());
}

#[test]
fn other_content_or_another_abi_gets_another_entry() {
    let cli = Cli::cold();
    for guest in ["reactor-zig", "command-c"] {
        fs::copy(guest_path(guest), cli.path("same.wasm")).unwrap();
        assert_eq!(cli.run(&["call", "same.wasm", "t.echo", "1"]).ok(), "1");
    }
    cli.run(&["call", "same.wasm", "t.echo", "--abi", "command-verb"]);
    assert_eq!(entries(&cli).len(), 3);
}

#[test]
fn an_entry_that_is_damaged_or_open_to_others_is_rebuilt() {
    let cli = Cli::cold();
    cli.run(&CALL).ok();
    let entry = entries(&cli).remove(0);
    let whole = fs::read(&entry).unwrap();
    let mut flipped = whole.clone();
    flipped[whole.len() / 3] ^= 1;
    for damaged in [&[][..], &whole[..whole.len() / 2], &flipped] {
        fs::write(&entry, damaged).unwrap();
        assert_eq!(cli.run(&CALL).ok(), "1");
        assert!(fs::read(&entry).unwrap() == whole);
    }
    fs::set_permissions(&entry, Permissions::from_mode(0o666)).unwrap();
    assert_eq!(cli.run(&CALL).ok(), "1");
    assert_eq!(entry.metadata().unwrap().mode() & 0o077, 0);

    fs::remove_file(&entry).unwrap();
    assert!(
        cli.command("mkfifo", &[entry.to_str().unwrap()])
            .status()
            .unwrap()
            .success()
    );
    assert_eq!(cli.run(&CALL).ok(), "1");
    assert!(entry.is_file());
}

#[test]
fn a_cache_that_cannot_be_written_costs_a_warning() {
    let cli = Cli::cold();
    cli.write("cache", "a file");
    let run = cli.run(&CALL);
    assert_eq!(run.ok(), "1");
    assert_contains(&run.stderr, "will be compiled again next time");
}
