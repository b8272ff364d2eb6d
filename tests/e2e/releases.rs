//! What an earlier release stored must open in this one.
//!
//! `tests/fixtures/state-format-1.tar.gz` was written by `witling serve` at commit 78c6a96, and
//! must never be made again. Its session `Team-1` has a file in each area, and has pinned four
//! packages: a bare module, a reactor with `preinit`, a bundle with an asset, and a realm. Its
//! session `empty` has pinned the same four, and has no files.

use std::fs::File;

use witling::{Abi, Source};

use crate::support::files::{ENTRY, World, age};
use crate::support::{Expect, guest_path, repository};

fn first_release() -> World {
    let world = World::new();
    let packed = File::open(repository().join("tests/fixtures/state-format-1.tar.gz")).unwrap();
    tar::Archive::new(flate2::read::GzDecoder::new(packed))
        .unpack(world.path(""))
        .unwrap();
    age(&world.path("state/sessions/+Team-1"), 0);
    world
}

#[tokio::test]
async fn the_first_releases_sessions_have_their_files_and_sizes() {
    let world = first_release();
    let sessions = world.host.sessions().await.unwrap();
    let names: Vec<_> = sessions
        .iter()
        .map(|session| session.name().unwrap())
        .collect();
    assert_eq!(names, ["Team-1", "empty"]);

    let session = &sessions[0];
    assert_eq!(
        session.read("/volume/tmp/in/a.txt").await.unwrap(),
        b"temporary"
    );
    assert_eq!(
        session.read("/volume/data/caf\u{e9}.txt").await.unwrap(),
        b"kept"
    );
    assert_eq!(
        session.usage().await.unwrap().unwrap().bytes,
        3 * ENTRY + 13
    );
    session.write("/volume/data/new", &b"1"[..]).await.unwrap();
    assert_eq!(
        session.usage().await.unwrap().unwrap().bytes,
        4 * ENTRY + 14
    );
}

#[tokio::test]
async fn the_first_releases_pinned_versions_run_even_after_a_clean_up() {
    let world = first_release();
    for stored in world.names("state/packages") {
        age(&world.path("state/packages").join(stored), 100 * 24 * 60);
    }
    world.host.clear_expired().await.unwrap();
    assert_eq!(world.names("state/packages").len(), 4);

    let session = world.host.session("Team-1").unwrap();
    for (name, abi, tool, expected) in [
        ("bare", Abi::Reactor, "t.echo", "{}"),
        ("frozen", Abi::Reactor, "t.go", r#""first""#),
        (
            "bundle",
            Abi::Cli,
            "run",
            r#"{"stdout":"an asset","exitCode":0}"#,
        ),
        (
            "realm",
            Abi::Script,
            "old.greet",
            r#""from the first release""#,
        ),
    ] {
        let newer = Source::path(guest_path("reactor-zig")).name(name);
        let package = session.resolve(newer).await.unwrap();
        assert_eq!(
            (package.abi(), package.is_preinitialised()),
            (abi, name == "frozen")
        );
        assert_eq!(
            package.call(tool, "{}").session(&session).await.text(),
            expected
        );
    }
}
