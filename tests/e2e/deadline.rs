//! A call ends at its deadline, whatever it is doing. Each of these guests would
//! otherwise run for an hour or for ever.

use std::future::pending;
use std::time::Duration;

use tokio::sync::mpsc;
use witling::CrashKind::Timeout;
use witling::{GatewayRequest, Grant, Json, Source};

use crate::support::wat::{NULL, reactor};
use crate::support::*;

const SPIN: &str = "(loop (br 0))";

async fn times_out(source: Source) {
    let call = load(source).await.call("t.run", "{}").grant(one_second());
    let report = call.gateway(|_| pending::<Json>()).await;
    report.crashed(Timeout, "within its 1 s");
    assert!(report.elapsed >= Duration::from_secs(1));
}

#[tokio::test]
async fn spinning_sleeping_starting_and_waiting_all_count() {
    let dispatch = |body: &str| times_out(reactor("", &format!("{body} {NULL}")));
    let before = |items: String| times_out(reactor(&items, NULL));
    tokio::join!(
        dispatch(SPIN),
        dispatch("(call $sleep (i64.const 3600))"),
        dispatch(r#"(drop (call $call `{"tool":"never"}`))"#),
        before(format!("(func $start {SPIN}) (start $start)")),
        before(format!(r#"(func (export "_initialize") {SPIN})"#)),
    );
}

#[tokio::test]
async fn instantiating_a_component_counts() {
    let component = Source::path(guest_path("native-rust")).adapt().unwrap();
    let text = wasmprinter::print_bytes(component).unwrap();
    let spinner = format!(
        "(core module $spin (func $start {SPIN}) (start $start)) (core instance (instantiate $spin)))"
    );
    let text = text.trim_end().strip_suffix(')').unwrap().to_owned() + &spinner;
    times_out(Source::bytes("test", text)).await;
}

#[tokio::test]
async fn go_sleeps_for_as_long_as_it_asks_until_the_deadline() {
    let package = guest("fixture-go-command").await;
    assert!(package.call("t.sleep", "1").await.value().as_u64() >= Some(1));
    let report = package.call("t.sleep", "3600").grant(one_second()).await;
    report.crashed(Timeout, "1 s");
}

#[tokio::test]
async fn a_nested_call_ends_by_the_outer_deadline() {
    let inner = load(reactor("", &format!("{SPIN} {NULL}"))).await;
    let patient = Grant::new().timeout(Duration::from_secs(300));
    let gateway = move |_| {
        inner
            .call("t.run", "{}")
            .grant(patient.clone())
            .into_future()
    };
    let call = guest("reactor-wat")
        .await
        .call("t.relay", r#"{"tool":"a"}"#);
    let report = call.grant(one_second()).gateway(gateway).await;
    report.crashed(Timeout, "1 s");
}

#[tokio::test]
async fn a_spinning_guest_shares_its_thread_and_stops_when_dropped() {
    let spinner = load(reactor(
        "",
        &format!(r#"(drop (call $call `{{"tool":"a"}}`)) {SPIN} {NULL}"#),
    ))
    .await;
    let (sender, mut running) = mpsc::unbounded_channel();
    let gateway = move |request: GatewayRequest| {
        sender.send(()).unwrap();
        echo(request)
    };
    let call = spinner
        .call("t.run", "{}")
        .grant(any_tool())
        .gateway(gateway);
    let spinning = tokio::spawn(call.into_future());
    running.recv().await.unwrap();

    assert_eq!(
        guest("reactor-wat").await.call("t.echo", "1").await.text(),
        "1"
    );
    assert!(!spinning.is_finished());
    spinning.abort();
    // The instance owns the gateway, and so the sender.
    assert_eq!(running.recv().await, None);
}

#[tokio::test]
async fn a_grant_of_more_than_300_seconds_is_refused() {
    let call = guest("reactor-wat").await.call("t.echo", "{}");
    let report = call.grant(Grant::new().timeout(Duration::MAX)).await;
    report.refused("limit of 300 s");
}
