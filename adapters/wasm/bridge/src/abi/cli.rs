//! Any WASI command, as one tool that runs it.

use serde::Deserialize;
use witling_protocol::json::quote;

use crate::host::{Answer, Failure, Tool};
use crate::stdio::with_stdio;
use crate::{guest, preview1};

const INPUT_SCHEMA: &str = concat!(
    r#"{"type":"object","properties":{"#,
    r#""args":{"type":"array","items":{"type":"string"},"#,
    r#""description":"The arguments, without the program's name. Paths must be absolute."},"#,
    r#""stdin":{"type":"string","description":"The text of standard input."}"#,
    r#"},"additionalProperties":false}"#,
);

const OUTPUT_SCHEMA: &str = concat!(
    r#"{"type":"object","properties":{"stdout":{"type":"string"},"exitCode":{"type":"integer"}},"#,
    r#""required":["stdout","exitCode"]}"#,
);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Run {
    args: Option<Vec<String>>,
    stdin: Option<String>,
}

pub fn tools() -> Result<Vec<Tool>, Failure> {
    Ok(vec![Tool {
        name: "run".into(),
        description: format!("Runs the program {}.", guest::settings()),
        input_schema: INPUT_SCHEMA.into(),
        output_schema: Some(OUTPUT_SCHEMA.into()),
        extra: None,
    }])
}

pub fn call(tool: &str, args: &str) -> Result<Answer, Failure> {
    let (args, stdin) = parse(tool, args).map_err(Failure::Refused)?;
    // The settings are the package's name.
    preview1::set_args([guest::settings()].into_iter().chain(args));
    with_stdio(|stdio| stdio.stdin = stdin.into());
    let code = guest::run_command()?;
    let stdout = with_stdio(|stdio| quote(&String::from_utf8_lossy(&stdio.stdout)));
    Ok(Answer {
        value: format!(r#"{{"stdout":{stdout},"exitCode":{code}}}"#),
        content: Vec::new(),
    })
}

fn parse(tool: &str, json: &str) -> Result<(Vec<String>, String), String> {
    if tool != "run" {
        return Err(format!(
            "there is no tool named {tool}; the only one is run"
        ));
    }
    if !json.starts_with('{') {
        return Err("the arguments must be a JSON object".into());
    }
    let Run { args, stdin } =
        serde_json::from_str(json).map_err(|error| format!("the arguments do not fit: {error}"))?;
    if args.iter().flatten().any(|arg| arg.contains('\0')) {
        return Err("`args` cannot hold a NUL character".into());
    }
    Ok((args.unwrap_or_default(), stdin.unwrap_or_default()))
}
