//! Two processes behind nginx, with the configuration that we ship.

use std::net::TcpListener;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use rustix::process::Signal;

use super::*;

async fn nginx(cli: &Cli, replicas: [&Served; 2]) -> (Process, Client) {
    let address = TcpListener::bind("127.0.0.1:0")
        .unwrap()
        .local_addr()
        .unwrap()
        .to_string();
    let site = include_str!("../../../deploy/nginx.conf")
        .replace("127.0.0.1:8080", &address)
        .replace("127.0.0.1:8081", &replicas[0].url["http://".len()..])
        .replace("127.0.0.1:8082", &replicas[1].url["http://".len()..]);
    let temporary = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
        .map(|kind| format!("{kind}_temp_path {kind};"));
    let process = "daemon off; master_process off; pid nginx.pid; error_log nginx.log; events {}";
    cli.write(
        "nginx.conf",
        format!(
            "{process} http {{ access_log off; {} {site} }}",
            temporary.concat()
        ),
    );
    let process = Process(
        with_clients(cli, r#"nginx -e nginx.log -p "$PWD" -c nginx.conf"#)
            .spawn()
            .unwrap(),
    );
    let client = Client::new(&format!("http://{address}"));
    until("nginx", async || {
        client.request("GET /healthz").send().await.ok()
    })
    .await;
    (process, client.session("shared"))
}

#[tokio::test(flavor = "multi_thread")]
async fn they_share_files_and_quota_and_one_can_be_killed() {
    let cli = configured("volume_quota_mib = 16\npackages.files.source = 'files'");
    let replicas = [Served::start(&cli).await, Served::start(&cli).await];
    let (_nginx, client) = nginx(&cli, [&replicas[0], &replicas[1]]).await;

    let large = || vec![0; 9 << 20];
    assert_eq!(
        replicas[0]
            .put("/sessions/shared/volume/tmp/large", large())
            .await,
        200
    );
    let write = |name: &str, text: &str| {
        call(
            1,
            "files__write",
            json!({"path": format!("/volume/tmp/{name}"), "text": text}),
        )
    };
    assert_eq!(
        replicas[1]
            .put("/sessions/shared/volume/tmp/more", vec![0; 7 << 20])
            .await,
        507
    );
    assert_eq!(
        client
            .status("DELETE /sessions/shared/volume/tmp/large")
            .await,
        204
    );

    let (next, answered) = (AtomicUsize::new(0), Mutex::new(Vec::new()));
    let load = async || {
        while let index @ ..600 = next.fetch_add(1, Relaxed) {
            if index == 300 {
                replicas[0].process.signal(Signal::KILL);
            }
            let (name, text) = (index.to_string(), index.to_string().repeat(1000));
            if answer(client.post(write(&name, &text)))
                .await
                .is_some_and(|it| it["result"]["isError"] == false)
            {
                answered.lock().unwrap().push((name, text));
            }
        }
    };
    futures_util::future::join_all((0..8).map(|_| load())).await;

    let answered = answered.into_inner().unwrap();
    assert!(
        answered.len() >= 550,
        "only {} were answered",
        answered.len()
    );
    for (name, text) in answered {
        assert_eq!(
            client
                .text(&format!("GET /sessions/shared/volume/tmp/{name}"))
                .await,
            text
        );
    }
    for replica in &replicas {
        replica
            .log
            .take(json!({"event": "call", "status": "ok"}))
            .await;
    }
    let files = client.json("GET /sessions/shared/volume/tmp").await;
    let sizes = files
        .as_array()
        .unwrap()
        .iter()
        .map(|file| file["bytes"].as_u64().unwrap() + 4096);
    assert_eq!(
        client.json("GET /sessions").await[0]["bytes"],
        sizes.sum::<u64>()
    );
}
