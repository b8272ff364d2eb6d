//! Each token's share of the running calls, the queue and the connections.

use super::*;

#[tokio::test]
async fn a_token_that_fills_its_share_leaves_room_for_the_others() {
    let cli = configured(
        "packages.s.source = 'stunts.wat'
        [serve]
        concurrency = 8
        max_queue = 4
        tokens = [{ token = 'greedy' }, { token = 'one', concurrency = 1 }]",
    );
    let served = Served::start(&cli).await;
    let start =
        |token, tool| tokio::spawn(answer(served.token(token).post(call(1, tool, json!({})))));
    // Four run and two wait.
    let greedy = ["s__spin"; 6].map(|tool| start("greedy", tool));
    served.until_running(6).await;
    failed(
        &served.token("greedy").call("s__go", json!({})).await,
        "too many calls with this token are waiting",
    );
    served
        .log
        .take(json!({"event": "call", "status": "refused", "package": "s"}))
        .await;
    said(&served.call("s__go", json!({})).await);

    let first = start("one", "s__wait");
    served.until_running(7).await;
    let second = start("one", "s__go");
    served.until_running(8).await;
    said(&served.call("s__go", json!({})).await);
    assert!(!second.is_finished());
    first.abort();
    said(&second.await.unwrap().unwrap()["result"]);
    greedy.iter().for_each(|call| call.abort());
    served.until_running(0).await;
    said(&served.token("greedy").call("s__go", json!({})).await);
}

#[tokio::test]
async fn heavy_calls_count_for_what_they_take_of_the_pool() {
    let cli = configured(
        "packages = { s.source = 'stunts.wat', heavy.source = 'heavy.wat' }
        serve = { concurrency = 8, tokens = [{ token = 'greedy' }] }",
    );
    cli.write(
        "heavy.wat",
        STUNTS.replacen(
            "(func (export",
            "(memory 1) (memory 1) (memory 1) (func (export",
            1,
        ),
    );
    let served = Served::start(&cli).await;
    let start = |_| {
        tokio::spawn(answer(served.token("greedy").post(call(
            1,
            "heavy__wait",
            json!({}),
        ))))
    };
    let greedy = [(); 4].map(start);
    served.until_running(4).await;
    said(&served.call("s__go", json!({})).await);
    assert!(!greedy.iter().any(|call| call.is_finished()));
}

#[tokio::test]
async fn connections_are_limited_for_a_token_and_for_the_server() {
    let cli = configured(
        "serve = { max_connections = 6, tokens = [{ token = 'two', connections = 2 }] }",
    );
    let served = Served::start(&cli).await;
    let two = served.token("two");
    let listen = async || {
        two.request("GET /mcp")
            .header("mcp-session-id", "a")
            .send()
            .await
            .unwrap()
    };
    let streams = [listen().await, listen().await];
    assert_eq!(
        [
            two.status("GET /packages").await,
            served.status("GET /packages").await
        ],
        [429, 200]
    );
    drop(streams);
    two.until_status("GET /packages", 200).await;

    let connect = || std::net::TcpStream::connect(&served.url["http://".len()..]).unwrap();
    let mut idle = Vec::from_iter((0..7).map(|_| connect()));
    idle[0]
        .set_read_timeout(Some(std::time::Duration::from_secs(20)))
        .unwrap();
    assert_eq!(idle[0].read(&mut [0]).unwrap(), 0);
}
