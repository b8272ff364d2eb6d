//! What ordinary Python can do in a tool, and what its author is told when it fails.

use std::collections::HashSet;
use std::sync::Arc;

use serde_json::json;
use tokio::sync::Barrier;
use witling::{CrashKind, GatewayRequest, Grant, Json, Level};

use super::{package, project, run};
use crate::support::files::World;
use crate::support::{Expect, any_tool, assert_contains};

#[tokio::test]
async fn the_standard_library_works() {
    let body = r#"import csv, importlib, io, pathlib, tempfile, time
from datetime import datetime
with tempfile.TemporaryDirectory() as folder:
    path = pathlib.Path(folder, "a.csv")
    path.write_text("é;1\n")
    rows = list(csv.reader(open(path), delimiter=";"))
    size = path.stat().st_size
codecs = ["é日".encode(name, "replace").hex() for name in ("cp1252", "shift_jis", "utf-16-be", "mac-roman")]
time.sleep(0.001)
late = importlib.import_module("fract" + "ions").Fraction(2, 4)
return [rows, size, folder.startswith("/volume/tmp/"), codecs, str(datetime.strptime("1 Feb 2024", "%d %b %Y")), str(late)]"#;
    let codecs = ["e93f", "3f93fa", "00e965e5", "8e3f"];
    assert_eq!(
        run(body).await.value(),
        json!([[["é", "1"]], 5, true, codecs, "2024-02-01 00:00:00", "1/2"])
    );
}

