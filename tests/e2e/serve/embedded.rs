//! `Server`, as a part of the library.

use std::net::TcpListener;

use witling::{Config, Server, Source};

use super::*;
use crate::support::files::World;

#[tokio::test]
async fn a_replaced_source_keeps_its_name_and_the_totals_end_with_the_server() {
    let cli = configured("packages.t.source = 'absent'\nserve.max_sessions = 0");
    let (file, source) = (
        cli.path("witling.toml"),
        Source::path(cli.path("stunts.wat")),
    );
    let configure = move || {
        let mut config = Config::load(&file)?;
        config
            .packages_mut()
            .for_each(|(_, package)| package.source = source.clone());
        Ok(config)
    };
    let world = World::new();
    let write = async || {
        world
            .host
            .session("s")?
            .write("/volume/tmp/a", &b"a"[..])
            .await
    };

    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let client = Client::new(&format!("http://{}", listener.local_addr().unwrap()));
    let stop = async {
        assert_eq!(client.tools().await, ["t__call"]);
        assert_eq!(said(&client.call("t__go", json!({})).await), "first");
        assert_contains(
            &write().await.unwrap_err().to_string(),
            "as many sessions as it may",
        );
    };
    Server::new(world.host.clone(), configure)
        .http(listener, stop)
        .await
        .unwrap();
    assert_eq!(
        until("room for a session", async || write().await.ok()).await,
        1
    );
}
