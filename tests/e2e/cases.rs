//! `witling test`.

use serde_json::{Value, json};

use crate::support::assert_contains;
use crate::support::cli::{Cli, Run};
use crate::support::server::{Protocol, Server};

const TOOLS: &str = r#"
import { fs, tools } from "witling";
export async function report({ url }: { url: string }) {
  let response = await fetch(url, { method: "POST", body: "x".repeat(300_000) });
  if (response.status === 503) response = await fetch(url, { method: "POST" });
  const notes = fs.readText("/volume/tmp/notes.txt");
  fs.writeText("/volume/data/report.txt", `${notes}\n${process.env.WHO}\n`);
  return { ...(await response.json()), rate: await tools.rates.get() };
}"#;

fn case(url: &str, expect: Value) -> Value {
    json!({
        "name": "reports", "tool": "report", "args": {"url": format!("{url}?q=a+b")}, "env": {"WHO": "Ada"},
        "files": {"/volume/tmp/notes.txt": {"file": "notes.txt"}},
        "gateway": [{"tool": "rates_get", "result": 0.5}],
        "http": [
            {"url": url, "method": "get", "json": {}},
            {"url": "https://a.example/?q=a%20b", "status": 503},
            {"url": "https://a.example/?q=a%20b", "json": {"degrees": 3.0}},
        ],
        "expect": expect,
    })
}

fn test(cases: Value, flags: &[&str]) -> Run {
    let cli = Cli::new();
    cli.write("a/tools.ts", TOOLS);
    cli.write("a/notes.txt", "cold");
    cli.write("secret.txt", "");
    cli.write(
        "a/tools.tests.json",
        format!("\u{feff}{:#}", json!({"cases": cases})).replace('\n', "\r\n"),
    );
    cli.run(&[&["test", "a/tools.ts"], flags].concat())
}

#[test]
fn a_case_has_files_replies_and_responses() {
    let files = json!({"/volume/data/report.txt": "cold\nAda\n", "/volume/tmp/none": null});
    let passing = case(
        "https://a.example/",
        json!({"value": {"rate": 0.5, "degrees": 3}, "files": files}),
    );
    let refused = json!({"tool": "report", "expect": {"status": "refused", "message": "url"}});
    assert_eq!(
        test(json!([passing, refused]), &[]).ok(),
        "ok     reports\nok     report (2)\n2 passed, 0 failed"
    );
    assert_eq!(
        test(json!([passing, refused]), &["--filter", "(2)", "--json"]).json(0)["passed"],
        1
    );
}

#[test]
fn a_failure_shows_a_diff() {
    let files = json!({"/volume/data/report.txt": "cold\nBo\n", "/volume/tmp/none": "", "/volume/tmp/notes.txt": null});
    let run = test(
        json!([case(
            "https://a.example/",
            json!({"value": {"degrees": 4, "rate": 0.5}, "files": files})
        )]),
        &[],
    );
    assert_eq!(run.code, Some(1), "{run:?}");
    for part in [
        "  -  \"degrees\": 4,\n  +  \"degrees\": 3,",
        "  -Bo\n  +Ada",
        "none is missing",
        "notes.txt exists",
        "0 passed, 1 failed",
    ] {
        assert_contains(&run.stdout, part);
    }
    let extra_key = test(
        json!([case("https://a.example/", json!({"value": {"degrees": 3}}))]),
        &["--json"],
    );
    assert_eq!(extra_key.json(1)["failed"], 1);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_case_reaches_no_network_and_no_file_outside_its_folder() {
    let server = Server::start(Protocol::Plain).await;
    let run = test(json!([case(&server.url("/"), json!({}))]), &[]);
    assert_contains(
        &run.stdout,
        &format!("no canned response is for POST {}/?q=a+b", server.origin),
    );
    assert_eq!((run.code, server.connections()), (Some(1), 0));
    for (cases, message) in [
        (json!([]), "it has no cases"),
        (
            json!([{"tool": "report", "expected": {}}]),
            "unknown field `expected`",
        ),
        (
            json!([{"tool": "report", "files": {"/volume/tmp/a": {"file": "../secret.txt"}}}]),
            "not a file within the folder",
        ),
        (
            json!([{"tool": "report", "http": [{"url": "nowhere"}]}]),
            "URL that is not valid",
        ),
    ] {
        test(cases, &[]).failed(2, message);
    }
}

#[test]
fn a_legacy_module_and_a_packed_realm_have_cases_too() {
    let cli = Cli::new();
    cli.write(
        "cases.json",
        json!({"cases": [{"tool": "t.echo", "args": null, "expect": {"value": null}}]}).to_string(),
    );
    cli.run(&["test", "%reactor-wat", "--cases", "cases.json"])
        .ok();
    cli.run(&["test", "files"])
        .failed(2, "there are no cases at");

    cli.run(&["new", "my-realm", "--lang", "realm"]).ok();
    cli.write("my-realm/wasm/unused.ts", "");
    for name in ["a.tar.gz", "b.tar.gz"] {
        cli.run(&["pack", "my-realm", "-o", name]).ok();
    }
    let archive = std::fs::read(cli.path("a.tar.gz")).unwrap();
    assert_eq!(archive, std::fs::read(cli.path("b.tar.gz")).unwrap());
    assert_eq!(
        tar::Archive::new(flate2::read::GzDecoder::new(&archive[..]))
            .entries()
            .unwrap()
            .count(),
        3
    );
    assert_eq!(
        cli.run(&["check", "a.tar.gz"]).ok(),
        cli.run(&["check", "my-realm"]).ok()
    );
    assert_contains(
        cli.run(&["test", "a.tar.gz", "--cases", "my-realm/witling-tests.json"])
            .ok(),
        "3 passed",
    );
}
