//! Components that export `witling:tool` themselves.

use serde_json::json;
use witling::CrashKind::{Exit, Protocol};
use witling::{Content, Outcome};

use crate::support::*;

#[tokio::test]
async fn tools_are_listed_as_mcp_has_them() {
    let package = guest("fixture-native").await;
    let tools = serde_json::to_value(package.tools().await.unwrap()).unwrap();
    let expected = json!({
        "name": "a.b",
        "description": "Says its \u{1b}[2Jname.\nAnd no more.",
        "inputSchema": {"type": "object"},
        "outputSchema": {"type": "string"},
        "title": "Name",
    });
    assert_eq!((&tools[0], &tools[1]["name"]), (&expected, &json!("a_b")));
    assert_eq!(guest("reactor-wat").await.tools().await.unwrap(), []);
}

#[tokio::test]
async fn an_answer_is_json_and_content() {
    let package = guest("fixture-native").await;
    assert_eq!(package.call("verbatim", r#"" 1.10 ""#).await.text(), "1.10");
    package
        .call("verbatim", r#""{""#)
        .await
        .crashed(Protocol, "not JSON");
    let Outcome::Ok(answer) = package.call("content", "1").await.outcome else {
        panic!("no answer");
    };
    assert_eq!(answer.content, [Content::Text("seen".into())]);
}

#[tokio::test]
async fn stdout_and_stderr_are_logging() {
    let report = guest("fixture-native").await.call("print", "{}").await;
    assert_eq!(report.log_lines(), ["err", "out continued", "unfinished"]);
}

#[tokio::test]
async fn an_exit_is_no_answer() {
    let package = guest("fixture-native").await;
    package
        .call("exit", "0")
        .await
        .crashed(Protocol, "without answering");
    package.call("exit", "9").await.crashed(Exit, "code 9");
}

#[tokio::test]
async fn a_request_that_is_not_json_never_reaches_the_gateway() {
    let call = guest("fixture-native").await.call("bad-request", "{}");
    call.grant(any_tool())
        .gateway(echo)
        .await
        .refused("not JSON");
}

#[tokio::test]
async fn there_is_no_environment_working_directory_or_socket() {
    let report = guest("fixture-native")
        .await
        .call("surroundings", "{}")
        .await;
    let nothing = json!({"args": [], "env": [], "cwd": null, "tcp": false, "udp": false});
    assert_eq!(report.value(), nothing);
}
