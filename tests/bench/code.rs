//! Code mode: the time of a script, the bytes that a model reads, and how well `search` finds tools.

use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};
use wasmtime::Result;
use witling::{
    Config, Gateway, GatewayRequest, Grant, Host, Outcome, Package, ResolveError, Router, Source,
    Tool, ToolTarget,
};

use crate::loading::succeed;
use crate::measure::{compare, wanted};
use crate::python::python3;
use crate::{answer, repository};

/// MCP's own servers. Three of them are only asked for their tools.
const SERVERS: [&str; 5] = [
    "filesystem@2026.8.31",
    "memory@2026.8.31",
    "everything@2026.8.31",
    "github@2025.4.8",
    "slack@2025.4.25",
];

const JOB: &str = r#"
const [file, graph] = await Promise.all([tools.filesystem.read_text_file({ path: "orders.json" }), tools.memory.read_graph()]);
const cities = new Map(graph.entities.map((it) => [it.name, it.observations[0]]));
const rows = JSON.parse(file.content).map((it) => `${it.customer},${cities.get(it.customer)},${it.total}`);
await tools.filesystem.write_file({ path: "joined.csv", content: rows.join("\n") });
return rows.length;"#;

pub(crate) async fn run(host: &Host, dir: &Path) -> Result<()> {
    let names @ [node, python, bytes, queries] = [
        "Script / starting Node",
        "Script / starting Python",
        "Script, bytes read",
        "Script, search",
    ];
    if !names.into_iter().any(wanted) {
        return Ok(());
    }
    host.set_up_python(|_| {}).await?;
    let code = &host.load(Source::code()).await?;
    let two = async |args| {
        assert_eq!(
            answer(&code.call("run", args).await),
            r#"{"value":2,"output":""}"#
        )
    };
    if wanted(node) {
        let natively = async || _ = succeed(Command::new("node").args(["-p", "1 + 1"]));
        compare(
            node,
            async || two(r#"{"code": "const n: number = 1; return n + 1"}"#).await,
            natively,
        )
        .await;
    }
    if wanted(python) {
        let mut command = python3()?;
        command.args(["-c", "print(1 + 1)"]);
        compare(
            python,
            async || two(r#"{"code": "1 + 1", "language": "python"}"#).await,
            async || _ = succeed(&mut command),
        )
        .await;
    }
    if wanted(bytes) || wanted(queries) {
        let router = start_servers(host, &dir.join("code")).await?;
        count_found(queries, code, &router).await?;
        count_bytes(bytes, code, router).await?;
    }
    Ok(())
}

async fn start_servers(host: &Host, dir: &Path) -> Result<Router> {
    fs::create_dir_all(dir)?;
    let orders = (0..500).map(
        |n| json!({"id": n, "customer": format!("customer-{}", n % 50), "total": n * 7 % 100}),
    );
    fs::write(
        dir.join("orders.json"),
        Value::from_iter(orders).to_string(),
    )?;
    let entity = |n| json!({"type": "entity", "name": format!("customer-{n}"), "entityType": "customer", "observations": ["Oslo"]});
    fs::write(
        dir.join("memory.jsonl"),
        Vec::from_iter((0..50).map(|n| entity(n).to_string())).join("\n"),
    )?;

    let script = format!(
        ". tests/toolchains.sh; use_servers {}; printf %s \"$PATH\"",
        SERVERS.join(" ")
    );
    let path = Command::new("bash")
        .args(["-ec", &script])
        .current_dir(repository())
        .output()?
        .stdout;
    let env = format!(
        r#"PATH = {:?}, MEMORY_FILE_PATH = {:?}, SLACK_BOT_TOKEN = "-", SLACK_TEAM_ID = "-""#,
        String::from_utf8(path)?,
        dir.join("memory.jsonl")
    );
    let table = |server: &str| {
        let name = server.split('@').next().unwrap();
        let args = if name == "filesystem" { r#", ".""# } else { "" };
        format!(
            "upstreams.{name} = {{ command = \"env\", args = [\"mcp-server-{name}\"{args}], env = {{ {env} }} }}\n"
        )
    };
    fs::write(
        dir.join("witling.toml"),
        String::from_iter(SERVERS.map(table)),
    )?;
    let mut router = Router::new();
    for upstream in Config::load(dir.join("witling.toml"))?.upstreams() {
        router.add_upstream(host, upstream).await?;
    }
    Ok(router)
}

async fn call(code: &Package, gateway: impl Gateway, tool: &str, args: Value) -> String {
    answer(
        &code
            .call(tool, args.to_string())
            .grant(Grant::new().allow_tools("*"))
            .gateway(gateway)
            .await,
    )
    .into()
}

async fn count_found(name: &str, code: &Package, router: &Router) -> Result<()> {
    let tools = router.tools().await.map_err(wasmtime::Error::msg)?;
    let queries = Vec::from_iter(
        include_str!("queries.txt")
            .lines()
            .filter_map(|line| line.split_once(": ")),
    );
    let mut missed = Vec::<&str>::new();
    for (right, query) in &queries {
        assert!(
            right
                .split(' ')
                .all(|name| tools.iter().any(|tool| tool.name == name)),
            "{right} is not listed"
        );
        let found = call(code, router.clone(), "search", json!({"query": query})).await;
        let is_declared = |name: &str| {
            found.contains(&format!(
                "tools.{}(",
                name.replace("__", ".").replace('-', "_")
            ))
        };
        missed.extend((!right.split(' ').any(is_declared)).then_some(*query));
    }
    let found = queries.len() - missed.len();
    println!(
        "{name:36} {found} of {} are in the first five of {} tools; missed {missed:?}",
        queries.len(),
        tools.len()
    );
    Ok(())
}

/// A router that also lists copies of its tools, under the names of other packages.
#[derive(Clone)]
struct Padded(Router, Vec<Tool>);

impl Gateway for Padded {
    async fn call(&self, request: GatewayRequest) -> Outcome {
        self.0.call(request).await
    }

    fn resolve(&self, name: &str) -> std::result::Result<ToolTarget, ResolveError> {
        self.0.resolve(name).or_else(|_| Ok(ToolTarget::new(name)))
    }

    async fn tools(&self) -> std::result::Result<Vec<Tool>, String> {
        Ok(self.1.clone())
    }
}

async fn count_bytes(name: &str, code: &Package, router: Router) -> Result<()> {
    let mut tools = router.tools().await.map_err(wasmtime::Error::msg)?;
    let others = Vec::from_iter(
        tools
            .iter()
            .filter(|tool| !tool.name.starts_with("filesystem") && !tool.name.starts_with("memory"))
            .cloned(),
    );
    for (index, tool) in others.iter().cycle().take(500 - tools.len()).enumerate() {
        tools.push(tool.clone());
        tools
            .last_mut()
            .unwrap()
            .name
            .insert_str(0, &format!("copy{}-", index / others.len()));
    }
    let listing = |tools: &[Tool]| {
        tools
            .iter()
            .map(|tool| tool.name.len() + tool.description.len() + tool.input_schema.as_str().len())
            .sum::<usize>()
    };
    let gateway = Padded(router, tools);

    // Without code mode a model reads every tool, and the result of each step.
    let mut without = listing(&gateway.1);
    for step in [
        "filesystem.read_text_file({ path: 'orders.json' })",
        "memory.read_graph()",
        "filesystem.write_file({ path: 'a.csv', content: '' })",
    ] {
        let size = call(
            code,
            gateway.clone(),
            "run",
            json!({"code": format!("return JSON.stringify(await tools.{step}).length")}),
        )
        .await;
        without += serde_json::from_str::<Value>(&size)?["value"]
            .as_u64()
            .unwrap() as usize;
    }
    let mut with = listing(
        &code
            .tools_under(Grant::new().allow_tools("*"), gateway.clone())
            .await?,
    );
    for (query, tool) in [
        ("read a text file", "read_text_file("),
        ("whole knowledge graph", "read_graph("),
        ("write a file", "write_file("),
    ] {
        let found = call(code, gateway.clone(), "search", json!({"query": query})).await;
        assert!(found.contains(tool), "{found}");
        with += found.len();
    }
    with += call(code, gateway, "run", json!({"code": JOB})).await.len();
    println!(
        "{name:36} {with:>10} {without:>10} {:>7.3}",
        with as f64 / without as f64
    );
    Ok(())
}
