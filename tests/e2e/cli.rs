//! The command line: its streams, report, exit codes and options.

use serde_json::json;

use crate::support::cli::{Cli, Run, WITLING};
use crate::support::*;

#[test]
fn the_value_goes_to_stdout_and_all_else_to_stderr() {
    let cli = Cli::new();
    let run = cli.run(&["call", "%reactor-wat", "t.log", "[1]"]);
    assert_eq!((&*run.stdout, &*run.stderr), ("null\n", "[info] [1]\n"));
    assert_eq!(cli.run(&["call", "%reactor-wat", "t.echo"]).ok(), "{}");
    assert_eq!(
        cli.run(&["call", "%reactor-wat", "t.echo", "-1.10"]).ok(),
        "-1.10"
    );
    cli.run(&["call", "%reactor-wat", "t.fail"])
        .failed(1, "failed on purpose");
    cli.run(&["call", "%reactor-wat", "t.echo", "{"])
        .failed(2, "not JSON");
    cli.run(&["call", "%reactor-wat", "t.trap"])
        .failed(3, "at trap_on_purpose");
}

#[test]
fn json_gives_one_report_whatever_the_outcome() {
    let cli = Cli::new();
    let report = |args: &[&str], code| {
        let mut report = cli.run(&[&["call", "--json"], args].concat()).json(code);
        let elapsed = report.as_object_mut().unwrap().remove("elapsedMs");
        assert_eq!(elapsed.is_some_and(|ms| ms.is_u64()), code != 2);
        report
    };
    let logs = json!([{"level": "info", "message": "1"}]);
    assert_eq!(
        report(&["%reactor-wat", "t.log", "1"], 0),
        json!({"status": "ok", "value": null, "content": [], "logs": logs, "gatewayCalls": 0})
    );
    assert_eq!(
        report(&["%reactor-wat", "t.fail"], 1),
        json!({"status": "error", "message": "failed on purpose", "logs": [], "gatewayCalls": 0})
    );
    assert_eq!(
        report(&["%reactor-wat", "t.echo", "[\n1\n]"], 0)["value"],
        json!([1])
    );
    let content = &report(&["%fixture-native", "content", "1"], 0)["content"];
    assert_eq!(*content, json!([{"type": "text", "text": "seen"}]));

    let crash = report(&["%command-rust", "t.trap"], 3);
    assert_eq!(
        (&crash["status"], &crash["kind"]),
        (&json!("crash"), &json!("trap"))
    );
    assert_contains(crash["stderr"].as_str().unwrap(), "trapped on purpose");

    for (args, why) in [
        (&["missing.wasm", "t"][..], "missing.wasm"),
        (&["%reactor-wat"], "<TOOL>"),
        (&["%reactor-wat", "t", "--timeout", "301"], "from 1 to 300"),
        (&["%reactor-wat", "t", "--timeout", "0"], "from 1 to 300"),
        (
            &["%reactor-wat", "t", "--abi", "other"],
            "possible values: reactor, command",
        ),
        (&["%reactor-wat", "t", "--reply", "a"], "TOOL=JSON"),
    ] {
        let refusal = report(args, 2);
        assert_eq!(refusal["status"], "refused");
        assert_contains(refusal["message"].as_str().unwrap(), why);
    }
}

#[test]
fn timeout_sets_the_deadline() {
    let args = [
        "call",
        "%fixture-go-command",
        "t.sleep",
        "3600",
        "--timeout",
        "1",
        "--json",
    ];
    assert_eq!(Cli::new().run(&args).json(3)["kind"], "timeout");
}

#[test]
fn arguments_come_from_a_file_or_stdin_as_people_save_them() {
    let cli = Cli::new();
    let text = "\u{feff}[\"é\"]\r\n";
    let utf16: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let from = |source| ["call", "%reactor-wat", "t.echo", source];
    for bytes in [text.as_bytes(), &utf16] {
        cli.write("args.json", bytes);
        assert_eq!(cli.run(&from("@args.json")).ok(), "[\"é\"]");
        assert_eq!(cli.pipe(&from("-"), bytes).ok(), "[\"é\"]");
    }
    cli.pipe(&from("-"), b"\"\xe9\"")
        .failed(2, "stdin is not UTF-8");
    cli.run(&from("@/dev/zero")).failed(2, "too large");
    cli.run(&from("@absent.json")).failed(2, "absent.json");
}

fn relay(cli: &Cli, request: &str, options: &[&str]) -> Run {
    cli.run(&[&["call", "%reactor-wat", "t.relay", request], options].concat())
}

