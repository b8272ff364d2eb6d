//! What a script may be, and what a model is told when one fails.

use std::sync::Arc;

use serde_json::{Value, json};
use tokio::sync::Barrier;
use witling::{Content, Gateway, GatewayRequest, Grant, Outcome, Report, Router, Source, Tool};

use super::{LANGUAGES, code, script};
use crate::serve::png;
use crate::support::cli::Cli;
use crate::support::files::World;
use crate::support::{Expect, any_tool, assert_contains, load, repository, set_up_python};

/// Echoes, fails, or never answers.
struct Shop;

impl Gateway for Shop {
    async fn call(&self, request: GatewayRequest) -> Outcome {
        match request.tool() {
            "shop_echo" => request.args().clone().into(),
            "shop_hang" => std::future::pending().await,
            "shop_fail" => Outcome::Error("sold out".into()),
            other => Outcome::Refused(format!("there is no tool named {other}")),
        }
    }

    async fn tools(&self) -> Result<Vec<Tool>, String> {
        Ok(["shop_echo", "shop_fail", "shop_hang"]
            .map(|name| Tool::new(name, "", witling::Json::new("{}").unwrap()))
            .into())
    }
}

async fn run(language: &str, source: &str) -> Report {
    script(language, source)
        .await
        .grant(any_tool())
        .gateway(Shop)
        .await
}

#[tokio::test]
async fn typescript_is_taken_as_models_write_it() {
    for source in [
        "const n: number = 3 + 4; return n",
        "```ts\ninterface A { n: number }\nreturn ({ n: 7 } as A).n\n```",
        "\r\n```javascript\r\nreturn 7\r\n```\r\n",
        "```return 7```",
        "export default async function () { return await tools.shop.echo(7) }",
        "export default async function main({ tools }) { return tools.shop.echo(seven) }\nconst seven = 7;",
        "let n = 6; export default function main() { return ++n }\nmain();",
        "export default async () => 7",
        "let n = 6; export default async function main() { return ++n }\nawait main().catch(console.error)",
        "export async function main() { return 7 }",
        "(async () => 7)()",
        "Here it is:\n```\nreturn 7\n```\nThat is all.",
        "const all = []; [3, 4].forEach(async (n) => all.push(await tools.shop.echo(await tools.shop.echo(n)))); return { toJSON: () => all[0] + all[1] }",
        "export const seven = 7; export { seven as other }; export type A = 1; return seven",
        "import { tools, type Answer } from 'witling'; return tools['shop.echo'](7)",
        "import path, * as all from 'node:path'; import { sep } from 'path'; return (path.join('a', 'b') + all.sep + sep + 'cd').length",
        "fs.writeText('/volume/tmp/a', '7'); return +require('fs').readFileSync('/volume/tmp/a', 'utf8')",
        "return +(await import('node:path')).basename('a/7')",
        "try { await tools.shop.fail() } catch (error) { return error instanceof ToolError && error.message.length - 1 }",
    ] {
        assert_eq!(
            run("typescript", source).await.value(),
            json!({"value": 7, "output": ""}),
            "{source}"
        );
    }
    let report = run("js", "async function main() { console.log('a', await tools.shop.echo({ b: 1 })); console.error('c') }\nmain()").await;
    assert_eq!(
        report.value(),
        json!({"value": null, "output": "a {\"b\":1}\nc\n"})
    );
    assert_eq!((report.gateway_calls, report.logs.len()), (1, 0));
    assert_eq!(
        run("ts", "return [new Map([['a', 1n]]), new Set([2])]")
            .await
            .value()["value"],
        json!([{"a": "1"}, [2]])
    );
}

