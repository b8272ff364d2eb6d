//! Two processes behind nginx, with the configuration that we ship.

use std::net::TcpListener;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use rustix::process::Signal;

use super::*;

pub(super) async fn nginx(cli: &Cli, replicas: [&Served; 2]) -> (Process, Client) {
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

/// `tests/distributed` runs this, with two mounts of one MooseFS in `$WITLING_MOUNTS`.
#[tokio::test(flavor = "multi_thread")]
#[ignore = "it needs root and FUSE, so tests/distributed runs it"]
async fn on_a_distributed_file_system_no_answered_write_is_lost_and_the_quota_is_exact() {
    let mounts = std::env::var("WITLING_MOUNTS").unwrap();
    let clis = Vec::from_iter(
        mounts
            .split(':')
            .map(|mount| Cli::sharing(&std::path::Path::new(mount).join("state"))),
    );
    for cli in &clis {
        configure(cli, "volume_quota_mib = 4\npackages.files.source = 'files'");
    }
    let replicas = [Served::start(&clis[0]).await, Served::start(&clis[1]).await];
    let (_nginx, client) = nginx(&clis[0], [&replicas[0], &replicas[1]]).await;
    let stored = async |session: &str| {
        let files = client
            .json(&format!("GET /sessions/{session}/volume/tmp"))
            .await;
        let sizes = files
            .as_array()
            .unwrap()
            .iter()
            .map(|file| file["bytes"].as_u64().unwrap() + 4096);
        let sum: u64 = sizes.sum();
        assert_eq!(
            client
                .json(&format!("GET /sessions?contains={session}"))
                .await[0]["bytes"],
            sum
        );
        sum
    };

    // Each file counts for 128 KiB, so the quota has room for 32.
    let upload = async |index| {
        client
            .put(
                &format!("/sessions/full/volume/tmp/{index}"),
                vec![0; 124 << 10],
            )
            .await
    };
    let mut statuses = futures_util::future::join_all((0..48).map(upload)).await;
    assert!(
        statuses
            .iter()
            .all(|status| [200, 507].contains(&status.as_u16())),
        "{statuses:?}"
    );
    // Uploads that race for the last of the room may all be refused.
    for index in 48..64 {
        statuses.push(upload(index).await);
    }
    assert_eq!(statuses.iter().filter(|status| **status == 200).count(), 32);
    assert_eq!(stored("full").await, 4 << 20);

    let (next, answered) = (AtomicUsize::new(0), Mutex::new(Vec::new()));
    let load = async || {
        while let index @ ..240 = next.fetch_add(1, Relaxed) {
            if index == 60 {
                replicas[0].process.signal(Signal::STOP);
                assert_eq!(
                    replicas[1].put("/sessions/other/volume/tmp/a", "a").await,
                    200
                );
                tokio::time::sleep(std::time::Duration::from_secs(3)).await;
                replicas[0].process.signal(Signal::CONT);
            } else if index == 160 {
                replicas[1].process.signal(Signal::KILL);
            }
            let (path, text) = (
                format!("/volume/tmp/{index}"),
                index.to_string().repeat(1000),
            );
            let result =
                answer(client.post(call(1, "files__write", json!({"path": path, "text": text}))))
                    .await;
            if result.is_some_and(|it| it["result"]["isError"] == false) {
                answered.lock().unwrap().push((path, text));
            }
        }
    };
    futures_util::future::join_all((0..8).map(|_| load())).await;
    let answered = answered.into_inner().unwrap();
    println!("{} of 240 writes were answered", answered.len());
    assert!(answered.len() >= 220);
    for (path, text) in answered {
        assert_eq!(
            client.text(&format!("GET /sessions/shared{path}")).await,
            text
        );
    }
    stored("shared").await;
}
