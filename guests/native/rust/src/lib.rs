//! A component in Rust that needs no adapter, for `wasm32-wasip2`.

use serde::Deserialize;
use serde_json::value::RawValue;

wit_bindgen::generate!({ world: "tools", path: "../../../wit" });

use witling::tool::types::{Answer, Failure, Tool};
use witling::tool::{dispatch as gateway, log};

const TOOLS: [(&str, &str); 5] = [
    ("t.echo", "Answers with its arguments."),
    ("t.log", "Logs its arguments."),
    ("t.relay", "Calls `tool` with `args` through the gateway."),
    ("t.fail", "Answers with an error."),
    ("t.trap", "Panics."),
];

#[derive(Deserialize)]
struct Relay {
    tool: String,
    args: Option<Box<RawValue>>,
}

struct Example;

export!(Example);

impl exports::witling::tool::dispatch::Guest for Example {
    fn call(tool: String, args: String) -> Result<Answer, Failure> {
        let value = match tool.as_str() {
            "t.echo" => args,
            "t.log" => {
                log::log(log::Level::Info, &args);
                "null".into()
            }
            "t.relay" => {
                let Relay { tool, args } = serde_json::from_str(&args)
                    .map_err(|error| Failure::Refused(error.to_string()))?;
                return gateway::call(&tool, args.as_deref().map_or("{}", RawValue::get));
            }
            "t.fail" => return Err(Failure::Error("failed on purpose".into())),
            "t.trap" => panic!("trapped on purpose"),
            _ => return Err(Failure::Refused(format!("there is no tool named {tool}"))),
        };
        let content = Vec::new();
        Ok(Answer { value, content })
    }
}

impl exports::witling::tool::catalog::Guest for Example {
    fn tools() -> Result<Vec<Tool>, Failure> {
        let tools = TOOLS.map(|(name, description)| Tool {
            name: name.into(),
            description: description.into(),
            input_schema: r#"{"type":"object"}"#.into(),
            output_schema: None,
            extra: None,
        });
        Ok(tools.into())
    }
}