#[tokio::test]
async fn python_is_taken_as_models_write_it() {
    for source in [
        "n = 3\nn + 4",
        "```python\nreturn 7\n```",
        "    n = 7\n    n",
        "tools.shop.echo(n=7)['n']",
        "(await tools.shop.echo(n=7))['n']",
        "sum(await asyncio.gather(*[tools.shop.echo(n) for n in (1, 2)], tools['shop.echo'].aio(4)))",
        "import asyncio\nasync def main(): return await tools.shop.echo.aio(7)\nasyncio.run(main())",
        "from dataclasses import dataclass\n@dataclass\nclass A:\n    n: 'int'\nif __name__ == '__main__': a = A(7)\na.n",
        "try: tools.shop.fail()\nexcept ToolError as error: n = len(str(error)) - 1\nn",
    ] {
        assert_eq!(
            run("python", source).await.value(),
            json!({"value": 7, "output": ""}),
            "{source}"
        );
    }
    let fenced = code()
        .await
        .call(
            "run",
            json!({"code": "```py\nimport logging\nprint('é'); logging.info('b'); range\n```"})
                .to_string(),
        )
        .await;
    assert_eq!(
        fenced.value(),
        json!({"value": "<class 'range'>", "output": "é\nb\n"})
    );
}

#[tokio::test]
async fn an_error_has_the_line_the_output_and_the_calls() {
    let typescript = "type A = 1;\nconsole.log('start');\nawait tools.shop.echo({ n: 1 });\n\nawait tools.shop.fail();";
    let python = "\nprint('start')\ntools.shop.echo(n=1)\n\ntools.shop.fail()";
    for (language, source) in LANGUAGES.into_iter().zip([typescript, python]) {
        let expected = format!(
            "ToolError: sold out\n    at line 5: {}\n\nIt printed:\nstart\n\nIts tool calls, in order:\nshop_echo {{\"n\":1}}: ok\nshop_fail {{}}: error",
            source.lines().last().unwrap()
        );
        assert_eq!(run(language, source).await.error(), expected);
    }
}

#[tokio::test]
async fn a_mistake_gets_a_message_that_says_what_to_write() {
    for (language, source, message) in [
        (
            "ts",
            "const a = tools.shop.echo([1]);\nreturn a.length",
            "tools.shop.echo(…) gives a promise; write `await` before it\n    at line 1:",
        ),
        (
            "ts",
            "\ntools.shop.echo();\nreturn 1",
            "write `await` before it\n    at line 2: tools.shop.echo();\n\nIts tool calls, in order:\nshop_echo {}: ok",
        ),
        ("ts", "return [1].map(async (n) => n)", "await Promise.all"),
        (
            "ts",
            "await tools.shop.ecko()",
            "The nearest granted tool to shop_ecko is tools.shop.echo.",
        ),
        (
            "ts",
            "```\nlet a;\nlet b = ;\n```",
            "SyntaxError: Unexpected token\n    at line 3: let b = ;",
        ),
        ("ts", "def f(): pass", "set `language` to \"python\""),
        (
            "ts",
            "\nimport axios from 'axios'; axios()",
            "cannot import \"axios\"; there are buffer",
        ),
        (
            "ts",
            "function f() {\n  null.a }\n\nf(); return 1",
            "at line 2: null.a }\n    at line 4: f(); return 1",
        ),
        ("ts", "throw { code: 7 }", "{\"code\":7} was thrown"),
        ("ts", "print(1)", "set `language`"),
        (
            "ts",
            "console.log('x'.repeat(9000)); return 'y'.repeat(1_044_000)",
            "its value is too large",
        ),
        ("py", "[float('nan')]", "not JSON compliant"),
        ("ts", "await new Promise(() => {})", "can never settle"),
        ("py", "tools.shop.ecko()", "is tools.shop.echo."),
        (
            "py",
            "a = 1\nb = (",
            "SyntaxError: '(' was never closed\n    at line 2: b = (",
        ),
        ("py", "tools.shop.echo.aio()", "write `await` before it"),
        (
            "py",
            "calls = [tools.shop.echo()]\nawait asyncio.gather(*calls)",
            "write tools.PACKAGE.TOOL.aio",
        ),
        ("py", "import pandas", "nothing can be installed"),
        ("py", "raise SystemExit(2)", "sys.exit(2)"),
    ] {
        assert_contains(run(language, source).await.error(), message);
    }
    for (language, source, note) in [
        ("ts", "console.log(1); 1 + 1", "end with `return"),
        (
            "ts",
            "async function other() { return 1 }",
            "end with `return",
        ),
        ("py", "a = 1", "end with an expression"),
        (
            "ts",
            "return await tools.shop.eco().catch(() => 0)",
            "is tools.shop.echo.",
        ),
    ] {
        assert_contains(
            run(language, source).await.value()["output"]
                .as_str()
                .unwrap(),
            note,
        );
    }
    assert_eq!(run("ruby", "1").await.outcome.status(), "refused");
}

