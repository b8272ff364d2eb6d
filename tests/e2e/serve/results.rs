//! Names, results and resources, as a model gets them.

use super::*;

fn exporting(functions: &[&str]) -> String {
    let exports = functions
        .iter()
        .map(|name| format!(r#"(export "{name}" (func $f))"#));
    format!(
        r#"(component
          (core module $m (func (export "f") (result i32) (i32.const 7)))
          (core instance $m (instantiate $m))
          (func $f (result u8) (canon lift (core func $m "f"))) {})"#,
        exports.collect::<String>()
    )
}

#[tokio::test]
async fn names_are_distinct_and_plain_and_a_clash_fails_one_package() {
    let cli = configured(
        r#"[packages]
        one = { source = "a.wat" }
        "t.wo" = { source = "a.wat" }
        t_wo = { source = "a.wat" }
        hidden = { source = "a.wat", serve = false }"#,
    );
    let long = "x".repeat(80);
    cli.write("a.wat", exporting(&["search", &long]));
    let served = Served::start(&cli).await;
    let tools = served.tools().await;
    assert_eq!([&tools[0], &tools[2]], ["one__search", "t_wo__search"]);
    assert_eq!((tools.len(), tools[1].len()), (4, 64));
    for name in &tools {
        assert_eq!(
            served.call(name, json!({})).await["structuredContent"],
            json!({"result": 7})
        );
    }
    let clash = served
        .log
        .take(json!({"event": "load-failed", "package": "t_wo"}))
        .await;
    assert_contains(
        clash["message"].as_str().unwrap(),
        "t.wo also has a tool that is named t_wo__search",
    );
    for name in ["hidden__search", "one__none", "search"] {
        let response = served.rpc("tools/call", json!({"name": name})).await;
        assert_eq!(
            response["error"]["message"],
            format!("there is no tool named {name}")
        );
    }
}

#[tokio::test]
async fn of_a_crash_the_model_learns_little() {
    let cli = configured(
        r#"[packages]
        notes = { source = %subako-rust }
        wat = { source = %reactor-wat }
        stunts = { source = "stunts.wat", timeout_secs = 1 }"#,
    );
    let served = Served::start(&cli).await;
    let crashed = served
        .call("notes__crash", json!({"text": "last words"}))
        .await;
    let text = failed(
        &crashed,
        "The function stopped.\n\nThe end of its stderr:\n",
    );
    assert!(
        text.contains("last words") && !text.contains("unreachable"),
        "{text}"
    );
    let trapped = served
        .call("wat__call", json!({"function": "t.trap"}))
        .await;
    assert_eq!(
        failed(&trapped, ""),
        "The function stopped: wasm trap: wasm `unreachable` instruction executed"
    );
    failed(
        &served.call("stunts__spin", json!({})).await,
        "stopped: the call did not finish within its 1 s",
    );
    failed(
        &served.call("stunts__bomb", json!({})).await,
        "limit of 512 MiB",
    );
    let error = served
        .call("wat__call", json!({"function": "t.fail"}))
        .await;
    assert_eq!(failed(&error, ""), "failed on purpose");
    failed(
        &served.call("wat__call", json!({})).await,
        "`function` must be",
    );
}

#[tokio::test]
async fn what_is_over_the_budget_goes_to_the_volume() {
    let cli = configured(
        r#"serve = { result_text_kib = 1, result_total_kib = 2 }
        packages = { notes = { source = %subako-rust }, wat = { source = %reactor-wat } }"#,
    );
    let served = Served::start(&cli).await;
    let echo = async |text: &str| {
        served
            .call("wat__call", json!({"function": "t.echo", "args": text}))
            .await
    };
    let download = async |note: &str| {
        let path = note
            .rsplit_once("saved at ")
            .unwrap()
            .1
            .trim_end_matches(']');
        let response = served
            .request(&format!("GET /sessions/default{path}"))
            .send()
            .await;
        response.unwrap().bytes().await.unwrap()
    };
    let fits = "é".repeat(512);
    assert_eq!(said(&echo(&fits).await), fits);
    let over = format!("x{fits}");
    let result = echo(&over).await;
    assert!(said(&result).starts_with("xéé") && said(&result).len() <= 1024);
    assert_eq!(download(said(&result)).await, over);

    let mut large = png();
    large.resize(4000, 0);
    served
        .put("/sessions/default/volume/tmp/a.png", large.clone())
        .await;
    let shown = served
        .call("notes__show", json!({"path": "/volume/tmp/a.png"}))
        .await;
    assert_eq!(
        download(shown["content"][1]["text"].as_str().unwrap()).await,
        large
    );
    let read = served
        .rpc(
            "resources/read",
            json!({"uri": "witling:///volume/tmp/a.png"}),
        )
        .await;
    assert_contains(
        read["error"]["message"].as_str().unwrap(),
        "larger than the limit of 1536 bytes",
    );

    let full = Served::with(&cli, &["--volume-quota-mib=0"]).await;
    let lost = full
        .call("wat__call", json!({"function": "t.echo", "args": over}))
        .await;
    assert_contains(said(&lost), "could not be saved");
}

#[tokio::test]
async fn images_can_be_withheld() {
    let cli = configured("");
    let served = Served::with(&cli, &["files", "--no-images"]).await;
    served
        .put("/sessions/default/volume/tmp/a.png", png())
        .await;
    let shown = served
        .call("files__view_image", json!({"path": "/volume/tmp/a.png"}))
        .await;
    assert_contains(
        &shown.to_string(),
        "An image (image/png, 240 by 120) is not shown",
    );
    assert!(!shown.to_string().contains("mimeType"));
}

#[tokio::test]
async fn resources_come_a_page_at_a_time_and_stay_in_the_volume() {
    let cli = configured("");
    let served = Served::start(&cli).await;
    served.put("/sessions/default/volume/data/z", "").await;
    let mut expected = vec!["/volume/data/z".to_owned()];
    for path in (0..1500).map(|index| format!("tmp/{}/{index:04}", ["a", "a.b"][index / 1200])) {
        cli.write(&format!("state/sessions/default/{path}"), "");
        expected.push(format!("/volume/{path}"));
    }
    let first = &served.rpc("resources/list", json!({})).await["result"];
    let second = &served
        .rpc("resources/list", json!({"cursor": first["nextCursor"]}))
        .await["result"];
    assert_eq!(
        [names(&first["resources"]), names(&second["resources"])].concat(),
        expected
    );
    assert!(second["nextCursor"].is_null());
    for uri in [
        "witling:///volume/tmp/%2e%2e/ledger",
        "witling:///etc/passwd",
        "file:///volume/data/z",
    ] {
        assert_eq!(
            served.rpc("resources/read", json!({"uri": uri})).await["error"]["code"],
            -32002
        );
    }
}