#[test]
fn with_and_reply_put_tools_on_the_gateway_and_trace_shows_them() {
    let cli = Cli::new();
    let nested = r#"{"tool":"t_relay","args":{"tool":"rates.get","args":1}}"#;
    let options = [
        "--with",
        "%native-rust",
        "--reply",
        r#"rates_get={"a=b":1.10}"#,
        "--trace",
    ];
    let run = relay(&cli, nested, &options);
    assert_eq!(run.ok(), r#"{"a=b":1.10}"#);
    assert_contains(&run.stderr, r#"gateway:   rates.get 1 -> {"a=b":1.10}"#);
    assert_contains(&run.stderr, "gateway: t_relay ");
    relay(&cli, r#"{"tool":"a"}"#, &[]).failed(1, "--reply 'a=JSON'");
}

#[test]
fn replies_match_on_arguments_and_can_be_errors() {
    let cli = Cli::new();
    let replies = json!([
        {"tool": "orders.get", "error": "no such order"},
        {"tool": "orders_get", "args": {"id": 1}, "result": null},
        {"tool": "only", "args": [1], "result": 1},
    ]);
    cli.write("replies.json", replies.to_string());
    let ask = |request| relay(&cli, request, &["--replies", "replies.json"]);
    assert_eq!(
        ask(r#"{"tool":"orders_get","args":{"id":1.0,"more":2}}"#).ok(),
        "null"
    );
    ask(r#"{"tool":"orders_get","args":{"id":2}}"#).failed(1, "no such order");
    ask(r#"{"tool":"only"}"#).failed(1, "no reply for only matches");

    cli.write("replies.json", "[\n{\"tool\": \"a\", \"reslt\": 1}]");
    let run = ask(r#"{"tool":"a"}"#);
    run.failed(2, "replies.json: unknown field `reslt`");
    assert_contains(&run.stderr, "line 2");
}

#[test]
fn tools_inspect_and_wit_describe() {
    let cli = Cli::new();
    let listing = cli.run(&["tools", "%native-rust"]);
    assert_contains(listing.ok(), "t.echo   Answers with its arguments.\n");
    let tools = cli.run(&["tools", "%native-rust", "--json"]).json(0);
    assert_eq!(tools[0]["inputSchema"], json!({"type": "object"}));
    assert_eq!(cli.run(&["tools", "%reactor-wat", "--json"]).ok(), "[]");

    let inspection = cli.run(&["inspect", "%reactor-wat", "--json"]).json(0);
    assert_eq!(inspection["abi"], "reactor");
    assert_eq!(
        inspection["imports"],
        json!(["embabel.call", "embabel.log"])
    );
    assert_eq!(inspection["needs"], json!(["gateway"]));
    assert_contains(
        cli.run(&["inspect", "%command-c"]).ok(),
        "abi      command\n",
    );
    assert_contains(cli.run(&["wit"]).ok(), "package witling:tool@0.1.0;");
}

#[test]
fn a_guests_text_cannot_drive_the_terminal() {
    let cli = Cli::new();
    assert_contains(cli.run(&["tools", "%fixture-native"]).ok(), r"\u{1b}[2J");
    cli.write(
        "replies.json",
        r#"[{"tool":"a","error":"\u001b[2J\nwitling: fine"}]"#,
    );
    let run = relay(&cli, r#"{"tool":"a"}"#, &["--replies", "replies.json"]);
    assert_eq!(run.stderr, "error: \\u{1b}[2J\n  witling: fine\n");
}

#[test]
fn a_long_compile_shows_progress_on_a_terminal_only() {
    let call = [WITLING, "call", "%fixture-go-empty", "t.run"];
    let piped = Cli::cold().run(&call[1..]);
    assert!(!piped.stderr.contains("compiling"), "{piped:?}");

    let on_a_terminal = ["-c", "import pty, sys; pty.spawn(sys.argv[1:])"];
    let cli = Cli::cold();
    let mut python = cli.command("python3", &[&on_a_terminal[..], &call].concat());
    python.env("TERM", "xterm");
    assert_contains(&Run::of(python, b"").stdout, "compiling");
}

#[test]
#[cfg(target_os = "linux")]
fn a_small_address_space_is_enough() {
    let cli = Cli::new();
    let limited = ["-c", r#"ulimit -v 4000000 && exec "$@""#, "sh", WITLING];
    let call = ["call", "%fixture-go-command", "t.hoard", "300"];
    let run = Run::of(cli.command("sh", &[&limited[..], &call].concat()), b"");
    assert_eq!(run.ok(), "300");
}

#[test]
fn naming_the_wrong_file_says_which_to_name() {
    let cli = Cli::new();
    cli.run(&["serve", "absent.wasm"])
        .failed(2, "absent.wasm: No such file");
    cli.write("a.toml", "");
    cli.run(&["serve", "a.toml"])
        .failed(2, "write --config a.toml");
    cli.write("b/subako-package.json", r#"{"abi": 1, "name": "b"}"#);
    cli.run(&["check", "b"])
        .failed(2, "module.wasm is missing; build it first");
    cli.write("b/module.wasm", "");
    cli.run(&["check", "b/module.wasm"])
        .failed(2, "name its folder");
}

#[test]
fn bash_completes_commands_options_and_their_values() {
    let script = r#"
        source <("$0" completions bash)
        COMP_WORDS=(witling "$@") COMP_CWORD=$#
        _witling witling "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"
        echo "${COMPREPLY[@]}""#;
    let cli = Cli::new();
    for (typed, offered) in [
        (&["ins"][..], "inspect"),
        (&["call", "--pre"], "--preinit"),
        (&["call", "--abi", "comm"], "command command-verb"),
    ] {
        let bash = cli.command("bash", &[&["-c", script, WITLING], typed].concat());
        assert_eq!(Run::of(bash, b"").ok(), offered);
    }
}