#[tokio::test]
async fn a_script_that_is_stopped_keeps_its_output() {
    let limited = any_tool()
        .timeout(std::time::Duration::from_secs(4))
        .memory(96 << 20);
    let stop = async |language, source: &str, message| {
        let report = script(language, source)
            .await
            .grant(limited.clone())
            .gateway(Shop)
            .await;
        [message, "It printed:\nbefore"]
            .into_iter()
            .for_each(|part| assert_contains(report.error(), part));
    };
    tokio::join!(
        stop(
            "ts",
            "console.log('before'); for (;;);",
            "did not finish within its 4 s"
        ),
        stop(
            "py",
            "print('before')\ntools.shop.hang()",
            "shop_hang {}: did not finish, and may have had its effect"
        ),
    );
    let traced = Arc::new(std::sync::Mutex::new(Vec::new()));
    let (seen, call) = (
        traced.clone(),
        script("ts", "await tools.shop.hang()").await,
    );
    let note = move |event: &witling::Event<'_>| seen.lock().unwrap().push(format!("{event:?}"));
    _ = call
        .grant(any_tool().timeout(std::time::Duration::from_secs(2)))
        .gateway(Shop)
        .trace(note)
        .await;
    assert_contains(
        &crate::support::until("the trace", async || traced.lock().unwrap().pop()).await,
        "shop_hang",
    );
    stop(
        "ts",
        "console.log('before'); const all = []; for (;;) all.push(new Uint8Array(1 << 20))",
        "memory",
    )
    .await;
    stop(
        "py",
        "print('before'); a = []\nwhile True: a.append(bytes(1 << 20))",
        "memory",
    )
    .await;
}

#[tokio::test]
async fn long_output_is_cut_in_the_middle_and_saved() {
    set_up_python().await;
    let world = World::new();
    let code = world.host.load(Source::code()).await.unwrap();
    let run = async |source: &str| {
        code.call("run", json!({"code": source}).to_string())
            .session(&world.session)
            .await
            .value()
    };
    for (lines, width, saved, lost) in [(5000, 9, 50_000, false), (1000, 9999, 8 << 20, true)] {
        let value = run(&format!("for (let n = 0; n < {lines}; n++) console.log(`${{n}}`.padStart({width}, 'x')); return 1")).await;
        let output = value["output"].as_str().unwrap();
        assert!(
            output.len() < 17 << 10
                && output.starts_with("xxx")
                && output.ends_with(&format!("x{}\n", lines - 1))
        );
        let path = output
            .split_once("saved at ")
            .unwrap()
            .1
            .split_once(']')
            .unwrap()
            .0;
        let text = run(&format!(
            "const text = fs.readText('{path}'); return [text.length, text.includes('not kept')]"
        ))
        .await;
        assert!(
            text["value"][0].as_u64().unwrap().abs_diff(saved) <= 20_000 * u64::from(lost)
                && text["value"][1] == lost,
            "{text}"
        );
    }
}

#[tokio::test]
async fn a_script_shows_an_image() {
    let bytes = json!(png());
    let sources = [
        format!("return answer(1).withImage(new Uint8Array({bytes}))"),
        format!(
            "open('/volume/tmp/a', 'wb').write(bytes({bytes}))\nanswer(1).with_image_file('/volume/tmp/a')"
        ),
    ];
    for (language, source) in LANGUAGES.into_iter().zip(sources) {
        let report = run(language, &source).await;
        assert_eq!(report.value()["value"], 1);
        assert!(
            matches!(&report.outcome, Outcome::Ok(answer) if matches!(answer.content[..], [Content::Image(_)]))
        );
    }
}

