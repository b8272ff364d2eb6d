//! An embedder that is built with `panic = "abort"`, which `tests/run` builds and runs.
//!
//! Each of these calls makes the host stop a schema's validator. If the host did that by
//! unwinding, this process would die.

use std::fs;

use serde_json::json;
use witling::{Host, Outcome};

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    if !cfg!(panic = "abort") {
        return Err("this shows nothing unless it is built with -C panic=abort".into());
    }
    let entry = |name, schema| json!({"namespace": "t", "name": name, "inputSchema": schema});
    let entries = [
        entry("numbers", json!({"items": {"minimum": 0}})),
        entry("ahead", json!({"pattern": "(?=.*x)y"})),
        entry(
            "union",
            json!({"anyOf": [{"items": {"type": "string"}}, {"type": "null"}]}),
        ),
    ];
    let realm = tempfile::tempdir()?;
    fs::create_dir(realm.path().join("dist"))?;
    for (path, text) in [
        ("realm.yml", "name: t"),
        ("dist/handlers.wasm", include_str!("../fixtures/echo.wat")),
        (
            "dist/manifest.json",
            &json!({"version": 1, "entries": entries}).to_string(),
        ),
    ] {
        fs::write(realm.path().join(path), text)?;
    }
    let host = Host::builder().without_cache().concurrency(1).build()?;
    let package = host.load(realm.path()).await?;

    // This is valid, and is too long to be checked on the runtime's own thread.
    let numbers = json!(vec![0; 500_000]).to_string();
    let report = package.call("t.numbers", &numbers).await;
    assert!(matches!(report.outcome, Outcome::Ok(answer) if answer.value.as_str() == numbers));

    let long_string = json!("a".repeat(500_000)).to_string();
    for (tool, args, why) in [
        ("t.ahead", long_string, "4 KiB"),
        ("t.union", numbers, "too many ways"),
    ] {
        let outcome = package.call(tool, args).await.outcome;
        assert!(
            matches!(&outcome, Outcome::Refused(message) if message.contains(why)),
            "{outcome}"
        );
    }
    println!("an embedder that aborts on panic survived");
    Ok(())
}
