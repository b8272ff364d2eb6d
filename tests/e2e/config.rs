//! `witling.toml`.

use serde_json::json;

use crate::support::cli::{Cli, Run};
use crate::support::{assert_contains, guest_path};

const CONFIG: &str = r#"
volume_quota_mib = 1

[packages.files]
source = "files.wasm"  # beside this file
timeout_secs = 1
gateway = ["echoes__t_echo", "closed__*"]
data = true
skills = { style = "skills/style" }
env = { A = "b" }

[packages.closed]
source = "files.wasm"

[packages.echoes]
source = "tools.wat"
"#;

fn project(config: impl AsRef<[u8]>) -> Cli {
    let cli = Cli::new();
    cli.write("conf/witling.toml", config);
    cli.write("conf/skills/style/a", "text");
    std::fs::copy(
        guest_path("fixture-files-native"),
        cli.path("conf/files.wasm"),
    )
    .unwrap();
    std::fs::copy(guest_path("reactor-wat"), cli.path("conf/tools.wat")).unwrap();
    cli
}

fn call(cli: &Cli, args: &[&str]) -> Run {
    cli.run(&[&["call", "--config=conf/witling.toml"], args].concat())
}

#[test]
fn each_package_has_its_own_grant_however_the_file_was_saved() {
    let marked = format!("\u{feff}{}", CONFIG.replace('\n', "\r\n"));
    let utf16: Vec<_> = marked.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let script = json!([
        ["cat", "/skills/style/a"],
        ["ls", "/volume/data"],
        ["env"],
        ["open", "f", "/volume/tmp/f", "wc"],
        ["resize", "f", 1 << 20],
    ])
    .to_string();
    for config in [CONFIG.into(), marked.into_bytes(), utf16] {
        let cli = project(config);
        let results = |args: &[&str]| call(&cli, &[args, &["run", &script]].concat()).json(0);
        assert_eq!(
            results(&["files"]),
            json!(["text", [], [["A", "b"]], "ok", "ENOSPC"])
        );
        assert_eq!(
            results(&["closed"]),
            json!(["ENOENT", "ENOENT", [], "ok", "ENOSPC"])
        );
        assert_eq!(results(&["closed", "--data"])[1], json!([]));
    }
}

