//! What building a realm waits for, and how long it may take.

use std::future::poll_fn;
use std::pin::pin;
use std::time::Duration;

use witling::{GatewayRequest, Host};

use super::{JS, Realm, TS};
use crate::support::*;

#[tokio::test]
async fn a_gateway_can_load_a_realm_while_its_caller_fills_the_pool() {
    let host = Host::builder()
        .cache_dir(cache_dir())
        .concurrency(1)
        .build()
        .unwrap();
    let caller = host.load(guest_path("reactor-wat")).await.unwrap();
    // The comment keeps an earlier run's build from being found in the cache.
    let realm = Realm::new(&[]);
    realm.write(
        TS,
        format!(
            "export const f = (a: {{ n: number }}) => a.n + 1; // {:?}",
            realm.path()
        ),
    );
    let path = realm.path();
    let gateway = move |request: GatewayRequest| {
        let (host, path) = (host.clone(), path.clone());
        async move {
            let package = host.load(path).await?;
            Ok::<_, witling::Error>(package.call("my_realm.f", request.args().clone()).await)
        }
    };
    let call = caller
        .call("t.relay", r#"{"tool": "f", "args": {"n": 1}}"#)
        .gateway(gateway);
    assert_eq!(
        call.grant(any_tool().timeout(Duration::from_secs(300)))
            .await
            .text(),
        "2"
    );
}

#[tokio::test]
async fn the_time_to_build_is_for_all_files_together() {
    let imports: String = (0..300).map(|n| format!("import './{n}.ts';")).collect();
    let realm = Realm::new(&[(JS, &format!("{imports} export const f = () => 1;"))]);
    let text: String = (0..700)
        .map(|n| format!("const a{n}: number[] = [{n}];"))
        .collect();
    (0..300).for_each(|n| realm.write(&format!("wasm/{n}.ts"), &text));

    // A guest yields every few milliseconds. Pausing the load each time makes any machine a slow
    // one, on which each file takes a fraction of a second and all of them take over ten.
    let host = Host::builder()
        .cache_dir(cache_dir())
        .concurrency(1)
        .build()
        .unwrap();
    let mut load = pin!(host.load(realm.path()));
    let slowly = poll_fn(|cx| {
        std::thread::sleep(Duration::from_millis(50));
        load.as_mut().poll(cx)
    });
    let error = slowly.await.unwrap_err().to_string();
    assert_contains(
        &error,
        ".ts could not be built: the whole build did not finish within its 10 s",
    );
}
