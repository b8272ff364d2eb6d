//! The one tool that runs any WASI command.

use serde::Deserialize;

use crate::json::quote;

/// The tool's name.
pub const TOOL: &str = "run";

/// The JSON Schema of the tool's arguments.
pub const INPUT_SCHEMA: &str = concat!(
    r#"{"type":"object","properties":{"#,
    r#""args":{"type":"array","items":{"type":"string"},"#,
    r#""description":"The arguments, without the program's name. Paths should be absolute."},"#,
    r#""stdin":{"type":"string","description":"The text of standard input."}"#,
    r#"},"additionalProperties":false}"#,
);

/// The JSON Schema of its value.
pub const OUTPUT_SCHEMA: &str = concat!(
    r#"{"type":"object","properties":{"stdout":{"type":"string"},"exitCode":{"type":"integer"}},"#,
    r#""required":["stdout","exitCode"]}"#,
);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Run {
    args: Option<Vec<String>>,
    stdin: Option<String>,
}

/// The tool's description, for the program `name`.
pub fn description(name: &str) -> String {
    format!("Runs the program {name}.")
}

/// The tool's value.
pub fn answer(stdout: &[u8], code: u32) -> String {
    let stdout = quote(&String::from_utf8_lossy(stdout));
    format!(r#"{{"stdout":{stdout},"exitCode":{code}}}"#)
}

/// The arguments and the stdin that a call asks for. An error is for the caller.
pub fn parse(tool: &str, json: &str) -> Result<(Vec<String>, String), String> {
    if tool != TOOL {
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
