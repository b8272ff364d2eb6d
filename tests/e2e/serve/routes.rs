//! The routes beside MCP.

use tokio::io::AsyncWriteExt;

use super::*;

#[tokio::test]
async fn files_go_up_and_come_down() {
    let cli = configured("volume_quota_mib = 8");
    let served = Served::start(&cli).await;
    let path = "/sessions/a/volume/tmp/d/%C3%A9%22%0D%0A.html";
    let bytes: Vec<_> = (0..5_000_000_u32)
        .map(|index| (index % 251) as u8)
        .collect();
    assert_eq!(served.put(path, bytes.clone()).await, 200);
    let download = async || served.request(&format!("GET {path}")).send().await.unwrap();
    let headers = download().await.headers().clone();
    assert_eq!(headers["content-type"], "application/octet-stream");
    assert_eq!(
        headers["content-disposition"],
        "attachment; filename*=UTF-8''%C3%A9%22%0D%0A%2Ehtml"
    );
    assert_eq!(headers["x-content-type-options"], "nosniff");
    let listed = served.json("GET /sessions/a/volume/tmp/d").await;
    assert_eq!(
        (&listed[0]["path"], &listed[0]["bytes"]),
        (&json!("/volume/tmp/d/é\"\r\n.html"), &json!(5_000_000))
    );
    assert_eq!(
        served.json("GET /sessions/a/volume").await[1]["path"],
        "/volume/tmp"
    );

    // An upload that is cut off, or does not fit, replaces nothing.
    let mut socket = tokio::net::TcpStream::connect(&served.url["http://".len()..])
        .await
        .unwrap();
    let head = format!(
        "PUT {path} HTTP/1.1\r\nhost: localhost\r\nauthorization: Bearer {TOKEN}\r\ncontent-length: 9\r\n\r\nhalf"
    );
    socket.write_all(head.as_bytes()).await.unwrap();
    socket.shutdown().await.unwrap();
    tokio::io::copy(&mut socket, &mut tokio::io::sink())
        .await
        .unwrap();
    assert_eq!(served.put(path, vec![0; 4 << 20]).await, 507);
    assert!(download().await.bytes().await.unwrap() == bytes);

    for (line, status) in [
        ("GET /sessions/a/volume/tmp/none", 404),
        ("GET /sessions/none/volume/tmp/x", 404),
        ("GET /sessions/a/volume/other", 400),
        ("GET /sessions/a/volume/tmp/%00", 400),
        ("PUT /sessions/a/volume/tmp/d/", 400),
        ("PUT /sessions/a/volume/tmp/d", 409),
        ("PUT /sessions/.a/volume/tmp/x", 400),
        ("DELETE /sessions/a/volume/tmp/d", 204),
        ("DELETE /sessions/none", 404),
    ] {
        assert_eq!(served.status(line).await, status, "{line}");
    }
    assert_eq!(served.json("GET /sessions").await[0]["bytes"], 0);
}

#[tokio::test]
async fn a_malformed_url_is_refused_as_anything_else_is() {
    let cli = configured("");
    let served = Served::start(&cli).await;
    for (line, status) in [
        ("PUT /sessions/a/volume/tmp/%ff", 400),
        ("DELETE /sessions/%ff", 400),
        ("POST /sessions/%ff/mcp", 400),
        ("GET /calls/%ff", 400),
        ("GET /sessions?after=a&after=b", 400),
        ("POST /healthz", 405),
    ] {
        assert_eq!(served.status(line).await, status, "{line}");
        assert_eq!(served.json(line).await["status"], "refused", "{line}");
    }
}

#[tokio::test]
async fn each_call_is_recorded_and_counted() {
    let cli = configured("");
    let served = Served::with(
        &cli,
        &["%reactor-wat", "--with", "files", "--session", "own"],
    )
    .await;
    assert_eq!(served.tools().await, ["tools__call"]);
    let write = json!({"tool": "write", "args": {"path": "/volume/tmp/a", "text": "private"}});
    said(
        &served
            .call("tools__call", json!({"function": "t.relay", "args": write}))
            .await,
    );
    assert_eq!(
        served.text("GET /sessions/own/volume/tmp/a").await,
        "private"
    );

    let digest = &cli.run(&["inspect", "%reactor-wat", "--json"]).json(0)["digest"];
    let gateway = json!([{"tool": "write", "depth": 0, "status": "ok"}]);
    let expected = json!({
        "event": "call", "session": "own", "package": "tools", "digest": digest, "tool": "t.relay",
        "status": "ok", "gatewayCalls": 1, "gateway": gateway,
    });
    let line = served.log.take(expected).await;
    assert!(line["elapsedMs"].is_f64() && !line.to_string().contains("private"));

    served
        .call("tools__call", json!({"function": "t.log", "args": "hello"}))
        .await;
    let id = served.json("GET /calls").await[0]["id"].take();
    let whole = served
        .json(&format!("GET /calls/{}", id.as_str().unwrap()))
        .await;
    assert_eq!(whole["report"]["logs"][0]["message"], r#""hello""#);
    let metrics = served.text("GET /metrics").await;
    assert_contains(
        &metrics,
        "witling_calls_total{package=\"tools\",status=\"ok\"} 2\n",
    );
    assert_contains(
        &metrics,
        "witling_call_duration_seconds_count{package=\"tools\"} 2\n",
    );
    assert_contains(&metrics, "witling_packages{state=\"ready\"} 2\n");
}

#[tokio::test]
async fn part_of_a_file_is_not_taken_for_the_whole() {
    let cli = configured("");
    let (served, path) = (Served::start(&cli).await, "/sessions/s/volume/tmp/f");
    served.put(path, "01234").await;
    let resumed = served
        .request(&format!("PUT {path}"))
        .header("content-range", "bytes 5-9/10");
    assert_eq!(resumed.body("56789").send().await.unwrap().status(), 400);
    assert_eq!(served.text(&format!("GET {path}")).await, "01234");
    assert_eq!(served.json("GET /sessions/s").await["status"], "refused");
}
