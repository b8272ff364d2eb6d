//! Any WASI command, as the tool `run`.

use serde_json::{Value, json};
use witling::{Abi, CrashKind, Source};

use crate::support::cli::Cli;
use crate::support::wat::{command, repeat};
use crate::support::{Expect, guest_path, load};

#[tokio::test]
async fn it_takes_arguments_and_stdin_and_gives_stdout_and_a_code() {
    let source = Source::path(guest_path("fixture-files-cli")).abi(Abi::Cli);
    let package = load(source.name("prog")).await;
    assert_eq!(package.tools().await.unwrap()[0].name, "run");
    let run = async |args: Value| package.call("run", args.to_string()).await;

    let report = run(json!({"args": ["a b", "", "é"], "stdin": r#"[["args"]]"#})).await;
    let stdout = r#"[["prog","a b","","é"]]"#;
    assert_eq!(report.value(), json!({"stdout": stdout, "exitCode": 0}));
    let report = run(json!({"stdin": r#"[["exit", 256]]"#})).await;
    assert_eq!(report.value(), json!({"stdout": "", "exitCode": 256}));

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
