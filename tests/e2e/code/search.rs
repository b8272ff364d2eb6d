//! `search`, and the description of `run`.

use serde_json::{Value, json};
use witling::{Gateway, GatewayRequest, Grant, Json, Outcome, ResolveError, Tool, ToolTarget};

use super::{LANGUAGES, code, script};
use crate::support::{Expect, any_tool, assert_contains};

/// Each tool answers with its name.
#[derive(Clone)]
struct Listed(Vec<Tool>);

impl Gateway for Listed {
    async fn call(&self, request: GatewayRequest) -> Outcome {
        Json::new(json!(request.tool()).to_string()).into()
    }

    fn resolve(&self, name: &str) -> Result<ToolTarget, ResolveError> {
        let (package, tool) = name.split_once("__").ok_or(ResolveError::Unknown)?;
        Ok(ToolTarget::in_package(package, tool))
    }

    async fn tools(&self) -> Result<Vec<Tool>, String> {
        Ok(self.0.clone())
    }
}

fn tool(name: &str, description: &str, input: Value) -> Tool {
    Tool::new(name, description, Json::new(input.to_string()).unwrap())
}

async fn search(gateway: impl Gateway, grant: Grant, query: &str, language: &str) -> String {
    let call = code().await.call(
        "search",
        json!({"query": query, "language": language}).to_string(),
    );
    call.grant(grant)
        .gateway(gateway)
        .await
        .value()
        .as_str()
        .unwrap()
        .into()
}

#[tokio::test]
async fn a_tool_is_declared_from_its_schemas() {
    let line = json!({"type": "object", "properties": {"sku": {"type": "string"}, "n": {"type": ["integer", "null"]}}, "required": ["sku"]});
    let input = json!({"type": "object", "$defs": {"line": line}, "required": ["lines"], "properties": {
        "lines": {"type": "array", "items": {"$ref": "#/$defs/line"}, "description": "What\n to send."},
        "speed": {"enum": ["slow", "fast"], "default": "slow"},
    }});
    let mut place = tool("my-shop__orders.place", "Places an order. */", input);
    place.output_schema =
        Json::new(r#"{"type": "object", "additionalProperties": {"type": "number"}}"#).ok();
    let listed = Listed(vec![
        place,
        tool("other__nothing", "Does little.", json!({})),
    ]);
    let typescript = r#"/** Places an order. * / */
tools.my_shop.orders_place(args: {
  lines: Array<{n?: number | null, sku: string}>, // What to send.
  speed?: "slow" | "fast", // (default: "slow")
}): Promise<Record<string, number>>;"#;
    let python = r#"def tools.my_shop.orders_place(*,
  lines: list[{"n": NotRequired[int | None], "sku": str}], # What to send.
  speed: Literal["slow", "fast"] = ..., # (default: "slow")
) -> dict[str, float]:
    """Places an order. */""""#;
    for (language, expected) in LANGUAGES.into_iter().zip([typescript, python]) {
        assert_eq!(
            search(listed.clone(), any_tool(), "placing orders", language).await,
            expected
        );
    }
}

#[tokio::test]
async fn a_search_names_only_what_is_granted_and_stays_small() {
    let endless = json!({"anyOf": vec![json!({"$ref": "#"}); 50]});
    let wide = json!({"type": "object", "properties": serde_json::Map::from_iter((0..900).map(|n| (format!("p{n}"), json!({"$ref": "#"}))))});
    let mut tools = vec![
        tool("bank__wire", "Sends money.", json!({})),
        tool("a__endless", "Sends.", endless),
        tool("a__wide", &"Sends ".repeat(9000), wide),
    ];
    tools.extend((0..500).map(|n| tool(&format!("a{n}__send"), "Sends a letter.", json!({}))));
    let (listed, grant) = (Listed(tools), Grant::new().allow_tools("a*__*"));
    for query in ["send money", "bank__wire", "", "endless", "wide"] {
        let found = search(listed.clone(), grant.clone(), query, "typescript").await;
        assert!(
            !found.contains("bank") && !found.contains("wire") && found.len() < 5 << 10,
            "{found}"
        );
    }
    assert!(
        search(listed.clone(), grant.clone(), "tools.a7.send", "python")
            .await
            .starts_with("def tools.a7.send(")
    );

    let wordy = (0..60).try_fold(grant.allow_data(), |grant, n| {
        grant
            .skill(format!("skill{n}"), ".")
            .allow_host(&format!("*.host{n}.example"))
    });
    let description = &code()
        .await
        .tools_under(wordy.unwrap(), listed)
        .await
        .unwrap()[0]
        .description;
    // Libraries have two more lists, of 130 bytes each.
    assert!(
        description.len() + 2 * 165 < 2048 && !description.contains("bank"),
        "{} {description}",
        description.len()
    );
    for part in [
        "Python",
        "/volume/tmp, /volume/data",
        "/skills/skill0",
        "https://*.host0.example",
        "60 s and 512 MiB",
        "a (2), a0 (1)",
    ] {
        assert_contains(description, part);
    }
}

#[tokio::test]
async fn every_spelling_that_search_gives_calls_its_tool() {
    let source = "const echo = (name) => () => name;
        export default Object.fromEntries(['get.thing', 'a-b', 'a_b', 'import', 'cart/add', 'then', '7up', 'call', 'aio'].map((name) => [name, echo(name)]))";
    let project = crate::support::project::Project::new(&[("my-shop.js", source)]);
    let package = project.load().await;
    let mut router = witling::Router::new();
    router.add(package.clone(), Grant::new()).await.unwrap();
    for language in LANGUAGES {
        let mut called = Vec::new();
        for Tool { name, .. } in package.tools().await.unwrap() {
            let found = search(
                router.clone(),
                any_tool(),
                &format!("my-shop__{name}"),
                language,
            )
            .await;
            for line in found
                .lines()
                .filter_map(|line| line.trim_start_matches("def ").split_once('('))
                .filter(|line| line.0.starts_with("tools"))
                .take(2)
            {
                let source = format!("return await {}({{}})", line.0);
                called.push(
                    script(language, &source)
                        .await
                        .grant(any_tool())
                        .gateway(router.clone())
                        .await
                        .value()["value"]
                        .clone(),
                );
            }
            assert!(called.contains(&json!(name)), "{name} in {found}");
        }
    }
}
