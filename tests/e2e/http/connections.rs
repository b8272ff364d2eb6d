//! Connections that are kept between calls, and what real servers do to them.

use std::io::Write;

use bytes::Bytes;
use http::Response;
use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};

use super::{Client, allow, brief, setting};
use crate::support::files::World;
use crate::support::server::{AUTHORITY, Protocol, Server};
use crate::support::{Expect, assert_contains};

/// Gives each connection to `serve`, with its number. Gives the origin.
async fn listen<F: Future<Output = Option<()>> + Send + 'static>(
    scheme: &str,
    serve: impl Fn(TcpStream, usize) -> F + Send + 'static,
) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let origin = format!(
        "{scheme}://localhost:{}",
        listener.local_addr().unwrap().port()
    );
    tokio::spawn(async move {
        for number in 0.. {
            let (socket, _) = listener.accept().await.unwrap();
            tokio::spawn(serve(socket, number));
        }
    });
    origin
}

/// Answers the first request with its body, and closes when the second arrives.
async fn once_each(mut socket: TcpStream, _: usize) -> Option<()> {
    let mut head = Vec::new();
    while !head.ends_with(b"\r\n\r\n") {
        head.push(socket.read_u8().await.ok()?);
    }
    let mut body = *b"none";
    if !head.starts_with(b"GET") {
        socket.read_exact(&mut body).await.ok()?;
    }
    let answer = [&b"HTTP/1.1 200 OK\r\ncontent-length: 4\r\n\r\n"[..], &body].concat();
    socket.write_all(&answer).await.ok()?;
    socket.read(&mut [0; 4096]).await.ok().map(drop)
}

#[tokio::test]
async fn only_an_idempotent_request_is_sent_again_when_a_kept_connection_closes() {
    let world = World::new();
    let client = Client::native(&world).await;
    for (method, expected) in [("GET", "none"), ("PUT", "body"), ("POST", "connection")] {
        let url = listen("http", once_each).await;
        let grant = allow(&[&url]);
        assert_eq!(client.get(&grant, &url).await, "none");
        let body = (method != "GET").then(|| json!({"type": "text", "text": "body"}));
        let request = json!({"url": url, "method": method, "body": body});
        assert_eq!(brief(&client.send(&grant, request).await), expected);
    }
}

#[derive(Clone, Copy)]
enum Fault {
    Refuses,
    GoesAway,
    FallsSilent,
}

/// Answers with the connection's number and the request's body. The first connection has `fault`
/// at its second request.
async fn faulty(socket: TcpStream, number: usize, fault: Fault) -> Option<()> {
    let mut socket = AUTHORITY
        .acceptor(Protocol::Http2)
        .accept(socket)
        .await
        .ok()?;
    let mut connection = h2::server::handshake(&mut socket).await.ok()?;
    let (request, mut respond) = connection.accept().await?.ok()?;
    tokio::spawn(async move {
        let (mut sent, mut text) = (request.into_body(), number.to_string());
        while let Some(chunk) = sent.data().await {
            text += str::from_utf8(&chunk.unwrap()).unwrap();
        }
        let mut body = respond.send_response(Response::new(()), false).unwrap();
        body.send_data(Bytes::from(text), true).unwrap();
    });
    let (_request, mut respond) = connection.accept().await?.ok()?;
    match fault {
        Fault::Refuses => {
            respond.send_reset(h2::Reason::REFUSED_STREAM);
            connection.accept().await.map(drop)
        }
        Fault::GoesAway => {
            drop(connection);
            // This is a GOAWAY whose last stream is the first.
            socket
                .write_all(b"\0\0\x08\x07\0\0\0\0\0\0\0\0\x01\0\0\0\0")
                .await
                .ok()?;
            std::future::pending().await
        }
        Fault::FallsSilent => std::future::pending().await,
    }
}

#[tokio::test]
async fn a_request_that_http_2_refuses_or_loses_goes_to_a_new_connection() {
    let world = World::new();
    let client = Client::native(&world).await;
    for (fault, method) in [
        (Fault::Refuses, "POST"),
        (Fault::GoesAway, "POST"),
        (Fault::FallsSilent, "PUT"),
    ] {
        let url = listen("https", move |socket, number| faulty(socket, number, fault)).await;
        let grant = allow(&[&url]);
        assert_eq!(client.get(&grant, &url).await, "0");
        let request =
            json!({"url": url, "method": method, "body": {"type": "text", "text": "body"}});
        assert_eq!(brief(&client.send(&grant, request).await), "1body");
    }
}

#[tokio::test]
async fn a_handshake_that_never_ends_times_out() {
    let world = World::new();
    let silent = async |_socket, _| std::future::pending().await;
    let url = listen("https", silent).await;
    let report = Client::native(&world)
        .await
        .call(&allow(&[&url]), json!({"url": url}))
        .await;
    assert_contains(
        &report.value().to_string(),
        "did not accept the connection in time",
    );
}

#[tokio::test]
async fn large_headers_are_taken_from_a_server_and_refused_from_a_guest() {
    let world = World::new();
    for protocol in [Protocol::Plain, Protocol::Http2] {
        let server = Server::start(protocol).await;
        let grant = allow(&[&server.origin]);
        for client in Client::all(&world).await {
            assert_eq!(client.get(&grant, &server.url("/headers/900")).await, "ok");
            let many: serde_json::Value =
                (0..5000).map(|index| (format!("x-{index}"), "")).collect();
            for headers in [json!({"x-a": "a".repeat(200_000)}), many] {
                let request = json!({"url": server.url("/"), "headers": headers});
                assert_eq!(brief(&client.send(&grant, request).await), "too_large");
            }
        }
    }
}

#[tokio::test]
async fn cookies_stay_apart() {
    let (world, server, grant) = setting().await;
    let [_, subako] = Client::fetching(&world).await;
    let answer = subako
        .send(&grant, json!({"url": server.url("/headers/0")}))
        .await;
    assert_eq!(
        answer["ok"]["headers"]["set-cookie"],
        "a=1; Expires=Thu, 01 Jan 2099 00:00:00 GMT\nb=2"
    );
}

#[tokio::test]
async fn deflate_is_taken_without_its_header() {
    let (world, server, grant) = setting().await;
    let mut encoder = flate2::write::DeflateEncoder::new(Vec::new(), Default::default());
    encoder.write_all(b"hello").unwrap();
    let raw = std::io::Cursor::new(encoder.finish().unwrap());
    world.session.write("/volume/tmp/a", raw).await.unwrap();
    let body = json!({"type": "file", "path": "/volume/tmp/a"});
    let request = json!({"url": server.url("/coded/deflate"), "method": "PUT", "body": body});
    assert_eq!(
        brief(&Client::native(&world).await.send(&grant, request).await),
        "hello"
    );
}
