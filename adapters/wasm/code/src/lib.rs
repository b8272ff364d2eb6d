//! The built-in package `code`, with which a model runs scripts that call its other tools.
//!
//! The host runs each script in an instance of its own. All that reads a model's text or a tool's
//! schema is here, in the sandbox. `run` hands a script over and words its result, with `typescript`
//! to make it runnable and `output` to cut what it printed. `search` ranks the `granted` tools, and
//! `declare` writes them out. `listing` describes both tools.

mod declare;
mod granted;
mod listing;
mod output;
mod run;
mod search;
mod typescript;

use serde::Deserialize;
use serde::de::DeserializeOwned;

use exports::witling::tool::{catalog, dispatch};
use witling::code::scripts;
use witling::tool::types::{Answer, Failure, Tool};

wit_bindgen::generate!({
    path: ["../../wit", "code.wit"],
    world: "witling:code/code",
    generate_all,
});

#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Language {
    #[default]
    #[serde(alias = "ts", alias = "js", alias = "javascript")]
    TypeScript,
    #[serde(alias = "py", alias = "python3")]
    Python,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object with `code`")]
struct RunArgs {
    code: String,
    language: Option<Language>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object with `query`")]
struct SearchArgs {
    query: String,
    language: Option<Language>,
}

struct Code;

export!(Code);

impl dispatch::Guest for Code {
    fn call(tool: String, args: String) -> Result<Answer, Failure> {
        match &*tool {
            "run" => {
                let RunArgs { code, language } = parse(&args)?;
                run::run(&code, language)
            }
            "search" => {
                let SearchArgs { query, language } = parse(&args)?;
                let found =
                    search::search(&query, language.unwrap_or_default()).map_err(Failure::Error)?;
                Ok(Answer {
                    value: quoted(&found),
                    content: Vec::new(),
                })
            }
            _ => Err(Failure::Refused(format!(
                "there is no tool named {tool}; there are run, search"
            ))),
        }
    }
}

impl catalog::Guest for Code {
    fn tools() -> Result<Vec<Tool>, Failure> {
        Ok(listing::tools())
    }
}

fn parse<T: DeserializeOwned>(args: &str) -> Result<T, Failure> {
    serde_json::from_str(args)
        .map_err(|error| Failure::Refused(format!("args: {:.300}", error.to_string())))
}

/// A string as JSON, which is also a literal in both languages.
fn quoted(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}

/// `text`, or as much of it as fits in about `bytes`.
fn shortened(text: &str, bytes: usize) -> String {
    if text.len() <= bytes {
        return text.into();
    }
    format!("{}…", &text[..text.floor_char_boundary(bytes)])
}

/// A list in about `bytes`, which says how many items it leaves out.
fn listed(items: &[String], bytes: usize) -> String {
    let mut used = 0;
    let fitting = items.iter().take_while(|item| {
        used += item.len() + 2;
        used <= bytes
    });
    let mut shown = Vec::from_iter(fitting.cloned());
    if shown.len() < items.len() {
        shown.push(format!("and {} more", items.len() - shown.len()));
    }
    shown.join(", ")
}
