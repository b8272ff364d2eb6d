//! Packages of Python, run from their source on CPython.

mod libraries;
mod packages;
mod schemas;
mod tools;

use witling::{Package, Report};

use crate::support::project::Project;
use crate::support::set_up_python;

const IMPORTS: &str = "from witling import Answer, ToolError, answer, tool, tools";

/// One file, whose `source` starts on line 2.
async fn project(source: &str) -> Project {
    set_up_python().await;
    Project::new(&[("report.py", &format!("{IMPORTS}\n{source}"))])
}

async fn package(source: &str) -> Package {
    project(source).await.load().await
}

/// Calls a tool whose body is `body`, which starts on line 4.
async fn run(body: &str) -> Report {
    let body = body.replace('\n', "\n    ");
    package(&format!("@tool\ndef run():\n    {body}"))
        .await
        .call("run", "{}")
        .await
}
