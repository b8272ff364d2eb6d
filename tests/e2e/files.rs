//! What a call sees of the file system, through streams and through the bridge.

use std::os::unix::fs::symlink;

use serde_json::json;
use witling::Grant;

use crate::support::files::{World, each_runner};
use crate::support::{Expect, MIB, assert_contains, guest_path};

const ANY: u64 = u64::MAX;

#[tokio::test]
async fn a_call_sees_its_mounts_and_nothing_else() {
    each_runner(ANY, async |world, runner| {
        runner
            .check(json!([
                ["ls", "/volume/tmp", "=>", []],
                ["ls", "/package", "=>", []],
                ["ls", "/volume/data", "=>", "ENOENT"],
                ["ls", "/volume", "=>", "ENOENT"],
                ["ls", "/", "=>", "ENOENT"],
                ["cat", "/etc/passwd", "=>", "ENOENT"],
                ["put", "relative", "", "=>", "ENOENT"],
                ["env", "=>", []],
            ]))
            .await;

        world.write("style/SKILL.md", "Be brief.");
        let grant = Grant::new().allow_data().env("LANG", "C");
        runner
            .granted(grant.skill("style", world.path("style")))
            .check(json!([
                ["put", "/volume/data/a", "kept"],
                ["rename", "/volume/data/a", "/volume/tmp/a"],
                ["cat", "/skills/style/SKILL.md", "=>", "Be brief."],
                ["env", "=>", [["LANG", "C"]]],
            ]))
            .await;
    })
    .await;
}

#[tokio::test]
async fn assets_and_skills_cannot_be_changed() {
    each_runner(ANY, async |world, runner| {
        world.write("style/sub/a", "text");
        runner
            .granted(Grant::new().skill("s", world.path("style")))
            .check(json!([
                ["put", "/package/a", "", "=>", "EROFS"],
                ["put", "/skills/s/sub/a", "", "=>", "EROFS"],
                ["open", "f", "/skills/s/sub/a", "a", "=>", "EROFS"],
                ["rm", "/skills/s/sub/a", "=>", "EROFS"],
                ["rmtree", "/skills/s/sub", "=>", "EROFS"],
                ["mkdir", "/skills/s/new", "=>", "EROFS"],
                ["rename", "/skills/s/sub/a", "/volume/tmp/a", "=>", "EROFS"],
                ["link", "/skills/s/sub/a", "/volume/tmp/a", "=>", "EPERM"],
                ["open", "f", "/skills/s/sub/a", "r"],
                ["write", "f", "more", "=>", "EBADF"],
                ["resize", "f", 0, "=>", "EBADF"],
                ["cat", "/skills/s/sub/a", "=>", "text"],
            ]))
            .await;
    })
    .await;
}

#[tokio::test]
async fn no_path_or_link_leaves_its_mount() {
    each_runner(ANY, async |world, runner| {
        let secret = world.write("secret", "hidden");
        world.write("style/a", "text");
        runner.check(json!([["mkdir", "/volume/tmp/d"]])).await;
        for dir in ["style", "state/sessions/s/tmp"] {
            symlink(&secret, world.path(dir).join("file")).unwrap();
            symlink(world.path(""), world.path(dir).join("dir")).unwrap();
        }
        runner
            .granted(Grant::new().skill("s", world.path("style")))
            .check(json!([
                ["cat", "/skills/s/../secret", "=>", "EPERM"],
                ["cat", "/skills/s/file", "=>", "EPERM"],
                ["cat", "/volume/tmp/dir/secret", "=>", "EPERM"],
                ["put", "/volume/tmp/file", "x", "=>", "EPERM"],
                ["put", "/volume/tmp/dir/new", "x", "=>", "EPERM"],
                ["put", "/volume/tmp/../data/a", "x", "=>", "EPERM"],
                ["put", "/volume/tmp/d/../../ledger", "x", "=>", "EPERM"],
                ["rm", "/volume/tmp/dir/secret", "=>", "EPERM"],
                ["rename", "/volume/tmp/d", "/volume/tmp/../d", "=>", "EPERM"],
                ["symlink", "d", "/volume/tmp/link", "=>", "EPERM"],
            ]))
            .await;

        let session = &world.session;
        for path in [
            "/volume/tmp/dir/secret",
            "/volume/tmp/../ledger",
            "/etc/passwd",
        ] {
            session.read(path).await.unwrap_err();
            session.write(path, &b"x"[..]).await.unwrap_err();
            session.remove(path).await.unwrap_err();
            session.list(path).await.unwrap_err();
        }
        session.read("/volume/tmp/file").await.unwrap_err();
        session.remove("/volume/tmp").await.unwrap();
        assert_eq!(std::fs::read(secret).unwrap(), b"hidden");
    })
    .await;
}

