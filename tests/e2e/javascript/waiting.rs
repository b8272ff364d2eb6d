//! The event loop, and gateway calls side by side.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpListener;
use tokio::sync::Barrier;
use witling::{CrashKind, GatewayRequest, Host, Json, Package};

use super::{Project, run};
use crate::support::{Expect, any_tool, assert_contains, cache_dir, echo, one_second, state_dir};

#[tokio::test(flavor = "multi_thread")]
async fn calls_requests_and_timers_overlap() {
    // Nothing is answered until five calls, two requests, and a call from a timer are all waiting.
    let barrier = Arc::new(Barrier::new(8));
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let origin = format!("http://{}", listener.local_addr().unwrap());
    let waiting = barrier.clone();
    tokio::spawn(async move {
        while let Ok((mut socket, _)) = listener.accept().await {
            let barrier = waiting.clone();
            tokio::spawn(async move {
                assert!(socket.read(&mut [0; 4096]).await.unwrap() > 0);
                barrier.wait().await;
                socket
                    .write_all(b"HTTP/1.1 204 No Content\r\n\r\n")
                    .await
                    .unwrap();
            });
        }
    });
    let source = r#"
        import { tools } from "witling";
        export const run = (origin: string) => Promise.all([
            ...[1, 2, 3, 4, 5].map((n) => tools.slow.echo(n)),
            ...[1, 2].map(async () => (await fetch(origin)).status),
            new Promise((resolve) => setTimeout(resolve, 5)).then(() => tools.slow.echo("late")),
        ]);
    "#;
    let gateway = move |request: GatewayRequest| {
        let barrier = barrier.clone();
        async move {
            barrier.wait().await;
            request.args().clone()
        }
    };
    let call = Project::of(source)
        .load()
        .await
        .call("run", json!(origin).to_string());
    let report = call
        .grant(any_tool().allow_host(&origin).unwrap())
        .gateway(gateway)
        .await;
    assert_eq!(
        (report.value(), report.gateway_calls),
        (json!([1, 2, 3, 4, 5, 204, 204, "late"]), 6)
    );
}

const FAN_OUT: &str = r#"
    import { tools } from "witling";
    export async function run({ width, depth }: { width: number; depth: number }): Promise<number> {
        const calls = Array.from({ length: depth && width }, () => tools.self.run({ width, depth: depth - 1 }));
        return (await Promise.all(calls)).reduce((sum, count) => sum + count, 1);
    }
"#;

/// A gateway that calls `package`, and notes the most calls that were under way at once.
fn recursive(package: &Package, most: &Arc<AtomicUsize>) -> impl witling::Gateway {
    let (package, most, now) = (package.clone(), most.clone(), Arc::new(AtomicUsize::new(0)));
    move |request: GatewayRequest| {
        let (call, most, now) = (
            package.call("run", request.args().as_str()),
            most.clone(),
            now.clone(),
        );
        async move {
            most.fetch_max(now.fetch_add(1, SeqCst) + 1, SeqCst);
            tokio::task::yield_now().await;
            let report = call.await;
            now.fetch_sub(1, SeqCst);
            report
        }
    }
}

#[tokio::test]
async fn a_tree_of_calls_is_bounded_and_ends_in_the_smallest_pool() {
    let builder = Host::builder()
        .cache_dir(cache_dir())
        .state_dir(state_dir());
    let host = builder.concurrency(1).build().unwrap();
    let package = host.load(&Project::of(FAN_OUT).main).await.unwrap();
    for (width, depth, total, at_once) in [
        (1000, 1, 1001, 16..=16),
        (12, 3, 1885, 16..=3 * 16),
        (2, 8, 511, 16..=8 * 16),
    ] {
        let most = Arc::default();
        let call = package.call("run", json!({"width": width, "depth": depth}).to_string());
        assert_eq!(
            call.grant(any_tool().memory(4096 << 20))
                .gateway(recursive(&package, &most))
                .await
                .value(),
            total
        );
        assert!(at_once.contains(&most.load(SeqCst)), "{most:?}");
    }
}

#[tokio::test]
async fn calls_share_the_deadline_and_the_grant() {
    let source = "import { tools } from 'witling'; export const run = () => Promise.all([tools.a.b(), tools.c.d()])";
    let package = Project::of(source).load().await;
    let never = async |_| std::future::pending::<Json>().await;
    package
        .call("run", "{}")
        .grant(one_second())
        .gateway(never)
        .await
        .crashed(CrashKind::Timeout, "1 s");
    let partly = package
        .call("run", "{}")
        .grant(witling::Grant::new().allow_tools("a_*"))
        .gateway(echo)
        .await;
    assert_eq!(partly.error(), "c_d is not in this package's gateway grant");
}

#[tokio::test]
async fn a_failed_call_can_be_caught() {
    let source = "import { tools, ToolError } from 'witling';
        export const run = () => tools.a.b().catch((error) => [error instanceof ToolError, error.message, error.tool, error.status])";
    let call = Project::of(source)
        .load()
        .await
        .call("run", "{}")
        .grant(any_tool());
    let report = call.gateway(async |_| Err::<Json, _>("no rates")).await;
    assert_eq!(report.value(), json!([true, "no rates", "a_b", "error"]));
}

#[tokio::test]
async fn a_promise_that_can_never_settle_ends_the_call() {
    let report = run("Promise.reject(new Error('lost')); await new Promise(() => {})").await;
    report.crashed(CrashKind::Protocol, "a promise can never settle");
    assert_contains(
        report.log_lines()[0],
        "Unhandled rejection: Error: lost\n    at run (tools.ts:2:",
    );
    assert_contains(
        &Project::of("await new Promise(() => {}); export function a() {}")
            .error()
            .await,
        "can never settle",
    );
}

#[tokio::test]
async fn an_answer_ends_the_call_and_what_was_not_awaited_is_logged() {
    let source = "import { tools } from 'witling'; export function run() { setInterval(() => {}, 1e9); tools.a.b(); return 1 }";
    let never = async |_| std::future::pending::<Json>().await;
    let report = Project::of(source)
        .load()
        .await
        .call("run", "{}")
        .grant(any_tool())
        .gateway(never)
        .await;
    assert_eq!(report.text(), "1");
    assert_contains(report.log_lines()[0], "a call to a_b was not awaited");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_caller_can_write_files_while_its_callees_do() {
    let source = r#"
        import { fs, tools } from "witling";
        export function save(n: number) {
            for (let index = 0; index < 20; index++) fs.writeText(`/volume/tmp/${n}/${index}`, "x");
        }
        export const run = async () => (await Promise.all(Array.from({ length: 16 }, async (_, n) => {
            await tools.self.save({ n });
            fs.writeText(`/volume/tmp/${n}/done`, "x");
        }))).length;
    "#;
    let package = Project::of(source).load().await;
    let callee = package.clone();
    let gateway =
        move |request: GatewayRequest| callee.call("save", request.args().as_str()).into_future();
    let call = || {
        package
            .call("run", "{}")
            .grant(any_tool())
            .gateway(gateway.clone())
    };
    assert_eq!(call().await.value(), 16);
    assert_eq!(call().isolate_files().await.value(), 16);
}