#[test]
fn the_gateway_offers_what_the_file_and_the_flags_grant() {
    let cli = project(CONFIG);
    let relay = |package, tool: &str, flag| {
        call(
            &cli,
            &[
                package,
                "run",
                &json!([["call", tool, 1]]).to_string(),
                flag,
            ],
        )
    };
    assert_eq!(relay("files", "echoes__t.echo", "--data").ok(), "[1]");
    relay("files", "echoes__t.fail", "--reply=other=2")
        .failed(3, "not in this package's gateway grant");
    assert_eq!(relay("files", "other", "--reply=other=2").ok(), "[2]");
    relay("closed", "echoes__t.echo", "--data").failed(3, "no tool named");
    assert_eq!(
        relay("closed", "echoes__t.echo", "--with=echoes").ok(),
        "[1]"
    );

    // A flag is for the packages that the command line names.
    let script = json!([["call", "closed__run", [["ls", "/volume/data"]]]]).to_string();
    assert_eq!(
        call(&cli, &["files", "run", &script, "--data"]).ok(),
        r#"[["ENOENT"]]"#
    );
    call(&cli, &["files", "run", r#"[["sleep", 5000]]"#]).failed(3, "within its 1 s");
    call(&cli, &["flies", "run"]).failed(2, "one of the packages closed, echoes, files");
}

#[test]
fn a_mistake_is_shown_with_its_line() {
    for (line, why) in [
        ("timeout = 5", "unknown field `timeout`"),
        (
            "timeout_secs = 301",
            "from 1 to 300 seconds\n  timeout_secs = 301",
        ),
        ("data = \"yes\"", "expected a boolean\n  data = \"yes\""),
        ("gateway = [\"\"]", "matches no tool"),
        ("gateway = [\"b__*\"]", "no package that the pattern names"),
        ("gateway = [\"a\"]", "add `__*`"),
        ("abi = \"elf\"", "reactor"),
        ("skills = { \"a/b\" = \".\" }", "cannot name a skill"),
        ("skills = { a = \"absent\" }", "conf/absent is not a folder"),
        ("write_budget_mib = 1025", "not raised above 1024"),
        ("source = \"again\"", "duplicate key"),
        ("[packages.b]", "missing field `source`"),
        ("data = tru", "boolean"),
    ] {
        let run = call(
            &project(format!("[packages.a]\nsource = 'tools.wat'\n{line}\n")),
            &["a", "t.echo"],
        );
        run.failed(2, "conf/witling.toml:3: ");
        run.failed(2, why);
    }
    call(&project(b"\n# caf\xe9\n"), &["a", "t.echo"]).failed(2, ":2: this is not UTF-8 text");
}

#[test]
fn a_tilde_is_the_home_folder_wherever_a_path_is_taken() {
    use crate::support::cli::{Cli, Run, WITLING};
    let cli = Cli::new();
    let run = |state: &str, args: &[&str]| {
        let mut command = cli.command(WITLING, args);
        command
            .env("HOME", cli.path("home"))
            .env("WITLING_STATE_DIR", state);
        Run::of(command, b"")
    };
    cli.write("home/echo.wat", include_str!("../fixtures/echo.wat"));
    cli.write("home/args.json", "7");
    cli.write(
        "home/a/witling.toml",
        "[packages.e]\nsource = '~/echo.wat'\nskills.s = '~'\nmounts.'/a' = '~/a'",
    );
    assert_eq!(
        run(
            "state",
            &["call", "~/echo.wat", "a.b", "@~/args.json", "--mount=/a=~"]
        )
        .ok(),
        "7"
    );
    assert_eq!(
        run("state", &["call", "e", "a.b", "--config=~/a/witling.toml"]).ok(),
        "{}"
    );
    run(
        "~/state",
        &["volume", "put", "/volume/tmp/a", "~/args.json"],
    )
    .ok();
    assert!(cli.path("home/state/sessions").exists() && !cli.path("~").exists());
    run("~other/state", &["volume", "ls"]).failed(2, "~other cannot be expanded");

    // The first release took the name as it was written, and made such a folder.
    std::fs::rename(cli.path("home"), cli.path("~")).unwrap();
    assert_eq!(
        run("~/state", &["volume", "get", "/volume/tmp/a"]).ok(),
        "7"
    );
}

#[test]
fn naming_a_packages_file_or_an_upstream_says_what_to_name_instead() {
    let cli = Cli::new();
    cli.write("echo.wat", include_str!("../fixtures/echo.wat"));
    cli.write(
        "witling.toml",
        "packages.api.source = 'echo.wat'\nupstreams.crm.command = 'true'",
    );
    let call = |package| cli.run(&["call", package, "a.b", "--config", "witling.toml"]);
    crate::support::assert_contains(&call("./echo.wat").stderr, "for that, call it api");
    assert!(!call("api").stderr.contains("call it"));
    call("crm").failed(2, "crm is an upstream");
}

#[test]
fn a_whole_file_is_checked_and_every_failure_is_named() {
    let check = ["check", "--config=conf/witling.toml"];
    let cli = project(CONFIG);
    assert_eq!(cli.run(&check).ok().matches(" passes: ").count(), 3);
    let report = cli.run(&[&check[..], &["--json"]].concat()).json(0);
    assert_eq!(report["packages"][1]["name"], "echoes");

    cli.write("conf/files.wasm", "damaged");
    let run = cli.run(&check);
    assert_eq!(
        (run.code, run.stdout.matches(" fails: ").count()),
        (Some(2), 2)
    );
    let report = cli.run(&[&check[..], &["--json"]].concat()).json(2);
    assert_eq!(report["message"], "these packages fail: closed, files");
    assert_eq!(report["packages"][1]["status"], "ok");
    assert_contains(
        report["packages"][2]["message"].as_str().unwrap(),
        "files.wasm",
    );
    cli.run(&["check"]).failed(2, "<PACKAGE>");
    cli.run(&[&check[..], &["--abi=cli"]].concat())
        .failed(2, "<PACKAGE>");
}

#[test]
fn what_is_allowed_but_unlikely_to_be_meant_gets_a_warning() {
    let cli = project(
        r#"upstreams.memory.command = "no-such-program"
        [packages.echoes]
        source = "tools.wat"
        gateway = ["memory_*"]
        env = { KEY = "${KEY}" }
        allow_hosts = ["a.example"]
        credentials = [{ origin = "https://a.example", headers = { a = "Bearer $HIDDEN", b = "${UNSET_KEY}", c = "pa$SWORD" } }]
        [serve]
        tls = { cert = "no.pem", key = "no.key" }
        tokens = [
          { name = "ada", token = "$HIDDEN", sessions = ["ada-*"], packages = ["echo*", "bob-*"] },
          { name = "old", token = "one", sessions = ["ada-*"] },
          { name = "bo", token = "${UNSET_TOKEN}", packages = ["memory"] },
          { name = "cy", token = "two", sessions = ["cy", "*"] },
          { name = "di", token = "three", sessions = ["c*"] },
        ]"#,
    );
    let report = cli
        .run(&["check", "--config=conf/witling.toml", "--json"])
        .json(0);
    let warnings = report["warnings"].as_array().unwrap();
    let expected = [
        "echoes has a credential for https://a.example with a `$NAME`",
        "variable UNSET_KEY, which is not set",
        "echoes gets KEY as it is written",
        r#"write "memory__*""#,
        "ada has a `$NAME`",
        r#"ada has the pattern "bob-*", which matches no package"#,
        "bo has no `sessions`",
        r#"cy shares sessions with the token di, since "cy" and "c*" overlap"#,
        "bo cannot be used",
        "no.pem",
        "no-such-program",
    ];
    assert_eq!(warnings.len(), expected.len(), "{warnings:#?}");
    for (warning, part) in warnings.iter().zip(expected) {
        assert_contains(warning.as_str().unwrap(), part);
    }
    assert!(!report.to_string().contains("HIDDEN"));
}
