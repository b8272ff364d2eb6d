//! Servers that misbehave.

use std::time::Duration;

use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinHandle;
use witling::{CrashKind, Grant};

use super::{Client, allow, brief};
use crate::support::files::World;
use crate::support::{Expect, MIB};

/// Serves one connection, once the head of its request is in.
async fn serve<F: Future<Output: Send + 'static> + Send>(
    then: impl FnOnce(TcpStream) -> F + Send + 'static,
) -> (String, Grant, JoinHandle<F::Output>) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/", listener.local_addr().unwrap());
    let task = tokio::spawn(async move {
        let (mut socket, mut head) = (listener.accept().await.unwrap().0, Vec::new());
        while !head.ends_with(b"\r\n\r\n") {
            head.push(socket.read_u8().await.unwrap());
        }
        then(socket).await
    });
    (url.clone(), allow(&[&url]), task)
}

/// Sends `start`, and gives what it then reads until the other end closes.
async fn stall(start: &'static str, mut socket: TcpStream) -> Vec<u8> {
    socket.write_all(start.as_bytes()).await.unwrap();
    let mut rest = Vec::new();
    _ = socket.read_to_end(&mut rest).await;
    rest
}

const HALF: &str = "HTTP/1.1 200 OK\r\ncontent-length: 1000000\r\n\r\nhalf";

#[tokio::test]
async fn a_stalled_request_ends_with_the_call_and_frees_its_socket_and_file() {
    let world = World::new();
    world
        .session
        .write("/volume/tmp/a", &b"earlier"[..])
        .await
        .unwrap();
    for (client, start) in Client::all(&world).await.iter().zip([HALF, "", HALF]) {
        let (url, grant, closed) = serve(move |socket| stall(start, socket)).await;
        let request = json!({"url": url, "output": {"type": "file", "path": "/volume/tmp/a"}});
        let report = client
            .call(&grant.timeout(Duration::from_secs(1)), request)
            .await;
        report.crashed(CrashKind::Timeout, "1 s");
        closed.await.unwrap();
        assert_eq!(world.names("state/sessions/s/tmp"), ["a"]);
        assert_eq!(
            world.session.read("/volume/tmp/a").await.unwrap(),
            b"earlier"
        );
    }
}

#[tokio::test]
async fn a_requests_own_timeout_covers_stalls_and_drips() {
    let world = World::new();
    for client in Client::all(&world).await {
        for start in ["", HALF] {
            let (url, grant, _) = serve(move |socket| stall(start, socket)).await;
            let answer = client
                .send(&grant, json!({"url": url, "timeout_ms": 200}))
                .await;
            assert!(answer["error"].to_string().contains("time"), "{answer}");
        }
    }
    for client in Client::fetching(&world).await {
        let (url, grant, _) = serve(async |mut socket| {
            socket.write_all(HALF.as_bytes()).await.unwrap();
            while socket.write_all(b".").await.is_ok() {
                tokio::time::sleep(Duration::from_millis(10)).await;
            }
        })
        .await;
        let answer = client
            .send(&grant, json!({"url": url, "timeout_ms": 200}))
            .await;
        assert_eq!(brief(&answer), "timeout");
    }
}

#[tokio::test]
async fn a_server_that_breaks_off_or_lies_is_a_connection_error() {
    let world = World::new();
    let chunked = "HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\n\r\n4\r\nhalf\r\n";
    let two_lengths = "HTTP/1.1 200 OK\r\ncontent-length: 1\r\ncontent-length: 2\r\n\r\nab";
    for client in Client::all(&world).await {
        for (sent, reset) in [
            ("", false),
            ("", true),
            (HALF, false),
            (HALF, true),
            (chunked, false),
            (two_lengths, false),
            ("SSH-2.0\r\n", false),
        ] {
            let (url, grant, _) = serve(async move |mut socket| {
                socket.write_all(sent.as_bytes()).await.unwrap();
                if reset {
                    socket.set_zero_linger().unwrap();
                }
            })
            .await;
            let request = json!({"url": url, "output": {"type": "file", "path": "/volume/tmp/a"}});
            let report = client.call(&grant, request).await;
            assert_eq!(
                (&*brief(&report.value()), report.logs.len()),
                ("connection", 1),
                "{sent:?}"
            );
            assert!(world.session.list("/volume/tmp").await.unwrap().is_empty());
        }
        let longer = "HTTP/1.1 200 OK\r\ncontent-length: 2\r\n\r\nok and more";
        let (url, grant, _) = serve(move |socket| stall(longer, socket)).await;
        assert_eq!(client.get(&grant, &url).await, "ok");
    }
}

#[tokio::test]
async fn an_upload_ends_when_the_server_turns_it_down_unread() {
    let refusal = b"HTTP/1.1 413 Too Large\r\ncontent-length: 2\r\n\r\nno";
    let (url, grant, _open) =
        serve(async |mut socket| socket.write_all(refusal).await.map(|()| socket)).await;
    let world = World::new();
    let large = std::io::Read::take(std::io::repeat(0), 64 * MIB as u64);
    world.session.write("/volume/tmp/a", large).await.unwrap();
    let request =
        json!({"url": url, "method": "PUT", "body": {"type": "file", "path": "/volume/tmp/a"}});
    assert_eq!(
        brief(&Client::native(&world).await.send(&grant, request).await),
        "no"
    );
}

#[tokio::test]
async fn the_body_of_a_stopped_guest_does_not_look_whole() {
    let (world, (url, grant, body)) = (World::new(), serve(|socket| stall("", socket)).await);
    let request =
        json!({"url": url, "method": "POST", "body": {"text": "half"}, "unfinished": true});
    let call = Client::raw(&world)
        .await
        .call(&grant.timeout(Duration::from_secs(1)), request);
    call.await.crashed(CrashKind::Timeout, "1 s");
    assert_eq!(body.await.unwrap(), b"4\r\nhalf\r\n");
}
