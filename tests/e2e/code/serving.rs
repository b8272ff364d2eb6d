//! `code` as an agent meets it.

use serde_json::json;
use witling::Source;

use crate::serve::with_clients;
use crate::support::cli::{Cli, Run, WITLING};
use crate::support::files::World;
use crate::support::{Expect, assert_contains, guest_path, set_up_python};

const JOIN: &str = r#"
const [file, graph] = await Promise.all([tools.disk.read_text_file({ path: "orders.json" }), tools.memory.read_graph()]);
const cities = new Map(graph.entities.map((it) => [it.name, it.observations[0]]));
const rows = [];
for (const order of JSON.parse(file.content)) rows.push(await tools["old__t.echo"]([order.customer, cities.get(order.customer), order.total]));
fs.writeText("/volume/tmp/joined.csv", rows.map((row) => row.join(",")).join("\n"));
return { rows: rows.length, total: rows.reduce((sum, row) => sum + row[2], 0) };"#;

#[tokio::test]
async fn one_script_joins_two_servers_and_a_legacy_module_for_the_official_client() {
    set_up_python().await;
    let cli = Cli::new();
    cli.write(
        "shared/orders.json",
        r#"[{"customer": "Acme", "total": 30}, {"customer": "Bolt", "total": 12}]"#,
    );
    let entity = |name, city| json!({"type": "entity", "name": name, "entityType": "customer", "observations": [city]});
    cli.write(
        "memory.jsonl",
        format!("{}\n{}", entity("Acme", "Oslo"), entity("Bolt", "Lima")),
    );
    let config = format!(
        r#"serve = {{ listing_wait_secs = 200 }}
        packages.code = {{ source = "code", gateway = ["disk__read_*", "memory__*", "old__*"] }}
        packages.old = {{ source = {:?}, serve = false }}
        upstreams.disk = {{ command = "mcp-server-filesystem", args = ["shared"] }}
        upstreams.memory = {{ command = "mcp-server-memory", env = {{ MEMORY_FILE_PATH = {:?} }} }}"#,
        guest_path("reactor-go"),
        cli.path("memory.jsonl"),
    );
    cli.write("witling.toml", config);
    let calls = json!([
        ["code__search", {"query": "contents of a text file"}],
        ["code__run", {"code": JOIN}],
        ["code__run", {"code": "tools.disk.write_file(path='a', content='')", "language": "python"}],
    ]);
    let plan = json!({"command": WITLING, "args": ["serve", "--config", "witling.toml"], "mode": "auto", "calls": calls});
    let run = Run::of(
        with_clients(&cli, r#"node "$0/client.cjs" 2"#),
        plan.to_string().as_bytes(),
    );
    let seen = run.json(0);

    assert_eq!(seen["tools"].as_array().unwrap().len(), 2);
    assert_contains(
        seen["tools"][0]["description"].as_str().unwrap(),
        "disk (4), memory (9), old (unlisted",
    );
    let listed = Run::of(
        with_clients(
            &cli,
            &format!("{WITLING} tools code --config witling.toml --json"),
        ),
        b"",
    );
    assert_eq!(
        listed.json(0)[0]["description"],
        seen["tools"][0]["description"]
    );
    let text = |index: usize| {
        seen["results"][index]["content"][0]["text"]
            .as_str()
            .unwrap()
    };
    assert!(
        text(0).contains("tools.disk.read_text_file(args: {") && !text(0).contains("write_file"),
        "{}",
        text(0)
    );
    assert_eq!(
        seen["results"][1]["structuredContent"],
        json!({"value": {"rows": 2, "total": 42}, "output": ""}),
        "{}",
        text(1)
    );
    assert_eq!(seen["files"][0]["text"], "Acme,Oslo,30\nBolt,Lima,12");
    assert_contains(text(2), "there is no tool named disk_write_file");
    let record = run
        .stderr
        .lines()
        .find(|line| line.contains("memory_read_graph"))
        .unwrap();
    assert_contains(record, r#""gatewayCalls":4"#);
}

#[test]
fn a_package_named_code_comes_before_the_built_in_one() {
    let cli = Cli::new();
    let call = || {
        cli.run(&["call", "code", "run", r#"{"code": "return 1"}"#, "--json"])
            .json(0)["value"]
            .clone()
    };
    cli.write("code/a.js", "export const run = () => 'own'");
    assert_eq!(call()["value"], 1);
    cli.run(&["adapt", "code", "-o", "a.wasm"])
        .failed(2, "can run only in witling");
    cli.write(
        "code/witling-package.json",
        r#"{"name": "code", "main": "a.js"}"#,
    );
    assert_eq!(call(), "own");
}

#[tokio::test]
async fn python_is_offered_only_once_it_is_set_up_and_no_session_pins_code() {
    let world = World::new();
    let builder = witling::Host::builder()
        .cache_dir(crate::support::cache_dir())
        .state_dir(world.path("other"));
    let host = builder.python_dir(world.path("python")).build().unwrap();
    let session = host.session("a").unwrap();
    let mut watcher = witling::SourceWatcher::default();
    let code = session.resolve(Source::code()).await.unwrap();
    let before = watcher.stamp(&Source::code());
    assert_eq!(session.pin(&code).await.unwrap(), *code.version());
    assert_eq!(session.pinned("code").await.unwrap(), None);
    assert!(
        !code.tools().await.unwrap()[0]
            .description
            .contains("Python")
    );
    code.call("run", r#"{"code": "1", "language": "python"}"#)
        .await
        .refused("witling setup python");

    let interpreter = set_up_python().await;
    world.write(
        &format!("python/{}", interpreter.file_name().unwrap().display()),
        std::fs::read(interpreter).unwrap(),
    );
    assert_ne!(watcher.stamp(&Source::code()), before);
    assert_contains(
        &host
            .load(Source::code())
            .await
            .unwrap()
            .tools()
            .await
            .unwrap()[0]
            .description,
        "Python",
    );
}
