//! Grants, names, nesting and the queue.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde_json::{Value, json};
use tokio::sync::{Barrier, Notify};
use tokio::task::JoinSet;
use witling::{
    Call, CrashKind, Event, Gateway, GatewayRequest, Grant, Host, Json, Outcome, Package,
    ResolveError, Router, Source, Tool, ToolTarget,
};

use crate::support::*;

fn relay(package: &Package, tool: &str, args: Value) -> Call {
    let request = json!({"tool": tool, "args": args});
    package
        .call("t.relay", request.to_string())
        .grant(any_tool())
}

async fn router(names: &[&str]) -> Router {
    let mut router = Router::new();
    for name in names {
        router.add(guest(name).await, Grant::new()).await.unwrap();
    }
    router
}

/// A gateway on which any tool calls `package` again, until `args` counts to 0.
fn countdown(package: &Package) -> impl Gateway + use<> {
    let package = package.clone();
    move |request: GatewayRequest| match request.args().decode::<u32>().unwrap() {
        0 => package.call("t.echo", "\"bottom\"").into_future(),
        n => relay(&package, "again", json!(n - 1)).into_future(),
    }
}

#[tokio::test]
async fn a_tool_that_is_unknown_or_not_granted_is_an_error_for_the_guest() {
    let package = guest("reactor-wat").await;
    assert_contains(
        relay(&package, "a", json!(1)).await.error(),
        "no tool named a",
    );

    let ask = |tool, grant| relay(&package, tool, json!(1)).grant(grant).gateway(echo);
    let billing = || Grant::new().allow_tools("billing_*");
    assert_eq!(ask("billing.charge", billing()).await.text(), "1");
    assert_contains(
        ask("admin_wipe", billing()).await.error(),
        "not in this package's gateway grant",
    );
    assert_contains(ask("billing_charge", Grant::new()).await.error(), "grant");
}

#[tokio::test]
async fn every_spelling_reaches_a_packages_tool_under_one_grant() {
    let package = guest("reactor-wat").await;
    for callee in ["native-rust", "command-rust"] {
        let router = router(&[callee]).await;
        for name in [
            "t.echo",
            "t_echo",
            &format!("{callee}__t.echo"),
            &format!("{callee}__t_echo"),
        ] {
            let ask = |pattern| {
                let call = relay(&package, name, json!(7)).gateway(router.clone());
                call.grant(Grant::new().allow_tools(pattern))
            };
            assert_eq!(ask("t.echo").await.text(), "7", "{name}");
            assert_contains(ask("t.log").await.error(), "grant");
        }
    }
}

#[tokio::test]
async fn names_that_look_alike_stay_distinct_or_are_called_ambiguous() {
    let package = guest("reactor-wat").await;
    let router = router(&["fixture-native", "command-rust", "reactor-zig"]).await;
    let ask = |name| relay(&package, name, json!(1)).gateway(router.clone());
    assert_eq!(ask("a.b").await.value(), "a.b");
    assert_eq!(ask("a_b").await.value(), "a_b");
    assert_contains(ask("t_echo").await.error(), "ambiguous");
    assert_eq!(ask("reactor-zig__t_echo").await.text(), "1");

    let granted = async |pattern| ask("t_echo").grant(Grant::new().allow_tools(pattern)).await;
    let only_zig = granted("reactor-zig__*").await;
    assert_eq!(
        only_zig.error(),
        "t_echo is ambiguous: call reactor-zig__t_echo"
    );
    assert_eq!(
        granted("other").await.error(),
        "t_echo is not in this package's gateway grant"
    );
}

#[tokio::test]
async fn a_callee_has_its_own_grant_and_shares_only_its_log() {
    let package = guest("reactor-wat").await;
    let router = router(&["command-rust"]).await;
    let ask = |name, args| relay(&package, name, args).gateway(router.clone());
    assert_contains(
        ask("t_relay", json!({"tool": "t_echo"})).await.error(),
        "grant",
    );

    let logged = ask("t_log", json!(5)).await;
    assert_eq!(logged.log_lines(), ["5"]);
    assert_eq!(logged.logs[0].package.as_deref(), Some("command-rust"));

    let crashed = ask("t_trap", json!(0)).await;
    assert_contains(crashed.error(), "t_trap crashed");
    assert!(!crashed.error().contains("trapped on purpose"));
}

#[tokio::test]
async fn a_guest_lists_only_what_it_may_call() {
    let call = guest("fixture-native").await.call("catalog", "{}");
    let call = call.grant(Grant::new().allow_tools("t_e*"));
    let report = call.gateway(router(&["native-rust"]).await).await;
    assert_eq!(report.value(), json!(["native-rust__t.echo"]));
}

/// Lists this many tools, and takes a millisecond or more to resolve each.
struct Sluggish(Result<usize, String>);