#[tokio::test]
async fn a_grant_with_a_bad_skill_or_variable_is_refused() {
    let world = World::new();
    let runner = world.native().await;
    for (grant, why) in [
        (
            Grant::new().skill("../up", world.path("")),
            "cannot name a skill",
        ),
        (
            Grant::new().env("A=B", ""),
            "cannot name an environment variable",
        ),
    ] {
        runner.granted(grant).call(&json!([])).await.refused(why);
    }
}

#[tokio::test]
async fn a_refusal_leaves_the_hosts_paths_to_the_log() {
    let world = World::new();
    let runner = world
        .native()
        .await
        .granted(Grant::new().skill("s", world.path("absent")));
    let report = serde_json::to_value(runner.call(&json!([])).await).unwrap();
    assert_eq!(
        report["message"],
        "the skill s is not available; the call's log says why"
    );
    assert_contains(
        report["logs"][0]["message"].as_str().unwrap(),
        "absent is not a folder",
    );
}

#[tokio::test]
async fn a_nested_tree_can_be_removed() {
    each_runner(ANY, async |world, runner| {
        runner.check(json!([["tree", "/volume/tmp/t", 4]])).await;
        world.audit().await;
        runner
            .check(json!([
                ["rmdir", "/volume/tmp/t", "=>", "ENOTEMPTY"],
                ["rmtree", "/volume/tmp/t"],
                ["ls", "/volume/tmp", "=>", []],
            ]))
            .await;
        assert_eq!(world.used().await, 0);
    })
    .await;
}

#[tokio::test]
async fn a_listing_has_each_name_once() {
    each_runner(ANY, async |_, runner| {
        for count in [200, 10_000] {
            let mut names: Vec<_> = (0..count).map(|index| index.to_string()).collect();
            names.sort();
            let steps = json!([["touch", "/volume/tmp", count], ["ls", "/volume/tmp"]]);
            assert_eq!(runner.run(steps).await, json!(["ok", names]));
        }
    })
    .await;
}

#[tokio::test]
async fn a_module_reads_and_writes_at_one_offset() {
    let world = World::new();
    let steps = json!([
        ["put", "/volume/tmp/f", "abcdef"],
        ["open", "f", "/volume/tmp/f", "rw"],
        ["read", "f", 2, "=>", "ab"],
        ["write", "f", "XY"],
        ["read", "f", 2, "=>", "ef"],
        ["cat", "/volume/tmp/f", "=>", "abXYef"],
    ]);
    world.bridged().await.check(steps).await;
}

#[tokio::test]
async fn appending_goes_to_the_end_and_moves_the_offset() {
    each_runner(ANY, async |_, runner| {
        runner
            .check(json!([
                ["open", "log", "/volume/tmp/log", "ac"],
                ["write", "log", "abcd"],
                ["tell", "log", "=>", 4],
                ["seek", "log", 0],
                ["write", "log", "ef"],
                ["sync", "log"],
                ["cat", "/volume/tmp/log", "=>", "abcdef"],
                ["open", "again", "/volume/tmp/log", "wx", "=>", "EEXIST"],
                ["put", "/volume/tmp", "", "=>", "EISDIR"],
            ]))
            .await;
    })
    .await;
}

/// The runtime has one thread, so the others run only if the writer yields.
#[tokio::test]
async fn other_calls_go_on_while_one_writes_almost_a_gibibyte() {
    each_runner(ANY, async |world, runner| {
        let other = world.host.load(guest_path("reactor-wat")).await.unwrap();
        let writer = tokio::spawn(
            runner
                .call(&json!([
                    ["open", "small", "/volume/tmp/small", "wc"],
                    ["fill", "small", 16, 20_000],
                    ["open", "large", "/volume/tmp/large", "wc"],
                    ["fill", "large", MIB, 1023],
                ]))
                .into_future(),
        );
        let large = world.path("state/sessions/s/tmp/large");
        let mut meanwhile = 0;
        while !writer.is_finished() {
            assert_eq!(other.call("t.echo", "1").await.text(), "1");
            let written = large.metadata().map_or(0, |file| file.len());
            meanwhile += usize::from((1..1023 * MIB as u64).contains(&written));
            tokio::task::yield_now().await;
        }
        assert!(writer.await.unwrap().logs.is_empty());
        assert_eq!(large.metadata().unwrap().len(), 1023 * MIB as u64);
        assert!(meanwhile > 1, "only {meanwhile} calls ran meanwhile");
    })
    .await;
}
