//! Packages of TypeScript and JavaScript, run from their source.

mod like_node;
mod modules;
mod packages;
mod schemas;
mod snapshots;
mod tools;
mod waiting;

use witling::Report;

use crate::support::project::{Project, libraries};

/// Calls a tool whose body is `body`, which starts on line 2.
async fn run(body: &str) -> Report {
    let source = format!(
        "import {{ answer, fs, tools }} from 'witling'; export async function run() {{\n{body}\n}}"
    );
    Project::of(&source).load().await.call("run", "{}").await
}
