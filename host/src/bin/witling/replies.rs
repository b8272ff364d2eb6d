//! Canned replies, which stand in for tools on the gateway.

use std::collections::BTreeSet;
use std::path::PathBuf;

use serde::{Deserialize, Deserializer};
use serde_json::{Value, json};
use witling::{Json, Outcome, Tool, ToolTarget};

use crate::input;

pub(crate) struct Replies(Vec<Reply>);

#[derive(Deserialize)]
#[serde(try_from = "Entry")]
pub(crate) struct Reply {
    tool: String,
    args: Option<Value>,
    outcome: Outcome,
}

/// A reply as it is written in a file.
#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a reply, which is an object")]
struct Entry {
    tool: String,
    #[serde(default, deserialize_with = "present")]
    args: Option<Value>,
    #[serde(default, deserialize_with = "present")]
    result: Option<Json>,
    error: Option<String>,
}

/// Keeps `null` apart from a missing key.
pub(crate) fn present<'a, D: Deserializer<'a>, T: Deserialize<'a>>(
    value: D,
) -> Result<Option<T>, D::Error> {
    T::deserialize(value).map(Some)
}

impl TryFrom<Entry> for Reply {
    type Error = String;

    fn try_from(entry: Entry) -> Result<Self, String> {
        let outcome = match (entry.result, entry.error) {
            (Some(value), None) => value.into(),
            (None, Some(message)) => Outcome::Error(message),
            _ => {
                let tool = entry.tool;
                return Err(format!(
                    "the reply for {tool} needs either `result` or `error`"
                ));
            }
        };
        Ok(Reply {
            tool: spelling(&entry.tool),
            args: entry.args,
            outcome,
        })
    }
}

impl Replies {
    /// Takes the values of `--reply` and of `--replies`.
    pub(crate) fn new(flags: &[String], files: &[PathBuf]) -> Result<Self, String> {
        let mut replies = Vec::new();
        for flag in flags {
            let (tool, json) = flag
                .split_once('=')
                .filter(|(tool, _)| !tool.is_empty())
                .ok_or_else(|| format!("--reply {flag}: expected TOOL=JSON"))?;
            let value = Json::new(json).map_err(|error| format!("--reply {tool}: {error}"))?;
            replies.push(Reply {
                tool: spelling(tool),
                args: None,
                outcome: value.into(),
            });
        }
        for path in files {
            let entries: Vec<Reply> = serde_json::from_str(&input::small_file(path, "replies")?)
                .map_err(|error| format!("{}: {error}", path.display()))?;
            replies.extend(entries);
        }
        Ok(Self::of(replies))
    }

    pub(crate) fn of(mut replies: Vec<Reply>) -> Self {
        // A reply for any arguments is the fallback, wherever it was written.
        replies.sort_by_key(|reply| reply.args.is_none());
        Replies(replies)
    }

    pub(crate) fn offers(&self, tool: &str) -> bool {
        let tool = spelling(tool);
        self.0.iter().any(|reply| reply.tool == tool)
    }

    pub(crate) fn find(&self, package: Option<&str>, tool: &str, args: &Json) -> Option<Outcome> {
        let qualified =
            package.map(|package| spelling(&ToolTarget::in_package(package, tool).to_string()));
        let names = [Some(spelling(tool)), qualified];
        let named = |reply: &&Reply| names.iter().flatten().any(|name| *name == reply.tool);
        let mut replies = self.0.iter().filter(named);
        let reply = replies.find(|reply| match &reply.args {
            Some(wanted) => args.decode().is_ok_and(|args| covers(&args, wanted)),
            None => true,
        });
        reply.map(|reply| reply.outcome.clone())
    }

    pub(crate) fn tools(&self) -> Vec<Tool> {
        let names: BTreeSet<_> = self.0.iter().map(|reply| &reply.tool).collect();
        let tool = |name| Tool::new(name, "A canned reply.", json!({"type": "object"}).into());
        names.into_iter().map(tool).collect()
    }
}

fn spelling(tool: &str) -> String {
    tool.replace('.', "_")
}

/// Whether `actual` is `wanted`, except that its objects may have more keys.
pub(crate) fn covers(actual: &Value, wanted: &Value) -> bool {
    match (actual, wanted) {
        (Value::Object(actual), Value::Object(wanted)) => wanted
            .iter()
            .all(|(key, wanted)| actual.get(key).is_some_and(|actual| covers(actual, wanted))),
        (Value::Array(actual), Value::Array(wanted)) => {
            actual.len() == wanted.len() && actual.iter().zip(wanted).all(|(a, w)| covers(a, w))
        }
        // Languages differ on whether a whole number is written 1 or 1.0.
        (Value::Number(a), Value::Number(w)) if a.is_f64() || w.is_f64() => {
            a.as_f64() == w.as_f64()
        }
        _ => actual == wanted,
    }
}