impl Gateway for Sluggish {
    async fn call(&self, request: GatewayRequest) -> Outcome {
        request.args().clone().into()
    }

    fn resolve(&self, name: &str) -> Result<ToolTarget, ResolveError> {
        assert_ne!(name, "9999", "the listing went on past its deadline");
        std::thread::sleep(Duration::from_millis(1));
        Ok(ToolTarget::new(name))
    }

    async fn tools(&self) -> Result<Vec<Tool>, String> {
        let tool = |index: usize| Tool::new(index.to_string(), "", json!({}).into());
        Ok((0..self.0.clone()?).map(tool).collect())
    }
}

#[tokio::test]
async fn a_gateways_listing_can_fail_and_ends_at_the_deadline() {
    let package = guest("fixture-native").await;
    let list = |tools, grant| {
        package
            .call("catalog", "{}")
            .grant(grant)
            .gateway(Sluggish(tools))
    };
    assert_eq!(list(Ok(2), any_tool()).await.value(), json!(["0", "1"]));
    assert_eq!(
        list(Err("it is down".into()), any_tool()).await.error(),
        "it is down"
    );
    list(Ok(10_000), one_second())
        .await
        .crashed(CrashKind::Timeout, "1 s");
}

#[tokio::test]
async fn the_caller_and_the_trace_reach_nested_calls() {
    struct Tenant(&'static str);

    let package = guest("reactor-wat").await;
    let inner = package.clone();
    let gateway = move |request: GatewayRequest| {
        let inner = inner.clone();
        async move {
            if request.tool() == "who" {
                return json!(request.caller::<Tenant>().unwrap().0).into();
            }
            let call = relay(&inner, "who", json!(2)).within(&request);
            tokio::spawn(call.into_future()).await.unwrap().outcome
        }
    };
    let seen = Arc::new(Mutex::new(Vec::new()));
    let events = seen.clone();
    let trace = move |event: &Event<'_>| {
        if let Event::Gateway {
            depth, tool, args, ..
        } = event
        {
            events
                .lock()
                .unwrap()
                .push(format!("{depth} {tool} {args}"));
        }
    };
    let call = relay(&package, "nest", json!(1)).caller(Tenant("acme"));
    assert_eq!(call.gateway(gateway).trace(trace).await.value(), "acme");
    assert_eq!(*seen.lock().unwrap(), ["1 who 2", "0 nest 1"]);
}

#[tokio::test]
async fn calls_nest_eight_deep() {
    let package = guest("reactor-wat").await;
    let nest = |depth: u32| relay(&package, "again", json!(depth - 1)).gateway(countdown(&package));
    assert_eq!(nest(8).await.value(), "bottom");
    assert_contains(nest(9).await.error(), "nested more than 8 deep");
}

async fn alone_in_a_host(concurrency: u32) -> Package {
    let host = Host::builder().without_cache().concurrency(concurrency);
    let host = host.build().unwrap();
    assert!(host.is_pooled());
    host.load(Source::path(guest_path("reactor-wat")))
        .await
        .unwrap()
}

#[tokio::test(flavor = "multi_thread")]
async fn a_pool_full_of_callers_still_serves_their_callees() {
    const CALLERS: usize = 40;
    let package = alone_in_a_host(CALLERS as u32).await;
    let all_waiting = Arc::new(Barrier::new(CALLERS));
    let mut calls = JoinSet::new();
    for _ in 0..3 * CALLERS {
        let (inner, all_waiting) = (package.clone(), all_waiting.clone());
        let gateway = move |_| {
            let (inner, all_waiting) = (inner.clone(), all_waiting.clone());
            async move {
                all_waiting.wait().await;
                relay(&inner, "again", json!(6))
                    .gateway(countdown(&inner))
                    .await
            }
        };
        calls.spawn(
            relay(&package, "a", json!(0))
                .gateway(gateway)
                .into_future(),
        );
    }
    for report in calls.join_all().await {
        assert_eq!(report.value(), "bottom");
    }
}

#[tokio::test]
async fn a_call_that_gets_no_instance_in_time_is_refused() {
    let package = alone_in_a_host(1).await;
    let waiting = Arc::new(Notify::new());
    let notify = waiting.clone();
    let gateway = move |_| {
        notify.notify_one();
        std::future::pending::<Json>()
    };
    let holder = tokio::spawn(
        relay(&package, "a", json!(0))
            .gateway(gateway)
            .into_future(),
    );
    waiting.notified().await;

    let brief = Grant::new().timeout(Duration::from_millis(50));
    package
        .call("t.echo", "1")
        .grant(brief)
        .await
        .refused("busy");
    holder.abort();
    assert_eq!(package.call("t.echo", "1").await.text(), "1");
}
