//! Any WASI command, as the tool `run`.

use serde_json::{Value, json};
use witling::{Abi, CrashKind, Grant, Mount, Source};

use crate::serve::with_clients;
use crate::support::cli::{Cli, Run, WITLING};
use crate::support::files::each_runner;
use crate::support::wat::{command, repeat};
use crate::support::{Expect, assert_contains, guest_path, load, load_error};

#[tokio::test]
async fn it_takes_arguments_and_stdin_and_gives_stdout_and_a_code() {
    behaves("fixture-files-cli", 256).await;
    // Rust's library tells WASI 0.2 only whether the program failed.
    behaves("fixture-files-component", 1).await;
}

async fn behaves(guest: &str, code: u32) {
    let source = Source::path(guest_path(guest)).abi(Abi::Cli);
    let package = load(source.name("prog")).await;
    assert_eq!(package.tools().await.unwrap()[0].name, "run");
    let run = async |args: Value| package.call("run", args.to_string()).await;

    let report = run(json!({"args": ["a b", "", "é"], "stdin": r#"[["args"]]"#})).await;
    let stdout = r#"[["prog","a b","","é"]]"#;
    assert_eq!(report.value(), json!({"stdout": stdout, "exitCode": 0}));
    let report = run(json!({"stdin": r#"[["exit", 256]]"#})).await;
    assert_eq!(report.value(), json!({"stdout": "", "exitCode": code}));

    run(json!({})).await.crashed(CrashKind::Trap, "unreachable");
    run(json!({"argv": []}))
        .await
        .refused("unknown field `argv`");
    package
        .call("walk", "{}")
        .await
        .refused("the only one is run");
}

#[tokio::test]
async fn its_output_is_bounded() {
    let flood = repeat(2000, &format!("(call $print `{}`)", "x".repeat(1000)));
    let package = load(command("", &flood).abi(Abi::Cli)).await;
    package
        .call("run", "{}")
        .await
        .crashed(CrashKind::Output, "1 MiB");

    let component = load(Source::path(guest_path("fixture-files-component")).abi(Abi::Cli)).await;
    let args =
        json!({"args": ["x".repeat(1000)], "stdin": json!(vec![["args"]; 2000]).to_string()});
    component
        .call("run", args.to_string())
        .await
        .crashed(CrashKind::Output, "1 MiB");
}

#[tokio::test]
async fn a_component_that_is_no_command_of_wasi_0_2_is_told_so() {
    let native = Source::path(guest_path("native-rust")).abi(Abi::Cli);
    assert_contains(&load_error(native).await, "does not export `wasi:cli/run`");
    for items in [
        r#"(import "wasi:cli/environment@0.3.0" (instance))"#,
        r#"(type (func async)) (type (stream u8))"#,
    ] {
        let error = load_error(Source::bytes("new", format!("(component {items})"))).await;
        assert_contains(&error, "WASI 0.3, which is not supported yet");
    }
}

#[tokio::test]
async fn a_mount_shows_an_area_under_its_quota_or_a_folder_read_only() {
    each_runner(100_000, async |world, runner| {
        let folder = world.write("share/a", "text").with_file_name("");
        let grant = Grant::new().mount("/", Mount::Tmp).unwrap();
        let grant = grant.mount("/usr/share/", Mount::Folder(folder)).unwrap();
        let grant = grant.mount("/var", Mount::Data).unwrap();
        let script = json!([
            ["put", "relative", "1"],
            ["cat", "/volume/tmp/relative", "=>", "1"],
            ["put", "/var/a", "2"],
            ["cat", "/volume/data/a", "=>", "2"],
            ["cat", "/usr/share/a", "=>", "text"],
            ["put", "/usr/share/a", "", "=>", "EROFS"],
            ["cat", "/usr/share/../ca.pem", "=>", "EPERM"],
            ["open", "f", "/large", "wc"],
            ["resize", "f", 200_000, "=>", "ENOSPC"],
        ]);
        runner
            .granted(grant.clone())
            .call(&script)
            .await
            .refused("volume:data is mounted but not granted");
        runner.granted(grant.allow_data()).check(script).await;
        world.audit().await;
    })
    .await;
}

#[test]
fn a_mistaken_mount_is_named() {
    let cli = Cli::new();
    for (path, source, part) in [
        ("tmp", "volume:tmp", "must start with /"),
        ("/a/../b", "volume:tmp", "must not have . or .."),
        ("/volume/tmp", ".", "the host's own"),
        (
            "/a",
            "volume:cache",
            "not a folder, volume:tmp or volume:data",
        ),
        ("/a", "volume:data", "`data = true`"),
        ("/a", "none", "none is not a folder"),
    ] {
        cli.run(&["call", "files", "list", &format!("--mount={path}={source}")])
            .failed(2, part);
        cli.write(
            "witling.toml",
            format!("[packages.a]\nsource = 'files'\nmounts = {{ '{path}' = '{source}' }}"),
        );
        let checked = cli.run(&["check", "a", "--config=witling.toml"]);
        checked.failed(2, part);
        checked.failed(2, "witling.toml:3");
    }
}

#[test]
fn esbuild_bundles_files_from_the_volume() {
    let cli = Cli::new();
    for (path, text) in [
        (
            "src/main.ts",
            "import { twice } from './lib'; console.log(twice(21));",
        ),
        (
            "src/lib.ts",
            "export const twice = (n: number): number => n * 2;",
        ),
    ] {
        cli.pipe(
            &["volume", "put", &format!("/volume/tmp/{path}"), "-"],
            text.as_bytes(),
        )
        .ok();
    }
    let mut esbuild = with_clients(
        &cli,
        r#""$1" call "$ESBUILD" run "$2" --abi cli --mount /=volume:tmp"#,
    );
    esbuild.args([
        WITLING,
        r#"{"args": ["src/main.ts", "--bundle", "--outfile=out/main.js"]}"#,
    ]);
    assert_eq!(Run::of(esbuild, b"").json(0)["exitCode"], 0);
    let bundle = cli.run(&["volume", "get", "/volume/tmp/out/main.js"]);
    assert_eq!(
        Run::of(cli.command("node", &[]), bundle.ok().as_bytes()).ok(),
        "42"
    );
}

#[test]
fn the_command_line_grants_it_files() {
    let cli = Cli::new();
    cli.write("style/a", "text");
    let script = json!([
        ["cat", "/skills/s/a"],
        ["env"],
        ["put", "/volume/data/a", "1"]
    ]);
    let args = json!({"stdin": script.to_string()}).to_string();
    let grants = [
        "--skill=s=style",
        "--env=A=b=c",
        "--data",
        "--write-budget-mib=0",
    ];
    let call = ["call", "%fixture-files-cli", "--abi=cli", "run", &args];
    let value = cli.run(&[&call[..], &grants].concat()).json(0);
    assert_eq!(value["stdout"], r#"["text",[["A","b=c"]],"ENOSPC"]"#);
}

#[tokio::test]
async fn a_directory_claims_no_right_to_set_sizes() {
    let import = r#"(import "wasi_snapshot_preview1" "fd_fdstat_get"
        (func $fdstat (param i32 i32) (result i32)))"#;
    // Exits with the rights to open, and to set a size by path or by descriptor.
    let body = "(call $assert (i32.eqz (call $fdstat (i32.const 4) (i32.const 128))))
        (call $exit (i32.and (i32.load (i32.const 136)) (i32.const 0x482000)))";
    let package = load(command(import, body).abi(Abi::Cli)).await;
    assert_eq!(package.call("run", "{}").await.value()["exitCode"], 0x2000);
}
