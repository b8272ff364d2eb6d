//! What a tool can do, and what its author is told when it fails.

use std::io::Cursor;

use serde_json::json;
use witling::{Content, CrashKind, Grant, Level};

use super::{Project, run};
use crate::support::files::World;
use crate::support::server::{Protocol, Server};
use crate::support::{Expect, MIB, assert_contains, load, repository};

#[tokio::test]
async fn the_example_in_the_readme() {
    let package = load(repository().join("guests/typescript/bill.ts")).await;
    let report = package
        .call("split", r#"{"amount":42,"people":["Ada","Bo"]}"#)
        .await;
    assert_eq!(
        (package.name(), report.text()),
        ("bill", r#"{"Ada":23.1,"Bo":23.1}"#)
    );
}

#[tokio::test]
async fn every_kind_of_export_is_a_tool_in_the_order_of_the_source() {
    let source = "export function z() { return 1 }
        function inner({ a }: { a: number }) { return a }
        export { inner as renamed };
        export * from './more';
        export class NotATool {}
        export default { /** Last. */ method() { return this.value }, value: 4 };";
    let package = Project::new(&[
        ("tools.ts", source),
        ("more.ts", "export const more = () => 3"),
    ])
    .load()
    .await;
    let tools = package.tools().await.unwrap();
    assert_eq!(
        Vec::from_iter(tools.iter().map(|tool| &tool.name)),
        ["z", "renamed", "method", "more"]
    );
    assert_eq!(tools[2].description, "Last.");
    package
        .call("renamed", "{}")
        .await
        .refused(r#""a" is a required property"#);
    assert_eq!(package.call("method", "{}").await.text(), "4");
}

#[tokio::test]
async fn an_error_has_its_message_and_the_log_has_the_authors_lines() {
    let source = "interface Padding {\n  a: 1;\n}\nimport { fail } from './lib';\n\nexport function run() {\n  \
                  console.warn(new Error('seen').stack);\n  try { fail() } catch (cause) {\n    throw new Error('no order 7', { cause });\n  }\n}";
    let library = "type A = 1;\n\n\nexport function fail(order?: any): A {\n  return order.id;\n}";
    let report = Project::new(&[("tools.ts", source), ("lib.ts", library)])
        .load()
        .await
        .call("run", "{}")
        .await;
    assert_eq!(report.error(), "no order 7");
    assert_eq!(
        [report.logs[0].level, report.logs[1].level],
        [Level::Warn, Level::Error]
    );
    assert_contains(report.log_lines()[0], "at run (tools.ts:7:");
    for part in [
        "Uncaught Error: no order 7\n    at run (tools.ts:9:",
        "Caused by: TypeError",
        "at fail (lib.ts:5:",
    ] {
        assert_contains(report.log_lines()[1], part);
    }
    assert!(!report.log_lines()[1].contains("prelude"));
}

#[tokio::test]
async fn a_failure_of_the_host_has_the_line_that_asked() {
    for (body, message) in [
        (
            "await fetch('https://api.example.com/')",
            "fetch failed: https://api.example.com: it is not among this package's allowed hosts",
        ),
        (
            "await tools.rates.get({})",
            "there is no tool named rates_get",
        ),
        (
            "await new Response('<html>').json()",
            r#"it starts "<html>""#,
        ),
        (
            "fs.readText('notes.txt')",
            "ENOENT: a path must be under /package (the assets, read-only) or /volume/tmp, open '/notes.txt'",
        ),
        ("fs.writeText('/package/a', '')", "EPERM"),
        (
            "setTimeout(() => { throw new Error('late') }); await new Promise(() => {})",
            "late",
        ),
        ("try { process.exit(3) } catch {}", "process.exit(3)"),
    ] {
        let report = run(body).await;
        assert_contains(report.error(), message);
        assert_contains(&report.log_lines().join("\n"), "tools.ts:2:");
    }
}

#[tokio::test]
async fn whatever_is_thrown_is_an_error() {
    for (thrown, message) in [
        ("'text'", "text"),
        ("{ code: 7 }", r#"{"code":7}"#),
        ("null", "null"),
        ("new Error('\\ud800')", "\u{fffd}"),
        (
            "new Proxy({}, { get() { throw 1 } })",
            "a value was thrown that cannot be shown",
        ),
    ] {
        assert_eq!(run(&format!("throw {thrown}")).await.error(), message);
    }
}

#[tokio::test]
async fn deep_recursion_throws() {
    for body in [
        "const down = (): number => down() + 1; down()",
        "const a = { get b(): any { return [1].map(() => a.b) } }; a.b",
        "JSON.parse('['.repeat(1e6))",
        "let a: any = []; for (let n = 0; n < 1e5; n++) a = [a]; return a",
        "let a: any = []; for (let n = 0; n < 1e5; n++) a = [a]; structuredClone(a)",
    ] {
        assert_contains(run(body).await.error(), "stack");
    }
}

#[tokio::test]
async fn what_is_missing_is_absent_or_throws() {
    let absent = run("return [typeof Intl, typeof WebSocket, typeof crypto.subtle.encrypt, typeof (fs as any).watch]").await;
    assert_eq!(absent.value(), json!(["undefined"; 4].to_vec()));
    assert_contains(
        run("(1).toLocaleString('de')").await.error(),
        "there is no Intl",
    );
}

#[tokio::test]
async fn the_environment_is_the_grants() {
    let package = Project::of("export const run = () => ({ ...process.env })")
        .load()
        .await;
    let granted = package
        .call("run", "{}")
        .grant(Grant::new().env("REGION", "eu"))
        .await;
    assert_eq!(granted.value(), json!({"REGION": "eu"}));
    assert_eq!(package.call("run", "{}").await.value(), json!({}));
}

#[tokio::test]
async fn an_answer_can_have_text_and_images() {
    let mut png = Cursor::new(Vec::new());
    image::RgbImage::new(3, 2)
        .write_to(&mut png, image::ImageFormat::Png)
        .unwrap();
    let body = format!(
        "const bytes = new Uint8Array({:?}); const path = '/volume/tmp/new/chart.png'; fs.writeBytes(path, bytes);
         return answer({{ path }}).withText('A chart.').withImageFile(path).withImage(bytes)",
        png.get_ref()
    );
    let witling::Outcome::Ok(answer) = run(&body).await.outcome else {
        panic!()
    };
    assert_eq!(
        answer.value.as_str(),
        r#"{"path":"/volume/tmp/new/chart.png"}"#
    );
    assert!(matches!(
        &answer.content[..],
        [Content::Text(_), Content::Image(_), Content::Image(_)]
    ));
}

#[tokio::test(flavor = "multi_thread")]
async fn bodies_move_between_files_and_the_network_in_little_memory() {
    let source = r#"
        import { fs } from "witling";
        export const save = async (url: string) => fs.writeStream("/volume/tmp/in/big", await fetch(url));
        export async function send(url: string) {
            const form = new FormData();
            form.append("file", fs.openBlob("/volume/tmp/in/big"), "big.bin");
            return (await fetch(url, { method: "POST", body: form })).status;
        }
        export const hold = async (url: string) => (await (await fetch(url)).bytes()).length;
    "#;
    let (world, server) = (World::new(), Server::start(Protocol::Http2).await);
    let package = world.host.load(&Project::of(source).main).await.unwrap();
    let grant = Grant::new()
        .allow_host(&server.origin)
        .unwrap()
        .memory(24 << 20);
    let call = |tool, path| {
        package
            .call(tool, json!(server.url(path)).to_string())
            .grant(grant.clone())
            .session(&world.session)
    };
    let size = 96 * MIB;
    let large = format!("/binary/{size}");

    assert_eq!(call("save", &large).await.value(), size);
    server.requests();
    assert_eq!(call("send", "/go/307?/end").await.value(), 200);
    let sent = server.requests();
    assert!(
        sent.len() == 2
            && sent
                .iter()
                .all(|request| (size..size + 500).contains(&request.body().len()))
    );
    call("hold", &large).await.crashed(CrashKind::Memory, "");

    let stopped = call("save", "/text/2000000")
        .grant(grant.clone().write_budget(MIB as u64))
        .await;
    assert_contains(stopped.error(), "ENOSPC");
    assert_eq!(world.names("state/sessions/s/tmp/in"), ["big"]);
    assert_eq!(
        std::fs::metadata(world.path("state/sessions/s/tmp/in/big"))
            .unwrap()
            .len(),
        size as u64
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn each_hop_of_a_redirect_meets_the_grant() {
    let source = "export const run = async (url: string) => (await fetch(url, { headers: { authorization: 'a', 'x-b': 'é' } })).text()";
    let package = Project::of(source).load().await;
    let (first, second) = (
        Server::start(Protocol::Plain).await,
        Server::start(Protocol::Plain).await,
    );
    let grant = Grant::new().allow_host(&first.origin).unwrap();
    let call = |path: &str, grant: &Grant| {
        package
            .call("run", json!(first.url(path)).to_string())
            .grant(grant.clone())
    };
    let across = format!("/go/302?{}", second.url("/end"));

    assert_contains(
        call(&across, &grant).await.error(),
        "not among this package's allowed hosts",
    );
    assert_eq!(second.connections(), 0);
    assert_eq!(
        call(&across, &grant.clone().allow_host(&second.origin).unwrap())
            .await
            .value(),
        "ok"
    );
    let arrived = &second.requests()[0];
    assert!(!arrived.headers().contains_key("authorization"));
    assert_eq!(arrived.headers()["x-b"].as_bytes(), b"\xe9");

    assert_eq!(call("/hops/10", &grant).await.value(), "ok");
    assert_contains(
        call("/hops/11", &grant).await.error(),
        "more than 10 redirects",
    );
}
