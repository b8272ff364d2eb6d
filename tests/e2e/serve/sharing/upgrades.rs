//! How a fix reaches a session that has kept an older version.

use super::*;

#[tokio::test]
async fn a_session_is_upgraded_unpinned_or_moved_off_a_revoked_version() {
    let config = "packages.weather.source = 'a.js'\n";
    let cli = configured(config);
    let write = |version: u32| {
        cli.write(
            "a.js",
            format!("export const version = () => {version}; export const only{version} = () => 0"),
        )
    };
    write(1);
    let served = Served::start(&cli).await;
    let [a, b, c, d] = ["a", "b", "c", "d"].map(|name| served.session(name));
    for session in [&a, &b, &c, &d] {
        assert_eq!(version_of(session).await, "1");
    }
    served.put("/sessions/a/volume/tmp/kept", "kept").await;
    let first = served.log.take(json!({"event": "call"})).await;
    write(2);
    until_version(&served, "2").await;
    assert_eq!(
        (version_of(&b).await, b.tools().await),
        (
            "1".into(),
            vec!["weather__version".to_owned(), "weather__only1".into()]
        )
    );
    let newest = served.json("GET /packages").await[0]["digest"].clone();
    served
        .log
        .take(json!({"session": "b", "digest": first["digest"], "newestDigest": newest}))
        .await;
    assert_eq!(first.get("newestDigest"), None);

    assert_eq!(
        [
            served.status("DELETE /sessions/a/versions").await,
            served.status("DELETE /sessions/none/versions").await
        ],
        [204, 404]
    );
    cli.run(&["session", "upgrade", "b"]).ok();
    cli.run(&["session", "upgrade", "none"])
        .failed(2, "does not exist");
    assert_eq!(b.tools().await[1], "weather__only2");
    assert_eq!(
        [
            version_of(&a).await,
            version_of(&b).await,
            version_of(&c).await
        ],
        ["2", "2", "1"]
    );
    assert_eq!(served.text("GET /sessions/a/volume/tmp/kept").await, "kept");

    configure(&cli, &format!("{config}packages.weather.pin = false"));
    until_version(&c, "2").await;
    configure(&cli, config);
    until_version(&c, "1").await;
    configure(&cli, &format!("revoked = [{}]\n{config}", first["digest"]));
    until_version(&c, "2").await;
    assert_eq!(version_of(&d).await, "2");

    // Once the newest is revoked, nothing is left to run.
    configure(&cli, &format!("revoked = [{newest}]\n{config}"));
    assert_contains(
        served.log.take(json!({"event": "load-failed"})).await["message"]
            .as_str()
            .unwrap(),
        "has been revoked",
    );
    for client in [&*served, &b] {
        failed(
            &client.call("weather__version", json!({})).await,
            "could not be loaded",
        );
    }
    configure(&cli, config);
    write(3);
    until_version(&served, "3").await;
    assert_eq!(version_of(&a).await, "2");
    assert_eq!(
        cli.run(&["session", "upgrade", "--all", "--json"]).json(0)["upgraded"],
        json!(["a", "b", "c", "d"])
    );
    assert_eq!(version_of(&a).await, "3");
}
