//! What clients are told when the state directory is at fault.

use std::fs;

use super::*;

const CONFIG: &str = "packages.t.source = %reactor-wat";
const TOLD: &str = "the server cannot use its state directory; its log says why";

async fn logged(served: &Served) -> String {
    served.log.take(json!({"event": "state-failed"})).await["message"]
        .as_str()
        .unwrap()
        .into()
}

fn only_child(dir: std::path::PathBuf) -> std::path::PathBuf {
    fs::read_dir(dir).unwrap().next().unwrap().unwrap().path()
}

#[tokio::test]
async fn only_the_log_names_a_state_directory_that_cannot_be_used() {
    let cli = configured(CONFIG);
    let served = Served::start(&cli).await;
    fs::remove_dir_all(cli.path("state/sessions")).unwrap();
    cli.write("state/sessions", "");
    let why = format!("{}: Not a directory", cli.path("state").display());

    let client = served.session("s");
    for (method, params) in [
        ("tools/list", json!({})),
        ("resources/list", json!({})),
        ("resources/read", json!({"uri": "witling:///volume/tmp/a"})),
    ] {
        let error = &client.rpc(method, params).await["error"];
        assert_eq!(*error, json!({"code": -32603, "message": TOLD}), "{method}");
        assert_contains(&logged(&served).await, &why);
    }
    assert_eq!(failed(&client.call("t__t_echo", json!({})).await, ""), TOLD);
    for line in [
        "GET /sessions",
        "DELETE /sessions/s",
        "GET /sessions/s/volume/tmp/a",
        "PUT /sessions/s/volume/tmp/a",
        "DELETE /sessions/s/volume/tmp/a",
    ] {
        assert_eq!(served.status(line).await, 500, "{line}");
        assert_eq!(served.json(line).await["message"], TOLD, "{line}");
    }
}

#[tokio::test]
async fn a_sessions_damaged_version_is_reported_without_its_path() {
    let cli = configured(CONFIG);
    let call = async |served: &Served| served.session("s").call("t__t_echo", json!({})).await;
    said(&call(&Served::start(&cli).await).await);

    fs::write(
        only_child(cli.path("state/packages")).join("module.wasm"),
        "(module",
    )
    .unwrap();
    configure(&cli, "packages.t.source = 'stunts.wat'");
    let served = Served::start(&cli).await;
    assert!(failed(&call(&served).await, "is damaged").starts_with("t: the session's version"));

    fs::write(only_child(cli.path("state/sessions/s/versions")), "{").unwrap();
    assert_eq!(failed(&call(&served).await, ""), TOLD);
    assert_contains(&logged(&served).await, ".json is damaged");
}