#[tokio::test]
async fn calls_overlap_and_ten_thousand_take_turns() {
    let sources = |count| {
        [
            format!(
                "return (await Promise.all(Array.from({{ length: {count} }}, (_, n) => tools.a.b(n)))).length"
            ),
            format!("len(await asyncio.gather(*(tools.a.b(n) for n in range({count}))))"),
        ]
    };
    for (count, at_once) in [(4, 4), (10_000, 1)] {
        for (language, source) in LANGUAGES.into_iter().zip(sources(count)) {
            let barrier = Arc::new(Barrier::new(at_once));
            let gateway = move |request: GatewayRequest| {
                let barrier = barrier.clone();
                async move { (barrier.wait().await, request.args().clone()).1 }
            };
            let report = script(language, &source)
                .await
                .grant(any_tool())
                .gateway(gateway)
                .await;
            assert_eq!(
                (report.value()["value"].clone(), report.gateway_calls),
                (json!(count), count)
            );
        }
    }
}

#[tokio::test]
async fn a_script_that_runs_itself_ends() {
    let mut router = Router::new();
    router.add(code().await.clone(), any_tool()).await.unwrap();
    let source = "const again = () => tools.code.run({ code: fs.readText('/volume/tmp/self') }); return Promise.all([again(), again(), again()])";
    let first = format!(
        "fs.writeText('/volume/tmp/self', {}); {source}",
        Value::from(source)
    );
    assert_contains(
        script("ts", &first)
            .await
            .grant(any_tool())
            .gateway(router)
            .await
            .error(),
        "nested more than 8 deep",
    );
    assert_eq!(
        script("ts", "return 1")
            .await
            .grant(Grant::new())
            .await
            .value()["value"],
        1
    );
}

#[tokio::test]
async fn scripts_import_the_operators_libraries_and_leave_nothing_in_the_cache() {
    set_up_python().await;
    let cli = Cli::new().showing("witling=debug");
    let libraries = repository().join("tests/libraries");
    cli.write("libs/package.json", "\u{feff}{\"dependencies\": {\"zod\": \"*\", \"csv-parse\": \"*\", \"papaparse\": \"*\", \"luxon\": \"*\"}}");
    std::os::unix::fs::symlink(
        libraries.join("node_modules"),
        cli.path("libs/node_modules"),
    )
    .unwrap();
    cli.write("libs/vendor/lib/__init__.py", "seven = 7");
    cli.write("libs/secret.py", "");
    let typescript = "import { z } from 'zod'; import Papa from 'papaparse'; import { parse } from 'csv-parse/sync';
        return z.number().parse(+Papa.parse('3').data[0][0] + +parse('4')[0][0])";
    let run = |language, code| {
        cli.run(&[
            "call",
            "code",
            "run",
            &json!({"code": code, "language": language}).to_string(),
            "--libraries",
            "libs",
            "--json",
        ])
    };
    assert_eq!(run("ts", typescript).json(0)["value"]["value"], 7);
    let again = run("py", "import lib\nlib.seven");
    assert_eq!(again.json(0)["value"]["value"], 7);
    assert!(
        !again.stderr.contains("took a snapshot")
            && !again.stderr.contains("compiled the component"),
        "{}",
        again.stderr
    );
    assert_contains(
        run("py", "import secret").json(1)["message"]
            .as_str()
            .unwrap(),
        "No module named",
    );

    let listed = load(Source::code().libraries(cli.path("libs")).unwrap()).await;
    for names in ["import csv-parse, luxon, papaparse, zod.", "import lib."] {
        assert_contains(&listed.tools().await.unwrap()[0].description, names);
    }
    cli.run(&["call", "code", "run", "--libraries", "."])
        .failed(2, "has neither node_modules nor vendor");
    cli.run(&["serve", "files", "--libraries", "libs"])
        .failed(2, "is for the PACKAGE `code`");
}