#[tokio::test]
async fn sqlite_keeps_its_rows_on_the_volume_and_survives_a_stopped_call() {
    let source = "import sqlite3
@tool
def add(hang: bool = False):
    with sqlite3.connect('/volume/tmp/a.db', timeout=1) as db:
        db.execute('create table if not exists t (n)')
        db.execute('insert into t values (1)')
        if hang: sqlite3.connect('/volume/data/a.db').execute('create table t (n)')
        while hang: pass
        return db.execute('select count(*) from t').fetchone()[0]";
    let world = World::new();
    let package = world.host.load(&project(source).await.main).await.unwrap();
    let add = |args| package.call("add", args).session(&world.session);
    assert_eq!([add("{}").await.value(), add("{}").await.value()], [1, 2]);
    add(r#"{"hang": true}"#)
        .grant(crate::support::one_second().allow_data())
        .await
        .crashed(CrashKind::Timeout, "");
    assert_eq!(add("{}").await.value(), 3);
}

#[tokio::test]
async fn logging_and_print_reach_the_log() {
    let body = "import logging, sys
logging.debug('hidden'); logging.info('a %s', 1); logging.getLogger('x').warning('b'); print('é'); logging.error('c')
logging.basicConfig(level=logging.DEBUG); logging.debug('d'); print('end', end='')";
    let report = run(body).await;
    assert_eq!(report.log_lines(), ["a 1", "b", "é", "c", "d", "end"]);
    let levels = [0, 1, 3, 4].map(|index| report.logs[index].level);
    assert_eq!(
        levels,
        [Level::Info, Level::Warn, Level::Error, Level::Debug]
    );
}

#[tokio::test]
async fn a_traceback_has_the_authors_lines_and_none_of_ours() {
    let source = "def half(n):\n    return n / 0\n@tool\nasync def run():\n    try:\n        half(1)\n    except Exception:\n        tools.a.b()";
    let report = package(source).await.call("run", "{}").await;
    assert_eq!(report.error(), "there is no tool named a_b");
    let log = report.log_lines()[0];
    for part in [
        "File \"report.py\", line 3, in half\n    return n / 0",
        "ZeroDivisionError",
        "line 9, in run\n    tools.a.b()",
    ] {
        assert_contains(log, part);
    }
    assert_eq!(
        log.matches("File ").count(),
        log.matches("File \"report.py\"").count(),
        "{log}"
    );
}

#[tokio::test]
async fn what_cannot_be_done_gives_a_clear_result() {
    for (body, message) in [
        ("raise ToolError('no order 7')", "no order 7"),
        (
            "raise ExceptionGroup('', [ToolError('one'), KeyError(2)])",
            "one; KeyError: 2",
        ),
        ("import io; return io.StringIO()", "has no form in JSON"),
        ("{}['a']", "KeyError: 'a'"),
        ("raise ValueError('\\ud800')", "ValueError: \u{fffd}"),
        ("import sys; sys.exit(3)", "the tool called sys.exit(3)"),
        ("run()", "RecursionError"),
        (
            "import sys; sys.setrecursionlimit(10**6); f = lambda: list(map(lambda _: f(), [1])); f()",
            "RecursionError",
        ),
        ("bytearray(1 << 30)", "MemoryError"),
        (
            "kept = []\nwhile True: kept.append(bytearray(1 << 20))",
            "MemoryError",
        ),
        (
            "import threading; threading.Thread(target=print).start()",
            "a tool has no threads",
        ),
        (
            "import subprocess; subprocess.run(['ls'])",
            "a tool cannot start processes",
        ),
        ("import ssl", "this Python lacks that module"),
        ("open('notes.txt')", "a path must be absolute"),
        (
            "import zoneinfo; zoneinfo.ZoneInfo('Europe/Oslo')",
            "vendor tzdata",
        ),
        (
            "import urllib.request; urllib.request.urlopen('https://api.example.com/')",
            "not among this package's allowed hosts",
        ),
        (
            "return object()",
            "a value of the type object has no form in JSON",
        ),
    ] {
        assert_contains(run(body).await.error(), message);
    }
    let nested = "a = []\nfor _ in range(200_000): a = [{'a': type('A', (tuple,), {})((a,)) if _ < 3000 else (a,)}]\n";
    assert_eq!(run(&format!("{nested}del a")).await.text(), "null");
    run(&format!("{nested}repr(a)"))
        .await
        .crashed(CrashKind::Trap, "call stack exhausted");
    let stalled =
        package("import asyncio\n@tool\nasync def run(): await asyncio.Event().wait()").await;
    stalled
        .call("run", "{}")
        .await
        .crashed(CrashKind::Protocol, "can never finish");
}

#[tokio::test]
async fn each_call_has_its_own_state_randomness_clock_and_environment() {
    let source = "import os, random, secrets, time, uuid\nimport library
seen = []
top = [random.random(), time.time_ns(), os.environ.get('REGION')]
@tool
def run():
    seen.append(1); library.seen.append(1)
    return [len(seen) + len(library.seen), library.seeded.random(), top[2], top[0], top[1], secrets.token_hex(), uuid.uuid4(), library.free.random()]";
    let library = "import os, random\nseen = []\nfree, seeded = random.Random(), random.Random(1)\nos.getenv('REGION')";
    let project = project(source).await.into_folder();
    project.write("vendor/library.py", library);
    let package = project.load().await;
    let mut fresh = HashSet::new();
    for region in ["eu", "us"] {
        let report = package
            .call("run", "{}")
            .grant(Grant::new().env("REGION", region))
            .await;
        let values = report.value().as_array().unwrap().clone();
        assert_eq!(
            values[..3],
            [json!(2), json!(0.13436424411240122), json!(region)]
        );
        assert!(
            values[3..]
                .iter()
                .all(|value| fresh.insert(value.to_string())),
            "{values:?}"
        );
        assert_contains(report.log_lines()[0], "a library looked for REGION");
    }
}

#[tokio::test]
async fn awaited_calls_overlap_and_a_failed_call_can_be_caught() {
    let source = "import asyncio
@tool
async def together():
    async def late():
        await asyncio.sleep(0.005)
        return await tools['slow'].echo.aio({'n': await asyncio.to_thread(str, 'late')})
    return await asyncio.gather(*(tools.slow.echo.aio(n=n) for n in range(4)), late())
@tool
async def many():
    return sum(await asyncio.gather(*(tools.a.b.aio(n) for n in range(2000))))
@tool
async def impatient():
    try:
        await asyncio.wait_for(tools.slow.echo.aio(), 0.01)
    except TimeoutError:
        return 'gave up'
@tool
def caught():
    try:
        tools.a.b()
    except ToolError as error:
        return [str(error), error.status]";
    let package = package(source).await;
    let call = |tool| package.call(tool, "{}").grant(any_tool());
    // Nothing is answered until five calls are waiting.
    let barrier = Arc::new(Barrier::new(5));
    let gateway = move |request: GatewayRequest| {
        let barrier = barrier.clone();
        async move {
            barrier.wait().await;
            request.args().clone()
        }
    };
    let together = call("together").gateway(gateway.clone()).await;
    assert_eq!(
        together.value(),
        json!([{"n": 0}, {"n": 1}, {"n": 2}, {"n": 3}, {"n": "late"}])
    );
    assert_eq!(
        call("many").gateway(crate::support::echo).await.value(),
        1999 * 1000
    );
    assert_eq!(call("impatient").gateway(gateway).await.value(), "gave up");
    assert_eq!(
        call("caught")
            .gateway(async |_| Err::<Json, _>("no rates"))
            .await
            .value(),
        json!(["no rates", "error"])
    );
}

#[tokio::test]
async fn sqlite_sorts_on_the_volume_and_has_fresh_randomness() {
    let body = "import sqlite3
db = sqlite3.connect('/volume/tmp/a.db'); db.row_factory = sqlite3.Row
db.execute('create table q as with recursive n(i) as (select 1 union all select i+1 from n where i<20000) select randomblob(200) b from n')
db.execute('create index i on q(b)')
return db.execute('select random() as n, hex(min(b)) as b from q').fetchone()";
    let (first, second) = (run(body).await.value(), run(body).await.value());
    assert!(
        first["n"] != second["n"] && first["b"] != second["b"],
        "{first}"
    );
}

#[tokio::test]
async fn a_call_ends_as_python_exits() {
    let source = "import atexit, time
kept = []
@tool
def write():
    kept.append(open('/volume/tmp/a', 'w'))
    kept[0].write('left open')
    atexit.register(kept[0].write, '!')
    return time.process_time() >= 0
@tool
def read(): return open('/volume/tmp/a').read()";
    let world = World::new();
    let package = world.host.load(&project(source).await.main).await.unwrap();
    let call = |tool| package.call(tool, "{}").session(&world.session);
    assert_eq!(
        [call("write").await.value(), call("read").await.value()],
        [json!(true), json!("left open!")]
    );
}
