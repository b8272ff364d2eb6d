//! What a model is told of `run` and `search`. That depends on what scripts are granted.

use serde_json::{Value, json};

use crate::granted::Granted;
use crate::{Tool, listed, scripts};

pub fn tools() -> Vec<Tool> {
    let surroundings = scripts::look();
    let languages = match surroundings.python {
        Some(_) => json!(["typescript", "python"]),
        None => json!(["typescript"]),
    };
    let input = |name: &str, description: &str| {
        let language = json!({"type": "string", "enum": languages, "default": "typescript"});
        let properties =
            json!({name: {"type": "string", "description": description}, "language": language});
        json!({"type": "object", "properties": properties, "required": [name], "additionalProperties": false}).to_string()
    };
    let output = json!({
        "type": "object",
        "properties": {"value": {}, "output": {"type": "string"}},
        "required": ["value", "output"],
    });
    let annotated = |annotations: Value| Some(json!({"annotations": annotations}).to_string());
    vec![
        Tool {
            name: "run".into(),
            description: describe_run(&surroundings),
            input_schema: input("code", "The script."),
            output_schema: Some(output.to_string()),
            extra: None,
        },
        Tool {
            name: "search".into(),
            description: "Finds the tools that a script can call, and gives their declarations."
                .into(),
            input_schema: input(
                "query",
                "A few words on one thing to do, or the name of a tool or a package.",
            ),
            output_schema: None,
            extra: annotated(json!({"readOnlyHint": true, "openWorldHint": false})),
        },
    ]
}

/// Each list has a budget, which keeps the whole under 2 KiB.
fn describe_run(surroundings: &scripts::Surroundings) -> String {
    let scripts::Surroundings {
        timeout_secs,
        memory,
        payload,
        writable,
        readable,
        hosts,
        npm,
        python,
        ..
    } = surroundings;
    let packages = Granted::list()
        .map(|granted| granted.packages(surroundings))
        .unwrap_or_default();
    let sentence = |start: &str, items: &[String], bytes| match items {
        [] => String::new(),
        _ => format!(" {start} {}.", listed(items, bytes)),
    };

    let mut lines = vec![
        "Runs a script in a fresh sandbox, and gives its value and what it printed. Only files last between runs.".to_owned(),
        format!(
            "TypeScript or JavaScript is the body of an async function: `return` gives the value. It has fs.readText(path) and \
             fs.writeText(path, text), and can import node:fs, node:path and node:crypto. There is no Intl.{} To show an image, \
             return answer(value).withImageFile(path).",
            sentence("It can also import", npm, 130)
        ),
    ];
    if let Some(libraries) = python {
        lines.push(format!(
            "In Python 3.14 the last expression is the value, and `await` works at the top level. It has the standard library, \
             but no threads, processes or pip.{} To show an image, end with answer(value).with_image_file(path).",
            sentence("It can also import", libraries, 130)
        ));
    }
    let network = match &hosts[..] {
        [] => " There is no network.".into(),
        _ => sentence("fetch and urllib can reach only", hosts, 110),
    };
    lines.push(format!(
        "Paths are absolute.{}{}{network} A run has {timeout_secs} s and {} MiB, and a value may have {} KiB, but keep it small.",
        sentence("It can write in", writable, 50),
        sentence("It can read", readable, 70),
        memory >> 20,
        payload >> 10,
    ));
    if !packages.is_empty() {
        let in_python = python.as_ref().map_or(
            "",
            |_| " In Python write tools.PACKAGE.TOOL(id=1), or await tools.PACKAGE.TOOL.aio(id=1).",
        );
        lines.push(format!(
            "A script calls tools as in `const found = await tools.PACKAGE.TOOL({{ id: 1 }})`, and Promise.all runs several at once.\
             {in_python} A failed call throws. Use `search` first for the declarations, and return only what you need.{}",
            sentence("The packages, with their numbers of tools:", &packages, 300)
        ));
    }
    lines.join("\n")
}
