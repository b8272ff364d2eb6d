//! Subako packages: on the real SDK, in plain Go, and ones that misbehave.

use serde_json::{Value, json};
use witling::{Abi, Content, CrashKind, Grant, Outcome, Report, Source};

use crate::support::bare::Bare;
use crate::support::files::World;
use crate::support::wat::{command, repeat};
use crate::support::{Blocking, Expect, assert_contains, guest, guest_path, load, run};

const PACKAGES: [&str; 2] = ["subako-rust", "subako-go"];

/// One white pixel.
pub(crate) const GIF: &[u8] =
    b"GIF89a\x01\0\x01\0\x80\0\0\xff\xff\xff\0\0\0,\0\0\0\0\x01\0\x01\0\0\x02\x02D\x01\0;";

#[tokio::test]
async fn they_list_their_tools() {
    for name in PACKAGES {
        let package = guest(name).await;
        assert_eq!(package.abi(), Abi::Subako);
        let tools = package.tools().await.unwrap();
        let names: Vec<_> = tools.iter().map(|tool| &*tool.name).collect();
        assert_eq!(names[..5], ["save", "read", "greet", "show", "crash"]);
        assert_eq!(
            tools[0].description,
            "Saves a note on the session's volume."
        );
    }
    let package = guest("subako-rust").await;
    let save = json!(package.tools().await.unwrap()[0]);
    assert_eq!(save["inputSchema"]["required"], json!(["name", "text"]));
    assert_eq!(save["outputSchema"]["required"], json!(["path"]));
}

#[tokio::test]
async fn they_hand_files_on_and_read_assets_and_skills() {
    let world = World::new();
    world.write("style/SKILL.md", "Be brief.");
    let grant = Grant::new().skill("style", world.path("style"));
    let call = async |name, tool, args: Value| {
        let package = world.host.load(guest_path(name)).await.unwrap();
        let call = package.call(tool, args.to_string()).grant(grant.clone());
        call.session(&world.session).await
    };
    for (writer, reader) in PACKAGES.into_iter().zip(PACKAGES.into_iter().rev()) {
        let saved = call(writer, "save", json!({"name": writer, "text": "né\n😀"})).await;
        assert_eq!(
            call(reader, "read", saved.value()).await.value(),
            json!({"text": "né\n😀"})
        );

        let greeting = call(reader, "greet", json!({"name": "you"})).await;
        assert_eq!(greeting.value()["text"], "Hello, you!");
        let skill = call(reader, "read", json!({"path": "/skills/style/SKILL.md"})).await;
        assert_eq!(skill.value()["text"], "Be brief.");

        let path = "/volume/tmp/a b%#é.gif";
        world.session.write(path, GIF).await.unwrap();
        let Outcome::Ok(answer) = call(reader, "show", json!({"path": path})).await.outcome else {
            panic!("{reader} showed nothing");
        };
        assert!(matches!(&answer.content[..], [Content::Image(image)] if image.data == GIF));
    }
}

#[tokio::test]
async fn they_fail_and_crash() {
    for (name, kind) in PACKAGES.into_iter().zip([CrashKind::Trap, CrashKind::Exit]) {
        let package = guest(name).await;
        let failed = package
            .call("read", r#"{"path": "/volume/tmp/absent"}"#)
            .await;
        assert!(
            failed
                .error()
                .starts_with("cannot read /volume/tmp/absent: ")
        );
        let crashed = package.call("crash", r#"{"text": "last words"}"#).await;
        assert_contains(&crashed.crashed(kind, "").stderr, "last words");
        package.call("read", "[]").await.refused("object");
    }
}

#[test]
fn an_adapted_package_runs_on_a_plain_linker() {
    let dir = tempfile::tempdir().unwrap();
    for name in PACKAGES {
        let mut wasi = wasmtime_wasi::WasiCtx::builder();
        wasi.preopened_dir(
            &dir,
            "/volume/tmp",
            wasmtime_wasi::filesystem::FsPerms::ReadWrite,
        )
        .unwrap();
        let component = Source::path(guest_path(name)).adapt().unwrap();
        let mut bare = Bare::with_wasi(&component, wasi.build()).unwrap();
        for text in ["one", "two"] {
            let note = json!({"name": name, "text": text}).to_string();
            let saved = bare.call("save", &note).unwrap().unwrap();
            assert_eq!(
                bare.call("read", &saved).unwrap().unwrap(),
                json!({"text": text}).to_string()
            );
        }
    }
}

const ANSWER: &str =
    r#"(call $print `{"jsonrpc":"2.0","id":1,"result":{"content":[],"structuredContent":7}}\n`)"#;

async fn run_subako(body: &str) -> Report {
    run(command("", body).abi(Abi::Subako)).await
}

#[tokio::test]
async fn the_module_is_stopped_once_it_has_answered() {
    assert_eq!(
        run_subako(&format!("{ANSWER} (loop (br 0))")).await.text(),
        "7"
    );
    run_subako("").await.crashed(CrashKind::Protocol, "");
    let stray = run_subako(&format!(r"(call $print `debugging\n`) {ANSWER}")).await;
    stray.crashed(CrashKind::Protocol, "debugging");
}

#[tokio::test]
async fn stdout_has_a_limit_of_one_mebibyte_in_all() {
    let line = format!(r#"{{"jsonrpc":"2.0","method":"{}"}}"#, "n".repeat(994));
    assert_eq!(line.len() + 1, 1024);
    let notify = |times| repeat(times, &format!(r"(call $print `{line}\n`)"));
    assert_eq!(
        run_subako(&format!("{} {ANSWER}", notify(1023)))
            .await
            .text(),
        "7"
    );
    let report = run_subako(&format!("{} {ANSWER}", notify(1024))).await;
    report.crashed(CrashKind::Output, "1 MiB");
}

#[tokio::test]
async fn a_listing_that_crashes_says_so() {
    let package = load(command("", "unreachable").abi(Abi::Subako)).await;
    let error = package.tools().await.unwrap_err().to_string();
    assert_contains(&error, "listing its tools failed: crash (trap)");
}

#[test]
fn reading_an_asset_waits_for_no_other_thread() {
    let mut runtime = tokio::runtime::Builder::new_current_thread();
    let runtime = runtime
        .enable_all()
        .max_blocking_threads(1)
        .build()
        .unwrap();
    let package = runtime.block_on(load(guest_path("subako-rust")));
    // The only thread for blocking work is busy until the sender is dropped.
    let (_sender, receiver) = std::sync::mpsc::channel::<()>();
    runtime.spawn_blocking(move || receiver.recv());
    let report = runtime.block_on(package.call("greet", r#"{"name":"Ada"}"#).into_future());
    assert_contains(report.text(), "Hello, Ada!");
}
