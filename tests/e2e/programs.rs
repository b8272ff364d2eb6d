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
